"""QDA, LDA and naive Bayes against scikit-learn's, and every generative model's log loss on the public tables."""

import time
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import FLOOR, OURS, Row, timed

_MODELS = {
    "QDA": (od.QDA, {"eigen": partial(QuadraticDiscriminantAnalysis, solver="eigen")}, (5, 6)),
    "LDA": (od.LDA, {"lsqr": partial(LinearDiscriminantAnalysis, "lsqr")}, (8, 4)),
    "Naive Bayes": (od.NaiveBayes, {"GaussianNB": partial(GaussianNB, var_smoothing=0)}, (FLOOR, FLOOR)),
}
_SETTINGS = {"textbook": {"shrinkage": 0, "calibrate": False}, "default": {}}
_CHECKED_ROWS = 20_000


def rows():
    for name, (_, _, targets) in _MODELS.items():
        for settings in _SETTINGS:
            for method, target in zip(("fit", "predict_proba"), targets, strict=True):
                measure = partial(_measure, name, settings, method, (10**6, 30, 4))
                yield Row(f"{name} {method}, 1M x 30, {settings}", measure, target)
    for name, settings, method, shape, holder in [
        ("QDA", "default", "predict", (10**6, 30, 4), np.asarray),
        ("LDA", "default", "predict", (10**6, 30, 4), np.asarray),
        ("QDA", "default", "fit", (10**6, 30, 4), pd.DataFrame),
        ("QDA", "textbook", "fit", (1_000, 10, 2), np.asarray),
        ("QDA", "default", "fit", (1_000, 10, 2), np.asarray),
        ("QDA", "default", "fit", (30_000, 20, 3), np.asarray),
        ("QDA", "default", "fit", (4 * 10**6, 3, 2), np.asarray),
        ("QDA", "default", "fit", (50_000, 300, 3), np.asarray),
        ("QDA", "default", "predict_proba", (50_000, 300, 3), np.asarray),
        ("LDA", "default", "fit", (200_000, 50, 40), np.asarray),
        ("LDA", "default", "predict_proba", (200_000, 50, 40), np.asarray),
    ]:
        size = f"{shape[0]:,} x {shape[1]}, {shape[2]} classes" + ", pandas" * (holder is pd.DataFrame)
        yield Row(f"{name} {method}, {size}, {settings}", partial(_measure, name, settings, method, shape, holder))
    yield Row(
        "QDA predict_proba, one row of 30",
        partial(_measure, "QDA", "default", "predict_proba", (2_000, 30, 4), n_asked=1),
    )


@lru_cache(maxsize=1)
def _problem(shape):
    X, y = datasets.clusters(shape[0] + _CHECKED_ROWS, *shape[1:], apart=1.5)
    return X[_CHECKED_ROWS:], y[_CHECKED_ROWS:], X[:_CHECKED_ROWS], y[:_CHECKED_ROWS]


def _measure(name, settings, method, shape, holder=np.asarray, n_asked=None):
    """A peer that calibrates is listed for small default fits, but the ratio is always against the plain one."""
    (kind, peers, _), (X, y, test, labels) = _MODELS[name], _problem(shape)
    X, models = holder(X), {OURS: kind(**_SETTINGS[settings])} | {solver: make() for solver, make in peers.items()}
    if method == "fit" and settings == "default" and len(y) < 50_000:
        models["CalibratedClassifierCV"] = CalibratedClassifierCV(next(iter(peers.values()))(), ensemble=False)
    entries = []
    for label, model in models.items():
        accuracy = f"log loss {log_loss(labels, model.fit(X, y).predict_proba(holder(test))):.5f}"
        call = partial(model.fit, X, y) if method == "fit" else partial(getattr(model, method), X[:n_asked])
        entries.append(timed(label, call, accuracy))
    return entries


def print_losses():
    """Held-out log loss, and the seconds that a fit takes."""
    models = {
        "QDA": od.QDA(),
        "LDA": od.LDA(),
        "NaiveBayes": od.NaiveBayes(),
        "KDE": od.BayesClassifier(),
        "Mixture": od.BayesClassifier(od.GaussianMixture()),
        "QDA, uncalibrated": od.QDA(calibrate=False),
    }
    print(f"\n| Table | Class shares | {' | '.join(models)} |\n" + "|---" * (len(models) + 2) + "|")
    seconds = {name: [] for name in models}
    for table in datasets.table_names():
        X, y = datasets.table(table)
        shares, losses = np.unique(y, return_counts=True)[1] / len(y), {name: [] for name in models}
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
            for name, model in models.items():
                started = time.perf_counter()
                model.fit(X.iloc[train], y[train])
                seconds[name].append(time.perf_counter() - started)
                logs = model.predict_log_proba(X.iloc[test])
                losses[name].append(-logs[np.arange(len(test)), model.classes_.searchsorted(y[test])].mean())
        cells = " | ".join(f"{np.mean(values):.3f}" for values in losses.values())
        print(f"| {table} | {-shares @ np.log(shares):.3f} | {cells} |", flush=True)
    for heading, statistic in (("Median fit", np.median), ("Slowest fit", np.max)):
        print(f"| {heading} | | {' | '.join(f'{statistic(times):.2g} s' for times in seconds.values())} |")
