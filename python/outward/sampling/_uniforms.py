"""Uniforms from a generator or a QMC engine, in batches short enough to interrupt."""

import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from outward._inputs import Floats

#: Uniforms in one batch: enough to keep threads busy, few enough to stay in the cache.
BATCH = 1 << 19

#: Engines, unlike NumPy's generators, have no lock of their own.
_LOCKS: weakref.WeakKeyDictionary[Any, threading.Lock] = weakref.WeakKeyDictionary()


def is_engine(candidate: object) -> bool:
    from scipy.stats import qmc

    return isinstance(candidate, qmc.QMCEngine)


def quasi_random(engine: Any, count: int) -> Iterator[tuple[slice, Floats]]:
    """Yield the next `count` points of `engine`, each batch with the rows that it fills."""
    from scipy.stats import qmc

    # Only a plain sequence gives the same points when it is drawn in parts.
    divisible = type(engine) in (qmc.Sobol, qmc.Halton) and engine.optimization_method is None
    step = 1 << (BATCH // engine.d).bit_length() - 1 if divisible else max(count, 1)
    for start in range(0, count, step):
        rows = min(step, count - start)
        with _LOCKS.setdefault(engine, threading.Lock()):
            points = np.array(engine.random(rows), dtype=np.float64, order="C")
        if points.shape != (rows, engine.d):
            raise ValueError(f"qmc_engine gave shape {points.shape} when asked for {rows} points")
        yield slice(start, start + rows), points
