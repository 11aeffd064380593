"""Fit a Gaussian KDE with a given bandwidth, and evaluate it at arbitrary points."""

from functools import partial

import mlpack
import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity

import oddsmith as od
from benchmarks.datasets import TABLES
from benchmarks.harness import OURS, Row, timed
from benchmarks.kde_reference import log_density

RTOL = 1e-6
_CHECKED = 200
_MOST_PAIRS = {"mlpack": 2e9, "SciPy": 2e8, "scikit-learn": 2e7}  # A peer's time for more is scaled up from this.


def _mlpack(X, width, queries, kernel):
    found = mlpack.kde(
        reference=X, query=queries, bandwidth=width, kernel=kernel, rel_error=RTOL, abs_error=0.0, copy_all_inputs=True
    )
    return found["predictions"]


def _scipy(X, width, queries, kernel):
    model = gaussian_kde(X.T, 1.0)
    model.cho_cov = width * np.eye(X.shape[1])  # It has no parameter for one width in every direction.
    return model(queries.T)


def _scikit_learn(X, width, queries, kernel):
    return np.exp(KernelDensity(bandwidth=width, kernel=kernel, rtol=RTOL).fit(X).score_samples(queries))


def _measure(make, kernel="gaussian"):
    X, queries, width = make()
    exact = log_density(X, width, queries[:_CHECKED], kernel)
    held = exact > -700

    def entry(name, call, n_queries):
        found = call(X, width, queries[:_CHECKED] if name != OURS else queries, kernel)[:_CHECKED]
        error = np.abs(found[held] / np.exp(exact[held]) - 1).max()
        result = timed(name, partial(call, X, width, queries[:n_queries], kernel), f"error {error:.0e}")
        if n_queries == len(queries):
            return result
        fitting = timed(name, partial(call, X, width, queries[:1], kernel), "").seconds
        seconds = fitting + (result.seconds - fitting) * len(queries) / n_queries
        return result._replace(name=f"{name}, scaled from {n_queries:,} queries", seconds=seconds)

    entries = [entry(OURS, lambda X, width, queries, kernel: od.KDE(width, kernel).fit(X).pdf(queries), len(queries))]
    for name, call in {"mlpack": _mlpack, "SciPy": _scipy, "scikit-learn": _scikit_learn}.items():
        if kernel == "gaussian" or name != "SciPy":
            entries.append(entry(name, call, min(len(queries), max(int(_MOST_PAIRS[name] / len(X)), _CHECKED))))
    return entries


def _synthetic(n_rows, n_queries, n_columns, draw="standard_normal", widen=1.0):
    rows = getattr(np.random.default_rng(0), draw)(size=(n_rows + n_queries, n_columns))
    return rows[:n_rows], rows[n_rows:], widen * n_rows ** (-1 / (n_columns + 4))


def _real(name, columns):
    """Every row is a query. Columns are scaled by their automatic bandwidths, since the peers take only one."""
    X = pd.read_csv(TABLES / f"{name}.csv")[columns].dropna().to_numpy(float)
    X = np.ascontiguousarray(X / od.KDE().fit(X).bandwidth_)
    return X, np.random.default_rng(0).permutation(X), 1.0


def rows():
    def row(name, make, target=2, kernel="gaussian"):
        return Row(f"KDE, {name}", partial(_measure, make, kernel), target)

    for n_columns in (4, 8, 16):
        yield row(f"50k x {n_columns}, 2k queries", partial(_synthetic, 50_000, 2_000, n_columns), 10)
    for n_columns, target in ((1, 100), (2, 50), (3, 2)):
        yield row(f"100k x {n_columns}, 20k queries", partial(_synthetic, 100_000, 20_000, n_columns), target)
    yield row("1M x 2, 1M queries", partial(_synthetic, 1_000_000, 1_000_000, 2))
    yield row("100 x 1, one query", partial(_synthetic, 100, 1, 1))
    yield row("1M x 3, one query", partial(_synthetic, 1_000_000, 1, 3))
    yield row("3k x 6, 500 queries", partial(_synthetic, 3_000, 500, 6))
    yield row("200k x 2, Cauchy, 10k queries", partial(_synthetic, 200_000, 10_000, 2, "standard_cauchy"))
    yield row(
        "Epanechnikov, 100k x 3, 20k queries", partial(_synthetic, 100_000, 20_000, 3, widen=2.5), 2, "epanechnikov"
    )
    if TABLES.is_dir():
        yield row("california_housing, places", partial(_real, "california_housing", ["longitude", "latitude"]))
        yield row("quakes, places and depths", partial(_real, "quakes", ["long", "lat", "depth"]))
