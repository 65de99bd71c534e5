"""Regions and distributions of a batch, against grids and their own draws."""

import copy
import pickle

import numpy as np
import outward
import pytest
from conformal_cases import calibrated, gaussian, predicted, varying, varying_predictor
from scipy import stats

LOG = outward.Score(
    lambda p, y: np.log(y / p), lambda p, s: p * np.exp(s), lambda p, y: -np.log(y).sum(axis=1)
)


RELATIVE = outward.Score(lambda p, y: y / p - 1, lambda p, s: p * (1 + s))


def positive(n, seed=0):
    rng = np.random.default_rng(seed)
    predictions = rng.uniform(1, 9, (n, 2))
    return predictions, predictions * np.exp(0.4 * rng.normal(size=(n, 2)))


def make(kind):
    """Four distributions of each kind."""
    if kind == "local":
        return predicted(varying_predictor(), varying(4, seed=1))
    if kind == "few":
        return predicted(calibrated(gaussian(25)), gaussian(4, seed=1))
    if kind == "score":
        return outward.conformalize(*positive(500), score=LOG, limits=(0, None)).predict(
            positive(4)[0]
        )
    if kind == "relative":
        return outward.conformalize(*positive(500), score=RELATIVE).predict(positive(4)[0])
    case = gaussian(500)
    clipped = outward.conformalize(
        case.predictions, case.outcomes, limits={0: (-7, None), 1: (None, 7)}
    )
    return clipped.predict([[-6.5, 0], [-6, 6], [0, 0], [0, 7]])


@pytest.fixture(scope="module", params=["local", "few", "score", "limits"])
def distribution(request):
    return make(request.param)


def grid(lower, upper, margin, steps=400):
    lower, upper = lower - margin * (upper - lower), upper + margin * (upper - lower)
    points = np.stack(np.meshgrid(*np.linspace(lower, upper, steps).T), axis=-1).reshape(-1, 2)
    return points, np.prod((upper - lower) / (steps - 1))


def test_volume_and_bounds_match_a_grid(distribution):
    regions = distribution.region(0.9)
    for region, volume, lower, upper in zip(
        regions, regions.volume(), *regions.bounds(), strict=True
    ):
        points, cell = grid(lower, upper, 0.2)
        inside = region.select(points)
        assert len(inside) * cell == pytest.approx(volume, rel=0.03)
        assert region.volume() == volume and region.volume_error() <= 0.01 * volume
        assert (lower <= inside).all() and (inside <= upper).all()
        assert (np.ptp(inside, axis=0) > 0.92 * (upper - lower)).all()


def test_bounds_hold_skewed_regions_in_five_dimensions():
    rng = np.random.default_rng(0)
    predictions = rng.uniform(1, 3, (1500, 5))
    errors = rng.exponential(size=(1500, 5)) * predictions
    errors[:, 1] += errors[:, 0] * np.sign(predictions[:, 2] - 2)
    distribution = outward.conformalize(predictions, predictions + errors).predict(predictions[:5])
    draws, region = distribution.sample(20_000, rng=0), distribution.region(0.9)
    for inside, lower, upper in zip(region.select(draws), *region.bounds(), strict=True):
        assert (lower <= inside).all() and (inside <= upper).all()
        assert (np.ptp(inside, axis=0) > 0.55 * (upper - lower)).all()


