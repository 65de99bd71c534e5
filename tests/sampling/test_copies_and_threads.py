"""Samplers that are copied, shared between threads, and interrupted."""

import _thread
import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import outward
import pytest
from numpy.testing import assert_array_equal
from outward.sampling import DensityGrid, DensityTree, LintSampler, NumericalInverseHermite
from scipy import special, stats

LOGISTIC = SimpleNamespace(cdf=lambda x: special.expit(x), pdf=lambda x: 0.5 / (1 + np.cosh(x)))
COPIES = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


def slope(x):
    return np.exp(x.sum(axis=1))


def interpolant(**options):
    tree = DensityTree([0, 0], [1, 1], slope, True)
    tree.refine(1e-4)
    grid = DensityGrid(([1, 2, 4], [0, 1]), lambda x: -x[0], log=True)
    return LintSampler([tree, grid], seed=1, **options)


@pytest.mark.parametrize("duplicate", COPIES)
@pytest.mark.parametrize("qmc", [False, True])
def test_an_interpolant_samplers_copy_carries_on_alike(duplicate, qmc):
    original = interpolant(qmc=qmc)
    original.sample(8)
    clone = duplicate(original)
    for sampler in (original, clone):
        sampler.grids[0].refine(5e-5)
    assert_array_equal(clone.sample(500), original.sample(500))


@pytest.mark.parametrize("duplicate", COPIES)
@pytest.mark.parametrize("state", [lambda: None, lambda: 3, np.random.default_rng])
def test_a_hermite_copy_keeps_its_table_without_its_lambdas(duplicate, state):
    original = NumericalInverseHermite(LOGISTIC, random_state=1)
    original.set_random_state(state())
    original.rvs(3)
    clone = duplicate(duplicate(original))
    assert_array_equal(clone.rvs(500), original.rvs(500))
    assert repr(clone) == repr(original)


def test_u_error_after_copying():
    deep, pickled = COPIES
    original = NumericalInverseHermite(stats.norm())
    assert pickled(pickled(original)).u_error(100) == original.u_error(100)
    assert deep(NumericalInverseHermite(LOGISTIC)).u_error(100).max_error < 1e-12
    with pytest.raises(ValueError, match="could not be pickled"):
        pickled(NumericalInverseHermite(LOGISTIC)).u_error()


DRAWS = {
    "random": lambda: interpolant().sample,
    "quasi": lambda: interpolant(qmc=True).sample,
    "hermite": lambda: NumericalInverseHermite(LOGISTIC, random_state=1).rvs,
}


@pytest.mark.parametrize("kind", DRAWS)
def test_concurrent_draws_share_out_one_stream(kind):
    with ThreadPoolExecutor(4) as pool:
        shared = np.concatenate(list(pool.map(DRAWS[kind](), [4096] * 32)))
    assert_array_equal(np.sort(shared, axis=0), np.sort(DRAWS[kind]()(4096 * 32), axis=0))


@pytest.mark.parametrize("kind", DRAWS)
def test_the_thread_count_changes_nothing(kind):
    before, draws = outward.get_n_threads(), []
    for count in (1, 3):
        outward.set_n_threads(count)
        draws.append(DRAWS[kind]()(2**18))
    outward.set_n_threads(before)
    assert_array_equal(*draws)


def test_an_interrupted_sampler_stays_usable():
    sampler = LintSampler(([0, 1],) * 16, slope, True)
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        sampler.sample(10**6)
    assert sampler.sample(2).shape == (2, 16)
