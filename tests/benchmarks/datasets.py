"""Scores that the benchmarks share: synthetic shapes, and a forest's errors on real data."""

import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

SHAPES = ("gaussian", "banana", "mixture", "t2")


def synthetic(shape, n, dimension, rng):
    """`n` independent rows of one of `SHAPES`; each shape is one fixed law in each dimension."""
    rng = np.random.default_rng(rng)
    points = rng.standard_normal((n, dimension))
    if shape == "banana":
        points[:, -1] = 0.4 * points[:, -1] + points[:, 0] ** 2 - 1
    elif shape == "mixture":
        centers = np.array([[-3.0, -1.0], [3.0, 0.0], [0.0, 4.0]])[:, np.arange(dimension) % 2]
        chosen = rng.choice(3, size=n, p=[0.5, 0.3, 0.2])
        points = centers[chosen] + np.array([1.0, 0.5, 0.7])[chosen, None] * points
    elif shape == "t2":
        points /= np.sqrt(rng.chisquare(2, size=(n, 1)) / 2)
    elif shape != "gaussian":
        raise ValueError(f"shape must be one of {SHAPES}, not {shape!r}")
    return points


class Rows(NamedTuple):
    features: np.ndarray
    outcomes: np.ndarray
    predictions: np.ndarray

    @property
    def residuals(self):
        return self.outcomes - self.predictions


class Split(NamedTuple):
    training: Rows
    calibration: Rows
    test: Rows


def files(folder):
    """The CSV files of a folder, plain or compressed, by name."""
    return {path.name.split(".")[0]: path for path in sorted(Path(folder).glob("*.csv*"))}


def load(path):
    """The `x_*` columns and the `y_*` columns of a CSV file."""
    import pandas as pd

    table = pd.read_csv(path)
    return tuple(table.filter(regex=f"^{prefix}").to_numpy(float) for prefix in ("x_", "y_"))


def split(path, seed=0):
    """Shuffle, train a forest on min(4000, 40%) rows, and predict them and the rows after.

    The next min(2000, 40%) rows are for calibration and up to 2,000 more for testing. The
    result is cached in the temporary folder, under a checksum of the file.
    """
    checksum = zlib.crc32(Path(path).read_bytes())
    cache = Path(tempfile.gettempdir()) / "outward-benchmarks" / f"{checksum:08x}-{seed}.npz"
    if not cache.exists():
        cache.parent.mkdir(exist_ok=True)
        arrays = _shuffle_and_predict(*load(path), seed)
        with tempfile.NamedTemporaryFile(dir=cache.parent, delete=False) as partial:
            np.savez(partial, **arrays)
        Path(partial.name).replace(cache)
    with np.load(cache) as saved:
        columns = [np.split(saved[name], saved["cuts"]) for name in Rows._fields]
    return Split(*(Rows(*part) for part in zip(*columns, strict=True)))


def _shuffle_and_predict(features, outcomes, seed):
    from sklearn.ensemble import ExtraTreesRegressor

    share = int(0.4 * len(features))
    trained, calibrated = cuts = np.cumsum([min(4000, share), min(2000, share)])
    order = np.random.default_rng(seed).permutation(len(features))[: calibrated + 2000]
    features, outcomes = features[order], outcomes[order]
    center, spread = outcomes[:trained].mean(axis=0), outcomes[:trained].std(axis=0)
    spread[spread == 0] = 1
    forest = ExtraTreesRegressor(40, min_samples_leaf=5, max_features=0.5, random_state=seed)
    forest.fit(features[:trained], np.squeeze((outcomes[:trained] - center) / spread))
    predictions = center + spread * forest.predict(features).reshape(outcomes.shape)
    return {"features": features, "outcomes": outcomes, "predictions": predictions, "cuts": cuts}
