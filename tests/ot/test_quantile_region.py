import pickle

import numpy as np
import pytest
from clouds import cloud
from outward import ot


@pytest.mark.parametrize(("n", "d", "coverage"), [(80, 2, 1.0), (999, 4, 0.904), (99, 2, 0.9)])
def test_cells_at_one_radius_enter_together(n, d, coverage):
    T = ot.fit(cloud("gaussian", n, d))
    region = T.quantile_region(0.9)
    assert region.coverage == coverage == len(region.labels) / (n + 1)
    norms = np.linalg.norm(T.targets, axis=1)
    assert region.labels.tolist() == np.flatnonzero(norms <= region.radius + 1e-12).tolist()
    assert (norms < region.radius - 1e-12).mean() < 0.9
    points = cloud("t2", 500, d, seed=1)
    assert (region.contains(points) == np.isin(T.label(points), region.labels)).all()


@pytest.mark.parametrize("d", range(1, 9))
def test_labels_are_yemales(d):
    peer = pytest.importorskip("yemale.ot")
    source, points = cloud("banana", 150 + 7 * d, d), cloud("banana", 200, d, seed=1)
    ours, theirs = ot.fit(source), peer.fit(source)
    for level in (0, 0.1, 0.5, 0.8, 0.9, 0.95, 1):
        region, expected = (
            ours.quantile_region(level),
            theirs.quantile_region(level, randomized=False),
        )
        assert region.labels.tolist() == expected.labels.tolist()
        assert (region.coverage, region.radius) == pytest.approx(
            (expected.coverage, expected.radius)
        )
        assert (region.select(points) == expected.select(points)).all()


@pytest.mark.parametrize(("n", "d"), [(19, 1), (35, 2), (40, 3)])
def test_coverage_is_the_share_of_labels(n, d):
    # Leaving out each of n + 1 points in turn gives each label once.
    points = cloud("skewed", n + 1, d)
    regions = [ot.fit(np.delete(points, row, 0)).quantile_region(0.6) for row in range(n + 1)]
    inside = [
        region.contains(point) for region, point in zip(regions, points[:, None], strict=True)
    ]
    assert np.sum(inside) == len(regions[0].labels)


TIES = {
    "poisson": lambda rng, n: rng.poisson(1, (n, 1)),
    "two values": lambda rng, n: rng.choice([0.1, 0.8], (n, 1)),
    "mostly repeated": lambda rng, n: rng.normal(size=(n, 2)) * (rng.random((n, 1)) < 0.02),
}


@pytest.mark.parametrize("kind", ["quantile_region", "prediction_region"])
@pytest.mark.parametrize("name", TIES)
def test_ties_never_lower_the_coverage(name, kind):
    points = TIES[name](np.random.default_rng(0), 100)
    regions = (getattr(ot.fit(np.delete(points, row, 0)), kind)(0.9) for row in range(100))
    assert sum(r.contains(z)[0] for r, z in zip(regions, points[:, None], strict=True)) >= 90


@pytest.mark.parametrize("kind", ["quantile_region", "prediction_region"])
def test_the_one_value_of_a_constant_source_is_inside(kind):
    region = getattr(ot.fit(np.zeros(19)), kind)(0.9)
    assert region.contains(0) and not region.contains(1)
    assert region.bounded and region.volume() == 0


def test_a_randomized_region_has_the_level_on_average():
    T, rng = ot.fit(cloud("gaussian", 99, 2)), np.random.default_rng(0)
    regions = [T.quantile_region(0.835, randomized=True, rng=rng) for _ in range(1000)]
    assert all(region.randomized and region.coverage == 0.835 for region in regions)
    assert np.mean([len(region.labels) for region in regions]) == pytest.approx(83.5, abs=0.15)
    assert all(set(range(80)) <= set(region.labels) <= set(range(90)) for region in regions)
    first, again = (T.quantile_region(0.835, randomized=True, rng=5).labels for _ in range(2))
    assert first.tolist() == again.tolist()
    with pytest.raises(ValueError, match="randomized=True"):
        T.quantile_region(0.9, rng=0)


def test_the_empty_and_the_whole_region():
    T = ot.fit(cloud("gaussian", 30, 2))
    empty, whole = T.quantile_region(0), T.quantile_region(1)
    assert (empty.coverage, empty.radius, empty.bounded, empty.volume()) == (0, 0, True, 0)
    assert (empty.bounds()[0] > empty.bounds()[1]).all() and not empty.contains([0, 0])
    assert (whole.coverage, whole.bounded, whole.volume()) == (1, False, np.inf)
    assert np.isinf(whole.bounds()).all() and whole.contains([1e300, -1e300])


def test_halfspaces_describe_the_region():
    region, points = ot.fit(cloud("banana", 40, 2)).quantile_region(0.5), cloud("banana", 300, 2, 1)
    in_cells = [(points @ A.T <= b).all(axis=1) for A, b in region.halfspaces()]
    assert len(in_cells) == len(region.labels)
    assert (np.any(in_cells, axis=0) == region.contains(points)).all()
    with pytest.raises(ValueError, match="past the limit"):
        ot.fit(np.arange(50_000)).quantile_region(0.9).halfspaces()


def test_a_region_from_a_set_of_targets():
    T = ot.fit([1.0, 2.0, 4.0])
    right = T.region(lambda targets: targets[:, 0] > 0)
    assert (right.labels.tolist(), right.coverage, right.bounded) == ([2, 3], 0.5, False)
    assert np.ravel(right.bounds()) == pytest.approx([2, np.inf])
    assert right.select([0, 3, 9]).tolist() == [3, 9]
    with pytest.raises(TypeError, match="quantile_region"):
        T.region(0.9)
    with pytest.raises(TypeError, match="float64"):
        T.region(lambda targets: targets[:, 0])
    with pytest.raises(ValueError, match="shape"):
        T.region(lambda targets: np.ones(3, dtype=bool))


def test_custom_targets_have_cells_but_no_quantiles():
    T = ot.fit([1.0, 2.0, 4.0, 8.0], target=[0, 1, 1, 2, 3])
    assert T.region(lambda targets: targets == 1).volume() == pytest.approx(3)
    with pytest.raises(ValueError, match="Reference"):
        T.quantile_region(0.5)


def test_a_randomized_region_pickles():
    region = ot.fit(cloud("gaussian", 99, 2)).quantile_region(0.85, randomized=True)
    copy = pickle.loads(pickle.dumps(region))
    assert copy.labels.tolist() == region.labels.tolist() and copy.randomized
    assert repr(copy) == repr(region) and "radius=" in repr(copy)
