import copy
import pickle

import numpy as np
import outward
import pytest
from clouds import CONTINUOUS, TIED, cloud
from outward import ot
from scipy.special import gamma
from scipy.stats import chi2


def swapped_ranks(points, rows, **options):
    """Each of `rows` in turn trades places with the last point, and is ranked as the candidate."""
    ranks = []
    for row in rows:
        swapped = points.copy()
        swapped[[row, -1]] = points[[-1, row]]
        T = ot.fit(swapped[:-1])
        places = T.prediction_region(0.5, **options).ranked + 1
        ranks.append(round(T.p_value(swapped[-1:], **options)[0] * places))
    return np.sort(ranks)


def ranked_rows(n, count):
    """The rows that are not set aside: those that can move without moving the region's centre."""
    source = np.random.default_rng(0).normal(size=n)

    def center(shift):
        T = ot.fit(source + shift, target=np.arange(n + 1))
        return np.mean(T.prediction_region(0.5, set_aside=count).bounds())

    return [row for row, shift in enumerate(np.eye(n)) if abs(center(shift) - center(0)) < 1e-13]


@pytest.mark.parametrize(("n", "d"), [(1, 2), (2, 1), (4, 3), (9, 16), (19, 6), (40, 2)])
@pytest.mark.parametrize("shape", ["banana", "cauchy", "badly scaled"])
def test_with_few_rows_every_point_is_treated_alike(shape, n, d):
    assert swapped_ranks(cloud(shape, n + 1, d), range(n + 1)).tolist() == list(range(1, n + 2))


@pytest.mark.parametrize("shape", TIED)
@pytest.mark.parametrize(("n", "d"), [(9, 3), (30, 2)])
def test_with_few_rows_ties_only_raise_p_values(shape, n, d):
    assert (swapped_ranks(cloud(shape, n + 1, d), range(n + 1)) >= np.arange(1, n + 2)).all()


@pytest.mark.parametrize("tied", [False, True])
def test_what_is_learned_leaves_the_ranks_exact(tied):
    rows, points = ranked_rows(160, 100), cloud("banana", 161, 2)
    points = np.round(8 * points) if tied else points
    assert len(rows) == 60
    assert ot.fit(points[:-1]).prediction_region(0.9, set_aside=100).shell_weight > 0
    excess = swapped_ranks(points, [*rows, 160], set_aside=100) - np.arange(1, 62)
    assert (excess >= 0).all() if tied else (excess == 0).all()


