"""The built-in predictive distribution: calibration, sharpness and speed.

Usage: python tests/benchmarks/bench_predictive.py [folder of CSV files]
"""

import sys

import datasets
import numpy as np
from harness import compare, duration, header, row, seconds
from outward import ot
from scipy import stats
from scipy.spatial.distance import cdist, pdist

DRAWS = 20_000
QUALITY = (
    "Scores",
    "d",
    "n",
    "Cells that are atoms",
    "Labels uniform, chi-square p",
    "Energy score / resampling (at most 1.02)",
    "Marginal 90% coverage (0.87 to 0.93)",
    "The same for the scores' own quantiles",
)


def energy_score(draws, outcomes, spread):
    """The mean energy score of `draws`, which are `spread` apart on average."""
    parts = np.array_split(draws, 1 + len(draws) // 2000)
    return (
        sum(cdist(part, outcomes).sum() for part in parts) / len(draws) / len(outcomes) - spread / 2
    )


def coverages(lower, upper, outcomes):
    shares = ((lower <= outcomes) & (outcomes <= upper)).mean(axis=0)
    return shares.min(), shares.max()


def quality(name, scores, outcomes):
    n, dimension = scores.shape
    transport = ot.fit(scores)
    law = transport.predictive_distribution()
    draws = law.sample(DRAWS, rng=0)
    # An atom's draws take the smallest label of the cells that meet there, so leave them out.
    places = {tuple(point) for point in law.atoms.points}
    spread_out = draws[[tuple(draw) not in places for draw in draws]]
    counts = np.delete(np.bincount(transport.label(spread_out), minlength=n + 1), law.atoms.labels)
    apart = np.mean([np.linalg.norm(draws - np.roll(draws, k, 0), axis=1) for k in range(1, 20)])
    ours = energy_score(draws, outcomes[:2000], apart)
    ratio = ours / energy_score(scores, outcomes[:2000], pdist(scores).mean() * (n - 1) / n)
    low, high = coverages(*law.quantile([0.05, 0.95]), outcomes)
    row(
        name,
        dimension,
        n,
        len(law.atoms.labels),
        f"{stats.chisquare(counts).pvalue:.2f}",
        f"{ratio:.3f}" + ("" if ratio <= 1.02 else " **missed**"),
        f"{low:.3f} to {high:.3f}" + ("" if low >= 0.87 and high <= 0.93 else " **outside**"),
        "{:.3f} to {:.3f}".format(*coverages(*np.quantile(scores, [0.05, 0.95], axis=0), outcomes)),
    )


def synthetic(dimensions=(1, 2, 3, 4, 8, 16), n=2000):
    header("Predictive distribution on synthetic scores", *QUALITY)
    for dimension in dimensions:
        for shape in datasets.SHAPES:
            scores = datasets.synthetic(shape, n, dimension, 0)
            quality(shape, scores, datasets.synthetic(shape, 20_000, dimension, 1))


def real(folder):
    header("Predictive distribution on a forest's raw residuals", *QUALITY)
    for name, path in datasets.files(folder).items():
        split = datasets.split(path)
        quality(name, split.calibration.residuals, split.test.residuals)


def draws(n=2000, size=100_000):
    from lintsampler import LintSampler

    def density(points):
        return np.exp(-0.5 * (points.reshape(len(points), -1) ** 2).sum(axis=1))

    header("One draw from the predictive distribution, beside a grid of as many cells")
    for dimension in (1, 2, 3):
        edges = np.linspace(-4, 4, round(n ** (1 / dimension)) + 1)
        grid = (edges,) * dimension if dimension > 1 else edges
        peer = LintSampler(grid, pdf=density, vectorizedpdf=True, seed=0)
        peers = {"lintsampler": seconds(lambda peer=peer: peer.sample(size))}
        clouds = {shape: datasets.synthetic(shape, n, dimension, 0) for shape in datasets.SHAPES}
        clouds["unlike units"] = clouds["gaussian"] * np.logspace(0, 6, dimension)
        for name, scores in clouds.items():
            law = ot.fit(scores).predictive_distribution()
            compare(
                f"{name}, d={dimension}", lambda law=law: law.sample(size, rng=0), peers, 5, size
            )


def set_up(sizes=((2, 2000), (2, 100_000), (3, 20_000), (6, 2000), (16, 2000))):
    columns = "d", "n", "Fit", "Set-up", "Set-up / fit", "Target", "A draw", "A density", "A label"
    header("Predictive distribution: building every cell, and then one point", *columns)
    for dimension, n in sizes:
        scores = datasets.synthetic("gaussian", n, dimension, 0)
        transport = ot.fit(scores)
        fit = seconds(lambda scores=scores: ot.fit(scores))
        ours = seconds(lambda transport=transport: transport.predictive_distribution().atoms)
        law = transport.predictive_distribution()
        points = law.sample(DRAWS, rng=0)
        calls = (law.sample, DRAWS), (law.logpdf, points), (transport.label, points)
        row(
            dimension,
            n,
            duration(fit),
            duration(ours),
            f"{ours / fit:.2f}x",
            "at most 3x" + ("" if ours <= 3 * fit else " **missed**") if n == 100_000 else "",
            *(duration(seconds(lambda f=f, x=x: f(x), 0.2) / DRAWS) for f, x in calls),
        )


def main(folder=None):
    synthetic()
    if folder:
        real(folder)
    draws()
    set_up()


if __name__ == "__main__":
    main(*sys.argv[1:])
