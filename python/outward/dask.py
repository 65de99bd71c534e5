"""Queries and calibration over partitioned Dask arrays and data frames.

Every function returns lazy results. The fitted object is one node of the graph, so a worker
receives it once, and tasks have no side effects, so those of a lost worker are simply run again.
"""

import copy
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from outward._inputs import as_points
from outward._partitions import Partitions, join, rows_by_label, take
from outward.conformal import ConformalPredictor, conformalize
from outward.ot.region import Region, as_coverage
from outward.ot.transport import Transport

try:
    import dask
except ImportError as error:
    raise ImportError(
        "outward.dask needs Dask: pip install 'dask[array,dataframe,distributed]'"
    ) from error

__all__ = ["bounds", "conformalize_groups", "contains", "p_value", "volume"]


def p_value(
    model: Any, rows: Any, outcomes: Any = None, *, features: Any = None, groups: Any = None
) -> Any:
    """Return each row's p-value, as a Dask array or, for a data frame, a series with its index.

    Args:
        model: A `ConformalPredictor`, a calibrated `ConformalRegressor`, a dict from group labels
            to predictors, or a `Transport`.
        rows: What the model takes: predictions, the regressor's `X`, or the transport's points.
        outcomes: The outcome of each row; none for a transport.
        features: As at calibration.
        groups: As at calibration; with a dict, they choose each row's predictor.
    """
    if isinstance(model, Transport):
        return _ask_points(model, "p_value", float, rows, outcomes, features, groups)
    return _ask(_Query(model, "p_value", None, float), rows, outcomes, features, groups)


def contains(
    model: Any,
    rows: Any,
    outcomes: Any = None,
    coverage: float | None = None,
    *,
    features: Any = None,
    groups: Any = None,
) -> Any:
    """Return whether each row's outcome is in its region; the default coverage is 0.9.

    The arguments are those of `p_value`, with a single `Region` in the place of a transport.
    """
    if isinstance(model, Region):
        return _ask_points(model, "contains", bool, rows, outcomes, coverage, features, groups)
    level = as_coverage(0.9 if coverage is None else coverage)
    return _ask(_Query(model, "contains", level, bool), rows, outcomes, features, groups)


def bounds(
    model: Any, rows: Any, coverage: float = 0.9, *, features: Any = None, groups: Any = None
) -> tuple[Any, Any]:
    """Return the lower and upper corners of a box around each row's region.

    Each is a Dask array of shape (rows, d), or a data frame with a column for each output.
    Compute the two together, so that the work is done once.
    """
    query = _Query(model, "bounds", as_coverage(coverage), float)
    predictor = query.predictor
    names = list(predictor.columns or range(predictor.dimension))
    parts = Partitions(rows=rows, features=features, groups=groups)
    corners = parts.map(query)
    lower, upper = ([both[:, side] for both in corners] for side in (0, 1))
    return parts.collect(lower, float, columns=names), parts.collect(upper, float, columns=names)


def volume(
    model: Any, rows: Any, coverage: float = 0.9, *, features: Any = None, groups: Any = None
) -> Any:
    """Return the volume of each row's region. The arguments are those of `bounds`."""
    query = _Query(model, "volume", as_coverage(coverage), float)
    parts = Partitions(rows=rows, features=features, groups=groups)
    return parts.collect(parts.map(query), float, name="volume")


def conformalize_groups(
    predictions: Any, outcomes: Any, groups: Any, *, features: Any = None, **options: Any
) -> dict[Hashable, Any]:
    """Return a dict from each group's label to a delayed `ConformalPredictor`, one task a group.

    Each is what `outward.conformalize(..., **options)` gives on that group's rows alone, which
    must fit in one worker's memory. `groups` is computed at once, to find the labels.
    """
    parts = Partitions(predictions=predictions, outcomes=outcomes, features=features, groups=groups)
    (present,) = dask.compute(Partitions(groups=groups).map(_labels))
    pieces = parts.map(_split)
    calibrate = dask.delayed(_Calibration(options), name=None, traverse=False)
    holders: dict[Hashable, list[Any]] = {}
    for piece, labels in zip(pieces, present, strict=True):
        for label in labels:
            holders.setdefault(label, []).append(dask.delayed(_Pick(label))(piece))
    return {label: calibrate(*own) for label, own in holders.items()}


def _ask_points(model: Any, method: str, dtype: type, points: Any, *unused: Any) -> Any:
    if any(argument is not None for argument in unused):
        raise TypeError(
            f"a {type(model).__name__} takes only points; leave the other arguments out"
        )
    parts = Partitions(points=points)
    return parts.collect(parts.map(_PointQuery(model, method)), dtype, name=method)


