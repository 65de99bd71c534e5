"""The smooth map of a transport."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from outward._core import laws
from outward._inputs import Floats, as_count, as_number, as_points, shaped
from outward.ot.density import DensityRegion, as_mass
from outward.ot.law import Law
from outward.ot.law_of_transport import one_point, reference_of
from outward.ot.law_sums import Batch

if TYPE_CHECKING:
    from outward.ot.transport import Transport


class SmoothMap:
    """A softmax blend of a transport's targets, made by `Transport.smooth`.

    With targets `m`, the weights at `z` are `w = softmax((m @ z - phi) / temperature)` and the map
    is `w @ m`. Each query takes one point of shape (d,) or a batch of shape (..., d).
    """

    def __init__(self, transport: Transport, temperature: float | None = None) -> None:
        if temperature is not None:
            temperature = as_number(temperature, "temperature")
        self._transport = transport
        self._core = laws.SmoothMap(transport.core, temperature)

    @property
    def core(self) -> laws.SmoothMap:
        """The extension's object."""
        return self._core

    @property
    def transport(self) -> Transport:
        """The transport that is smoothed."""
        return self._transport

    @property
    def temperature(self) -> float:
        """The temperature, in the units of the potential."""
        return self._core.temperature

    @property
    def dimension(self) -> int:
        """The count of coordinates in a point."""
        return self._transport.dimension

    def __call__(self, point: ArrayLike) -> Any:
        """Return the weighted mean of the targets: the gradient of `potential`."""
        return self._apply(self._core.map, point)

    def potential(self, point: ArrayLike) -> Any:
        """Return `temperature * logsumexp((m @ z - phi) / temperature)`."""
        return self._apply(self._core.potential, point)

    def jacobian(self, point: ArrayLike) -> Any:
        """Return the weighted covariance of the targets over the temperature, shape (..., d, d)."""
        return self._apply(self._core.jacobian, point)

    def map_jacobian(self, point: ArrayLike) -> tuple[Any, Any]:
        """Return the map and its Jacobian, from one pass over the targets."""
        points, leading = as_points(point, self.dimension, "point", self._transport.columns)
        images, jacobians = self._core.map_jacobian(points)
        return shaped(images, leading), shaped(jacobians, leading)

    def inverse(self, target: ArrayLike, *, candidate: ArrayLike | None = None) -> Any:
        """Return the point that the map sends to each target, to 1e-9 or better.

        A target must lie strictly inside the convex hull of the transport's targets.

        With a `candidate`, return instead the mean of the source points and the candidate, `x`,
        under `softmax((x @ target - transport.potential(x)) / temperature)`. That is defined for
        every target, but does not undo the map.
        """
        targets, leading = as_points(target, self.dimension, "target", self._transport.columns)
        return shaped(self._pull(targets, self._candidate(candidate)), leading)

    def pullback(self, law: Law, *, candidate: ArrayLike | None = None) -> Law:
        """Return the law of `inverse(U, candidate=candidate)`, with `U` drawn from `law`.

        Without a candidate, `law` must lie strictly inside the targets' hull, which the whole
        reference does not; the result then has a density.
        """
        if not isinstance(law, Law):
            raise TypeError(f"law must be a Law or a Reference, not {type(law).__name__}")
        if law.dimension != self.dimension:
            raise ValueError(f"law has dimension {law.dimension}, but the map has {self.dimension}")
        if candidate is None and law._closed_form:
            self._core.check_support(law._law)
        elif candidate is None:
            self._core.inverse(law.sample(256, rng=0))
        return Pullback(self, law, self._candidate(candidate))

    def reference_distribution(self, point: ArrayLike) -> Law:
        """Return the mixture of reference cells with the weights at one point."""
        reference = reference_of(self._transport)
        weights = self._core.weights(one_point(self._transport, point, "point")[0])
        return Law(reference, weights=weights)

    def log_density(self, point: ArrayLike) -> Any:
        """Return the log of `density`, which stays finite far from the data."""
        return self._apply(self._core.log_density, point)

    def density(self, point: ArrayLike) -> Any:
        """Return `reference.pdf(map(z)) * det(jacobian(z))`.

        It integrates to the reference mass of the targets' hull, which is less than one.
        """
        return np.exp(self.log_density(point))

    def density_region(
        self, mass: float, *, n_integration_points: int | None = None
    ) -> DensityRegion:
        """Return the set of highest `density` that holds `mass`, with no normalisation.

        The cutoff is found from `n_integration_points` in each reference cell; by default, from
        16,384 in all. A mass above the density's total is an error.
        """
        if n_integration_points is not None:
            n_integration_points = as_count(n_integration_points, "n_integration_points", 1)
        cut = self._core.density_cut(as_mass(mass), n_integration_points)
        return DensityRegion(self.log_density, cut, self.dimension, self._transport.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return SmoothMap, (self._transport, self.temperature)

    def __repr__(self) -> str:
        return (
            f"SmoothMap(n={self._transport.n}, dimension={self.dimension}, "
            f"temperature={self.temperature:.6g})"
        )

    def _apply(self, call: Callable[[Floats], Floats], point: ArrayLike) -> Any:
        points, leading = as_points(point, self.dimension, "point", self._transport.columns)
        return shaped(call(points), leading)

    def _candidate(self, candidate: ArrayLike | None) -> Floats | None:
        if candidate is None:
            return None
        return one_point(self._transport, candidate, "candidate")[0].copy()

    def _pull(self, targets: Floats, candidate: Floats | None) -> Floats:
        if candidate is None:
            return self._core.inverse(targets)
        return self._core.blend_source(targets, candidate)


class Pullback(Law):
    """A law on the targets' side, carried to source space by `SmoothMap.pullback`."""

    _closed_form = False

    def __init__(self, smooth: SmoothMap, law: Law, candidate: Floats | None) -> None:
        super().__init__(law.reference, weights=law._weights, cells=law._cells)
        self._smooth, self._pulled, self._candidate = smooth, law, candidate
        self._columns = smooth.transport.columns

    def __repr__(self) -> str:
        return f"Pullback({self._smooth}, {self._pulled})"

    def _draw(self, count: int, generator: np.random.Generator) -> Floats:
        return self._smooth._pull(self._pulled._draw(count, generator), self._candidate)

    def _batches(self, per_cell: int, generator: np.random.Generator | None) -> Iterator[Batch]:
        for targets, weights in self._pulled._batches(per_cell, generator):
            yield self._smooth._pull(targets, self._candidate), weights

    def _log_density(self, points: Floats) -> Floats:
        if self._candidate is not None:
            raise ValueError("a pullback with a candidate has no density; leave candidate out")
        core = self._smooth._core
        logs = self._pulled._log_density(core.map(points))
        inside = logs > -np.inf
        logs[inside] += core.log_jacobian_determinant(points[inside])
        return logs
