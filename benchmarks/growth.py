"""How time and peak memory grow when a table has ten times the rows, or ten times the columns."""

import re
import sys
import warnings
from functools import partial

from sklearn.base import clone, is_classifier

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import describe_machine, peak_megabytes, spelt_time
from benchmarks.sweep.timer import Timer

_SHAPES = {"100,000 x 6": (100_000, 6), "1M x 6": (1_000_000, 6), "100,000 x 60": (100_000, 60)}
_ASKED_OF_A_KDE = 1_000
_MODELS = [
    od.LogisticRegression(),
    od.LogisticRegression(l1_ratio=1.0),
    od.LogisticRegression(od.Spline()),
    od.LogisticRegression(od.MLP()),
    od.QDA(),
    od.LDA(),
    od.NaiveBayes(),
    od.BayesClassifier(),
    od.Empirical(),
    od.Histogram(),
    od.KDE(),
    od.Gaussian(),
    od.GaussianMixture(3),
    od.Independent(),
]


def _fit_and_answer(model, X, y):
    asked = X[:_ASKED_OF_A_KDE] if isinstance(model, od.KDE | od.BayesClassifier) else X
    return model.fit(X, y).predict_proba(asked) if is_classifier(model) else model.fit(X).logpdf(asked)


def _cell(model, X, y):
    megabytes, timer = peak_megabytes(call := partial(_fit_and_answer, clone(model), X, y)), Timer(call)
    timer.take_turn()
    return f"{spelt_time(timer.seconds)}, {megabytes or 0:,.0f} MB"


def main(only=""):
    describe_machine()
    problems = [datasets.clusters(*shape, 3, apart=5) for shape in _SHAPES.values()]
    print(f"\n| Fit, then answer for every row | {' | '.join(_SHAPES)} |\n" + "|---" * (1 + len(_SHAPES)) + "|")
    for model in (model for model in _MODELS if re.search(only, repr(model))):
        with warnings.catch_warnings(action="ignore"):
            print(f"| `{model!r}` | {' | '.join(_cell(model, *problem) for problem in problems)} |", flush=True)


main(*sys.argv[1:])
