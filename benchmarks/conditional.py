"""Conditional densities: speed against statsmodels, and held-out quantiles against boosted trees."""

import time
import warnings
from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import OURS, Row, peak_megabytes, timed

_N_QUERIES, _N_PEER_QUERIES = 5_000, 250


def _peer(X, y, bandwidth):
    with warnings.catch_warnings(action="ignore"):
        return KDEMultivariateConditional(y, X, "c", "c" * X.shape[1], bw=bandwidth)


def _loss(densities):
    """Far from the data statsmodels gives 0 or NaN. A floor, for both sides, keeps that from being the whole figure."""
    return f"log loss {-np.log(np.fmax(densities, 1e-6)).mean():.3f}"


def _choose(n_rows, n_columns):
    (X, y), (queries, values) = datasets.amounts(n_rows, n_columns), datasets.amounts(2_000, n_columns, seed=1)
    fitted = {}

    def theirs():
        fitted["peer"] = _peer(X, y, "cv_ml")

    ours = od.ConditionalDensity().fit(X, y).predict_distribution(queries).pdf(values)
    entries = [timed(OURS, lambda: od.ConditionalDensity().fit(X, y), _loss(ours)), timed("statsmodels", theirs, "")]
    with np.errstate(all="ignore"):
        return [entries[0], entries[1]._replace(accuracy=_loss(fitted["peer"].pdf(values, queries)))]


def _predict(n_rows, n_columns, method, same_bandwidths):
    """statsmodels takes one query at a time, so its time for a few is scaled up."""
    (X, y), (queries, values) = datasets.amounts(n_rows, n_columns), datasets.amounts(_N_QUERIES, n_columns, seed=1)
    peer, few = _peer(X, y, "normal_reference"), slice(_N_PEER_QUERIES)
    model = od.ConditionalDensity(od.KDE(np.roll(peer.bw, -1)) if same_bandwidths else None).fit(X, y)

    def ours():
        return getattr(model.predict_distribution(queries), method)(values)

    def theirs():
        return getattr(peer, method)(values[few], queries[few])

    accuracies = (
        _loss(model.predict_distribution(queries[few]).pdf(values[few])),
        _loss(peer.pdf(values[few], queries[few])),
    )
    if same_bandwidths:
        accuracies = f"error {np.abs(ours()[few] / theirs() - 1).max():.0e}", "exact"
    mine, other = timed(OURS, ours, accuracies[0]), timed("statsmodels", theirs, accuracies[1])
    return [mine, other._replace(seconds=other.seconds * _N_QUERIES / _N_PEER_QUERIES)]


def rows():
    for shape in ((100, 2), (400, 1), (400, 2), (400, 3), (1_000, 1)):
        yield Row("Conditional, choose bandwidths, {:,} x {}".format(*shape), partial(_choose, *shape), 100)
    for shape in ((400, 1), (400, 3), (3_000, 2), (10_000, 5), (50_000, 4)):
        for method, same in (("pdf", False), ("cdf", False), ("pdf", True), ("cdf", True)):
            name = "Conditional {}, {:,} x {}".format(method, *shape) + ", its bandwidths" * same
            yield Row(name, partial(_predict, *shape, method, same), 100)


def _boosted_deciles(X, y, queries):
    fits = (
        HistGradientBoostingRegressor(loss="quantile", quantile=share, random_state=0) for share in datasets.DECILES
    )
    return np.column_stack([model.fit(X, y).predict(queries) for model in fits])


def print_quality():
    print("\n| Table | Rows | Pinball loss | Boosting's | Ratio | 90% interval covers | Fit | Boosting's |")
    print("|---" * 8 + "|")
    for name in datasets.NUMERIC_TARGETS:
        X, y = datasets.numeric_table(name)
        folds = []
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            started = time.perf_counter()
            model = od.ConditionalDensity().fit(X.iloc[train], y[train])
            fitted = time.perf_counter()
            theirs = _boosted_deciles(X.iloc[train], y[train], X.iloc[test])
            seconds = (fitted - started, time.perf_counter() - fitted)
            predicted = model.predict_distribution(X.iloc[test])
            low, high = predicted.interval(0.9)
            losses = [datasets.pinball(y[test], each) for each in (predicted.quantile(datasets.DECILES), theirs)]
            folds.append([*losses, ((low <= y[test]) & (y[test] <= high)).mean(), *seconds])
        ours, boosted, covered, *seconds = np.mean(folds, axis=0)
        times = " | ".join(f"{each:.2g} s" for each in seconds)
        cells = f"{ours:.5g} | {boosted:.5g} | {ours / boosted:.3f} | {covered:.1%} | {times}"
        print(f"| {name} | {len(y):,} | {cells} |", flush=True)


def _once(call):
    started = time.perf_counter()
    megabytes = peak_megabytes(call)
    return f"{time.perf_counter() - started:.2g} s, {megabytes or 0:,.0f} MB"


def print_scale():
    print("\n| Rows | Fit | The mean of each | Nine deciles of each |\n" + "|---" * 4 + "|")
    tables = {
        f"{n_rows:,} x {n_columns}": partial(datasets.amounts, n_rows, n_columns)
        for n_rows, n_columns in ((100_000, 8), (1_000_000, 1), (1_000_000, 8))
    }
    tables |= {"flights, all": partial(datasets.numeric_table, "flights")} if datasets.table_names() else {}
    for name, make in tables.items():
        (X, y), model = make(), od.ConditionalDensity()
        fit, mean = _once(partial(model.fit, X, y)), _once(partial(model.predict, X))
        print(
            f"| {name} | {fit} | {mean} | {_once(partial(model.predict_distribution(X).quantile, datasets.DECILES))} |",
            flush=True,
        )
