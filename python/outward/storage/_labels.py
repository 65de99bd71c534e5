"""Column names and group labels as JSON."""

import datetime as dt
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np


def _uuid(text: str) -> Hashable:
    from uuid import UUID

    return UUID(text)


_READERS: dict[str, Callable[[Any], Hashable]] = {
    "float": float,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "datetime": dt.datetime.fromisoformat,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "microseconds": lambda count: dt.timedelta(microseconds=count),
    "uuid": _uuid,
}


def write_labels(labels: Sequence[Hashable] | None, name: str) -> list[Any] | None:
    """Return the labels as JSON values; refuse any that would not be found again once read."""
    if labels is None:
        return None
    written = [_write(label) for label in labels]
    for label, value in zip(labels, written, strict=True):
        if label not in {_read(value)}:
            raise TypeError(
                f"the {name} {label!r}, of type {type(label).__name__}, cannot be saved; use text, "
                "numbers, dates or tuples of them, or pickle the object"
            )
    return written


def read_labels(values: Any, count: int) -> tuple[Hashable, ...] | None:
    """Return `count` labels, or None if none were stored."""
    if values is None:
        return None
    if not isinstance(values, list) or len(values) != count:
        raise ValueError(f"there should be a list of {count} names")
    return tuple(map(_read, values))


def _write(label: Any) -> Any:
    """A label of an unknown type becomes null, and so fails the check of `write_labels`."""
    from uuid import UUID

    match label.item() if isinstance(label, np.generic) else label:
        case bool(value):
            return value
        case int(value):
            return int(value)
        case str(value):
            return str.__str__(value)
        case tuple(value):
            return [_write(part) for part in value]
        case float(value):
            return {"float": repr(value)}
        case bytes(value):
            return {"bytes": value.hex()}
        case Decimal() as value:
            return {"decimal": str(value)}
        case dt.datetime() as value:
            return {"datetime": dt.datetime.isoformat(value)}
        case dt.date() as value:
            return {"date": value.isoformat()}
        case dt.time() as value:
            return {"time": value.isoformat()}
        case dt.timedelta() as value:
            return {"microseconds": value // dt.timedelta(microseconds=1)}
        case UUID() as value:
            return {"uuid": str(value)}
    return None


def _read(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(map(_read, value))
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if not isinstance(content, int if tag == "microseconds" else str):
        raise TypeError(f"a {tag} cannot be {content!r}")
    return _READERS[tag](content)
