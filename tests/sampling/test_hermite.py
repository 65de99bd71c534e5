"""Hermite inversion against the CDFs that it inverts."""

import math
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from outward.sampling import NumericalInverseHermite
from scipy import special, stats
from scipy.stats._distr_params import distcont

TAIL = np.geomspace(1e-17, 1e-2, 1500)
LEVELS = np.unique([*TAIL, *(1 - TAIL), *np.random.default_rng(0).random(20_000)])[:-1]
# SciPy integrates or sums to get these CDFs, at up to seconds for each point.
SLOW = {
    *("gausshyper", "genhyperbolic", "geninvgauss", "irwinhall", "ksone", "kstwo"),
    *("levy_stable", "norminvgauss", "studentized_range"),
}


def normal_pdf(x):
    return math.exp(-x * x / 2) / math.sqrt(math.tau)


NORMAL = SimpleNamespace(
    cdf=lambda x: math.erfc(-x / math.sqrt(2)) / 2,
    pdf=normal_pdf,
    dpdf=lambda x: -x * normal_pdf(x),
)


def u_error(sampler, cdf):
    quantiles = sampler.ppf(LEVELS)
    assert (np.diff(quantiles) >= 0).all()
    return np.abs(cdf(quantiles) - LEVELS).max()


@pytest.mark.parametrize(
    ("order", "resolution", "most"), [(1, 1e-8, 13_000), (3, 1e-12, 3000), (5, 1e-12, 522)]
)
def test_the_normal_from_methods_that_take_only_floats(order, resolution, most):
    sampler = NumericalInverseHermite(NORMAL, order=order, u_resolution=resolution)
    assert sampler.intervals <= most
    assert u_error(sampler, special.ndtr) <= sampler.midpoint_error * 1.01 <= resolution
    largest, mean = sampler.u_error(2000)
    assert 0 < mean < largest <= resolution
    assert (np.diff(sampler.ppf(1 - np.arange(9000, 0, -1) * 2.0**-53)) >= 0).all()


@pytest.mark.parametrize("point", [5e-324, -5e-324, 1e-310, -1e-310, 1e-300])
def test_a_construction_point_next_to_zero(point):
    sampler = NumericalInverseHermite(NORMAL, u_resolution=1e-8, construction_points=[point])
    assert u_error(sampler, special.ndtr) <= 1e-8


@pytest.mark.parametrize(("name", "shapes"), [entry for entry in distcont if entry[0] not in SLOW])
def test_scipys_distributions(name, shapes):
    dist = getattr(stats, name)(*shapes)
    if name == "vonmises":
        with pytest.raises(ValueError, match=r"must rise from 0 to 1.*domain"):
            NumericalInverseHermite(dist)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        domain = (-np.pi, np.pi) if name == "vonmises" else None
        sampler = NumericalInverseHermite(dist, domain=domain)
    has_a_pole = name in {"arcsine", "beta"}
    assert bool(caught) == has_a_pole
    assert u_error(sampler, dist.cdf) <= (sampler.midpoint_error if has_a_pole else 1e-12)


def test_new_style_distributions():
    dist = stats.Mixture([stats.Normal(mu=-3, sigma=0.1), stats.Normal()], weights=[0.3, 0.7])
    assert u_error(NumericalInverseHermite(dist), dist.cdf) <= 1e-12
    tail = NumericalInverseHermite(stats.Normal(), domain=(8, 9))
    assert tail.ppf(0.5) == pytest.approx(8.084889, abs=1e-6)


@pytest.mark.parametrize(
    "dist",
    [
        *(stats.norm(0, 1e-150), stats.norm(0, 1e150), stats.norm(-3000, 1), stats.t(0.3)),
        *(stats.gamma(0.05), stats.lognorm(8), stats.uniform(-1e-9, 3e-9), stats.laplace(0.123)),
        stats.rv_histogram(([1, 0, 3, 2], [0.1, 0.7, 1.3, 1.9, 4.0]), density=False),
    ],
)
def test_extreme_scales_tails_poles_and_gaps(dist):
    assert u_error(NumericalInverseHermite(dist), dist.cdf) <= 1e-12


def test_a_periodic_density_cannot_hide_between_checks():
    rate = 64 * np.pi
    dist = SimpleNamespace(
        cdf=lambda x: x + 0.9 * np.sin(rate * x) / rate, pdf=lambda x: 1 + 0.9 * np.cos(rate * x)
    )
    assert u_error(NumericalInverseHermite(dist, domain=(0, 1)), dist.cdf) <= 1e-12


ARCSINE = SimpleNamespace(
    cdf=lambda x: np.arctan2(np.sqrt(x), np.sqrt(1 - x)) * 2 / np.pi,
    pdf=stats.arcsine.pdf,
    support=lambda: (0, 1),
    median=lambda: 0.5,
)
# SciPy's own beta CDF takes a larger last step than the exact one above.
BETA_FLOOR = (1 - stats.beta(0.5, 0.5).cdf(np.nextafter(1, 0))) / 2