# Not under LOG: the exponential of a power tail has no moments to compare.
@pytest.mark.parametrize("kind", ["local", "few", "relative", "limits"])
def test_summaries_match_the_draws(kind):
    distribution = make(kind)
    draws = distribution.sample(60_000, rng=0)
    spread = draws.std(axis=1)
    assert (abs(distribution.mean() - draws.mean(axis=1)) < 0.04 * spread).all()
    for covariance, own, unit in zip(distribution.covariance(), draws, spread, strict=True):
        assert (abs(covariance - np.cov(own.T)) < 0.08 * np.outer(unit, unit)).all()
    quantiles = distribution.quantile([0.1, 0.5, 0.9])
    assert (
        abs(quantiles - np.quantile(draws, [0.1, 0.5, 0.9], axis=1).swapaxes(0, 1))
        < 0.07 * spread[:, None]
    ).all()
    np.testing.assert_array_equal(distribution.quantile(0.5), quantiles[:, 1])
    np.testing.assert_allclose(
        distribution.probability(lambda y: y[:, 0] > y[:, 1]),
        (draws[..., 0] > draws[..., 1]).mean(axis=1),
        atol=0.015,
    )
    assert (abs(distribution.expect(abs) - abs(draws).mean(axis=1)) < 0.04 * spread).all()


def test_the_density_is_that_of_the_draws(distribution):
    one = distribution[2]
    lower, upper = one.quantile([0.2, 0.7])
    points, cell = grid(lower, upper, 0, steps=300)
    draws = one.sample(60_000, rng=0)
    share = ((lower <= draws) & (draws <= upper)).all(axis=1).mean()
    assert one.pdf(points).sum() * cell == pytest.approx(share, rel=0.03)


def test_draws_are_fresh_unless_seeded_and_independent_between_rows():
    twins = varying_predictor().predict(np.zeros((2, 2)), np.zeros((2, 4)))
    draws = twins.sample(4000, rng=1)
    np.testing.assert_array_equal(draws, twins.sample(4000, rng=1))
    assert not np.array_equal(twins.sample(3), twins.sample(3))
    assert abs(stats.spearmanr(draws[0, :, 0], draws[1, :, 0]).statistic) < 0.06


def test_ranks_are_uniform_and_signs_point_outward():
    new = varying(3000, seed=1)
    distribution = predicted(varying_predictor(), new)
    assert stats.kstest(distribution.rank(new.outcomes), "uniform").statistic < 0.08
    np.testing.assert_allclose(np.linalg.norm(distribution.sign(new.outcomes), axis=1), 1)
    assert (distribution.sign(new.predictions + np.array([0, 1e3]))[:, 1] > 0.9).all()


def test_shapes_follow_the_outcomes(distribution):
    outcomes = distribution.sample(3, rng=0)
    together = distribution.p_value(outcomes)
    assert together.shape == distribution.logpdf(outcomes).shape == (4, 3)
    assert distribution.sign(outcomes).shape == (4, 3, 2)
    np.testing.assert_array_equal(distribution.p_value(outcomes[:, 1]), together[:, 1])
    np.testing.assert_array_equal(distribution[-1].p_value(outcomes[3]), together[3])
    np.testing.assert_array_equal(distribution[[2, 0]].p_value(outcomes[[2, 0]]), together[[2, 0]])
    assert (
        distribution.p_value(outcomes[1, 0])[1]
        == distribution[1].p_value(outcomes[1, 0])
        == together[1, 0]
    )
    assert distribution[0].sample(5).shape == (5, 2) and distribution.sample(0).shape == (4, 0, 2)
    with pytest.raises(ValueError, match="4 predictions and 8 outcomes"):
        distribution.p_value(np.ones((8, 2)))
    with pytest.raises(IndexError):
        distribution[4]


def test_no_rows_give_empty_results(distribution):
    none = distribution[:0]
    assert none.p_value(np.ones((0, 2))).shape == none.region().volume().shape == (0,)
    assert (
        none.mean().shape == none.quantile(0.5).shape == none.region().bounds()[0].shape == (0, 2)
    )
    assert none.sample(3).shape == (0, 3, 2) and none.expect(abs).shape == (0, 2)


