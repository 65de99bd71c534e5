"""Saving and loading fitted objects, in the format that the Rust crate shares."""

import json
import os
from typing import IO, Any

from outward._core import store
from outward.storage._forms import Reader, Writer

__all__ = ["load", "save"]

type Place = str | os.PathLike[str] | IO[bytes]


def save(obj: Any, path: Place) -> None:
    """Store a fitted object, with its column names and group labels.

    A file already at `path` is replaced only once the new one is whole and on disk.

    Args:
        obj: A transport, region, cell, law, smooth map, density grid, calibrated predictor, or a
            predictor's distributions or regions.
        path: A path, or a file that is open for writing bytes.

    Raises:
        TypeError: The object holds a function or a model of your own. The message says what to
            do instead, and nothing is written.
    """
    if isinstance(obj, str | os.PathLike):
        raise TypeError("the object comes first: call save(obj, path)")
    writer = Writer()
    description = json.dumps(writer.describe(obj), allow_nan=False, separators=(",", ":"))
    if hasattr(path, "write"):
        path.write(store.to_bytes(description, writer.parts))
    else:
        store.save(description, writer.parts, os.fsdecode(path))


def load(path: Place) -> Any:
    """Return the object that `save`, or the Rust crate, stored. No code in the file is run.

    Args:
        path: A path, or a file that is open for reading bytes.

    Raises:
        ValueError: The file is truncated, altered or from a newer release; the message says which.
    """
    if hasattr(path, "read"):
        prefix, data = "", path.read()
        if not isinstance(data, bytes):
            raise TypeError("the file is open as text; open it with mode 'rb'")
        description, parts = store.from_bytes(data)
    elif isinstance(path, bytes):
        raise TypeError("load takes a path or an open file; wrap stored bytes in io.BytesIO")
    else:
        prefix = f"{os.fsdecode(path)}: "
        description, parts = store.load(os.fsdecode(path))
    try:
        return Reader(parts).whole(json.loads(description) if description else None)
    except NotImplementedError as error:
        raise ValueError(f"{prefix}{error}") from None
    # The checksum has passed, so only a file that was rewritten on purpose fails here.
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise ValueError(
            f"{prefix}the file has been altered: it holds no valid object ({error}); restore it, "
            "or save it again"
        ) from error
