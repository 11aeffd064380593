"""Fits with C = 1. Accuracy is the objective's relative gap above its optimum, worked out here in NumPy."""

import warnings
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import OURS, Row, timed

GAP = 1e-6
TOLERANCES = [10.0**power for power in range(4, -11, -1)]  # intelex compares with a sum over rows, hence 1e4.


def rows():
    dense = datasets.dense
    yield _row("Logistic, 1M x 30, independent", partial(dense, 10**6, 30), 6)
    yield _row("Logistic, 1M x 30, correlated", partial(dense, 10**6, 30, correlation=0.9), 10)
    yield _row("Logistic, 200k x 300, correlated", partial(dense, 200_000, 300, correlation=0.9), 8)
    yield _row("Logistic, 1,000 x 10", partial(dense, 1_000, 10), 3)
    yield _row("Softmax, 200k x 50, 10 classes", partial(dense, 200_000, 50, 10), 5)
    yield _row("Categorical, 1M x 10, 2,000 levels", partial(datasets.categorical, 10**6, 10, 200), 4)
    yield _row("Categorical, 300k x 4, 12,000 skewed levels", partial(datasets.categorical, 300_000, 4, 3_000, 1))
    yield _row("Logistic, 100 x 4", partial(dense, 100, 4))
    yield _row("Logistic, 20k x 15", partial(dense, 20_000, 15, correlation=0.5))
    yield _row("Logistic, 3M x 6", partial(dense, 3 * 10**6, 6, correlation=0.5))
    yield _row("Logistic, 500k x 40, 0.1% events", partial(dense, 500_000, 40, correlation=0.5, offset=-8))
    yield _row("Logistic, 300k x 25, nearly separable", partial(dense, 300_000, 25, strength=30))
    yield _row("Logistic, 300k x 25, heavy tails", partial(datasets.heavy_tailed, 300_000, 25))
    yield _row("Logistic, 500 x 4,000", partial(dense, 500, 4_000, correlation=0.9, strength=3))
    yield _row("Softmax, 40k x 30, 100 classes", partial(dense, 40_000, 30, 100, correlation=0.5, strength=2))
    holders = {
        "float32": np.float32,
        "Fortran order": np.asfortranarray,
        "pandas": pd.DataFrame,
        "Polars": pl.DataFrame,
    }
    for name, holder in holders.items():
        yield _row(f"Logistic, 700k x 45, {name}", partial(dense, 700_000, 45, correlation=0.7), holder=holder)
    for name in sorted({"card_fraud", "spam", "letters", "mammography"} & set(datasets.table_names())):
        yield _row(f"Real table, standardised: {name}", partial(datasets.standardized_table, name))


def _row(name, make, target=2, holder=None):
    return Row(name, partial(_measure, make, holder), target)


def objective(coef, intercept, matrix, y, C=1.0, l1_ratio=0.0):
    coef = np.atleast_2d(coef).astype(float)
    scores = matrix @ coef.T + intercept
    if len(coef) == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    penalty = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * (coef**2).sum() / 2
    return -log_softmax(scores, axis=1)[np.arange(len(y)), y].sum() + penalty / C


def _objective(model, matrix, y):
    return objective(model.coef_, model.intercept_, matrix, y)


@cache
def _intelex():
    """Its class, if it is installed and has caught up with this release of scikit-learn."""
    try:
        from sklearnex.linear_model import LogisticRegression

        LogisticRegression()
    except (ImportError, TypeError) as error:
        print(f"scikit-learn-intelex is left out: {error}")
        return None
    return LogisticRegression


def _peers(X, matrix, y):
    """Each peer's name, input and model for a tolerance. scikit-learn's one-hot matrix is made free of charge."""
    encoded = X if isinstance(matrix, np.ndarray) else matrix
    n_parameters = matrix.shape[1] * (1 if y.max() == 1 else y.max() + 1)
    solvers = ["lbfgs", "newton-cg"] + (["newton-cholesky"] if n_parameters <= 2_500 else [])
    for solver in solvers:
        yield solver, encoded, partial(LogisticRegression, solver=solver, max_iter=5_000)
    if isinstance(matrix, np.ndarray) and (intelex := _intelex()):
        yield "intelex", encoded, partial(intelex, max_iter=5_000)
    if find_spec("glum") and y.max() == 1 and n_parameters <= 2_500:
        import glum

        glm = partial(glum.GeneralizedLinearRegressor, family="binomial", alpha=1 / len(y), l1_ratio=0)
        yield (
            "glum",
            X if isinstance(X, np.ndarray) or encoded is matrix else matrix,
            lambda tol: glm(gradient_tol=tol),
        )


def _measure(make, holder):
    X, y = make()
    matrix = OneHotEncoder().fit_transform(X) if isinstance(X, pd.DataFrame) else X
    X = X if holder is None else holder(X)
    ours = od.LogisticRegression(C=1.0, standardize=False)
    with warnings.catch_warnings(action="ignore"):
        reference = LogisticRegression(solver="newton-cg", tol=1e-11, max_iter=1_000).fit(matrix, y)
        optimum = min(_objective(reference, matrix, y), _objective(ours.fit(X, y), matrix, y))

        def gap(model, data):
            return _objective(model.fit(data, y), matrix, y) / optimum - 1

        reached = gap(ours, X)
        entries = [timed(OURS, partial(ours.fit, X, y), f"gap {reached:.0e}", reached <= GAP)]
        for name, data, model_at in _peers(X, matrix, y):
            for tolerance in TOLERANCES:
                if (reached := gap(model := model_at(tol=tolerance), data)) <= GAP:
                    break
            fit = partial(model.fit, data, y)
            entries.append(timed(f"{name}, tol {tolerance:.0e}", fit, f"gap {reached:.0e}", reached <= GAP))
    return entries
