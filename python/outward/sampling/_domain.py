"""A sampler's domain: reading it, and drawing from structures that users wrote."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from outward._core.sampling import check_disjoint, transform_cells
from outward._inputs import Floats, as_count, as_floats, as_number
from outward.sampling._callbacks import Density
from outward.sampling.grid import DensityGrid, as_edges, is_nested, tabulate
from outward.sampling.structure import BuiltInStructure, DensityStructure


def parts_of(domain: Any) -> list[Any]:
    """Split a domain into structures and the edges of single grids."""
    if isinstance(domain, list | tuple) and domain and isinstance(domain[0], DensityStructure):
        return list(domain)
    return domain if isinstance(domain, list) and is_nested(domain) else [domain]


def structures_of(parts: list[Any], density: Density | None) -> list[DensityStructure]:
    """Build a grid on each part that is not a structure yet, and check that all are disjoint."""
    structures = []
    for part in parts:
        if isinstance(part, DensityStructure):
            structures.append(part)
            continue
        if density is None:
            raise ValueError("a domain of edges needs a pdf; pass one, or a DensityStructure")
        axes = as_edges(part)
        values = tabulate(axes, density)
        if len(parts) > 1 and (values == (-np.inf if density.log else 0)).all():
            continue
        structures.append(DensityGrid.from_values(tuple(axes), values, log=density.log))
    if not structures:
        raise ValueError("the density is zero on every grid; move the domain onto its mass")
    check_disjoint([_bounds(structure) for structure in structures])
    return structures


def _bounds(structure: DensityStructure) -> tuple[list[float], list[float]]:
    mins, maxs = (
        as_floats(end, "mins and maxs").ravel() for end in (structure.mins, structure.maxs)
    )
    if not len(mins) == len(maxs) == as_count(structure.dim, "dim", 1, 26):
        raise ValueError(f"the mins and maxs of {structure!r} must both have length dim")
    return mins.tolist(), maxs.tolist()


def is_built_in(structure: DensityStructure) -> bool:
    """Whether the extension can draw from `structure` without asking it for cells."""
    return type(structure).choose_cells is BuiltInStructure.choose_cells


def transform_by_cells(
    structures: Sequence[DensityStructure], uniforms: Floats, points: Floats
) -> None:
    """Fill `points` through the structures' own `choose_cells`."""
    choosers = uniforms[:, -1].copy()
    if not ((choosers >= 0) & (choosers <= 1)).all():
        raise ValueError("u must lie in [0, 1], but its last column does not")
    if len(structures) == 1:
        return _transform_one(structures[0], choosers, uniforms, points)
    masses = np.array([as_number(one.total_mass, "total_mass") for one in structures])
    if not (np.isfinite(masses).all() and masses.min() >= 0 and masses.max() > 0):
        raise ValueError(f"total_mass must be finite, not negative, and not all zero: {masses}")
    bounds = np.cumsum([0, *masses / masses.max()])
    bounds /= bounds[-1]
    below_one = np.nextafter(1.0, 0.0)
    owners = np.searchsorted(bounds, np.minimum(choosers, below_one), side="right") - 1
    for owner in np.unique(owners):
        rows = np.flatnonzero(owners == owner)
        within = (choosers[rows] - bounds[owner]) / (bounds[owner + 1] - bounds[owner])
        drawn = np.empty((len(rows), points.shape[1]))
        _transform_one(structures[owner], np.minimum(within, below_one), uniforms[rows], drawn)
        points[rows] = drawn


def _transform_one(
    structure: DensityStructure, choosers: Floats, uniforms: Floats, points: Floats
) -> None:
    if not len(points):
        return
    cells = [
        as_floats(part, "the result of choose_cells") for part in structure.choose_cells(choosers)
    ]
    if len(cells) != 3 or any(part.ndim == 0 for part in cells):
        raise ValueError("choose_cells must return the cells' mins, maxs and corner densities")
    mins, maxs, corners = (part.reshape(len(part), -1) for part in cells)
    transform_cells(mins, maxs, corners, uniforms, points)
