"""Joint conformal regions and calibrated distributions from exact optimal transport."""

from outward import ot, sampling
from outward._core import __version__
from outward._threads import get_n_threads, set_n_threads

__all__ = ["__version__", "get_n_threads", "ot", "sampling", "set_n_threads"]
