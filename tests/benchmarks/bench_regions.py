"""Coverage, size and speed of regions, p-values and cells.

python tests/benchmarks/bench_regions.py [folder of CSV files with x_* and y_* columns]
"""

import sys
import time
from functools import partial

import numpy as np
from datasets import SHAPES, files, split, synthetic
from harness import compare, duration, header, row, seconds, threads
from outward import ot
from scipy.special import gammaln
from scipy.stats import chi2

LEVEL = 0.9


def verdict(text, met):
    return text + ("" if met else " **missed**")


def coverage_row(name, draw, n, draws, tied=False):
    """`draw(rows, seed)` gives exchangeable rows; each fit is tested on 200 of its own."""
    shares = []
    for seed in range(draws):
        points = draw(n + 200, seed)
        region = ot.fit(points[:n]).prediction_region(LEVEL)
        shares.append(region.contains(points[n:]).mean())
    error = np.std(shares, ddof=1) / np.sqrt(draws)
    excess = np.mean(shares) - region.coverage
    met = excess >= -3 * error if tied else abs(excess) <= 3 * error
    stated = verdict(f"{'at least ' * tied}{region.coverage:.4f}", met)
    row(name, points.shape[1], n, draws, f"{np.mean(shares):.4f} ± {error:.4f}", stated)


def coverage():
    header("Coverage of 90% regions", "Scores", "d", "n", "Draws", "Measured", "Stated")
    sizes = [(1, 19, 1000), (16, 19, 1000), (3, 99, 400), (2, 300, 200), (16, 300, 60)]
    for shape in SHAPES:
        for d, n, draws in [*sizes, (1, 2000, 60), (2, 2000, 30), (6, 2000, 15), (16, 2000, 10)]:
            coverage_row(
                shape, lambda rows, seed, s=shape, d=d: synthetic(s, rows, d, seed), n, draws
            )
    for d, n in [(1, 19), (2, 99), (2, 600), (4, 300)]:
        rounded = lambda rows, seed, d=d: synthetic("banana", rows, d, seed).round()  # noqa: E731
        coverage_row("rounded banana", rounded, n, 100, tied=True)


def real_coverage(folder):
    header("Coverage on real residuals", "Set", "d", "n", "Draws", "Measured", "Stated")
    for name, path in files(folder).items():
        parts = split(path)
        pool = np.r_[parts.calibration.residuals, parts.test.residuals]
        tied = len(np.unique(pool, axis=0)) < len(pool)
        draw = lambda rows, seed, pool=pool: np.random.default_rng(seed).permutation(pool)[:rows]  # noqa: E731
        for n, draws in [(19, 500), (min(999, len(pool) - 200), 30)]:
            coverage_row(name, draw, n, draws, tied)


def distant_points(folder=None):
    header("Points a million deviations away, n=999", "Scores", "d", "Accepted of 10,000", "Target")
    sources = [(shape, synthetic(shape, 999, d, 0)) for shape in SHAPES for d in (1, 2, 4, 16)]
    for name, path in (files(folder) if folder else {}).items():
        sources.append((name, split(path).calibration.residuals[:999]))
    for name, source in sources:
        directions = synthetic("gaussian", 10_000, source.shape[1], 1)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        points = source.mean(axis=0) + 1e6 * source.std(axis=0) * directions
        accepted = ot.fit(source).prediction_region(LEVEL).contains(points).sum()
        row(name, source.shape[1], accepted, verdict("0", accepted == 0))


def gaussian_volume(draws=20):
    header("Volume over the optimal ball's, Gaussian, n=2,000", "d", "Mean", "Largest", "Target")
    for d in (2, 4, 6):
        ball = np.exp(d / 2 * np.log(np.pi * chi2.ppf(LEVEL, d)) - gammaln(d / 2 + 1))
        fits = (ot.fit(synthetic("gaussian", 2000, d, seed)) for seed in range(draws))
        ratios = [T.prediction_region(LEVEL).volume() / ball for T in fits]
        row(
            d,
            f"{np.mean(ratios):.3f}",
            f"{max(ratios):.3f}",
            verdict("1.15", np.mean(ratios) <= 1.15),
        )


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def set_up(sizes=((2, 10_000), (2, 100_000), (3, 3000), (3, 30_000))):
    columns = "Fit", "Region", "Over the fit", "Target", "Volume", "Bounds", "All cells"
    header("Set-up on banana scores, two threads", "d", "n", *columns)
    for d, n in sizes:
        with threads(2):
            fit, T = timed(partial(ot.fit, synthetic("banana", n, d, 0)))
            build, region = timed(partial(T.prediction_region, LEVEL))
            rest = [duration(timed(work)[0]) for work in (region.volume, region.bounds, T.cells)]
        target = verdict("3x", build <= 3 * fit)
        row(d, n, duration(fit), duration(build), f"{build / fit:.3f}x", target, *rest)


def queries(cases=((1, 2000), (2, 99), (2, 2000), (2, 100_000), (3, 2000), (8, 99), (8, 2000))):
    columns = "Shell weight", "Label", "contains", "p_value", "Target"
    header("Queries on banana scores, over a label's time, one thread", "d", "n", *columns)
    for d, n in cases:
        T, points = ot.fit(synthetic("banana", n, d, 0)), synthetic("banana", 50_000, d, 1)
        region = T.prediction_region(LEVEL)
        with threads(1):
            calls = T.label, region.contains, T.p_value
            label, *ours = (seconds(partial(call, points), 0.15) for call in calls)
        ratios = (f"{spent / label:.2f}x" for spent in ours)
        target = verdict("2x", max(ours) <= 2 * label)
        row(d, n, f"{region.shell_weight:.2f}", duration(label / len(points)), *ratios, target)


def beside_yemale():
    import yemale.ot

    header("Quantile regions, n=2,000")
    for d in (2, 8):
        source, points = synthetic("gaussian", 2000, d, 0), synthetic("gaussian", 20_000, d, 1)
        ours = partial(ot.fit(source).quantile_region, 0.5)
        theirs = partial(yemale.ot.fit(source).quantile_region, 0.5, randomized=False)
        compare(f"Build, d={d}", ours, {"yemale": theirs}, 2)
        tests = partial(ours().contains, points), {"yemale": partial(theirs().contains, points)}
        compare(f"contains, d={d}", *tests, 2, per=len(points))


def main(folder=None):
    coverage()
    if folder:
        real_coverage(folder)
    distant_points(folder)
    gaussian_volume()
    set_up()
    queries()
    beside_yemale()


if __name__ == "__main__":
    main(*sys.argv[1:])
