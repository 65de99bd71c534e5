"""One small object of every fitted kind, and the answers that any copy of it must repeat."""

import datetime
import functools

import numpy as np
import outward
import pandas as pd
from outward import conformal, ot, sampling

NAMES = ["price", "größe"]


def rows(count, seed=0):
    """Predictions, outcomes, features and groups, with errors that depend on the features."""
    rng = np.random.default_rng(seed)
    predictions = pd.DataFrame(rng.uniform(2, 9, size=(count, 2)), columns=NAMES)
    features = pd.DataFrame({"age": rng.random(count), "kind": rng.choice(["a", "b"], count)})
    errors = rng.normal(size=(count, 2)) @ [[1, 0.5], [0, 1]] * (0.02 + features[["age"]].values)
    labels = ["north", ("south", 2), datetime.date(2024, 2, 29)]
    groups = [labels[row % 3] for row in range(count)]
    return predictions, (predictions + errors).clip(lower=0), features, groups


@functools.cache
def transport(dimension=2, n=40):
    scores = np.random.default_rng(dimension).standard_t(5, size=(n, dimension))
    return ot.fit(pd.DataFrame(scores, columns=NAMES) if dimension == 2 else scores)


@functools.cache
def predictor(shaping="local"):
    return outward.conformalize(*rows(450), limits=(0, None), shaping=shaping)


def distributions():
    predictions, _, features, groups = rows(3, seed=1)
    return predictor("global").predict(predictions, features, groups)


def custom_transport():
    rng = np.random.default_rng(0)
    return ot.fit(rng.poisson(1, size=(12, 2)), rng.normal(size=(13, 2)))


def bump(x):
    return np.exp(-np.sum(np.square(x)))


def halve(points, labels):
    return points / 2


def squashed_error(predictions, outcomes):
    return np.arcsinh(outcomes - predictions)


def growing_scale(predictions, features):
    return 1 + predictions


class Logistic:
    def cdf(self, x):
        return 0.5 + 0.5 * np.tanh(x / 2)

    def pdf(self, x):
        return self.cdf(x) * self.cdf(-x)


def regressor():
    from sklearn.linear_model import LinearRegression

    X, y, *_ = rows(160)
    return (
        outward.ConformalRegressor(LinearRegression())
        .fit(X[:80], y[:80])
        .conformalize(X[80:], y[80:])
    )


STORABLE = {
    "transport": transport,
    "transport-line": lambda: transport(1),
    "transport-custom": custom_transport,
    "reference": lambda: ot.Reference(20, 3),
    "cell": lambda: transport().cell(3),
    "cell-region": lambda: transport().region(lambda targets: targets[:, 0] > 0),
    "quantile-region": lambda: transport().quantile_region(0.5, randomized=True, rng=0),
    "prediction-region": lambda: transport().prediction_region(0.8),
    "prediction-region-shaped": lambda: transport(2, 150).prediction_region(0.9),
    "law": lambda: ot.Law(ot.Reference(20, 2), cells=[7, 2, 11], weights=[0.1, 0.2, 0.7]),
    "predictive": lambda: transport().predictive_distribution(),
    "predictive-line": lambda: transport(1).predictive_distribution(),
    "predictive-4d": lambda: transport(4, 20).predictive_distribution(),
    "smooth": lambda: transport().smooth(),
    "pullback": lambda: transport().smooth().pullback(ot.Reference(9, 2), candidate=[0, 1]),
    "density-region": lambda: ot.Reference(20, 2).density_region(0.5),
    "density-region-smooth": lambda: (
        transport().smooth().density_region(0.4, n_integration_points=4)
    ),
    "grid": lambda: sampling.DensityGrid(([-2, 0, 1, 2], [-1, 0, 3]), bump),
    "predictor": predictor,
    "predictor-small": lambda: outward.conformalize(*(part.values for part in rows(20)[:2])),
    "distributions": distributions,
    "regions": lambda: distributions().region(0.8),
    "region-of-a-row": lambda: distributions()[1].region(0.8),
    "nested-regions": lambda: distributions().region([0.5, 0.8]),
}
WITH_CALLBACKS = {
    "mapped-law": lambda: ot.Law(ot.Reference(20, 2), forward=halve),
    "scored-predictor": lambda: outward.conformalize(*rows(60)[:2], score=squashed_error),
    "scaled-predictor": lambda: outward.conformalize(*rows(60)[:2], scale=growing_scale),
    "regressor": regressor,
    "tree": lambda: sampling.DensityTree([-2, -2], [2, 2], bump),
    "sampler": lambda: sampling.LintSampler(([-2, 0, 2], [-1, 0, 3]), bump, seed=0),
    "hermite": lambda: sampling.NumericalInverseHermite(Logistic(), u_resolution=1e-6),
}
EVERY = STORABLE | WITH_CALLBACKS


