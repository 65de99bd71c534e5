"""Each defining formula and promise of the transport interface, on small examples."""

import numpy as np
import pytest
from cell_maps import Gaps, Stretch, inverses
from numpy.testing import assert_allclose, assert_array_equal
from outward import ot
from scipy import optimize, stats
from scipy.spatial.distance import cdist
from scipy.special import softmax

SOURCE = np.random.default_rng(12).gamma(3, size=(35, 2))
T = ot.fit(SOURCE)
NU, POINT = T.reference, np.array([2.5, 3.1])
QUERIES = np.random.default_rng(13).gamma(3, size=(200, 2))
GAPS = Gaps([10, 11, 14, 14.5, 18, 20])
LINE = ot.fit(GAPS.edges[[3, 1, 4, 2]])
WEIGHTS = np.array([0.05, 0.4, 0.0, 0.25, 0.3])


def least_cost(points, targets):
    costs = cdist(points, targets, "sqeuclidean")
    rows, columns = optimize.linear_sum_assignment(costs)
    return costs[rows, columns].sum(), columns


def predictive():
    return LINE.predictive_distribution(GAPS.forward, **inverses(GAPS))


def test_the_reference_has_uniform_radius_and_ignores_the_source():
    assert (NU.n, NU.dimension, NU.centers.shape) == (35, 2, (36, 2))
    assert_array_equal(ot.fit(-5 * SOURCE).reference.centers, NU.centers)
    assert NU.expect(lambda u: np.linalg.norm(u, axis=1) < 0.5) == pytest.approx(0.5)
    assert_allclose(NU.expect(lambda u: NU.locate(u)[:, None] == np.arange(36)), 1 / 36)


def test_centres_are_the_means_of_the_cells():
    for label in (0, 17, 35):
        cell = ot.Law(NU, cells=[label])
        assert_array_equal(cell.mean(), NU.centers[label])
        assert_allclose(cell.expect(lambda u: u, n_integration_points=4096), cell.mean(), atol=1e-4)


def test_a_candidate_joins_an_optimal_assignment_and_changes_nothing():
    phi, (_, expected) = T.phi.copy(), least_cost(np.vstack([SOURCE, POINT]), NU.centers)
    assert_array_equal(T.assignment(POINT), expected)
    assert T.label(POINT) == expected[-1]
    assert_array_equal(T(POINT), NU.centers[expected[-1]])
    assert_array_equal(T.phi, phi)


def test_offsets_are_leave_one_costs_and_give_the_potential():
    costs = np.array([least_cost(SOURCE, np.delete(NU.centers, j, 0))[0] for j in range(36)])
    assert np.ptp(T.phi - (NU.ranks**2 + costs) / 2) < 1e-10
    labels = np.argmin(cdist(QUERIES, NU.centers, "sqeuclidean") + costs, axis=1)
    assert_array_equal(T.label(QUERIES), labels)
    assert_allclose(T.potential(QUERIES), (QUERIES @ NU.centers.T - T.phi).max(axis=1))
    assert np.all(T.potential(QUERIES) >= T.potential(POINT) + (QUERIES - POINT) @ T(POINT) - 1e-12)


def test_evaluate_gathers_the_other_queries():
    calls = {
        "label": T.label,
        "target": T,
        "rank": T.rank,
        "sign": T.sign,
        "potential": T.potential,
    }
    found = T.evaluate(QUERIES)
    assert found.keys() == calls.keys()
    for name, call in calls.items():
        assert_array_equal(found[name], call(QUERIES))
    assert_allclose(found["rank"], np.linalg.norm(found["target"], axis=1))
    assert_allclose(found["rank"][:, None] * found["sign"], found["target"])


def test_closed_cells_share_boundaries_and_the_smaller_label_owns_them():
    matrix, bounds = T.halfspaces(T.label(POINT))
    assert_array_equal(
        (bounds >= QUERIES @ matrix.T).all(axis=1), T.label(QUERIES) == T.label(POINT)
    )
    assert LINE.label(14) == 1
    for matrix, bounds in (LINE.halfspaces(1), LINE.halfspaces(2)):
        assert np.all(matrix @ [14] <= bounds + 1e-12)


