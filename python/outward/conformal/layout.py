"""The names and shapes that a predictor was calibrated with."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from outward._inputs import Columns, Floats, as_floats, as_matrix, as_points, as_table, column_names
from outward.conformal.features import Features, group_labels

Limits = tuple[tuple[float, ...], tuple[float, ...]]


class Rows(NamedTuple):
    """Rows as the extension takes them."""

    predictions: Floats
    features: Floats | None = None
    groups: NDArray[np.uint32] | None = None
    scales: Floats | None = None
    covariances: Floats | None = None


@dataclass(frozen=True)
class Layout:
    """Plain data that says how to read new rows and how to name results."""

    #: The count and the names of the outputs.
    dimension: int
    columns: Columns | None
    #: The same for the predictions; they differ only under a user's score.
    prediction_width: int
    prediction_columns: Columns | None
    features: Features | None = None
    #: The label of each group, by its number.
    groups: tuple[Hashable, ...] | None = None
    limits: Limits | None = None
    #: The library that tabular results are made with.
    backend: str | None = None

    def read_predictions(self, predictions: Any) -> tuple[Floats, bool]:
        """Return the rows, and whether they were given as one bare row."""
        rows, leading = as_points(
            predictions, self.prediction_width, "predictions", self.prediction_columns
        )
        if len(leading) > 1:
            raise ValueError(
                f"predictions must have shape (rows, {self.prediction_width}), but has shape "
                f"{(*leading, self.prediction_width)}"
            )
        return rows, not leading

    def read_features(self, features: Any, single: bool = False) -> Floats | None:
        _require_as_before("features", features, self.features)
        return None if self.features is None else self.features.read(features, single)

    def read_groups(self, groups: Any, rows: int) -> NDArray[np.uint32] | None:
        _require_as_before("groups", groups, self.groups)
        if self.groups is None:
            return None
        numbers = {label: number for number, label in enumerate(self.groups)}
        try:
            return np.array([numbers[label] for label in group_labels(groups, rows)], np.uint32)
        except KeyError as error:
            known = ", ".join(map(repr, self.groups[:10])) + ", ..." * (len(self.groups) > 10)
            raise ValueError(
                f"the group {error.args[0]!r} had no rows at calibration, which saw {known}; "
                "calibrate again with rows of it"
            ) from None

    def within_limits(self, outcomes: Floats) -> Any:
        """Return whether each outcome is within the limits."""
        lower, upper = self.limits or (-np.inf, np.inf)
        return ~((outcomes < lower) | (outcomes > upper)).any(axis=-1)

    def clip(self, outcomes: Floats) -> Floats:
        return outcomes if self.limits is None else np.clip(outcomes, *self.limits)

    def table(self, parts: dict[str, Floats], backend: Any = None) -> Any:
        """Return a data frame; a part with one column an output is named `<output>_<part>`."""
        import narwhals as nw

        names = self.columns or [f"y{axis}" for axis in range(self.dimension)]
        wide = {part: values for part, values in parts.items() if values.ndim == 2}
        data = {f"{name}_{part}": wide[part][:, i] for i, name in enumerate(names) for part in wide}
        data |= {part: values for part, values in parts.items() if part not in wide}
        library: Any = backend or self.backend or "pandas"
        if nw.Implementation.from_backend(library) is nw.Implementation.UNKNOWN:
            raise ValueError(f'backend is {library!r}; name a table library, such as "polars"')
        return nw.from_dict(data, backend=library).to_native()


def output_names(values: Any) -> Columns | None:
    """Return a table's column names, or a named series' name."""
    name = getattr(values, "name", None) if np.ndim(getattr(values, "shape", 0)) else None
    is_series = isinstance(name, str) and name and len(values.shape) == 1
    return (name,) if is_series else column_names(values)


def backend_of(*tables: Any) -> str | None:
    """Return the name of the library of the first table among these."""
    found = (table for table in map(as_table, tables) if table is not None)
    return next((table.implementation.value for table in found), None)


def read_outcomes(outcomes: Any, columns: Columns | None, rows: int) -> Floats:
    """Return the outcomes of rows that are learned from or ranked."""
    values = as_matrix(outcomes, "outcomes", columns)
    if len(values) != rows:
        raise ValueError(
            f"there are {rows} rows of predictions and {len(values)} of outcomes; pass one "
            "outcome for each prediction"
        )
    require_finite(values, "outcomes", columns)
    return values


def require_finite(values: Floats, name: str, columns: Columns | None) -> None:
    """Refuse NaN and infinity by row and, where there are names, by column."""
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        where = f"row {row}" + (f" of column {columns[column]!r}" if columns else "")
        raise ValueError(f"{name} has NaN or infinity in {where}; drop or fill that row")


def read_limits(limits: Any, dimension: int, columns: Columns | None) -> Limits | None:
    """Read `(lower, upper)`, or a mapping from outputs to such pairs. None is no limit."""
    if limits is None:
        return None
    names = list(columns or range(dimension))
    if isinstance(limits, Mapping):
        if unknown := [name for name in limits if name not in names]:
            raise ValueError(f"limits names {unknown}, but the outputs are {names}")
        limits = list(zip(*(_pair(limits.get(name, (None, None))) for name in names), strict=True))
    sides = []
    for side, default in zip(_pair(limits), (-np.inf, np.inf), strict=True):
        given = [side] * dimension if np.ndim(side) == 0 else side
        if isinstance(given, list | tuple):
            given = [default if value is None else value for value in given]
        values = as_floats(given, "limits", columns)
        if values.shape != (dimension,):
            raise ValueError(
                f"each side of limits=(lower, upper) must be one number or {dimension}, one for "
                f"each output, but one has shape {values.shape}"
            )
        sides.append(tuple(values.tolist()))
    for name, lower, upper in zip(names, *sides, strict=True):
        if not lower < upper:
            raise ValueError(
                f"limits=(lower, upper) must have lower < upper, but output {name!r} has "
                f"{lower:g} and {upper:g}"
            )
    return sides[0], sides[1]


def _pair(limits: Any) -> Any:
    if isinstance(limits, str) or not hasattr(limits, "__len__") or len(limits) != 2:
        raise TypeError(f"limits must be a pair (lower, upper), such as (0, None), not {limits!r}")
    return limits


def _require_as_before(name: str, given: Any, before: Any) -> None:
    if given is None and before is not None:
        raise ValueError(f"this predictor was calibrated with {name}; pass {name}= here too")
    if given is not None and before is None:
        raise ValueError(
            f"this predictor was calibrated without {name}; leave them out, or calibrate again "
            f"with {name}="
        )