@pytest.mark.parametrize(("n", "d"), [(19, 1), (60, 3), (199, 2), (999, 2), (500, 5)])
@pytest.mark.parametrize("shape", ["banana", "rounded"])
def test_regions_are_nested_and_match_the_p_value(shape, n, d):
    T, points = ot.fit(cloud(shape, n, d)), cloud(shape, 2000, d, seed=1)
    p_values, before = T.p_value(points), np.zeros(len(points), dtype=bool)
    for percent in (0, 7, 30, 55, 80, 90, 95):
        region = T.prediction_region(percent / 100)
        places, inside = region.ranked + 1, region.contains(points)
        assert region.coverage == -(-places * percent // 100) / places
        assert (inside == (np.round(p_values * places) * 100 > (100 - percent) * places)).all()
        assert (inside >= before).all()
        before = inside


@pytest.mark.parametrize(
    ("n", "level", "rank"),
    [(9, 0.9, 9), (19, 0.9, 18), (99, 0.55, 55), (99, 0.07, 7), (9, 1 - 0.7, 3)],
)
def test_rounding_adds_no_rank(n, level, rank):
    region = ot.fit(cloud("gaussian", n, 2)).prediction_region(level)
    assert (region.ranked, region.coverage, region.bounded) == (n, rank / (n + 1), True)


def test_too_few_rows_give_everything_and_say_how_many_are_needed():
    with pytest.warns(UserWarning, match="9 are needed") as caught:
        region = ot.fit(cloud("gaussian", 5, 2)).prediction_region(0.9)
    assert caught[0].filename == __file__
    assert (region.bounded, region.coverage, region.volume()) == (False, 1, np.inf)
    assert region.contains([1e300, 0]) and np.isinf(region.bounds()).all()
    with pytest.warns(UserWarning, match="lower level"):
        ot.fit(cloud("gaussian", 50, 2)).prediction_region(1)
    with pytest.warns(UserWarning, match="249 are needed, or pass set_aside=0"):
        ot.fit(cloud("gaussian", 248, 2)).prediction_region(0.995)
    assert ot.fit(cloud("gaussian", 249, 2)).prediction_region(0.995).bounded


@pytest.mark.parametrize(("n", "d"), [(9, 2), (9, 16), (99, 4), (999, 2), (999, 4), (999, 16)])
@pytest.mark.parametrize("shape", ["gaussian", "banana"])
def test_distant_points_are_refused(shape, n, d):
    T, directions = (
        ot.fit(cloud(shape, n, d)),
        np.r_[cloud("gaussian", 500, d), np.eye(d), -np.eye(d)],
    )
    region = T.prediction_region(0.9)
    for distance in (1e6, 1e200, 1e307):
        assert not region.contains(distance * directions).any()
        assert (T.p_value(distance * directions) == 1 / (region.ranked + 1)).all()


@pytest.mark.parametrize("n", [19, 99, 500])
def test_unlike_units_and_a_far_origin(n):
    units, origin = np.array([1e5, 1e-2]), np.array([4e5, -120])
    source, points = cloud("gaussian", n, 2), 2 * cloud("gaussian", 2000, 2, seed=1)
    region = ot.fit(source * units + origin).prediction_region(0.9)
    assert not region.contains(origin + 1000 * np.r_[np.diag(units), -np.diag(units)]).any()
    assert region.volume() < 3 * np.pi * chi2.ppf(0.9, 2) * units.prod()
    plain = ot.fit(source).prediction_region(0.9)
    assert (region.contains(points * units + origin) == plain.contains(points)).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
@pytest.mark.parametrize("n", [50, 999])
def test_scale_and_origin_change_no_membership(scale, offset, n):
    source, points = (np.round(cloud("banana", n, 2, seed) * 2**20) / 2**20 for seed in (0, 1))
    plain, moved = (ot.fit(s).prediction_region(0.9) for s in (source, source * scale + offset))
    assert (moved.contains(points * scale + offset) == plain.contains(points)).all()
    assert moved.volume() == pytest.approx(plain.volume() * scale**2, rel=0.01, abs=0)
    np.testing.assert_allclose(
        (np.array(moved.bounds()) - offset) / scale, plain.bounds(), atol=0.05
    )


@pytest.mark.parametrize("d", [2, 4, 6])
def test_correlated_gaussian_regions_are_near_the_best(d):
    mixing = np.linalg.cholesky(0.98 + 0.02 * np.eye(d))
    best = (np.pi * chi2.ppf(0.9, d)) ** (d / 2) / gamma(d / 2 + 1) * np.linalg.det(mixing)
    fits = (ot.fit(cloud("gaussian", 999, d, seed) @ mixing.T + 50) for seed in range(3))
    assert np.mean([T.prediction_region(0.9).volume() for T in fits]) < 1.25 * best


def test_shells_shrink_a_curved_region():
    source = cloud("banana", 2000, 2)
    shaped = ot.fit(source).prediction_region(0.9)
    # Custom targets have no shells, and so give the plain ellipse.
    ellipse = ot.fit(source, target=cloud("gaussian", 2001, 2)).prediction_region(0.9)
    assert shaped.shell_weight > 0 == ellipse.shell_weight
    assert shaped.volume() < 0.9 * ellipse.volume()


@pytest.mark.parametrize("n", [99, 999])
def test_one_gross_error_among_six_outputs_is_seen(n):
    T = ot.fit(cloud("gaussian", n, 6))
    assert T.p_value(10 * np.eye(6)).max() <= 1.3 / (n + 1)


@pytest.mark.parametrize("n", [12, 300])
@pytest.mark.parametrize("shape", [*CONTINUOUS, *TIED])
def test_every_shape_gets_a_bounded_region(shape, n):
    source = cloud(shape, n, 3)
    region = ot.fit(source).prediction_region(0.9)
    (lower, upper), inside = region.bounds(), region.select(source)
    assert region.bounded and np.isfinite([*lower, *upper, region.volume()]).all()
    assert len(inside) > 0.8 * n and (lower <= inside).all() and (inside <= upper).all()


def test_an_outlier_does_not_stretch_the_region():
    for n in (50, 300):
        for row in range(6):
            source = cloud("gaussian", n, 2)
            source[row, 0] = 1e12
            assert np.abs(ot.fit(source).prediction_region(0.9).bounds()).max() < 4


@pytest.mark.parametrize("n", [40, 999])
def test_copies_and_thread_counts_answer_to_the_bit(n):
    source, points = cloud("banana", n, 3), cloud("banana", 5000, 3, seed=1)
    region, before = ot.fit(source).prediction_region(0.9), outward.get_n_threads()
    expected = region.contains(points).tolist(), region.volume(), np.ravel(region.bounds()).tolist()
    outward.set_n_threads(1)
    try:
        refitted = ot.fit(source).prediction_region(0.9)
        for other in (pickle.loads(pickle.dumps(region)), copy.deepcopy(region), refitted):
            found = (
                other.contains(points).tolist(),
                other.volume(),
                np.ravel(other.bounds()).tolist(),
            )
            assert found == expected and repr(other) == repr(region)
    finally:
        outward.set_n_threads(before)


def test_tables_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame(cloud("badly scaled", 200, 2), columns=["degrees", "dollars"])
    T, swapped = ot.fit(table), table[["dollars", "degrees"]]
    region = T.prediction_region(0.8)
    assert (T.p_value(swapped) == T.p_value(table.to_numpy())).all()
    pd.testing.assert_frame_equal(region.select(swapped), swapped[region.contains(table)])


def test_shapes_and_bad_input():
    T = ot.fit(cloud("gaussian", 50, 2))
    region = T.prediction_region(0.9)
    assert np.ndim(T.p_value([0, 0])) == 0 and [0, 0] in region
    assert region.contains(np.zeros((3, 4, 2))).shape == (3, 4)
    assert T.p_value(np.zeros((0, 2))).shape == region.contains(np.zeros((0, 2))).shape == (0,)
    for build in (T.prediction_region, T.quantile_region):
        with pytest.raises(ValueError, match=r"pass 0\.9"):
            build(90)
        with pytest.raises(ValueError, match="from 0 to 1"):
            build(np.nan)
    with pytest.raises(ValueError, match="row 1"):
        region.contains([[0, 0], [np.nan, 0]])
    with pytest.raises(ValueError, match="less than the 50 rows"):
        T.p_value([0, 0], set_aside=50)
