"""The samplers beside lintsampler and SciPy. Name functions as arguments to run only those."""

import math
import sys
import warnings

import lintsampler
import numpy as np
from harness import compare, duration, header, row, seconds
from outward import sampling
from scipy import special, stats
from scipy.stats import sampling as scipy_sampling

MILLION = 1_000_000
EDGES_PER_AXIS = {1: 1025, 2: 257, 3: 65, 4: 21, 5: 13}


def bell(x):
    squares = (x - 0.3) ** 2
    if x.ndim == 1:
        return np.exp(-0.5 * squares) / math.sqrt(math.tau)
    return np.exp(-0.5 * np.einsum("ij->i", squares)) / math.tau ** (x.shape[1] / 2)


def edges(dimension):
    return (np.linspace(-4, 4, EDGES_PER_AXIS[dimension]),) * dimension


class Normal:
    def cdf(self, x):
        return special.ndtr(x)

    def pdf(self, x):
        return np.exp(-x * x / 2) / math.sqrt(math.tau)


class NormalOfFloats:
    def cdf(self, x):
        return 0.5 * math.erfc(-x / math.sqrt(2))

    def pdf(self, x):
        return math.exp(-x * x / 2) / math.sqrt(math.tau)


def versus(work, call, ours, name, peer, target, per=1):
    compare(work, lambda: call(ours), {name: lambda: call(peer)}, target, per)


def interpolant_draws(dimensions=EDGES_PER_AXIS):
    header("Interpolant draws: time for each of a million")
    for dimension in dimensions:
        ours, peer = (
            library.LintSampler(edges(dimension), bell, True, seed=1)
            for library in (sampling, lintsampler)
        )
        work = f"d={dimension}, {ours.grids[0].ncells:,} cells"
        versus(work, lambda s: s.sample(MILLION), ours, "lintsampler", peer, 50, MILLION)


def interpolant_calls():
    header("Other interpolant calls")
    libraries = sampling, "lintsampler", lintsampler
    for dimension in (1, 2, 3, 5):
        versus(
            f"Grid set-up, d={dimension}",
            lambda library, d=dimension: library.DensityGrid(edges(d), bell, True),
            *libraries,
            2,
        )
    halves = [(np.linspace(a, a + 4, 65), np.linspace(-4, 4, 129)) for a in (-4, 0)]
    for work, build, count in [
        ("One draw, d=2", lambda m: m.LintSampler(edges(2), bell, True), None),
        ("1,000 draws, d=2", lambda m: m.LintSampler(edges(2), bell, True), 1000),
        ("65,536 Sobol' draws", lambda m: m.LintSampler(edges(2), bell, True, qmc=True), 2**16),
        ("100,000 draws, two grids", lambda m: m.LintSampler(halves, bell, True), 100_000),
        (
            "100,000 draws, tree",
            lambda m: m.LintSampler(m.DensityTree([-4] * 2, [4] * 2, bell, True, min_openings=5)),
            100_000,
        ),
    ]:
        ours, peer = build(sampling), build(lintsampler)
        versus(work, lambda s, n=count: s.sample(n), ours, "lintsampler", peer, 2)


def tree_refinement():
    """The two libraries reach very different errors for one tolerance, so both are shown."""
    header(
        "Tree refinement of a normal density",
        *("Work", "lintsampler", "Its error in mass", "outward", "Its error in mass"),
        *("Ratio", "Target"),
    )
    for dimension, tolerance, openings in [
        (1, 1e-4, 2),
        (1, 1e-6, 2),
        (2, 1e-2, 2),
        (2, 1e-3, 2),
        (2, 1e-3, 5),
        (3, 1e-2, 2),
        (3, 1e-2, 4),
    ]:
        cells, times = [], []
        for library in (lintsampler, sampling):
            trees = []

            def refine(library=library, trees=trees, d=dimension, tol=tolerance, k=openings):
                trees[:] = [library.DensityTree([-6] * d, [6] * d, bell, True, min_openings=k)]
                trees[0].refine(tol)

            times.append(seconds(refine, 0.2))
            cells += [duration(times[-1]), f"{abs(trees[0].total_mass - 1):.1e}"]
        ratio = times[0] / times[1]
        work = f"d={dimension}, tolerance {tolerance:g}, {openings} openings"
        row(work, *cells, f"{ratio:.3g}x", "10x" + ("" if ratio >= 10 else " **missed**"))


def hermite():
    header("Hermite inversion")
    classes = sampling.NumericalInverseHermite, "SciPy", scipy_sampling.NumericalInverseHermite
    ours, peer = (build(Normal(), random_state=np.random.default_rng(1)) for build in classes[::2])
    levels, legacy = np.random.default_rng(2).random(MILLION), np.random.RandomState(3)
    for work, call, target, per in [
        ("`ppf`, each of a million", lambda h: h.ppf(levels), 4, MILLION),
        ("`rvs`, each of a million", lambda h: h.rvs(MILLION), 3, MILLION),
        ("The same from a `RandomState`", lambda h: h.rvs(MILLION, legacy), 3, MILLION),
        ("One `ppf`", lambda h: h.ppf(0.3), 2, 1),
        ("One draw", lambda h: h.rvs(), 2, 1),
        ("100 draws", lambda h: h.rvs(100), 2, 1),
        ("`qrvs` of 65,536", lambda h: h.qrvs(2**16, qmc_engine=stats.qmc.Sobol(1)), 2, 1),
        ("`u_error`", lambda h: h.u_error(), 2, 1),
    ]:
        versus(work, call, ours, "SciPy", peer, target, per)
    for work, dist, target in [
        ("Set-up, plain normal object", Normal(), 2),
        ("Set-up, normal that takes only floats", NormalOfFloats(), 1),
        ("Set-up, `scipy.stats.t(2)`", stats.t(2), 10),
    ]:
        versus(work, lambda build, dist=dist: build(dist), *classes, target)


def main(names=()):
    warnings.simplefilter("ignore", UserWarning)
    for part in (interpolant_draws, interpolant_calls, tree_refinement, hermite):
        if not names or part.__name__ in names:
            part()


if __name__ == "__main__":
    main(sys.argv[1:])
