"""Point clouds that are easy and hard for an assignment solver."""

import numpy as np


def _banana(rng, n, d):
    points = rng.normal(size=(n, d))
    points[:, -1] = 0.3 * points[:, -1] + points[:, 0] ** 2
    return points


def _clusters(spread):
    def draw(rng, n, d):
        return 5 * rng.normal(size=(6, d))[rng.integers(6, size=n)] + spread * rng.normal(
            size=(n, d)
        )

    return draw


def _student(freedom):
    def draw(rng, n, d):
        return rng.normal(size=(n, d)) / np.sqrt(rng.chisquare(freedom, size=(n, 1)) / freedom)

    return draw


def _thin(rng, n, d):
    return rng.normal(size=(n, 1)) * rng.normal(size=d) + 1e-3 * rng.normal(size=(n, d))


def _layered(rng, n, d):
    return np.c_[rng.poisson(1, n), rng.normal(0, 0.3, (n, d - 1))]


def _turned_layers(rng, n, d):
    return _layered(rng, n, d) @ np.linalg.qr(rng.normal(size=(d, d))).Q


def _rare_columns(rng, n, d):
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < [1, *[0.002] * (d - 1)])


def _noise_columns(rng, n, d):
    """A tree's errors on outcomes that are nearly always zero: repeats, and rounding noise."""
    leaves = rng.random((max(n // 2, 1), d)) * (
        rng.random((max(n // 2, 1), d)) < [1, *[0.3] * (d - 1)]
    )
    noise = 2.0**-58 * rng.integers(8, size=leaves.shape)
    return (leaves + noise)[rng.integers(len(leaves), size=n)]


CONTINUOUS = {
    "gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "banana": _banana,
    "skewed": lambda rng, n, d: rng.lognormal(size=(n, d)),
    "t2": _student(2),
    "cauchy": _student(1),
    "clustered": _clusters(0.3),
    "tight clusters": _clusters(1e-4),
    "thin": _thin,
    "badly scaled": lambda rng, n, d: rng.normal(size=(n, d)) * np.logspace(0, 5, d),
}
TIED = {
    "rounded": lambda rng, n, d: np.round(2 * rng.normal(size=(n, d))),
    "half rounded": lambda rng, n, d: np.c_[rng.poisson(1, n), rng.normal(size=(n, d - 1))],
    "layered": _layered,
    "turned layers": _turned_layers,
    "thin layers": lambda rng, n, d: _layered(rng, n, d) * [1, *[0.003] * (d - 1)],
    "rare columns": _rare_columns,
    "mostly repeated": lambda rng, n, d: rng.normal(size=(n, d)) * (rng.random((n, 1)) < 0.02),
    "nearly repeated": lambda rng, n, d: (
        rng.poisson(0.3, (n, d)) + (shift := rng.random((n, d))) - shift
    ),
    "noise columns": _noise_columns,
    "identical": lambda rng, n, d: np.ones((n, d)),
    "collinear": lambda rng, n, d: rng.normal(size=(n, 1)) * rng.normal(size=d),
    "constant column": lambda rng, n, d: np.c_[rng.normal(size=(n, d - 1)), np.full(n, 3.0)],
}
SHAPES = CONTINUOUS | TIED


def cloud(shape, n, d, seed=0):
    return SHAPES[shape](np.random.default_rng(seed), n, d).astype(float)
