"""Polynomials, splines and networks against scikit-learn's, and inference against statsmodels'."""

import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, SplineTransformer, StandardScaler

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import OURS, Row, timed
from benchmarks.logistic_fit import GAP, objective

_SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky")
_TOLERANCES = [10.0**-power for power in range(2, 11)]
_AS_GOOD = 1.01  # A ratio of held-out log losses.
_MOST_EPOCHS = 200


def rows():
    curved = datasets.curved
    for shape, degree in (((200_000, 10), 2), ((100_000, 30), 2), ((100_000, 8), 3), ((2_000, 6), 2)):
        yield Row(
            f"Polynomial of degree {degree}, {_size(shape)}", partial(_polynomial, partial(curved, *shape), degree), 5
        )
    yield Row("Polynomial of degree 2, 50k x 10, 4 classes", partial(_polynomial, partial(curved, 50_000, 10, 4), 2), 5)
    for shape in ((200_000, 10), (500_000, 4), (30_000, 40), (2_000, 6)):
        yield Row(f"Spline, {_size(shape)}", partial(_spline, partial(curved, shape[0] + 50_000, shape[1])), 5)
    for shape in ((200_000, 10), (30_000, 30, 4), (3_000, 8)):
        name = f"MLP, {_size(shape)}" + f", {shape[-1]} classes" * (len(shape) > 2)
        yield Row(name, partial(_network, partial(curved, shape[0] + 50_000, *shape[1:]), 50_000), 4)
    for name in sorted({"adult", "letters", "spam"} & set(datasets.table_names())):
        yield Row(f"MLP, {name}", partial(_network, partial(datasets.table, name), 0.25), 4)
    if find_spec("statsmodels"):
        for shape in ((1_000_000, 30), (50_000, 15), (1_000, 10), (50_000, 15, 5)):
            name = f"summary() with its fit, {_size(shape)}" + f", {shape[-1]} classes" * (len(shape) > 2)
            yield Row(name, partial(_summary, partial(datasets.dense, *shape, correlation=0.5)), 5)


def _size(shape):
    n_rows, n_columns = shape[:2]
    rows = f"{n_rows // 10**6}M" if n_rows >= 10**6 else f"{n_rows // 1000}k" if n_rows >= 10_000 else f"{n_rows:,}"
    return f"{rows} x {n_columns}"


def _pipelines(transformer, X, y, good_enough, **settings):
    """Each solver behind the transformer, at the loosest tolerance whose fit is good enough; and its figure."""
    features = clone(transformer).fit_transform(X)
    for solver in _SOLVERS:
        for tolerance in _TOLERANCES:
            model = LogisticRegression(solver=solver, tol=tolerance, max_iter=1_000, **settings).fit(features, y)
            if good_enough(model, features):
                break
        pipeline = make_pipeline(clone(transformer), clone(model))
        yield f"{solver}, tol {tolerance:.0e}", partial(pipeline.fit, X, y), model, features


def _polynomial(make, degree):
    """One objective on both sides. Accuracy is the relative gap above its optimum."""
    (X, y), transformer = make(), PolynomialFeatures(degree, include_bias=False)
    ours, features = (
        od.LogisticRegression(od.Polynomial(degree), C=1.0, standardize=False),
        transformer.fit_transform(X),
    )
    with warnings.catch_warnings(action="ignore"):
        reference = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(features, y)
        optimum = min(objective(model.coef_, model.intercept_, features, y) for model in (reference, ours.fit(X, y)))

        def gap(model, features):
            return objective(model.coef_, model.intercept_, features, y) / optimum - 1

        entries = [timed(OURS, partial(ours.fit, X, y), f"gap {gap(ours, features):.0e}", gap(ours, features) <= GAP)]
        for name, fit, model, _ in _pipelines(transformer, X, y, lambda *fitted: gap(*fitted) <= GAP):
            entries.append(timed(name, fit, f"gap {gap(model, features):.0e}", gap(model, features) <= GAP))
    return entries


