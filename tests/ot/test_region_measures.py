"""What every kind of region promises of its volume and bounds, against plain Monte Carlo."""

import numpy as np
import pytest
from clouds import cloud
from outward import ot
from scipy.spatial import ConvexHull, HalfspaceIntersection

#: Kind, shape, n, d, level, and whether the volume is exact.
CASES = [
    ("prediction_region", "skewed", 30, 1, 0.9, True),
    ("prediction_region", "skewed", 500, 1, 0.9, True),
    ("prediction_region", "banana", 19, 2, 0.9, False),
    ("prediction_region", "rounded", 60, 2, 0.5, False),
    ("prediction_region", "t2", 99, 4, 0.9, False),
    ("prediction_region", "gaussian", 300, 3, 0.9, True),
    ("prediction_region", "banana", 999, 2, 0.5, True),
    ("prediction_region", "banana", 999, 2, 0.99, True),
    ("prediction_region", "skewed", 999, 3, 0.9, False),
    ("prediction_region", "skewed", 999, 4, 0.9, False),
    ("quantile_region", "skewed", 30, 1, 0.8, True),
    ("quantile_region", "banana", 200, 2, 0.8, True),
    ("quantile_region", "rounded", 200, 2, 0.8, True),
    ("quantile_region", "gaussian", 200, 3, 0.6, True),
    ("quantile_region", "gaussian", 200, 4, 0.4, False),
]


@pytest.mark.parametrize(("kind", "shape", "n", "d", "level", "exact"), CASES)
def test_volume_and_bounds(kind, shape, n, d, level, exact):
    region = getattr(ot.fit(cloud(shape, n, d)), kind)(level)
    (lower, upper), volume, error = region.bounds(), region.volume(), region.volume_error()
    assert region.bounded and isinstance(volume, float)
    assert error == 0 if exact else 0 < error < volume / 300
    width = upper - lower
    count = 100_000 * d
    points = np.random.default_rng(0).uniform(lower - width / 20, upper + width / 20, (count, d))
    inside = region.select(points)
    expected = len(inside) / count * np.prod(1.1 * width)
    assert abs(volume - expected) < 4 * (error + expected / np.sqrt(len(inside)))
    assert (lower <= inside).all() and (inside <= upper).all()
    # Random points miss the tips of spikes in many dimensions. With few rows they also miss the
    # slices on which a coordinate ties with a source's, and so changes the spreads.
    found = 0.7 if d > 1 and n < 119 else [0.99, 0.95, 0.8, 0.7][d - 1]
    assert (np.ptp(inside, axis=0) > found * width).all()


def test_a_union_in_four_dimensions_has_its_cells_volume_and_box():
    T = ot.fit(cloud("banana", 100, 4))
    region, corners = T.quantile_region(0.2), []
    for label, (A, b) in zip(region.labels, region.halfspaces(), strict=True):
        corners.append(
            HalfspaceIntersection(np.c_[A, -b], T.cell(label).interior_point).intersections
        )
    volume = sum(ConvexHull(points, qhull_options="QJ").volume for points in corners)
    assert region.volume() == pytest.approx(volume, rel=0.01)
    (lower, upper), corners = region.bounds(), np.concatenate(corners)
    slack = np.r_[corners.min(axis=0) - lower, upper - corners.max(axis=0)]
    assert (slack >= 0).all() and (slack < 0.02).all()


@pytest.mark.parametrize(("n", "d"), [(99, 2), (200, 3), (300, 4), (200, 6)])
def test_a_quantile_region_is_bounded_until_it_reaches_the_hull(n, d):
    T = ot.fit(cloud("gaussian", n, d))
    planes = ConvexHull(T.targets).equations
    on_hull = (T.targets @ planes[:, :-1].T + planes[:, -1]).max(axis=1) > -1e-10
    for level in (0.3, 0.6, 0.8, 0.95):
        region = T.quantile_region(level)
        assert region.bounded == (not on_hull[region.labels].any())
        assert region.bounded or region.volume() == np.inf


def test_the_volume_of_a_ball_in_sixteen_dimensions_of_few_rows():
    region = ot.fit(cloud("gaussian", 60, 16)).prediction_region(0.9)
    rng = np.random.default_rng(0)
    points = 1.3 * rng.normal(size=(100_000, 16))
    density = np.exp(-0.5 * (points**2).sum(axis=1) / 1.3**2) / (2 * np.pi * 1.3**2) ** 8
    terms = region.contains(points) / density
    error = terms.std() / np.sqrt(len(terms)) + region.volume_error()
    assert abs(region.volume() - terms.mean()) < 4 * error < 0.3 * region.volume()
