"""Every public entry, with one argument made odd: an answer or a clear error, and nothing else.

Methods are found by looking at the objects, so a new one is tested from the day it is added.
"""

import copy
import functools
import inspect
import io
import os
from decimal import Decimal

import numpy as np
import outward
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from outward import metrics, ot, sampling
from production.catalogue import EVERY, Logistic, assert_same, bump, distributions, points, rows

pytestmark = pytest.mark.filterwarnings("ignore")
seeded = settings(
    max_examples=int(os.environ.get("OUTWARD_EXAMPLES", 6)),
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)

EXTREMES = [0.0, -0.0, 1.0, -1.0, 0.5, 5e-324, 1e-160, 1e160, 1.7e308, -1.7e308]
# Counts between these would be honoured, slowly.
COUNTS = st.sampled_from([-(2**70), -1, 0, 1, 2, 3, 2**40, 2**63 - 1, 2**64, 10**400])
SHAPES = st.sampled_from([(), (0,), (1,), (2,), (3,), (0, 2), (2, 0), (1, 2), (3, 1), (3, 2, 2)])
DTYPES = st.sampled_from(["f2", ">f8", "g", "u8", "?", "c16", "U2", "M8[s]", "m8[s]", "i1,i1"])
JUNK = [
    *[None, True, "", "0.5", b"1", 1j, Decimal("0.5"), np.nan, np.inf, -np.inf, pd.NA, bump, len],
    *[[], [[]], [None], [[1, 2], [3]], [[1, "2"]], {}, {"price": 1}, {1, 2}, range(2), object()],
    *[np.ma.masked, np.ma.masked_equal([[1, 2]], 2), pd.DataFrame(), pd.DataFrame({"x": [1.0]})],
    *[pd.Series([1, None], dtype="Int64"), pd.DataFrame([[1, 2]], columns=["price", "price"])],
]


def odd(usual):
    """Values of any kind, and values shaped like the usual one, which get past the first checks."""
    extremes = st.sampled_from(EXTREMES)
    shape = usual.shape if isinstance(usual, np.ndarray) else ()
    return st.one_of(
        arrays.arrays(float, shape, elements=extremes),
        st.sampled_from(JUNK),
        COUNTS,
        arrays.arrays(float, SHAPES, elements=extremes | st.floats()),
        arrays.arrays(DTYPES, SHAPES.filter(bool) | st.just(shape or (2,))),
    )


def first(points):
    return points[:, 0] > 0


PREDICTIONS, OUTCOMES, FEATURES, GROUPS = rows(3, seed=1)
X, Y = (part.to_numpy() for part in rows(30)[:2])
Z, EDGES = points(2) / 4, np.array([-1.0, 0.0, 2.0])
#: A good value for each parameter that has no default, by its name.
USUAL = {
    **dict.fromkeys(["point", "points", "candidates", "target", "x"], Z),
    **dict.fromkeys(["function", "event", "reference_set"], first),
    **{"coverage": 0.5, "mass": 0.3, "q": 0.5, "label": 1, "powers": np.array([2, 0]), "pos": Z[0]},
    **{"outcomes": OUTCOMES.to_numpy(), "predictions": PREDICTIONS.to_numpy(), "X": X, "y": Y},
    **{"u": points(3) ** 2, "tree_tol": 0.3, "domain": (EDGES, EDGES), "law": ot.Reference(5, 2)},
}
#: Values to use in place of a default that would be slow, or wrong for these objects.
CHOSEN = {"n_integration_points": 2, "max_leaves": 300, "sample_size": 50}
#: Plots take long, and these others are scikit-learn's own or build the object.
SKIPPED = {"plot", "at", "from_core", "from_values", "get_params", "set_params", "score"}

FUNCTIONS = {
    ot.fit: {"source": Z, "target": points(2, 4)},
    ot.assign: {"x": Z, "y": Z**2},
    ot.Reference: {"n": 5, "dimension": 2},
    ot.Law: {"reference": ot.Reference(5, 2), "cells": np.arange(2), "weights": np.full(2, 0.5)},
    outward.conformalize: {"predictions": X, "outcomes": Y, "features": X},
    outward.Score: {"function": np.subtract},
    outward.load: {"path": io.BytesIO()},
    outward.save: {"obj": ot.Reference(5, 2), "path": io.BytesIO()},
    sampling.DensityGrid: {"edges": EDGES, "pdf": bump},
    sampling.DensityGrid.from_values: {"edges": EDGES, "values": EDGES**2},
    sampling.DensityTree: {"mins": -np.ones(2), "maxs": np.ones(2), "pdf": bump},
    sampling.LintSampler: {"domain": EDGES, "pdf": bump},
    sampling.NumericalInverseHermite: {"dist": Logistic(), "u_resolution": 1e-4},
    metrics.coverage: {},
    metrics.coverage_by_group: {"groups": GROUPS},
    metrics.worst_slab_coverage: {"features": Z},
    metrics.size: {},
    metrics.energy_score: {"distribution": distributions(), "draws": 5},
}
USUAL["regions"] = distributions().region(0.5)


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [it for it in found if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]


