"""Sampling by Hermite inversion of a CDF."""

import math
import numbers
import pickle
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from outward._core.sampling import MAX_OUTPUT, HermiteTable
from outward._inputs import Shape, as_count, as_floats, as_number
from outward.sampling._callbacks import Method
from outward.sampling._uniforms import BATCH, is_engine, quasi_random


class UError(NamedTuple):
    """The largest and the mean value of ``abs(u - cdf(ppf(u)))``."""

    max_error: float
    mean_absolute_error: float


def _methods(dist: Any) -> dict[str, Method]:
    found = {name: getattr(dist, name, None) for name in ("cdf", "sf", "pdf", "dpdf")}
    if found["sf"] is None:
        found["sf"] = getattr(dist, "ccdf", None)
    if found["pdf"] is None and hasattr(dist, "logpdf"):
        found["pdf"] = lambda x: np.exp(dist.logpdf(x))
    if not callable(found["cdf"]):
        raise ValueError(f"dist must have a cdf method, but {dist!r} has none")
    return {name: Method(method, name) for name, method in found.items() if callable(method)}


def _as_interval(ends: Any, name: str) -> tuple[float, float]:
    array = as_floats(ends, name)
    if array.shape != (2,) or not array[0] < array[1]:
        raise ValueError(f"{name} must be two numbers with lower < upper, but is {ends!r}")
    return float(array[0]), float(array[1])


def _domain_of(dist: Any, domain: Any) -> tuple[float, float]:
    lower, upper = (-math.inf, math.inf) if domain is None else _as_interval(domain, "domain")
    if not callable(getattr(dist, "support", None)):
        return lower, upper
    first, last = _as_interval(dist.support(), "the support of one valid distribution")
    if upper <= first or last <= lower:
        raise ValueError(f"domain {domain!r} lies outside the support, ({first}, {last})")
    return max(lower, first), min(upper, last)


def _as_random_state(seed: Any) -> Any:
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        return seed
    if seed is None or seed is np.random:
        return np.random.random.__self__  # type: ignore[attr-defined]
    if isinstance(seed, numbers.Integral):
        return np.random.RandomState(int(seed))
    raise ValueError(f"random_state must be None, an int, a Generator or a RandomState: {seed!r}")


def _as_shape(size: Any, width: int = 1) -> Shape:
    shape = tuple(as_count(length, "size") for length in (size if np.ndim(size) else [size]))
    as_count(math.prod(shape) * width, "size", 0, MAX_OUTPUT)
    return shape


class _Source:
    """The distribution, which only `u_error` needs: a pickle goes without it if it must."""

    def __init__(self, dist: Any, pickled: bytes | None = None) -> None:
        self._dist, self._pickled = dist, pickled

    def get(self) -> Any:
        if self._dist is not None:
            return self._dist
        if self._pickled is None:
            raise ValueError(
                "u_error needs the distribution, which could not be pickled with this sampler; "
                "read midpoint_error instead"
            )
        return pickle.loads(self._pickled)

    def __deepcopy__(self, memo: Any) -> _Source:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _Source, (None, self._pickled or pickle.dumps(self.get()))
        except Exception:
            return _Source, (None,)


