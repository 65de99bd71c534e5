"""Calls that take seconds. Each entry makes the inputs, and returns an object and a call on it."""

import functools
import pickle

import numpy as np
import outward
from outward import ot, sampling
from production.catalogue import Logistic


@functools.cache
def normal(rows, dimension):
    return np.random.default_rng(0).standard_normal((rows, dimension))


@functools.cache
def fitted(n, dimension):
    return ot.fit(normal(n, dimension))


@functools.cache
def predictor():
    return outward.conformalize(np.zeros((600, 2)), normal(600, 2), normal(600, 2) ** 2)


def _on(it, call, *inputs):
    return it, functools.partial(call, it, *inputs)


def _with(points, call):
    return None, functools.partial(call, points)


def _fresh(it):
    return pickle.loads(pickle.dumps(it))


def _rows(count):
    return predictor().predict(np.zeros((count, 2)), normal(count, 2))


def _ridge(x):
    return np.exp(-1e3 * (np.linalg.norm(x, axis=-1) - 1) ** 2)


def _grid():
    return sampling.DensityGrid.from_values(([0, 1, 2],) * 8, np.ones((3,) * 8))


def _many(dimension):
    return normal(2_000_000 // dimension, dimension)


LONG_CALLS = {
    "fit, d=2": lambda: _with(normal(400_000, 2), ot.fit),
    "fit, d=16": lambda: _with(normal(30_000, 16), ot.fit),
    "assign": lambda: _with(normal(20_000, 16), lambda x: ot.assign(x, x**3 + 1)),
    "label": lambda: _on(fitted(2000, 8), ot.Transport.label, normal(3_000_000, 8)),
    "cells": lambda: _on(fitted(2000, 8), lambda it: it.cells()),
    "region bounds": lambda: _on(fitted(2000, 8).quantile_region(0.2), lambda it: it.bounds()),
    "smooth map": lambda: _on(fitted(2000, 8).smooth(), ot.SmoothMap.jacobian, _many(8)),
    "smooth inverse": lambda: _on(fitted(2000, 8).smooth(), ot.SmoothMap.inverse, _many(8) / 99),
    "law expectation": lambda: _on(
        ot.Reference(2000, 8), lambda it: it.expect(np.square, n_integration_points=20_000)
    ),
    "predictive draws": lambda: _on(
        _fresh(fitted(2000, 8)).predictive_distribution(), lambda it: it.sample(3_000_000)
    ),
    "conformalize": lambda: _with(
        normal(200_000, 2), lambda y: outward.conformalize(0 * y, y, normal(200_000, 8))
    ),
    "row expectations": lambda: _on(_rows(100_000), lambda it: it.expect(np.square)),
    "row quantiles": lambda: _on(_rows(200_000), lambda it: it.quantile([0.1, 0.9])),
    "interpolant draws": lambda: _on(sampling.LintSampler(_grid()), lambda it: it.sample(10**7)),
    "tree refinement": lambda: _on(
        sampling.DensityTree([-2] * 3, [2] * 3, _ridge, True), lambda it: it.refine(1e-9)
    ),
    "Hermite error": lambda: _on(
        sampling.NumericalInverseHermite(Logistic()), lambda it: it.u_error(10**8)
    ),
}
