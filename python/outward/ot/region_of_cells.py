"""Regions made of whole cells."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from outward._core import regions as _core
from outward._inputs import Columns, Floats, Integers, frozen
from outward.ot.region import CoreRegion, as_coverage, shared

if TYPE_CHECKING:
    from outward.ot.transport import Transport

#: The most numbers in the tables of `halfspaces`: 2 GiB of doubles.
MAX_TABLE = 1 << 28


def quantile_region(
    transport: Transport, coverage: float, randomized: bool = False, rng: Any = None
) -> QuantileRegion:
    """Build the region of `Transport.quantile_region`."""
    level, quantiles = as_coverage(coverage), shared(transport, _core.Quantiles)
    if randomized:
        core = quantiles.randomized_region(level, np.random.default_rng(rng).random)
    elif rng is None:
        core = quantiles.region(level)
    else:
        raise ValueError("rng has no effect on a deterministic region; pass randomized=True too")
    return QuantileRegion(core, transport.columns, bool(randomized))


def region(transport: Transport, reference_set: Callable[[Floats], ArrayLike]) -> CellRegion:
    """Build the region of `Transport.region`."""
    wanted = f"reference_set must be a function that gives {transport.n + 1} booleans, one a target"
    if not callable(reference_set):
        raise TypeError(f"{wanted}; for a level, use prediction_region or quantile_region")
    chosen = np.asarray(reference_set(transport.targets))
    if chosen.dtype != bool:
        raise TypeError(f"{wanted}, but it gave {chosen.dtype}")
    if chosen.shape not in ((transport.n + 1,), (transport.n + 1, 1)):
        raise ValueError(f"{wanted}, but it gave shape {chosen.shape}")
    core = _core.CellRegion(transport.core, np.flatnonzero(chosen).tolist())
    return CellRegion(core, transport.columns)


class CellRegion(CoreRegion[_core.CellRegion]):
    """A union of closed cells, made by `Transport.region`.

    A point is inside when any of its optimal labels is among `labels`. Its `coverage` is their
    share of all labels: exact on continuous data, and a floor on tied data.
    """

    def __init__(self, core: _core.CellRegion, columns: Columns | None = None) -> None:
        super().__init__(core, core.transport.dimension, columns)

    @cached_property
    def labels(self) -> Integers:
        """The labels of the cells, ascending."""
        return frozen(self._core.labels())

    def halfspaces(self) -> list[tuple[Floats, Floats]]:
        """Return `(A, b)` for each of `labels`, with that closed cell equal to `A @ z <= b`.

        Each has a row for every other label; `Transport.cell` gives only the rows that matter.
        """
        transport = self._core.transport
        size = len(self.labels) * transport.n * (self.dimension + 1)
        if size > MAX_TABLE:
            raise ValueError(
                f"the halfspace tables would hold {size} numbers, past the limit of {MAX_TABLE}; "
                "take them a label at a time from Transport.halfspaces or Transport.cell"
            )
        return [transport.halfspaces(label) for label in self.labels.tolist()]

    def _cover(self) -> list[tuple[Floats, Floats]]:
        center, factor = self._core.frame()
        return [(center, (3 + np.sqrt(self.dimension)) * factor)]

    def __reduce__(self) -> tuple[Any, ...]:
        return CellRegion, (self._core, self.columns)

    def _details(self) -> str:
        return f", cells={len(self.labels)} of {self._core.transport.n + 1}"


class QuantileRegion(CellRegion):
    """The cells whose centres are nearest the origin, made by `Transport.quantile_region`."""

    def __init__(
        self, core: _core.CellRegion, columns: Columns | None = None, randomized: bool = False
    ) -> None:
        super().__init__(core, columns)
        self._randomized = randomized

    @property
    def radius(self) -> float:
        """The largest norm of an included centre; zero if there is none."""
        return self._core.radius()

    @property
    def randomized(self) -> bool:
        """Whether the outermost cells entered by chance, and `coverage` averages over that."""
        return self._randomized

    def __reduce__(self) -> tuple[Any, ...]:
        return QuantileRegion, (self._core, self.columns, self._randomized)

    def _details(self) -> str:
        return f", radius={self.radius:.6g}{super()._details()}"
