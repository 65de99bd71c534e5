"""How well regions and distributions do on rows that calibration never saw."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from outward._inputs import Booleans, as_count
from outward._progress import progress
from outward.conformal.distribution import ConformalDistribution
from outward.conformal.features import Features, group_labels
from outward.conformal.layout import require_finite
from outward.conformal.region import ConformalRegions, NestedRegions
from outward.ot.region import Region, as_coverage

__all__ = [
    "Coverage",
    "Size",
    "coverage",
    "coverage_by_group",
    "energy_score",
    "plot_calibration",
    "size",
    "worst_slab_coverage",
]

# A slab's ends are taken among this many quantiles.
_SLAB_STEPS = 50


class Coverage(NamedTuple):
    """A measured coverage with its exact (Clopper-Pearson) interval. `float()` is the estimate.

    The interval is for this one calibration. Another calibration set has another true coverage.
    """

    estimate: float
    lower: float
    upper: float
    rows: int

    def __float__(self) -> float:
        return self.estimate

    def __str__(self) -> str:
        return f"{self.estimate:.3f} ({self.lower:.3f} to {self.upper:.3f}, {self.rows:,} rows)"


class Size(NamedTuple):
    """Summaries of the volumes of a batch of regions. `float()` is the geometric mean."""

    geometric_mean: float
    median: float
    mean: float

    def __float__(self) -> float:
        return self.geometric_mean


def coverage(regions: Any, outcomes: Any, *, confidence: float = 0.95) -> Coverage:
    """Return the share of outcomes inside their regions."""
    return _measure(_covered(regions, outcomes), confidence)


def coverage_by_group(
    regions: Any, outcomes: Any, groups: Any, *, confidence: float = 0.95
) -> dict[Hashable, Coverage]:
    """Return the coverage among the rows of each label; any labels will do."""
    covered = _covered(regions, outcomes)
    members: dict[Hashable, list[int]] = {}
    for row, label in enumerate(group_labels(groups, len(covered))):
        members.setdefault(label, []).append(row)
    return {label: _measure(covered[rows], confidence) for label, rows in members.items()}


def worst_slab_coverage(
    regions: Any,
    outcomes: Any,
    features: Any,
    *,
    mass: float = 0.2,
    directions: int = 200,
    confidence: float = 0.95,
    rng: Any = 0,
) -> Coverage:
    """Return the coverage in the slab of features where it seems lowest.

    A slab is the rows with `a <= v . x <= b`, and holds at least `mass` of them. It is sought on
    half of the rows, along each feature and along random `directions`. Its coverage is measured
    on the other half, so the search does not bias it.
    """
    covered, generator = _covered(regions, outcomes), np.random.default_rng(rng)
    numbers = Features.of(features).read(features)
    require_finite(numbers, "features", None)
    if len(numbers) != len(covered) or len(covered) < 2:
        raise ValueError(
            f"there are {len(covered)} outcomes and {len(numbers)} rows of features; pass one "
            "row for each outcome, and at least two"
        )
    spreads = numbers.std(axis=0)
    numbers = (numbers - numbers.mean(axis=0)) / np.where(spreads > 0, spreads, 1.0)
    search, measure = np.array_split(generator.permutation(len(covered)), 2)
    least = max(1.0, as_coverage(mass, "mass") * len(search))
    width = numbers.shape[1]
    random = generator.standard_normal((as_count(directions, "directions", 0, 10**5), width))
    worst, slab = np.inf, np.ones(len(measure), bool)
    with progress("Seeking the worst slab") as report:
        for tried, direction in enumerate([*np.eye(width), *random]):
            along = numbers @ direction
            edges = np.unique(np.quantile(along[search], np.arange(1, _SLAB_STEPS) / _SLAB_STEPS))
            bins = np.searchsorted(edges, along)
            rows, hits = (
                np.r_[0, np.bincount(bins[search], weights, len(edges) + 1).cumsum()]
                for weights in (None, covered[search])
            )
            counts = rows - rows[:, None]
            shares = np.where(counts >= least, (hits - hits[:, None]) / counts.clip(1), np.inf)
            first, end = np.unravel_index(shares.argmin(), shares.shape)
            inside = (first <= bins[measure]) & (bins[measure] < end)
            if shares[first, end] < worst and inside.any():
                worst, slab = shares[first, end], inside
            report(tried / (width + len(random)))
    return _measure(covered[measure][slab], confidence)


def size(regions: Any) -> Size:
    """Return the geometric mean, the median and the mean of the regions' volumes."""
    _require_regions(regions)
    volumes = np.atleast_1d(regions.volume())
    _require_rows(volumes)
    with np.errstate(divide="ignore"):
        typical = np.exp(np.log(volumes).mean())
    return Size(float(typical), float(np.median(volumes)), float(volumes.mean()))


