"""The inverse of the smooth map, and the laws that it carries back."""

import numpy as np
import pytest
from clouds import SHAPES, cloud
from law_contract import LawContract
from numpy.testing import assert_allclose, assert_array_equal
from outward import ot
from scipy.spatial import ConvexHull
from scipy.special import softmax


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "d"), [(40, 1), (150, 2), (120, 4)])
def test_reaches_its_tolerance_from_cold_to_hot_and_near_the_hull(shape, n, d):
    transport = ot.fit(cloud(shape, n, d))
    blends = np.random.default_rng(1).dirichlet(np.full(n + 1, 1 / n), 8) @ transport.targets
    outermost = transport.targets[-2:]
    targets = np.vstack([0.5 * blends, (1 - 1e-6) * blends, (1 - 1e-10) * outermost])
    for factor in (1e-3, 1, 1e5):
        smooth = transport.smooth(factor * transport.smooth().temperature)
        assert_allclose(smooth(smooth.inverse(targets)), targets, rtol=0, atol=1e-9)


@pytest.mark.parametrize("d", [1, 2, 8, 40])
def test_returns_the_point_that_was_mapped(d):
    smooth, points = ot.fit(cloud("gaussian", 300, d)).smooth(0.3), cloud("gaussian", 10, d, seed=1)
    assert_allclose(smooth.inverse(smooth(points)), points, rtol=0, atol=1e-9)


def test_a_cold_inverse_of_an_inner_centre_is_in_its_cell():
    transport = ot.fit(cloud("gaussian", 99, 2))
    points = transport.smooth(1e-6).inverse(transport.targets[:80])
    assert_array_equal(transport.label(points), np.arange(80))


def test_custom_targets_in_unequal_units():
    units = np.array([1e5, 1e-3, 1])
    transport = ot.fit(cloud("gaussian", 50, 3), (7 + cloud("skewed", 51, 3, seed=1)) * units)
    targets = np.random.default_rng(2).dirichlet(np.ones(51), 10) @ transport.targets
    smooth = transport.smooth()
    assert_allclose(smooth(smooth.inverse(targets)) / units, targets / units, rtol=0, atol=1e-9)


@pytest.mark.parametrize("temperature", [1e-4, 0.2, 100])
@pytest.mark.parametrize("d", [2, 3])
def test_the_boundary_and_the_outside_are_refused(d, temperature):
    transport = ot.fit(cloud("banana", 60, d))
    smooth = transport.smooth(temperature)
    for corners in transport.targets[ConvexHull(transport.targets).simplices[:6]]:
        middle = corners.mean(axis=0)
        for target in (corners[0], middle, (1 + 1e-9) * middle, 1.05 * middle, 1e200 * middle):
            with pytest.raises(ValueError, match="row 1 is not strictly inside the convex hull"):
                smooth.inverse([0.5 * middle, target])


def test_targets_that_do_not_span_are_refused():
    flat = ot.fit(cloud("gaussian", 4, 2), np.outer(np.arange(5), [0.3, 0.7]))
    few = ot.fit(cloud("gaussian", 2, 4))
    for transport in (flat, few):
        with pytest.raises(ValueError, match="span"):
            transport.smooth().inverse(transport.targets.mean(axis=0))
    assert few.smooth().density(np.zeros(4)) == 0


def test_a_temperature_past_double_precision_is_an_error():
    with pytest.raises(ValueError, match="higher temperature"):
        ot.fit(cloud("gaussian", 30, 2)).smooth(1e-40).inverse([0.21, 0.13])


def test_a_law_that_leaves_the_hull_cannot_be_pulled_back():
    transport = ot.fit(cloud("gaussian", 99, 2))
    smooth, reference = transport.smooth(), transport.reference
    doubled = ot.Law(reference, forward=lambda points, labels: 2 * points)
    for law in (reference, ot.Law(reference, cells=[3, 95]), doubled):
        with pytest.raises(ValueError, match="hull"):
            smooth.pullback(law)
    with pytest.raises(ValueError, match="dimension"):
        smooth.pullback(ot.Reference(5, 3))
    with pytest.raises(TypeError, match="Law"):
        smooth.pullback([0.1, 0.2])


def test_a_candidate_blends_the_augmented_source():
    transport, candidate = ot.fit(cloud("banana", 45, 2)), np.array([0.7, -0.1])
    points = np.vstack([transport.source, candidate])
    law = transport.smooth(0.2).pullback(transport.reference, candidate=candidate)
    targets = transport.reference.sample(50, rng=0)
    weights = softmax((targets @ points.T - transport.potential(points)) / 0.2, axis=1)
    assert_allclose(law.sample(50, rng=0), weights @ points, atol=1e-12)
    with pytest.raises(ValueError, match="no density"):
        law.pdf(candidate)


class TestPullback(LawContract):
    @pytest.fixture
    def law(self):
        transport = ot.fit(cloud("banana", 48, 2))
        return transport.smooth(0.3).pullback(ot.Law(transport.reference, cells=range(7, 35)))
