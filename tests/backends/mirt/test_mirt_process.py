"""R shares the process: threads, Ctrl-C, and what its start leaves behind."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from dif_anchor.backend import CONFIGURAL, Constraints
from dif_anchor_mirt import MirtBackend
from dif_anchor_mirt.grid import MIRT_GRID
from dif_anchor_mirt.translation import Model, Problem
from tests.needs_r import fresh_python

pytestmark = pytest.mark.r


def estimate(responses, tied=0):
    constraints = Constraints(slopes=frozenset({tied, 5}))
    return MirtBackend().prepare(responses, "2pl").fit(constraints, covariance=False).parameters


def run_cycles(responses, cycles):
    """One call of R that takes all its cycles, since no change is below this tolerance."""
    return Model(Problem(responses, "2pl"), CONFIGURAL).improve(None, MIRT_GRID, -1.0, cycles, newton=True)


@contextmanager
def ctrl_c_after(seconds, handler):
    previous = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        assert signal.signal(signal.SIGINT, previous) is handler


def test_threads_get_the_answers_of_a_serial_run(small):
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(estimate, [small] * 3, range(3)))
    np.testing.assert_array_equal(together, [estimate(small, tied) for tied in range(3)])


def test_ctrl_c_ends_a_long_call_and_r_stays_usable(small, capfd):
    before, started = estimate(small), time.process_time()
    with ctrl_c_after(0.5, signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        run_cycles(small, 100_000)
    assert time.process_time() - started < 3
    np.testing.assert_array_equal(estimate(small), before)
    assert capfd.readouterr() == ("", "")


def test_a_handler_that_does_not_raise_lets_the_fit_finish(small):
    calls = []
    with ctrl_c_after(0.05, lambda *_: calls.append("handled")):
        fit = run_cycles(small, 500)
    assert calls == ["handled"]
    np.testing.assert_array_equal(fit.parameters, run_cycles(small, 500).parameters)


@pytest.mark.parametrize("start", ["create()", "ThreadPoolExecutor().submit(create).result()"])
def test_starting_r_in_any_thread_keeps_the_handler_and_the_locale(start):
    code = f"""
import locale, signal
from concurrent.futures import ThreadPoolExecutor
import dif_anchor as da
from dif_anchor.simulation import Design, generate
from dif_anchor_mirt import create
signal.signal(signal.SIGINT, print)
before = locale.setlocale(locale.LC_ALL)
backend = {start}
result = da.fit_anchored(generate(Design(set_sizes=(6, 0, 0, 0))).responses, anchor=["item1"], backend=backend)
print(signal.getsignal(signal.SIGINT) is print, locale.setlocale(locale.LC_ALL) == before, len(result.estimates))
"""
    assert fresh_python(code, LANG="C.UTF-8", LC_ALL=None).split() == ["True", "True", "1"]
