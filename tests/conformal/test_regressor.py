"""The scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from outward import ConformalRegressor
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor


def rows(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (n, 3)), columns=["a", "b", "c"])
    noise = rng.normal(size=(n, 2)) * np.exp(X[["c"]].to_numpy())
    return X, pd.DataFrame(
        X[["a", "b"]].to_numpy() * [9, 900] + noise * [1, 100], columns=["u", "v"]
    )


TRAIN, CALIBRATION, TEST = rows(300, 0), rows(299, 1), rows(2000, 2)


def coverage(model, X=TEST[0], y=TEST[1]):
    return model.predict_region(X, 0.9).contains(y).mean()


@pytest.fixture(scope="module")
def model():
    return ConformalRegressor(LinearRegression()).fit(*TRAIN).conformalize(*CALIBRATION)


def test_training_rows_teach_the_shaping_so_every_calibration_row_is_ranked(model):
    assert model.predictor_.ranked == 299
    assert model.predictor_.shaping.rows == 300 and model.predictor_.shaping.scale
    assert coverage(model) == pytest.approx(0.9, abs=0.05)
    np.testing.assert_array_equal(
        model.predict(TEST[0]), LinearRegression().fit(*TRAIN).predict(TEST[0])
    )
    assert not hasattr(model.estimator, "coef_")


def test_an_overfitted_estimator_is_shaped_by_its_errors_out_of_fold():
    model = (
        ConformalRegressor(DecisionTreeRegressor(random_state=0))
        .fit(*TRAIN)
        .conformalize(*CALIBRATION)
    )
    errors = model.predict_distribution(TEST[0]).shaped_error(TEST[1])
    np.testing.assert_allclose(errors.std(axis=0), 1.1, atol=0.35)


def test_columns_in_another_order_change_nothing(model):
    expected = model.predict_distribution(TEST[0]).p_value(TEST[1])
    other = clone(model).fit(*TRAIN).conformalize(*(table.iloc[:, ::-1] for table in CALIBRATION))
    X, y = (table.iloc[:, ::-1] for table in TEST)
    np.testing.assert_array_equal(other.predict_distribution(X).p_value(y), expected)
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        model.predict_region(TEST[0].drop(columns="b"))


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, lambda t: t.astype("Float64"), np.asarray, lambda t: t.to_numpy().tolist()],
)
def test_other_containers_give_the_same(model, convert):
    other = clone(model).fit(*map(convert, TRAIN)).conformalize(*map(convert, CALIBRATION))
    found = other.predict_distribution(convert(TEST[0])).p_value(convert(TEST[1]))
    np.testing.assert_array_equal(found, model.predict_distribution(TEST[0]).p_value(TEST[1]))


def test_a_fitted_estimator_needs_no_fit():
    estimator = LinearRegression().fit(*TRAIN)
    model = ConformalRegressor(estimator).conformalize(*CALIBRATION)
    assert model.predictor_.ranked < 299
    assert coverage(model) == pytest.approx(0.9, abs=0.08)
    assert ConformalRegressor(estimator, prefit=True).fit(*TEST).estimator_ is estimator


def test_a_refit_after_calibration_is_an_error_until_calibrated_again():
    estimator = LinearRegression().fit(*TRAIN)
    borrowed = ConformalRegressor(estimator).conformalize(*CALIBRATION)
    own, again = (
        ConformalRegressor(Ridge(), cv=None).fit(*TRAIN).conformalize(*CALIBRATION)
        for _ in range(2)
    )
    estimator.fit(*TEST), own.estimator_.fit(*TEST), again.fit(*TEST)
    for model in (borrowed, own, again):
        with pytest.raises(NotFittedError, match=r"calibrate (it )?again"):
            model.predict_region(TEST[0])
        assert coverage(model.conformalize(*CALIBRATION)) > 0.8


def test_missing_steps_are_named():
    with pytest.raises(NotFittedError, match="call fit"):
        ConformalRegressor(Ridge()).conformalize(*CALIBRATION)
    with pytest.raises(NotFittedError, match="conformalize"):
        ConformalRegressor(Ridge(), cv=None).fit(*TRAIN).predict_region(TEST[0])


def test_clone_params_search_and_pickle(model):
    fresh = clone(model).set_params(estimator__fit_intercept=False, cv=3)
    assert fresh.get_params()["estimator__fit_intercept"] is False and not hasattr(
        fresh, "predictor_"
    )
    search = GridSearchCV(
        ConformalRegressor(Ridge(), cv=None), {"estimator__alpha": [0.1, 1e4]}, cv=2
    )
    assert search.fit(*TRAIN).best_params_ == {"estimator__alpha": 0.1}
    assert coverage(pickle.loads(pickle.dumps(model))) == coverage(model)


def test_as_the_last_step_of_a_pipeline():
    pipeline = make_pipeline(
        StandardScaler(), ConformalRegressor(MultiOutputRegressor(Ridge()))
    ).fit(*TRAIN)
    pipeline[-1].conformalize(pipeline[:-1].transform(CALIBRATION[0]), CALIBRATION[1])
    assert pipeline.predict(TEST[0]).shape == (2000, 2)
    assert coverage(pipeline[-1], pipeline[:-1].transform(TEST[0])) == pytest.approx(0.9, abs=0.05)


def messy(X):
    return X.assign(c=np.where(X["c"] > 0, "high", "low"), a=X["a"].mask(X.index % 9 == 0))


def encoder(**options):
    steps = make_column_transformer(
        (OneHotEncoder(**options), ["c"]), (SimpleImputer(), ["a", "b"])
    )
    return make_pipeline(steps, Ridge())


def test_a_pipeline_with_text_and_missing_values():
    model = ConformalRegressor(encoder()).fit(
        messy(TRAIN[0]), TRAIN[1], ridge__sample_weight=np.ones(300)
    )
    model.conformalize(messy(CALIBRATION[0]), CALIBRATION[1])
    volumes = model.predict_region(messy(TEST[0])).volume()
    assert coverage(model, messy(TEST[0])) == pytest.approx(0.9, abs=0.05)
    assert np.median(volumes[TEST[0]["c"] > 0]) > 2 * np.median(volumes[TEST[0]["c"] < 0])


def test_a_fold_that_fails_falls_back_to_rows_set_aside():
    X = messy(TRAIN[0])
    X.loc[0, "c"] = "rare"
    with pytest.warns(UserWarning, match="a fold failed"):
        model = ConformalRegressor(encoder()).fit(X, TRAIN[1])
    assert model.conformalize(messy(CALIBRATION[0]), CALIBRATION[1]).predictor_.ranked < 299


def test_sparse_input_one_output_groups_and_a_splitter():
    def convert(X, y):
        return sparse.csr_array(X.to_numpy()), y["u"]

    model = ConformalRegressor(Ridge(), cv=TimeSeriesSplit(3)).fit(*convert(*TRAIN))
    model.conformalize(*convert(*CALIBRATION), groups=CALIBRATION[0]["c"] > 0)
    X, y = convert(*TEST)
    region = model.predict_region(X, 0.9, groups=TEST[0]["c"] > 0)
    assert region.columns == ("u",) and sum(model.predictor_.ranked.values()) == 299
    assert region.contains(y).mean() == pytest.approx(0.9, abs=0.05)


def test_a_fit_that_fails_keeps_the_calibration():
    X, y = np.random.default_rng(0).normal(size=(2, 400, 2))
    model = ConformalRegressor(Ridge()).fit(X[:200], y[:200]).conformalize(X[200:], y[200:])
    before = model.predict_region(X).volume()
    with pytest.raises(ValueError):
        model.fit(X, y[:7])
    np.testing.assert_array_equal(model.predict_region(X).volume(), before)
