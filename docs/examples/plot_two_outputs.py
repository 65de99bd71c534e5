"""Draw the picture of the first worked example. The first argument is the folder to write to."""

import sys
from pathlib import Path

DOCS = Path(__file__).parents[1]

if __name__ == "__main__":
    # The page's own code makes the picture, so the two cannot differ.
    page = (DOCS / "examples.md").read_text(encoding="utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "images"
    names["figure"].savefig(folder / "two-outputs.png", dpi=90)
