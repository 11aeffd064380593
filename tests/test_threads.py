"""The pool, and the limit on BLAS."""

import ctypes
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import oddsmith as od
from oddsmith.kernels import blas, threads
from oddsmith.kernels.jit import heeding_ctrl_c
from oddsmith.kernels.threads import fold_in_order, map_in_order, serial_blas


def blas_limits():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


class Crowd:
    """A task that counts how many threads are in it at once."""

    def __init__(self):
        self._inside, self.most = set(), 0

    def __call__(self, index):
        self._inside.add(threading.get_ident())
        self.most = max(self.most, len(self._inside))
        time.sleep(0.001)
        self._inside.remove(threading.get_ident())


@pytest.mark.parametrize("limit", [1, 2, 4])
def test_nested_work_uses_no_more_threads_than_threadpoolctl_allows(limit, four_cores):
    crowd = Crowd()
    with threadpool_limits(limit):
        map_in_order(lambda index: map_in_order(crowd, 12, parallel=True), 6, parallel=True)
    assert min(limit, 2) <= crowd.most <= limit


def test_callers_that_fill_the_cores_get_no_helpers(four_cores):
    crowd, together = Crowd(), threading.Barrier(4)

    def call(_):
        with serial_blas:
            together.wait()
            map_in_order(crowd, 20, parallel=True)
            together.wait()

    with ThreadPoolExecutor(4) as callers:
        list(callers.map(call, range(4)))
    assert crowd.most <= 4


def test_blas_is_limited_by_any_thread_and_restored_by_the_last(four_cores):
    with serial_blas:
        pass
    with ThreadPoolExecutor(1) as other:
        other.submit(serial_blas.__enter__).result()
        assert blas_limits() == {1}
        with serial_blas:
            other.submit(serial_blas.__exit__).result()
            assert blas_limits() == {1}
    assert blas_limits() == {4}


class ThreadsOwnLimit(threading.local):
    """As threadpoolctl has MKL's."""

    limit = 4

    def get_num_threads(self):
        return self.limit

    def set_num_threads(self, limit):
        self.limit = limit


def test_a_limit_that_each_thread_has_is_set_in_each(four_cores, monkeypatch):
    library, together = ThreadsOwnLimit(), threading.Barrier(4)
    monkeypatch.setattr(blas, "_libraries", lambda: ([], [library]))

    def limit(index):
        together.wait(60)
        return library.limit

    assert map_in_order(limit, 4, parallel=True) == [1] * 4 and library.limit == 4


def test_a_users_objective_keeps_its_blas_threads(four_cores):
    seen = set()

    def objective(point):
        seen.update(blas_limits())
        return np.sum(point**2), 2 * point

    assert od.minimize(objective, np.ones(2_000)).converged and seen == {4}


def test_the_thread_count_changes_no_weighted_bandwidth():
    values, *weights = np.random.default_rng(0).random((6, 40_000))

    def widths():
        return [od.KDE(rule).fit(values, sample_weight=each).bandwidth_[0] for each in weights for rule in rules]

    rules = "auto", "scott"
    with threadpool_limits(1):
        alone = widths()
    assert widths() == alone


def test_results_merge_in_order_and_the_first_error_wins():
    def slow_first(index):
        time.sleep(0.02 * (index == 0))
        return str(index)

    def failing(index):
        raise ValueError(slow_first(index))

    assert fold_in_order(slow_first, 8, str.__add__, parallel=True) == "01234567"
    with pytest.raises(ValueError, match="0"):
        fold_in_order(failing, 8, str.__add__, parallel=True)


def test_ctrl_c_as_the_last_helper_ends_leaves_no_one_waiting(four_cores):
    begun = threading.Event()

    def task(index):
        if threading.current_thread() is threading.main_thread():
            return begun.wait()
        begun.set()
        while not threads._resting:
            time.sleep(0.001)
        return signal.raise_signal(signal.SIGINT)  # Sent to this thread, it is seen only once the main one wakes.

    with pytest.raises(KeyboardInterrupt):
        map_in_order(task, 2, parallel=True)
    assert not threads._helping and not threads._resting


def test_ctrl_c_stops_a_helper_in_the_middle_of_its_task(four_cores):
    begun, steps = threading.Event(), []

    def step(index):
        begun.set()
        time.sleep(0.001)
        steps.append(index)

    def task(index):
        if threading.current_thread() is not threading.main_thread():
            return map_in_order(step, 10_000, parallel=False)
        begun.wait()
        return signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        map_in_order(task, 2, parallel=True)
    assert len(steps) < 10_000 and not threads._helping


def test_a_thread_may_work_on_after_the_main_one_has_ended():
    program = """
import threading
from oddsmith.kernels.threads import map_in_order
def late():
    threading.main_thread().join()
    print(map_in_order(abs, 3, parallel=True))
threading.Thread(target=late).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[0, 1, 2]\n"


def test_a_job_left_in_the_queue_does_not_hold_the_rows(four_cores):
    rows, go_on = np.ones(4), threading.Event()
    kept = weakref.ref(rows)
    for _ in range(4):
        threads._pool().submit(go_on.wait)
    try:
        assert map_in_order(rows.item, 4, parallel=True) == [1] * 4
        del rows
        assert kept() is None and not threads._helping
    finally:
        go_on.set()


def test_ctrl_c_in_a_callback_from_the_compiler_is_not_lost():
    callback, hook = ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT)), sys.unraisablehook
    with pytest.raises(KeyboardInterrupt), heeding_ctrl_c():
        callback()
    assert sys.unraisablehook is hook