def points(dimension, count=3):
    return np.sin(np.arange(1, count * dimension + 1) * 1.7).reshape(count, dimension)


def answers(it, quick=False):
    """What `it` says to fixed questions; if `quick`, none that take many integration points."""
    if isinstance(it, conformal.ConformalPredictor | outward.ConformalRegressor):
        return answers(_predicted(it), quick)
    if isinstance(it, conformal.ConformalDistribution):
        y = 5 + points(it.dimension, 1)[0]
        found = [it.p_value(y), it.rank(y)]
        if type(it) is conformal.ConformalDistribution:
            found += [it.logpdf(y), it.sample(2, rng=0), *answers(it.region(0.7), quick)]
        return found
    if isinstance(it, conformal.NestedRegions):
        return [found for level in it for found in answers(level, quick)]
    if isinstance(it, ot.Region | conformal.ConformalRegions):
        z = points(it.dimension) if isinstance(it, ot.Region) else np.full(2, 5.0)
        measures = [] if quick else [it.volume(), *it.bounds()]
        return [it.contains(z), it.coverage, it.bounded, *measures]
    if isinstance(it, ot.Transport):
        z = points(it.dimension)
        return [it.phi, it(z), it.assignment(z), it.potential(z), it.p_value(z)]
    if isinstance(it, ot.Cell):
        return [it.label, it.neighbours, *it.halfspaces(), it.volume()]
    if isinstance(it, ot.SmoothMap):
        z = points(it.dimension)
        return [it.temperature, it(z), it.jacobian(z), it.potential(z)]
    if isinstance(it, ot.Law):
        draws = it.sample(4, rng=0)
        has_density = "Pullback" not in repr(it) and "mapped=True" not in repr(it)
        densities = [it.logpdf(points(it.dimension) / 2)] if has_density else []
        return [draws, it.cells, it.weights, *densities, it.mean(n_integration_points=2)]
    if isinstance(it, sampling.NumericalInverseHermite):
        return [it.ppf([0.01, 0.5, 0.7]), it.rvs(3, random_state=0)]
    uniforms = points(it.dim + 1) ** 2
    return [it.transform(uniforms), it.density(points(it.dim)), it.mean()]


def _predicted(it):
    predictions, _, features, _ = _NEW_ROWS
    if not isinstance(it, conformal.ConformalPredictor):
        return it.predict_distribution(predictions)
    layout = it.layout
    groups = layout.groups and [layout.groups[row % len(layout.groups)] for row in range(3)]
    return it.predict(predictions.values, layout.features and features, groups)


_NEW_ROWS = rows(3, seed=1)


def threaded_work():
    """A fit and a batch, both large enough to use the pool."""
    fitted = ot.fit(np.random.default_rng(0).normal(size=(1500, 2)))
    return [fitted.phi, fitted.label(points(2, 100_000))]


def assert_same(found, expected):
    """Compare two lists of answers bit for bit."""
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)
