"""Metrics against SciPy and closed forms, and the progress bar."""

import io
import threading
import time

import numpy as np
import outward
import pytest
from conformal_cases import calibrated, geometric_mean, predicted, varying, varying_predictor
from outward import _progress, metrics
from scipy import stats

NEW = varying(4000, seed=1)


@pytest.fixture(scope="module")
def distribution():
    return predicted(varying_predictor(), NEW)


def test_coverage_has_the_exact_binomial_interval(distribution):
    region = distribution.region(0.9)
    hits = int(region.contains(NEW.outcomes).sum())
    found = metrics.coverage(region, NEW.outcomes, confidence=0.8)
    assert (float(found), found.rows) == (hits / 4000, 4000)
    np.testing.assert_allclose(found[1:3], stats.binomtest(hits, 4000).proportion_ci(0.8))
    assert metrics.coverage(region, NEW.outcomes + 1e6)[:2] == (0, 0)
    with pytest.raises(TypeError, match="first argument must be regions"):
        metrics.coverage(NEW.outcomes, region)
    with pytest.raises(TypeError, match="several levels"):
        metrics.coverage(distribution.region([0.5, 0.9]), NEW.outcomes)


def test_coverage_by_group_and_size(distribution):
    region, high = distribution.region(0.9), NEW.features[:, 0] > 0
    found = metrics.coverage_by_group(region, NEW.outcomes, np.where(high, "high", "low"))
    assert found["high"] == metrics.coverage(region[high], NEW.outcomes[high])
    assert float(metrics.size(region)) == pytest.approx(geometric_mean(region.volume()))


def test_the_worst_slab_exposes_a_region_that_does_not_adapt(distribution):
    common = predicted(calibrated(varying(2000), shaping="global"), NEW)
    poor, good = (
        metrics.worst_slab_coverage(each.region(0.9), NEW.outcomes, NEW.features)
        for each in (common, distribution)
    )
    assert poor.upper < 0.85 < good.estimate


def test_the_energy_score_of_a_standard_normal():
    rng = np.random.default_rng(0)
    predictor = outward.conformalize(np.zeros(3000), rng.normal(size=3000))
    score = metrics.energy_score(predictor.predict(np.zeros(8000)), rng.normal(size=8000))
    assert score == pytest.approx(1 / np.sqrt(np.pi), rel=0.03)


def test_the_calibration_plot_follows_the_diagonal(distribution):
    levels, shares = metrics.plot_calibration(distribution, NEW.outcomes).lines[-1].get_data()
    assert abs(levels - shares).max() < 0.07
    levels, shares = metrics.plot_calibration(distribution, NEW.outcomes + 2).lines[-1].get_data()
    assert (shares - levels).max() > 0.4


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "delay", "shown"),
    [(Terminal, 0.01, True), (Terminal, 60, False), (io.StringIO, 0.01, False)],
)
def test_the_bar_shows_only_on_a_terminal_and_only_after_a_while(monkeypatch, stream, delay, shown):
    output = stream()
    monkeypatch.setattr("sys.stderr", output)
    monkeypatch.setattr(_progress, "DELAY_SECONDS", delay)
    before = set(threading.enumerate())
    with _progress.progress("Waiting") as report, _progress.progress("Inner"):
        report(0.5)
        deadline = time.monotonic() + (20 if shown else 0.1)
        while time.monotonic() < deadline and not output.getvalue():
            time.sleep(0.01)
    assert ("Waiting:  50%" in output.getvalue()) == shown and "Inner" not in output.getvalue()
    assert not [thread for thread in set(threading.enumerate()) - before if "paint" in thread.name]
