"""Draws, densities and moments against the interpolant as SciPy computes it."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from outward.sampling import DensityGrid, LintSampler
from scipy import stats
from scipy.interpolate import RegularGridInterpolator


def flat(x):
    return np.ones(len(x))


def rough_grid(dimension):
    rng = np.random.default_rng(dimension)
    edges = tuple(np.cumsum(rng.uniform(0.2, 1, 3 + axis % 2)) for axis in range(dimension))
    values = rng.exponential(size=[len(axis) for axis in edges]) ** 2
    values[rng.random(values.shape) < 0.2] = 0
    return DensityGrid.from_values(edges, values), RegularGridInterpolator(edges, values)


def rule(edges, fractions):
    """Points at `fractions` of every cell, with equal weights within each cell."""
    nodes = [(e[:-1, None] + np.diff(e)[:, None] * fractions).ravel() for e in edges]
    weights = [np.repeat(np.diff(e), len(fractions)) / len(fractions) for e in edges]
    points = np.array(list(itertools.product(*nodes)))
    return points, np.prod(list(itertools.product(*weights)), axis=1)


def test_a_worked_draw_from_one_cell():
    normal = stats.multivariate_normal(cov=[[1, 0.8], [0.8, 1.6]])
    sampler = LintSampler(([-1, -0.5], [-2, -1]), normal.pdf)
    assert_allclose(sampler.transform([0.7740, 0.4389, 0.5]), [-0.6091, -1.4419], atol=1e-4)


@pytest.mark.parametrize("dimension", [1, 2, 3, 4, 5])
def test_draws_fit_the_exact_interpolant(dimension):
    grid, exact = rough_grid(dimension)
    bins = [np.sort([*axis, *(axis[1:] + axis[:-1]) / 2]) for axis in grid.edgearrays]
    centers, volumes = rule(bins, np.array([0.5]))
    masses = exact(centers) * volumes
    draws = LintSampler(grid, seed=5).sample(500_000).reshape(-1, dimension)
    counts, expected = np.histogramdd(draws, bins)[0].ravel(), masses / masses.sum() * len(draws)
    assert counts[expected == 0].sum() == 0
    large = expected > 5
    statistic = ((counts - expected)[large] ** 2 / expected[large]).sum()
    assert stats.chi2.sf(statistic, large.sum() - 1) > 1e-3


@pytest.mark.parametrize("dimension", [1, 2, 3, 5])
def test_density_and_moments_are_exact(dimension):
    grid, exact = rough_grid(dimension)
    points, weights = rule(grid.edgearrays, 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3))
    masses = exact(points) * weights
    assert_allclose([grid.total_mass, grid.masses.sum()], masses.sum(), rtol=1e-13)
    assert_allclose(grid.density(points), exact(points) / masses.sum(), rtol=1e-12)
    assert_allclose(np.exp(grid.log_density(points)), grid.density(points), rtol=1e-12)
    assert_allclose(grid.mean(), np.average(points, 0, masses), rtol=1e-12)
    assert_allclose(grid.covariance(), np.cov(points.T, aweights=masses, ddof=0), atol=1e-13)
    assert grid.density(grid.maxs + 1) == 0


def test_cdf_and_ppf_across_a_gap():
    sampler = LintSampler([[2, 2.5, 3], [0, 1]], lambda x: x)
    x = np.array([-np.inf, 0.5, 1, 1.5, 2.2, 3, 9])
    assert_allclose(sampler.cdf(x), np.array([0, 0.25, 1, 1, 1.84, 6, 6]) / 6, atol=1e-15)
    u = np.linspace(0, 1, 1001)
    assert_allclose(sampler.cdf(sampler.ppf(u)), u, atol=1e-15)
    assert (sampler.ppf(0), sampler.ppf(1)) == (0, 3)
    assert_allclose(sampler.mean(), [20 / 9])
    assert_allclose(sampler.density([0.5, 1.5, 2.5]), [1 / 6, 0, 5 / 6])
    with pytest.raises(ValueError, match="one dimension"):
        rough_grid(2)[0].cdf(0.5)


def test_log_densities_far_below_underflow():
    edges = np.linspace(-60, 60, 1201)
    sampler = LintSampler(edges, lambda x: -1e4 - x**2 / 2, True, seed=1, log=True)
    assert stats.kstest(sampler.sample(20_000), "norm").pvalue > 1e-3
    assert_allclose(sampler.log_density(edges), stats.norm.logpdf(edges), rtol=1e-10)
    assert_allclose(sampler.grids[0].log_total_mass, -1e4 + np.log(2 * np.pi) / 2)


@pytest.mark.parametrize("dimension", [1, 2])
def test_quasi_random_error_falls_faster(dimension):
    normal = stats.multivariate_normal(np.zeros(dimension))
    grid = DensityGrid((np.linspace(-3, 4, 17),) * dimension, normal.pdf, True)

    def slope(qmc):
        sizes = [2**8, 2**14]
        means = [
            [LintSampler(grid, seed=seed, qmc=qmc).sample(size).mean(0) for seed in range(16)]
            for size in sizes
        ]
        errors = [np.sqrt(np.mean((np.array(mean) - grid.mean()) ** 2)) for mean in means]
        return np.polyfit(np.log(sizes), np.log(errors), 1)[0]

    assert slope(qmc=True) < -0.8 < -0.65 < slope(qmc=False)


def test_nearly_equal_corners_stay_uniform():
    u = np.linspace(0, 1, 101)
    assert_allclose(DensityGrid.from_values([0, 1], [0.3, 0.1 + 0.2]).ppf(u), u, atol=1e-15)
    draws = LintSampler(np.linspace(-3, 3, 8), stats.norm.pdf, True, seed=0).sample(50_000)
    assert len(np.unique(draws)) == len(draws)


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e200, 8e307])
def test_the_scale_of_the_density_changes_nothing(scale):
    plain = LintSampler([0, 1], lambda x: 1 + x, seed=1)
    scaled = LintSampler([0, 1], lambda x: scale * (1 + x), seed=1)
    assert_allclose(scaled.sample(100), plain.sample(100), rtol=1e-12)
    assert_allclose([scaled.mean()[0], scaled.grids[0].total_mass / scale], [5 / 9, 1.5])


def test_large_integer_edges_do_not_overflow():
    edges = tuple(np.array(axis) * 10**6 for axis in ([0, 2, 5], [0, 2], [0, 2]))
    draws = LintSampler(edges, flat, True, seed=0).sample(40_000)
    assert np.mean(draws[:, 0] > 2e6) == pytest.approx(0.6, abs=0.01)


def test_the_ends_of_the_unit_interval_stay_where_there_is_mass():
    grid = DensityGrid.from_values(([0, 1, 2, 3, 4], [0, 1]), np.outer([0, 0, 1, 0, 0], [0, 1]))
    points = grid.transform(list(itertools.product([0, 1], repeat=3)))
    assert ((points >= [1, 0]) & (points <= [3, 1])).all()


def test_many_dimensions():
    sampler = LintSampler(([0, 1],) * 14, lambda x: x[:, 3] * (1 - x[:, 12]), True, seed=2)
    expected = np.full(14, 0.5)
    expected[[3, 12]] = 2 / 3, 1 / 3
    assert_allclose(sampler.sample(2000).mean(0), expected, atol=0.03)


def test_draws_are_the_transform_of_the_generators_uniforms():
    grid, _ = rough_grid(3)
    uniforms = np.random.default_rng(4).random((150_001, 4))
    expected = grid.transform(np.asfortranarray(uniforms))
    assert_array_equal(LintSampler(grid, seed=4).sample(len(uniforms)), expected)


@pytest.mark.parametrize(
    ("count", "leading"), [(None, ()), (0, (0,)), (1, (1,)), (np.int64(3), (3,))]
)
@pytest.mark.parametrize("qmc", [False, True])
@pytest.mark.filterwarnings("ignore:The balance properties")
def test_shapes(count, leading, qmc):
    assert np.shape(LintSampler([0, 1], flat, True, qmc=qmc).sample(count)) == leading
    assert LintSampler(([0, 1],) * 2, flat, True, qmc=qmc).sample(count).shape == (*leading, 2)


@pytest.mark.parametrize(
    ("domain", "pdf", "message"),
    [
        ([0, 1], lambda x: 0 * x, "zero at every point"),
        ([[0, 1], [1, 2]], lambda x: 0 * x, "zero on every grid"),
        ([0, 1, 2], lambda x: 1.5 - x, r"is -0.5 at \[2.0\]"),
        ([0, 1], lambda x: x * np.nan, "is NaN at"),
        ([0, 1], lambda x: x + np.inf, "is inf at"),
        ([0, 1], lambda x: 1.0, "one number for each point"),
        ([0, 1], lambda x: x + 1j, "real numbers"),
        ([1, 0], flat, "must increase"),
        ([0], flat, "at least two"),
        ([], flat, "at least two"),
        ([0, np.inf], flat, "infinity in row 1"),
        ([[0, 2], [1, 3]], flat, "0 and 1 overlap"),
        ([[0, 1], ([2, 3], [0, 1])], flat, "dimension"),
        (np.eye(2), flat, "flat array"),
        ([0, 1], None, "needs a pdf"),
        ((np.arange(1000),) * 4, flat, "past the limit"),
        (([0, 1],) * 200, flat, "past the limit"),
    ],
)
def test_bad_domains_and_densities_are_named(domain, pdf, message):
    with pytest.raises((ValueError, TypeError), match=message):
        LintSampler(domain, pdf, pdf is not None)


def test_bad_requests_are_named():
    sampler = LintSampler(([0, 1], [0, 1, 2]), flat, True)
    for call, message in [
        (lambda: sampler.sample(10**12), "past the limit"),
        (lambda: sampler.sample(-1), "at least 0"),
        (lambda: sampler.transform([0.5, 0.5]), r"shape \(3,\)"),
        (lambda: sampler.transform([[0.5] * 3, [0.5, 1.5, 0.5]]), "1.5 in row 1"),
        (lambda: sampler.transform([0.5, 0.5, np.nan]), "NaN in row 0"),
        (lambda: DensityGrid.from_values(([0, 1], [0, 1, 2]), np.ones((3, 2))), "indexing='ij'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_grid_without_mass_may_sit_beside_others():
    draws = LintSampler([[0, 1], [2, 3]], lambda x: float(x >= 2), seed=0).sample(100)
    assert draws.min() >= 2
