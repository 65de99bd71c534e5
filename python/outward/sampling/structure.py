"""The interface of a structure of cells, and the methods of the law that one defines."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from outward._core.sampling import Interpolant
from outward._inputs import Floats, as_floats, as_points, shaped


class DensityStructure(ABC):
    """Boxes with known densities at their corners. Subclass it to sample your own structure."""

    @property
    @abstractmethod
    def mins(self) -> Floats:
        """The lowest corner of the box that holds every cell, with shape ``(dim,)``."""

    @property
    @abstractmethod
    def maxs(self) -> Floats:
        """The highest corner of that box."""

    @property
    @abstractmethod
    def dim(self) -> int:
        """The number of dimensions."""

    @property
    @abstractmethod
    def total_mass(self) -> float:
        """The sum over cells of volume times mean corner density."""

    @abstractmethod
    def choose_cells(self, u: Floats) -> tuple[Floats, Floats, tuple[Floats, ...]]:
        """Choose a cell for each of ``n`` uniforms, with probability in proportion to its mass.

        Returns the cells' lowest and highest corners, both ``(n, dim)``, and ``2**dim`` arrays of
        ``n`` corner densities, in binary order with the first axis as the highest bit.
        """


class InterpolatedLaw:
    """The law whose density is the normalised multilinear interpolant over some cells."""

    def _interpolant(self) -> Interpolant:
        raise NotImplementedError

    def _transform(self, uniforms: Floats, points: Floats) -> None:
        self._interpolant().transform(uniforms, points)

    @property
    def dim(self) -> int:
        """The number of dimensions."""
        return self._interpolant().dimension

    def transform(self, u: ArrayLike) -> Any:
        """Map uniforms of shape ``(..., dim + 1)`` to points; the last one chooses the cell.

        The result has shape ``(..., dim)``, or ``(...)`` in one dimension.
        """
        dimension = self.dim
        uniforms, leading = as_points(u, dimension + 1, "u")
        points = np.empty((len(uniforms), dimension))
        self._transform(uniforms, points)
        return shaped(points[:, 0] if dimension == 1 else points, leading)

    def density(self, x: ArrayLike) -> Any:
        """The normalised density of the draws at ``x``; zero outside the cells."""
        points, leading = as_points(x, self.dim, "x")
        return shaped(self._interpolant().density(points), leading)

    def log_density(self, x: ArrayLike) -> Any:
        """The log of :meth:`density`, finite even where the density underflows."""
        points, leading = as_points(x, self.dim, "x")
        return shaped(self._interpolant().log_density(points), leading)

    def mean(self) -> Floats:
        """The exact mean of the draws, with shape ``(dim,)``."""
        return self._interpolant().mean()

    def covariance(self) -> Floats:
        """The exact covariance of the draws, with shape ``(dim, dim)``."""
        return self._interpolant().covariance()

    def cdf(self, x: ArrayLike) -> Any:
        """The exact CDF of the draws, in one dimension."""
        points = as_floats(x, "x")
        return shaped(self._interpolant().cdf(points.reshape(-1)), points.shape)

    def ppf(self, u: ArrayLike) -> Any:
        """The exact quantiles of the draws, in one dimension."""
        levels = as_floats(u, "u")
        return shaped(self._interpolant().ppf(levels.reshape(-1)), levels.shape)


class BuiltInStructure(InterpolatedLaw, DensityStructure):
    """A structure whose cells the extension holds."""

    @property
    def mins(self) -> Floats:
        """The lowest corner of the domain."""
        return self._interpolant().bounds()[0]

    @property
    def maxs(self) -> Floats:
        """The highest corner of the domain."""
        return self._interpolant().bounds()[1]

    @property
    def total_mass(self) -> float:
        """The integral of the interpolant, before it is normalised."""
        return np.float64(self._interpolant().total_mass)

    @property
    def log_total_mass(self) -> float:
        """The log of :attr:`total_mass`, finite even where that overflows or underflows."""
        return self._interpolant().log_total_mass

    def choose_cells(self, u: ArrayLike) -> tuple[Floats, Floats, tuple[Floats, ...]]:
        """The cell that each uniform chooses; see :meth:`DensityStructure.choose_cells`.

        Densities that were given as logs come as multiples of the largest.
        """
        mins, maxs, corners = self._interpolant().choose_cells(as_floats(u, "u").reshape(-1))
        return mins, maxs, tuple(corners)
