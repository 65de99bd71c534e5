"""A calibrated predictor."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from outward._core import conformal as core
from outward._inputs import Columns, Floats, as_floats
from outward._progress import progress
from outward.conformal.distribution import ConformalDistribution
from outward.conformal.layout import Layout, Rows, require_finite
from outward.conformal.score import Score
from outward.conformal.scored import ScoredDistribution

Scale = Callable[[Floats, Any], Any]


class Learned(NamedTuple):
    """What the shaping found in the rows it learned from."""

    #: The number of those rows.
    rows: int
    #: Whether the error's centre, scale and correlation depend on the row.
    location: bool
    scale: bool
    correlation: bool
    #: The number of components in the base density.
    components: int


@dataclass(frozen=True, eq=False)
class ConformalPredictor:
    """Turns predictions into calibrated distributions. `outward.conformalize` makes one.

    It is immutable. `core` holds all its numbers, `layout` its names, and `score` and `scale`
    the user's own functions, if any.
    """

    core: core.Predictor
    layout: Layout
    score: Score | None = None
    scale: Scale | None = None

    def predict(
        self, predictions: Any, features: Any = None, groups: Any = None
    ) -> ConformalDistribution:
        """Return one distribution for each row of `predictions`.

        Pass `features` and `groups` if they were passed at calibration. Tables are matched by
        column name. One bare row, of shape (d,), gives one distribution, as indexing does.
        """
        values, single = self.layout.read_predictions(predictions)
        with progress("Predicting"):
            rows = prepare_rows(self.layout, values, features, groups, self.scale, single)
            if self.score is None:
                return ConformalDistribution(self.core.predict(rows), self.layout, single)
            batch = self.core.predict(for_score(rows, self.core.dimension))
            return ScoredDistribution(batch, self.layout, single, self.score, values.copy())

    @property
    def dimension(self) -> int:
        """The number of outputs."""
        return self.layout.dimension

    @property
    def columns(self) -> Columns | None:
        """The names of the outputs, if they have any."""
        return self.layout.columns

    @property
    def ranked(self) -> int | dict[Hashable, int]:
        """The number of calibration rows that an outcome is ranked against; by group, if any."""
        if self.layout.groups is None:
            return self.core.ranked[0]
        return dict(zip(self.layout.groups, self.core.ranked, strict=True))

    @property
    def shaping(self) -> Learned | None:
        """What was learned about the errors; None if no rows could be spared."""
        shaping = self.core.shaping
        return None if shaping is None else Learned(*shaping.learned())

    def __repr__(self) -> str:
        outputs = list(self.columns) if self.columns else self.dimension
        groups = f", groups={len(self.layout.groups)}" if self.layout.groups else ""
        return (
            f"ConformalPredictor(outputs={outputs}{groups}, ranked={sum(self.core.ranked)}, "
            f"shaping={self.shaping})"
        )


def prepare_rows(
    layout: Layout,
    predictions: Floats,
    features: Any,
    groups: Any,
    scale: Scale | None = None,
    single: bool = False,
) -> Rows:
    """Read what is known about some rows, and ask the user's scale about them."""
    require_finite(predictions, "predictions", layout.prediction_columns)
    numbers = layout.read_features(features, single)
    if numbers is not None and layout.features is not None:
        if len(numbers) != len(predictions):
            raise ValueError(
                f"there are {len(predictions)} rows of predictions and {len(numbers)} of "
                "features; pass one row of features for each prediction"
            )
        require_finite(
            numbers, "features", None if layout.features.coded else layout.features.columns
        )
    rows = Rows(predictions, numbers, layout.read_groups(groups, len(predictions)))
    return rows if scale is None else with_spreads(rows, scale, layout.columns)


def with_spreads(rows: Rows, scale: Scale, columns: Columns | None) -> Rows:
    """Add the user's scales or covariances to the rows."""
    features = None if rows.features is None else rows.features.copy()
    spreads = as_floats(scale(rows.predictions.copy(), features), "scale", columns)
    if spreads.ndim == 3:
        return rows._replace(covariances=spreads)
    if spreads.ndim == 0:
        raise ValueError("scale must give shape (rows,), (rows, d) or (rows, d, d), not a number")
    spreads = spreads[:, None] if spreads.ndim == 1 else spreads
    if spreads.shape[1:] == (1,):
        spreads = np.repeat(spreads, rows.predictions.shape[1], axis=1)
    return rows._replace(scales=spreads)


def for_score(rows: Rows, width: int) -> Rows:
    """Rows whose errors are a user's scores: they predict zero, and know the real predictions."""
    known = [rows.predictions] if rows.features is None else [rows.predictions, rows.features]
    return rows._replace(predictions=np.zeros((len(known[0]), width)), features=np.hstack(known))
