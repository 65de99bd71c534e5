"""The smooth map, its derivatives and its density, against direct formulas."""

import copy
import decimal
import pickle
from fractions import Fraction

import numpy as np
import outward
import pytest
from clouds import cloud
from numpy.testing import assert_allclose, assert_array_equal
from outward import ot
from scipy.spatial import ConvexHull
from scipy.special import logsumexp, softmax


def exact_log_determinant(transport, temperature, point):
    """Rational arithmetic on weights that have an unbounded exponent."""
    values = (transport.targets @ point - transport.phi) / temperature
    weights = np.array([Fraction(decimal.Decimal(log).exp()) for log in values - values.max()])
    # Centres on one ray must be collinear exactly, not only to rounding.
    exact, reference = np.vectorize(lambda value: Fraction(round(value, 12))), transport.reference
    rows = np.c_[
        [Fraction(1)] * len(values), exact(reference.ranks)[:, None] * exact(reference.signs)
    ]
    matrix = (rows.T * weights) @ rows / weights.sum()
    total = 0.0
    while len(matrix):
        pivot = matrix[0, 0]
        total += float(
            decimal.Decimal(pivot.numerator).ln() - decimal.Decimal(pivot.denominator).ln()
        )
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:]) / pivot
    return total - transport.dimension * np.log(temperature)


@pytest.mark.parametrize("custom", [False, True])
@pytest.mark.parametrize(
    ("n", "d"), [(1, 1), (31, 1), (3000, 1), (64, 2), (3000, 2), (200, 5), (90, 33)]
)
def test_matches_a_direct_softmax_from_cold_to_hot(n, d, custom):
    targets = 3 + cloud("skewed", n + 1, d, seed=2) if custom else None
    transport = ot.fit(2 + cloud("banana", n, d), targets)
    points = 2 + cloud("t2", 25, d, seed=1)
    for temperature in (1e-5, 1e-3, 0.07, 50.0):
        smooth = transport.smooth(temperature)
        values = (points @ transport.targets.T - transport.phi) / temperature
        weights = softmax(values, axis=1)
        images = weights @ transport.targets
        offsets = transport.targets - images[:, None]
        covariances = (weights[:, None] * offsets.transpose(0, 2, 1)) @ offsets
        noise = 1e-13 * (1 + np.abs(values).max())
        assert_allclose(
            smooth.potential(points), temperature * logsumexp(values, axis=1), atol=1e-10
        )
        assert_allclose(smooth(points), images, rtol=0, atol=noise)
        assert_allclose(smooth.jacobian(points) * temperature, covariances, rtol=0, atol=noise)
        both = smooth.map_jacobian(points)
        assert_array_equal(both[0], smooth(points))
        assert_array_equal(both[1], smooth.jacobian(points))


@pytest.mark.parametrize("d", [1, 3])
def test_derivatives_match_finite_differences(d):
    smooth = ot.fit(cloud("skewed", 70, d)).smooth()
    point, steps = np.linspace(0.6, 1.4, d), 1e-5 * np.eye(d)
    for function, derivative in ((smooth.potential, smooth), (smooth, smooth.jacobian)):
        slope = (function(point + steps) - function(point - steps)) / 2e-5
        assert_allclose(slope, derivative(point[None])[0], atol=1e-8)


@pytest.mark.parametrize("d", [1, 2, 4])
def test_agrees_with_yemale(d):
    peer = pytest.importorskip("yemale.ot")
    source, points = cloud("banana", 80, d), cloud("gaussian", 20, d, seed=1)
    ours, theirs = ot.fit(source).smooth(0.3), peer.fit(source).smooth(0.3)
    for name in ("__call__", "jacobian", "log_density"):
        assert_allclose(getattr(ours, name)(points), getattr(theirs, name)(points), atol=1e-8)
    assert np.ptp(ours.potential(points) - theirs.potential(points)) < 1e-8
    options = {"target": points / 3, "candidate": points[:1]}
    assert_allclose(ours.inverse(**options), theirs.inverse(**options), atol=1e-8)


@pytest.mark.parametrize(("n", "d"), [(12, 1), (30, 2), (25, 3)])
@pytest.mark.parametrize(("temperature", "reach"), [(0.5, 1), (0.5, 40), (0.5, 600), (2e-3, 1)])
def test_log_density_is_right_where_weights_underflow(n, d, temperature, reach):
    transport = ot.fit(cloud("gaussian", n, d))
    smooth, points = transport.smooth(temperature), reach * cloud("gaussian", 3, d, seed=3)
    expected = [exact_log_determinant(transport, temperature, point) for point in points]
    found = smooth.log_density(points) - transport.reference.logpdf(smooth(points))
    assert_allclose(found, expected, rtol=1e-9, atol=1e-8)


def test_log_density_is_finite_at_any_distance():
    smooth = ot.fit(cloud("gaussian", 99, 2)).smooth(0.4)
    logs = smooth.log_density(np.outer([1, 1e3, 1e100], [300, 90]))
    assert -260 < logs[0] < -150
    assert np.isfinite(logs).all()
    with pytest.raises(ValueError, match="too far"):
        smooth([1e308, -1e308])


