"""Features and groups as people hold them, turned into numbers."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outward._inputs import Columns, Floats, as_floats, as_matrix, as_table, column_names

CODE_BITS = 12


@dataclass(frozen=True)
class Features:
    """How a table of features is read.

    A column of text or categories becomes `CODE_BITS` bits of a hash of each value. That learns
    nothing from the rows, so it leaves the guarantee alone and takes values never seen before.
    """

    width: int
    columns: Columns | None = None
    #: The places of the columns that hold text, categories or times.
    coded: tuple[int, ...] = ()
    #: None if missing values are refused; else the places that get a column to mark them.
    gaps: tuple[int, ...] | None = None

    @classmethod
    def of(cls, values: Any, allow_missing: bool = False) -> Features:
        """Return the reader for tables like this one."""
        table = as_table(values)
        if table is None:
            reader = cls(as_matrix(values, "features").shape[1])
        else:
            kinds = [table.get_column(name).to_numpy() for name in table.columns]
            coded = tuple(place for place, column in enumerate(kinds) if _needs_code(column))
            reader = cls(len(kinds), column_names(values), coded)
        if not allow_missing:
            return reader
        gaps = np.flatnonzero(~np.isfinite(reader.read(values)).all(axis=0))
        return cls(reader.width, reader.columns, reader.coded, tuple(gaps.tolist()))

    def read(self, values: Any, single: bool = False) -> Floats:
        """Return one row of numbers for each row of `values`; if `single`, they are one row."""
        if self.coded:
            numbers = self._read_mixed(values)
        else:
            numbers = as_floats(values, "features", self.columns)
            numbers = numbers.reshape(1, -1) if single else as_matrix(numbers, "features")
            if numbers.shape[1] != self.width:
                raise ValueError(
                    f"features must have {self.width} columns, as at calibration, but has shape "
                    f"{numbers.shape}"
                )
        if self.gaps is None:
            return numbers
        missing = ~np.isfinite(numbers)
        return np.hstack([np.where(missing, 0.0, numbers), missing[:, list(self.gaps)]])

    def _read_mixed(self, values: Any) -> Floats:
        table = as_table(values)
        names = self.columns or range(self.width)
        if table is None:
            raise TypeError(f"features must be a table with the columns {list(names)}")
        if missing := [name for name in names if name not in table.columns]:
            raise ValueError(f"features lacks the columns {missing}; it has {table.columns}")
        parts = []
        for place, name in enumerate(names):
            column = table.get_column(name)
            if place in self.coded:
                parts.append(_code(column))
            else:
                parts.append(as_matrix(column.to_numpy(), f"column {name!r} of features"))
        return np.hstack(parts)


def _needs_code(column: NDArray[Any]) -> bool:
    try:
        as_floats(column, "features")
    except TypeError:
        return True
    return False


def _code(column: Any) -> Floats:
    missing = column.is_null().to_numpy()
    if column.dtype.is_temporal():
        values = column.to_numpy()
        if values.dtype.kind in "mM":
            seconds = values.astype(f"{values.dtype.kind}8[us]").astype(np.int64) / 1e6
            return np.where(missing, np.nan, seconds)[:, None]
    texts = np.where(missing, "", column.to_numpy().astype(str))
    distinct, places = np.unique(texts, return_inverse=True)
    digests = [hashlib.blake2s(text.encode(), digest_size=2).digest() for text in distinct]
    bits = np.unpackbits(np.frombuffer(b"".join(digests), np.uint8)).reshape(-1, 16)
    return bits[places, :CODE_BITS].astype(np.float64)


def group_labels(groups: Any, rows: int) -> list[Hashable]:
    """Return each row's label. One label stands for all rows, and several columns give tuples."""
    table = as_table(groups)
    if table is not None:
        groups = table.rows() if len(table.columns) > 1 else table.to_numpy()
    if not isinstance(groups, list | tuple):
        array = np.asarray(groups)
        if array.dtype.kind == "M":
            array = array.astype("M8[us]")
        groups = array.tolist() if array.ndim else [array.item()] * rows
    labels = [_label(label) if isinstance(label, list) else label for label in groups]
    if len(labels) != rows:
        raise ValueError(f"groups must have one label for each of {rows} rows, not {len(labels)}")
    for label in dict.fromkeys(labels):
        # pandas.NA compares to nothing, not even as unequal.
        if label is None or not isinstance(same := label == label, bool | np.bool_) or not same:
            row = next(row for row, other in enumerate(labels) if other is label)
            raise ValueError(f"groups has no label in row {row}; give that row a group")
    return labels


def _label(parts: list[Hashable]) -> Hashable:
    return parts[0] if len(parts) == 1 else tuple(parts)
