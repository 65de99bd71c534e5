"""Laws built from reference cells, and the interface that every law shares."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from outward._core import laws
from outward._inputs import Columns, Floats, Integers, as_count, as_points, frozen, shaped
from outward.ot import law_sums as sums
from outward.ot.density import DensityRegion, as_mass
from outward.ot.law_inputs import as_labels, as_powers, as_weights, require_callable
from outward.ot.law_map import Callback, CellMap
from outward.ot.law_sums import Batch as Batch

if TYPE_CHECKING:
    from outward.ot.reference import Reference
    from outward.ot.transport import Transport

# A law keeps its fixed integration points if they have at most this many coordinates: 16 MiB.
_KEPT_VALUES = 1 << 21
# A numerical density region holds all of its points at once, with at most this many coordinates.
_REGION_VALUES = 1 << 26


class Law:
    """A mixture of reference cells, each sent through a map if one is given.

    Without a map, moments, entropy and density regions are in closed form, and
    `n_integration_points` affects only `expect`. With one, they average over that many fixed
    points in each cell.

    Args:
        reference: The partition that the cells belong to.
        weights: One probability for each of `cells`, summing to one. The default is equal.
        cells: Distinct labels. The default is all of them.
        forward: `forward(points, labels)` sends reference points of shape (rows, d), in the cells
            `labels`, to points of the same shape.
        inverse: `inverse(points, labels)` undoes `forward`. Only densities and entropy need it.
        inverse_logabsdet: The log of the absolute Jacobian determinant of `inverse`, one a row.
        transport: If given, `forward` is checked to keep each point in its source cell, and a
            density looks in that cell alone instead of trying every one.
    """

    # A subclass that overrides `_draw`, `_batches` and `_log_density` sets this to False.
    _closed_form = True
    _map: CellMap | None = None
    _columns: Columns | None = None
    _cells: Integers | None = None
    _weights: Floats | None = None
    # A law never changes, so it keeps its latest results beside the arguments that gave them.
    _kept: tuple[int, list[Batch]] | None = None
    _last_moment: tuple[list[int], int, float] | None = None
    _last_entropy: tuple[int, float] | None = None

    def __init__(
        self,
        reference: Reference,
        *,
        weights: ArrayLike | None = None,
        cells: ArrayLike | None = None,
        forward: Callback | None = None,
        inverse: Callback | None = None,
        inverse_logabsdet: Callback | None = None,
        transport: Transport | None = None,
    ) -> None:
        if not isinstance(getattr(reference, "core", None), laws.Reference):
            raise TypeError(
                f"reference must be a Reference, not {type(reference).__name__}; use "
                "transport.reference, from a fit to the default target or to a Reference"
            )
        if transport is not None and getattr(transport, "reference", None) != reference:
            raise ValueError(
                f"transport must be a Transport fitted to {reference}; use transport.reference"
            )
        self._reference, self._dimension = reference, reference.dimension
        self._cells = None if cells is None else as_labels(cells, reference.n)
        self._weights = None if weights is None else as_weights(weights)
        labels = None if self._cells is None else self._cells.astype(np.uintp)
        self._law = laws.CellLaw(reference.core, labels, self._weights)
        if forward is not None:
            self._map = CellMap(self._law, forward, inverse, inverse_logabsdet, transport)
            self._closed_form = False
        elif inverse is not None or inverse_logabsdet is not None:
            raise ValueError("inverse and inverse_logabsdet undo a map; pass forward= as well")
        if transport is not None and not self._closed_form:
            self._columns = transport.columns

    @property
    def reference(self) -> Reference:
        """The partition that the cells belong to."""
        return self._reference

    @property
    def dimension(self) -> int:
        """The count of coordinates in a point."""
        return self._dimension

    @property
    def cells(self) -> Integers:
        """The labels of the law's cells."""
        # Frozen here, because a copy of an array is writeable again.
        return frozen(np.arange(self.reference.n + 1) if self._cells is None else self._cells)

    @property
    def weights(self) -> Floats:
        """The probability of each of `cells`."""
        if self._weights is not None:
            return frozen(self._weights)
        return frozen(np.full(self._law.cell_count, 1 / self._law.cell_count))

    def sample(self, size: int = 1, rng: Any = None) -> Floats:
        """Return independent draws, with shape (size, d). `rng` is a seed or a `Generator`."""
        return self._draw(as_count(size, "size"), np.random.default_rng(rng))

    def expect(
        self, function: Callable[[Floats], Any], *, n_integration_points: int = 64, rng: Any = None
    ) -> Any:
        """Return the expectation of `function`, which maps shape (rows, d) to (rows, ...).

        It is averaged over `n_integration_points` in each cell: fixed ones, or with `rng`,
        stratified random ones that make the estimate unbiased.
        """
        require_callable(function, "function", "a batch of points")
        return sums.expect(self._nodes(n_integration_points, rng), function)

    def moment(self, powers: ArrayLike, *, n_integration_points: int = 64) -> float:
        """Return the raw moment `E[prod(X ** powers)]`, with one whole power a coordinate.

        For the whole reference it is zero if a power is odd, and otherwise, with `p = sum(powers)`,
        `Gamma(d/2) prod(Gamma((powers + 1)/2) / sqrt(pi)) / (Gamma((d + p)/2) (p + 1))`.
        """
        whole = as_powers(powers, self._dimension, self._columns)
        last = self._last_moment
        if last is None or last[0] != whole or last[1] != n_integration_points:
            if self._is_closed(n_integration_points):
                value = self._law.moment(whole)
            else:
                product = partial(sums.monomial, whole)
                value = float(self.expect(product, n_integration_points=n_integration_points))
            last = self._last_moment = (whole, n_integration_points, value)
        return last[2]

    def mean(self, *, n_integration_points: int = 64) -> Floats:
        """Return the mean, with shape (d,)."""
        if self._is_closed(n_integration_points):
            return self._closed_mean.copy()
        return sums.mean(self._nodes(n_integration_points))

    def covariance(self, *, n_integration_points: int = 64) -> Floats:
        """Return the covariance matrix, with shape (d, d)."""
        if self._is_closed(n_integration_points):
            return self._closed_covariance.copy()
        mean = self.mean(n_integration_points=n_integration_points)
        return sums.covariance(self._nodes(n_integration_points), mean)

    def logpdf(self, point: ArrayLike) -> Any:
        """Return the log density at each point; minus infinity where the law has no mass."""
        points, leading = as_points(point, self._dimension, "point", self._columns)
        return shaped(self._log_density(points), leading)

    def pdf(self, point: ArrayLike) -> Any:
        """Return the density, per unit volume, at each point."""
        return np.exp(self.logpdf(point))

    def entropy(self, *, n_integration_points: int = 64) -> float:
        """Return the differential entropy `E[-logpdf(X)]`, in nats."""
        last = self._last_entropy
        if last is None or type(n_integration_points) is not int or last[0] != n_integration_points:
            if self._is_closed(n_integration_points):
                value = self._law.entropy()
            else:
                batches = self._node_densities(n_integration_points)
                value = -float(sums.mean((logs[:, None], w) for _, logs, w in batches)[0])
            last = self._last_entropy = (int(n_integration_points), value)
        return last[1]

    def density_region(
        self, mass: float, *, n_integration_points: int | None = None
    ) -> DensityRegion:
        """Return the set of highest density that holds `mass`, with all ties at its cutoff.

        A mapped law finds the cutoff from `n_integration_points` in each cell; by default,
        enough for about 130,000 in all.
        """
        level, cells = as_mass(mass), self._law.cell_count
        most = max(1, _REGION_VALUES // (cells * self._dimension))
        if n_integration_points is None:
            n_integration_points = min(most, max(4, (1 << 17) // cells))
        if self._is_closed(n_integration_points):
            cut = self._law.density_cut(level)
        else:
            count = as_count(n_integration_points, "n_integration_points", 1, most)
            cut = sums.density_cut(self._node_densities(count), level)
        return DensityRegion(self._log_density, cut, self._dimension, self._columns)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kept"}

    def __repr__(self) -> str:
        cells = self._law.cell_count
        which = f"cell={self._law.cells()[0]}" if cells == 1 else f"n_cells={cells}"
        return f"Law({self.reference}, {which}, mapped={not self._closed_form})"

    @cached_property
    def _closed_mean(self) -> Floats:
        return self._law.mean()

    @cached_property
    def _closed_covariance(self) -> Floats:
        return self._law.covariance()

    def _draw(self, count: int, generator: np.random.Generator) -> Floats:
        points, labels = self._law.sample(count, _seed(generator))
        return points if self._map is None else self._map.push(points, labels)

    def _batches(self, per_cell: int, generator: np.random.Generator | None) -> Iterator[Batch]:
        for points, _, weights in self._labelled_batches(per_cell, generator):
            yield points, weights

    def _log_density(self, points: Floats) -> Floats:
        return self._law.log_density(points) if self._map is None else self._map.log_density(points)

    def _node_densities(self, per_cell: int) -> Iterator[tuple[Floats, Floats, Floats]]:
        """The fixed batches, each with the log density at its points."""
        if self._map is None:
            for points, weights in self._nodes(per_cell):
                yield points, self._log_density(points), weights
        else:
            for points, labels, weights in self._labelled_batches(per_cell, None):
                yield points, self._map.log_density_of_images(points, labels), weights

    def _labelled_batches(
        self, per_cell: int, generator: np.random.Generator | None
    ) -> Iterator[tuple[Floats, Integers, Floats]]:
        seed = None if generator is None else _seed(generator)
        integration = self._law.integration(per_cell, seed)
        for index in range(integration.batch_count):
            points, labels = integration.points(index)
            images = points if self._map is None else self._map.push(points, labels)
            yield images, labels, integration.weights(index)

    def _nodes(self, per_cell: int, rng: Any = None) -> Iterable[Batch]:
        """`_batches`, with fixed points kept for the next call if they are few."""
        per_cell = as_count(per_cell, "n_integration_points", 1)
        if rng is not None:
            return self._batches(per_cell, np.random.default_rng(rng))
        kept, cells = self._kept, self._law.cell_count
        if per_cell * cells * self._dimension > _KEPT_VALUES:
            return self._batches(per_cell, None)
        if kept is None or kept[0] != per_cell:
            if self._closed_form and self is not self.reference and cells > self.reference.n:
                weights = self._law.integration(per_cell, None).weights
                shared = enumerate(self.reference._nodes(per_cell))
                batches = [(points, weights(index)) for index, (points, _) in shared]
            else:
                batches = [(x.copy(order="F"), w) for x, w in self._batches(per_cell, None)]
            kept = self._kept = (per_cell, batches)
        return kept[1]

    def _is_closed(self, n_integration_points: int) -> bool:
        if type(n_integration_points) is not int or not 0 < n_integration_points < 2**63:
            as_count(n_integration_points, "n_integration_points", 1)
        return self._closed_form


def _seed(generator: np.random.Generator) -> int:
    return int(generator.integers(1 << 63))
