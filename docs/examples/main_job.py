"""Train a model, calibrate joint 90% regions, check them on held-out rows, and draw one.

    python docs/examples/main_job.py                  # scikit-learn's diabetes study
    python docs/examples/main_job.py table.csv        # outcomes are the columns y_*
    python docs/examples/main_job.py table.csv --outcomes price lat

The CSV has a header row, commas, decimal points, UTF-8 text and a number in every cell.
"""

import argparse
import sys
import time

import matplotlib.pyplot as plt
import numpy as np
import outward
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor

LEAST_ROWS = 50
SMALL_TABLE, SPLITS = 2500, 40
FORMAT = "save it as UTF-8 CSV with one header row, commas between cells and decimal points"


def diabetes():
    """Efron, Hastie, Johnstone and Tibshirani's study: two blood lipids, from a check-up."""
    table = load_diabetes(as_frame=True, scaled=False).data
    outcomes = table[["s1", "s2"]].set_axis(["total cholesterol", "LDL"], axis=1)
    return table[["age", "sex", "bmi", "bp", "s3", "s5"]], outcomes


def read(path, wanted):
    """Return a file's features and outcomes, or stop with the reason why it cannot be read."""
    try:
        # As plain text with no header, so that pandas renames, shifts and guesses nothing.
        cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False)
    except OSError as error:
        sys.exit(f"cannot read {path}: {error}")
    except (ValueError, EOFError) as error:
        sys.exit(
            f"cannot read {path}: {str(error).strip()}. A title above the header, a decimal "
            f"comma or another encoding does this; {FORMAT}"
        )
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    cells = cells.loc[(cells != "").any(axis=1), (cells != "").any(axis=0)]
    if cells.shape[1] < 2:
        first = "".join(cells.to_numpy().flat[:1])[:60]
        sys.exit(f"the first row of {path} has no commas between cells: {first!r}; {FORMAT}")
    names, cells = cells.iloc[0].tolist(), cells.iloc[1:]
    for place, name in enumerate(names):
        if not name or names.count(name) > 1:
            fault = f"shares the name {name!r}" if name else "has no name"
            sys.exit(f"column {place + 1} of {path} {fault}; the first row must name each column")
    wanted = list(dict.fromkeys(wanted or [n for n in sorted(names) if n.lower().startswith("y_")]))
    if not wanted or not set(wanted) < set(names):
        sys.exit(
            f"{path} has the columns {names}; name the outcomes among them with --outcomes "
            "(by default, those that start with y_), and leave at least one as a feature"
        )
    table = cells.apply(pd.to_numeric, errors="coerce").astype(float).set_axis(names, axis=1)
    # The forest works in single precision.
    for row, column in np.argwhere(~(np.abs(table.to_numpy()) < 1e38))[:1]:
        sys.exit(
            f"data row {row + 1} of {path} has {cells.iat[row, column]!r} in column "
            f"{names[column]!r}; every cell must be a plain finite number, such as -1234.5"
        )
    if len(table) < LEAST_ROWS:
        sys.exit(f"{path} has {len(table)} rows of data, and this needs {LEAST_ROWS}")
    # Sorted, since a forest's random choices follow the order of its columns.
    return table[sorted(set(names) - set(wanted))], table[wanted]


def draw(region, outcome, path):
    names = list(outcome.index[:4])
    axes = np.atleast_2d(region.plot(columns=names, label="90% region"))
    mark = {"color": "C3", "marker": "x", "linestyle": "none", "label": "outcome"}
    if len(names) == 1:
        axes[0, 0].axvline(outcome.iloc[0], color="C3", label="outcome")
    elif len(names) == 2:
        axes[0, 0].plot(*outcome, **mark)
    else:
        for row, column in zip(*np.tril_indices(len(names), -1), strict=True):
            axes[row - 1, column].plot(outcome.iloc[column], outcome.iloc[row], **mark)
    if len(names) <= 2:
        axes[0, 0].legend()
    try:
        plt.savefig(path, dpi=110, bbox_inches="tight")
    except (OSError, ValueError) as error:
        sys.exit(f"cannot save {path}: {error}")


def one_split(X, y, seed):
    """Train on 40% of the rows, calibrate on 40%, and give regions for the rest."""
    order = np.random.default_rng(seed).permutation(len(y))
    train, calibrate, test = np.split(order, [int(0.4 * len(y)), int(0.8 * len(y))])

    start = time.perf_counter()
    # The forest splits on all outputs at once, so they are put in like units.
    center, unit = y.iloc[train].mean(), y.iloc[train].std().replace(0, 1)
    forest = ExtraTreesRegressor(40, min_samples_leaf=5, max_features=0.5, random_state=0)
    forest.fit(X.iloc[train], ((y.iloc[train] - center) / unit).squeeze(axis=1))
    predictions = pd.DataFrame(forest.predict(X), index=y.index, columns=y.columns) * unit + center
    trained = time.perf_counter()

    predictor = outward.conformalize(
        predictions.iloc[calibrate], y.iloc[calibrate], features=X.iloc[calibrate]
    )
    times = f"{time.perf_counter() - trained:.2f} s to calibrate, {trained - start:.2f} s to train"
    regions = predictor.predict(predictions.iloc[test], features=X.iloc[test]).region(0.9)
    return predictions, regions, test, times


def mean_coverage(X, y, splits):
    """The guarantee is an average over splits, and one split of a small table is noisy."""
    results = (one_split(X, y, seed) for seed in range(splits))
    shares = [regions.contains(y.iloc[test]).mean() for _, regions, test, _ in results]
    return f"{np.mean(shares):.3f} +/- {np.std(shares, ddof=1) / np.sqrt(splits):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv", nargs="?", help="a table; by default, the diabetes study")
    parser.add_argument("--outcomes", nargs="+", metavar="NAME", help="by default, columns y_*")
    parser.add_argument("--picture", default="region.png", help="by default, region.png")
    arguments = parser.parse_args()
    if arguments.outcomes and not arguments.csv:
        parser.error("--outcomes names columns of a CSV file; give the file first")
    X, y = read(arguments.csv, arguments.outcomes) if arguments.csv else diabetes()

    predictions, regions, test, times = one_split(X, y, seed=0)
    region, outcome = regions[0], y.iloc[test[0]]
    lower, upper = region.bounds()
    summary = {"predicted": predictions.iloc[test[0]], "lower": lower, "upper": upper}
    print(f"{len(y):,} rows: 40% to train, 40% to calibrate, 20% to test")
    print(f"\nThe joint 90% region for data row {test[0] + 1} lies within:")
    print(pd.DataFrame(summary | {"outcome": outcome}).to_string(float_format="{:.6g}".format))
    print(f"It {'holds' if region.contains(outcome) else 'misses'} the outcome.")
    print(
        f"Volume: {region.volume():.4g}, {region.volume() / np.prod(upper - lower):.2g} of that box"
    )
    print(f"\nCoverage on held-out rows: {outward.metrics.coverage(regions, y.iloc[test])}")
    if len(y) < SMALL_TABLE:
        print(f"Mean over {SPLITS} random splits: {mean_coverage(X, y, SPLITS)}")
    print(f"Fit time: {times}")
    draw(region, outcome, arguments.picture)
    print(f"Saved {arguments.picture}")


if __name__ == "__main__":
    main()
