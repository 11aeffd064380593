import multiprocessing
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import dense
from threadpoolctl import threadpool_info, threadpool_limits

import oddsmith as od
from oddsmith.kernels.threads import _cores, _pool, fold_in_order, map_in_order


def probabilities(n_classes=3):
    X, y = dense(0, 60_000, 12, n_classes)
    return od.LogisticRegression().fit(X, y).predict_proba(X)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_thread_count_changes_nothing(n_classes):
    with threadpool_limits(1):
        alone = probabilities(n_classes)
    assert np.array_equal(probabilities(n_classes), alone)


@pytest.mark.parametrize("rule", ["auto", "scott"])
def test_the_thread_count_changes_no_weighted_bandwidth(rule):
    values, *weights = np.random.default_rng(0).random((6, 40_000))

    def widths():
        return [od.KDE(rule).fit(values, sample_weight=weight).bandwidth_[0] for weight in weights]

    with threadpool_limits(1):
        alone = widths()
    assert widths() == alone


def test_threadpoolctl_limits_the_pool():
    def where(index):
        time.sleep(0.002)
        return threading.get_ident()

    with threadpool_limits(1):
        assert set(map_in_order(where, 20, parallel=True)) == {threading.get_ident()}


def test_concurrent_fits_agree_and_restore_blas():
    expected, limits = probabilities(), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(found, expected) for found in pool.map(probabilities, [3] * 8))
    assert threadpool_info() == limits


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_fits():
    expected = probabilities()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(probabilities).get(60), expected)


def test_results_merge_in_order_and_the_first_error_wins():
    def slow_first(index):
        time.sleep(0.02 * (index == 0))
        return str(index)

    def failing(index):
        raise ValueError(slow_first(index))

    assert fold_in_order(slow_first, 8, str.__add__, parallel=True) == "01234567"
    with pytest.raises(ValueError, match="0"):
        fold_in_order(failing, 8, str.__add__, parallel=True)


def test_the_thread_count_changes_no_gaussian():
    X, y = dense(0, 60_000, 12, 3)

    def results():
        return od.QDA().fit(X, y).predict_proba(X), od.GaussianMixture(2, tol=1e-4).fit(X + 3 * y[:, None]).means_

    with threadpool_limits(1):
        alone = results()
    assert all(map(np.array_equal, results(), alone, strict=False))


def test_a_job_left_in_the_queue_does_not_hold_the_rows():
    rows, go_on = np.ones(4), threading.Event()
    kept = weakref.ref(rows)
    for _ in range(_cores()):
        _pool().submit(go_on.wait)
    try:
        assert map_in_order(rows.item, 4, parallel=True) == [1] * 4
        del rows
        assert kept() is None
    finally:
        go_on.set()
