"""Files of every released format still load, and the loader survives damage to them."""

import sys
from pathlib import Path

import numpy as np
import outward
import pytest
from outward._core.store import FORMAT
from production.catalogue import STORABLE, answers

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_every_kind_has_a_file_in_the_current_format():
    assert {path.stem for path in FIXTURES.glob(f"format-{FORMAT}/*.outward")} == set(STORABLE)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.outward")), ids=lambda path: path.stem)
def test_an_old_file_gives_the_answers_that_it_gave(path):
    found = answers(outward.load(path), quick=True)
    with np.load(path.with_suffix(".npz")) as expected:
        for one, other in zip(found, expected.values(), strict=True):
            # Another platform's logarithm may differ in its last bits.
            np.testing.assert_allclose(one, other, rtol=1e-9, atol=1e-12)


@pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer needs Linux")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_short_fuzz_finds_no_fault():
    from production.fuzz_loader import fuzz

    refused, loaded, faults = fuzz(range(1500))
    assert not faults
    assert refused > 300 and loaded > 100
