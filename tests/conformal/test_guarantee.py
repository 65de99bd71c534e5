"""Coverage by simulation, ties, groups and levels."""

import numpy as np
import outward
import pytest
from conformal_cases import calibrated, gaussian, predicted, varying, varying_predictor


def coverages(draw, n, trials, **options):
    """The true coverage of each of many calibrations, measured on 400 rows."""
    found = []
    for seed in range(trials):
        predictions, outcomes = draw(n + 400, np.random.default_rng(seed))
        predictor = outward.conformalize(predictions[:n], outcomes[:n], **options)
        region = predictor.predict(predictions[n:]).region(0.9)
        found.append(region.contains(outcomes[n:]).mean())
    return np.mean(found), np.std(found) / np.sqrt(trials), region.coverage


@pytest.mark.parametrize(
    ("n", "dimension", "trials"),
    [(9, 2, 300), (19, 6, 300), (45, 1, 300), (60, 4, 300), (110, 2, 30)],
)
def test_coverage_is_exact_on_continuous_data(n, dimension, trials):
    def draw(rows, rng):
        predictions = rng.uniform(1, 5, (rows, dimension))
        return predictions, predictions * (1 + rng.standard_t(3, (rows, dimension)))

    mean, error, stated = coverages(draw, n, trials)
    assert stated == pytest.approx(0.9)
    assert abs(mean - stated) < 3.5 * error


@pytest.mark.parametrize("rank_weight", [0, 2])
def test_coverage_holds_when_nearly_all_outcomes_repeat(rank_weight):
    def draw(rows, rng):
        leaf = rng.integers(4, size=rows)
        rates = np.array([0.003, 0.01, 0.02, 0.2])[leaf, None] * [1, 0.3, 0.05]
        return rates, rng.poisson(rates)

    for seed in range(8):
        predictions, outcomes = draw(1400, np.random.default_rng(seed))
        predictor = outward.conformalize(predictions[:400], outcomes[:400], rank_weight=rank_weight)
        covered = predictor.predict(predictions[400:]).region(0.9).contains(outcomes[400:])
        assert covered.mean() > 0.82


def test_the_transport_rank_keeps_coverage_exact():
    def draw(rows, rng):
        return np.zeros((rows, 2)), rng.exponential(size=(rows, 2))

    mean, error, stated = coverages(draw, 60, 300, rank_weight=3)
    assert abs(mean - stated) < 3.5 * error


def test_a_perfect_model_covers_its_outcomes():
    outcomes = gaussian(300).outcomes
    region = outward.conformalize(outcomes, outcomes).predict(outcomes + 1).region(0.9)
    assert region.contains(outcomes + 1).all()
    assert not region.contains(outcomes + 1.01).any()


def test_p_value_is_the_rank_among_the_ranked_rows():
    case = varying(2000)
    predictor = varying_predictor()
    counts = predicted(predictor, case).p_value(case.outcomes) * (predictor.ranked + 1)
    np.testing.assert_allclose(counts, counts.round(), atol=1e-9)
    # Each ranked row ties with itself, so together they take every count from 2 up.
    assert set(counts.round()) >= set(range(2, predictor.ranked + 2))


def test_an_outcome_is_outside_exactly_when_its_p_value_is_small():
    new = varying(3000, seed=1)
    distribution = predicted(varying_predictor(), new)
    p_values = distribution.p_value(new.outcomes)
    for level in (0.5, 0.9, 0.95):
        inside = distribution.region(level).contains(new.outcomes)
        np.testing.assert_array_equal(inside, p_values > 1 - level + 1e-9)


@pytest.mark.parametrize("output", range(6))
def test_ten_deviations_in_one_of_six_outputs_has_the_least_p_value(output):
    case, new = gaussian(500, 6, seed=output), gaussian(200, 6, seed=9)
    predictor = calibrated(case)
    outcomes = new.outcomes + 10 * np.sqrt(1.64) * np.eye(6)[output]
    assert (predicted(predictor, new).p_value(outcomes) == 1 / (predictor.ranked + 1)).all()


