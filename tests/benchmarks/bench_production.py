"""Import time, stored files, the wait after Ctrl-C, and the memory of batch calls. Linux only."""

import ctypes
import importlib.util
import io
import multiprocessing
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from harness import duration, header, row, seconds

sys.path.insert(0, str(Path(__file__).parents[1]))

import outward
from production.catalogue import Logistic
from production.long_calls import LONG_CALLS, fitted, normal, predictor


def import_seconds(name):
    script = f"from time import perf_counter as now; t = now(); import {name}; print(now() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5))


def imports():
    header("Import time", "Module", "Time", "Share of yemale's", "Target")
    peer = import_seconds("yemale") if importlib.util.find_spec("yemale") else None
    for name in ("numpy", "outward"):
        ours = import_seconds(name)
        share = "" if peer is None else f"{ours / peer:.2f}"
        missed = " **missed**" if peer and ours > peer / 2 else ""
        row(name, duration(ours), share, f"at most 0.5{missed}" if name == "outward" else "")


def files():
    header("Stored transports, in memory", "Fit", "Size", "Save", "Load")
    for n, dimension in [(2000, 2), (2000, 8), (50_000, 2)]:
        transport = fitted(n, dimension)
        outward.save(transport, buffer := io.BytesIO())
        data = buffer.getvalue()
        save = seconds(lambda it=transport: outward.save(it, io.BytesIO()), 0.1)
        load = seconds(lambda data=data: outward.load(io.BytesIO(data)), 0.1)
        row(f"n={n:,}, d={dimension}", f"{len(data) / 1e3:,.0f} kB", *map(duration, (save, load)))


def longest_wait(call, budget):
    """The longest time in which `call` let no signal handler run, over `budget` seconds of it."""
    times = [time.perf_counter()]

    def note(*_):
        times.append(time.perf_counter())
        if times[-1] > times[0] + budget:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, note)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        call()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        pass
    signal.signal(signal.SIGALRM, previous)
    return np.diff([*times, time.perf_counter()]).max()


def interrupts(names=LONG_CALLS, budget=1.5):
    header(f"Longest wait for Ctrl-C in a call's first {budget:g} s", "Call", "Wait", "Target")
    for name in names:
        wait = longest_wait(LONG_CALLS[name]()[1], budget)
        row(name, duration(wait), "0.5 s" + " **missed**" * bool(wait > 0.5))


def batch_calls():
    """Each call's usual count of rows, and the call as a function of that many points."""
    transport, grid = fitted(2000, 2), outward.sampling.DensityGrid.from_values(*GRID)
    law, smooth = transport.predictive_distribution(), transport.smooth()
    hermite = outward.sampling.NumericalInverseHermite(Logistic())

    def rows(z):
        return predictor().predict(z, z)

    return {
        "label": (100_000, transport.label),
        "evaluate": (100_000, lambda z: list(transport.evaluate(z).values())),
        "assignment": (1000, transport.assignment),
        "p_value": (100_000, transport.p_value),
        "region contains": (100_000, transport.prediction_region().contains),
        "reference sample": (100_000, lambda z: transport.reference.sample(len(z))),
        "predictive sample": (100_000, lambda z: law.sample(len(z))),
        "predictive logpdf": (100_000, law.logpdf),
        "smooth jacobian": (100_000, smooth.jacobian),
        "smooth inverse": (10_000, lambda z: smooth.inverse(z / 9)),
        "predict, p_value": (100_000, lambda z: rows(z).p_value(z)),
        "predict, contains": (100_000, lambda z: rows(z).region().contains(z)),
        "predict, bounds": (100_000, lambda z: rows(z).region().bounds()),
        "predict, volume": (100_000, lambda z: rows(z).region().volume()),
        "predict, sample(100)": (3000, lambda z: rows(z).sample(100)),
        "predict, quantile": (1000, lambda z: rows(z).quantile(0.9)),
        "predict, expect": (1000, lambda z: rows(z).expect(np.square)),
        "interpolant sample": (
            100_000,
            lambda z: outward.sampling.LintSampler(grid).sample(len(z)),
        ),
        "Hermite rvs": (100_000, lambda z: hermite.rvs(len(z))),
    }


GRID = (np.arange(50),) * 2, np.ones((50, 50))


def _kilobytes(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def _measure(call, points, sender):
    call(points[:10])
    # Freed memory that the parent left in the heap would hide as much of the peak.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _kilobytes("VmRSS")
    result = call(points)
    peak = _kilobytes("VmHWM") - before
    parts = result if isinstance(result, list | tuple) else [result]
    sender.send([f"{size / 1e6:.1f} MB" for size in (sum(it.nbytes for it in parts), peak * 1024)])


def memory():
    columns = "Rows", "Output", "Peak", "Output at 10x", "Peak at 10x"
    header("Memory that a batch call adds, n=2,000, d=2", "Call", *columns)
    context = multiprocessing.get_context("fork")
    for name, (usual, call) in batch_calls().items():
        cells = []
        for count in (usual, 10 * usual):
            receiver, sender = context.Pipe(duplex=False)
            child = context.Process(target=_measure, args=(call, normal(count, 2), sender))
            child.start()
            sender.close()
            cells += receiver.recv()
            child.join()
        row(name, f"{usual:,}", *cells)


def main():
    warnings.simplefilter("ignore")
    imports()
    files()
    interrupts()
    memory()


if __name__ == "__main__":
    main()
