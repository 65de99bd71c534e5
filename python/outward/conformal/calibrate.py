"""Calibration: from a model's predictions and their outcomes to a predictor."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from outward._core import conformal as core
from outward._inputs import Columns, Floats, as_matrix, as_number, column_names
from outward._progress import progress
from outward.conformal.features import Features, group_labels
from outward.conformal.layout import (
    Layout,
    Limits,
    Rows,
    backend_of,
    output_names,
    read_limits,
    read_outcomes,
    require_finite,
)
from outward.conformal.predictor import ConformalPredictor, for_score, prepare_rows, with_spreads
from outward.conformal.score import Function, Score

Shaping = Literal["local", "global"]

# The share of the rows that a user's scale model is trained on.
_SCALE_SHARE = 0.4


class Settings(NamedTuple):
    """Options as the extension takes them."""

    by_row: bool
    seed: int
    share: float | None = None
    shaping: core.Shaping | None = None
    limits: Limits | None = None
    rank_weight: float = 0.0


def conformalize(
    predictions: Any,
    outcomes: Any,
    features: Any = None,
    groups: Any = None,
    score: Score | Function | None = None,
    rng: Any = 0,
    *,
    limits: Any = None,
    scale: Any = None,
    shaping: Shaping = "local",
    share: float | None = None,
    rank_weight: float = 0.0,
) -> ConformalPredictor:
    """Calibrate a model on rows that it was not trained on.

    Some rows are set aside to learn the shape of the errors, and the others are ranked. If these
    rows and a new one are exchangeable, `predict(...).region(c)` holds the new outcome with
    probability at least `c`.

    Parameters
    ----------
    predictions, outcomes
        Arrays or tables of shape (n, d), or (n,) for one output. Tables are matched by name.
    features
        What else is known about each row. Regions adapt to it, as they do to the predictions.
        A table may have columns of text, categories and times.
    groups
        A label for each row. The guarantee then holds within each group.
    score
        A function `score(predictions, outcomes)` or a `Score`, in place of the error.
    rng
        A seed or generator, which decides the rows that are set aside.
    limits
        `(lower, upper)`, each None, a number or one number an output; or a dict from outputs to
        such pairs. Regions are cut to the limits and draws are clipped to them.
    scale
        Your own model of each row's spread, in place of the built-in one. Either a function
        `scale(predictions, features)` of two arrays, fixed apart from these rows, that gives
        scales (rows, d) or covariances (rows, d, d); or an unfitted multi-output regressor, a
        copy of which learns the absolute errors from rows set aside.
    shaping
        "local" lets the error's location, scale and correlation depend on the row; "global"
        gives every row the same region around its prediction.
    share
        The share of rows to set aside. By default it is chosen, from none to about 0.7.
    rank_weight
        The weight of the transport's rank in the score `-log base(z) + rank_weight * rank(z)`.
    """
    score = as_score(score)
    generator = np.random.default_rng(rng)
    layout, values, observed = describe(predictions, outcomes, score)
    if features is not None:
        layout = replace(layout, features=Features.of(features))
    layout = with_limits_and_groups(layout, limits, groups, observed)
    rows = prepare_rows(layout, values, features, groups)
    settings = make_settings(shaping, share, generator)
    settings = settings._replace(rank_weight=as_number(rank_weight, "rank_weight"))
    if scale is not None:
        if score is not None:
            raise ValueError("pass score= or scale=, not both; divide by your scale in the score")
        if hasattr(scale, "fit"):
            scale, rows, observed = _fit_scale(scale, rows, observed, generator)
        elif not callable(scale):
            raise TypeError("scale must be a function scale(predictions, features) or a regressor")
        rows = with_spreads(rows, scale, layout.columns)
    return replace(calibrate(layout, rows, observed, score, settings), scale=scale)


def as_score(score: Score | Function | None) -> Score | None:
    return score if score is None or isinstance(score, Score) else Score(score)


def make_settings(shaping: str, share: Any, generator: np.random.Generator) -> Settings:
    if shaping not in ("local", "global"):
        raise ValueError(f"shaping must be 'local' or 'global', not {shaping!r}")
    share = None if share is None else as_number(share, "share")
    return Settings(shaping == "local", int(generator.integers(2**63)), share)


def describe(
    predictions: Any, outcomes: Any, score: Score | None, columns: Columns | None = None
) -> tuple[Layout, Floats, Floats]:
    """Return the layout of some rows, with their predictions and outcomes as arrays."""
    own = column_names(predictions)
    columns = columns or output_names(outcomes)
    # A score may take predictions of any kind, such as two quantiles for each output.
    matched = score is None or (own is not None and set(own) == set(columns or ()))
    if matched and column_names(outcomes) is None and own is not None:
        columns = own
    prediction_columns = columns if matched else own
    values = as_matrix(predictions, "predictions", prediction_columns)
    observed = read_outcomes(outcomes, columns, len(values))
    if score is None and values.shape != observed.shape:
        raise ValueError(
            f"predictions has shape {values.shape} and outcomes {observed.shape}; pass one "
            "prediction for each output"
        )
    if own is None and values.shape == observed.shape:
        prediction_columns = columns
    layout = Layout(observed.shape[1], columns, values.shape[1], prediction_columns)
    return replace(layout, backend=backend_of(outcomes, predictions)), values, observed


def with_limits_and_groups(layout: Layout, limits: Any, groups: Any, observed: Floats) -> Layout:
    labels = None if groups is None else tuple(dict.fromkeys(group_labels(groups, len(observed))))
    limits = read_limits(limits, layout.dimension, layout.columns)
    layout = replace(layout, limits=limits, groups=labels)
    if limits is not None and not layout.within_limits(observed).all():
        row, axis = np.argwhere(layout.clip(observed) != observed)[0]
        name = layout.columns[axis] if layout.columns else int(axis)
        raise ValueError(
            f"output {name!r} is {observed[row, axis]:g} in row {row}, outside its limits "
            f"({limits[0][axis]:g}, {limits[1][axis]:g}); widen the limits or mend that row"
        )
    return layout


def as_errors(rows: Rows, observed: Floats, score: Score | None) -> tuple[Rows, Floats]:
    """Return rows and outcomes whose differences are the scores."""
    if score is None:
        return rows, observed
    scores = score.of(rows.predictions, observed)
    require_finite(scores, "the score", None)
    score.check_inverse(rows.predictions, observed, scores)
    return for_score(rows, scores.shape[1]), scores


def calibrate(
    layout: Layout, rows: Rows, observed: Floats, score: Score | None, settings: Settings
) -> ConformalPredictor:
    # Limits are on outcomes, which the extension never sees under a user's score.
    settings = settings._replace(limits=layout.limits if score is None else None)
    with progress("Calibrating") as report:
        fitted = core.Predictor(*as_errors(rows, observed, score), settings, report)
    return ConformalPredictor(fitted, layout, score)


@dataclass(frozen=True, eq=False)
class _FittedScale:
    """A user's regressor of absolute errors, in units of their means."""

    model: Any
    units: Floats

    def __call__(self, predictions: Floats, features: Floats | None) -> Floats:
        if not len(predictions):
            return predictions
        sizes = as_matrix(
            self.model.predict(predictions if features is None else features), "scale"
        )
        # A regressor can predict zero or less, which no scale may be.
        return self.units * np.maximum(sizes, 0.05)


def _fit_scale(
    model: Any, rows: Rows, observed: Floats, generator: np.random.Generator
) -> tuple[_FittedScale, Rows, Floats]:
    """Train a copy of the model on a share of each group, and return the other rows."""
    groups = np.zeros(len(observed), np.uint32) if rows.groups is None else rows.groups
    spent = np.zeros(len(observed), bool)
    for members in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))):
        spent[generator.permutation(members)[: int(_SCALE_SHARE * len(members))]] = True
    if not spent.any():
        raise ValueError("there are too few rows to train the scale model; leave out scale=")
    sizes = np.abs(observed - rows.predictions)[spent]
    units = np.where(sizes.any(axis=0), sizes.mean(axis=0), 1.0)
    targets = sizes / units
    model = copy.deepcopy(model)
    inputs = rows.predictions if rows.features is None else rows.features
    model.fit(inputs[spent], targets if targets.shape[1] > 1 else targets[:, 0])
    others = Rows._make(None if part is None else part[~spent] for part in rows)
    return _FittedScale(model, units), others, observed[~spent]
