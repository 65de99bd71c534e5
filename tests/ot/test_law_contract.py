import numpy as np
import pytest
from cell_maps import Gaps, Stretch, inverses
from law_contract import LawContract
from outward import ot


def weighted(n, dimension, **options):
    weights = np.random.default_rng(n).dirichlet(np.ones(n + 1))
    return ot.Law(ot.Reference(n, dimension), weights=weights, **options)


def predictive():
    gaps = Gaps([-3, -1, 0.5, 0.75, 4, 6])
    return ot.fit(gaps.edges[1:-1]).predictive_distribution(gaps.forward, **inverses(gaps))


def stretched():
    stretch = Stretch([[2, 1], [0, 0.5]])
    return weighted(24, 2, forward=stretch.forward, **inverses(stretch))


LAWS = {
    "reference on a line": lambda: ot.Reference(8, 1),
    "reference in the plane": lambda: ot.Reference(40, 2),
    "reference in 6 dimensions": lambda: ot.Reference(150, 6),
    "one cell": lambda: ot.Law(ot.Reference(300, 3), cells=[211]),
    "some cells": lambda: ot.Law(ot.Reference(60, 4), cells=[50, 2, 31], weights=[0.5, 0.2, 0.3]),
    "weighted on a line": lambda: weighted(10, 1),
    "weighted in 9 dimensions": lambda: weighted(120, 9),
    "predictive": predictive,
    "mapped with no transport": stretched,
}


class TestEveryLaw(LawContract):
    @pytest.fixture(params=LAWS)
    def law(self, request):
        return LAWS[request.param]()
