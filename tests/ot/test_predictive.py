"""The built-in predictive distribution, against the transport's labels and against quadrature."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import outward
import pytest
from clouds import CONTINUOUS, TIED, cloud
from law_contract import LawContract
from numpy.testing import assert_allclose, assert_array_equal
from outward import ot
from scipy import integrate, stats


def fitted(shape, n, d, seed=0):
    transport = ot.fit(cloud(shape, n, d, seed))
    return transport, transport.predictive_distribution()


def by_cell(law, per_cell, rng=None):
    """The integration points, with shape (cells, per_cell, d)."""
    batches = []
    law.expect(lambda x: batches.append(x) or x[:, 0], n_integration_points=per_cell, rng=rng)
    return np.concatenate(batches).reshape(-1, per_cell, law.dimension)


def assert_cells_hold_their_points(transport, law):
    points = by_cell(law, 8, rng=0)
    labels = transport.label(points)
    assert_array_equal(labels, np.broadcast_to(law.cells[:, None], labels.shape))
    assert np.isfinite(law.logpdf(points)).all()


class TestContract(LawContract):
    @pytest.fixture(scope="class", params=[1, 2, 3, 5])
    @classmethod
    def law(cls, request):
        return fitted("gaussian", 30, request.param)[1]


@pytest.mark.parametrize("d", [1, 2, 3, 4, 9])
@pytest.mark.parametrize("shape", CONTINUOUS)
def test_every_cell_holds_its_own_points(shape, d):
    transport, law = fitted(shape, 150, d)
    assert len(law.atoms.labels) == 0
    assert_cells_hold_their_points(transport, law)


@pytest.mark.parametrize(("n", "d"), [(1, 1), (1, 2), (2, 2), (2, 3), (3, 3), (3, 8), (20, 64)])
def test_few_rows(n, d):
    assert_cells_hold_their_points(*fitted("gaussian", n, d))


@pytest.mark.parametrize("d", [1, 2, 3, 6])
def test_labels_of_draws_are_uniform(d):
    transport, law = fitted("banana", 99, d)
    labels = transport.label(law.sample(20_000, rng=0))
    assert stats.chisquare(np.bincount(labels, minlength=100)).pvalue > 1e-3


@pytest.mark.parametrize(("n", "d"), [(5, 1), (5, 2), (200, 2), (200, 3), (12, 4), (200, 5)])
def test_pdf_is_the_density_of_the_draws(n, d):
    # For any density g, the mean of g / pdf over the draws is 1, and g / pdf reweights them to g.
    _, law = fitted("gaussian", n, d)
    draws = law.sample(60_000, rng=0)
    ratios = np.exp(stats.norm(0.1, 0.7).logpdf(draws).sum(axis=1) - law.logpdf(draws))
    for values, expected in [(ratios, 1), (ratios * draws[:, 0], 0.1)]:
        assert stats.sem(values) < 0.02
        assert abs(values.mean() - expected) < 4 * stats.sem(values)


def test_pdf_integrates_to_each_cells_mass_and_to_the_histogram():
    transport, law = fitted("banana", 15, 2)
    grid = np.tan(np.pi * (stats.qmc.Sobol(2, seed=0).random_base2(20) - 0.5))
    masses = law.pdf(grid) * np.prod(1 + grid**2, axis=1) * np.pi**2 / len(grid)
    assert_allclose(np.bincount(transport.label(grid), masses), 1 / 16, rtol=0.02)
    edges = [np.linspace(-np.pi / 2, np.pi / 2, 13)] * 2
    expected = np.histogramdd(np.arctan(grid), edges, weights=masses)[0] * 50_000
    found = np.histogramdd(np.arctan(law.sample(50_000, rng=0)), edges)[0]
    assert (np.abs(found - expected) < 4.5 * np.sqrt(expected + 1)).all()


@pytest.mark.parametrize("d", [1, 2, 3, 6])
def test_tails_are_a_power_that_leaves_four_moments(d):
    _, law = fitted("gaussian", 50, d)
    directions = np.random.default_rng(0).normal(size=(40, d))
    drop = law.logpdf(1e8 * directions) - law.logpdf(1e9 * directions)
    assert_allclose(drop / np.log(10), d + 6, rtol=1e-3)
    assert law.pdf(np.full(d, 1.7e308)) == 0


@pytest.mark.parametrize(
    ("shape", "d"), [("badly scaled", 2), ("badly scaled", 4), ("t2", 3), ("t2", 8), ("banana", 6)]
)
def test_marginal_intervals_cover(shape, d):
    lower, upper = fitted(shape, 1500, d)[1].quantile([0.05, 0.95])
    fresh = cloud(shape, 20_000, d, seed=1)
    assert_allclose(((lower <= fresh) & (fresh <= upper)).mean(axis=0), 0.9, atol=0.03)


def test_marginal_intervals_err_wide_at_a_hard_edge():
    # The base has no edge, so some mass falls below zero, where no score does.
    lower, upper = fitted("skewed", 1000, 6)[1].quantile([0.05, 0.95])
    fresh = cloud("skewed", 20_000, 6, seed=1)
    assert ((lower <= fresh) & (fresh <= upper)).mean(axis=0).min() > 0.87


@pytest.mark.parametrize("d", [1, 2, 3, 4])
@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_follows_a_common_scale_and_an_offset(d, scale, offset):
    scores = cloud("gaussian", 35, d)
    law = ot.fit(scores).predictive_distribution()
    moved = ot.fit(scores * scale + offset).predictive_distribution()
    assert len(moved.atoms.labels) == 0
    assert_allclose((moved.mean() - offset) / scale, law.mean(), atol=0.02)
    assert_allclose(moved.covariance() / scale**2, law.covariance(), atol=0.05)
    assert moved.entropy() == pytest.approx(law.entropy() + d * np.log(scale), abs=0.05)


@pytest.mark.parametrize("d", [1, 2, 3, 5])
def test_one_wild_row_leaves_the_rest_alone(d):
    scores = cloud("gaussian", 200, d)
    scores[0, 0] = 1e9
    transport = ot.fit(scores)
    law = transport.predictive_distribution()
    assert_cells_hold_their_points(transport, law)
    assert np.abs(law.quantile([0.05, 0.95])).max() < 2.5


@pytest.mark.parametrize("noise", [1e-17, 1e-6])
@pytest.mark.parametrize("d", [2, 4])
def test_rare_events_in_one_column_do_not_widen_the_others(d, noise):
    scores = cloud("gaussian", 300, d)
    scores[15:, 0] *= noise
    covariance = ot.fit(scores).predictive_distribution().covariance()
    assert_allclose(np.sqrt(np.diag(covariance)), scores.std(axis=0), rtol=0.5)


@pytest.mark.parametrize("d", [2, 3, 5])
@pytest.mark.parametrize("shape", TIED)
def test_tied_scores_keep_every_cells_mass_in_that_cell(shape, d):
    transport, law = fitted(shape, 120, d)
    points = by_cell(law, 4, rng=0)
    own = np.einsum("jkd,jd->jk", points, transport.targets) - transport.phi[:, None]
    assert_allclose(own, transport.potential(points), atol=1e-9)
    assert np.abs(points).max() < 30 * np.abs(transport.source).max()
    assert_array_equal(points[law.atoms.labels, 0], law.atoms.points)
    assert set(map(tuple, law.atoms.points)) <= set(map(tuple, transport.source))
    assert not any(transport.cell(label).has_interior for label in law.atoms.labels[:10])


@pytest.mark.parametrize("d", [2, 4])
def test_a_constant_column_stays_constant(d):
    draws = fitted("constant column", 200, d)[1].sample(2000, rng=0)
    assert_allclose(draws[:, -1], 3, rtol=1e-3)
    assert_allclose(draws[:, :-1].std(axis=0), 1, atol=0.2)


def test_atoms_are_left_out_of_the_pdf_and_put_first_in_density_regions():
    law = ot.fit([0, 1, 1, 1, 1, 1, 3]).predictive_distribution()
    assert_array_equal(law.atoms.labels, [2, 3, 4, 5])
    pieces = [(-np.inf, 0), (0, 1), (1, 3), (3, np.inf)]
    assert_allclose([integrate.quad(law.pdf, *piece)[0] for piece in pieces], 1 / 8)
    assert_allclose(law.cdf([np.nextafter(1, 0), 1]), [2 / 8, 6 / 8])
    assert_array_equal(law.ppf([0.3, 0.7]), 1)
    assert np.isfinite(law.pdf(1)) and law.entropy() == -np.inf
    assert_array_equal(law.density_region(0.4).contains([1, 0.99]), [True, False])


def test_one_dimension_is_exact():
    scores = np.sort(cloud("skewed", 9, 1)[:, 0])
    law = ot.fit(scores[::-1]).predictive_distribution()
    assert_allclose(law.cdf(scores), np.arange(1, 10) / 10, atol=1e-15)
    levels = np.r_[1e-200, np.linspace(0, 1, 1001)]
    assert_allclose(law.cdf(law.ppf(levels)), levels, rtol=1e-10)
    assert_array_equal(law.quantile(levels)[:, 0], law.ppf(levels))
    edges = np.r_[-np.inf, scores, np.inf]

    def integral(function, end=np.inf):
        pieces = [(a, min(b, end)) for a, b in pairwise(edges) if a < end]
        return sum(integrate.quad(lambda x: function(x) * law.pdf(x), *p)[0] for p in pieces)

    mean = integral(lambda x: x)
    assert law.mean() == pytest.approx([mean])
    assert law.covariance()[0, 0] == pytest.approx(integral(lambda x: (x - mean) ** 2))
    for end in (-2, 1.2, 9):
        assert law.cdf(end) == pytest.approx(integral(np.ones_like, end))
    assert stats.kstest(law.sample(20_000, rng=0)[:, 0], law.cdf).pvalue > 1e-3


def test_quantiles_match_the_draws_and_follow_the_shape_of_the_levels():
    _, law = fitted("banana", 60, 3)
    levels = np.array([[0.01, 0.3], [0.5, 0.95]])
    draws = law.sample(100_000, rng=0)
    below = (draws[:, None, None] <= law.quantile(levels)).mean(axis=0)
    assert_allclose(below, np.repeat(levels[..., None], 3, axis=2), atol=0.006)
    assert law.quantile(0.5).shape == (3,)
    assert_array_equal(law.quantile([0, 1]), [[-np.inf] * 3, [np.inf] * 3])


@pytest.mark.parametrize("d", [1, 3, 5])
def test_threads_and_copies_draw_the_same(d):
    transport, law = fitted("t2", 80, d)
    with ThreadPoolExecutor(3) as pool:
        draws, *others = pool.map(lambda _: law.sample(4000, rng=1), range(3))
    threads = outward.get_n_threads()
    outward.set_n_threads(1)
    try:
        alone = transport.predictive_distribution()
        others.append(alone.sample(4000, rng=1))
    finally:
        outward.set_n_threads(threads)
    for twin in (pickle.loads(pickle.dumps(law)), copy.deepcopy(law)):
        assert_array_equal(twin.logpdf(draws), law.logpdf(draws))
        others.append(twin.sample(4000, rng=1))
    assert all(np.array_equal(draws, other) for other in others)


def test_tables_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame(cloud("banana", 30, 2), columns=["a", "b"])
    law = ot.fit(table).predictive_distribution()
    assert_array_equal(law.pdf(table[["b", "a"]]), law.pdf(table.to_numpy()))
    assert "['a', 'b']" in repr(law)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda law: law.quantile(90), "pass 0.9"),
        (lambda law: law.quantile([0.5, np.nan]), "from 0 to 1"),
        (lambda law: law.cdf([0, 0]), "needs one dimension"),
        (lambda law: law.ppf(0.5), "needs one dimension"),
        (lambda law: law.pdf([[0, 0], [np.nan, 0]]), "row 1"),
        (lambda law: law.sample(10**12), "limit"),
        (lambda law: law.mean(n_integration_points=10**15), "limit"),
        (lambda _: ot.fit([1, 2]).predictive_distribution().cdf(np.nan), "NaN"),
        (lambda _: ot.fit([1], target=[0, 1]).predictive_distribution(), "Reference"),
        (lambda _: ot.fit(np.eye(3, 300)).predictive_distribution(), "limit of 256"),
    ],
)
def test_bad_calls_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call(fitted("gaussian", 9, 2)[1])
