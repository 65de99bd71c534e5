"""Joint conformal regions and calibrated distributions from exact optimal transport."""

from typing import TYPE_CHECKING, Any

from outward import conformal, metrics, ot, sampling
from outward._core import __version__
from outward._threads import get_n_threads, set_n_threads
from outward.conformal import ConformalPredictor, Score, conformalize
from outward.storage import load, save

if TYPE_CHECKING:
    from outward.conformal import ConformalRegressor as ConformalRegressor

__all__ = [
    "ConformalPredictor",
    "Score",
    "__version__",
    "conformalize",
    "get_n_threads",
    "load",
    "metrics",
    "ot",
    "sampling",
    "save",
    "set_n_threads",
]


def __getattr__(name: str) -> Any:
    if name == "ConformalRegressor":
        return conformal.ConformalRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
