"""A size past a limit is refused by name, in a process with no memory to spare for it."""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import outward
import pytest
from outward import ot, sampling
from production.catalogue import EVERY, bump, distributions, transport

resource = pytest.importorskip("resource")
pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning"),
]

SPARE_BYTES = 512 << 20
OUTPUT = 2**30


def zeros(*shape):
    """An array of any size that takes no memory."""
    return np.broadcast_to(0.0, shape)


def line(n):
    return ot.fit(np.arange(n))


PAST_A_LIMIT = {
    "rows": (20_000_000, lambda: ot.fit(zeros(20_000_001, 1))),
    "rows to assign": (20_000_000, lambda: ot.assign(zeros(20_000_001), zeros(20_000_001))),
    "coordinates": (1024, lambda: ot.fit(zeros(3, 1025))),
    "outputs": (1024, lambda: outward.conformalize(zeros(30, 1025), zeros(30, 1025))),
    "reference cells": (20_000_000, lambda: ot.Reference(10**12, 2)),
    "reference coordinates": (1024, lambda: ot.Reference(9, 10**9)),
    "reference centres": (OUTPUT, lambda: ot.Reference(20_000_000, 1000).centers),
    "law draws": (OUTPUT, lambda: ot.Reference(9, 2).sample(10**9)),
    "predictive draws": (OUTPUT, lambda: transport().predictive_distribution().sample(10**9)),
    "pullback draws": (OUTPUT, lambda: EVERY["pullback"]().sample(10**9)),
    "row draws": (OUTPUT, lambda: distributions().sample(10**9)),
    "interpolant draws": (OUTPUT // 2, lambda: EVERY["sampler"]().sample(10**9)),
    "Hermite draws": (OUTPUT, lambda: EVERY["hermite"]().rvs((10**5, 10**5))),
    "quasi-random draws": (OUTPUT, lambda: EVERY["hermite"]().qrvs(10**8, d=20)),
    "assignments": (OUTPUT, lambda: line(40_000).assignment(zeros(40_000))),
    "halfspace tables": (2**28, lambda: line(40_000).quantile_region(0.9).halfspaces()),
    "Jacobians": (OUTPUT, lambda: transport(400, 3).smooth().jacobian(zeros(7000, 400))),
    "integration points": (
        2**31,
        lambda: ot.Reference(9, 2).expect(bump, n_integration_points=2**40),
    ),
    "predictive coordinates": (256, lambda: transport(257, 3).predictive_distribution()),
    "grid vertices": (10**8, lambda: sampling.DensityGrid((np.arange(1000),) * 3, bump)),
    "tree dimension": (12, lambda: sampling.DensityTree([0] * 40, [1] * 40, bump)),
    "tree leaves": ("", lambda: sampling.DensityTree([0, 0], [1, 1], bump, min_openings=30)),
    "threads": (1024, lambda: outward.set_n_threads(10**6)),
}


def refuse(name, sender):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + SPARE_BYTES,) * 2)
    outward.set_n_threads(1)
    try:
        PAST_A_LIMIT[name][1]()
    except Exception as error:
        sender.send(f"{type(error).__name__}: {error}")


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_limit_is_named_before_memory_is_taken(name):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=refuse, args=(name, sender), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0 and receiver.poll()
    message = receiver.recv()
    assert message.startswith("ValueError") and f"limit of {PAST_A_LIMIT[name][0]}" in message
