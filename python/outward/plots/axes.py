"""Axes and their labels."""

from typing import Any

from outward._inputs import Columns


def pyplot() -> Any:
    """Import matplotlib, or say how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install 'outward[plot]'") from error
    return plt


def axis_names(columns: Columns | None, dimension: int) -> list[str]:
    """Return a name for each coordinate."""
    return [f"z[{axis}]" for axis in range(dimension)] if columns is None else [*map(str, columns)]


def name_axes(ax: Any, across: str | None, up: str | None = None) -> None:
    """Label the axes that have no label yet; a name is never read as mathematics."""
    if across is not None and not ax.get_xlabel():
        ax.set_xlabel(across, parse_math=False)
    if up is not None and not ax.get_ylabel():
        ax.set_ylabel(up, parse_math=False)


def plain(label: object) -> str:
    """Return a legend entry that is never read as mathematics."""
    return str(label).replace("$", r"\$")