def usual_arguments(function, known=()):
    given = {}
    for parameter in parameters(function):
        if parameter.name in known:
            given[parameter.name] = known[parameter.name]
        elif parameter.default is parameter.empty:
            given[parameter.name] = USUAL[parameter.name]
        else:
            given[parameter.name] = CHOSEN.get(parameter.name, parameter.default)
    return given


@functools.cache
def methods(name):
    """Each public method of an object that takes arguments, with good values for them."""
    it = copy.deepcopy(EVERY[name]())
    names = [name for name in dir(type(it)) if not name.startswith(("_", "set_fit", "set_score"))]
    names = [name for name in (*names, "__call__", "__getitem__") if name not in SKIPPED]
    found = [getattr(it, name) for name in names if inspect.isfunction(getattr(type(it), name, 0))]
    known = {"index": 1}
    if name == "predictor":
        known |= {"features": FEATURES, "groups": GROUPS}
    if name.endswith("line"):
        known |= {"point": Z[:, 0], "powers": np.array([2])}
    return [(method, usual_arguments(method, known)) for method in found if parameters(method)]


def try_odd(function, arguments, data):
    for name, usual in arguments.items():
        value = data.draw(odd(usual), label=f"{function.__name__}({name})")
        try:
            function(**arguments | {name: value})
        except (ValueError, TypeError, IndexError, OSError) as error:
            assert len(str(error)) > 10


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
@seeded
@given(data=st.data())
def test_a_function(function, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try_odd(function, usual_arguments(function, FUNCTIONS[function]), data)


@pytest.mark.parametrize("name", [name for name in EVERY if name != "predictive-4d"])
@seeded
@given(data=st.data())
def test_the_methods_of_an_object(name, data):
    for method, arguments in methods(name):
        try_odd(method, arguments, data)


DISGUISES = [
    np.ndarray.tolist,
    np.asfortranarray,
    np.ma.masked_invalid,
    pd.DataFrame,
    lambda clean: pd.DataFrame(clean).convert_dtypes(),
    lambda clean: clean.repeat(2, axis=1)[:, ::2],
    lambda clean: clean[::-1].copy()[::-1],
    lambda clean: np.frombuffer(b"\0" + clean.tobytes(), offset=1).reshape(clean.shape),
    *[functools.partial(np.asarray, dtype=kind) for kind in ("f2", ">f4", "g", "i1", "u8", "O")],
]
QUERIES = {
    "fit": lambda z: ot.fit(z).phi,
    "assign": lambda z: ot.assign(z, Z).permutation,
    "conformalize": lambda z: outward.conformalize(Z, z).predict(Z).p_value(Z),
    "label": lambda z: EVERY["transport"]().label(z),
    "p_value": lambda z: EVERY["transport"]().p_value(z),
    "contains": lambda z: EVERY["prediction-region"]().contains(z),
    "logpdf": lambda z: EVERY["predictive"]().logpdf(z),
    "smooth": lambda z: EVERY["smooth"]()(z),
    "locate": lambda z: ot.Reference(9, 2).locate(z),
    "density": lambda z: EVERY["grid"]().density(z),
    "predict": lambda z: EVERY["predictor-small"]().predict(z).region(0.5).bounds(),
    "row p_value": lambda z: distributions().p_value(z),
}


@pytest.mark.parametrize("name", QUERIES)
@seeded
@given(clean=arrays.arrays(float, (3, 2), elements=st.integers(0, 6)))
def test_the_form_of_an_array_changes_no_answer(name, clean):
    expected = QUERIES[name](clean)
    for disguise in DISGUISES:
        assert_same([QUERIES[name](disguise(clean))], [expected])


@pytest.mark.parametrize("name", QUERIES)
@seeded
@given(extreme=arrays.arrays(float, (3, 2), elements=st.sampled_from(EXTREMES)))
def test_finite_input_never_gives_nan(name, extreme):
    try:
        answer = QUERIES[name](extreme)
    except ValueError as error:
        assert any(word in str(error) for word in ("row", "scale", "precision"))
    else:
        assert not np.isnan(answer).any()
