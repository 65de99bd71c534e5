"""The crates' timing examples, which run with no Python."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

if __name__ == "__main__":
    for path in sorted(ROOT.glob("rust/*/examples/time_*.rs")):
        command = ["cargo", "run", "--quiet", "--release", "--example", path.stem]
        printed = subprocess.check_output(command, cwd=ROOT, text=True)
        print(f"\n## `{path.stem}`\n\n```text\n{printed}```")
