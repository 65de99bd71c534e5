"""The size, coverage and speed of `outward.conformalize`.

    python tests/benchmarks/bench_conformal.py FOLDER [--splits 5] [--only volumes]

FOLDER holds CSV files with features `x_*` and outcomes `y_*`; `datasets.split` has the protocol.
"""

import argparse
import math

import datasets
import harness
import numpy as np
import outward

LEVEL = 0.9
# The weight of the transport's rank in the column that measures what the transport adds.
RANK_WEIGHT = 1.0
# A set with an output that nearly always repeats has regions of almost no volume. It is listed,
# and left out of the means, which it would rule.
MOSTLY_REPEATED = 0.85
RATIOS = ("Box", "Global shaping", "No features", "Local ellipsoid", "Features", "With rank")


def threshold(scores):
    rank = math.ceil(round((len(scores) + 1) * LEVEL, 9))
    return np.sort(scores)[rank - 1] if rank <= len(scores) else np.inf


def log_ball(dimension, radius):
    return dimension * math.log(radius * math.sqrt(math.pi)) - math.lgamma(dimension / 2 + 1)


def log_box(errors):
    """The conformal box: centres and scales from half of the rows, one radius from the rest."""
    first, second = np.array_split(errors, 2)
    center, scales = first.mean(axis=0), first.std(axis=0)
    return np.log(2 * threshold(np.abs((second - center) / scales).max(axis=1)) * scales).sum()


def log_ellipsoid(errors):
    """The conformal ellipsoid: mean and covariance from half of the rows, radius from the rest."""
    first, second = np.array_split(errors, 2)
    factor = np.linalg.cholesky(np.atleast_2d(np.cov(first.T)))
    radii = np.linalg.norm(np.linalg.solve(factor, (second - first.mean(axis=0)).T), axis=0)
    return log_ball(errors.shape[1], threshold(radii)) + np.log(np.diag(factor)).sum()


def log_local_ellipsoid(predictor, distribution):
    """The ellipsoid with our location, scale and correlation, on the same ranked rows."""
    radii = np.linalg.norm(predictor.core.transport(0).source(), axis=1)
    _, matrices = distribution.core.frames()
    stretch = np.log(matrices.diagonal(0, 1, 2)).sum(axis=1).mean()
    return log_ball(predictor.dimension, threshold(radii)) + stretch


def calibrated(calibration, with_features, **options):
    features = calibration.features if with_features else None
    return outward.conformalize(calibration.predictions, calibration.outcomes, features, **options)


def regions(predictor, test):
    features = test.features if predictor.layout.features else None
    return predictor.predict(test.predictions, features).region(LEVEL)


def measure(calibration, test):
    """Mean log volumes over the global ellipsoid's, as in `RATIOS`; then our two coverages."""

    def ours(with_features, **options):
        predictor = calibrated(calibration, with_features, **options)
        region = regions(predictor, test)
        covered = region.contains(test.outcomes).mean()
        return np.log(region.volume()).mean(), covered, predictor, region

    plain, full = ours(False), ours(True)
    logs = [
        log_box(calibration.residuals),
        ours(False, shaping="global")[0],
        plain[0],
        log_local_ellipsoid(full[2], full[3].distribution),
        full[0],
        ours(True, rank_weight=RANK_WEIGHT)[0],
    ]
    return [*(np.array(logs) - log_ellipsoid(calibration.residuals)), plain[1], full[1]]


def volumes(folder, splits=5):
    harness.header(
        f"90% volume over the global ellipsoid's, {splits} splits",
        "Set (outputs)", *RATIOS, "Coverage, no features / features",
    )  # fmt: skip
    counted = []
    for name, path in datasets.files(folder).items():
        parts = [datasets.split(path, seed) for seed in range(splits)]
        *logs, plain, full = np.mean([measure(*part[1:]) for part in parts], axis=0)
        outcomes = parts[0].calibration.outcomes
        repeated = (outcomes == np.median(outcomes, axis=0)).mean(axis=0).max() > MOSTLY_REPEATED
        counted += [] if repeated else [logs]
        label = f"{name} ({outcomes.shape[1]})" + ", not counted" * bool(repeated)
        harness.row(label, *(f"{ratio:.3g}" for ratio in np.exp(logs)), f"{plain:.3f} / {full:.3f}")
    if not counted:
        return
    means = dict(zip(RATIOS, np.exp(np.mean(counted, axis=0)), strict=True))
    harness.row("Geometric mean", *(f"{ratio:.3g}" for ratio in means.values()), "")
    worst = np.exp(counted)[:, [RATIOS.index("No features"), RATIOS.index("Features")]].max()
    harness.header("Volume targets", "Ratio", "Measured", "At most")
    for what, ratio, target in [
        ("With features, over the global ellipsoid", means["Features"], 0.5),
        ("Without features", means["No features"], 0.9),
        ("The worst set, in either mode", worst, 1.05),
        (
            "Over the ellipsoid with our local shaping",
            means["Features"] / means["Local ellipsoid"],
            0.9,
        ),
    ]:
        harness.row(what, f"{ratio:.3g}", f"{target:g}" + " **missed**" * bool(ratio > target))


