"""The fitted transport and its queries."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from outward._core import transport as _core
from outward._inputs import (
    Columns,
    Floats,
    Integers,
    Shape,
    as_count,
    as_matrix,
    as_points,
    column_names,
    frozen,
    shaped,
)
from outward.ot import law_of_transport, region_of_cells, region_prediction
from outward.ot.cell import Cell, cell, cells
from outward.ot.law import Law
from outward.ot.law_map import Callback
from outward.ot.predictive import PredictiveDistribution
from outward.ot.reference import Reference
from outward.ot.region_of_cells import CellRegion, QuantileRegion
from outward.ot.region_prediction import PredictionRegion
from outward.ot.smooth import SmoothMap


def fit(source: ArrayLike, target: Reference | ArrayLike | None = None) -> Transport:
    """Fit the exact transport of `source`, together with any one more point, to `n + 1` targets.

    A candidate `z` joins the source as its last row, and the rows are matched one to one with the
    targets at the least total squared distance. One fit answers this for every `z`.

    Args:
        source: Shape (n, d), or (n,) for one coordinate. If it is a table, later tables are
            matched to it by column name.
        target: A `Reference`, or an array of shape (n + 1, d). The default is `Reference(n, d)`.

    Raises:
        ValueError: The input is not finite, or the result cannot be certified exact.
    """
    columns = column_names(source)
    points = as_matrix(source, "source")
    if target is None or isinstance(target, Reference):
        return Transport(_core.fit(points, None if target is None else target.core, None), columns)
    return Transport(_core.fit(points, None, as_matrix(target, "target", columns)), columns)


class Transport:
    """An exact transport, made by `fit`. It never changes, so threads can share it.

    Each query takes one point of shape (d,) or a batch of shape (..., d), and its result has the
    same leading axes. With d = 1, a number is one point and a flat array is a batch.
    """

    def __init__(self, core: _core.Transport, columns: Columns | None = None) -> None:
        if not isinstance(core, _core.Transport):
            raise TypeError("make a Transport with outward.ot.fit(source)")
        self._core = core
        self._columns = columns
        self._dimension = core.dimension

    @property
    def core(self) -> _core.Transport:
        """The extension's object."""
        return self._core

    @property
    def columns(self) -> Columns | None:
        """The source's column names, if it was a table."""
        return self._columns

    @property
    def n(self) -> int:
        """The count of source points. Labels run from 0 to `n`."""
        return self._core.n

    @property
    def dimension(self) -> int:
        """The count of coordinates in a point."""
        return self._dimension

    @property
    def reference(self) -> Reference | None:
        """The reference whose centres are the targets; None for an array of targets."""
        return self._reference if self._core.has_reference else None

    @property
    def source(self) -> Floats:
        """The source points, with shape (n, d)."""
        return self._source

    @property
    def targets(self) -> Floats:
        """The target of each label, with shape (n + 1, d)."""
        return self._targets

    @property
    def phi(self) -> Floats:
        """The offsets in `potential(z) = max(targets @ z - phi)`, in the source's units."""
        return self._phi

    def __call__(self, point: ArrayLike) -> Any:
        """Return the target that each point is sent to."""
        return self._by_label(self._targets, point)

    def label(self, point: ArrayLike) -> Any:
        """Return the index of each point's target; of several optimal ones, the smallest."""
        labels, leading = self._labels(point)
        return shaped(labels, leading)

    def rank(self, point: ArrayLike) -> Any:
        """Return the norm of each point's target, from 0 at the centre to 1."""
        return self._by_label(self._reference.ranks, point)

    def sign(self, point: ArrayLike) -> Any:
        """Return the unit direction of each point's target; zero for a target at the origin."""
        return self._by_label(self._reference.signs, point)

    def assignment(self, point: ArrayLike) -> Any:
        """Return the label of every source row, and last of the point, when that point joins."""
        labels, leading = self._labels(point)
        return shaped(self._core.assignments(labels), leading)

    def potential(self, point: ArrayLike) -> Any:
        """Return the convex potential `max(targets @ z - phi)` at each point."""
        points, leading = self._points(point)
        return shaped(self._core.evaluate(points)[1], leading)

    def evaluate(self, point: ArrayLike) -> dict[str, Any]:
        """Return `label`, `target`, `rank`, `sign` and `potential` from one search.

        With an array of targets there is no `rank` or `sign`.
        """
        points, leading = self._points(point)
        labels, values = self._core.evaluate(points)
        tables = {"target": self._targets}
        if self._core.has_reference:
            tables |= {"rank": self._reference.ranks, "sign": self._reference.signs}
        looked_up = {name: table.take(labels, axis=0) for name, table in tables.items()}
        results = {"label": labels, **looked_up, "potential": values}
        return {name: shaped(result, leading) for name, result in results.items()}

    def halfspaces(self, label: int) -> tuple[Floats, Floats]:
        """Return `A` and `b` with the closed cell equal to `A @ z <= b`: a row a rival label."""
        return self._core.halfspaces(as_count(label, "label"))

    def cell(self, label: int) -> Cell:
        """Return the points that take a label, as a polyhedron with no redundant facet."""
        return cell(self, label)

    def cells(self) -> list[Cell]:
        """Return every cell, by label; far faster than one at a time."""
        return cells(self)

    def prediction_region(
        self, coverage: float = 0.9, *, set_aside: int | None = None
    ) -> PredictionRegion:
        """Return a bounded region that holds the next point with probability at least `coverage`.

        Regions are deterministic and nested. With too few rows for the level, the region is
        everything and a warning says how many are needed.

        Args:
            coverage: The level, between 0 and 1.
            set_aside: How many rows shape the region instead of being ranked against. The default
                is about a fifth, or none when rows are few.
        """
        return region_prediction.prediction_region(self, coverage, set_aside)

    def p_value(self, point: ArrayLike, *, set_aside: int | None = None) -> Any:
        """Return each point's conformal p-value.

        A point is outside `prediction_region(c)` exactly when its p-value is at most `1 - c`.
        """
        return region_prediction.p_value(self, point, set_aside)

    def quantile_region(
        self, coverage: float, *, randomized: bool = False, rng: Any = None
    ) -> QuantileRegion:
        """Return the cells with the smallest ranks that together reach `coverage`.

        Cells of equal rank enter together, so the region may cover more than asked, and it may be
        unbounded; `prediction_region` has neither fault. With `randomized=True` the outermost
        cells enter by chance, drawn from `rng`, so that the level is met exactly on average.
        """
        return region_of_cells.quantile_region(self, coverage, randomized, rng)

    def region(self, reference_set: Callable[[Floats], ArrayLike]) -> CellRegion:
        """Return the cells chosen by `reference_set(targets)`, which gives a boolean a target."""
        return region_of_cells.region(self, reference_set)

    def reference_distribution(self, point: ArrayLike) -> Law:
        """Return the reference law within the reference cell that one point is sent to."""
        return law_of_transport.reference_distribution(self, point)

    def predictive_distribution(
        self,
        map_from_reference: Callback | None = None,
        *,
        inverse: Callback | None = None,
        inverse_logabsdet: Callback | None = None,
    ) -> Law:
        """Return a law for the next point, with mass `1 / (n + 1)` in every cell.

        With no argument this is the built-in `PredictiveDistribution`. Otherwise each callback
        takes `(points, labels)` in large batches.

        Args:
            map_from_reference: Sends points of each reference cell into the cell of that label.
            inverse: Its inverse, needed for densities.
            inverse_logabsdet: The log absolute determinant of the inverse's Jacobian.
        """
        if map_from_reference is not None:
            return law_of_transport.mapped_distribution(
                self, map_from_reference, inverse, inverse_logabsdet
            )
        if inverse is not None or inverse_logabsdet is not None:
            raise ValueError("an inverse needs the map it inverts; pass map_from_reference too")
        return PredictiveDistribution(self)

    def smooth(self, temperature: float | None = None) -> SmoothMap:
        """Return the map that blends targets by a softmax, in place of choosing one.

        `temperature` is in the units of the potential; the default scales with the source.
        """
        return SmoothMap(self, temperature)

    def plot(self, ax: Any = None, coverage: ArrayLike = (0.5, 0.8, 0.95)) -> Any:
        """Draw the cells and nested prediction regions with matplotlib, and return the axes."""
        from outward.plots.transport import plot_transport

        return plot_transport(self, ax, coverage)

    def __reduce__(self) -> tuple[Any, ...]:
        return Transport, (self._core, self._columns)

    def __repr__(self) -> str:
        targets = "reference" if self._core.has_reference else "custom"
        names = "" if self._columns is None else f", columns={list(self._columns)}"
        return f"Transport(n={self.n}, dimension={self.dimension}, targets={targets}{names})"

    @cached_property
    def _reference(self) -> Reference:
        return Reference.from_core(self._core.reference())

    @cached_property
    def _source(self) -> Floats:
        return frozen(self._core.source())

    @cached_property
    def _targets(self) -> Floats:
        return frozen(self._core.targets())

    @cached_property
    def _phi(self) -> Floats:
        return frozen(self._core.phi())

    def _points(self, point: ArrayLike) -> tuple[Floats, Shape]:
        return as_points(point, self._dimension, "point", self._columns)

    def _labels(self, point: ArrayLike) -> tuple[Integers, Shape]:
        points, leading = self._points(point)
        return self._core.labels(points), leading

    def _by_label(self, table: Floats, point: ArrayLike) -> Any:
        labels, leading = self._labels(point)
        return shaped(table.take(labels, axis=0), leading)
