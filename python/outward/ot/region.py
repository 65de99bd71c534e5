"""The interface that every kind of region shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from outward._inputs import (
    Booleans,
    Columns,
    Floats,
    as_number,
    as_points,
    as_table,
    shaped,
)

if TYPE_CHECKING:
    from outward._core import regions
    from outward.ot.transport import Transport

_SHARED: WeakKeyDictionary[Transport, dict[Hashable, Any]] = WeakKeyDictionary()


def shared[Built](transport: Transport, build: Callable[..., Built], *options: Hashable) -> Built:
    """Return `build(transport.core, *options)`, which is built once and kept with the transport."""
    known, key = _SHARED.setdefault(transport, {}), (build, options)
    if key not in known:
        known[key] = build(transport.core, *options)
    return known[key]


def as_coverage(value: Any, name: str = "coverage") -> float:
    """Return a level from 0 to 1."""
    level = as_number(value, name)
    if not 0 <= level <= 1:
        hint = f"; for {level:g}%, pass {level / 100:g}" if 1 < level <= 100 else ""
        raise ValueError(f"{name} must be from 0 to 1, but is {level:g}{hint}")
    return level


class Region(ABC):
    """A set of points that can be tested, measured and drawn.

    A subclass gives `dimension`, `coverage`, `bounded`, `_contains`, `_volume` and `_bounds`.
    """

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The count of coordinates in a point."""

    @property
    @abstractmethod
    def coverage(self) -> float:
        """The probability that the region is built to hold."""

    @property
    @abstractmethod
    def bounded(self) -> bool:
        """Whether some box holds the region."""

    @property
    def columns(self) -> Columns | None:
        """The names of the coordinates, if they have any."""
        return None

    def contains(self, point: ArrayLike) -> Any:
        """Return whether one point, or each of a batch, is inside."""
        points, leading = as_points(point, self.dimension, columns=self.columns)
        return shaped(self._contains(points), leading)

    def select(self, points: ArrayLike) -> Any:
        """Return the rows of `points` that are inside; a table stays a table."""
        table = as_table(points)
        if table is not None:
            return table[np.flatnonzero(self.contains(points))].to_native()
        rows, _ = as_points(points, self.dimension, "points", self.columns)
        chosen = rows[self._contains(rows)]
        return chosen[:, 0] if self.dimension == 1 and np.ndim(points) < 2 else chosen

    def volume(self) -> float:
        """Return the volume: infinite if unbounded, exact where it can be, else within about 1%.

        An estimate uses a fixed seed, so it is the same on every call; see `volume_error`.
        """
        return self._measured[0]

    def volume_error(self) -> float:
        """Return one standard error of `volume()`; zero when that is exact."""
        return self._measured[1]

    def bounds(self) -> tuple[Floats, Floats]:
        """Return the lower and upper corners of a close box that surely holds the region.

        Sides are infinite where the region is unbounded. An empty region has lower > upper.
        """
        lower, upper = self._box
        return lower.copy(), upper.copy()

    def plot(
        self, ax: Any = None, *, columns: Sequence[Hashable] | None = None, **style: Any
    ) -> Any:
        """Draw the region with matplotlib, and return the axes.

        One coordinate gives intervals, two the outline, and more a square array of axes with
        each pair. `columns` picks coordinates by name or position (by default the first eight).
        `style` takes `color`, `alpha`, `label`, `linewidth` and `linestyle`.
        """
        from outward.plots.region import plot_region

        return plot_region(self, ax, columns, **style)

    @abstractmethod
    def _contains(self, points: Floats) -> Booleans:
        """Test rows of shape (rows, dimension)."""

    @abstractmethod
    def _volume(self) -> tuple[float, float]:
        """Compute the volume and its standard error."""

    @abstractmethod
    def _bounds(self) -> tuple[Floats, Floats]:
        """Compute the box of `bounds`."""

    def _cover(self) -> list[tuple[Floats, Floats]]:
        """Ellipsoids `center + factor @ ball` that follow the region and hold what a plot shows."""
        lower, upper = self._box
        if not np.isfinite([lower, upper]).all():
            lower, upper = -np.ones(self.dimension), np.ones(self.dimension)
        return [((lower + upper) / 2, np.diag(upper - lower) * np.sqrt(self.dimension) / 2)]

    @cached_property
    def _measured(self) -> tuple[float, float]:
        return self._volume() if self.bounded else (np.inf, 0.0)

    @cached_property
    def _box(self) -> tuple[Floats, Floats]:
        lower, upper = self._bounds()
        return np.asarray(lower, dtype=np.float64), np.asarray(upper, dtype=np.float64)

    def __contains__(self, point: ArrayLike) -> bool:
        return bool(self.contains(point))

    def _details(self) -> str:
        """What `repr` shows after the coverage and the dimension."""
        return ""

    def __repr__(self) -> str:
        common = f"coverage={self.coverage:.6g}, dimension={self.dimension}"
        return f"{type(self).__name__}({common}{self._details()})"


class CoreRegion[Core: regions._Region](Region):
    """A region that an object of the extension answers for."""

    def __init__(self, core: Core, dimension: int, columns: Columns | None) -> None:
        self._core = core
        self._dimension = dimension
        self._columns = columns

    @property
    def core(self) -> Core:
        """The extension's object."""
        return self._core

    @property
    def dimension(self) -> int:
        """The count of coordinates in a point."""
        return self._dimension

    @property
    def columns(self) -> Columns | None:
        """The source's column names, if it was a table."""
        return self._columns

    @property
    def coverage(self) -> float:
        """The chance of holding a fresh point, over both that point and the source."""
        return self._core.coverage

    @property
    def bounded(self) -> bool:
        """Whether some box holds the region."""
        return self._core.bounded()

    def _contains(self, points: Floats) -> Booleans:
        return self._core.contains(points)

    def _volume(self) -> tuple[float, float]:
        return self._core.volume()

    def _bounds(self) -> tuple[Floats, Floats]:
        return self._core.bounds()
