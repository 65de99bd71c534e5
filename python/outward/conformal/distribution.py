"""Calibrated distributions, one for each predicted row."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outward._core import conformal as core
from outward._core.conformal import Regions
from outward._inputs import Booleans, Columns, Floats, Shape, as_count, as_floats, as_points, shaped
from outward._progress import progress
from outward.conformal.layout import Layout, require_finite
from outward.conformal.region import make_regions
from outward.ot.region import as_coverage

# The numbers held at once when each row takes thousands of points.
_BLOCK_NUMBERS = 1 << 21


@dataclass(frozen=True, eq=False, repr=False)
class ConformalDistribution:
    """One distribution for each predicted row; `ConformalPredictor.predict` makes them.

    Methods take one outcome a row, shape (rows, d), and give one result a row. They also take
    several a row, (rows, k, d), or one for all, (d,). `dist[i]` is one distribution: it takes any
    number of outcomes, and its results have no axis of rows. Slices, masks and lists of rows give
    smaller batches.
    """

    core: core.Distributions
    layout: Layout
    single: bool

    @property
    def dimension(self) -> int:
        """The number of outputs."""
        return self.layout.dimension

    @property
    def columns(self) -> Columns | None:
        """The names of the outputs, if they have any."""
        return self.layout.columns

    def region(self, coverage: Any = 0.9) -> Any:
        """Return each row's region that holds its outcome with at least this probability.

        A list of levels gives a `NestedRegions`, with one entry a level.
        """
        return make_regions(self, coverage)

    def p_value(self, outcomes: Any) -> Any:
        """Return the conformal p-value. An outcome is outside `region(c)` when it is <= 1 - c."""
        points, leading = self._read(outcomes)
        return shaped(self._judge(self.core.p_values, points, 0.0), leading)

    def rank(self, outcomes: Any) -> Any:
        """Return the centre-outward rank under the transport: near 0 at the centre, 1 outside."""
        return np.linalg.norm(self._targets(outcomes), axis=-1)

    def sign(self, outcomes: Any) -> Any:
        """Return the direction from the centre, as a unit vector among the shaped errors."""
        targets = self._targets(outcomes)
        lengths = np.linalg.norm(targets, axis=-1, keepdims=True)
        return targets / np.where(lengths > 0, lengths, 1.0)

    def shaped_error(self, outcomes: Any) -> Any:
        """Return the error once it is located, scaled and whitened for its row."""
        points, leading = self._read(outcomes)
        return shaped(self.core.shaped_errors(self._scores(points)), leading)

    def logpdf(self, outcomes: Any) -> Any:
        """Return the log density. Mass that is clipped to the limits is not part of it."""
        points, leading = self._read(outcomes)
        return shaped(self._log_density(points), leading)

    def pdf(self, outcomes: Any) -> Any:
        """Return the density."""
        return np.exp(self.logpdf(outcomes))

    def sample(self, size: int = 1, rng: Any = None) -> Floats:
        """Return independent draws of shape (rows, size, d), fresh unless `rng` is a seed."""
        seed = int(np.random.default_rng(rng).integers(2**63))
        with progress("Sampling"):
            return self._unbatch(self._outcomes(self.core.sample(as_count(size, "size"), seed)))

    def mean(self) -> Floats:
        """Return the means, of shape (rows, d)."""
        return self._unbatch(self._mean())

    def covariance(self) -> Floats:
        """Return the covariance matrices, of shape (rows, d, d)."""
        return self._unbatch(self._covariance())

    def quantile(self, q: Any) -> Floats:
        """Return each output's own quantile: (rows, d), or (rows, levels, d) for a list."""
        levels = as_floats(q, "q")
        if levels.ndim > 1:
            raise ValueError(f"q must be a number or a list of them, but has shape {levels.shape}")
        with progress("Finding quantiles"):
            quantiles = self._quantile([as_coverage(level, "q") for level in levels.flat])
        return self._unbatch(quantiles if levels.ndim else quantiles[:, 0])

    def expect(self, function: Callable[[Floats], Any]) -> Any:
        """Return each row's expectation of `function`, from 4,096 fixed, stratified outcomes.

        `function` takes outcomes of shape (points, d), of any rows at once, and gives one number
        or one array for each.
        """

        def average(points: Floats) -> Floats:
            flat = points.reshape(-1, self.dimension)
            values = as_floats(function(flat), "the function's result")
            if values.shape[:1] != (len(flat),):
                raise ValueError(
                    f"the function must give one result for each of {len(flat)} outcomes, but "
                    f"gave shape {values.shape}; it takes an array of shape (points, d)"
                )
            return values.reshape(points.shape[:2] + values.shape[1:]).mean(axis=1)

        return self._unbatch(self._integrate(average))

    def probability(self, event: Callable[[Floats], Any]) -> Any:
        """Return each row's probability of `event`, a function as in `expect` that gives bools."""

        def indicator(outcomes: Floats) -> Booleans:
            happens = np.asarray(event(outcomes))
            if happens.dtype != bool and not np.isin(happens, (0, 1)).all():
                raise TypeError("event must give True or False; for other values use expect")
            return happens

        return self.expect(indicator)

    def to_frame(self, quantiles: Any = (0.05, 0.5, 0.95), backend: Any = None) -> Any:
        """Return a table of each output's mean, deviation and quantiles, one row a prediction.

        It is of the library that calibration was given, or of `backend`, such as "polars".
        """
        levels = [as_coverage(level, "quantiles") for level in np.ravel(quantiles)]
        parts = {"mean": self._mean(), "std": np.sqrt(self._covariance().diagonal(0, 1, 2))}
        found = self._quantile(levels)
        parts |= {f"q{level:g}": found[:, place] for place, level in enumerate(levels)}
        return self.layout.table(parts, backend)

    def __len__(self) -> int:
        if self.single:
            raise TypeError("this is one row's distribution; it has no rows to count or index")
        return len(self.core)

    def __bool__(self) -> bool:
        return len(self.core) > 0

    def __getitem__(self, index: Any) -> ConformalDistribution:
        count = len(self)
        if isinstance(index, int | np.integer):
            if not -count <= index < count:
                raise IndexError(f"row {index} is out of range for {count} rows")
            return self._select(np.array([int(index) % count]), single=True)
        rows = np.arange(count)[index]
        if rows.ndim != 1:
            raise IndexError("index by one row, a slice, a mask or a list of rows")
        return self._select(rows, single=False)

    def __iter__(self) -> Iterator[ConformalDistribution]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        rows = "" if self.single else f"rows={len(self)}, "
        return f"ConformalDistribution({rows}outputs={list(self.columns or ()) or self.dimension})"

    def _read(self, outcomes: Any) -> tuple[Floats, Shape]:
        """Return the same number of outcomes for each row, flat, and the shape of the results."""
        points, leading = as_points(outcomes, self.dimension, "outcomes", self.columns)
        require_finite(points, "outcomes", self.columns)
        rows = len(self.core)
        if self.single or (rows == 1 and leading) or leading[:1] == (rows,):
            return points, leading
        if leading:
            raise ValueError(
                f"there are {rows} predictions and {leading[0]} outcomes; pass one outcome for "
                "each, or index one prediction to test many outcomes against it"
            )
        return np.repeat(points, rows, axis=0), (rows,)

    def _unbatch(self, results: NDArray[Any]) -> Any:
        return results[0] if self.single else results

    def _targets(self, outcomes: Any) -> Floats:
        points, leading = self._read(outcomes)
        return shaped(self.core.targets(self._scores(points)), leading)

    def _blocks(self, numbers_per_row: int) -> Generator[ConformalDistribution]:
        """Yield the rows in batches small enough to hold that many numbers for each."""
        rows, step = len(self.core), max(1, _BLOCK_NUMBERS // numbers_per_row)
        with progress("Integrating") as report:
            for first in range(0, max(rows, 1), step):
                yield self._select(np.arange(first, min(first + step, rows)), single=False)
                report(min(1, (first + step) / max(rows, 1)))

    def _integrate(self, reduce: Callable[[Floats], Floats]) -> Floats:
        """Join `reduce(integration points)`, of shape (rows, points, d), over blocks of rows."""
        blocks = self._blocks(core.INTEGRATION_POINTS * self.dimension)
        with closing(blocks):
            points = (block._outcomes(block.core.integration_points()) for block in blocks)
            return np.concatenate([reduce(part) for part in points])

    # A user's score replaces the methods below; without one, Rust does all their work.

    def _select(self, rows: NDArray[Any], single: bool) -> ConformalDistribution:
        return replace(self, core=self.core.select(rows.astype(np.uintp)), single=single)

    def _scores(self, outcomes: Floats) -> Floats:
        return outcomes

    def _outcomes(self, scores: Floats) -> Floats:
        return scores

    def _judge(self, ask: Callable[[Floats], NDArray[Any]], outcomes: Floats, beyond: Any) -> Any:
        return ask(outcomes)

    def _log_density(self, outcomes: Floats) -> Floats:
        return self.core.log_density(outcomes)

    def _mean(self) -> Floats:
        return self.core.mean()

    def _covariance(self) -> Floats:
        return self.core.covariance()

    def _quantile(self, levels: list[float]) -> Floats:
        return self.core.quantile(levels)

    def _volumes(self, regions: Regions) -> Floats:
        return regions.volumes()

    def _bounds(self, regions: Regions) -> tuple[Floats, Floats]:
        return regions.bounds()

    def _cover(self, regions: Regions) -> list[tuple[Floats, Floats]]:
        """Return ellipsoids around the first row's region."""
        (center, *_), (matrix, *_) = self.core.frames()
        common = regions.shaped()
        parts = common.cover() if common else []
        return [(center + matrix @ middle, matrix @ factor) for middle, factor in parts]