@pytest.mark.parametrize(
    ("dist", "floor"),
    [(stats.norm(1e6), 2.3e-11), (ARCSINE, 3.3e-9), (stats.beta(0.5, 0.5), 0.99 * BETA_FLOOR)],
)
def test_the_error_that_doubles_allow_is_reported(dist, floor):
    with pytest.warns(RuntimeWarning, match="doubles are too coarse"):
        sampler = NumericalInverseHermite(dist)
    assert sampler.intervals <= 3000
    assert sampler.ppf(0.5) == pytest.approx(dist.median(), abs=1e-11)
    assert u_error(sampler, dist.cdf) <= sampler.midpoint_error
    assert floor < sampler.midpoint_error == sampler.u_error().max_error < 1.1 * floor


@pytest.mark.parametrize("domain", [(8, 9), (-9, -8), (30, np.inf), (-0.5, 2)])
def test_truncation(domain):
    sampler = NumericalInverseHermite(stats.norm(), domain=domain)
    assert_allclose(
        sampler.ppf([0, 0.1, 0.5, 1]), stats.truncnorm(*domain).ppf([0, 0.1, 0.5, 1]), rtol=1e-10
    )


@pytest.mark.parametrize("atom", [0, 0.3])
def test_a_jump_gets_the_right_quantiles(atom):
    dist = SimpleNamespace(cdf=lambda x: (x + (x >= atom)) / 2, pdf=lambda x: 0.5)
    with pytest.warns(RuntimeWarning, match="jumps"):
        sampler = NumericalInverseHermite(dist, domain=(0, 1))
    assert_allclose(sampler.ppf([0.2, 0.45, 0.9]), [atom, atom, 0.8], atol=1e-11)


def test_methods_that_take_arrays_get_a_few_large_calls():
    sizes = []
    dist = SimpleNamespace(
        cdf=lambda x: sizes.append(np.size(x)) or special.ndtr(x), pdf=stats.norm.pdf
    )
    NumericalInverseHermite(dist)
    assert len(sizes) < 50 and max(sizes) > 3000


def test_a_method_that_mistakes_an_array_is_called_on_floats():
    dist = SimpleNamespace(cdf=lambda x: special.ndtr(x - np.mean(x) + np.max(x)), pdf=normal_pdf)
    assert u_error(NumericalInverseHermite(dist), special.ndtr) <= 1e-12


def changed(**methods):
    return SimpleNamespace(**{"cdf": special.ndtr, "pdf": stats.norm.pdf, **methods})


@pytest.mark.parametrize(
    ("dist", "options", "message"),
    [
        (changed(pdf=lambda x: 2 * stats.norm.pdf(x)), {}, "pdf is 2.0000. times the slope"),
        (changed(pdf=lambda x: np.nan * x), {}, "pdf is NaN"),
        (
            changed(cdf=lambda x: np.where(abs(x - 0.3) < 0.01, np.nan, special.ndtr(x))),
            {},
            "cdf is NaN",
        ),
        (changed(cdf=lambda x: special.ndtr(x) - 0.01 * (abs(x - 0.3) < 0.1)), {}, "cdf decreases"),
        (changed(cdf=stats.norm.sf), {}, "cdf decreases"),
        (changed(cdf=lambda x: special.ndtr(x) / 2), {}, "must tend to 0 and 1"),
        (changed(cdf=lambda x: special.ndtr(x) * 2), {}, "must rise from 0 to 1"),
        (changed(), {"domain": (8, 9)}, "give the distribution an sf"),
        (changed(), {"order": 1}, "order 1 is too low"),
        (changed(), {"order": 2}, "order must be"),
        (changed(), {"order": 5}, "needs the distribution's dpdf"),
        (changed(pdf=None), {}, "needs the distribution's pdf"),
        (changed(cdf=None), {}, "must have a cdf"),
        (changed(), {"u_resolution": 0.1}, "u_resolution must be"),
        (changed(), {"u_resolution": 1e-16}, "u_resolution must be"),
        (changed(), {"u_resolution": np.nan}, "u_resolution must be"),
        (changed(), {"domain": (1, 1)}, "lower < upper"),
        (changed(), {"construction_points": [np.nan]}, "construction_points"),
        (changed(), {"random_state": "seed"}, "random_state"),
        (stats.expon(), {"domain": (-2, -1)}, "outside the support"),
        (stats.norm(0, -1), {}, "valid distribution"),
    ],
)
def test_defects_are_named(dist, options, message):
    with pytest.raises(ValueError, match=message):
        NumericalInverseHermite(dist, **options)


def test_a_callbacks_exception_comes_back():
    with pytest.raises(ZeroDivisionError):
        NumericalInverseHermite(changed(pdf=lambda x: 1 / 0))


def test_shapes_and_levels_outside_the_unit_interval():
    sampler = NumericalInverseHermite(stats.expon())
    assert_allclose(sampler.ppf([[0, 1], [-0.1, np.nan]]), [[0, np.inf], [np.nan, np.nan]])
    assert isinstance(sampler.rvs(), float) and np.ndim(sampler.ppf(np.float32(0.5))) == 0
    assert [sampler.rvs(size).shape for size in (0, np.int64(1), (2, 3))] == [(0,), (1,), (2, 3)]
    with pytest.raises(ValueError, match="past the limit"):
        sampler.rvs((10**6, 10**6))
