"""What a transport takes in and gives back."""

from decimal import Decimal

import numpy as np
import outward
import pandas as pd
import polars as pl
import pytest
from clouds import SHAPES, cloud
from outward import ot
from scipy.optimize import linprog

SOURCE = np.round(20 * cloud("skewed", 60, 3))
POINTS = np.round(20 * cloud("skewed", 25, 3, seed=1))
NAMES = ["a", "b", "c"]

HOLDERS = {
    "float32": lambda x: x.astype(np.float32),
    "integers": lambda x: x.astype(np.int64),
    "unsigned": lambda x: x.astype(np.uint16),
    "lists": lambda x: x.tolist(),
    "decimals": lambda x: [[Decimal(value) for value in row] for row in x.tolist()],
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(">f8"),
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape),
    "nothing masked": np.ma.masked_invalid,
    "pandas": lambda x: pd.DataFrame(x, columns=NAMES),
    "nullable": lambda x: pd.DataFrame(x).astype("Int64"),
    "polars": lambda x: pl.DataFrame(x, schema=NAMES),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_any_holder_gives_the_clean_result(holder):
    clean, held = ot.fit(SOURCE), ot.fit(HOLDERS[holder](SOURCE))
    np.testing.assert_array_equal(held.phi, clean.phi)
    np.testing.assert_array_equal(held.label(HOLDERS[holder](POINTS)), clean.label(POINTS))


def test_tables_are_matched_by_name():
    transport = ot.fit(pd.DataFrame(SOURCE, columns=NAMES))
    expected = transport.label(POINTS)
    shuffled = pd.DataFrame(POINTS, columns=NAMES)[["c", "a", "b"]].assign(note="text")
    np.testing.assert_array_equal(transport.label(shuffled), expected)
    np.testing.assert_array_equal(transport.label(pl.DataFrame(shuffled.to_dict("list"))), expected)
    assert transport.label(shuffled.iloc[3]) == expected[3]
    np.testing.assert_array_equal(transport.label(shuffled.to_dict("list")), expected)
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        transport.label(shuffled.rename(columns={"b": "B"}))
    with pytest.raises(ValueError, match=r"lacks the columns \['b'\]"):
        transport.label(shuffled[["c", "a", "b"]].rename(columns={"b": "B"}).iloc[0])


def with_entry(entry):
    rows = SOURCE.tolist()
    rows[7][1] = rows[30][0] = entry
    return rows


@pytest.mark.parametrize(
    "bad",
    [
        *(with_entry(entry) for entry in (np.nan, -np.inf, 1j, "2.5", None)),
        np.array(with_entry(1j)),
        np.ma.masked_invalid(np.array(with_entry(np.nan))),
        list(np.ma.masked_equal(np.array(with_entry(-1)), -1)),
        pd.DataFrame(with_entry(None)).astype("Float64"),
        pl.DataFrame(with_entry(None), orient="row"),
    ],
)
def test_a_bad_entry_is_refused_by_row(bad):
    for call in (ot.fit, ot.fit(SOURCE).label, lambda target: ot.fit(SOURCE[1:], target)):
        with pytest.raises((ValueError, TypeError), match="row 7"):
            call(bad)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ot.fit([]), "at least one row"),
        (lambda: ot.fit(np.zeros((3, 0))), "one column"),
        (lambda: ot.fit(np.zeros((3, 2, 2))), r"shape \(n, d\)"),
        (lambda: ot.fit([[1, 2], [3]]), "unequal length"),
        (lambda: ot.fit(np.zeros((2, 2000))), "limit of 1024"),
        (lambda: ot.fit([[0, 0], [1, 1e308], [2, -1e308]]), "row 1 .* rescale"),
        (lambda: ot.fit(SOURCE, SOURCE), r"\(61, 3\), one row more"),
        (lambda: ot.fit(SOURCE, ot.Reference(60, 2)), r"\(61, 3\)"),
        (lambda: ot.fit(SOURCE).label([1, 2]), r"\(3,\) or \(\.\.\., 3\)"),
        (lambda: ot.fit(SOURCE).halfspaces(61), "from 0 to 60"),
        (lambda: ot.fit(SOURCE).halfspaces(-1), "at least 0"),
        (lambda: ot.fit([1], [1, 2]).rank(1), "Reference"),
        (lambda: outward.set_n_threads(0), "at least 1"),
    ],
)
def test_errors_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("d", "shape", "leading"),
    [
        (1, (), ()),
        (1, (1,), (1,)),
        (1, (2,), (2,)),
        (1, (4, 1), (4,)),
        (3, (3,), ()),
        (3, (1, 3), (1,)),
        (3, (0, 3), (0,)),
        (3, (2, 5, 3), (2, 5)),
    ],
)
def test_results_keep_the_leading_axes(d, shape, leading):
    transport, point = ot.fit(SOURCE[:, :d]), np.full(shape, 9.5)
    methods = {
        "label": transport.label,
        "target": transport,
        "rank": transport.rank,
        "sign": transport.sign,
        "potential": transport.potential,
    }
    together = transport.evaluate(point)
    assert list(together) == list(methods)
    for name, method in methods.items():
        assert np.shape(method(point)) == leading + (d,) * (name in ("target", "sign"))
        np.testing.assert_array_equal(together[name], method(point))
    assert transport.assignment(point).shape == (*leading, 61)