def test_density_integrates_to_the_reference_mass_of_the_hull():
    transport = ot.fit(cloud("gaussian", 40, 2))
    smooth, facets = transport.smooth(0.25), ConvexHull(transport.targets).equations
    angles = np.linspace(0, 2 * np.pi, 1440, endpoint=False)
    directions = np.c_[np.cos(angles), np.sin(angles)]
    hull_mass = np.mean(1 / (directions @ facets[:, :2].T / -facets[:, 2]).max(axis=1))
    # Polar coordinates about the preimage of the origin cancel the density's pole.
    steps = np.arange(0.01, 6, 0.02)
    radii = np.sinh(steps)
    points = smooth.inverse([0, 0]) + radii[:, None, None] * directions
    total = 2 * np.pi * 0.02 * (radii * np.cosh(steps)) @ smooth.density(points).mean(axis=1)
    assert total == pytest.approx(hull_mass, abs=1e-4)
    assert smooth.density_region(hull_mass - 0.003).mass >= hull_mass - 0.003
    with pytest.raises(ValueError, match=f"unattainable.*total is about {str(hull_mass)[:5]}"):
        smooth.density_region(hull_mass + 0.003)


@pytest.mark.parametrize("options", [{}, {"n_integration_points": 300}])
def test_density_region_matches_a_grid(options):
    smooth = ot.fit(cloud("banana", 60, 2)).smooth(0.15)
    region = smooth.density_region(0.7, **options)
    lower, upper = region.bounds()
    size = 1.2 * (upper - lower)
    grid = lower - size / 12 + size * np.mgrid[0:1:400j, 0:1:400j].reshape(2, -1).T
    inside, area = region.contains(grid), size.prod() / 399**2
    assert 0.7 <= region.mass < 0.701
    assert smooth.density(grid[inside]).sum() * area == pytest.approx(region.mass, abs=0.01)
    assert region.volume() == pytest.approx(inside.sum() * area, rel=0.01)
    assert 0 < region.volume_error() < 0.03 * region.volume()
    assert_allclose(
        [grid[inside].min(axis=0), grid[inside].max(axis=0)], [lower, upper], atol=0.01 * size.max()
    )
    assert np.all((lower <= grid[inside]) & (grid[inside] <= upper))
    assert_array_equal(pickle.loads(pickle.dumps(region)).contains(grid[::97]), inside[::97])


@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_the_default_temperature_follows_the_data(scale, shift):
    source, points = cloud("t2", 50, 2), cloud("gaussian", 9, 2, seed=1)
    plain, moved = ot.fit(source).smooth(), ot.fit(scale * source + shift).smooth()
    assert moved.temperature / scale == pytest.approx(plain.temperature)
    assert_allclose(moved(scale * points + shift), plain(points), atol=1e-5)
    assert_allclose(
        moved.log_density(scale * points + shift) + 2 * np.log(scale),
        plain.log_density(points),
        atol=1e-4,
    )
    assert_allclose((moved.inverse(plain(points)) - shift) / scale, points, atol=1e-4)


def test_shapes_follow_the_input():
    line, plane = (ot.fit(cloud("gaussian", 20, d)).smooth() for d in (1, 2))
    assert line(0.3).shape == (1,)
    assert line.jacobian([0.3]).shape == (1, 1, 1)
    assert plane.jacobian(np.zeros((4, 3, 2))).shape == (4, 3, 2, 2)
    assert [part.shape for part in plane.map_jacobian(np.zeros((0, 2)))] == [(0, 2), (0, 2, 2)]
    assert isinstance(plane.density([1, 2]), float)


def test_tables_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame(cloud("banana", 30, 2), columns=["wind", "rain"])
    smooth = ot.fit(table).smooth()
    assert_array_equal(smooth(table[["rain", "wind"]]), smooth(table.to_numpy()))
    region = smooth.density_region(0.5)
    assert_array_equal(region.contains(table[["rain", "wind"]]), region.contains(table.to_numpy()))


@pytest.mark.parametrize("temperature", [None, 1e-5])
def test_results_depend_on_neither_copies_threads_nor_batches(temperature):
    smooth, points = ot.fit(cloud("t2", 2500, 2)).smooth(temperature), cloud("t2", 300, 2, seed=1)
    expected, before = smooth.log_density(points), outward.get_n_threads()
    for other in (copy.deepcopy(smooth), pickle.loads(pickle.dumps(smooth))):
        assert_array_equal(other.log_density(points), expected)
    assert smooth.log_density(points[77]) == expected[77]
    try:
        outward.set_n_threads(1)
        assert_array_equal(smooth.log_density(points), expected)
    finally:
        outward.set_n_threads(before)


@pytest.mark.parametrize("temperature", [0, -1.0, np.nan, np.inf, [0.1, 0.2], "warm"])
def test_a_bad_temperature_is_named(temperature):
    with pytest.raises((TypeError, ValueError), match="temperature"):
        ot.fit([1.0, 2.0]).smooth(temperature)


def test_custom_targets_have_no_reference_laws():
    transport = ot.fit([1.0, 2.0], target=[-4.0, 0.0, 9.0])
    smooth = transport.smooth()
    for call in (
        smooth.density,
        smooth.density_region,
        smooth.reference_distribution,
        transport.reference_distribution,
    ):
        with pytest.raises(ValueError, match="Reference"):
            call(0.5)
    with pytest.raises(ValueError, match="Reference"):
        transport.predictive_distribution(lambda points, labels: points)