def _spline(make):
    """Ours chooses its smoothness. The peer has as many coefficients and C = 1, and is fitted to the usual gap."""
    X, new, y, truth = train_test_split(*make(), test_size=50_000, random_state=0)
    ours = od.LogisticRegression(od.Spline()).fit(X, y)
    transformer = SplineTransformer(ours.coef_.shape[1] // X.shape[1] - 1, knots="quantile", include_bias=False)
    entries = [timed(OURS, partial(ours.fit, X, y), f"log loss {log_loss(truth, ours.predict_proba(new)):.4f}")]
    with warnings.catch_warnings(action="ignore"):
        features = transformer.fit_transform(X)
        best = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(features, y)
        optimum = objective(best.coef_, best.intercept_, features, y)

        def is_close(model, features):
            return objective(model.coef_, model.intercept_, features, y) <= optimum * (1 + GAP)

        for name, fit, model, _ in _pipelines(transformer, X, y, is_close):
            loss = log_loss(truth, model.predict_proba(transformer.transform(new)))
            entries.append(timed(name, fit, f"log loss {loss:.4f}", is_close(model, features)))
    return entries


def _encoder(X):
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    if not isinstance(X, pd.DataFrame):
        return scaled
    numeric = X.select_dtypes("number").columns
    return make_column_transformer(
        (scaled, numeric), remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    )


def _network(make, test_size):
    """Ours is the whole default fit. The peer is given float32 features, and counts if its loss is within 1% of ours.

    It runs with its own early stopping, and also for just the epochs that turn out to be needed.
    """
    X, new, y, truth = train_test_split(*make(), test_size=test_size, random_state=0)
    ours = od.LogisticRegression(od.MLP())
    goal = log_loss(truth, ours.fit(X, y).predict_proba(new))
    entries, encoder = [timed(OURS, partial(ours.fit, X, y), f"log loss {goal:.4f}")], _encoder(X).fit(X)
    X, new = (encoder.transform(part).astype(np.float32) for part in (X, new))

    def entry(name, model):
        loss = log_loss(truth, model.fit(X, y).predict_proba(new))
        return timed(name, partial(model.fit, X, y), f"log loss {loss:.4f}", loss <= _AS_GOOD * goal)

    with warnings.catch_warnings(action="ignore"):
        for hidden in ((100,), od.MLP().hidden):
            name, peer, losses = (
                f"MLPClassifier{hidden}",
                MLPClassifier(hidden, random_state=np.random.RandomState(0)),
                [],
            )
            entries.append(entry(f"{name}, early stopping", MLPClassifier(hidden, early_stopping=True, random_state=0)))
            while (
                len(losses) < _MOST_EPOCHS
                and (not losses or losses[-1] > _AS_GOOD * goal)
                and len(losses) - np.argmin(losses or [0]) < 15
            ):
                losses.append(log_loss(truth, peer.partial_fit(X, y, np.unique(y)).predict_proba(new)))
            epochs = int(np.argmin(losses)) + 1
            entries.append(
                entry(
                    f"{name}, {epochs} epochs",
                    MLPClassifier(hidden, max_iter=epochs, tol=0, n_iter_no_change=epochs, random_state=0),
                )
            )
    return entries


def _summary(make):
    """Accuracy is the largest relative difference in a standard error from statsmodels' by Newton's method."""
    import statsmodels.api as sm

    X, y = make()
    kind, design = sm.Logit if y.max() == 1 else sm.MNLogit, sm.add_constant(X)

    def ours():
        summary = od.LogisticRegression(C=np.inf).fit(X, y).summary()
        return str(summary), np.array([row.std_error for row in summary.coefficients])

    def theirs(method):
        result = kind(y, design).fit(method=method, disp=0, maxiter=500)
        return str(result.summary()), np.asarray(result.bse).T.ravel()

    reference = theirs("newton")[1]
    runs = {OURS: ours} | {f"statsmodels, {method}": partial(theirs, method) for method in ("newton", "lbfgs")}
    with warnings.catch_warnings(action="ignore"):
        return [timed(name, run, f"within {np.abs(run()[1] / reference - 1).max():.0e}") for name, run in runs.items()]


def print_losses():
    """Five-fold log loss on the public tables, with default settings."""
    makers = {
        "Linear": od.LogisticRegression(),
        "l1_ratio=1": od.LogisticRegression(l1_ratio=1),
        "Polynomial": od.LogisticRegression(od.Polynomial()),
        "Spline": od.LogisticRegression(od.Spline()),
        "With interactions": od.LogisticRegression(od.Spline(interactions=True)),
        "MLP": od.LogisticRegression(od.MLP()),
    }
    print(f"\n| Table | {' | '.join(makers)} |\n{'|---' * (len(makers) + 1)}|")
    for name in datasets.table_names():
        X, y = datasets.table(name)
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
        losses = [
            np.mean([log_loss(y[b], model.fit(X.iloc[a], y[a]).predict_proba(X.iloc[b])) for a, b in folds])
            for model in makers.values()
        ]
        print(f"| {name} | {' | '.join(f'{loss:.4f}' for loss in losses)} |", flush=True)
