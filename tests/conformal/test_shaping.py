"""What the shaping learns, against laws whose best regions are known."""

import numpy as np
import outward
import pytest
from conformal_cases import (
    Case,
    calibrated,
    gaussian,
    geometric_mean,
    predicted,
    true_scales,
    varying,
    varying_predictor,
)
from scipy import stats

DISC = np.pi * stats.chi2(2).ppf(0.9)


def best_volumes(case):
    return DISC * true_scales(case.features).prod(axis=1) * np.sqrt(0.19)


def test_regions_follow_each_rows_scale_and_correlation():
    new = varying(2000, seed=1)
    predictor = varying_predictor()
    distribution = predicted(predictor, new)
    volumes = distribution.region(0.9).volume()
    assert predictor.shaping.scale and predictor.shaping.correlation
    assert geometric_mean(volumes / best_volumes(new)) < 1.3
    assert np.corrcoef(np.log(volumes), np.log(best_volumes(new)))[0, 1] > 0.95
    assert (
        np.sign(distribution.covariance()[:, 0, 1]) == np.sign(new.features[:, 2])
    ).mean() > 0.95


def test_noise_features_cost_nothing_and_spare_the_rows():
    predictor = calibrated(gaussian(3000))
    assert predictor.shaping[1:] == (False, False, False, 1)
    assert predictor.ranked > 2000
    volumes = predicted(predictor, gaussian(5, seed=1)).region(0.9).volume()
    np.testing.assert_allclose(volumes, DISC * np.sqrt(1.64**2 - 0.64**2), rtol=0.08)


def test_a_models_bias_is_corrected():
    case = gaussian(1000)
    shift = np.c_[5 * case.features[:, 0], 3 * np.abs(case.features[:, 1])]
    predictor = calibrated(case._replace(outcomes=case.outcomes + shift))
    means = predictor.predict(np.zeros((2, 2)), [[1, 1, 0], [-1, 0.5, 0]]).mean()
    np.testing.assert_allclose(means, [[5, 3], [-5, 1.5]], atol=0.6)


def test_two_peaks_get_two_islands():
    rng = np.random.default_rng(0)
    outcomes = rng.normal(size=(1000, 2)) + rng.choice([-8, 8], (1000, 1))
    region = outward.conformalize(np.zeros((1000, 2)), outcomes).predict([0, 0]).region(0.9)
    assert region.contains([[8, 8], [0, 0], [-8, -8]]).tolist() == [True, False, True]
    assert region.volume() == pytest.approx(2 * DISC, rel=0.25)


def test_one_useful_feature_is_found_among_hundreds():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 300))
    outcomes = rng.normal(size=(600, 2)) * np.exp(features[:, [277]])
    predictor = outward.conformalize(np.zeros((600, 2)), outcomes, features)
    new = np.outer([-1, 1], np.eye(300)[277])
    small, large = predictor.predict(np.zeros((2, 2)), new).region().volume()
    assert large > 10 * small


@pytest.mark.parametrize("n", [15, 60, 700])
@pytest.mark.parametrize("units", [(367127.0, 0.139), (1e150, 1e-150)])
def test_a_change_of_unit_changes_no_membership(n, units):
    def convert(case):
        return Case(case.predictions * units, case.outcomes * units, case.features * 1.8 + 32)

    case, new = varying(n), varying(2000, seed=1)
    plain = predicted(calibrated(case), new)
    converted = predicted(calibrated(convert(case)), convert(new))
    np.testing.assert_array_equal(
        plain.p_value(new.outcomes), converted.p_value(new.outcomes * units)
    )
    np.testing.assert_allclose(
        converted.region().volume(), plain.region().volume() * np.prod(units), rtol=0.02
    )


def test_the_same_call_gives_the_same_region_on_any_number_of_threads():
    case, before = varying(600), outward.get_n_threads()
    answers = []
    try:
        for threads in (1, 2):
            outward.set_n_threads(threads)
            answers.append(predicted(calibrated(case), case).region(0.9).bounds())
    finally:
        outward.set_n_threads(before)
    np.testing.assert_array_equal(*answers)
    assert not np.array_equal(
        answers[0], predicted(calibrated(case, rng=1), case).region().bounds()
    )


def test_a_row_is_shaped_alike_in_any_batch():
    new = varying(600, seed=1)
    together = predicted(varying_predictor(), new).shaped_error(new.outcomes)
    for row in (0, 7, 255, 256, 599):
        alone = varying_predictor().predict(new.predictions[row], new.features[row])
        np.testing.assert_array_equal(alone.shaped_error(new.outcomes[row]), together[row])