def _ask(query: _Query, rows: Any, outcomes: Any, features: Any, groups: Any) -> Any:
    if outcomes is None:
        raise TypeError(f"{query.method} needs the outcome of each row; pass outcomes")
    parts = Partitions(rows=rows, outcomes=outcomes, features=features, groups=groups)
    return parts.collect(parts.map(query), query.dtype, name=query.method)


# Tasks are plain classes, since Dask looks inside dataclasses, tuples and dicts.


class _PointQuery:
    def __init__(self, model: Any, method: str) -> None:
        self.model, self.method = model, method

    def __call__(self, points: Any) -> Any:
        _require_rows(points, self.model.dimension)
        flat, _ = as_points(points, self.model.dimension, "points", self.model.columns)
        return getattr(self.model, self.method)(flat)


class _Query:
    """One question, put to a calibrated model about the rows of a partition."""

    def __init__(self, model: Any, method: str, level: float | None, dtype: type) -> None:
        self.model, self.method, self.level, self.dtype = model, method, level, dtype
        first = next(iter(model.values()), None) if isinstance(model, Mapping) else model
        predictor = getattr(first, "predictor_", first)
        if not isinstance(predictor, ConformalPredictor):
            raise TypeError(
                f"{method} needs a calibrated predictor or regressor, or a dict of them, not "
                f"{type(first).__name__}; calibrate it, and compute it if it is delayed"
            )
        self.predictor: ConformalPredictor = predictor

    def __call__(
        self, rows: Any, outcomes: Any = None, features: Any = None, groups: Any = None
    ) -> Any:
        each = (2, self.predictor.dimension) if self.method == "bounds" else ()
        answers: Any = np.empty((len(rows), *each), self.dtype)
        if isinstance(self.model, Mapping):
            if groups is None:
                raise TypeError("a dict of predictors needs groups=, to choose one for each row")
            for label, chosen in rows_by_label(groups, len(rows)).items():
                if label not in self.model:
                    raise ValueError(f"the group {label!r} has no predictor; calibrate one for it")
                own = (take(values, chosen) for values in (rows, outcomes, features))
                answers[chosen] = self._answer(self.model[label], *own)
        elif len(rows):
            answers[:] = self._answer(self.model, rows, outcomes, features, groups)
        return answers

    def _answer(
        self, model: Any, rows: Any, outcomes: Any, features: Any, groups: Any = None
    ) -> Any:
        if outcomes is not None:
            _require_rows(outcomes, self.predictor.dimension)
        if isinstance(model, ConformalPredictor):
            _require_rows(rows, model.layout.prediction_width)
            batch = model.predict(rows, features, groups)
        elif features is None:
            batch = model.predict_distribution(rows, groups)
        else:
            raise TypeError("a regressor takes its features from X; leave features= out")
        asked = batch if self.level is None else batch.region(self.level)
        answer = getattr(asked, self.method)(*([] if outcomes is None else [outcomes]))
        return np.stack(answer, axis=1) if self.method == "bounds" else answer


def _require_rows(values: Any, width: int) -> None:
    """A flat partition that happens to have `width` rows must not pass for one point."""
    if width > 1 and values.ndim != 2:
        raise ValueError(f"rows must have shape (rows, {width}), but have shape {values.shape}")


@dataclass
class _Rows:
    predictions: Any
    outcomes: Any
    features: Any


def _labels(groups: Any) -> list[Hashable]:
    return list(rows_by_label(groups, len(groups)))


def _split(
    predictions: Any, outcomes: Any, groups: Any, features: Any = None
) -> dict[Hashable, _Rows]:
    return {
        label: _Rows(*(take(values, chosen) for values in (predictions, outcomes, features)))
        for label, chosen in rows_by_label(groups, len(predictions)).items()
    }


class _Pick:
    def __init__(self, label: Hashable) -> None:
        self.label = label

    def __call__(self, pieces: dict[Hashable, _Rows]) -> _Rows:
        return pieces[self.label]


class _Calibration:
    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    def __call__(self, *pieces: _Rows) -> ConformalPredictor:
        predictions = join([piece.predictions for piece in pieces])
        outcomes = join([piece.outcomes for piece in pieces])
        features = join([piece.features for piece in pieces])
        # Each task gets its own copy of a generator, so the order of tasks changes nothing.
        return conformalize(predictions, outcomes, features, **copy.deepcopy(self.options))
