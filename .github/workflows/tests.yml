name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.100"
          components: clippy, rustfmt
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run

  oldest:
    name: Oldest declared versions
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v6
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.100"
      - run: uv venv
      - run: uv pip install --resolution lowest-direct ".[examples,dask]" --group test
      - run: .venv/bin/pytest

  crates:
    name: Packaged crates
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@stable
      - run: cargo package --workspace --exclude outward-python
      - run: cargo doc --workspace --exclude outward-python --all-features --no-deps
        env:
          RUSTDOCFLAGS: -D warnings