def test_rank_and_sign_are_the_polar_form_of_the_target():
    transport = ot.fit(SOURCE)
    polar = transport.rank(POINTS)[:, None] * transport.sign(POINTS)
    np.testing.assert_allclose(polar, transport.reference.centers[transport.label(POINTS)])
    assert ot.fit([-1, 1]).sign(0).tolist() == [0]


@pytest.mark.parametrize("target", [None, 5 + cloud("t2", 61, 3)])
def test_halfspaces_hold_exactly_the_points_of_their_label(target):
    transport, points = ot.fit(SOURCE, target), 20 * cloud("skewed", 500, 3, seed=2)
    for label in range(61):
        normals, limits = transport.halfspaces(label)
        inside = np.all(points @ normals.T <= limits, axis=1)
        np.testing.assert_array_equal(inside, transport.label(points) == label)
    expected = (points @ transport.targets.T - transport.phi).max(axis=1)
    np.testing.assert_allclose(transport.potential(points), expected, atol=1e-9)


def test_a_linear_program_on_phi_finds_the_least_potential():
    transport = ot.fit(SOURCE)
    pieces = np.c_[transport.reference.centers, np.full(61, -1.0)]
    best = linprog([0, 0, 0, 1], A_ub=pieces, b_ub=transport.phi, bounds=(None, None))
    assert transport.potential(best.x[:3]) == pytest.approx(best.fun)
    assert transport.potential(POINTS).min() >= best.fun


def test_a_fit_is_not_changed_through_its_arrays():
    source = SOURCE.copy()
    transport = ot.fit(source)
    source[:] = 0
    np.testing.assert_array_equal(transport.source, SOURCE)
    for array in (transport.source, transport.targets, transport.phi):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


@pytest.mark.parametrize("n", [30, 900])
def test_the_largest_doubles_get_the_label_of_their_direction(n):
    transport, directions = ot.fit(cloud("gaussian", n, 2)), np.tanh(cloud("gaussian", 50, 2, 1))
    expected = (directions @ transport.targets.T).argmax(axis=1)
    np.testing.assert_array_equal(transport.label(1.7e308 * directions), expected)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "d"), [(3, 2), (150, 2), (700, 2), (150, 3), (600, 3)])
def test_a_large_batch_gets_the_labels_that_small_ones_do(shape, n, d):
    source, fresh = np.split(cloud(shape, 9 * n, d), [n])
    # Source rows lie on the walls between cells, and the scaled ones lie far outside.
    near = source * (1 + 1e-13 * cloud("gaussian", n, d, 1))
    points = np.r_[fresh, source, near, source * 1e3, (source + source[::-1]) / 2]
    T = ot.fit(source)
    searched = np.concatenate([T.label(few) for few in np.array_split(points, len(points) // 3)])
    assert np.array_equal(T.label(np.tile(points, (2, 1))), np.tile(searched, 2))
    values = points @ T.targets.T - T.phi
    shortfall = values.max(axis=1) - values[np.arange(len(points)), searched]
    assert (shortfall <= 1e-11 * (1 + np.abs(values).max(axis=1))).all()
