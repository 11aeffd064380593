"""Every estimator and function, on inputs that are large enough for the pool and for BLAS's own threads."""

import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_equal
from problems import dense, mixed
from scipy import sparse, stats
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

import oddsmith as od
from oddsmith.data.synthetic import payments
from oddsmith.kernels import threads


def weighted(X, y):
    return X, y, np.random.default_rng(0).uniform(0.5, 2, len(y))


def numbers(*shape):
    return weighted(*dense(0, *shape))


def amounts(n_rows):
    X, _, weight = numbers(n_rows, 3)
    return X[:, 1:].copy(), X[:, 0] + X[:, 1] ** 2, weight


def words():
    X = sparse.random_array((20_000, 300), density=0.03, format="csr", rng=0)
    return weighted(X, X @ np.linspace(-2, 2, 300) > np.random.default_rng(0).logistic(size=20_000))


def texts():
    frame = payments(24_000, 0).drop("payment_id").cast({"date": str, "amount": str})
    return weighted(frame.drop("fraud"), frame["fraud"])


def densities(model, X):
    return model.logpdf(X[:5_000]), model.sample(3_000, 0)


def chances(model, X):
    return model.predict_proba(X)


def inferences(model, X):
    return model.predict_interval(X[:5_000]), str(model.summary()), model.reasons(X[:5_000]).contributions


def draws(model, X):
    return model.predict_proba(X), model.sample(20_000, 0)


def forecasts(model, X):
    rows = model.predict_distribution(np.where(np.arange(600)[:, None] % 7 == [0, 9], np.nan, X[:600]))
    return rows.mean(), od.decide(rows, over_cost=1, under_cost=3)


def compared(X, y, weight):
    comparison = od.compare(X, y, ["logistic", "lda"], sample_weight=weight, folds=2)
    return [scores["log_loss"] for scores in comparison.scores.values()]


def minimized(optimizer, X, y, weight):
    return od.minimize(lambda at: (np.sum(weight * np.cosh(at)), weight * np.sinh(at)), X[:, 0], optimizer).point


class Work(NamedTuple):
    subject: Any  # an estimator, or a function of the inputs
    inputs: Any
    ask: Any = None

    def done(self, X, y, weight):
        if self.ask is None:
            return self.subject(X, y, weight)
        return clone(self.subject).fit(X, None if self.ask is densities else y, sample_weight=weight)

    def answer(self, done, X):
        return done if self.ask is None else self.ask(done, X)

    def result(self, inputs):
        return self.answer(self.done(*inputs), inputs[0])


Logistic, TALL, LONG = od.LogisticRegression, partial(numbers, 24_000, 6, 3), partial(numbers, 60_000, 1)
WORK = {
    "ECDF": Work(od.Empirical(), LONG, densities),
    "histogram": Work(od.Histogram(), partial(numbers, 150_000, 1), densities),
    "KDE on a lattice": Work(od.KDE(), LONG, densities),
    "KDE in a tree": Work(od.KDE("scott"), partial(numbers, 3_000, 5), densities),
    "Gaussian": Work(od.Gaussian(), partial(numbers, 2_000, 150), densities),
    "mixture": Work(od.GaussianMixture(2, tol=1e-2), TALL, densities),
    "independent": Work(od.Independent(), partial(numbers, 30_000, 2), densities),
    "logistic": Work(Logistic(), TALL, inferences),
    "pandas": Work(Logistic(), lambda: weighted(*mixed(0, 24_000)), chances),
    "Polars text": Work(Logistic(), texts, chances),
    "sparse": Work(Logistic(C=1), words, chances),
    "lasso": Work(Logistic(C=0.01, l1_ratio=1), TALL, chances),
    "polynomial": Work(Logistic(od.Polynomial(), C=1), TALL, chances),
    "spline": Work(Logistic(od.Spline(0)), partial(numbers, 24_000, 5), chances),
    "MLP": Work(Logistic(od.MLP((8,), patience=1)), TALL, chances),
    "Newton": Work(Logistic(C=1, optimizer=od.Newton()), TALL, chances),
    "descent": Work(Logistic(C=1, optimizer=od.GradientDescent(0.5, improvement=1e-3)), TALL, chances),
    "QDA": Work(od.QDA(), partial(numbers, 24_000, 12, 3), draws),
    "LDA": Work(od.LDA(), TALL, chances),
    "naive Bayes": Work(od.NaiveBayes(), TALL, draws),
    "Bayes": Work(od.BayesClassifier(), partial(numbers, 1_500, 3), chances),
    "auto": Work(od.AutoClassifier(), partial(numbers, 400, 3), chances),
    "conditional KDE": Work(od.ConditionalDensity(), partial(amounts, 1_200), forecasts),
    "conditional Gaussian": Work(od.ConditionalDensity(od.Gaussian()), partial(amounts, 40_000), forecasts),
    "compare": Work(compared, partial(numbers, 48_000, 6)),
    "decide": Work(lambda X, *_: od.decide(X**2 / (X**2).sum(1)[:, None], X[:7]), partial(numbers, 50_001, 13)),
    "L-BFGS": Work(partial(minimized, od.LBFGS()), partial(numbers, 30_001, 1)),
    "Adam": Work(partial(minimized, od.Adam(0.1, max_steps=20)), partial(numbers, 30_001, 1)),
    "bias": Work(lambda *_: od.bias_variance(od.KDE(), stats.norm(), 30_000, 2), partial(numbers, 2, 1)),
    "band": Work(lambda X, y, weight: od.bootstrap_band(od.KDE(), X, weight, n_repeats=2), LONG),
}
SOME = ["logistic", "KDE on a lattice", "naive Bayes"]


