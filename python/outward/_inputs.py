"""Users' arrays, tables and numbers, turned into what the extension takes.

NaN and infinity pass through here: the crates refuse them where they are wrong, by row.
"""

import numbers
import operator
from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Booleans = NDArray[np.bool_]
type Columns = tuple[Hashable, ...]
type Shape = tuple[int, ...]

_PLAIN = (np.ndarray, list, tuple, float, int, np.generic)
_REAL = (numbers.Real, Decimal, np.bool_)


def as_table(values: Any) -> Any:
    """Return `values` as a narwhals data frame, or None if they are not a table."""
    if isinstance(values, _PLAIN):
        return None
    import narwhals as nw

    table = nw.from_native(values, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        raise TypeError("a lazy table has no values yet; collect or compute it first")
    return table if isinstance(table, nw.DataFrame) else None


def column_names(values: Any) -> Columns | None:
    """Return a table's column names; None for arrays, and for tables numbered 0, 1, 2, ..."""
    table = as_table(values)
    if table is None or table.columns == list(range(len(table.columns))):
        return None
    return tuple(table.columns)


def as_floats(values: Any, name: str, columns: Columns | None = None) -> Floats:
    """Return C-ordered native float64 values; a table's are put in the order of `columns`."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        array = np.asarray(values, dtype=np.float64, order="C")
        return array if array.flags.aligned else array.copy()
    table = as_table(values)
    if table is not None:
        return _table_floats(table, name, columns)
    if columns is not None and _names_columns(values, columns):
        _refuse_missing(columns, list(values.keys()), name)
        picked = as_floats([values[column] for column in columns], name)
        return np.ascontiguousarray(np.moveaxis(picked, 0, -1))
    _refuse_masked(values, name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of unequal length; give each the same") from error
    if array.dtype.kind not in "fiub":
        _refuse_unreal(np.asarray(values, dtype=object), name)
        if array.dtype.kind != "O" and array.size:
            raise TypeError(f"{name} has dtype {array.dtype} from row 0; pass real numbers")
    try:
        return np.require(array, np.float64, ["C", "A", "E"])
    except OverflowError as error:
        raise ValueError(f"{name} has a number too large for float64; rescale it") from error


def as_matrix(values: Any, name: str, columns: Columns | None = None) -> Floats:
    """Return data with one row an observation; a flat array is one column."""
    array = as_floats(values, name, columns)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (n, d) or (n,), but has shape {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def as_points(
    values: Any, dimension: int, name: str = "point", columns: Columns | None = None
) -> tuple[Floats, Shape]:
    """Return query points as (rows, dimension), and the leading shape their results take.

    With one dimension, a number is one point and a flat array is a batch, whatever its length.
    """
    array = as_floats(values, name, columns)
    shape = array.shape
    if dimension == 1 and array.ndim < 2:
        return array.reshape(-1, 1), shape
    if shape[-1:] != (dimension,):
        raise ValueError(
            f"{name} must have shape ({dimension},) or (..., {dimension}), but has shape "
            f"{shape}; put the coordinates on the last axis"
        )
    return array.reshape(-1, dimension), shape[:-1]


def shaped(results: NDArray[Any], leading: Shape) -> Any:
    """Give per-row results the leading shape of their points; one point's number is a scalar."""
    if not leading:
        return results[0]
    return results if len(leading) == 1 else results.reshape(leading + results.shape[1:])


def as_count(value: Any, name: str, minimum: int = 0, maximum: int = 2**63 - 1) -> int:
    """Return a whole number within its bounds."""
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    count = operator.index(value)
    if count < minimum:
        raise ValueError(f"{name} must be at least {minimum}, but is {count}")
    if count > maximum:
        raise ValueError(f"{name} is {count}, past the limit of {maximum}")
    return count


def as_number(value: Any, name: str) -> float:
    """Return one real number."""
    array = as_floats(value, name)
    if array.ndim:
        raise TypeError(f"{name} must be one number, but has shape {array.shape}")
    return float(array)


def frozen(array: NDArray[Any]) -> Any:
    """Mark an array that a fitted object hands out as read-only."""
    array.flags.writeable = False
    return array


def _table_floats(table: Any, name: str, columns: Columns | None) -> Floats:
    present = table.columns
    wanted = present if columns is None or present == list(range(len(columns))) else columns
    _refuse_missing(wanted, present, name)
    result = np.empty((len(table), len(wanted)))
    for position, column in enumerate(wanted):
        result[:, position] = as_floats(
            table.get_column(column).to_numpy(), f"column {column!r} of {name}"
        )
    return result


def _names_columns(values: Any, columns: Columns) -> bool:
    """Whether `values` is a dict or a pandas row, rather than a pandas column with its index."""
    return isinstance(values, Mapping) or (
        hasattr(values, "keys") and any(column in values for column in columns)
    )


def _refuse_missing(wanted: Columns, present: list[Hashable], name: str) -> None:
    missing = [column for column in wanted if column not in present]
    if missing:
        raise ValueError(
            f"{name} lacks the columns {missing}; it has {present}. Rename them, or pass an "
            f"array in the order {list(wanted)}"
        )


def _refuse_masked(values: Any, name: str) -> None:
    if isinstance(values, list | tuple) and np.ma.MaskedArray in set(map(type, values)):
        values = np.ma.stack(values)
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and np.any(values.mask):
        row = np.argwhere(np.atleast_1d(values.mask))[0, 0]
        raise ValueError(f"{name} has a masked entry in row {row}; drop or fill that row")


def _refuse_unreal(objects: NDArray[Any], name: str) -> None:
    entries = np.atleast_1d(objects)
    for position, entry in enumerate(entries.flat):
        # A complex array makes every entry complex; the culprit has an imaginary part.
        if not (isinstance(entry, _REAL) or (isinstance(entry, complex) and entry.imag == 0)):
            row = np.unravel_index(position, entries.shape)[0]
            raise TypeError(f"{name} has {entry!r} in row {row}; pass real numbers")
