"""Tables, names and input as people hold it."""

import numpy as np
import outward
import pandas as pd
import polars as pl
import pytest
from conformal_cases import calibrated, gaussian, predicted, varying

OUTPUTS, FEATURES = ["price", "$lat$"], ["a", "b", "c", "d"]
CASE = varying(300)


def frame(library, values, names, order=1):
    return library.DataFrame(dict(list(zip(names, values.T, strict=True))[::order]))


@pytest.fixture(scope="module")
def expected():
    return predicted(calibrated(CASE), CASE).p_value(CASE.outcomes)


@pytest.mark.parametrize("library", [pd, pl])
def test_columns_are_matched_by_name(library, expected):
    predictor = outward.conformalize(
        frame(library, CASE.predictions, OUTPUTS, -1),
        frame(library, CASE.outcomes, OUTPUTS),
        frame(library, CASE.features, FEATURES),
    )
    distribution = predictor.predict(
        frame(library, CASE.predictions, OUTPUTS), frame(library, CASE.features, FEATURES, -1)
    )
    outcomes = frame(library, CASE.outcomes, OUTPUTS, -1)
    np.testing.assert_array_equal(distribution.p_value(outcomes), expected)

    with pytest.raises(ValueError, match=r"lacks the columns \['price'\]"):
        distribution.p_value(frame(library, CASE.outcomes, ["cost", "$lat$"]))
    with pytest.raises(ValueError, match=r"lacks the columns \['d'\]"):
        predictor.predict(CASE.predictions, frame(library, CASE.features[:, :3], FEATURES[:3]))

    region = distribution[:3].region(0.9)
    table = region.to_frame()
    assert isinstance(table, library.DataFrame)
    assert list(table.columns) == [
        "price_lower",
        "price_upper",
        "$lat$_lower",
        "$lat$_upper",
        "volume",
    ]
    np.testing.assert_array_equal(table["$lat$_upper"], region.bounds()[1][:, 1])
    np.testing.assert_array_equal(
        distribution[:3].to_frame()["price_q0.5"], distribution[:3].quantile(0.5)[:, 0]
    )
    assert len(region.select(outcomes)[0]) == region[0].contains(CASE.outcomes).sum()
    assert "price" in repr(predictor) and "price" in repr(distribution) and "price" in repr(region)
    assert region.plot().get_xlabel() == "price"


def test_nullable_columns_lists_and_layouts_give_the_same(expected):
    predictor = outward.conformalize(
        CASE.predictions.tolist(),
        frame(pd, CASE.outcomes, OUTPUTS).astype("Float64"),
        np.asfortranarray(CASE.features).astype(">f8"),
    )
    np.testing.assert_array_equal(predicted(predictor, CASE).p_value(CASE.outcomes), expected)


def test_unsigned_outcomes_do_not_wrap():
    rng = np.random.default_rng(0)
    predictions, outcomes = rng.integers(0, 200, (2, 80, 2), dtype=np.uint8)
    narrow = outward.conformalize(predictions, outcomes).predict(predictions)
    wide = outward.conformalize(predictions * 1.0, outcomes * 1.0).predict(predictions * 1.0)
    np.testing.assert_array_equal(narrow.p_value(outcomes), wide.p_value(outcomes))


def test_a_missing_value_is_named_by_row_and_column():
    outcomes = frame(pd, CASE.outcomes, OUTPUTS).astype("Float64")
    outcomes.loc[7, "price"] = pd.NA
    with pytest.raises((ValueError, TypeError), match=r"row 7.*'price'|'price'.*row 7"):
        outward.conformalize(CASE.predictions, outcomes)
    features = frame(pd, CASE.features, FEATURES).assign(kind="x")
    features.loc[9, "c"] = np.nan
    with pytest.raises(ValueError, match="row 9"):
        outward.conformalize(CASE.predictions, CASE.outcomes, features)


@pytest.mark.parametrize("library", [pd, pl])
def test_text_features_shape_the_regions(library):
    rng = np.random.default_rng(0)
    kinds = rng.choice(["flat", "house", "farm"], 600)
    outcomes = rng.normal(size=(600, 2)) * np.where(kinds == "farm", 5, 1)[:, None]
    days = np.datetime64("2020-01-01", "ms") + rng.integers(0, 10**10, 600).astype("m8[ms]")
    predictor = outward.conformalize(
        0 * outcomes, outcomes, library.DataFrame({"kind": kinds, "day": days})
    )
    new = library.DataFrame({"day": days[:3], "kind": ["flat", "farm", "castle"]})
    flat, farm, unseen = predictor.predict(np.zeros((3, 2)), new).region().volume()
    assert farm > 10 * flat and np.isfinite(unseen)


def test_group_labels_come_in_any_container():
    case, labels = gaussian(90), ["x", "y", "z"] * 30
    forms = [
        labels,
        np.array(labels),
        pd.Series(labels, dtype="category"),
        pl.Series(labels),
        pd.DataFrame({"g": labels}),
    ]
    answers = [
        outward.conformalize(*case[:2], groups=form)
        .predict(case.predictions, groups=labels)
        .p_value(case.outcomes)
        for form in forms
    ]
    assert (np.array(answers) == answers[0]).all()
    for gap in (None, np.nan, pd.NA):
        with pytest.raises(ValueError, match="no label in row 89"):
            outward.conformalize(*case[:2], groups=[*labels[:-1], gap])


def test_a_named_series_is_one_named_output():
    predictor = outward.conformalize(
        CASE.predictions[:, 0], pd.Series(CASE.outcomes[:, 0], name="price")
    )
    assert predictor.columns == ("price",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outcomes": CASE.outcomes[:-1]}, "300 rows of predictions and 299"),
        ({"outcomes": CASE.outcomes[:, 0]}, "one prediction for each output"),
        ({"features": CASE.features[:5]}, "one row of features"),
        ({"groups": [1, 2]}, "one label for each"),
        ({"predictions": np.ones((0, 2)), "outcomes": np.ones((0, 2))}, "at least one row"),
        ({"share": 50}, "share must be from 0"),
        ({"shaping": "yes"}, "'local' or 'global'"),
        ({"limits": (1, 0)}, "lower < upper"),
        ({"limits": {"cost": (0, 1)}}, "limits names"),
        ({"limits": 0}, "a pair"),
        ({"score": "absolute"}, "functions"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        outward.conformalize(
            **{"predictions": CASE.predictions, "outcomes": CASE.outcomes} | change
        )


def test_features_must_be_given_as_at_calibration():
    case = gaussian(30)
    with pytest.raises(ValueError, match="pass features="):
        calibrated(case).predict(case.predictions)
    with pytest.raises(ValueError, match="without features"):
        predicted(outward.conformalize(*case[:2]), case)
    with pytest.raises(ValueError, match="must have 3 columns"):
        calibrated(case).predict(case.predictions, case.features[:, :2])
