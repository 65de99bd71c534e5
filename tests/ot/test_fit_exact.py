"""Fits against brute force."""

import re
from fractions import Fraction
from itertools import permutations

import numpy as np
import outward
import pytest
from clouds import CONTINUOUS, SHAPES, cloud
from outward import ot
from scipy.optimize import linear_sum_assignment
from scipy.stats import chisquare


def best_total(points, targets):
    gains = points @ targets.T
    return gains[linear_sum_assignment(gains, maximize=True)].sum()


def targets_for(kind, n, d, seed):
    return None if kind is None else cloud(kind, n + 1, d, seed + 1)


def assert_optimal_with(transport, candidate):
    points = np.vstack([transport.source, candidate])
    points -= np.median(points, axis=0)
    assignment = transport.assignment(candidate[None])[0]
    assert sorted(assignment) == list(range(len(points)))
    terms = points * transport.targets[assignment]
    assert terms.sum() >= best_total(points, transport.targets) - 1e-13 * np.abs(terms).sum()


@pytest.mark.parametrize("target", [None, "gaussian", "rounded"])
@pytest.mark.parametrize("shape", SHAPES)
def test_phi_is_the_cost_of_leaving_each_target_out(shape, target):
    for seed, (n, d) in enumerate([(1, 1), (1, 3), (2, 5), (9, 1), (12, 2), (47, 2), (55, 3)]):
        source = cloud(shape, n, d, seed)
        transport = ot.fit(source, targets_for(target, n, d, seed))
        targets = transport.targets
        totals = np.array([best_total(source, np.delete(targets, j, 0)) for j in range(n + 1)])
        scale = np.abs(source).sum() * np.abs(targets).max()
        assert np.ptp(transport.phi + totals) <= 1e-13 * scale


@pytest.mark.parametrize("target", [None, "t2", "rounded"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_augmented_assignment_is_optimal(shape, target):
    for seed, (n, d) in enumerate([(100, 1), (170, 2), (515, 2), (150, 7), (90, 20)]):
        points = cloud(shape, n + 2, d, seed)
        transport = ot.fit(points[:n], targets_for(target, n, d, seed))
        for candidate in (points[n], 3 * points[n + 1], points[0]):
            assert_optimal_with(transport, candidate)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "d"), [(2000, 2), (1700, 4), (800, 9)])
def test_large_fits_pass_a_dense_certificate(shape, n, d):
    source = cloud(shape, n, d, seed=5)
    transport = ot.fit(source)
    values = source @ transport.targets.T - transport.phi
    tolerance = 1e-11 * (np.abs(source).sum(axis=1) + np.abs(source).mean())
    for candidate in cloud(shape, 5, d, seed=6):
        taken = values[np.arange(n), transport.assignment(candidate)[:n]]
        assert np.all(taken >= values.max(axis=1) - tolerance)


@pytest.mark.parametrize(("n", "d"), [(5, 2), (300, 2), (900, 3), (1700, 4), (300, 11)])
def test_labels_and_potential_match_a_plain_scan(n, d):
    transport = ot.fit(cloud("banana", n, d))
    points = cloud("cauchy", 1003, d, seed=1)
    values = points @ transport.targets.T - transport.phi
    np.testing.assert_array_equal(transport.label(points), values.argmax(axis=1))
    np.testing.assert_allclose(transport.potential(points), values.max(axis=1), atol=1e-10)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("target", [None, "rounded"])
def test_ties_take_the_smallest_optimal_label(d, target):
    n = 45
    source = cloud("rounded", n, d)
    transport = ot.fit(source, targets_for(target, n, d, 0))
    targets = transport.targets
    rest = np.array([best_total(source, np.delete(targets, j, 0)) for j in range(n + 1)])
    totals = source @ targets.T + rest
    optimal = totals >= totals.max(axis=1, keepdims=True) - 1e-10
    assert optimal.sum(axis=1).min() > 1
    np.testing.assert_array_equal(transport.label(source), optimal.argmax(axis=1))


@pytest.mark.parametrize(("shape", "d"), [("skewed", 1), ("banana", 2), ("t2", 4)])
def test_the_label_of_a_fresh_point_is_uniform(shape, d):
    draws = cloud(shape, 3000 * 12, d).reshape(3000, 12, d)
    labels = [ot.fit(draw[1:]).label(draw[:1])[0] for draw in draws]
    assert chisquare(np.bincount(labels, minlength=12)).pvalue > 1e-3


