"""Adaptive trees against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from outward.sampling import DensityTree, LintSampler
from scipy import stats


def refined(dimension, pdf, tolerance=1e-3, **options):
    tree = DensityTree([0] * dimension, [1] * dimension, pdf, True, **options)
    tree.refine(tolerance)
    return tree


def peak_on_a_floor(center, deviation):
    peak = stats.multivariate_normal(center, deviation**2)
    return lambda x: 1 + peak.pdf(x)


@pytest.mark.parametrize(
    ("center", "deviation"),
    [([0.3], 0.01), ([0.7123], 5e-4), ([0.3, 0.3], 0.01), ([0.51, 0.26], 0.003)],
)
def test_a_narrow_peak_is_found_whole(center, deviation):
    tree = refined(len(center), peak_on_a_floor(center, deviation))
    assert tree.total_mass == pytest.approx(2, rel=1e-3)
    assert_allclose(tree.mean(), (0.5 + np.array(center)) / 2, atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_the_tolerance_bounds_the_error_in_mass(seed):
    rng = np.random.default_rng(seed)
    dimension = 1 + seed % 3
    tolerance, deviation = [(1e-6, 0.002), (1e-3, 0.004), (2e-2, 0.015)][dimension - 1]
    tree = refined(
        dimension, peak_on_a_floor(rng.uniform(0.1, 0.9, dimension), deviation), tolerance
    )
    assert tree.total_mass == pytest.approx(2, rel=tolerance)


def test_a_density_that_vanishes_on_the_lattice():
    tree = refined(1, lambda x: 1 + np.sin(1024 * np.pi * x) ** 2)
    assert tree.total_mass == pytest.approx(1.5, rel=1e-3)


def test_a_disc_between_the_first_vertices():
    tree = refined(2, lambda x: ((x - 0.27) ** 2).sum(1) < 0.04)
    assert tree.total_mass == pytest.approx(0.04 * np.pi, rel=1e-3)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_scale_changes_no_split(scale):
    pdf = peak_on_a_floor([0.3], 0.01)
    plain, scaled = refined(1, pdf), refined(1, lambda x: scale * pdf(x))
    assert scaled.nleaves == plain.nleaves
    assert scaled.total_mass / scale == pytest.approx(plain.total_mass)


def test_a_log_density_whose_peak_dwarfs_the_first_vertices():
    tree = refined(2, lambda x: -1e5 - ((x - 0.3) ** 2).sum(1) / 2e-10, log=True)
    assert tree.log_total_mass == pytest.approx(-1e5 + np.log(2e-10 * np.pi), abs=1e-3)
    assert_allclose(tree.covariance(), 1e-10 * np.eye(2), atol=1e-12)


def test_a_sampler_follows_its_tree_through_refinement():
    tree = DensityTree(-6, 6, stats.norm.pdf, True)
    alone, joined = (
        LintSampler(tree, seed=1),
        LintSampler([tree, DensityTree(7, 8, stats.norm.pdf)], seed=2),
    )
    assert stats.kstest(joined.sample(20_000), "norm").pvalue < 1e-6
    tree.refine(1e-4)
    assert stats.kstest(alone.sample(20_000), "norm").pvalue > 1e-3
    assert stats.kstest(joined.sample(20_000), "norm").pvalue > 1e-3
    assert_allclose(tree.cdf([-1, 0.5]), stats.norm.cdf([-1, 0.5]), atol=1e-4)


def test_leaves_tile_the_box_and_draws_follow_them():
    tree = refined(2, peak_on_a_floor([0.3, 0.6], 0.05), 1e-2)
    assert sum(leaf.vol for leaf in tree.leaves) == pytest.approx(1)
    assert sum(leaf.mass_raw for leaf in tree.leaves) == pytest.approx(tree.total_mass)
    leaf = tree.get_leaf_at_pos([0.3, 0.6])
    assert (leaf.x <= [0.3, 0.6]).all() and (leaf.x + leaf.dx >= [0.3, 0.6]).all()
    assert leaf.children is None and leaf in leaf.parent.children and tree.root.parent is None
    draws = LintSampler(tree, seed=0).sample(200_000)
    assert_allclose(draws.mean(0), tree.mean(), atol=2e-3)
    assert_allclose(np.cov(draws.T), tree.covariance(), atol=1e-3)


def test_the_cache_evaluates_each_vertex_once():
    seen = []
    DensityTree([0, 0], [1, 1], lambda x: seen.append(tuple(x)) or 1.0, min_openings=3)
    assert len(seen) == len(set(seen)) == 81


def test_the_budget_stops_refinement_with_a_message():
    rng = np.random.default_rng(0)
    tree = DensityTree([0, 0], [1, 1], lambda x: rng.random(len(x)), True)
    with pytest.warns(RuntimeWarning, match="relative error of 0.[1-9].*max_leaves"):
        tree.refine(1e-3, max_leaves=5000)
    assert 4990 < tree.nleaves <= 5000


def test_a_failing_callback_leaves_the_tree_as_it_was():
    failure = KeyError("mine")

    def pdf(x):
        if len(x) > 50:
            raise failure
        return 1 + x

    tree = DensityTree(0, 1, pdf, True)
    with pytest.raises(KeyError) as caught:
        tree.refine(1e-3)
    assert caught.value is failure and tree.nleaves == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DensityTree(0, 1, lambda x: 0), "zero at every point"),
        (lambda: DensityTree(0, 1, lambda x: -1), "is -1.0 at"),
        (lambda: DensityTree(0, 1, lambda x: np.nan), "is NaN at"),
        (lambda: refined(1, lambda x: np.where(abs(x - 0.3) < 0.01, np.nan, 1)), "is NaN at"),
        (lambda: DensityTree(1, 0, abs), "mins < maxs"),
        (lambda: DensityTree(0, np.inf, abs), "finite"),
        (lambda: DensityTree([0, 0], [1], abs), "shape"),
        (lambda: DensityTree([0] * 30, [1] * 30, sum), "past the limit"),
        (lambda: DensityTree([0] * 3, [1] * 3, sum, min_openings=12), "past the limit"),
        (lambda: DensityTree(0, 1, abs).refine(0), "tree_tol must be positive"),
        (lambda: DensityTree(0, 1, abs).refine(np.nan), "tree_tol must be positive"),
        (lambda: DensityTree(0, 1, abs).refine(0.1, max_leaves=10**9), "past the limit"),
        (lambda: DensityTree(0, 1, abs).get_leaf_at_pos(2), "outside the tree"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
