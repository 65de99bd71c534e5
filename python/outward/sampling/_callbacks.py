"""Users' functions, wrapped to take an array of points and return one float64 for each."""

import contextlib
import struct
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from outward._inputs import Floats, as_floats


def _one_each(results: Any, count: int, name: str, remedy: str) -> Floats:
    if type(results) is list:
        # Plain numbers, the usual case, convert several times faster this way.
        with contextlib.suppress(struct.error):
            results = np.frombuffer(struct.pack(f"{len(results)}d", *results))
    values = as_floats(results, f"the result of {name}")
    if values.size != count:
        raise ValueError(
            f"{name} must give one number for each point, but gave shape {values.shape} for "
            f"{count} points; {remedy}"
        )
    return values.reshape(count)


class Density:
    """The density of a grid or tree. In one dimension it is given numbers, not rows."""

    def __init__(
        self,
        pdf: Callable[..., Any] | None,
        vectorized: bool,
        args: Iterable[Any],
        kwargs: Mapping[str, Any] | None,
        log: bool,
    ) -> None:
        if not callable(pdf):
            raise TypeError(
                f"pdf must be callable, not {type(pdf).__name__}; for a table of densities, use "
                "DensityGrid.from_values"
            )
        self.pdf, self.vectorized, self.log = pdf, vectorized, bool(log)
        self.args, self.kwargs = tuple(args), dict(kwargs or {})

    def __call__(self, points: Floats) -> Floats:
        pdf, args, kwargs = self.pdf, self.args, self.kwargs
        if points.shape[1] == 1:
            points = points[:, 0]
        if self.vectorized:
            results = pdf(points, *args, **kwargs)
        elif args or kwargs:
            results = [pdf(point, *args, **kwargs) for point in points]
        else:
            results = [pdf(point) for point in points]
        return _one_each(results, len(points), "pdf", "check it, and the vectorizedpdf flag")


class Method:
    """A distribution's method: called on arrays if that is seen to work, else on each float."""

    def __init__(self, function: Callable[[Any], Any], name: str) -> None:
        self.function, self.name = function, name
        self.takes_arrays: bool | None = None

    def __call__(self, points: Floats) -> Floats:
        # Tails and poles are probed on purpose, and the table checks what comes back.
        with np.errstate(all="ignore"):
            if self.takes_arrays is None and len(points) > 4:
                values = self._try_array(points)
                self.takes_arrays = values is not None
                if values is not None:
                    return values
            if self.takes_arrays:
                return self._checked(self.function(points), len(points))
            return self._each(points)

    def _checked(self, results: Any, count: int) -> Floats:
        return _one_each(results, count, self.name, "have it return a float")

    def _each(self, points: Floats) -> Floats:
        function = self.function
        return self._checked([function(x) for x in points.data], len(points))

    def _try_array(self, points: Floats) -> Floats | None:
        """The values from one call on the array, if some calls on floats bear them out."""
        sample = np.arange(4) * (len(points) - 1) // 3
        expected = self._each(points[sample])
        try:
            values = self._checked(self.function(points.copy()), len(points))
        except Exception:
            return None
        return values if np.allclose(values[sample], expected, 1e-12, 0, equal_nan=True) else None
