"""How soon Ctrl-C stops long work: `python -m benchmarks.interrupt [PATTERN]`, where SIGINT exists.

A child process does each piece of work again and again, and is sent a real SIGINT at several moments of it.
"""

import multiprocessing
import os
import re
import signal
import statistics
import sys
import time
from functools import partial
from importlib import import_module

import numpy as np
from scipy import sparse, stats

import oddsmith as od
from benchmarks.datasets import curved
from oddsmith.data.synthetic import payments

_DELAYS = (0.1, 0.4, 0.9, 1.7, 3.1)  # seconds from the start of the work
_PATIENCE = 10.0
_QUIET_SECONDS = 0.1


def _fit(model, *shape):
    return partial(model.fit, *curved(*shape))


def _fit_density(model, *shape):
    return partial(model.fit, curved(*shape)[0])


def _query(model, method, n_rows, n_columns, n_queries):
    X = np.random.default_rng(0).standard_normal((max(n_rows, n_queries), n_columns))
    return partial(getattr(model.fit(X[:n_rows]), method), X[:n_queries])


def _on_payments(call, n_rows, target):
    frame = payments(n_rows, 0).drop("payment_id")
    return partial(call, frame.drop(target), frame[target])


def _sparse():
    random = np.random.default_rng(0)
    X = sparse.random_array((1_000_000, 100_000), density=2e-4, format="csr", rng=random)
    return partial(od.LogisticRegression().fit, X, X @ random.normal(size=100_000) > random.logistic(size=1_000_000))


def _summary():
    X, y = curved(40_000, 2_000)
    return lambda: od.LogisticRegression(C=1).fit(X, y).summary()


def _quantiles():
    X = curved(1_000_000, 5)[0]
    model = od.ConditionalDensity(od.KDE("scott")).fit(X[:20_000, 1:], X[:20_000, 0])
    return partial(model.predict_distribution(X[:, 1:]).quantile, np.arange(1, 100) / 100)


def _minimize():
    scales = np.geomspace(1, 1e6, 2_000_000)
    return partial(od.minimize, lambda x: (np.sum(scales * x * x), 2 * scales * x), np.ones(len(scales)))


def _decide():
    random = np.random.default_rng(0)
    return partial(od.decide, random.random(10_000_000), [[0, 9], [1, 1]], budget=1_000)


WORK = {
    "logistic, 5M x 20": lambda: _fit(od.LogisticRegression(), 5_000_000, 20),
    "logistic and its summary, 40k x 2,000": _summary,
    "logistic, 300k x 50, 100 classes": lambda: _fit(od.LogisticRegression(), 300_000, 50, 100),
    "logistic, sparse, 1M x 100k": _sparse,
    "lasso, 5,000 x 5,000": lambda: _fit(od.LogisticRegression(l1_ratio=1), 5_000, 5_000),
    "polynomial, 500k x 40": lambda: _fit(od.LogisticRegression(od.Polynomial()), 500_000, 40),
    "spline, 1M x 30": lambda: _fit(od.LogisticRegression(od.Spline()), 1_000_000, 30),
    "MLP, 1M x 30": lambda: _fit(od.LogisticRegression(od.MLP((512, 512))), 1_000_000, 30),
    "QDA, 40k x 2,000": lambda: _fit(od.QDA(), 40_000, 2_000),
    "QDA, 500k x 100, 100 classes": lambda: _fit(od.QDA(), 500_000, 100, 100),
    "Bayes' rule on KDEs, 100k x 10": lambda: _fit(od.BayesClassifier(), 100_000, 10),
    "mixture, 1M x 20": lambda: _fit_density(od.GaussianMixture(), 1_000_000, 20),
    "ECDF, 10M x 3": lambda: _fit_density(od.Empirical(), 10_000_000, 3),
    "histogram, 10M x 3": lambda: _fit_density(od.Histogram("fd"), 10_000_000, 3),
    "KDE by cross-validation, 300k x 4": lambda: _fit_density(od.KDE("cv"), 300_000, 4),
    "KDE queries, 5M of 5M x 2": lambda: _query(od.KDE(), "logpdf", 5_000_000, 2, 5_000_000),
    "KDE queries, 1M of 1M x 16": lambda: _query(od.KDE("scott"), "logpdf", 1_000_000, 16, 1_000_000),
    "KDE cdf, 100k of 1M x 3": lambda: _query(od.KDE("scott"), "cdf", 1_000_000, 3, 100_000),
    "bias and variance, 1M rows": lambda: partial(od.bias_variance, od.KDE(), stats.norm(), 1_000_000),
    "conditional density, 2M payments": lambda: _on_payments(od.ConditionalDensity().fit, 2_000_000, "amount"),
    "conditional quantiles, 99 for 1M rows": _quantiles,
    "AutoClassifier, 2M payments": lambda: _on_payments(od.AutoClassifier().fit, 2_000_000, "fraud"),
    "AutoClassifier, 20k x 60, 10 classes": lambda: _fit(od.AutoClassifier(), 20_000, 60, 10),
    "compare, 1M payments": lambda: _on_payments(od.compare, 1_000_000, "fraud"),
    "minimize, 2M parameters": _minimize,
    "decide, 10M rows": _decide,
}


def _small_fit():
    X, y = curved(50_000, 10)
    return od.LogisticRegression().fit(X, y).coef_


def _child(name, pipe):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has a job in the background ignore it.
    for each in od.__all__:  # Imports are not what is measured.
        getattr(od, each)
    import_module("oddsmith.kernels.sparse")
    work, expected = WORK[name](), _small_fit()
    for _ in _DELAYS:
        try:
            pipe.send(None)
            while True:
                work()
        except KeyboardInterrupt:
            stopped, used = time.monotonic(), time.process_time()
        time.sleep(_QUIET_SECONDS)
        is_quiet = time.process_time() - used < _QUIET_SECONDS / 10
        pipe.send((stopped, is_quiet and np.array_equal(_small_fit(), expected)))


def measure(name):
    """The seconds that each interruption took; and whether the child was then idle, and could fit as before."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("spawn").Process(target=_child, args=(name, theirs))
    child.start()
    theirs.close()
    waits, is_well = [], True
    try:
        for delay in _DELAYS:
            ours.recv()
            time.sleep(delay)
            sent = time.monotonic()
            os.kill(child.pid, signal.SIGINT)
            if not ours.poll(_PATIENCE):
                return [*waits, np.inf], False
            stopped, is_usable = ours.recv()
            waits, is_well = [*waits, stopped - sent], is_well and is_usable
    finally:
        child.kill()
    return waits, is_well


def main(only=""):
    print("| Work | Median wait, s | Longest, s | Then idle and usable |\n" + "|---" * 4 + "|")
    for name in WORK:
        if re.search(only, name, re.IGNORECASE):
            waits, is_well = measure(name)
            print(f"| {name} | {statistics.median(waits):.2f} | {max(waits):.2f} | {'yes' if is_well else 'no'} |")
            sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
