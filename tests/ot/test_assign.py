"""The assignment between two clouds, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from clouds import SHAPES, cloud
from outward import ot
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist


@pytest.mark.parametrize(("other", "apart"), [("banana", 0), ("gaussian", 50), ("rounded", 0)])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_cost_is_least_and_the_potentials_prove_it(shape, other, apart):
    for seed, (n, d) in enumerate([(1, 2), (2, 3), (50, 1), (77, 4), (530, 2)]):
        x, y = cloud(shape, n, d, seed), cloud(other, n, d, seed + 9) + apart
        permutation, cost, (u, v) = ot.assign(x, y)
        costs = cdist(x, y, "sqeuclidean")
        assert sorted(permutation) == list(range(n))
        assert cost == pytest.approx(costs[np.arange(n), permutation].sum(), rel=1e-12)
        assert u.sum() + v.sum() == pytest.approx(cost, rel=1e-11)
        assert np.all(u[:, None] + v <= costs + 1e-11 * costs.max())
        if n < 100:
            assert cost == pytest.approx(costs[linear_sum_assignment(costs)].sum(), rel=1e-12)


def test_moving_a_cloud_far_away_changes_no_pair():
    x, y = np.split(cloud("t2", 2000, 2) + 1e9 - 1e9, 2)
    np.testing.assert_array_equal(ot.assign(x, y + 1e9).permutation, ot.assign(x, y).permutation)


def test_tables_are_matched_by_name():
    x = pd.DataFrame(cloud("gaussian", 20, 2), columns=["east", "north"])
    assert ot.assign(x, x[["north", "east"]][::-1]).permutation.tolist() == list(range(19, -1, -1))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2], [1], "the same as x"),
        ([1, 2], [1, np.nan], "y .* row 1"),
        ([1e200], [0], "rescale"),
    ],
)
def test_errors_name_the_cause(x, y, message):
    with pytest.raises(ValueError, match=message):
        ot.assign(x, y)
