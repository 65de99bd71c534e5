"""Weights, callbacks and integration."""

import tracemalloc

import numpy as np
import pytest
from cell_maps import Gaps, Stretch, inverses
from numpy.testing import assert_allclose, assert_array_equal
from outward import ot
from scipy import stats

GAPS = Gaps([-2, -1, 1, 1.5, 6])
TRANSPORT = ot.fit([1.5, -1, 1])
LINE = TRANSPORT.reference


def predictive(**changes):
    callbacks = {"map_from_reference": GAPS.forward, **inverses(GAPS), **changes}
    return TRANSPORT.predictive_distribution(**callbacks)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": [0.5, 0.5]}, r"weights must have shape \(4,\)"),
        ({"weights": [[0.25] * 4]}, "weights must be flat"),
        ({"weights": [1, 2, 3, 4]}, "sum to 1"),
        ({"weights": [0.75, 0.5, -0.25, 0]}, "nonnegative, but entry 2"),
        ({"weights": [np.nan, 1, 0, 0]}, "entry 0 is NaN"),
        ({"cells": []}, "cells is empty"),
        ({"cells": [4]}, "cells must be"),
        ({"cells": [-1]}, "cells must be"),
        ({"cells": [0.5]}, "cells must be"),
        ({"cells": [1, 2, 1]}, "holds 1 twice"),
        ({"cells": [True, False, False, False]}, "mask"),
        ({"cells": [0, 1], "weights": [1]}, "weights must have shape"),
        ({"forward": 3}, "function"),
        ({"inverse": GAPS.inverse}, "forward="),
        ({"forward": GAPS.forward, "inverse": GAPS.inverse}, "inverse_logabsdet"),
        ({"transport": ot.fit([1.0])}, "must be a Transport fitted"),
    ],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ot.Law(LINE, **options)


def test_weights_follow_the_order_of_the_cells_and_are_copied():
    weights = np.array([0.7, 0, 0.3])
    law = ot.Law(LINE, cells=[3, 1, 0], weights=weights)
    weights[:] = 0
    assert_array_equal(law.cells, [3, 1, 0])
    assert_array_equal(law.weights, [0.7, 0, 0.3])
    assert_allclose(law.pdf([-0.75, -0.25, 0.25, 0.75]), [0.6, 0, 0, 1.4])
    assert law.expect(lambda u: np.where(np.abs(u[:, 0]) > 0.5, 1, np.nan)) == pytest.approx(1)
    single = ot.Law(LINE, weights=np.float32([0.1, 0.2, 0.3, 0.4]))
    assert single.moment([0]) == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"map_from_reference": lambda u, j: u[:1]}, "forward map must return shape"),
        ({"map_from_reference": lambda u, j: np.c_[u, u]}, "forward map must return shape"),
        ({"map_from_reference": lambda u, j: u * np.nan}, "forward map returned NaN"),
        ({"map_from_reference": lambda u, j: None}, "forward map has None"),
        ({"inverse": lambda x, j: x.T}, "inverse must return shape"),
        ({"inverse": lambda x, j: x * np.nan}, "does not undo.*cell 0.*NaN"),
        ({"inverse": lambda x, j: GAPS.inverse(x, j) + 0.01 * (j == 2)[:, None]}, "undo.*cell 2"),
        ({"inverse_logabsdet": lambda x, j: 0.0}, "inverse_logabsdet must return shape"),
        ({"inverse_logabsdet": lambda x, j: j * np.nan}, "inverse_logabsdet returned NaN"),
        ({"inverse": None, "inverse_logabsdet": None}, "needs the inverse"),
    ],
)
def test_bad_callbacks_are_named(changes, cause):
    for call in (lambda law: law.pdf(0.3), lambda law: law.entropy()):
        with pytest.raises((TypeError, ValueError), match=cause):
            call(predictive(**changes))


def test_a_callbacks_own_error_comes_back_as_itself():
    with pytest.raises(ZeroDivisionError):
        predictive(map_from_reference=lambda u, j: 1 / 0).sample(3)


@pytest.mark.parametrize(
    "call", [lambda law: law.sample(1, rng=0), ot.Law.mean, lambda law: law.pdf(0)]
)
def test_a_map_that_leaves_its_cell_names_the_cell(call):
    def stray(points, labels):
        return GAPS.forward(points, labels) + 0.25 * (labels == 2)[:, None]

    with pytest.raises(ValueError, match="leaves cell 2"):
        call(predictive(map_from_reference=stray))


def test_a_map_in_the_plane_is_checked_too():
    transport = ot.fit(np.random.default_rng(0).normal(size=(30, 2)))
    inner = np.array([cell.interior_point for cell in transport.cells()])
    law = transport.predictive_distribution(lambda points, labels: inner[labels])
    assert_allclose(law.mean(), inner.mean(axis=0))
    with pytest.raises(ValueError, match="leaves cell"):
        transport.predictive_distribution(lambda points, labels: points).sample(5)


def test_tied_sources_may_be_given_atoms():
    law = ot.fit([1.0, 1.0, 2.0]).predictive_distribution(Gaps([0, 1, 1, 2, 3]).forward)
    assert law.expect(lambda x: x[:, 0] == 1) == pytest.approx(0.25)


