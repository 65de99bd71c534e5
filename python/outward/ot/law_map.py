"""A user's map from reference cells to source space, and the density that it induces."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from outward._core import laws
from outward._inputs import Booleans, Floats, Integers, frozen
from outward.ot.law_inputs import as_result, require_callable

if TYPE_CHECKING:
    from outward.ot.transport import Transport

type Callback = Callable[[Floats, Integers], Any]

# About this many coordinates go to a callback at once.
_BATCH_VALUES = 1 << 18
# How far, in reference units, a point may move on its way through the inverse and back. A point
# that lands on a cell's boundary is held to more, since a clipped inverse sends everything there.
_ROUND_TRIP, _ROUND_TRIP_ON_BOUNDARY = 1e-4, 1e-9


class CellMap:
    """Calls a law's callbacks in batches, and checks what they return."""

    def __init__(
        self,
        law: laws.CellLaw,
        forward: Callback,
        inverse: Callback | None,
        inverse_logabsdet: Callback | None,
        transport: Transport | None,
    ) -> None:
        require_callable(forward, "the forward map", "(points, labels)")
        if (inverse is None) != (inverse_logabsdet is None):
            raise ValueError(
                "a density needs both inverse and inverse_logabsdet; pass both or none"
            )
        if inverse is not None:
            require_callable(inverse, "inverse", "(points, labels)")
            require_callable(inverse_logabsdet, "inverse_logabsdet", "(points, labels)")
        self._law, self._transport = law, transport
        self._forward, self._inverse, self._inverse_logabsdet = forward, inverse, inverse_logabsdet
        self._columns = None if transport is None else transport.columns
        self._probed = False

    def push(self, points: Floats, labels: Integers) -> Floats:
        """Return the images of reference points, which the callback is free to overwrite."""
        if not self._probed:
            # A few draws could miss the one cell that the map leaves.
            self._push(*self._probes())
            self._probed = True
        return self._push(points, labels) if len(points) else points

    def log_density(self, points: Floats) -> Floats:
        """Return the law's log density at source points."""
        if not np.isfinite(points).all():
            self._law.log_density(points)  # Raises the error that names the row.
        _ = self._probe_densities
        cells = 1 if self._transport is not None else self._law.cell_count
        step = max(1, _BATCH_VALUES // (points.shape[1] * cells))
        result = np.empty(len(points))
        for start in range(0, len(points), step):
            batch = points[start : start + step]
            if self._transport is None:
                result[start : start + step] = self._try_every_cell(batch)
            else:
                labels = self._transport.core.labels(batch)
                result[start : start + step] = self._in_cells(batch, labels)[0]
        return result

    def log_density_of_images(self, images: Floats, labels: Integers) -> Floats:
        """Return the log density at points that `push` gave, with no search if cells stay apart."""
        return self._in_own_cells(images, labels) if self._separate else self.log_density(images)

    def _push(self, points: Floats, labels: Integers) -> Floats:
        images = self._call_forward(points, labels)
        if not np.isfinite(images).all():
            cell = labels[np.argmin(np.isfinite(images).all(axis=1))]
            raise ValueError(
                f"the forward map returned NaN or infinity for a point of cell {cell}; it must "
                "be finite inside every cell"
            )
        if self._transport is not None:
            laws.check_cells(self._transport.core, images, labels)
        return images

    def _call_forward(self, points: Floats, labels: Integers) -> Floats:
        result = self._forward(points, frozen(labels))
        return as_result(result, "the forward map", points.shape, self._columns)

    def _probes(self) -> tuple[Floats, Integers]:
        """A few fixed points of every cell."""
        integration = self._law.integration(int(np.clip(4096 // self._law.cell_count, 2, 16)), None)
        batches = [integration.points(index) for index in range(integration.batch_count)]
        points, labels = map(np.concatenate, zip(*batches, strict=True))
        return points, labels

    @cached_property
    def _probe_densities(self) -> tuple[Floats, Floats]:
        """The probes' images and their densities, which exist only if the callbacks agree."""
        points, labels = self._probes()
        images = self._push(points, labels)
        return images, self._in_own_cells(images, labels)

    @cached_property
    def _separate(self) -> bool:
        """Whether the cells' images are disjoint, as far as the probes show."""
        if self._transport is not None:
            return True
        images, own = self._probe_densities
        step = max(1, len(images) // max(64, 16 * _BATCH_VALUES // self._law.cell_count))
        return np.allclose(self.log_density(images[::step]), own[::step], rtol=0, atol=1e-9)

    def _in_own_cells(self, images: Floats, labels: Integers) -> Floats:
        logs, _ = self._in_cells(images, labels)
        if np.isneginf(logs).any():
            row = np.argmin(logs)
            raise ValueError(
                f"inverse does not undo the forward map in cell {labels[row]}: at the image "
                f"{images[row]} it returned NaN or another point, or inverse_logabsdet returned "
                "-inf. A density needs a one-to-one map"
            )
        return logs

    def _in_cells(self, points: Floats, labels: Integers) -> tuple[Floats, Booleans]:
        """The log density that each label's cell puts at its point, and if it is on the edge."""
        if self._inverse is None or self._inverse_logabsdet is None:
            raise ValueError(
                "the density of a mapped law needs the inverse map; pass inverse= and "
                "inverse_logabsdet= with the forward map"
            )
        # Off a cell's image its formulas need not be defined, and NaN there means no density.
        with np.errstate(all="ignore"):
            origins = as_result(
                self._inverse(points.copy(), frozen(labels)), "inverse", points.shape
            )
            logs, on_boundary = self._law.cell_densities(origins, labels)
            hits = np.flatnonzero(logs > -np.inf)
            if not len(hits):
                return logs, on_boundary
            points, origins = points.take(hits, axis=0), origins.take(hits, axis=0)
            labels = labels[hits]
            returned = self._call_forward(origins, labels)
            error = np.abs(returned - points)
            slack = 1e-12 * np.abs(points)
            result = self._inverse_logabsdet(points, labels)
            jacobian = as_result(result, "inverse_logabsdet", (len(hits),))
            if not (jacobian < np.inf).all():
                raise ValueError(
                    "inverse_logabsdet returned NaN or +inf for a point of cell "
                    f"{labels[np.argmin(jacobian < np.inf)]}; it must be finite on each image"
                )
            logs[hits] += jacobian
            # An inverse may reach a cell from a point off its image; the way back tells.
            suspects = np.flatnonzero(((error > slack) & (error < np.inf)).any(axis=1))
            moved = error[suspects].max(axis=1) * np.exp(jacobian[suspects] / points.shape[1])
            allowed = np.where(on_boundary[hits[suspects]], _ROUND_TRIP_ON_BOUNDARY, _ROUND_TRIP)
            logs[hits[suspects[moved > allowed]]] = -np.inf
        return logs, on_boundary

    def _try_every_cell(self, points: Floats) -> Floats:
        """Sum the cells' densities; on a shared boundary, take the first cell's alone."""
        cells = self._law.cells()
        repeated = points.repeat(len(cells), axis=0)
        logs, on_boundary = self._in_cells(repeated, np.tile(cells, len(points)))
        hits = np.flatnonzero(logs > -np.inf)
        inner, edge = hits[~on_boundary[hits]], hits[on_boundary[hits]]
        result = np.full(len(points), -np.inf)
        np.logaddexp.at(result, inner // len(cells), logs[inner])
        edge = edge[np.isneginf(result[edge // len(cells)])]
        rows, first = np.unique(edge // len(cells), return_index=True)
        result[rows] = logs[edge[first]]
        return result
