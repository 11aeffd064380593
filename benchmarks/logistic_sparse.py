"""Sparse input and Laplace priors, on scikit-learn's objective. Accuracy is the worst relative gap along the path."""

import math
import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import OURS, Entry, Row, timed
from benchmarks.logistic_fit import GAP, objective

_TOLERANCES = [10.0**-power for power in range(2, 11)]
_HOPELESS = 1.5  # A peer this much slower than one that is accurate enough is tightened no further.
_LONG = 3.0  # Seconds. A longer call is timed once.
_FREE_INTERCEPT = 30  # liblinear penalises its intercept, less as its column grows.


def rows():
    text, causes = datasets.documents, datasets.few_causes
    yield Row("Sparse text, 50k x 50k", partial(_measure, partial(text, 50_000, 50_000, 100), 0, [10.0]))
    yield Row("Sparse text, 300k x 200k, short", partial(_measure, partial(text, 300_000, 200_000, 20), 0, [1.0]))
    yield Row("Sparse text, 2k x 10k", partial(_measure, partial(text, 2_000, 10_000, 150), 0, [10.0]))
    yield Row(
        "Sparse text, 15k x 30k, 10 classes", partial(_measure, partial(text, 15_000, 30_000, 100, 10), 0, [10.0])
    )
    yield Row("L1, sparse text, 50k x 50k", partial(_measure, partial(text, 50_000, 50_000, 100), 1, [3.0]))
    yield Row("L1 path of 20, sparse text, 20k x 20k", partial(_measure, partial(text, 20_000, 20_000, 80), 1, 2.5))
    yield Row("L1 path of 20, 50k x 100", partial(_measure, partial(causes, 50_000, 100, 20), 1, 3))
    yield Row("L1 path of 20, 5k x 1,000", partial(_measure, partial(causes, 5_000, 1_000, 50), 1, 2))
    yield Row("L1 path of 20, 500 x 5,000", partial(_measure, partial(causes, 500, 5_000, 15), 1, 1.5))
    yield Row("L1 path of 20, 1,000 x 20", partial(_measure, partial(causes, 1_000, 20, 5), 1, 3))
    if "spam" in datasets.table_names():
        yield Row("L1 path of 20, spam", partial(_measure, partial(datasets.standardized_table, "spam"), 1, 3))


def _ours(X, y, ratio, Cs):
    model = od.LogisticRegression(C=Cs[0], l1_ratio=ratio, standardize=False)
    if len(Cs) == 1:
        return [(model.fit(X, y).coef_, model.intercept_)]
    path = model.path(X, y, Cs=Cs)
    return list(zip(path.coefs, path.intercepts, strict=True))


def _scikit_learn(solver, X, y, ratio, Cs, tol):
    settings = {"intercept_scaling": _FREE_INTERCEPT} if solver == "liblinear" else {}
    model = LogisticRegression(solver=solver, l1_ratio=ratio, tol=tol, max_iter=300, random_state=0, **settings)
    return [(model.set_params(alpha=1 / C).fit(X, y).coef_, model.intercept_) for C in Cs]


def _skglm(X, y, ratio, Cs, tol):
    from skglm import SparseLogisticRegression

    model = SparseLogisticRegression(l1_ratio=ratio, tol=tol, warm_start=True, max_iter=100)
    return [(model.set_params(alpha=1 / (C * len(y))).fit(X, y).coef_.copy(), model.intercept_) for C in Cs]


def _glum(X, y, ratio, Cs, tol):
    from glum import GeneralizedLinearRegressor

    alphas = [1 / (C * len(y)) for C in Cs]
    model = GeneralizedLinearRegressor(
        family="binomial", l1_ratio=ratio, alpha=alphas, alpha_search=True, gradient_tol=tol
    )
    return list(zip(model.fit(X, y).coef_path_, model.intercept_path_, strict=True))


def _peers(X, y, ratio):
    """Each gets the layout that it prefers, free of charge."""
    by_column = X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)
    if ratio and find_spec("glum") and X.shape[1] <= 5_000:  # It holds the whole Hessian.
        yield "glum", partial(_glum, by_column)
    if ratio and find_spec("skglm"):
        entry = 1 / np.abs(X.T @ (y - y.mean())).max()
        _skglm(by_column, y, ratio, [entry, 2 * entry, 3 * entry], 1e-5)  # It compiles each solver on first use.
        yield "skglm", partial(_skglm, by_column)
    for solver in ["newton-cg", "lbfgs"] * (not ratio) + ["liblinear"] * int(y.max() == 1):
        yield solver, partial(_scikit_learn, solver, X)


def _measure(make, ratio, Cs):
    """`Cs` is a list, or the decades that a path spans from where every coefficient is zero."""
    X, y = make()
    if not isinstance(Cs, list):
        Cs = np.logspace(0, Cs, 20) / np.abs(X.T @ (y - y.mean())).max()

    def values(fits):
        return np.array(
            [objective(coef, intercept, X, y, C, ratio) for (coef, intercept), C in zip(fits, Cs, strict=True)]
        )

    ours = partial(_ours, X, y, ratio, Cs)
    runs, fastest = [(OURS, ours, values(ours()), 0.0)], math.inf
    with warnings.catch_warnings(action="ignore"):
        for name, peer in _peers(X, y, ratio):
            for tolerance in _TOLERANCES:
                started, run = time.perf_counter(), partial(peer, y, ratio, Cs, tolerance)
                fits, seconds = run(), time.perf_counter() - started
                if ((reached := values(fits)) / runs[0][2]).max() - 1 <= GAP:
                    fastest = min(fastest, seconds)
                    break
                if seconds > max(_HOPELESS * fastest, 1.0):
                    break
            runs.append((f"{name}, tol {tolerance:.0e}", run, reached, seconds))
        best, entries = np.min([reached for _, _, reached, _ in runs], axis=0), []
        for name, run, reached, seconds in runs:
            gap = (reached / best).max() - 1
            verdict = f"gap {gap:.0e}", gap <= GAP
            entries.append(Entry(name, seconds, None, *verdict) if seconds > _LONG else timed(name, run, *verdict))
    return entries