class NumericalInverseHermite:
    """A fast quantile function and sampler for a continuous distribution, built from its CDF.

    Parameters
    ----------
    dist
        An object with a ``cdf`` method; order 3 needs ``pdf`` too, and order 5 also ``dpdf``.
        They may take only floats. ``support`` and ``sf`` (or ``ccdf``) are used if it has them.
    domain
        The ``(lower, upper)`` interval to truncate the distribution to.
    order
        The degree of the polynomial pieces: 1, 3 or 5.
    u_resolution
        The most that ``abs(u - cdf(ppf(u)))`` may be, from 1e-15 to 1e-2. Where doubles are too
        coarse for that, a ``RuntimeWarning`` and :attr:`midpoint_error` give what they allow.
    construction_points
        Points to use as knots, such as kinks of the density.
    random_state
        A ``Generator`` or ``RandomState``; an int, which seeds a ``RandomState``; or None, for
        NumPy's global one.
    """

    def __init__(
        self,
        dist: Any,
        *,
        domain: ArrayLike | None = None,
        order: int = 3,
        u_resolution: float = 1e-12,
        construction_points: ArrayLike | None = None,
        random_state: Any = None,
    ) -> None:
        if np.ndim(order) or order is True or order not in (1, 3, 5):
            raise ValueError(f"order must be 1, 3 or 5, but is {order!r}")
        self._order = int(order)
        self._resolution = as_number(u_resolution, "u_resolution")
        knots = () if construction_points is None else construction_points
        self.set_random_state(random_state)
        self._source = _Source(dist)
        self._table = HermiteTable(
            _methods(dist),
            _domain_of(dist, domain),
            self._order,
            self._resolution,
            as_floats(knots, "construction_points").reshape(-1),
        )
        if self.midpoint_error > self._resolution:
            warnings.warn(
                f"the u-error is {self.midpoint_error:.2g}, above the u_resolution of "
                f"{self._resolution:g}: the cdf jumps, or doubles are too coarse to follow it. "
                "Shift the distribution towards zero, or raise u_resolution",
                RuntimeWarning,
                stacklevel=2,
            )

    @property
    def intervals(self) -> int:
        """The number of polynomial pieces."""
        return self._table.intervals

    @property
    def midpoint_error(self) -> float:
        """The u-error over the whole of [0, 1], as estimated from checks in every interval."""
        return self._table.max_error

    def set_random_state(self, random_state: Any = None) -> None:
        """Change the source of uniforms that :meth:`rvs` uses by default."""
        self._random_state = _as_random_state(random_state)

    def ppf(self, u: ArrayLike) -> Any:
        """The quantiles of ``u``. 0 and 1 give the ends of the domain, and values beyond, NaN."""
        if isinstance(u, float):
            return np.float64(self._table.quantile(u))
        levels = as_floats(u, "u")
        quantiles = np.empty(levels.shape)
        self._table.quantiles(levels.reshape(-1), quantiles.reshape(-1))
        return quantiles[()]

    def rvs(self, size: int | Shape | None = None, random_state: Any = None) -> Any:
        """Draw an array of shape ``size``, or one float, from one uniform each.

        ``random_state`` serves for this call alone.
        """
        source = self._random_state if random_state is None else _as_random_state(random_state)
        if size is None:
            return self._table.ppf(source.random())
        shape = (size,) if type(size) is int and 0 <= size <= MAX_OUTPUT else _as_shape(size)
        count, step = math.prod(shape), 16 * BATCH
        if count <= step:
            draws = source.random(count)
        else:
            draws = np.empty(count)
            for start in range(0, count, step):
                draws[start : start + step] = source.random(min(step, count - start))
        self._table.transform(draws)
        return draws.reshape(shape)

    def qrvs(
        self, size: int | Shape | None = None, d: int | None = None, qmc_engine: Any = None
    ) -> Any:
        """Quasi-random draws with shape ``size``, and a last axis of length ``d`` if that is not 1.

        The default engine is a newly scrambled ``Halton(d)``; pass your own for repeatable draws.
        """
        if qmc_engine is None:
            from scipy.stats.qmc import Halton

            qmc_engine = Halton(1 if d is None else as_count(d, "d", 1, 1024))
        elif not is_engine(qmc_engine):
            raise ValueError(f"qmc_engine must be a scipy.stats.qmc.QMCEngine, not {qmc_engine!r}")
        elif d is not None and d != qmc_engine.d:
            raise ValueError(f"d is {d}, but qmc_engine has d={qmc_engine.d}; leave d out")
        width = qmc_engine.d
        shape = () if size is None else _as_shape(size, width)
        draws = np.empty((math.prod(shape), width))
        for rows, uniforms in quasi_random(qmc_engine, len(draws)):
            draws[rows] = uniforms
        self._table.transform(draws.reshape(-1))
        return draws.reshape(shape if width == 1 else (*shape, width))[()]

    def u_error(self, sample_size: int = 100_000) -> UError:
        """Measure ``abs(u - cdf(ppf(u)))`` on a fixed sample of uniforms.

        If the resolution could not be met, the maximum counts :attr:`midpoint_error` in, since a
        sample can miss the few levels where that occurs.
        """
        count = as_count(sample_size, "sample_size", 1, MAX_OUTPUT)
        methods, rng = _methods(self._source.get()), np.random.default_rng(0)
        largest = self.midpoint_error if self.midpoint_error > self._resolution else 0.0
        total = 0.0
        for start in range(0, count, BATCH):
            errors = self._table.u_errors(methods, rng.random(min(BATCH, count - start)))
            largest, total = max(largest, float(errors.max())), total + float(errors.sum())
        return UError(largest, total / count)

    def __repr__(self) -> str:
        table = f"intervals={self.intervals}, midpoint_error={self.midpoint_error:.2g}"
        return f"{type(self).__name__}(order={self._order}, {table})"
