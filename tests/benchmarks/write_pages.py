"""Run the benchmarks, and write their tables to the manual's pages under docs/benchmarks/."""

import argparse
import datetime
import platform
import re
import subprocess
import sys
from pathlib import Path

import outward

HERE = Path(__file__).resolve().parent
DOCS = HERE.parents[1] / "docs"
TITLES = {
    "fit": "Fits, labels and assignments",
    "conformal": "Calibrated predictors",
    "regions": "Regions and p-values",
    "predictive": "The predictive distribution",
    "laws": "Laws and smoothing",
    "sampling": "Samplers",
    "production": "Import, files, interrupts and memory",
    "rust": "Through Rust",
}
ON_REAL_DATA = ("conformal", "regions", "predictive")


def machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    return f"{outward.get_n_threads()} cores of {name}, with Python {platform.python_version()}"


def write(page, data):
    command = [sys.executable, HERE / f"bench_{page}.py"]
    if page == "fit":
        command.append(DOCS / "images" / "fit-times.png")
    if page in ON_REAL_DATA:
        command.append(data)
    print(f"Running {page}; this takes minutes.", flush=True)
    tables = subprocess.check_output(command, text=True)
    again = f"./run benchmarks {page}" + " --data FOLDER" * (page in ON_REAL_DATA)
    (DOCS / "benchmarks" / f"{page}.md").write_text(
        f"# {TITLES[page]}\n\nWritten by `{again}` on {datetime.date.today()}, on\n{machine()}. "
        f"[Benchmarks](../benchmarks.md) has the method.\n{tables}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", metavar="PAGE", help=f"of {', '.join(TITLES)}")
    parser.add_argument("--data", type=Path, help="a folder of CSV files with x_* and y_* columns")
    arguments = parser.parse_args()
    if unknown := set(arguments.pages) - set(TITLES):
        parser.error(f"there is no page {unknown.pop()}")
    for page in arguments.pages or TITLES:
        if page in ON_REAL_DATA and not arguments.data:
            print(f"Keeping the page {page}, which needs --data.")
        else:
            write(page, arguments.data)
