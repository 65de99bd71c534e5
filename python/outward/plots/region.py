"""Drawing any region from its own membership test, so that the picture shows what it accepts."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from outward._inputs import Booleans, Floats, as_count
from outward.plots.axes import axis_names, name_axes, plain, pyplot

if TYPE_CHECKING:
    from outward.ot.region import Region

MOST_COLUMNS = 8
#: Points tested along one side of a picture, for one coordinate, one pair and several pairs.
LINE_STEPS, OUTLINE_STEPS, PAIR_STEPS = 20_001, 801, 201


def plot_region(
    region: Region,
    ax: Any = None,
    columns: Sequence[Hashable] | None = None,
    *,
    color: Any = "C0",
    alpha: float = 0.25,
    label: str | None = None,
    linewidth: float = 1.2,
    linestyle: str = "solid",
) -> Any:
    """Draw `region`, and return the axes; see `Region.plot`."""
    plt = pyplot()
    from matplotlib.colors import to_rgba

    names = axis_names(region.columns, region.dimension)
    shown = chosen_axes(region, columns)
    fill = {"facecolor": to_rgba(color, alpha), "edgecolor": color}
    style = {**fill, "linewidth": linewidth, "linestyle": linestyle}
    entry = {} if label is None else {"label": plain(label)}
    if len(shown) <= 2:
        ax = plt.subplots(layout="constrained")[1] if ax is None else ax
        draw = draw_intervals if len(shown) == 1 else draw_outline
        draw(ax, region, shown, LINE_STEPS if len(shown) == 1 else OUTLINE_STEPS, style | entry)
        name_axes(ax, *(names[axis] for axis in shown))
        return ax
    grid = pair_grid(ax, len(shown) - 1)
    for (column, across), (row, up) in combinations(enumerate(shown), 2):
        panel = grid[row - 1, column]
        draw_outline(panel, region, [across, up], PAIR_STEPS, style | entry)
        name_axes(panel, names[across] if row == len(grid) else None, None if column else names[up])
    return grid


def chosen_axes(region: Region, columns: Sequence[Hashable] | None) -> list[int]:
    """Return the positions of the coordinates to draw."""
    if columns is None:
        return list(range(min(region.dimension, MOST_COLUMNS)))
    names, last = region.columns or (), region.dimension - 1
    unknown = [column for column in columns if isinstance(column, str) and column not in names]
    if unknown:
        raise ValueError(f"columns has {unknown}, but the region's names are {list(names)}")
    shown = [names.index(c) if c in names else as_count(c, "a column", 0, last) for c in columns]
    if not shown or len(set(shown)) < len(shown):
        raise ValueError(f"columns must name one or more distinct coordinates, not {columns!r}")
    return shown


def pair_grid(ax: Any, side: int) -> Any:
    """Return a square array of axes: the one given, or a new one that fills `ax` or a figure."""
    if isinstance(ax, np.ndarray | list):
        if np.shape(ax) != (side, side):
            raise ValueError(f"ax must have shape {(side, side)}, but has shape {np.shape(ax)}")
        return np.asarray(ax)
    if ax is None:
        size = min(2.2 * side + 1, 12)
        slots = pyplot().figure(figsize=(size, size), layout="constrained").add_gridspec(side, side)
    else:
        ax.set_axis_off()
        slots = ax.get_subplotspec().subgridspec(side, side)
    grid = slots.subplots(sharex="col", sharey="row", squeeze=False)
    for panel in grid[np.triu_indices(side, 1)]:
        panel.set_visible(False)
    return grid


def view(region: Region, shown: list[int]) -> tuple[Floats, Floats]:
    """Return the corners of the box to draw: the region's bounds, or its cover's where infinite."""
    cover = region._cover()
    centers = np.array([center for center, _ in cover])
    radii = np.array([np.hypot.reduce(np.abs(factor), axis=1) for _, factor in cover])
    lower, upper = region.bounds()
    lower = np.where(np.isfinite(lower), lower, (centers - radii).min(axis=0))
    upper = np.where(np.isfinite(upper), upper, (centers + radii).max(axis=0))
    return lower[shown], upper[shown]


def in_shadow(region: Region, shown: list[int], points: Floats) -> Booleans:
    """Test points in some coordinates, with the rest as deep in each covering ellipsoid as can be.

    That gives the exact shadow of an ellipsoid, and for other shapes a part of the shadow.
    """
    if len(shown) == region.dimension:
        return region._contains(np.ascontiguousarray(points[:, np.argsort(shown)]))
    inside = np.zeros(len(points), dtype=bool)
    for center, factor in region._cover():
        units = row_units(factor[shown])
        lift = factor @ np.linalg.pinv(factor[shown] / units[:, None])
        inside |= region._contains(center + (points - center[shown]) / units @ lift.T)
    return inside


def row_units(factor: Floats) -> Floats:
    """Return each row's size, to divide by where units differ widely."""
    sizes = np.abs(factor).max(axis=1)
    return np.where(sizes > 0, sizes, 1.0)


def draw_intervals(
    ax: Any, region: Region, shown: list[int], steps: int, style: dict[str, Any]
) -> None:
    """Shade the stretches of one coordinate that are inside."""
    (lower,), (upper,) = view(region, shown)
    line = np.linspace(lower, upper, steps)
    inside = np.r_[False, in_shadow(region, shown, line[:, None]), False]
    for start, stop in np.flatnonzero(np.diff(inside)).reshape(-1, 2):
        ax.axvspan(line[start], line[stop - 1], **style)
        style.pop("label", None)
    if not (ax.lines or ax.collections):
        ax.set_yticks([])


def draw_outline(
    ax: Any, region: Region, shown: list[int], steps: int, style: dict[str, Any]
) -> None:
    """Fill the part of a plane that is inside, holes and islands included."""
    from contourpy import contour_generator
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    lower, upper = view(region, shown)
    center, frame = (lower + upper) / 2, np.diag(upper - lower) / 2
    cover = region._cover()
    if len(cover) == 1 and region.bounded:
        # A mesh that leans with the region resolves even a very thin one.
        leaning = np.linalg.qr(cover[0][1][shown].T).R
        if abs(np.prod(np.diag(leaning) / row_units(frame))) < 0.25:
            center, frame = cover[0][0][shown], leaning
    line = np.linspace(-1.01, 1.01, steps)
    mesh = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    inside = in_shadow(region, shown, center + mesh @ frame).reshape(steps, steps)
    contours: Any = contour_generator(line, line, inside, fill_type="OuterCode")
    corners, codes = contours.filled(0.5, 2)
    parts = [Path(center + part @ frame, code) for part, code in zip(corners, codes, strict=True)]
    ax.add_artist(PathPatch(Path.make_compound_path(*parts), **style))
    ax.update_datalim([lower, upper])
    ax.autoscale_view()
