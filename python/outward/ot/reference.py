"""The default target law and its partition."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from outward._core import laws
from outward._inputs import Floats, as_count, as_points, frozen, shaped
from outward.ot.law import Law


class Reference(Law):
    """The unit ball with uniform radius and direction, in `n + 1` cells of equal probability.

    It is the default target of `fit`, and the `Law` that gives all of its cells the same weight.
    """

    def __init__(self, n: int, dimension: int) -> None:
        self._adopt(laws.Reference(as_count(n, "n", 1), as_count(dimension, "dimension", 1)))

    @classmethod
    def from_core(cls, core: laws.Reference) -> Reference:
        """Wrap the extension's object."""
        reference = cls.__new__(cls)
        reference._adopt(core)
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
    def reference(self) -> Reference:
        """This reference itself."""
        return self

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

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and (self.n, self.dimension) == (
            other.n,
            other.dimension,
        )

    def __hash__(self) -> int:
        return hash((self.n, self.dimension))

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self.n, self.dimension)

    def __repr__(self) -> str:
        return f"Reference(n={self.n}, dimension={self.dimension})"

    def _adopt(self, core: laws.Reference) -> None:
        self._core, self._dimension, self._law = (
            core,
            core.dimension,
            laws.CellLaw(core, None, None),
        )
