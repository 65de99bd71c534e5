"""Every Python block of the README and the manual runs, and so does every example script."""

import inspect
import re
import runpy
import shutil
import sys
import textwrap
from pathlib import Path

import outward
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Work in a copy of docs/, so that no example redraws the committed pictures."""
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    shutil.copytree(ROOT / "docs", tmp_path / "docs", ignore=shutil.ignore_patterns("_build"))
    monkeypatch.chdir(tmp_path)
    with pyplot.rc_context():
        yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_blocks_of_a_page_run_in_order(page):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines make a traceback's line numbers those of the page.
        source = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        exec(compile(source, str(page), "exec"), names)


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("docs/examples/*.py")))
def test_an_example_runs(name, tmp_path, monkeypatch):
    script = tmp_path / "docs" / "examples" / name
    monkeypatch.setattr(sys, "argv", [str(script)])
    monkeypatch.syspath_prepend(script.parent)
    runpy.run_path(str(script), run_name="__main__")


def test_public_signatures_can_be_inspected():
    # An annotation is evaluated here, so one that names a type imported only for checkers raises.
    for module in (outward, outward.ot, outward.sampling, outward.metrics, outward.conformal):
        for public in (getattr(module, name) for name in module.__all__):
            members = inspect.getmembers(public) if inspect.isclass(public) else [("", public)]
            for _, member in members:
                if inspect.isfunction(member):
                    assert isinstance(inspect.signature(member), inspect.Signature)
