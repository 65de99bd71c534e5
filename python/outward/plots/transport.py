"""Drawing a transport: its cells, its source, and prediction regions at a few levels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from outward._inputs import Floats, as_floats
from outward.ot.cell import Cell, cells
from outward.ot.region import as_coverage
from outward.ot.region_prediction import PredictionRegion, ranking
from outward.plots.region import MOST_COLUMNS, plot_region, view

if TYPE_CHECKING:
    from outward.ot.transport import Transport

#: With more source points than this, cells are too small to see, and points are thinned.
MOST_DRAWN = 20_000
WALLS: dict[str, Any] = {"colors": "0.7", "linewidths": 0.4, "zorder": 0.5}


def plot_transport(
    transport: Transport, ax: Any = None, coverage: ArrayLike = (0.5, 0.8, 0.95)
) -> Any:
    """Draw `transport`, and return the axes; see `Transport.plot`."""
    levels = sorted(map(as_coverage, as_floats(coverage, "coverage").ravel()), reverse=True)
    # The empty region sets up the axes, and the view when no level is bounded.
    regions = [
        PredictionRegion(ranking(transport, None).region(level), transport.columns)
        for level in (*levels, 0.0)
    ]
    regions = [region for region in regions if region.bounded]
    for index, region in enumerate(regions[:-1] or regions):
        label = f"{100 * region.coverage:.4g}%" if region.coverage else None
        ax = plot_region(region, ax, alpha=0.12 + 0.08 * min(index, 4), label=label)
    shown = list(range(min(transport.dimension, MOST_COLUMNS)))
    lower, upper = view(regions[0], shown)
    margin = np.where(upper > lower, 0.15 * (upper - lower), 1.0)
    limits = np.c_[lower - margin, upper + margin]
    source = transport.source[:: -(-transport.n // MOST_DRAWN)]
    dots = {"s": min(8.0, 3000 / len(source) + 0.3), "color": "0.15", "linewidths": 0}
    if transport.dimension == 1:
        ax.vlines(source[:, 0], 0, 1, transform=ax.get_xaxis_transform(), **WALLS)
        ax.set_xlim(limits[0])
    else:
        grid = np.atleast_2d(ax)
        for row, column in zip(*np.tril_indices(len(grid)), strict=True):
            grid[row, column].scatter(source[:, column], source[:, row + 1], **dots)
            grid[row, column].set(xlim=limits[column], ylim=limits[row + 1])
    if transport.dimension == 2 and transport.n <= MOST_DRAWN:
        draw_cells(ax, cells(transport), limits)
    if len(regions) > 1:
        # In a grid, the place beside the first panel is free.
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if transport.dimension > 2 else {}
        legend = np.ravel(ax)[0].legend(title="Coverage", **{"loc": "lower right", **beside})
        legend.set_in_layout(False)
    return ax


def draw_cells(ax: Any, plane_cells: list[Cell], limits: Floats) -> None:
    """Draw the edges of cells in the plane, with the unbounded ones running out of `limits`."""
    from matplotlib.collections import LineCollection

    paths = []
    for cell in plane_cells:
        vertices, rays = cell.vertices, cell.rays
        if cell.bounded:
            paths.append(np.r_[vertices, vertices[:1]])
        elif len(rays):
            ends = vertices[[0, -1]]
            distances = np.abs(ends[:, :, None] - limits).max(axis=2)
            with np.errstate(divide="ignore"):
                lengths = (distances / np.abs(rays[[-1, 0]])).min(axis=1, keepdims=True)
            entry, leave = ends + lengths * rays[[-1, 0]]
            paths.append(np.r_[[entry], vertices, [leave]])
    ax.add_collection(LineCollection(paths, **WALLS), autolim=False)
