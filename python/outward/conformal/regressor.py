"""A scikit-learn estimator that adds calibrated joint regions to any regressor."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from outward._core import conformal as core
from outward._inputs import Floats, as_matrix, as_table, column_names
from outward._progress import progress
from outward.conformal import calibrate as steps
from outward.conformal.distribution import ConformalDistribution
from outward.conformal.features import Features
from outward.conformal.layout import output_names, read_outcomes
from outward.conformal.predictor import prepare_rows

try:
    from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
    from sklearn.exceptions import NotFittedError
    from sklearn.model_selection import KFold, check_cv
    from sklearn.utils import _safe_indexing
except ImportError as error:
    raise ImportError(
        "ConformalRegressor needs scikit-learn: pip install 'outward[sklearn]'. "
        "outward.conformalize works without it."
    ) from error

# Out-of-fold errors are gathered from at least and at most about this many training rows.
_LEAST_ROWS, _ENOUGH_ROWS = 50, 20_000
# Calibration rows that are predicted again on each use, to notice a refitted estimator.
_WITNESSES = 16
_LEARNED = ("estimator_", "outputs_", "feature_names_in_", "shaping_", "predictor_")


class ConformalRegressor(MetaEstimatorMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor with calibrated joint regions and distributions.

    Call `fit` on training rows, `conformalize` on other rows, then `predict_region` or
    `predict_distribution`. With an estimator that is already fitted, skip `fit`.

    Parameters
    ----------
    estimator
        Any regressor or Pipeline, with one output or several.
    cv
        The number of folds, or a splitter, with which `fit` finds out-of-fold errors. The shaping
        is learned from those, so that every calibration row is ranked. None saves the extra fits,
        and sets calibration rows aside instead.
    prefit
        If true, `fit` leaves the estimator as it is.
    conformity_score, limits, shaping, share, rng
        As `score`, `limits`, `shaping`, `share` and `rng` of `outward.conformalize`.

    Attributes
    ----------
    estimator_
        The fitted estimator.
    predictor_
        The `ConformalPredictor` that `conformalize` made.
    """

    shaping_: Any

    def __init__(
        self,
        estimator: Any,
        *,
        cv: Any = 5,
        prefit: bool = False,
        conformity_score: Any = None,
        limits: Any = None,
        shaping: steps.Shaping = "local",
        share: float | None = None,
        rng: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.prefit = prefit
        self.conformity_score = conformity_score
        self.limits = limits
        self.shaping = shaping
        self.share = share
        self.rng = rng

    def fit(self, X: Any, y: Any, **params: Any) -> ConformalRegressor:
        """Fit a copy of the estimator, passing it `params`. Any earlier calibration is dropped."""
        # Work on a copy, so that a fit that fails leaves the earlier one and its calibration.
        fresh = copy.copy(self)
        fresh.__dict__ = {name: it for name, it in vars(self).items() if name not in _LEARNED}
        with progress("Fitting") as report:
            estimator = self.estimator
            if not self.prefit:
                estimator = clone(estimator, safe=False)
                estimator.fit(X, y, **params)
            fresh._adopt(estimator, X, y)
            if not self.prefit and self.cv is not None and self.share is None:
                fresh.shaping_ = fresh._learn_out_of_fold(X, y, params, report)
        self.__dict__ = dict(vars(fresh))
        return self

    def conformalize(self, X: Any, y: Any, groups: Any = None) -> ConformalRegressor:
        """Calibrate on rows that the estimator was not trained on, within `groups` if given."""
        if not hasattr(self, "estimator_") or self._borrowed:
            self._adopt(self.estimator, X, y)
        X = self._in_order(X)
        score = steps.as_score(self.conformity_score)
        settings = steps.make_settings(self.shaping, self.share, np.random.default_rng(self.rng))
        layout, values, observed = steps.describe(self.predict(X), y, score, self.outputs_)
        shaping, features, learned_with = getattr(self, "shaping_", None) or (None, None, None)
        # A few training rows teach less than a share of many calibration rows would.
        if shaping and learned_with == self._recipe() and 2 * shaping.learned()[0] >= len(values):
            settings = settings._replace(shaping=shaping)
        else:
            features = _readable_features(X)
        layout = replace(layout, features=features)
        layout = steps.with_limits_and_groups(layout, self.limits, groups, observed)
        rows = prepare_rows(layout, values, X if features else None, groups)
        predictor = steps.calibrate(layout, rows, observed, score, settings)
        spaced = np.unique(np.linspace(0, len(values) - 1, _WITNESSES).astype(int))
        witnesses = copy.deepcopy(_take(X, spaced))
        self._witnesses = witnesses, self._numbers(witnesses), 1e-6 * values.std(axis=0)
        self.predictor_ = predictor
        return self

    def predict(self, X: Any) -> Any:
        """Return the estimator's own predictions."""
        try:
            return getattr(self, "estimator_", self.estimator).predict(self._in_order(X))
        except NotFittedError as error:
            raise NotFittedError(
                "the estimator is not fitted; call fit(X, y) first, or pass a fitted estimator"
            ) from error

    def predict_distribution(self, X: Any, groups: Any = None) -> ConformalDistribution:
        """Return one calibrated distribution for each row."""
        if not hasattr(self, "predictor_"):
            raise NotFittedError(
                "this model has not been calibrated since it was last fitted; calibrate it again "
                "with conformalize(X, y), on rows that it was not trained on"
            )
        self._require_same_estimator()
        X = self._in_order(X)
        features = X if self.predictor_.layout.features else None
        return self.predictor_.predict(self.predict(X), features, groups)

    def predict_region(self, X: Any, coverage: Any = 0.9, groups: Any = None) -> Any:
        """Return each row's region at one level, or at each of a list of levels."""
        return self.predict_distribution(X, groups).region(coverage)

    @property
    def n_features_in_(self) -> int:
        """The number of features that the estimator was fitted on."""
        return self.estimator_.n_features_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = self.estimator.__sklearn_tags__().input_tags
        return tags

    def _adopt(self, estimator: Any, X: Any, y: Any) -> None:
        """Take a fitted estimator, with the names of its inputs and outputs."""
        if estimator is self.estimator and hasattr(estimator, "__sklearn_tags__"):
            from sklearn.utils.validation import check_is_fitted

            check_is_fitted(estimator, msg="%(name)s is not fitted; call fit(X, y) first")
        names = getattr(estimator, "feature_names_in_", column_names(X))
        if names is not None:
            self.feature_names_in_ = np.asarray(names, dtype=object)
        same = getattr(self, "estimator_", None) is estimator
        self.outputs_: Any = (same and self.outputs_) or output_names(y)
        self.estimator_, self._borrowed = estimator, estimator is self.estimator

    def _in_order(self, X: Any) -> Any:
        """Return a table with its columns as the estimator saw them."""
        present = column_names(X)
        if present is None or not hasattr(self, "feature_names_in_"):
            return X
        wanted = self.feature_names_in_.tolist()
        if missing := [name for name in wanted if name not in present]:
            raise ValueError(f"X lacks the columns {missing}; it has {list(present)}")
        if list(present) == wanted:
            return X
        return as_table(X)[:, [present.index(name) for name in wanted]].to_native()

    def _numbers(self, X: Any, estimator: Any = None) -> Floats:
        estimator = self.estimator_ if estimator is None else estimator
        return as_matrix(estimator.predict(X), "predictions")

    def _recipe(self) -> tuple[Any, ...]:
        return self.conformity_score, self.shaping, self.share, self.cv is None

    def _require_same_estimator(self) -> None:
        X, before, tolerance = self._witnesses
        try:
            now = self._numbers(X)
        except ValueError:
            now = np.empty(0)
        replaced = self._borrowed and self.estimator is not self.estimator_
        if replaced or now.shape != before.shape or not np.allclose(now, before, 1e-12, tolerance):
            raise NotFittedError(
                "the estimator predicts differently than it did at calibration, as after a refit, "
                "so the guarantee is gone; calibrate again with conformalize(X, y)"
            )

    def _learn_out_of_fold(self, X: Any, y: Any, params: dict[str, Any], report: Any) -> Any:
        """Return a shaping with its reader of features and its recipe, or None."""
        count = len(y)
        if count < _LEAST_ROWS:
            return None
        generator = np.random.default_rng(self.rng)
        settings = steps.make_settings(self.shaping, None, generator)
        splitter = check_cv(self.cv)
        if isinstance(self.cv, int | np.integer):
            splitter = KFold(self.cv, shuffle=True, random_state=generator.integers(2**31))
        folds, unseen, parts = list(splitter.split(np.zeros(count))), [], []
        for seen, held in folds:
            own = {key: _take(v, seen) if _has_rows(v, count) else v for key, v in params.items()}
            try:
                estimator = clone(self.estimator, safe=False)
                estimator.fit(_take(X, seen), _take(y, seen), **own)
                parts.append(self._numbers(_take(X, held), estimator))
            except ValueError as error:
                message = f"a fold failed ({error}), so calibration rows will be set aside instead"
                warnings.warn(message, stacklevel=3)
                return None
            unseen.extend(held.tolist())
            report((len(parts) + 1) / (len(folds) + 2))
            if len(unseen) >= _ENOUGH_ROWS:
                break
        score, features = steps.as_score(self.conformity_score), _readable_features(X)
        outcomes = read_outcomes(y, self.outputs_, count)[unseen]
        layout, values, observed = steps.describe(np.vstack(parts), outcomes, score)
        known = _take(X, np.array(unseen)) if features else None
        rows = prepare_rows(replace(layout, features=features), values, known, None)
        rows, observed = steps.as_errors(rows, observed, score)
        return (
            core.Shaping(rows, observed, settings.by_row, settings.seed),
            features,
            self._recipe(),
        )


def _readable_features(X: Any) -> Features | None:
    """Return a reader of `X`; None for sparse matrices, texts and images, which have none."""
    try:
        return Features.of(X, allow_missing=True)
    except TypeError, ValueError:
        return None


def _take(values: Any, rows: Any) -> Any:
    return _safe_indexing(values.tocsr() if hasattr(values, "tocsr") else values, rows)


def _has_rows(value: Any, count: int) -> bool:
    shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
    return shape[:1] == (count,)
