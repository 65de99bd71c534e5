"""Draw the pictures of the two sampler pages. The first argument is the folder to write to."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle
from outward.sampling import DensityTree, LintSampler, NumericalInverseHermite
from scipy import stats


def ring(points):
    x, y = points.T
    return np.exp(-((np.hypot(x, y) - 1) ** 2) / 0.02) * (1.2 + np.sin(3 * np.arctan2(y, x)))


def interpolant_figure():
    figure, (cells, draws) = plt.subplots(1, 2, figsize=(8, 4), sharey=True, layout="constrained")
    tree = DensityTree([-2, -2], [2, 2], ring, vectorizedpdf=True)
    tree.refine(0.02)
    boxes = [Rectangle(leaf.x, *leaf.dx) for leaf in tree.leaves]
    cells.add_collection(PatchCollection(boxes, facecolor="none", edgecolor="C0", linewidth=0.3))
    cells.set(title=f"A refined tree: {tree.nleaves:,} leaves", ylabel="y")
    draws.plot(*LintSampler(tree, seed=0).sample(4000).T, ".", markersize=1.5)
    draws.set(title="4,000 draws from it")
    for axes in (cells, draws):
        axes.set(xlim=(-2, 2), ylim=(-2, 2), xlabel="x", aspect="equal")
    return figure


def hermite_figure():
    figure, (draws, errors) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
    dist = stats.gamma(2.5)
    sampler = NumericalInverseHermite(dist, random_state=0)
    x = np.linspace(0, 12, 300)
    draws.hist(sampler.rvs(100_000), bins=x[::5], density=True, alpha=0.5, label="100,000 draws")
    draws.plot(x, dist.pdf(x), label="gamma(2.5)")
    draws.set(xlabel="x", ylabel="density")
    draws.legend(frameon=False)
    u = np.random.default_rng(0).random(4000)
    errors.plot(u, np.abs(dist.cdf(sampler.ppf(u)) - u) * 1e12, ".", markersize=1.5)
    errors.axhline(1, color="C1", label="u_resolution")
    errors.set(xlabel="u", ylabel="u-error / 1e-12", ylim=(0, 1.25))
    errors.legend(frameon=False, loc="upper right")
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "images"
    interpolant_figure().savefig(folder / "interpolant-sampling.png", dpi=90)
    hermite_figure().savefig(folder / "hermite-inversion.png", dpi=90)