def test_one_output_is_an_ordinary_case():
    rng = np.random.default_rng(0)
    predictions = rng.normal(size=4000)
    predictor = outward.conformalize(predictions, predictions + rng.normal(size=4000))
    distribution = predictor.predict([0.0, 10.0])
    lower, upper = distribution.region(0.9).bounds()
    np.testing.assert_allclose(np.c_[lower, upper], [[-1.645, 1.645], [8.355, 11.645]], atol=0.15)
    np.testing.assert_allclose(distribution.region(0.9).volume(), (upper - lower)[:, 0], rtol=0.01)
    np.testing.assert_allclose(distribution.quantile(0.8413)[:, 0], [1, 11], atol=0.1)
    assert distribution.region(0.9).contains([1.0, 1.0]).tolist() == [True, False]
    assert distribution[0].p_value([0.0, 1.0, 9.0]).shape == (3,)


def test_limits_cut_regions_and_clip_draws():
    distribution = make("limits")
    draws, (lower, upper) = distribution.sample(2000, rng=0), distribution.region().bounds()
    assert draws[..., 0].min() == lower[0, 0] == -7 and draws[..., 1].max() == upper[3, 1] == 7
    beyond = distribution[0]
    assert beyond.p_value([-7.01, 0]) == beyond.pdf([-7.01, 0]) == 0 < beyond.p_value([-7, 0])
    with pytest.raises(ValueError, match="output 1 is -2 in row 1, outside its limits"):
        outward.conformalize([[0, 0]] * 2, [[1, 1], [1, -2]], limits=(0, None))


def test_a_log_score_gives_the_lognormal_law():
    distribution = outward.conformalize(*positive(3000), score=LOG).predict([[2, 8]])
    truth = stats.lognorm(0.4, scale=[2, 8])
    np.testing.assert_allclose(distribution.mean()[0], truth.mean(), rtol=0.03)
    np.testing.assert_allclose(distribution.quantile(0.9)[0], truth.ppf(0.9), rtol=0.05)


def test_a_score_may_have_any_width_and_says_what_it_lacks():
    predictions, outcomes = positive(1400)
    ends = np.c_[0.5 * predictions, 2 * predictions]

    def worst(ends, y):
        return np.maximum(ends[:, :2] - y, y - ends[:, 2:]).max(axis=1)

    distribution = outward.conformalize(ends[:400], outcomes[:400], score=worst).predict(ends[400:])
    assert distribution.region(0.9).contains(outcomes[400:]).mean() == pytest.approx(0.9, abs=0.08)
    for ask in (distribution.sample, distribution.region().volume, distribution.region().bounds):
        with pytest.raises(ValueError, match="inverse"):
            ask()
    with pytest.raises(ValueError, match="log-determinant"):
        distribution.logpdf(outcomes[400:])


def test_a_wrong_inverse_is_refused():
    with pytest.raises(ValueError, match="does not give back"):
        outward.conformalize(*positive(50), score=outward.Score(LOG.function, lambda p, s: p + s))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_copies_answer_bit_for_bit(duplicate):
    new = varying(300, seed=1)
    original = predicted(varying_predictor(), new)
    for other in (predicted(duplicate(varying_predictor()), new), duplicate(original)):
        np.testing.assert_array_equal(other.logpdf(new.outcomes), original.logpdf(new.outcomes))
        np.testing.assert_array_equal(other.sample(2, rng=0), original.sample(2, rng=0))
    for region in (original.region(0.8), original.region(0.8)[3], original.region([0.5, 0.8])):
        np.testing.assert_array_equal(duplicate(region).bounds(), region.bounds())


def test_a_huge_request_is_refused_at_once():
    with pytest.raises(ValueError, match="limit"):
        make("local").sample(10**12)


def test_plots_show_the_region(distribution):
    import matplotlib.pyplot as plt

    region = distribution.region(0.9)[1]
    ax = region.plot()
    (patch,) = ax.patches
    np.testing.assert_allclose(
        patch.get_path().get_extents().get_points(),
        region.bounds(),
        atol=0.08 * np.ptp(region.bounds(), axis=0).max(),
    )
    assert len(distribution.region([0.5, 0.9]).plot().patches) == 8
    plt.close("all")
