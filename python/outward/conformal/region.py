"""Prediction regions around predictions: a batch, one row, and several levels."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from outward._core import conformal as core
from outward._inputs import Booleans, Columns, Floats, as_floats, shaped
from outward._progress import progress
from outward.ot.region import Region, as_coverage

if TYPE_CHECKING:
    from outward.conformal.distribution import ConformalDistribution

_MOST_DRAWN = 6


def make_regions(distribution: ConformalDistribution, coverage: Any) -> Any:
    """Return the regions at one level or at several, and warn of groups too small for them."""
    levels = as_floats(coverage, "coverage")
    if levels.ndim > 1 or levels.size == 0:
        raise ValueError(f"coverage must be a level or a list of levels, not {coverage!r}")
    batches = [ConformalRegions.at(distribution, as_coverage(level)) for level in levels.flat]
    for batch in batches:
        _warn_of_few_rows(batch)
    regions = [ConformalRegion(batch) if distribution.single else batch for batch in batches]
    return NestedRegions(regions) if levels.ndim else regions[0]


@dataclass(frozen=True, eq=False, repr=False)
class ConformalRegions:
    """One region for each predicted row; `ConformalDistribution.region` makes them.

    `regions[i]` is one `ConformalRegion`. Slices, masks and lists of rows give smaller batches.
    """

    distribution: ConformalDistribution
    #: The coverage that was asked for.
    level: float
    core: core.Regions

    @classmethod
    def at(cls, distribution: ConformalDistribution, level: float) -> ConformalRegions:
        return cls(distribution, level, distribution.core.region(level))

    @property
    def coverage(self) -> float:
        """The guaranteed coverage: the level rounded up to a whole rank; the least of any group."""
        return min((coverage for _, coverage, _ in self.core.levels()), default=self.level)

    @property
    def bounded(self) -> bool:
        """Whether every row's region is bounded."""
        if all(coverage < 1 for _, coverage, _ in self.core.levels()):
            return True
        return bool(np.isfinite(self.distribution.layout.limits or np.inf).all())

    @property
    def columns(self) -> Columns | None:
        """The names of the outputs, if they have any."""
        return self.distribution.columns

    def contains(self, outcomes: Any) -> Any:
        """Return whether each row's outcome is in its region; shapes are as for `p_value`."""
        points, leading = self.distribution._read(outcomes)
        return shaped(self.distribution._judge(self.core.contains, points, False), leading)

    def select(self, candidates: Any) -> list[Any]:
        """Return, for each row, the candidates inside its region; a table stays a table.

        The candidates are the same for all rows, (k, d), or each row's own, (rows, k, d).
        """
        if np.ndim(candidates) < 3:
            return [region.select(candidates) for region in self]
        candidates = as_floats(candidates, "candidates")
        return [own[kept] for own, kept in zip(candidates, self.contains(candidates), strict=True)]

    def volume(self) -> Floats:
        """Return each region's volume, in the product of the outputs' units, to about 1%."""
        with progress("Measuring regions"):
            return self.distribution._volumes(self.core)

    def bounds(self) -> tuple[Floats, Floats]:
        """Return the lower and upper corners, each (rows, d), of boxes that hold the regions."""
        return self.distribution._bounds(self.core)

    def to_frame(self, backend: Any = None) -> Any:
        """Return a table of each output's bounds and of the volume, one row a prediction.

        It is of the library that calibration was given, or of `backend`, such as "polars".
        """
        lower, upper = self.bounds()
        parts = {"lower": lower, "upper": upper, "volume": self.volume()}
        return self.distribution.layout.table(parts, backend)

    def plot(
        self, ax: Any = None, *, columns: Sequence[Hashable] | None = None, **style: Any
    ) -> Any:
        """Draw the first six rows' regions together, as `ConformalRegion.plot` draws one."""
        for row in range(min(len(self), _MOST_DRAWN)):
            own = {"color": f"C{row}", "label": f"row {row} of {len(self)}"}
            ax = self[row].plot(ax, columns=columns, **own | style)
        return ax

    def __len__(self) -> int:
        return len(self.distribution)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.at(self.distribution[index], self.level)
        return ConformalRegion(chosen) if chosen.distribution.single else chosen

    def __iter__(self) -> Iterator[ConformalRegion]:
        return (self[row] for row in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.at, (self.distribution, self.level)

    def __repr__(self) -> str:
        outputs = list(self.columns or ()) or self.distribution.dimension
        return (
            f"ConformalRegions(rows={len(self)}, coverage={self.coverage:.6g}, outputs={outputs})"
        )


class ConformalRegion(Region):
    """One row's region, with the interface that every kind of region shares."""

    def __init__(self, batch: ConformalRegions) -> None:
        self._batch = batch

    @property
    def dimension(self) -> int:
        return self._batch.distribution.dimension

    @property
    def coverage(self) -> float:
        return self._batch.coverage

    @property
    def bounded(self) -> bool:
        return self._batch.bounded

    @property
    def columns(self) -> Columns | None:
        return self._batch.columns

    def _contains(self, points: Floats) -> Booleans:
        return self._batch.contains(points)

    def _volume(self) -> tuple[float, float]:
        volume = float(self._batch.volume()[0])
        common = self._batch.core.shaped()
        whole, error = common.volume() if common and self.coverage < 1 else (0.0, 0.0)
        return volume, volume * error / whole if whole > 0 else 0.0

    def _bounds(self) -> tuple[Floats, Floats]:
        lower, upper = self._batch.bounds()
        return lower[0], upper[0]

    def _cover(self) -> list[tuple[Floats, Floats]]:
        cover = self._batch.distribution._cover(self._batch.core) if self.coverage < 1 else []
        return cover or super()._cover()


class NestedRegions(tuple[Any, ...]):
    """The regions at several levels, in the order asked for. A higher level holds a lower one.

    It is a tuple, and its methods stack those of its entries along a first axis of levels.
    """

    __slots__ = ()

    @property
    def coverage(self) -> Floats:
        """Each level's guaranteed coverage."""
        return np.array([region.coverage for region in self])

    def contains(self, outcomes: Any) -> Booleans:
        """Return each level's `contains`."""
        return np.array([region.contains(outcomes) for region in self])

    def volume(self) -> Floats:
        """Return each level's `volume`."""
        return np.array([region.volume() for region in self])

    def bounds(self) -> tuple[Floats, Floats]:
        """Return each level's lower corners, and each level's upper corners."""
        lower, upper = zip(*(region.bounds() for region in self), strict=True)
        return np.array(lower), np.array(upper)

    def plot(
        self, ax: Any = None, *, columns: Sequence[Hashable] | None = None, **style: Any
    ) -> Any:
        """Draw all levels together, the widest first."""
        for region in sorted(self, key=lambda region: -region.coverage):
            ax = region.plot(ax, columns=columns, **style)
        return ax


def _warn_of_few_rows(regions: ConformalRegions) -> None:
    short = [(group, needed) for group, level, needed in regions.core.levels() if level == 1]
    if not short:
        return
    labels, subject = regions.distribution.layout.groups, "calibration"
    if labels is not None:
        names = ", ".join(repr(labels[group]) for group, _ in short[:10])
        subject = f"the group {names}" if len(short) == 1 else f"each of the groups {names}"
        subject += f" and {len(short) - 10} more" * (len(short) > 10)
    remedy = (
        f"it takes {short[0][1]} ranked rows. Add rows, lower share=, or ask for less"
        if short[0][1]
        else "ask for a coverage below 1"
    )
    # The warning points at the first caller outside this package.
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("outward."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(
        f"{subject} has too few rows for coverage {regions.level:g}, so the region is everything: "
        + remedy,
        stacklevel=depth,
    )
