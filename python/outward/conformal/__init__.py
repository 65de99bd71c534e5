"""From any model's predictions to calibrated joint regions and distributions."""

from typing import TYPE_CHECKING, Any

from outward.conformal.calibrate import conformalize
from outward.conformal.distribution import ConformalDistribution
from outward.conformal.predictor import ConformalPredictor
from outward.conformal.region import ConformalRegion, ConformalRegions, NestedRegions
from outward.conformal.score import Score

if TYPE_CHECKING:
    from outward.conformal.regressor import ConformalRegressor as ConformalRegressor

__all__ = [
    "ConformalDistribution",
    "ConformalPredictor",
    "ConformalRegion",
    "ConformalRegions",
    "NestedRegions",
    "Score",
    "conformalize",
]


def __getattr__(name: str) -> Any:
    # The estimator needs scikit-learn, which is an extra and slow to import.
    if name == "ConformalRegressor":
        from outward.conformal.regressor import ConformalRegressor

        return ConformalRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
