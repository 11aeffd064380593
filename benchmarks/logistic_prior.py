"""C="auto" beside LogisticRegressionCV. Accuracy is held-out log loss."""

import warnings
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import OURS, Row, timed
from benchmarks.pipeline import pipeline


def rows():
    yield Row('C="auto", 100k x 50', partial(_synthetic, 100_000, 50), 20)
    yield Row('C="auto", 500 x 30', partial(_synthetic, 500, 30))
    for name in datasets.table_names():
        yield Row(f'C="auto", real table: {name}', partial(_real, name))


def _peers():
    for solver in ("lbfgs", "newton-cholesky"):
        yield f"CV, {solver}", LogisticRegressionCV(solver=solver, scoring="neg_log_loss", max_iter=1_000)


def _entry(name, model, folds):
    """The time is the first fold's; the log loss is the mean over all."""
    with warnings.catch_warnings(action="ignore"):
        losses = [log_loss(y_test, clone(model).fit(X, y).predict_proba(X_test)) for X, y, X_test, y_test in folds]
        return timed(name, partial(model.fit, *folds[0][:2]), f"log loss {np.mean(losses):.4f}")


def _synthetic(n_rows, n_columns):
    X, y = datasets.dense(n_rows + 100_000, n_columns, correlation=0.5)
    folds = [(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])]
    return [_entry(name, model, folds) for name, model in [(OURS, od.LogisticRegression()), *_peers()]]


def _real(name):
    X, y = datasets.table(name)
    splits = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    folds = [(X.iloc[train], y[train], X.iloc[test], y[test]) for train, test in splits]
    models = [(OURS, od.LogisticRegression()), *((name, pipeline(model)) for name, model in _peers())]
    return [_entry(name, model, folds) for name, model in models]