def read_only(inputs):
    inputs = deepcopy(inputs)
    for each in inputs:
        for array in (each.data, each.indices, each.indptr) if sparse.issparse(each) else [each]:
            if isinstance(array, np.ndarray):
                array.setflags(write=False)
    return inputs


def is_equal(one, other):
    if sparse.issparse(one):
        return np.array_equal(one.data, other.data) and np.array_equal(one.indices, other.indices)
    return one.equals(other) if hasattr(one, "equals") else np.array_equal(one, other)


def result_of(name):
    return WORK[name].result(WORK[name].inputs())


@pytest.mark.parametrize("name", WORK)
def test_threads_change_no_result_and_nothing_changes_an_input(name, four_cores):
    work, inputs = WORK[name], WORK[name].inputs()
    kept, settings = read_only(inputs), repr(work.subject)
    with threadpool_limits(1):
        expected = work.result(kept)
    with ThreadPoolExecutor(2) as callers:
        done = callers.submit(work.done, *inputs).result()
        # What a model works out lazily, both threads are the first to ask for.
        for found in callers.map(partial(work.answer, done), [inputs[0]] * 2):
            assert_equal(found, expected)
    assert all(map(is_equal, inputs, kept, strict=True))
    assert work.ask is None or repr(done) == settings


def test_joblibs_threads_agree_and_leave_blas_as_it_was():
    expected, limits = [*map(result_of, SOME)] * 2, threadpool_info()
    assert_equal(Parallel(3, "threading")(map(delayed(result_of), SOME * 2)), expected)
    assert threadpool_info() == limits


def test_joblibs_processes_agree_and_start_no_pool():
    def fit(model, X, y, weight):  # It travels whole, so that no worker imports these tests.
        return model.fit(X, y, weight).coef_, [each.name for each in threading.enumerate() if "oddsmith" in each.name]

    inputs = TALL()
    with parallel_config("loky", inner_max_num_threads=1):
        found = Parallel(2)([delayed(fit)(Logistic(), *inputs)])
    assert_equal(found, [(Logistic().fit(*inputs).coef_, [])])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_process_that_is_forked_during_a_fit_works():
    expected, limits, inside, go_on = [*map(result_of, SOME)], threadpool_info(), threading.Event(), threading.Event()

    def pause(index):
        inside.set()
        go_on.wait()

    with ThreadPoolExecutor(1) as caller:
        caller.submit(threads.map_in_order, pause, 8, True)
        try:
            inside.wait()
            with multiprocessing.get_context("fork").Pool(1) as child:
                assert_equal(child.map_async(result_of, SOME).get(60), expected)
                assert child.apply_async(threadpool_info).get(60) == limits
        finally:
            go_on.set()


@pytest.mark.parametrize("name", [*SOME, "auto", "conditional KDE", "compare"])
def test_ctrl_c_ends_the_work_of_every_thread(name, four_cores, monkeypatch):
    deliver, limits, is_first = threads._OrderedFold._deliver, threadpool_info(), iter([True])

    def interrupt(fold, index, result):
        if threads._helping and next(is_first, False):
            signal.raise_signal(signal.SIGINT)
        deliver(fold, index, result)

    monkeypatch.setattr(threads._OrderedFold, "_deliver", interrupt)
    with pytest.raises(KeyboardInterrupt):
        result_of(name)
    assert not threads._helping and threadpool_info() == limits
