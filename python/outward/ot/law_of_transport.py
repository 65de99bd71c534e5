"""The laws that a fitted transport gives."""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from outward._inputs import Floats, as_points
from outward.ot.law import Law
from outward.ot.law_map import Callback
from outward.ot.reference import Reference

if TYPE_CHECKING:
    from outward.ot.transport import Transport


def reference_distribution(transport: Transport, point: ArrayLike) -> Law:
    """Return the reference law within the cell of one point."""
    reference = reference_of(transport)
    return Law(reference, cells=transport.core.labels(one_point(transport, point, "point")))


def mapped_distribution(
    transport: Transport,
    map_from_reference: Callback,
    inverse: Callback | None,
    inverse_logabsdet: Callback | None,
) -> Law:
    """Return the law that gives each source cell equal mass, spread by the user's map."""
    return Law(
        reference_of(transport),
        forward=map_from_reference,
        inverse=inverse,
        inverse_logabsdet=inverse_logabsdet,
        transport=transport,
    )


def reference_of(transport: Transport) -> Reference:
    """Return the transport's reference, or raise the error that says what to fit instead."""
    return transport.reference or Reference.from_core(transport.core.reference())


def one_point(transport: Transport, point: ArrayLike, name: str) -> Floats:
    """Return a single source point, with shape (1, d)."""
    points, _ = as_points(point, transport.dimension, name, transport.columns)
    if len(points) != 1:
        raise ValueError(f"{name} must be one point, but holds {len(points)}; call once for each")
    return points
