"""A user's own vector score, in place of the error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from outward._inputs import Floats, as_floats, as_matrix

Function = Callable[[Floats, Floats], Any]


@dataclass(frozen=True)
class Score:
    """A vector score of an outcome given its prediction.

    Each function takes two arrays with one row a case, and must treat each row by itself.

    Parameters
    ----------
    function
        `function(predictions, outcomes)` gives the scores, of shape (rows, k). It is all that
        membership, p-values, ranks and signs need.
    inverse
        `inverse(predictions, scores)` gives the outcomes back, so k is the number of outputs.
        Draws, moments, quantiles, bounds and plots need it.
    log_det
        `log_det(predictions, outcomes)` gives ``log |det d function / d outcome|``, of shape
        (rows,). Densities need it, and volumes need both.
    """

    function: Function
    inverse: Function | None = None
    log_det: Function | None = None

    def __post_init__(self) -> None:
        optional = [part for part in (self.inverse, self.log_det) if part is not None]
        for part in [self.function, *optional]:
            if not callable(part):
                raise TypeError(f"a score is made of functions of two arrays, not of {part!r}")

    def of(self, predictions: Floats, outcomes: Floats) -> Floats:
        """Return the scores, checked."""
        scores = as_matrix(self.function(predictions.copy(), outcomes.copy()), "the score")
        if len(scores) != len(outcomes):
            raise ValueError(
                f"the score must have one row for each of {len(outcomes)} outcomes, but has "
                f"shape {scores.shape}"
            )
        return scores

    def invert(self, predictions: Floats, scores: Floats) -> Floats:
        """Return the outcomes that have these scores."""
        if self.inverse is None:
            raise ValueError("this needs the score's inverse; pass Score(function, inverse=...)")
        outcomes = as_matrix(self.inverse(predictions.copy(), scores.copy()), "the inverse")
        if outcomes.shape != scores.shape:
            raise ValueError(f"the inverse must have shape {scores.shape}, not {outcomes.shape}")
        return outcomes

    def log_stretch(self, predictions: Floats, outcomes: Floats) -> Floats:
        """Return the log of the ratio by which the score grows volumes at each outcome."""
        if self.log_det is None:
            raise ValueError(
                "this needs the score's log-determinant; pass Score(function, log_det=...)"
            )
        logs = as_floats(self.log_det(predictions.copy(), outcomes.copy()), "log_det")
        if logs.ndim and logs.shape not in ((len(outcomes),), (len(outcomes), 1)):
            raise ValueError(f"log_det must have shape ({len(outcomes)},), not {logs.shape}")
        return np.broadcast_to(logs.ravel(), len(outcomes))

    def check_inverse(self, predictions: Floats, outcomes: Floats, scores: Floats) -> None:
        """Refuse an inverse that does not undo the function, since its draws would be wrong."""
        if self.inverse is None and self.log_det is None:
            return
        if scores.shape != outcomes.shape:
            raise ValueError(
                f"a score with an inverse or log_det must have {outcomes.shape[1]} columns, as "
                f"the outcomes do, but has {scores.shape[1]}"
            )
        if self.inverse is not None and np.isfinite(scores).all():
            misses = np.abs(self.invert(predictions, scores) - outcomes)
            wrong = ~(misses <= 1e-4 * np.abs(outcomes).max(axis=0) + 1e-12).all(axis=1)
            if wrong.any():
                raise ValueError(
                    f"the score's inverse does not give back the outcome in row {wrong.argmax()}; "
                    "it is called as inverse(predictions, scores)"
                )
