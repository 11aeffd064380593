"""`predict_proba`. Accuracy is the largest difference from scikit-learn's probabilities."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.linear_model import LogisticRegression

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import OURS, Row, timed


def rows():
    yield Row("predict_proba, one row of 30", partial(_measure, np.asarray, 1, 2), 5)
    yield Row("predict_proba, one row of 30, pandas", partial(_measure, pd.DataFrame, 1, 2))
    yield Row("predict_proba, one row of 30, Polars", partial(_measure, pl.DataFrame, 1, 2))
    yield Row("predict_proba, 10k x 30", partial(_measure, np.asarray, 10_000, 2))
    yield Row("predict_proba, 1M x 30", partial(_measure, np.asarray, 10**6, 2))
    yield Row("predict_proba, 1M x 30, 10 classes", partial(_measure, np.asarray, 10**6, 10))


def _measure(holder, n_rows, n_classes):
    X, y = datasets.dense(n_rows + 2_000, 30, n_classes)
    training, queries = holder(X[:2_000]), holder(X[2_000:])
    ours = od.LogisticRegression(C=1.0, standardize=False).fit(training, y[:2_000])
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(training, y[:2_000])
    difference = np.abs(ours.predict_proba(queries) - peer.predict_proba(queries)).max()
    return [
        timed(OURS, partial(ours.predict_proba, queries), f"within {difference:.0e}"),
        timed("scikit-learn", partial(peer.predict_proba, queries), "reference"),
    ]
