"""The reference partition, and the closed forms of its cells against quadrature."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from outward import ot
from scipy import special, stats

NODES, WEIGHTS = special.roots_legendre(300)


def rule(lower, upper, sine_power=0):
    """Nodes and normalised weights on an interval, for a density like a power of the sine."""
    nodes = lower + (upper - lower) * (NODES + 1) / 2
    weights = WEIGHTS * np.sin(nodes) ** sine_power
    return nodes, weights / weights.sum()


@pytest.mark.parametrize("d", range(1, 9))
def test_agrees_with_yemale(d):
    peer = pytest.importorskip("yemale.ot")
    for n in (1, 2, d, d + 1, 2 * d + 1, 26, 99, 700):
        ours, theirs = ot.Reference(n, d), peer.Reference(n, d)
        points = 1.1 * ours.sample(60, rng=n)
        assert_allclose(ours.centers, theirs.centers, rtol=0, atol=1e-13)
        assert_array_equal(ours.locate(points), theirs.locate(points))
        assert_allclose(ours.logpdf(points), theirs.logpdf(points))
        cell, other = ot.Law(ours, cells=[n // 2]), peer.Law(theirs, cells=[n // 2])
        assert_allclose(cell.covariance(), other.cov(), atol=1e-12)
        assert cell.entropy() == pytest.approx(other.entropy())


@pytest.mark.parametrize(
    ("n", "d"), [(1, 1), (6, 1), (1, 2), (22, 2), (3, 5), (57, 3), (90, 7), (140, 64)]
)
def test_cells_are_equally_likely_and_centres_are_their_means(n, d):
    reference, rng = ot.Reference(n, d), np.random.default_rng(0)
    normals = rng.normal(size=(200 * (n + 1), d))
    points = normals * (rng.random(len(normals)) / np.linalg.norm(normals, axis=1))[:, None]
    labels = reference.locate(points)
    assert stats.chisquare(np.bincount(labels, minlength=n + 1)).pvalue > 1e-3
    for label, center in enumerate(reference.centers):
        inside = points[labels == label]
        assert np.all(np.abs(inside.mean(axis=0) - center) < 5.5 * stats.sem(inside))
    assert_allclose(reference.centers.mean(axis=0), 0, atol=1e-15)
    assert_allclose(reference.ranks[:, None] * reference.signs, reference.centers, atol=1e-16)


@pytest.mark.parametrize(("n", "d"), [(9, 1), (2, 2), (500, 3), (2000, 8), (300, 64), (40, 1024)])
def test_draws_stay_in_their_cell_and_add_up_to_the_reference(n, d):
    reference = ot.Reference(n, d)
    for label in (0, n // 2, n):
        assert_array_equal(
            reference.locate(ot.Law(reference, cells=[label]).sample(200, rng=0)), label
        )
    draws = reference.sample(min(20_000, 2_000_000 // d), rng=1)
    radii = np.linalg.norm(draws, axis=1)
    assert stats.kstest(radii, "uniform").pvalue > 1e-3
    if d > 1:
        height = stats.beta((d - 1) / 2, (d - 1) / 2, -1, 2)
        for along in (draws[:, 0], draws[:, -1], draws.sum(axis=1) / np.sqrt(d)):
            assert stats.kstest(along / radii, height.cdf).pvalue > 1e-3


@pytest.mark.parametrize("label", [0, 499_999, 500_000, 777_777, 1_000_000])
def test_thin_intervals_match_rational_arithmetic(label):
    cell = ot.Law(ot.Reference(1_000_000, 1), cells=[label])
    lower, upper = (Fraction(2 * end, 1_000_001) - 1 for end in (label, label + 1))
    for power in (1, 2, 7, 40):
        exact = (upper ** (power + 1) - lower ** (power + 1)) / (power + 1) / (upper - lower)
        assert cell.moment([power]) == pytest.approx(float(exact), rel=1e-13, abs=0)
    assert cell.covariance()[0, 0] == pytest.approx(
        float((upper - lower) ** 2 / 12), rel=1e-13, abs=0
    )


@pytest.mark.parametrize("side", [4, 1000])
def test_sectors_match_quadrature(side):
    reference = ot.Reference(side * side - 1, 2)
    for shell, arc in ((0, 0), (side // 2, side // 3), (side - 1, side // 4), (side - 1, side - 1)):
        cell = ot.Law(reference, cells=[shell * side + arc])
        radii, radial = rule(shell / side, (shell + 1) / side)
        angles, angular = rule(2 * np.pi * arc / side, 2 * np.pi * (arc + 1) / side)
        points = (radii[:, None, None] * np.c_[np.cos(angles), np.sin(angles)]).reshape(-1, 2)
        weights = np.outer(radial, angular).ravel()
        for powers in ((1, 0), (1, 1), (3, 8), (30, 21)):
            expected = weights @ np.prod(points**powers, axis=1)
            assert cell.moment(powers) == pytest.approx(expected, rel=1e-10, abs=0)
        covariance = np.cov(points.T, aweights=weights, bias=True)
        assert_allclose(cell.covariance(), covariance, rtol=0, atol=1e-11 * covariance.max())
        assert cell.entropy() == pytest.approx(-weights @ cell.logpdf(points), abs=1e-5)


def test_thin_bands_match_quadrature():
    # A million cells in three dimensions are 100 shells of 100 bands of 100 arcs.
    reference = ot.Reference(999_999, 3)
    for band in (0, 37, 50, 99):
        cell = ot.Law(reference, cells=[800_000 + 100 * band + 13])
        radii, radial = rule(0.8, 0.81)
        polar, height = rule(*np.arccos([band / 50 - 0.98, band / 50 - 1]), sine_power=1)
        angles, around = rule(0.26 * np.pi, 0.28 * np.pi)
        for a, b, c in ((1, 0, 0), (2, 1, 1), (41, 12, 25)):
            expected = radial @ radii ** (a + b + c)
            expected *= height @ (np.cos(polar) ** a * np.sin(polar) ** (b + c))
            expected *= around @ (np.cos(angles) ** b * np.sin(angles) ** c)
            assert cell.moment([a, b, c]) == pytest.approx(expected, rel=1e-10, abs=0)
        second = [
            [cell.moment(np.bincount([i, k], minlength=3)) for i in range(3)] for k in range(3)
        ]
        assert_allclose(
            cell.covariance(), second - np.outer(cell.mean(), cell.mean()), rtol=0, atol=1e-12
        )


@pytest.mark.parametrize("d", [4, 64])
def test_half_balls_match_quadrature(d):
    cell = ot.Law(ot.Reference(1, d), cells=[0])
    polar, weights = rule(np.pi / 2, np.pi, sine_power=d - 2)
    for power in (1, 2, 9, 301):
        expected = weights @ np.cos(polar) ** power / (power + 1)
        assert cell.moment([power] + [0] * (d - 1)) == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize(("n", "d"), [(10, 1), (37, 2), (400, 3), (700, 9), (300, 64)])
def test_cells_average_to_the_closed_forms_of_the_whole(n, d):
    whole, rng = ot.Reference(n, d), np.random.default_rng(0)
    mixture = ot.Law(whole, weights=np.full(n + 1, 1 / (n + 1)))
    cells = [ot.Law(whole, cells=[label]) for label in range(n + 1)]
    for degree in (1, 3, 60):
        powers = 2 * rng.multinomial(degree, np.full(d, 1 / d))
        expected = pytest.approx(whole.moment(powers), rel=1e-10, abs=0)
        assert mixture.moment(powers) == expected
        assert np.mean([cell.moment(powers) for cell in cells]) == expected
    first = np.eye(d, dtype=int)[0]
    assert_allclose([cell.moment(first) for cell in cells], whole.centers[:, 0], atol=1e-13)
    assert_allclose(mixture.covariance(), np.eye(d) / (3 * d), atol=1e-14)
    assert mixture.entropy() == pytest.approx(whole.entropy(), abs=1e-11)
    for mass in (0.37, 1):
        ours, ball = mixture.density_region(mass), whole.density_region(mass)
        assert ours.mass == pytest.approx(ball.mass)
        assert ours.log_threshold == pytest.approx(ball.log_threshold)
        assert ours.volume() == pytest.approx(ball.volume(), rel=1e-10, abs=0)
        assert_allclose(ours.bounds(), ball.bounds())


def test_locate_at_the_edges():
    plane = ot.Reference(15, 2)
    assert_array_equal(
        plane.locate([[0, 0], [1e-200, -1e-200], [1, 0], [0.8, 0.8], [1e200, 0]]),
        [0, 3, 12, -1, -1],
    )
    assert_array_equal(ot.Reference(3, 1).locate([-1, -0.5, 0.1, 1, 1.01]), [0, 0, 2, 3, -1])
    assert plane.pdf([0, 0]) == np.inf
    assert plane.logpdf([1e-200, 0]) == pytest.approx(200 * np.log(10) - np.log(2 * np.pi))


def test_is_an_immutable_value():
    reference = ot.Reference(np.int64(12), 3)
    assert {reference, pickle.loads(pickle.dumps(reference))} == {ot.Reference(12, 3)}
    assert reference != ot.Reference(12, 2)
    assert repr(reference) == "Reference(n=12, dimension=3)"
    with pytest.raises(ValueError, match="read-only"):
        reference.centers[0] = 0
    reference.mean()[0] = 5
    assert not reference.mean().any()


@pytest.mark.parametrize(
    ("n", "d", "cause"),
    [
        (0, 2, "n must"),
        (3, 0, "dimension"),
        (2.5, 2, "integer"),
        (10**12, 2, "limit"),
        (10**7, 1000, "limit"),
    ],
)
def test_bad_sizes_are_named(n, d, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ot.Reference(n, d)