def test_a_fresh_point_has_a_uniform_label_and_its_cell_draw_follows_the_reference():
    rng, labels, draws = np.random.default_rng(14), [], []
    for points in rng.exponential(size=(700, 7, 2)):
        transport = ot.fit(points[1:])
        labels.append(transport.label(points[0]))
        draws.append(transport.reference_distribution(points[0]).sample(1, rng)[0])
    x, y = np.transpose(draws)
    assert stats.chisquare(np.bincount(labels)).pvalue > 1e-3
    assert stats.kstest(np.hypot(x, y), "uniform").pvalue > 1e-3
    assert stats.kstest(np.arctan2(y, x), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3


def test_a_quantile_region_is_the_least_radius_with_the_coverage():
    region = T.quantile_region(coverage=0.6)
    assert_array_equal(region.labels, np.flatnonzero(NU.ranks <= region.radius + 1e-12))
    assert region.coverage == len(region.labels) / 36 == 24 / 36
    assert np.mean(NU.ranks < region.radius - 1e-12) < 0.6
    assert_array_equal(region.contains(QUERIES), T.rank(QUERIES) <= region.radius + 1e-12)
    assert len(region.halfspaces()) == 24


def test_the_median_set_is_there_when_the_region_of_coverage_zero_is_empty():
    assert len(T.quantile_region(0).labels) == 0
    program = optimize.linprog(
        [0, 0, 1], np.c_[NU.centers, -np.ones(36)], T.phi, bounds=(None, None)
    )
    assert T.potential(program.x[:2]) == pytest.approx(program.fun)
    assert program.fun <= T.potential(QUERIES).min()


def test_the_law_of_a_candidate_lives_in_its_reference_cell():
    cell = T.reference_distribution(POINT)
    draws = cell.sample(300, rng=0)
    assert_array_equal(NU.locate(draws), T.label(POINT))
    assert_allclose(cell.pdf(draws), 36 * NU.pdf(draws))
    assert_allclose(NU.pdf(draws), 1 / (2 * np.pi * np.linalg.norm(draws, axis=1)))
    assert not cell.pdf(-draws).any()
    with pytest.raises(ValueError, match="one point"):
        T.reference_distribution(QUERIES)


def test_a_predictive_law_maps_reference_draws_and_gives_each_cell_equal_mass():
    law = LINE.predictive_distribution(map_from_reference=GAPS.forward)
    origins = LINE.reference.sample(500, rng=3)
    labels = LINE.reference.locate(origins)
    assert_array_equal(law.sample(size=500, rng=3), GAPS.forward(origins, labels))
    assert_array_equal(LINE.label(law.sample(500, rng=3)), labels)
    assert np.ptp(np.bincount(labels)) > 0
    for rng in (None, 3):
        assert law.expect(lambda x: np.isin(LINE.label(x), [0, 3]), rng=rng) == pytest.approx(2 / 5)


def test_every_cell_gets_the_same_count_of_integration_points():
    seen = []
    law = ot.Law(NU, cells=[4, 9], weights=[0.9, 0.1])
    share = law.expect(
        lambda u: seen.append(NU.locate(u)) or seen[-1] == 4, n_integration_points=50
    )
    assert_array_equal(np.unique(seen, return_counts=True), [[4, 9], [50, 50]])
    assert share == pytest.approx(0.9)


def test_moments_are_raw_and_the_covariance_is_centred():
    assert_array_equal(NU.mean(), [0, 0])
    assert_allclose(NU.covariance(), np.eye(2) / 6)
    assert [NU.moment(powers=p) for p in ((0, 2), (2, 2), (1, 2))] == pytest.approx(
        [1 / 6, 1 / 40, 0]
    )
    cell = T.reference_distribution(POINT)
    assert cell.moment((1, 1)) == pytest.approx(cell.covariance()[0, 1] + cell.mean().prod())
    law, middles = predictive(), GAPS.edges[:-1] + GAPS.widths / 2
    assert_allclose(law.mean(), [middles.mean()])
    assert_allclose(law.covariance(), [[middles.var() + np.mean(GAPS.widths**2) / 12]], rtol=1e-4)
    assert law.moment(powers=(2,)) == pytest.approx(law.covariance()[0, 0] + law.mean()[0] ** 2)


def test_the_predictive_density_is_a_change_of_variables():
    points = [9.5, 10.5, 12, 14.2, 17, 19, 21]
    assert_allclose(predictive().pdf(points), np.r_[0, 0.2 / GAPS.widths, 0])
    assert predictive().logpdf(21) == -np.inf


def test_both_entropy_identities_hold():
    entropy = predictive().entropy()
    assert entropy == pytest.approx(np.log(5) + np.log(GAPS.widths).mean())
    assert entropy == pytest.approx(LINE.reference.entropy() + np.log(GAPS.slopes).mean())
    assert entropy == pytest.approx(predictive().expect(lambda x: -predictive().logpdf(x)))
    stretch = Stretch([[1, 2], [-1, 0.5]])
    options = {"forward": stretch.forward, **inverses(stretch)}
    entropy = ot.Law(NU, **options).entropy()
    parts = [ot.Law(NU, cells=[label], **options).entropy() for label in range(36)]
    assert entropy == pytest.approx(np.log(36) + np.mean(parts))
    assert entropy == pytest.approx(NU.entropy() + NU.expect(stretch.logabsdet), abs=2e-3)


def test_weights_change_the_mass_the_density_and_the_entropy_of_each_cell():
    plain = ot.Law(LINE.reference, weights=WEIGHTS)
    counts = np.bincount(LINE.reference.locate(plain.sample(4000, rng=0)))
    used = WEIGHTS > 0
    assert not counts[~used].any()
    assert stats.chisquare(counts[used], 4000 * WEIGHTS[used]).pvalue > 1e-3
    law = ot.Law(LINE.reference, weights=WEIGHTS, forward=GAPS.forward, **inverses(GAPS))
    assert_allclose(law.expect(lambda x: LINE.label(x)[:, None] == np.arange(5)), WEIGHTS)
    assert_allclose(law.pdf(GAPS.edges[:-1] + 0.1), WEIGHTS / GAPS.widths)
    terms = np.log(2 / 5) + np.log(GAPS.slopes[used]) - np.log(WEIGHTS[used])
    assert law.entropy() == pytest.approx(WEIGHTS[used] @ terms)


def test_smoothing_blends_the_centres_and_cools_to_the_hard_map():
    smooth = T.smooth(temperature=0.25)
    law = smooth.reference_distribution(POINT)
    assert_allclose(law.weights, softmax((NU.centers @ POINT - T.phi) / 0.25))
    assert_allclose(law.mean(), smooth(POINT))
    assert 0 < smooth.potential(POINT) - T.potential(POINT) < 0.25 * np.log(36)
    assert_allclose(T.smooth(1e-9)(QUERIES), T(QUERIES))
    determinant = np.linalg.det(smooth.jacobian(POINT))
    assert smooth.density(POINT) == pytest.approx(NU.pdf(smooth(POINT)) * determinant)


def test_a_pullback_inverts_the_draws_of_a_law_inside_the_hull():
    smooth, inner = T.smooth(0.25), ot.Law(NU, cells=range(18))
    assert_allclose(smooth(smooth.pullback(inner).sample(40, rng=1)), inner.sample(40, rng=1))
    assert smooth.pullback(inner).pdf(POINT) == pytest.approx(2 * smooth.density(POINT))
    with pytest.raises(ValueError, match="hull"):
        smooth.pullback(NU)


def test_smooth_density_regions_use_mass_that_is_not_normalised():
    smooth = LINE.smooth(0.3)
    region, grid = smooth.density_region(mass=0.7), np.arange(0, 30, 1e-3)
    densities = smooth.density(grid)
    assert densities.sum() * 1e-3 == pytest.approx(4 / 5, abs=1e-3)
    assert densities[region.contains(grid)].sum() * 1e-3 == pytest.approx(region.mass, abs=1e-3)
    assert_array_equal(region.contains(grid), densities >= region.threshold)
    with pytest.raises(ValueError, match="unattainable"):
        smooth.density_region(0.81)


def test_custom_targets_keep_their_coordinates():
    targets = [[30.0], [-2.0], [7.0], [11.0], [5.0]]
    custom = ot.fit(LINE.source, target=targets)
    assert_array_equal(custom([10, 12, 14.2, 15, 19]), np.sort(targets, axis=0))
    assert custom.smooth()(custom.smooth().inverse(6.0)) == pytest.approx(6)
    with pytest.raises(ValueError, match="Reference"):
        custom.quantile_region(0.5)
    assert ot.fit(SOURCE, target=ot.Reference(35, 2)).quantile_region(0.5).coverage == 0.5
