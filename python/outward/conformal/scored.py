"""Distributions under a user's score: Rust works on scores, and this maps outcomes to and fro."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outward._core import conformal as core
from outward._inputs import Floats
from outward._progress import progress
from outward.conformal.distribution import ConformalDistribution
from outward.conformal.score import Score

# With more outputs, only some corners of a box are tried.
_ALL_CORNERS = 10


@dataclass(frozen=True, eq=False, repr=False)
class ScoredDistribution(ConformalDistribution):
    """A `ConformalDistribution` whose `core` holds distributions of scores."""

    score: Score
    predictions: Floats

    def _select(self, rows: NDArray[Any], single: bool) -> ConformalDistribution:
        batch = self.core.select(rows.astype(np.uintp))
        return replace(self, core=batch, single=single, predictions=self.predictions[rows])

    def _beside(self, points: Floats) -> Floats:
        """Return the prediction that goes with each of the rows' points."""
        return np.repeat(self.predictions, len(points) // max(1, len(self.predictions)), axis=0)

    def _scores(self, outcomes: Floats) -> Floats:
        scores = self.score.of(self._beside(outcomes), outcomes)
        if np.isnan(scores).any():
            raise ValueError(
                f"the score is NaN for the outcome in row {np.isnan(scores).any(axis=1).argmax()}; "
                "if it is defined only within some limits, pass limits="
            )
        return np.nan_to_num(scores)

    def _outcomes(self, scores: Floats) -> Floats:
        flat = scores.reshape(-1, scores.shape[-1])
        outcomes = self.score.invert(self._beside(flat), flat)
        if np.isnan(outcomes).any():
            raise ValueError("the score's inverse gave NaN; it must take every real score")
        return self.layout.clip(outcomes).reshape(scores.shape)

    def _judge(self, ask: Callable[[Floats], NDArray[Any]], outcomes: Floats, beyond: Any) -> Any:
        # A score need not be defined beyond the limits, and may be infinite on them.
        with np.errstate(divide="ignore"):
            answers = ask(self._scores(self.layout.clip(outcomes)))
        return np.where(self.layout.within_limits(outcomes), answers, beyond)

    def _log_density(self, outcomes: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            stretch = self.score.log_stretch(self._beside(outcomes), self.layout.clip(outcomes))
            logs = self._judge(self.core.log_density, outcomes, -np.inf)
            return np.where(np.isneginf(logs) | np.isinf(stretch), -np.inf, logs + stretch)

    def _mean(self) -> Floats:
        return self._integrate(lambda points: points.mean(axis=1))

    def _covariance(self) -> Floats:
        def covariance(points: Floats) -> Floats:
            deviations = points - points.mean(axis=1, keepdims=True)
            return deviations.transpose(0, 2, 1) @ deviations / points.shape[1]

        return self._integrate(covariance)

    def _quantile(self, levels: list[float]) -> Floats:
        return self._integrate(lambda points: np.quantile(points, levels, axis=1).swapaxes(0, 1))

    def _cover(self, regions: core.Regions) -> list[tuple[Floats, Floats]]:
        points = self._invert(0, regions.spread(0)[0])
        points = points[np.isfinite(points).all(axis=1)]
        if len(points) <= self.dimension:
            return []
        center, factor = points.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(points.T)))
        radius = np.linalg.norm(np.linalg.solve(factor, (points - center).T), axis=0).max()
        return [(center, 1.2 * radius * factor)]

    def _invert(self, row: int, scores: Floats) -> Floats:
        # Scores that no outcome has may come back as NaN; they are left out.
        with np.errstate(invalid="ignore", over="ignore"):
            return self.score.invert(np.tile(self.predictions[row], (len(scores), 1)), scores)

    def _volumes(self, regions: core.Regions) -> Floats:
        volumes = regions.volumes()
        lower, upper = self._everything()
        with progress("Measuring regions") as report:
            for row, volume in enumerate(volumes):
                if np.isinf(volume):
                    volumes[row] = np.prod(upper[row] - lower[row])
                elif volume > 0:
                    scores, parts = regions.spread(row)
                    outcomes = self._invert(row, scores)
                    kept = self.layout.within_limits(outcomes) & np.isfinite(outcomes).all(axis=1)
                    beside = np.tile(self.predictions[row], (kept.sum(), 1))
                    stretch = self.score.log_stretch(beside, outcomes[kept])
                    volumes[row] = parts[kept] @ np.exp(-stretch)
                report(row / len(volumes))
        return volumes

    def _bounds(self, regions: core.Regions) -> tuple[Floats, Floats]:
        """Bound the image of the corners of the scores' box and of points through the region.

        That is sure if each outcome is monotone in each score, and an estimate otherwise.
        """
        low, high = regions.bounds()
        lower, upper = self._everything()
        corners = _corners(low.shape[1])
        with progress("Bounding regions") as report:
            for row in np.flatnonzero(np.isfinite([low, high]).all(axis=(0, 2))).tolist():
                scores = np.vstack([np.where(corners, high[row], low[row]), regions.spread(row)[0]])
                outcomes = self._invert(row, scores).T.copy()
                lower[row] = np.fmax(lower[row], np.fmin.reduce(outcomes, axis=1))
                upper[row] = np.fmin(upper[row], np.fmax.reduce(outcomes, axis=1))
                report(row / len(low))
        empty = (low > high).any(axis=1)
        lower[empty], upper[empty] = np.inf, -np.inf
        return lower, upper

    def _everything(self) -> tuple[Floats, Floats]:
        zeros = np.zeros((len(self.core), self.dimension))
        lower, upper = self.layout.limits or (-np.inf, np.inf)
        return zeros + lower, zeros + upper


def _corners(dimension: int) -> NDArray[np.bool_]:
    """Which side each of a box's corners takes on each axis."""
    free = min(dimension, _ALL_CORNERS)
    return (np.arange(2**free)[:, None] >> (np.arange(dimension) % free)) & 1 == 1
