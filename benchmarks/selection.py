"""`AutoClassifier` against CatBoost, and `compare` against `cross_validate`."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import OURS, Entry, Row, peak_megabytes, timed
from benchmarks.pipeline import pipeline
from oddsmith.data.synthetic import payments

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
# As `print_losses` measured them, for the tests, which do not install CatBoost.
CATBOOST_LOSSES = {"card_fraud": 0.0583, "german_credit": 0.4866, "titanic": 0.4234, "penguins": 0.0578}
_SCORES = ["neg_log_loss", "neg_brier_score", "roc_auc", "average_precision", "accuracy"]


def _payments(n_rows):
    frame = payments(n_rows, seed=1).drop("payment_id", "date").to_pandas().astype({"abroad": float})
    return frame, frame.pop("fraud").to_numpy()


def rows():
    for name, make in {
        "500 x 6": partial(datasets.curved, 625, 6),
        "10k x 20, 5 classes": partial(datasets.curved, 12_500, 20, 5),
        "100k payments": partial(_payments, 125_000),
        "50k rows of 6 categories": partial(datasets.categorical, 62_500, 6, 300, 1.0),
        "4,000 x 300": partial(datasets.curved, 5_000, 300),
        "1M x 30": partial(datasets.curved, 1_250_000, 30),
    }.items():
        yield Row(f"AutoClassifier, {name}", partial(_one_fold, make), 5)
    for n_rows, name in ((2_000, "2,000"), (500_000, "500k")):
        yield Row(f"compare, three models, {name} payments", partial(_compare, n_rows))


class _CatBoost:
    """With its defaults, and text as categories."""

    def _filled(self, X):
        return X.assign(**{name: X[name].astype(object).fillna("").astype(str) for name in self._text})

    def fit(self, X, y):
        from catboost import CatBoostClassifier

        self._text = [name for name in X if X[name].dtype.kind not in "fiub"]
        model = CatBoostClassifier(verbose=0, allow_writing_files=False, cat_features=self._text)
        self._model = model.fit(self._filled(X), y)
        return self

    def predict_proba(self, X):
        return self._model.predict_proba(self._filled(X))


def _judged(model, X, y, train, test):
    """The log loss, and the seconds to fit and predict."""
    past, new, started = X.iloc[train], X.iloc[test], time.perf_counter()
    chances = model.fit(past, y[train]).predict_proba(new)
    seconds = time.perf_counter() - started
    return log_loss(y[test], chances), seconds


def _one_fold(make):
    X, y = make()
    X, fold, entries = pd.DataFrame(X), next(FOLDS.split(y, y)), []
    od.AutoClassifier().fit(*datasets.curved(100, 2))
    for name, model in ((OURS, od.AutoClassifier()), ("CatBoost", _CatBoost())):
        found = []
        megabytes = peak_megabytes(lambda model=model, found=found: found.extend(_judged(model, X, y, *fold)))
        entries.append(Entry(name, found[1], megabytes, f"log loss {found[0]:.4f}"))
    return entries


def _compare(n_rows):
    X, y = _payments(n_rows)
    ours = partial(od.compare, X, y, ["logistic", "lda", "naive-bayes"])
    peers = LogisticRegression(solver="newton-cholesky"), LinearDiscriminantAnalysis(solver="lsqr"), GaussianNB()

    def theirs():
        return [cross_validate(pipeline(model), X, y, cv=FOLDS, scoring=_SCORES) for model in peers]

    with warnings.catch_warnings(action="ignore"):
        least = min(-each["test_neg_log_loss"].mean() for each in theirs())
        comparison = ours()
        return [
            timed(OURS, ours, f"best log loss {comparison[comparison.best]['log_loss'].value:.4f}"),
            timed("cross_validate", theirs, f"best log loss {least:.4f}"),
        ]


def print_losses():
    print("\n| Table | oddsmith | CatBoost | Ratio | Our seconds | Its seconds |\n" + "|---" * 6 + "|")
    od.AutoClassifier().fit(*datasets.curved(100, 2))
    ratios, totals = [], np.zeros(2)
    for name in datasets.table_names():
        X, y = datasets.table(name)
        y = np.unique(y, return_inverse=True)[1]
        (ours, theirs), seconds = np.transpose(
            [
                np.mean([_judged(kind(), X, y, *fold) for fold in FOLDS.split(X, y)], axis=0)
                for kind in (od.AutoClassifier, _CatBoost)
            ]
        )
        ratios.append(ours / theirs)
        totals += seconds
        print(
            f"| {name} | {ours:.4f} | {theirs:.4f} | {ratios[-1]:.3f} | {seconds[0]:.2f} | {seconds[1]:.1f} |",
            flush=True,
        )
    print(f"| Median ratio; total seconds | | | {np.median(ratios):.3f} | {totals[0]:.1f} | {totals[1]:.1f} |")
