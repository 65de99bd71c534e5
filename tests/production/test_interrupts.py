"""Ctrl-C ends a long call, and leaves its object as it was."""

import signal
import time

import pytest
from production.catalogue import answers, assert_same
from production.long_calls import LONG_CALLS

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c(name):
    it, call = LONG_CALLS[name]()
    before = None if it is None else answers(it, quick=True)
    # Both clocks count CPU time, so a busy machine changes nothing.
    previous = signal.signal(signal.SIGPROF, signal.default_int_handler)
    start = time.thread_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_PROF, 0.1)
            call()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    assert time.thread_time() - start < 0.1 + 0.5
    if it is not None:
        assert_same(answers(it, quick=True), before)
