"""Checks on what users give a law, and on what their callbacks return."""

from typing import Any

import numpy as np

from outward._inputs import Columns, Floats, Integers, Shape, as_floats

_MAX_POWER = 100_000


def as_labels(cells: Any, n: int) -> Integers:
    """Return a flat array of labels from 0 to `n`."""
    if isinstance(cells, set | frozenset):
        cells = sorted(cells)
    values = np.atleast_1d(as_floats(cells, "cells"))
    if np.asarray(cells).dtype == np.bool_:
        raise TypeError("cells must be labels, not a mask; pass np.flatnonzero(mask)")
    if values.ndim != 1:
        raise ValueError(f"cells must be a flat list of labels, but has shape {values.shape}")
    return _whole_numbers(values, "cells", n)


def as_weights(weights: Any) -> Floats:
    """Return a flat array of weights that the caller cannot change."""
    values = np.array(as_floats(weights, "weights"), ndmin=1)
    if values.ndim != 1:
        raise ValueError(f"weights must be flat, one a cell, but has shape {values.shape}")
    return values


def as_powers(powers: Any, dimension: int, columns: Columns | None) -> list[int]:
    """Return one whole, nonnegative power a coordinate."""
    plain = type(powers) in (tuple, list) and len(powers) == dimension
    if plain and all(type(power) is int and 0 <= power <= _MAX_POWER for power in powers):
        return list(powers)
    values = np.atleast_1d(as_floats(powers, "powers", columns))
    if values.shape != (dimension,):
        raise ValueError(
            f"powers must have shape ({dimension},), one a coordinate, but has shape {values.shape}"
        )
    return _whole_numbers(values, "powers", _MAX_POWER).tolist()


def require_callable(function: Any, name: str, arguments: str) -> None:
    """Refuse a callback that cannot be called."""
    if not callable(function):
        raise TypeError(f"{name} must be a function of {arguments}, not {type(function).__name__}")


def as_result(result: Any, name: str, shape: Shape, columns: Columns | None = None) -> Floats:
    """Return a callback's result in `shape`; one number a row may be flat or a column."""
    values = as_floats(result, f"the result of {name}", columns)
    rows = shape[0]
    if values.shape != shape and not {values.shape, shape} <= {(rows,), (rows, 1)}:
        raise ValueError(
            f"{name} must return shape {shape} for {rows} points, but returned shape "
            f"{values.shape}; it is called on batches, one row a point"
        )
    return values.reshape(shape)


def as_values(result: Any, rows: int, trailing: Shape | None) -> Floats:
    """Return an integrand's result, whose shape after the first axis is `trailing` if known."""
    plain = type(result) is np.ndarray and result.dtype == np.float64 and result.flags.aligned
    values = result if plain else as_floats(result, "the result of the function")
    if values.shape[:1] != (rows,) or trailing not in (None, values.shape[1:]):
        expected = f"({rows}, ...)" if trailing is None else (rows, *trailing)
        raise ValueError(
            f"the function must return shape {expected} for {rows} points, but returned shape "
            f"{values.shape}; it is called on batches, so reduce with axis=-1"
        )
    return values


def _whole_numbers(values: Floats, name: str, largest: int) -> Integers:
    valid = (values >= 0) & (values <= largest) & (values == np.floor(values))
    if not valid.all():
        raise ValueError(
            f"{name} must be nonnegative integers up to {largest}, but holds {values[~valid][0]:g}"
        )
    return values.astype(np.int64)