def test_one_huge_score_on_the_line_hides_no_gap():
    assert ot.fit([1, 2, 3, 1e18]).label([0.5, 1.5, 2.5, 3.5]).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("direction", [(1, 0), (-1, 0), (0, 1), (0.6, -0.8)])
@pytest.mark.parametrize("size", 10.0 ** np.arange(12, 21))
def test_one_huge_row_leaves_the_labels_of_exact_arithmetic(size, direction):
    source = np.array([(1, 0), (0, 1), (-1, -1), size * np.array(direction)])
    transport = ot.fit(source)
    exact = np.vectorize(Fraction, otypes=[object])
    gains = exact(source) @ exact(transport.targets).T
    rest = [
        max(gains[range(4), order].sum() for order in permutations(set(range(5)) - {label}))
        for label in range(5)
    ]
    points = cloud("gaussian", 100, 2)
    expected = (exact(points) @ exact(transport.targets).T + rest).argmax(axis=1)
    np.testing.assert_array_equal(transport.label(points), expected)


@pytest.mark.parametrize("d", [2, 3, 9])
def test_huge_rows_among_many_act_as_merely_large_ones(d):
    source, points = cloud("gaussian", 700, d), cloud("gaussian", 300, d, seed=1)

    def labels(size):
        return ot.fit(np.vstack([size * source[:3], source[3:]])).label(points)

    np.testing.assert_array_equal(labels(1e18), labels(1e7))


@pytest.mark.parametrize(("d", "count"), [(2, 40), (3, 3), (3, 40), (8, 40)])
def test_a_huge_code_in_one_column_is_exact_or_refused(d, count):
    source, points = cloud("gaussian", 1500, d), cloud("gaussian", 300, d, seed=1)

    def labels(size):
        source[:count, 0] = size
        return ot.fit(source).label(points)

    try:
        np.testing.assert_array_equal(labels(1e18), labels(1e6))
    except ValueError as error:
        assert d > 2 and count > 3 and int(re.search(r"row (\d+)", str(error))[1]) < count


@pytest.mark.parametrize("d", [1, 2, 6])
@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_scale_and_offset_change_no_label(d, scale, offset):
    source, points, targets = np.split(cloud("gaussian", 1501, d) + 1e9 - 1e9, [600, 900])
    moved = ot.fit(source * scale + offset).label(points * scale + offset)
    np.testing.assert_array_equal(moved, ot.fit(source).label(points))
    moved = ot.fit(source * scale + offset, targets * scale - offset).label(points * scale + offset)
    np.testing.assert_array_equal(moved, ot.fit(source, targets).label(points))


@pytest.mark.parametrize(("shape", "d"), [("t2", 2), ("rounded", 3), ("banana", 10)])
def test_results_do_not_depend_on_the_thread_count(shape, d):
    source, results = cloud(shape, 3000, d), []
    try:
        for count in (1, 2, 5):
            outward.set_n_threads(count)
            transport = ot.fit(source)
            results.append(
                (transport.phi, transport.label(source), transport.assignment(source[0]))
            )
    finally:
        outward.set_n_threads(None)
    np.testing.assert_equal(results[1], results[0])
    np.testing.assert_equal(results[2], results[0])


@pytest.mark.parametrize("d", range(1, 9))
@pytest.mark.parametrize("shape", list(CONTINUOUS)[:2])
def test_agrees_with_yemale(shape, d):
    peer = pytest.importorskip("yemale.ot")
    source, points = np.split(cloud(shape, 350, d), [150])
    ours, theirs = ot.fit(source), peer.fit(source)
    np.testing.assert_array_equal(ours.label(points), theirs.label(points))
    np.testing.assert_allclose(ours(points), theirs(points), atol=1e-12)
    np.testing.assert_allclose(ours.rank(points), theirs.rank(points), atol=1e-12)
    assert np.ptp(ours.phi - theirs.phi) < 1e-10


def test_rounding_noise_around_repeated_values_is_never_refused():
    for seed in range(1500):
        source = cloud("noise columns", 19, 3, seed)
        transport = ot.fit(source)
        taken = transport.targets[transport.assignment(source[0])]
        augmented = np.vstack([source, source[0]])
        best = best_total(augmented, transport.targets)
        assert np.sum(augmented * taken) == pytest.approx(best, abs=1e-13)
