"""Copies, threads and processes all get the same answers."""

import copy
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import outward
import pytest
from outward import sampling
from production.catalogue import (
    EVERY,
    STORABLE,
    Logistic,
    answers,
    assert_same,
    bump,
    threaded_work,
)

needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
)
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def two_threads():
    before = outward.get_n_threads()
    outward.set_n_threads(2)
    yield
    outward.set_n_threads(before)


def together(work, count=4):
    start = threading.Barrier(count)

    def run(_):
        start.wait()
        return work()

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


@pytest.mark.parametrize("name", EVERY)
def test_copies_and_threads_answer_bit_for_bit(name):
    original = EVERY[name]()
    fresh = pickle.loads(pickle.dumps(original))
    expected = answers(original)
    assert_same(answers(copy.deepcopy(original)), expected)
    # The threads race to fill the caches of an object that has never been asked.
    for found in together(lambda: answers(fresh)):
        assert_same(found, expected)


@pytest.mark.parametrize("name", STORABLE)
def test_an_object_cannot_be_changed_through_its_attributes(name):
    original = pickle.loads(pickle.dumps(STORABLE[name]()))
    # Answers may be the very arrays that are overwritten below.
    expected = copy.deepcopy(answers(original, quick=True))
    # NumPy's read-only flag survives only pickle protocol 5.
    for it in (original, copy.deepcopy(original), pickle.loads(pickle.dumps(original, 4))):
        for attribute in [name for name in dir(it) if not name.startswith("_")]:
            value = getattr(it, attribute)
            if isinstance(value, np.ndarray) and value.flags.writeable:
                value[...] = 0
        assert_same(answers(it, quick=True), expected)


@pytest.mark.parametrize("kind", ["random", "qmc", "hermite", "law"])
def test_concurrent_draws_never_repeat(kind):
    edges = np.linspace(-2, 2, 9)
    draw = {
        "random": lambda: sampling.LintSampler((edges, edges), bump, seed=0).sample,
        "qmc": lambda: sampling.LintSampler((edges, edges), bump, seed=0, qmc=True).sample,
        "hermite": lambda: sampling.NumericalInverseHermite(Logistic(), random_state=0).rvs,
        "law": lambda: STORABLE["predictive"]().sample,
    }[kind]()
    draws = np.concatenate(together(lambda: np.concatenate([draw(512) for _ in range(16)])))
    assert len(np.unique(draws, axis=0)) == len(draws)


@pytest.fixture(scope="module")
def objects():
    return [EVERY[name]() for name in ("transport", "prediction-region", "predictor", "hermite")]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_processes_work_after_the_parent_has_used_its_threads(method, objects):
    expected = threaded_work()
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert_same(pool.apply_async(threaded_work).get(120), expected)
        for found, it in zip(pool.map_async(answers, objects).get(120), objects, strict=True):
            assert_same(found, answers(it))


@needs_fork
def test_a_fork_works_while_another_thread_is_in_a_call():
    expected, finished = threaded_work(), threading.Event()

    def keep_busy():
        while not finished.is_set():
            threaded_work()

    with ThreadPoolExecutor(1) as threads:
        busy = threads.submit(keep_busy)
        try:
            for _ in range(5):
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    assert_same(pool.apply_async(threaded_work).get(120), expected)
        finally:
            finished.set()
        busy.result()


def test_joblib_works_after_the_parent_has_used_its_threads(objects, tmp_path):
    joblib = pytest.importorskip("joblib")
    expected = threaded_work()
    joblib.dump(objects, tmp_path / "objects")
    tasks = [joblib.delayed(answers)(it) for it in joblib.load(tmp_path / "objects", "r")]
    *found, last = joblib.Parallel(2, timeout=120)([*tasks, joblib.delayed(threaded_work)()])
    assert_same(last, expected)
    for one, it in zip(found, objects, strict=True):
        assert_same(one, answers(it))