def energy_score(
    distribution: ConformalDistribution, outcomes: Any, *, draws: int = 200, rng: Any = 0
) -> float:
    """Return the mean energy score, `E|Y - y| - E|Y - Y'| / 2`; lower is better.

    It is estimated without bias from `draws` draws a row. Distances are in the outputs' own
    units, so an output with large numbers rules the score.
    """
    _require_distribution(distribution)
    points, _ = distribution._read(outcomes)
    _require_rows(points)
    generator, draws = np.random.default_rng(rng), as_count(draws, "draws", 2)
    rows, dimension = len(distribution.core), distribution.dimension
    points = points.reshape(rows, -1, 1, dimension)
    total, first = 0.0, 0
    for block in distribution._blocks(draws * dimension * points.shape[1]):
        drawn = block.sample(draws, generator)
        misses = np.linalg.norm(drawn[:, None] - points[first : first + len(block)], axis=-1)
        spreads = np.linalg.norm(drawn - np.roll(drawn, 1, axis=1), axis=-1)
        total += (misses.mean(axis=(1, 2)) - spreads.mean(axis=1) / 2).sum()
        first += len(block)
    return float(total / rows)


def plot_calibration(distribution: ConformalDistribution, outcomes: Any, ax: Any = None) -> Any:
    """Draw the distribution of the p-values, and return the axes.

    A calibrated predictor follows the diagonal, or lies below it where outcomes tie. The band
    holds the whole curve about 95% of the time, given the rows here and those that were ranked.
    """
    import matplotlib.pyplot as plt

    _require_distribution(distribution)
    p_values = np.sort(np.ravel(distribution.p_value(outcomes)))
    _require_rows(p_values)
    ranked = np.array(distribution.core.ranked())[np.unique(distribution.core.groups())].sum()
    # The two-sample Kolmogorov-Smirnov limit.
    band = 1.358 * np.sqrt(1 / len(p_values) + 1 / ranked)
    ax = plt.subplots(figsize=(4.5, 4.5), layout="constrained")[1] if ax is None else ax
    ends = np.array([0.0, 1.0])
    ax.fill_between(ends, ends - band, ends + band, color="0.9", label="95% band")
    ax.plot(ends, ends, color="0.5", linewidth=1, label="calibrated")
    shares = np.arange(len(p_values) + 1) / len(p_values)
    ax.step(np.r_[0, p_values, 1], np.r_[shares, 1], where="post", label="measured")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="level", ylabel="share of p-values at or below it")
    ax.legend(loc="upper left")
    return ax


def _covered(regions: Any, outcomes: Any) -> Booleans:
    _require_regions(regions)
    covered = np.ravel(regions.contains(outcomes))
    _require_rows(covered)
    return covered


def _require_regions(regions: Any) -> None:
    if isinstance(regions, NestedRegions):
        raise TypeError("these are regions at several levels; measure each by itself")
    if not isinstance(regions, ConformalRegions | Region):
        raise TypeError(
            "the first argument must be regions, such as predictor.predict(...).region(0.9), "
            f"not {type(regions).__name__}"
        )


def _require_distribution(distribution: Any) -> None:
    if not isinstance(distribution, ConformalDistribution):
        raise TypeError(
            "the first argument must be the result of predictor.predict(...), "
            f"not {type(distribution).__name__}"
        )


def _require_rows(values: Any) -> None:
    if not len(values):
        raise ValueError("there are no rows to measure; pass at least one")


def _measure(covered: Booleans, confidence: float) -> Coverage:
    from scipy.special import betaincinv

    tail = (1 - as_coverage(confidence, "confidence")) / 2
    rows, hits = len(covered), int(covered.sum())
    lower = betaincinv(hits, rows - hits + 1, tail) if hits else 0.0
    upper = betaincinv(hits + 1, rows - hits, 1 - tail) if hits < rows else 1.0
    return Coverage(hits / rows, float(lower), float(upper), rows)