@pytest.mark.parametrize("transport", [TRANSPORT, None])
@pytest.mark.parametrize("outside", ["extends", "clips", "is undefined"])
def test_density_is_zero_off_the_images_whatever_the_inverse_does_there(transport, outside):
    def inverse(points, labels):
        origins = GAPS.inverse(points, labels)
        clipped = np.clip(origins, GAPS.knots[labels, None], GAPS.knots[labels + 1, None])
        undefined = np.where(origins == clipped, origins, np.nan)
        return {"extends": origins, "clips": clipped, "is undefined": undefined}[outside]

    options = inverses(GAPS) | {"inverse": inverse}
    law = ot.Law(LINE, forward=GAPS.forward, transport=transport, **options)
    points = [-50, -2.00001, -1.5, -1, 0, 1.2, 5, 6.00001]
    assert_allclose(law.pdf(points), [0, 0, 0.25, 0.25, 0.125, 0.5, 1 / 18, 0])


def test_tails_keep_their_density_where_the_inverse_rounds_to_the_rim():
    logistic = stats.logistic()
    law = ot.fit(logistic.ppf([0.25, 0.5, 0.75])).predictive_distribution(
        lambda u, j: logistic.ppf((u + 1) / 2),
        inverse=lambda x, j: 2 * logistic.cdf(x) - 1,
        inverse_logabsdet=lambda x, j: np.log(2) + logistic.logpdf(x),
    )
    points = [-200, -30, 0.1, 25, 36, 200]
    assert_allclose(law.logpdf(points), logistic.logpdf(points))


def test_overlapping_images_add_up():
    law = ot.Law(
        ot.Reference(1, 1),
        weights=[0.3, 0.7],
        forward=lambda u, j: np.abs(u),
        inverse=lambda x, j: x * (2 * j[:, None] - 1),
        inverse_logabsdet=lambda x, j: np.zeros(len(x)),
    )
    assert_allclose(law.pdf([-0.5, 0.5]), [0, 1])
    assert law.entropy() == pytest.approx(0, abs=1e-12)


def test_densities_integrate_to_one():
    stretch, reference = Stretch([[1, 0.3], [0, 0.5]]), ot.Reference(8, 2)
    options = {"cells": [4, 6, 7], "weights": [0.5, 0.2, 0.3]}
    points = 4 * stats.qmc.Sobol(2, seed=0).random(2**16) - 2
    assert 4 * ot.Law(reference, **options).pdf(points / 2).mean() == pytest.approx(1, abs=5e-3)
    mapped = ot.Law(reference, forward=stretch.forward, **inverses(stretch), **options)
    assert 64 * mapped.pdf(2 * points).mean() == pytest.approx(1, abs=1e-2)


def test_callbacks_get_a_few_large_batches():
    sizes = []

    def forward(points, labels):
        assert_array_equal(reference.locate(points), labels)
        sizes.append(len(points))
        return points

    reference = ot.Reference(999, 2)
    law = ot.Law(reference, forward=forward)
    law.sample(100_000, rng=0), law.mean(), law.covariance()
    assert len(sizes) <= 4


@pytest.mark.parametrize(("n", "per_cell"), [(2, 1_000_000), (49_999, 60)])
def test_large_expectations_take_bounded_memory(n, per_cell):
    sizes = []

    def squared_norm(points):
        sizes.append(len(points))
        return (points**2).sum(axis=1)

    tracemalloc.start()
    result = ot.Reference(n, 2).expect(squared_norm, n_integration_points=per_cell)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result == pytest.approx(1 / 3, abs=1e-8)
    assert sum(sizes) == 3_000_000
    assert max(sizes) <= 2**15
    assert peak < 8e6


@pytest.mark.parametrize("per_cell", [1, 7])
def test_random_integration_is_unbiased(per_cell):
    cell, rng = ot.Law(ot.Reference(30, 6), cells=[20]), np.random.default_rng(0)
    exact = cell.covariance() + np.outer(cell.mean(), cell.mean())
    estimates = [
        cell.expect(lambda u: u[:, :, None] * u[:, None], n_integration_points=per_cell, rng=rng)
        for _ in range(1500)
    ]
    assert np.all(np.abs(np.mean(estimates, axis=0) - exact) < 4.5 * stats.sem(estimates))


def test_density_regions_include_every_tie():
    flat = ot.Reference(9, 1).density_region(0.2)
    assert (flat.mass, flat.threshold, flat.volume()) == pytest.approx((1, 0.5, 2))
    steps = ot.Law(LINE, weights=[0.3, 0.1, 1 - 0.3 - 0.1 - 0.3, 0.3]).density_region(0.35)
    assert steps.mass == pytest.approx(0.9)
    assert_array_equal(steps.contains([-0.8, -0.2, 0.2, 0.8]), [True, False, True, True])
    gaps = Gaps([0.1, 0.4, 0.9, 1.2])
    law = ot.Law(ot.Reference(2, 1), forward=gaps.forward, **inverses(gaps))
    region = law.density_region(0.1)
    assert (region.mass, region.volume()) == pytest.approx((2 / 3, 0.6))
    assert_array_equal(region.contains([0.2, 0.6, 1.0]), [True, False, True])
    assert_allclose(region.bounds(), [[0.1], [1.2]], atol=1e-3)
