"""Bounded regions at the level asked for, and their p-values."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from outward._core import regions as _core
from outward._inputs import Columns, Floats, as_count, as_points, shaped
from outward.ot.region import CoreRegion, as_coverage, shared

if TYPE_CHECKING:
    from outward.ot.transport import Transport


def ranking(transport: Transport, set_aside: int | None) -> _core.Ranking:
    """Return a transport's ranking, which is learned once and shared by all its levels."""
    count = None if set_aside is None else as_count(set_aside, "set_aside")
    return shared(transport, _core.Ranking, count)


def prediction_region(
    transport: Transport, coverage: float, set_aside: int | None = None
) -> PredictionRegion:
    """Build the region of `Transport.prediction_region`."""
    level = as_coverage(coverage)
    core = ranking(transport, set_aside).region(level)
    if core.coverage == 1:
        needed, n = core.rows_needed, transport.n
        remedy = "; ask for a lower level" if needed is None else f": {needed} are needed"
        if ranking(transport, 0).region(level).coverage < 1:
            remedy += ", or pass set_aside=0 to rank them all"
        warnings.warn(
            f"the region is everything, because {n} rows are too few for a coverage of "
            f"{level:.15g}{remedy}",
            stacklevel=3,
        )
    return PredictionRegion(core, transport.columns)


def p_value(transport: Transport, point: ArrayLike, set_aside: int | None = None) -> Any:
    """Compute `Transport.p_value`."""
    points, leading = as_points(point, transport.dimension, "point", transport.columns)
    return shaped(ranking(transport, set_aside).p_values(points), leading)


class PredictionRegion(CoreRegion[_core.PredictionRegion]):
    """The points whose p-value is above one minus a level, made by `Transport.prediction_region`.

    Its `coverage` is `ceil((m + 1) * level) / (m + 1)` for `m = ranked`: exact on continuous
    data, and a floor on tied data.
    """

    def __init__(self, core: _core.PredictionRegion, columns: Columns | None = None) -> None:
        super().__init__(core, core.ranking.transport.dimension, columns)

    @property
    def ranked(self) -> int:
        """The count of source rows that a point is ranked against."""
        return self._core.ranking.ranked

    @property
    def shell_weight(self) -> float:
        """The weight of a point's transport shell in its score; at zero the region is a ball."""
        return self._core.ranking.shell_weight

    def _cover(self) -> list[tuple[Floats, Floats]]:
        if self.bounded and self.coverage > 0:
            return self._core.cover()
        center, factor = _core.CellRegion(self._core.ranking.transport, []).frame()
        return [(center, 4 * factor)]

    def __reduce__(self) -> tuple[Any, ...]:
        return PredictionRegion, (self._core, self.columns)

    def _details(self) -> str:
        return f", ranked={self.ranked}, bounded={self.bounded}"