def test_the_shaping_never_sees_a_ranked_row():
    case = varying(300)
    before = predicted(calibrated(case), case).shaped_error(case.outcomes)
    predictor = calibrated(case)
    source = predictor.core.transport(0).source()
    ranked = (before[:, None] == source).all(axis=2).any(axis=1)
    assert ranked.sum() == predictor.ranked
    altered = case._replace(outcomes=case.outcomes + 50 * ranked[:, None])
    after = predicted(calibrated(altered), case).shaped_error(case.outcomes)
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize(("n", "ranked"), [(1, 1), (19, 19), (30, 30), (50, 19), (200, 99)])
def test_few_rows_are_kept_for_ranking(n, ranked):
    assert calibrated(gaussian(n)).ranked == ranked


def test_share_and_global_shaping_are_obeyed():
    case = varying(400)
    assert calibrated(case, share=0).shaping is None
    predictor = calibrated(case, share=0.25, shaping="global")
    assert (predictor.ranked, predictor.shaping.rows) == (300, 100)
    assert np.ptp(predicted(predictor, case).region().volume()) == 0


def test_wild_rows_and_degenerate_columns_do_no_harm():
    case, new = gaussian(500, 4), gaussian(2000, 4, seed=1)
    for rows in (case, new):
        rows.outcomes[:, 2], rows.predictions[:, 2] = 7, 7
        rows.outcomes[:, 3] = rows.predictions[:, 3] + (rows.outcomes - rows.predictions)[:, 0]
    case.outcomes[:5, 1] = 1e18
    case.features[5:10] = -1e300
    region = predicted(calibrated(case), new).region(0.9)
    lower, upper = region.bounds()
    assert 0.83 < region.contains(new.outcomes).mean() < 0.97
    assert np.median(upper - lower, axis=0).max() < 12


def true_covariances(predictions, features):
    scales, correlation = true_scales(features), 0.9 * np.sign(features[:, 2])
    matrices = np.eye(2) + correlation[:, None, None] * (1 - np.eye(2))
    return matrices * scales[:, :, None] * scales[:, None, :]


@pytest.mark.parametrize(
    ("scale", "ratio"),
    [(true_covariances, 1.0), (lambda _, features: 7 * true_scales(features), 1 / np.sqrt(0.19))],
)
def test_a_users_scale_is_used(scale, ratio):
    new = varying(3000, seed=1)
    region = predicted(calibrated(varying(2000), scale=scale), new).region(0.9)
    ratios = region.volume() / best_volumes(new)
    np.testing.assert_allclose(ratios, ratios[0])
    assert 0.6 * ratio < ratios[0] < 1.12 * ratio
    inside, (lower, upper) = region.contains(new.outcomes), region.bounds()
    assert inside.mean() == pytest.approx(0.9, abs=0.035)
    assert ((lower <= new.outcomes) & (new.outcomes <= upper))[inside].all()


def test_a_users_scale_model_is_trained_on_rows_set_aside():
    from sklearn.neighbors import KNeighborsRegressor

    model, new = KNeighborsRegressor(25), varying(3000, seed=1)
    predictor = calibrated(varying(2000), scale=model)
    region = predicted(predictor, new).region(0.9)
    assert not hasattr(model, "n_features_in_")
    assert predictor.ranked + predictor.shaping.rows == 1200
    assert region.contains(new.outcomes).mean() == pytest.approx(0.9, abs=0.05)
    assert np.corrcoef(np.log(region.volume()), np.log(best_volumes(new)))[0, 1] > 0.8


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        (lambda p, _: np.where(np.arange(len(p)) == 3, 0.0, 1.0), "positive, but is 0 in row 3"),
        (lambda p, _: np.ones((len(p), 2, 2)), "positive definite"),
        (lambda p, _: np.ones((3, 2)), r"shape \(50, 2\)"),
    ],
)
def test_a_bad_scale_is_named(scale, message):
    with pytest.raises(ValueError, match=message):
        calibrated(varying(50), scale=scale)


def test_whole_numbered_errors_tie_in_any_unit():
    rng = np.random.default_rng(0)
    predictions = rng.integers(0, 500, (1300, 2))
    outcomes = predictions + rng.poisson(1, (1300, 2))
    answers = []
    for unit in (1.0, 0.3048):
        old, new = np.split(unit * np.array([predictions, outcomes]), [300], axis=1)
        answers.append(outward.conformalize(*old, shaping="global").predict(new[0]).p_value(new[1]))
    np.testing.assert_array_equal(*answers)
    assert len(set(answers[0])) <= len(np.unique(outcomes - predictions, axis=0))
