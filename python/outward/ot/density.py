"""Regions of highest density."""

from collections.abc import Callable
from typing import Any

import numpy as np

from outward._core import laws
from outward._inputs import Booleans, Columns, Floats
from outward.ot.region import Region, as_coverage


def as_mass(mass: Any) -> float:
    """Return a probability above zero."""
    level = as_coverage(mass, "mass")
    if level == 0:
        raise ValueError("mass must be above 0 and at most 1, but is 0")
    return level


class DensityRegion(Region):
    """The points whose density reaches a threshold, made by `density_region`.

    Its `mass` is measured under that density, and is no coverage guarantee. For a law with no map
    everything is exact. Otherwise the threshold and volume come from integration points, and
    `bounds` from a search that starts at the outermost of them.
    """

    def __init__(
        self,
        log_density: Callable[[Floats], Floats],
        cut: laws.DensityCut,
        dimension: int,
        columns: Columns | None,
    ) -> None:
        self._log_density, self._cut = log_density, cut
        self._dimension, self._columns = dimension, columns

    @property
    def mass(self) -> float:
        """The mass inside: at least the one asked for, and more if the cutoff is tied."""
        return self._cut.mass

    @property
    def coverage(self) -> float:
        """The same as `mass`."""
        return self._cut.mass

    @property
    def threshold(self) -> float:
        """The least density inside."""
        return float(np.exp(self._cut.log_threshold))

    @property
    def log_threshold(self) -> float:
        """The log of `threshold`, which stays finite in any units."""
        return self._cut.log_threshold

    @property
    def dimension(self) -> int:
        """The count of coordinates in a point."""
        return self._dimension

    @property
    def columns(self) -> Columns | None:
        """The names of the coordinates, if they have any."""
        return self._columns

    @property
    def bounded(self) -> bool:
        """Always true: the threshold is above zero."""
        return True

    def __repr__(self) -> str:
        return (
            f"DensityRegion(mass={self.mass:.6g}, threshold={self.threshold:.6g}, "
            f"dimension={self._dimension})"
        )

    def _contains(self, points: Floats) -> Booleans:
        return self._log_density(points) >= self._cut.least_log_density

    def _volume(self) -> tuple[float, float]:
        return self._cut.volume

    def _bounds(self) -> tuple[Floats, Floats]:
        lower, upper = self._cut.bounds(self._log_density)
        return np.array(lower), np.array(upper)
