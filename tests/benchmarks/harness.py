"""Timing and tables that the benchmarks share."""

import time
from contextlib import contextmanager

import outward


def seconds(work, budget=0.5):
    """The best time of `work()` over as many runs as fit the budget, and at least one.

    Calls too short for the clock are timed in groups.
    """
    best, calls, deadline = float("inf"), 1, time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        end = time.perf_counter()
        best = min(best, (end - start) / calls)
        if end > deadline:
            return best
        if end - start < 1e-3:
            calls *= 4


@contextmanager
def threads(count):
    before = outward.get_n_threads()
    outward.set_n_threads(count)
    try:
        yield
    finally:
        outward.set_n_threads(before)


def duration(value):
    value = float(f"{value:.3g}")  # 999.7 µs is 1 ms.
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if value >= scale:
            return f"{value / scale:.3g} {unit}"
    return f"{value * 1e9:.3g} ns"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title, *columns):
    """Start a Markdown table; with no columns, the one that `compare` fills."""
    columns = columns or ("Work", "Peer", "1 thread", "2 threads", "Ratio, 1 / 2 threads", "Target")
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def compare(work, ours, peers, target, per=1):
    """Print our time beside the fastest of `peers`, a dict of names to calls or to seconds.

    `target` is the least ratio wanted on two threads, and times are divided by `per`.
    """
    times = {name: seconds(peer) if callable(peer) else peer for name, peer in peers.items()}
    name = min(times, key=times.get)
    with threads(1):
        one = seconds(ours)
    with threads(2):
        two = seconds(ours)
    ratio = times[name] / two
    row(
        work,
        f"{name} {duration(times[name] / per)}",
        duration(one / per),
        duration(two / per),
        f"{times[name] / one:.3g}x / {ratio:.3g}x",
        f"{target:g}x" + ("" if ratio >= target else " **missed**"),
    )
    return two
