"""Dask collections whose rows line up, and results that are partitioned as they are."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from outward.conformal.features import group_labels


class Partitions:
    """Named Dask arrays or data frames with the same rows. The first gives results their form."""

    def __init__(self, **inputs: Any) -> None:
        import dask

        first = next(iter(inputs))
        self._like = inputs[first]
        self._blocks: dict[str, list[Any]] = {}
        for name, values in inputs.items():
            if values is None and name != first:
                continue
            if not dask.is_dask_collection(values) or not hasattr(values, "to_delayed"):
                raise TypeError(
                    f"{name} must be a Dask array, data frame or series, not "
                    f"{type(values).__name__}; use dask.array.from_array or "
                    "dask.dataframe.from_pandas"
                )
            self._blocks[name] = self._blocks_of(name, values)
            if len(self._blocks[name]) != len(self._blocks[first]):
                raise ValueError(
                    f"{name} has {len(self._blocks[name])} partitions and {first} has "
                    f"{len(self._blocks[first])}; take both from one table, or repartition them"
                )

    def map(self, work: Callable[..., Any]) -> list[Any]:
        """Return a delayed `work(**partitions)` for each partition."""
        import dask

        # As an argument, the work is one node of the graph; as the function, one in each task.
        shared = dask.delayed(work, traverse=False)
        return [
            dask.delayed(_run)(shared, number, **dict(zip(self._blocks, blocks, strict=True)))
            for number, blocks in enumerate(zip(*self._blocks.values(), strict=True))
        ]

    def collect(
        self, results: list[Any], dtype: type, name: str = "", columns: list[Any] | None = None
    ) -> Any:
        """Join delayed arrays: one value a row, called `name`, or one for each of `columns`."""
        import dask

        each = () if columns is None else (len(columns),)
        if _is_array(self._like):
            import dask.array as da

            pairs = zip(results, self._like.chunks[0], strict=True)
            return da.concatenate([da.from_delayed(it, (rows, *each), dtype) for it, rows in pairs])
        import dask.dataframe as dd

        label = _Label(name, columns)
        blocks = next(iter(self._blocks.values()))
        tables = list(map(dask.delayed(label), results, blocks, strict=True))
        meta = label(np.empty((0, *each), dtype), self._like._meta)
        divisions = self._like.divisions if self._like.known_divisions else None
        return dd.from_delayed(tables, meta=meta, divisions=divisions)

    def _blocks_of(self, name: str, values: Any) -> list[Any]:
        if not _is_array(values):
            return values.to_delayed()
        if values.ndim not in (1, 2):
            raise ValueError(f"{name} must have one or two axes, but has shape {values.shape}")
        chunks = {1: -1} if values.ndim == 2 else {}
        if _is_array(self._like) and not np.isnan([values.shape[0], self._like.shape[0]]).any():
            if len(values) != len(self._like):
                raise ValueError(
                    f"{name} has {len(values)} rows, but should have {len(self._like)}"
                )
            chunks[0] = self._like.chunks[0]
        return values.rechunk(chunks).to_delayed().ravel().tolist()


def rows_by_label(groups: Any, count: int) -> dict[Hashable, list[int]]:
    """Return the positions of each group's rows."""
    positions: dict[Hashable, list[int]] = {}
    for row, label in enumerate(group_labels(groups, count)):
        positions.setdefault(label, []).append(row)
    return positions


def take(values: Any, rows: list[int]) -> Any:
    """Return some rows of an array or a pandas table."""
    return None if values is None else values.take(rows, axis=0)


def join(pieces: list[Any]) -> Any:
    """Return the rows of several arrays, or of several pandas tables, as one."""
    if pieces[0] is None:
        return None
    if isinstance(pieces[0], np.ndarray):
        library: Any = np.ma if any(map(np.ma.isMaskedArray, pieces)) else np
        return library.concatenate(pieces)
    import pandas as pd

    return pd.concat(pieces)


def _is_array(values: Any) -> bool:
    return hasattr(type(values), "rechunk")


def _run(work: Callable[..., Any], number: int, /, **blocks: Any) -> Any:
    (first, like), *others = blocks.items()
    try:
        for name, block in others:
            indexed = hasattr(block, "index") and hasattr(like, "index")
            if len(block) != len(like) or (indexed and not block.index.equals(like.index)):
                raise ValueError(
                    f"{name} and {first} hold different rows; take both from one table"
                )
        return work(**blocks)
    except ValueError as error:
        # Row numbers in the message count from the start of the partition.
        raise ValueError(f"in partition {number}: {error}") from error


class _Label:
    """Gives a partition's results its index."""

    def __init__(self, name: str, columns: list[Any] | None) -> None:
        self.name, self.columns = name, columns

    def __call__(self, values: Any, block: Any) -> Any:
        import pandas as pd

        if self.columns is None:
            return pd.Series(values, index=block.index, name=self.name)
        return pd.DataFrame(values, index=block.index, columns=self.columns)
