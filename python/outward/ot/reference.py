"""The default target law and its partition."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from outward._core import laws
from outward._inputs import Floats, as_count, as_points, frozen, shaped


class Reference:
    """The unit ball with uniform radius and direction, in `n + 1` cells of equal probability."""

    def __init__(self, n: int, dimension: int) -> None:
        self._core = laws.Reference(as_count(n, "n", 1), as_count(dimension, "dimension", 1))

    @classmethod
    def from_core(cls, core: laws.Reference) -> Reference:
        """Wrap the extension's object."""
        reference = cls.__new__(cls)
        reference._core = core
        return reference

    @property
    def core(self) -> laws.Reference:
        """The extension's object."""
        return self._core

    @property
    def n(self) -> int:
        """The count of source points: one less than the count of cells."""
        return self._core.n

    @property
    def dimension(self) -> int:
        """The count of coordinates in a point."""
        return self._core.dimension

    @cached_property
    def centers(self) -> Floats:
        """The mean of each cell, with shape (n + 1, dimension)."""
        return frozen(self._core.centers())

    @cached_property
    def ranks(self) -> Floats:
        """The norm of each centre."""
        return frozen(np.linalg.norm(self.centers, axis=1))

    @cached_property
    def signs(self) -> Floats:
        """Each centre divided by its norm; zero for a centre at the origin."""
        return frozen(self.centers / np.where(self.ranks > 0, self.ranks, 1.0)[:, None])

    def locate(self, point: ArrayLike) -> Any:
        """Return the label of the cell that holds each point, and -1 outside the unit ball."""
        points, leading = as_points(point, self.dimension)
        return shaped(self._core.locate(points), leading)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self.n, self.dimension)

    def __repr__(self) -> str:
        return f"Reference(n={self.n}, dimension={self.dimension})"