def coverage(folder, draws=40):
    """Five splits leave a small set's coverage uncertain by 0.015, so deal its rows again."""
    harness.header(
        f"Coverage at {LEVEL}, over {draws} deals of the calibration and test rows",
        "Set", "No features", "Features", "Target",
    )  # fmt: skip
    for name, path in datasets.files(folder).items():
        _, calibration, test = datasets.split(path)
        pool = datasets.Rows(*map(np.vstack, zip(calibration, test, strict=True)))
        count, shares = min(len(calibration.outcomes), 1000), []
        for seed in range(draws):
            order = np.random.default_rng(seed).permutation(len(pool.outcomes))
            old, new = (
                pool._make(part[rows] for part in pool) for rows in np.split(order, [count])
            )
            both = (regions(calibrated(old, use), new) for use in (False, True))
            shares.append([region.contains(new.outcomes).mean() for region in both])
        means, errors = np.mean(shares, axis=0), np.std(shares, axis=0, ddof=1) / math.sqrt(draws)
        cells = (f"{mean:.3f} ± {error:.3f}" for mean, error in zip(means, errors, strict=True))
        missed = " **missed**" * bool((means < LEVEL - 3 * errors).any())
        harness.row(name, *cells, f"{LEVEL}, less 3 errors{missed}")


def simulated(rows, dimension, seed):
    """Predictions, and skewed outcomes whose scale and correlation depend on them."""
    rng = np.random.default_rng(seed)
    predictions = rng.uniform(1, 4, (rows, dimension))
    errors = rng.exponential(size=(rows, dimension))
    errors[:, -1] += errors[:, 0] * (predictions[:, 0] - 2.5)
    return predictions, predictions * (1 + 0.2 * errors)


def calibration_time():
    import yemale

    harness.header("Calibrating 2,000 rows without features")
    for dimension in (1, 2, 4, 6):
        rows = simulated(2000, dimension, 0)
        yemale.conformalize(*simulated(50, dimension, 0))
        peer = {"yemale": lambda rows=rows: yemale.conformalize(*rows)}
        harness.compare(f"d={dimension}", lambda rows=rows: outward.conformalize(*rows), peer, 1)


def batch_time():
    harness.header(
        "Batches, a row; beyond the shaping the target is at most 5 labels",
        "Rows, outputs", "Label", "Shaping", "contains", "volume", "bounds", "Set-up",
    )  # fmt: skip
    for dimension in (2, 3, 6):
        predictor = outward.conformalize(*simulated(2000, dimension, 0))
        for rows in (100_000, 1_000_000) if dimension == 2 else (100_000,):
            _time_batch(predictor, *simulated(rows, dimension, 1))


def _time_batch(predictor, predictions, outcomes):
    rows, distribution = len(outcomes), predictor.predict(predictions)
    transport, shaped = predictor.core.transport(0), distribution.shaped_error(outcomes)
    label = harness.seconds(lambda: transport.labels(shaped), 0.2)
    fresh = distribution.region(LEVEL - 1 / rows)
    first = harness.seconds(lambda: (fresh.volume(), fresh.bounds()), 0)
    shaping = harness.seconds(lambda: predictor.predict(predictions[:100_000]), 0.2) / 100_000
    times = [
        harness.seconds(call, 0.2)
        for call in (lambda: fresh.contains(outcomes), fresh.volume, fresh.bounds)
    ]
    cells = (
        f"{harness.duration(time / rows)} ({time / label:.2g}x)"
        + " **missed**" * (time > 5 * label)
        for time in times
    )
    harness.row(
        f"{rows:,}, {predictor.dimension}",
        harness.duration(label / rows),
        harness.duration(shaping),
        *cells,
        harness.duration(first),
    )


def main(folder=None, splits=5, only=None):
    if folder and only != "times":
        volumes(folder, splits)
        coverage(folder)
    if only != "volumes":
        calibration_time()
        batch_time()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--only", choices=["volumes", "times"])
    main(**vars(parser.parse_args()))
