"""Histograms and ECDFs."""

import os
from functools import partial

import boost_histogram as boost
import fast_histogram
import numpy as np
import pygram11
from scipy import stats

import oddsmith as od
from benchmarks.harness import OURS, Row, timed

_RANGE = (-6.0, 6.0)


def _boost(axes, columns):
    histogram = boost.Histogram(*axes)
    return histogram.fill(*columns, threads=os.cpu_count() if len(columns[0]) > 100_000 else None).view()


def _histogram(n_rows, n_columns, uneven=False, ranged=True):
    """Each side gets the layout that it reads fastest: a contiguous array for each column."""
    X = np.random.default_rng(0).standard_normal((n_columns, n_rows)).T
    columns, limits = list(X.T), _RANGE if ranged else None
    bins = np.sinh(np.linspace(-2.5, 2.5, 101)) if uneven else 100

    def ranges():
        return [limits or (column.min(), np.nextafter(column.max(), np.inf)) for column in columns]

    calls = {OURS: lambda: od.Histogram(bins, limits).fit(X).counts_}
    if uneven:
        calls["boost-histogram"] = lambda: _boost([boost.axis.Variable(bins) for _ in columns], columns)
    else:
        calls["boost-histogram"] = lambda: _boost([boost.axis.Regular(bins, *ends) for ends in ranges()], columns)
        calls["fast-histogram"] = lambda: (
            fast_histogram.histogram1d(*columns, bins, *ranges())
            if n_columns == 1
            else fast_histogram.histogram2d(*columns, bins, ranges())
        )
    if n_columns == 1:
        calls["pygram11"] = lambda: pygram11.histogram(*columns, bins, None if uneven else ranges()[0])[0]
        calls["NumPy"] = lambda: np.histogram(*columns, bins, limits)[0]
    else:
        calls["pygram11"] = lambda: pygram11.histogram2d(
            *columns, (bins, bins) if uneven else bins, None if uneven else ranges()
        )[0]
    exact = np.histogramdd(X, [bins] * n_columns, None if uneven else ranges())[0]
    return [timed(name, call, f"{np.abs(call() - exact).sum():.0f} miscounted") for name, call in calls.items()]


def _ecdf(n_rows, n_queries):
    values, queries = np.split(np.random.default_rng(0).standard_normal(n_rows + n_queries), [n_rows])
    calls = {
        OURS: lambda: od.Empirical().fit(values).cdf(queries),
        "SciPy": lambda: stats.ecdf(values).cdf.evaluate(queries),
    }
    exact = np.searchsorted(np.sort(values), queries, "right") / n_rows
    return [timed(name, call, f"error {np.abs(call() - exact).max():.0e}") for name, call in calls.items()]


def _joint_ecdf(n_rows, n_columns):
    """No peer has one, so the other side compares every row with a few queries, and its time is scaled up."""
    X, queries = np.split(np.random.default_rng(0).standard_normal((2 * n_rows, n_columns)), 2)
    columns, few = np.ascontiguousarray(X.T), queries[:200]

    def every_pair():
        return np.array([np.count_nonzero((columns <= query[:, None]).all(axis=0)) for query in few]) / n_rows

    def ours():
        return od.Empirical().fit(X).cdf(queries)

    theirs = timed(f"NumPy, scaled from {len(few)} queries", every_pair, "exact")
    accuracy = f"error {np.abs(ours()[: len(few)] - every_pair()).max():.0e}"
    return [timed(OURS, ours, accuracy), theirs._replace(seconds=theirs.seconds * n_rows / len(few))]


def rows():
    yield Row("Histogram, 10M, 100 even bins", partial(_histogram, 10_000_000, 1), 1)
    yield Row("Histogram, 10M, 100 even bins, no range given", partial(_histogram, 10_000_000, 1, ranged=False), 1)
    yield Row("Histogram, 10M, 100 uneven bins", partial(_histogram, 10_000_000, 1, uneven=True), 3)
    yield Row("Histogram, 10M x 2, 100 even bins a side", partial(_histogram, 10_000_000, 2), 3)
    yield Row("Histogram, 10M x 2, 100 uneven bins a side", partial(_histogram, 10_000_000, 2, uneven=True), 3)
    yield Row("Histogram, 1,000, 100 even bins", partial(_histogram, 1_000, 1), 1)
    yield Row("ECDF, 1M, 1M queries", partial(_ecdf, 1_000_000, 1_000_000), 3)
    yield Row("ECDF, 100, one query", partial(_ecdf, 100, 1))
    for n_columns in (2, 3):
        yield Row(f"ECDF, 1M x {n_columns}, 1M queries", partial(_joint_ecdf, 1_000_000, n_columns))
