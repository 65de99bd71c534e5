"""The geometry of one cell."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from outward._core import regions as _core
from outward._inputs import Floats, Integers, as_count, frozen
from outward.ot.region import shared
from outward.ot.region_of_cells import CellRegion

if TYPE_CHECKING:
    from outward.ot.transport import Transport


def cell(transport: Transport, label: int) -> Cell:
    """Build the cell of `Transport.cell`."""
    return Cell(transport, shared(transport, _core.Diagram).cell(as_count(label, "label")))


def cells(transport: Transport) -> list[Cell]:
    """Build the cells of `Transport.cells`."""
    return [Cell(transport, core) for core in shared(transport, _core.Diagram).cells()]


class Facet(NamedTuple):
    """The inequality `normal @ z <= limit`, beyond which `neighbour` is the better label."""

    normal: Floats
    limit: float
    neighbour: int


class Cell:
    """The closed polyhedron of points at which one label is optimal, made by `Transport.cell`."""

    def __init__(self, transport: Transport, core: _core.Cell) -> None:
        self._transport = transport
        self._core = core

    @property
    def label(self) -> int:
        """The label that is optimal throughout the cell."""
        return self._core.label

    @property
    def bounded(self) -> bool:
        """Whether some box holds the cell: whether its target is inside the hull of all targets."""
        return self._core.bounded

    @property
    def has_interior(self) -> bool:
        """Whether the cell is more than flat. Tied scores leave cells that are not."""
        return self._core.has_interior

    @property
    def interior_point(self) -> Floats | None:
        """A point well inside the cell; None if it has no interior."""
        return self._core.interior_point() if self.has_interior else None

    @cached_property
    def neighbours(self) -> Integers:
        """The label across each facet, ascending."""
        return frozen(self._core.neighbours())

    @property
    def facets(self) -> list[Facet]:
        """The inequalities that define the cell. If it has an interior, none can be left out."""
        normals, limits = self.halfspaces()
        return list(map(Facet, normals, limits.tolist(), self.neighbours.tolist(), strict=True))

    @property
    def vertices(self) -> Floats:
        """The vertices, a row each, for d <= 3; anticlockwise for d = 2."""
        self._need_few_dimensions("vertices")
        return self._core.vertices()

    @property
    def rays(self) -> Floats:
        """The unit directions of the unbounded edges, a row each, for d <= 3.

        When the targets lie in a hyperplane, cells hold whole lines and have no vertices or rays.
        """
        self._need_few_dimensions("rays")
        return self._core.rays()

    def halfspaces(self) -> tuple[Floats, Floats]:
        """Return the facets as `A` and `b`, with the cell equal to `A @ z <= b`."""
        return self._core.halfspaces(self._transport.core)

    def volume(self) -> float:
        """Return the volume: zero if flat, infinite if unbounded, and otherwise exact for d <= 3.

        Above that it is the estimate of `region().volume()`.
        """
        exact = self._core.volume()
        return self.region().volume() if exact is None else exact

    def region(self) -> CellRegion:
        """Return the cell as a region, with `contains`, `bounds` and `plot`."""
        core = _core.CellRegion(self._transport.core, [self.label])
        return CellRegion(core, self._transport.columns)

    def _need_few_dimensions(self, what: str) -> None:
        if self._transport.dimension > 3:
            raise ValueError(
                f"a cell has {what} only for d <= 3, but d is {self._transport.dimension}; "
                "use its facets"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return cell, (self._transport, self.label)

    def __repr__(self) -> str:
        flat = "" if self.has_interior else ", has_interior=False"
        facets = len(self.neighbours)
        return f"Cell(label={self.label}, facets={facets}, bounded={self.bounded}{flat})"