def test_several_levels_are_nested():
    new = varying(1000, seed=1)
    regions = predicted(varying_predictor(), new).region([0.9, 0.95])
    narrow, wide = regions
    inside = regions.contains(new.outcomes)
    np.testing.assert_array_equal(inside[0], narrow.contains(new.outcomes))
    assert (inside[0] <= inside[1]).all() and inside[0].sum() < inside[1].sum()
    assert (narrow.volume() < wide.volume()).all()
    assert regions.coverage.tolist() == [0.9, 0.95]
    assert regions.volume().shape == (2, 1000) and regions.bounds()[0].shape == (2, 1000, 2)


def test_a_percentage_gets_the_level_suggested():
    with pytest.raises(ValueError, match=r"pass 0\.9"):
        predicted(varying_predictor(), varying(3)).region(90)


def test_too_few_rows_give_everything_and_a_warning():
    case = gaussian(5)
    distribution = predicted(calibrated(case), case)
    with pytest.warns(UserWarning, match="takes 9 ranked rows") as caught:
        region = distribution.region(0.9)
    assert caught[0].filename == __file__
    assert not region.bounded and region.contains(case.outcomes + 1e9).all()
    assert np.isinf(region.volume()).all() and np.isinf(region.bounds()).all()


def test_level_zero_is_empty():
    new = varying(10, seed=1)
    region = predicted(varying_predictor(), new).region(0)
    lower, upper = region.bounds()
    assert not region.contains(new.outcomes).any() and not region.volume().any()
    assert (lower > upper).all()


def grouped(n, rng):
    groups = rng.choice(["calm", "wild"], n, p=[0.7, 0.3])
    errors = np.where(
        groups[:, None] == "calm", rng.normal(size=(n, 2)), 9 * rng.standard_t(2, (n, 2))
    )
    return np.zeros((n, 2)), errors, groups


def test_the_guarantee_holds_within_each_group():
    found = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        predictions, outcomes, groups = grouped(90, rng)
        predictor = outward.conformalize(predictions, outcomes, groups=groups)
        predictions, outcomes, groups = grouped(1000, rng)
        inside = predictor.predict(predictions, groups=groups).region(0.9).contains(outcomes)
        found.append([inside[groups == label].mean() for label in ("calm", "wild")])
    assert (abs(np.mean(found, axis=0) - 0.9) < 3.5 * np.std(found, axis=0) / np.sqrt(40)).all()


def test_each_row_is_answered_by_its_own_group():
    predictions, outcomes, groups = grouped(600, np.random.default_rng(0))
    predictor = outward.conformalize(predictions, outcomes, groups=groups)
    mixed = predictor.predict(predictions, groups=groups)
    for label in predictor.ranked:
        rows = groups == label
        alone = predictor.predict(predictions[rows], groups=label)
        for ask in (lambda d: d.mean(), lambda d: d.quantile(0.9), lambda d: d.region().volume()):
            np.testing.assert_array_equal(ask(mixed)[rows], ask(alone))
        np.testing.assert_array_equal(mixed.p_value(outcomes)[rows], alone.p_value(outcomes[rows]))
    spreads = np.median(abs(mixed.sample(200, rng=0)), axis=(1, 2))
    assert spreads[groups == "calm"].max() < spreads[groups == "wild"].min()


def test_an_unseen_or_small_group_is_named():
    case = gaussian(104)
    groups = ["north"] * 100 + ["island"] * 4
    predictor = outward.conformalize(case.predictions, case.outcomes, groups=groups)
    with pytest.raises(ValueError, match="'south' had no rows"):
        predictor.predict(case.predictions[:2], groups=["north", "south"])
    with pytest.warns(UserWarning, match="group 'island' has too few"):
        region = predictor.predict(case.predictions[:2], groups=["north", "island"]).region(0.9)
    assert np.isinf(region.volume()).tolist() == [False, True]
    assert region[0].bounded and not region[1].bounded
