"""Statistics of a law from its integration points, a batch at a time."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from outward._core import laws
from outward._inputs import Floats
from outward.ot.law_inputs import as_values

# Points in equal consecutive groups, and for each group the weight of each of its points.
type Batch = tuple[Floats, Floats]


def expect(batches: Iterable[Batch], function: Callable[[Floats], Any]) -> Any:
    """Return the weighted sum of a user's function."""
    total: Any = None
    for points, weights in batches:
        # Columns are contiguous, which makes most NumPy expressions several times quicker.
        result = function(points.copy(order="F"))
        values = as_values(result, len(points), None if total is None else total.shape)
        part = laws.weighted_sum(values.reshape(len(points), -1), weights)
        total = part.reshape(values.shape[1:]) + (0.0 if total is None else total)
    return total


def monomial(powers: list[int], points: Floats) -> Floats:
    """Return the product of each coordinate to its power."""
    result = np.ones(len(points))
    for column, power in zip(points.T, powers, strict=True):
        result *= column**power
    return result


def mean(batches: Iterable[Batch]) -> Floats:
    """Return the weighted sum of the rows."""
    return np.sum([laws.weighted_sum(*batch) for batch in batches], axis=0)


def covariance(batches: Iterable[Batch], center: Floats) -> Floats:
    """Return the weighted sum of outer products about `center`."""
    total = np.zeros((len(center), len(center)))
    for points, weights in batches:
        scaled = (points - center).T
        scaled *= _each(np.sqrt(weights), points)
        total += scaled @ scaled.T
    return total


def density_cut(batches: Iterable[tuple[Floats, Floats, Floats]], mass: float) -> laws.DensityCut:
    """Return the cut that holds `mass`, from batches of points, log densities and weights."""
    parts = [(points, logs, _each(weights, points)) for points, logs, weights in batches]
    points, logs, weights = map(np.concatenate, zip(*parts, strict=True))
    return laws.DensityCut(points, logs, weights, mass)


def _each(weights: Floats, points: Floats) -> Floats:
    return weights.repeat(len(points) // len(weights))
