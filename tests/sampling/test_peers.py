"""Programs written for lintsampler or SciPy give the same results."""

import functools
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose
from outward import sampling
from scipy import stats
from scipy.stats import qmc
from scipy.stats.sampling import NumericalInverseHermite as SciPyHermite

X, Y = np.array([0, 0.2, 0.7, 1]), np.array([-1.0, 0, 3])


@pytest.fixture(scope="module")
def peer():
    return pytest.importorskip("lintsampler")


def bowl(x, floor=1.0, *, power=2):
    return floor + np.sum(np.abs(x) ** power)


def in_order(draws):
    """lintsampler shuffles its draws."""
    return np.sort(draws, axis=0)


@functools.cache
def two_cell_class(base):
    class TwoCells(base):
        mins = maxs = total_mass = None
        dim = 2

        def __init__(self, lower, corners):
            self.mins, self.maxs = np.array([lower, 0]), np.array([lower + 2, 1])
            self.corners, self.total_mass = corners, 2 * np.mean(corners)

        def choose_cells(self, u):
            mins = np.column_stack([self.mins[0] + (u > 0.5), np.zeros(len(u))])
            return mins, mins + 1, tuple(np.full(len(u), float(value)) for value in self.corners)

    return TwoCells


def two_cells(base, lower=0.0, corners=(1, 2, 0, 5)):
    return two_cell_class(base)(lower, corners)


@pytest.mark.parametrize("name", ["LintSampler", "DensityGrid", "DensityTree"])
def test_signatures_extend_lintsamplers(peer, name):
    for method, theirs in inspect.getmembers(getattr(peer, name), inspect.isfunction):
        if method == "__init__" or not method.startswith("_"):
            expected = inspect.signature(theirs).parameters
            found = inspect.signature(getattr(getattr(sampling, name), method)).parameters
            assert list(found)[: len(expected)] == list(expected)
            assert all(
                found[k].default == v.default for k, v in expected.items() if v.default != {}
            )


@pytest.mark.parametrize("domain", [X, range(4), (X,), (X, Y), [X, X + 1], [(X, Y), (X + 2, Y)]])
@pytest.mark.parametrize("quasi", [False, True])
def test_a_seed_gives_lintsamplers_points(peer, domain, quasi):
    ours, theirs = (
        library.LintSampler(domain, bowl, False, (0.5,), {"power": 3}, 7, quasi)
        for library in (sampling, peer)
    )
    assert (ours.dim, ours.ngrids, ours.pdf) == (theirs.dim, theirs.ngrids, theirs.pdf)
    assert_allclose(in_order(ours.sample(256)), in_order(theirs.sample(256)), atol=1e-9)


def test_structures_have_lintsamplers_attributes(peer):
    ours, theirs = (library.DensityGrid((X, Y), bowl) for library in (sampling, peer))
    for name in (
        "mins",
        "maxs",
        "dim",
        "total_mass",
        "shape",
        "ncells",
        "masses",
        "vertex_densities",
    ):
        assert_allclose(getattr(ours, name), getattr(theirs, name))
    u = np.linspace(0.01, 0.99, 9)
    for found, expected in zip(ours.choose_cells(u), theirs.choose_cells(u), strict=True):
        assert_allclose(found, expected)
    ours, theirs = (
        library.DensityTree([0, -1], [1, 3], bowl, min_openings=2).get_leaf_at_pos(
            np.array([0.3, 1.2])
        )
        for library in (sampling, peer)
    )
    for name in ("x", "dx", "vol", "level", "corner_densities", "mass_raw"):
        assert_allclose(getattr(ours, name), getattr(theirs, name))


def test_users_structures_and_engines(peer):
    def draw(library):
        parts = [
            two_cells(library.DensityStructure, 0),
            two_cells(library.DensityStructure, 5, (3, 1, 4, 9)),
        ]
        return library.LintSampler(parts, qmc=True, qmc_engine=qmc.Halton(3, seed=1)).sample(200)

    assert_allclose(in_order(draw(sampling)), in_order(draw(peer)), atol=1e-9)


def test_a_users_structure_beside_a_grid():
    grid = sampling.DensityGrid(([-1, 0], [0, 1]), lambda x: 12)
    sampler = sampling.LintSampler([grid, two_cells(sampling.DensityStructure)], seed=0)
    assert np.mean(sampler.sample(20_000)[:, 0] < 0) == pytest.approx(0.75, abs=0.01)
    with pytest.raises(TypeError, match="only grids and trees"):
        sampler.mean()


@pytest.mark.parametrize("corners", [(1, 1, -1, 1), (0, 0, 0, 0), (1, np.nan, 1, 1), (1, 1)])
def test_a_users_bad_cells_are_named(corners):
    with pytest.raises(ValueError, match="corner densities"):
        sampling.LintSampler(two_cells(sampling.DensityStructure, 0, corners)).sample(5)


def test_reset_domain_may_change_the_dimension():
    sampler = sampling.LintSampler(X, bowl, qmc=True)
    sampler.reset_domain((X + 4, Y))
    assert (sampler.sample(8)[:, 0] >= 4).all()
    with pytest.raises(ValueError, match="must have d=3"):
        sampling.LintSampler((X, Y), bowl, qmc=True, qmc_engine=qmc.Halton(2))


@pytest.mark.parametrize("state", [int, np.random.default_rng, np.random.RandomState])
@pytest.mark.filterwarnings("ignore:The balance properties")
def test_hermite_draws_follow_scipys_stream(state):
    def program(build):
        sampler = build(stats.Normal(), random_state=state(3))
        draws = [sampler.rvs(), sampler.rvs((2, 3)), sampler.rvs(2, state(4)), sampler.rvs(2)]
        sampler.set_random_state(state(5))
        draws += [sampler.rvs(100), sampler.qrvs((2, 2), qmc_engine=qmc.Sobol(3, seed=1))]
        return [*draws, sampler.qrvs(qmc_engine=qmc.Halton(1, seed=1))]

    for found, expected in zip(
        program(sampling.NumericalInverseHermite), program(SciPyHermite), strict=True
    ):
        assert np.shape(found) == np.shape(expected)
        assert_allclose(found, expected, atol=1e-9)


def test_hermite_draws_match_a_distributions_own_inversion():
    dist = stats.genexpon(9, 16, 3)
    draws = sampling.NumericalInverseHermite(dist).rvs(100, np.random.default_rng(11))
    assert_allclose(draws, dist.rvs(100, random_state=np.random.default_rng(11)), rtol=1e-8)
