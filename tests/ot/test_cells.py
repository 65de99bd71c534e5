import pickle

import numpy as np
import pytest
from clouds import CONTINUOUS, TIED, cloud
from outward import ot
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection, cKDTree


def highest(direction, normals, limits):
    result = linprog(-direction, A_ub=normals, b_ub=limits, bounds=(None, None))
    return -result.fun if result.status == 0 else np.inf


def inradius(normals, limits):
    lengths = np.linalg.norm(normals, axis=1)
    bounds = [(None, None)] * normals.shape[1] + [(None, 1)]
    goal = np.r_[np.zeros(normals.shape[1]), -1]
    return linprog(goal, A_ub=np.c_[normals, lengths], b_ub=limits, bounds=bounds).x[-1]


@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("shape", ["gaussian", "banana", "t2", "clustered"])
def test_vertices_and_volumes_are_qhulls(shape, d):
    T = ot.fit(cloud(shape, 300, d))
    bounded = [cell for cell in T.cells() if cell.bounded]
    assert len(bounded) > 200
    for cell in bounded[::4]:
        normals, limits = T.halfspaces(cell.label)
        corners = HalfspaceIntersection(np.c_[normals, -limits], cell.interior_point).intersections
        assert cKDTree(corners).query(cell.vertices)[0].max() < 1e-7
        assert cKDTree(cell.vertices).query(corners)[0].max() < 1e-7
        assert not cKDTree(cell.vertices).query_pairs(1e-10)
        assert cell.volume() == pytest.approx(ConvexHull(corners).volume, rel=1e-7)


@pytest.mark.parametrize(("n", "d"), [(6, 1), (2, 2), (24, 2), (2, 3), (26, 3), (24, 4), (4, 6)])
@pytest.mark.parametrize("shape", ["gaussian", "rounded"])
def test_facets_boundedness_and_interiors_are_those_of_linear_programs(shape, n, d):
    T = ot.fit(cloud(shape, n, d))
    for label in range(0, n + 1, 1 + n // 6):
        cell, (normals, limits) = T.cell(label), T.halfspaces(label)
        A, b = cell.halfspaces()
        others = np.delete(np.arange(n + 1), label)
        kept = np.isin(others, cell.neighbours)
        np.testing.assert_allclose(np.c_[A, b], np.c_[normals, limits][kept], atol=1e-12)
        for normal, limit in zip(normals[~kept], limits[~kept], strict=True):
            assert highest(normal, A, b + 1e-12) < limit + 1e-6
        sides = [highest(axis, A, b + 1e-12) for axis in np.r_[np.eye(d), -np.eye(d)]]
        assert cell.bounded == np.isfinite(sides).all()
        assert cell.has_interior == (inradius(normals, limits) > 1e-9)
        if cell.has_interior:
            assert (normals @ cell.interior_point < limits).all()
            for row, facet in enumerate(cell.facets):
                loosened = b + np.eye(len(b))[row]
                assert highest(facet.normal, A, loosened) > facet.limit + 1e-9
        else:
            assert cell.interior_point is None and cell.volume() == 0


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("shape", [*CONTINUOUS, *TIED])
def test_the_diagram_fits_together(shape, d):
    source = cloud(shape, 400, d)
    T = ot.fit(source)
    cells = T.cells()
    size = np.abs(source).max() + 1
    for cell in cells:
        corners = cell.vertices @ T.targets.T - T.phi
        assert (corners.max(axis=1) - corners[:, cell.label] < 1e-9 * size).all()
        along = cell.rays @ T.targets.T
        assert (along.max(axis=1) - along[:, cell.label] < 1e-9).all()
        assert cell.bounded == (len(cell.rays) == 0)
    solid = [cell for cell in cells if cell.has_interior]
    assert (T.label([cell.interior_point for cell in solid]) == [c.label for c in solid]).all()
    if shape in CONTINUOUS:
        assert len(solid) == len(cells)
        pairs = {(cell.label, other) for cell in cells for other in cell.neighbours}
        assert pairs == {(b, a) for a, b in pairs}
    if d > 1:
        planes = ConvexHull(T.targets).equations
        on_hull = (T.targets @ planes[:, :-1].T + planes[:, -1]).max(axis=1) > -1e-10
        assert [not cell.bounded for cell in cells] == on_hull.tolist()


@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
@pytest.mark.parametrize("d", [2, 4])
def test_cells_follow_the_scale_and_origin(scale, offset, d):
    source = np.round(cloud("gaussian", 60, d) * 2**20) / 2**20
    plain, moved = ot.fit(source), ot.fit(source * scale + offset)
    for label in (0, 17, 60):
        assert moved.cell(label).neighbours.tolist() == plain.cell(label).neighbours.tolist()
    if d == 2:
        assert moved.cell(17).volume() == pytest.approx(
            plain.cell(17).volume() * scale**2, abs=0, rel=1e-9
        )


def test_a_far_outlier_leaves_near_cells_sharp():
    T = ot.fit([1, 2, 3, 1e18])
    assert [T.cell(label).volume() for label in (1, 2)] == pytest.approx([1, 1])


def test_targets_on_a_grid_and_on_a_line():
    grid = np.stack(np.meshgrid(*[np.arange(4.0)] * 3), axis=-1).reshape(-1, 3)
    T = ot.fit(cloud("gaussian", 63, 3), target=grid)
    assert sum(cell.bounded for cell in T.cells()) == 8
    strip = ot.fit(cloud("gaussian", 4, 2), target=np.outer(np.arange(5), [1, 2])).cell(2)
    assert strip.neighbours.tolist() == [1, 3]
    assert (strip.bounded, strip.volume(), len(strip.vertices)) == (False, np.inf, 0)


def test_volume_in_four_dimensions_is_estimated():
    T = ot.fit(cloud("gaussian", 120, 4))
    cell, (normals, limits) = T.cell(3), T.halfspaces(3)
    corners = HalfspaceIntersection(np.c_[normals, -limits], cell.interior_point).intersections
    assert cell.volume() == pytest.approx(ConvexHull(corners, qhull_options="QJ").volume, rel=0.01)
    lower, upper = cell.region().bounds()
    assert (lower <= corners.min(axis=0)).all() and (upper >= corners.max(axis=0)).all()
    np.testing.assert_allclose([lower, upper], [corners.min(0), corners.max(0)], atol=0.01)
    with pytest.raises(ValueError, match="only for d <= 3"):
        _ = cell.vertices


def test_a_cell_pickles_and_refuses_a_bad_label():
    T = ot.fit(cloud("gaussian", 30, 2))
    copy = pickle.loads(pickle.dumps(T.cell(4)))
    assert (copy.vertices == T.cell(4).vertices).all()
    assert repr(copy) == f"Cell(label=4, facets={len(copy.facets)}, bounded=True)"
    with pytest.raises(ValueError, match="from 0 to 30"):
        T.cell(31)
    with pytest.raises(TypeError, match="integer"):
        T.cell(1.5)
