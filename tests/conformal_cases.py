"""Simulated predictions and outcomes whose true law is known."""

from functools import cache
from typing import NamedTuple

import numpy as np
import outward


class Case(NamedTuple):
    predictions: np.ndarray
    outcomes: np.ndarray
    features: np.ndarray


def gaussian(n, dimension=2, seed=0):
    """Correlated Gaussian errors that are the same in every row."""
    rng = np.random.default_rng(seed)
    predictions = rng.normal(size=(n, dimension))
    errors = rng.normal(size=(n, dimension)) + 0.8 * rng.normal(size=(n, 1))
    return Case(predictions, predictions + errors, rng.normal(size=(n, 3)))


def true_scales(features):
    return np.exp(features[:, :2])


def varying(n, seed=0):
    """Two errors whose scales follow two features and whose correlation follows a third."""
    rng = np.random.default_rng(seed)
    features, predictions = rng.uniform(-1.2, 1.2, (n, 4)), rng.normal(size=(n, 2))
    first, second = rng.normal(size=(2, n))
    correlation = 0.9 * np.sign(features[:, 2])
    errors = np.c_[first, correlation * first + np.sqrt(0.19) * second]
    return Case(predictions, predictions + true_scales(features) * errors, features)


def calibrated(case, **options):
    return outward.conformalize(case.predictions, case.outcomes, case.features, **options)


def predicted(predictor, case):
    return predictor.predict(case.predictions, case.features)


@cache
def varying_predictor():
    return calibrated(varying(2000))


def geometric_mean(values):
    return np.exp(np.log(values).mean())
