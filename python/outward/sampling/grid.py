"""A density on a rectilinear grid."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from outward._core.sampling import Interpolant, grid_points
from outward._inputs import Floats, as_floats, frozen
from outward.sampling._callbacks import Density
from outward.sampling.structure import BuiltInStructure


def is_nested(values: Any) -> bool:
    """Whether `values` is a list or tuple of sequences, and not of numbers."""
    if not isinstance(values, list | tuple) or not values:
        return False
    return isinstance(values[0], list | tuple) or np.ndim(values[0]) > 0


def as_edges(edges: Any) -> list[Floats]:
    """Return a flat array of edges for each axis."""
    axes = [as_floats(axis, "edges") for axis in (edges if is_nested(edges) else [edges])]
    for axis in axes:
        if axis.ndim != 1:
            raise TypeError(
                f"edges must be a flat array, or a tuple with one for each axis, but have shape "
                f"{axis.shape}"
            )
    return axes


def tabulate(axes: list[Floats], density: Density) -> Floats:
    """Return the density at a grid's vertices, with an axis for each of its own."""
    return density(grid_points(axes)).reshape([len(axis) for axis in axes])


class DensityGrid(BuiltInStructure):
    """A density evaluated once, at the vertices of a grid.

    Parameters
    ----------
    edges
        Increasing cell edges: a flat array in one dimension, else a tuple with one for each axis.
    pdf
        The density, which need not be normalised. It takes a number in one dimension, else an
        array of shape ``(dim,)``.
    vectorizedpdf
        Whether ``pdf`` takes all points at once, with shape ``(n,)`` or ``(n, dim)``.
    pdf_args, pdf_kwargs
        More arguments for ``pdf``.
    log
        Whether ``pdf`` returns the log of the density.

    Attributes
    ----------
    edgearrays
        The edges of each axis.
    shape, ncells
        The number of cells along each axis, and in all.
    """

    def __init__(
        self,
        edges: Any,
        pdf: Callable[..., Any],
        vectorizedpdf: bool = False,
        pdf_args: Iterable[Any] = (),
        pdf_kwargs: Mapping[str, Any] | None = None,
        *,
        log: bool = False,
    ) -> None:
        axes, density = as_edges(edges), Density(pdf, vectorizedpdf, pdf_args, pdf_kwargs, log)
        self._build(axes, tabulate(axes, density), log)

    @classmethod
    def from_values(cls, edges: Any, values: ArrayLike, *, log: bool = False) -> DensityGrid:
        """Interpolate a table: ``values[i, j]`` is the density at ``edges[0][i], edges[1][j]``."""
        grid = cls.__new__(cls)
        grid._build(as_edges(edges), as_floats(values, "values"), log)
        return grid

    def _build(self, axes: list[Floats], values: Floats, log: bool) -> None:
        vertices = tuple(len(axis) for axis in axes)
        if values.shape != vertices:
            raise ValueError(
                f"values must have shape {vertices}, one for each vertex, but have shape "
                f"{values.shape}; with np.meshgrid, pass indexing='ij'"
            )
        self._log = bool(log)
        self._core = Interpolant.tabulated(axes, values.reshape(-1), self._log)
        self.edgearrays: list[Floats] = [frozen(axis.copy()) for axis in axes]
        self.shape = tuple(count - 1 for count in vertices)
        self.ncells = math.prod(self.shape)

    def _interpolant(self) -> Interpolant:
        return self._core

    @cached_property
    def vertex_densities(self) -> Floats:
        """The density at each vertex."""
        values = self._core.vertex_values().reshape([count + 1 for count in self.shape])
        return frozen(np.exp(values) if self._log else values)

    @cached_property
    def masses(self) -> Floats:
        """The integral of the interpolant over each cell."""
        return frozen(self._core.cell_masses().reshape(self.shape))

    def __repr__(self) -> str:
        bounds = f"mins={self.mins.tolist()}, maxs={self.maxs.tolist()}"
        return f"{type(self).__name__}(shape={self.shape}, {bounds})"
