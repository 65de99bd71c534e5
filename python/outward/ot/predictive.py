"""The built-in predictive distribution of a transport."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outward._core import predictive
from outward._inputs import Floats, Integers, as_count, as_floats, as_points, frozen, shaped
from outward.ot.law import Batch, Law

if TYPE_CHECKING:
    from outward.ot.transport import Transport

# Integration points reach a user's function in batches of about this many coordinates: 4 MiB.
_BATCH_VALUES = 1 << 19
_MOST_POINTS = 1 << 36


class Atoms(NamedTuple):
    """The cells with no interior. Each puts its mass, `1 / (n + 1)`, on one tied score."""

    labels: Integers
    points: Floats


class PredictiveDistribution(Law):
    """A law for the next score, with mass exactly `1 / (n + 1)` in every cell of a transport.

    It is what `transport.predictive_distribution()` returns. Within a cell, mass follows a smooth
    density fitted to the scores; unbounded cells have power tails with four finite moments.

    By default, averages take enough points in each cell for 65,536 in all.
    """

    _closed_form = False

    def __init__(self, transport: Transport) -> None:
        self._core = predictive.Predictive(transport.core)
        assert transport.reference is not None
        super().__init__(transport.reference, transport=transport)

    @cached_property
    def atoms(self) -> Atoms:
        """The cells that tied scores leave with no interior, and the point that each one is."""
        labels, points = self._core.atoms()
        return Atoms(frozen(np.array(labels, dtype=np.int64)), frozen(points))

    def logpdf(self, point: ArrayLike) -> Any:
        """Return the log density of what `sample` draws, leaving out any `atoms`."""
        points, leading = as_points(point, self._dimension, "point", self._columns)
        return shaped(self._core.log_density(points), leading)

    def quantile(self, q: ArrayLike) -> Floats:
        """Return each coordinate's own quantiles, with shape `(*q.shape, d)`.

        They are exact for one coordinate. Otherwise they come from the fixed integration points,
        so a level nearer than about 0.0001 to 0 or 1 is poorly resolved.
        """
        levels = as_floats(q, "q")
        return self._core.quantile(levels.ravel()).reshape(*levels.shape, self._dimension)

    def cdf(self, point: ArrayLike) -> Any:
        """Return the probability of a score at or below each point. One coordinate only."""
        points, leading = as_points(point, self._dimension, "point", self._columns)
        return shaped(self._core.cdf(points.ravel()), leading)

    def ppf(self, q: ArrayLike) -> Any:
        """Return the inverse of `cdf`, with the shape of `q`. One coordinate only."""
        levels = as_floats(q, "q")
        return shaped(self._core.ppf(levels.ravel()), levels.shape)

    def mean(self, *, n_integration_points: int | None = None) -> Floats:
        """Return the mean, with shape (d,). The default is exact for one coordinate."""
        if n_integration_points is None:
            return self._core.mean()
        return super().mean(n_integration_points=n_integration_points)

    def covariance(self, *, n_integration_points: int | None = None) -> Floats:
        """Return the covariance, with shape (d, d). The default is exact for one coordinate."""
        if n_integration_points is None:
            return self._core.covariance()
        return super().covariance(n_integration_points=n_integration_points)

    def expect(
        self,
        function: Callable[[Floats], Any],
        *,
        n_integration_points: int | None = None,
        rng: Any = None,
    ) -> Any:
        """Return the expectation of `function`, which maps shape (rows, d) to (rows, ...).

        It is averaged over `n_integration_points` in each cell: fixed ones, or with `rng`,
        stratified random ones that make the estimate unbiased.
        """
        per_cell = self._per_cell(n_integration_points)
        return super().expect(function, n_integration_points=per_cell, rng=rng)

    def moment(self, powers: ArrayLike, *, n_integration_points: int | None = None) -> float:
        """Return the raw moment `E[prod(X ** powers)]`. Those of order 6 and up do not exist."""
        return super().moment(powers, n_integration_points=self._per_cell(n_integration_points))

    def entropy(self, *, n_integration_points: int | None = None) -> float:
        """Return the differential entropy in nats: minus infinity if there are `atoms`."""
        per_cell = self._per_cell(n_integration_points)
        return -np.inf if len(self.atoms.labels) else super().entropy(n_integration_points=per_cell)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "atoms"}

    def __repr__(self) -> str:
        columns = "" if self._columns is None else f", columns={list(self._columns)}"
        return f"PredictiveDistribution(n={self.reference.n}, dimension={self._dimension}{columns})"

    def _per_cell(self, asked: int | None) -> int:
        return (
            self._core.points_per_cell
            if asked is None
            else as_count(asked, "n_integration_points", 1)
        )

    def _draw(self, count: int, generator: np.random.Generator) -> Floats:
        return self._core.sample(count, int(generator.integers(1 << 63)))

    def _batches(self, per_cell: int, generator: np.random.Generator | None) -> Iterator[Batch]:
        seed = None if generator is None else int(generator.integers(1 << 63))
        total = as_count(
            per_cell * (self.reference.n + 1), "the count of integration points", 1, _MOST_POINTS
        )
        step = _BATCH_VALUES // self._dimension
        for start in range(0, total, step):
            points = self._core.stratified(per_cell, start, min(start + step, total), seed)
            yield points, np.array([1 / total])

    def _log_density(self, points: Floats) -> Floats:
        """Infinite at the atoms, so that a density region takes them in first."""
        logs = self._core.log_density(points)
        if len(self.atoms.labels):
            logs[np.isin(_keys(points), _keys(self.atoms.points))] = np.inf
        return logs


def _keys(points: Floats) -> NDArray[np.void]:
    """Each row as one comparable value. Adding zero makes the two zeros equal."""
    rows = np.ascontiguousarray(points + 0.0)
    return rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
