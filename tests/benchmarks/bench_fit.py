"""Fits, labels and assignments beside yemale, POT, SciPy and lap.

python tests/benchmarks/bench_fit.py [PICTURE]
"""

import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import lap
import numpy as np
import ot as pot
import yemale.ot as yemale
from harness import compare, duration, header, row, seconds, threads
from outward import ot
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

sys.path.append(str(Path(__file__).parents[1]))
from clouds import cloud

SEED = 2027
HARD_SHAPES = (
    "banana",
    "skewed",
    "t2",
    "cauchy",
    "clustered",
    "tight clusters",
    "rounded",
    "half rounded",
    "layered",
    "turned layers",
    "thin layers",
    "rare columns",
    "thin",
    "badly scaled",
)
LARGEST_FOR_YEMALE = 4000

# A fresh process, so that its peak memory is the fit's.
LARGE_FIT = """
import re, sys, time, numpy, outward
outward.set_n_threads(int(sys.argv[2]))
source = numpy.random.default_rng(2027).normal(size=(int(sys.argv[1]), 2))
start = time.perf_counter()
outward.ot.fit(source)
print(time.perf_counter() - start)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def pot_assignment(x, y):
    return pot.emd([], [], pot.dist(x, y), numItermax=10**9)


def fit_peers(source):
    """Seconds for each peer. POT does less: one assignment, and no leave-one costs."""
    n, d = source.shape
    augmented, centers = np.vstack([source, np.zeros(d)]), ot.Reference(n, d).centers
    times = {"POT": seconds(partial(pot_assignment, augmented, centers), 0.2)}
    if n <= LARGEST_FOR_YEMALE:
        times["yemale"] = seconds(partial(yemale.fit, source), 0.2)
    return times


def fit_row(shape, n, d, target):
    source = cloud(shape, n, d, SEED)
    times = fit_peers(source)
    times["outward"] = compare(f"{shape}, d={d}, n={n:,}", partial(ot.fit, source), times, target)
    return times


def fits():
    """Returns the times of the Gaussian fits in two dimensions, by size."""
    yemale.fit(cloud("gaussian", 20, 2))  # Compiles its kernels.
    header("Fits")
    targets = {10: 2, 30: 2, 100: 2, 300: 2, 1000: 20, 4000: 80, 10_000: 200}
    curve = {n: fit_row("gaussian", n, 2, target) for n, target in targets.items()}
    for shape in HARD_SHAPES:
        fit_row(shape, 4000, 2, 40)
    for d, target in {3: 40, 8: 12, 16: 8, 64: 4}.items():
        fit_row("gaussian", 4000, d, target)
    for n, d in [(10, 1), (4000, 1), (10, 8), (100, 8), (300, 8), (100, 64)]:
        fit_row("gaussian", n, d, 2)
    return curve


def large_fits(curve):
    header("Large fits, Gaussian, d=2", "n", "1 thread", "2 threads", "Peak memory", "Target")
    dense = curve[10_000]["POT"]
    for n, share, megabytes in [(100_000, 0.5, 300), (1_000_000, 2, 1500)]:
        command = [sys.executable, "-c", LARGE_FIT, str(n)]
        runs = [subprocess.check_output([*command, count]).split() for count in "12"]
        (one, _), (two, kilobytes) = np.array(runs, dtype=float)
        memory = kilobytes * 1024 / 1e6
        met = two <= share * dense and memory < megabytes
        target = f"{duration(share * dense)} ({share:g} of POT at n=10,000), {megabytes} MB"
        target += "" if met else " **missed**"
        row(f"{n:,}", duration(one), duration(two), f"{memory:.0f} MB", target)
        curve[n] = {"outward": two}
    growth = np.log(curve[1_000_000]["outward"] / curve[10_000]["outward"]) / np.log(100)
    print(f"\nFrom n=10,000 to n=1,000,000, time grows as n^{growth:.2f}; the target is n^1.3.")


def queries():
    header("Queries, n=2,000, a point")
    for d, target in {1: 2, 2: 15, 3: 2, 8: 4, 16: 2, 64: 2}.items():
        source, points = cloud("gaussian", 2000, d, SEED), cloud("gaussian", 50_000, d, SEED + 1)
        ours, theirs = ot.fit(source), yemale.fit(source)
        calls = [("label", points, target)]
        if d == 2:
            calls += [(name, points, 2) for name in ("potential", "evaluate")]
            calls += [("assignment", points[:500], 2)]
        if d in (2, 8):
            calls += [("label", points[0], 2)]
        for name, argument, least in calls:
            getattr(theirs, name)(argument)
            count = len(np.atleast_2d(argument))
            work = f"`{name}`, d={d}, {count:,} at once"
            peer = {"yemale": partial(getattr(theirs, name), argument)}
            compare(work, partial(getattr(ours, name), argument), peer, least, per=count)
        if d == 2:
            unused = partial(pickle.loads, pickle.dumps(ours))
            first = lambda load=unused, points=points: load().label(points)  # noqa: E731
            peer = {"yemale": partial(theirs.label, points)}
            compare("Load, then the first 50,000 labels, d=2", first, peer, 2, per=len(points))
            peer = {"yemale": partial(theirs.halfspaces, 7)}
            compare("`halfspaces`, d=2", partial(ours.halfspaces, 7), peer, 2)


def assignments():
    header("Assignments, d=2, n=4,000")
    x, y = cloud("gaussian", 4000, 2, SEED), cloud("gaussian", 4000, 2, SEED + 1)
    for work, other in [("overlapping", y), ("5 deviations apart", y + np.array([3, 4]))]:
        peers = {
            "SciPy": lambda y=other: linear_sum_assignment(cdist(x, y, "sqeuclidean")),
            "lap": lambda y=other: lap.lapjv(cdist(x, y, "sqeuclidean")),
            "POT": partial(pot_assignment, x, other),
        }
        compare(work, partial(ot.assign, x, other), peers, 20)


def other_inputs():
    header("Fits with no peer run, n=4,000, two threads", "Shape", "d=1", "3", "8", "16", "64")
    with threads(2):
        for shape in ("gaussian", *HARD_SHAPES, "collinear", "identical"):
            sources = [cloud(shape, 4000, d, SEED) for d in (1, 3, 8, 16, 64)]
            row(shape, *(duration(seconds(partial(ot.fit, source), 0.1)) for source in sources))


def plot(curve, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.8), layout="constrained")
    ax = figure.subplots()
    for name in ("yemale", "POT", "outward"):
        sizes = [n for n, times in curve.items() if name in times]
        ax.loglog(sizes, [curve[n][name] for n in sizes], "o-", label=name)
    ax.set(xlabel="points", ylabel="seconds", title="Exact fit of Gaussian points, d=2")
    ax.grid(alpha=0.3)
    ax.legend()
    figure.savefig(path, dpi=110)


def main(picture=None):
    curve = fits()
    large_fits(curve)
    if picture:
        plot(curve, picture)
    other_inputs()
    queries()
    assignments()


if __name__ == "__main__":
    main(*sys.argv[1:])
