"""Polynomials, splines and networks against scikit-learn's, and inference against statsmodels'."""

import warnings
from functools import partial
from importlib.util import find_spec
from itertools import count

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
_AS_GOOD = 1.005  # A ratio of held-out log losses.
_HIDDEN = (100,), (64, 32)


def rows():
    curved = datasets.curved
    for shape, degree in (
        ((200_000, 10), 2),
        ((100_000, 30), 2),
        ((100_000, 8), 3),
        ((40_000, 14), 2),
        ((2_000, 6), 2),
    ):
        yield Row(
            f"Polynomial of degree {degree}, {_size(shape)}", partial(_polynomial, partial(curved, *shape), degree), 5
        )
    yield Row("Polynomial of degree 2, 50k x 10, 4 classes", partial(_polynomial, partial(curved, 50_000, 10, 4), 2), 5)
    for shape in ((200_000, 10), (500_000, 4), (60_000, 7), (30_000, 40), (2_000, 6)):
        yield Row(f"Spline, {_size(shape)}", partial(_spline, partial(curved, shape[0] + 50_000, shape[1])), 5)
    problems = {
        "100k x 10": (partial(curved, 150_000, 10), 50_000),
        "30k x 30, 4 classes": (partial(curved, 80_000, 30, 4), 50_000),
        "3,000 x 8": (partial(curved, 53_000, 8), 50_000),
    }
    for name in sorted({"adult", "letters", "spam"} & set(datasets.table_names())):
        problems[name] = partial(datasets.table, name), 0.25
    for name, problem in problems.items():
        yield Row(f"MLP to the same loss, {name}", partial(_race, *problem), 4)
    for name, problem in problems.items():
        yield Row(f"MLP, whole default fit, {name}", partial(_network, *problem))
    if find_spec("statsmodels"):
        for shape in ((1_000_000, 30), (50_000, 15), (12_000, 25), (1_000, 10), (50_000, 15, 5)):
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


def _split(make, test_size):
    """The rows as we take them; the same as standardised float32 for the peer, free of charge; and their classes."""
    X, new, y, truth = train_test_split(*make(), test_size=test_size, random_state=0)
    encoder = _encoder(X).fit(X)
    return (X, new), [encoder.transform(part).astype(np.float32) for part in (X, new)], y, truth


def _network(make, test_size):
    """Whole fits, each with its own early stopping. The peer counts whatever its loss, which is printed."""
    given, encoded, y, truth = _split(make, test_size)
    models = {OURS: od.LogisticRegression(od.MLP())}
    models |= {f"MLPClassifier{size}": MLPClassifier(size, early_stopping=True, random_state=0) for size in _HIDDEN}
    entries = []
    with warnings.catch_warnings(action="ignore"):
        for name, model in models.items():
            X, new = given if name == OURS else encoded
            loss = log_loss(truth, model.fit(X, y).predict_proba(new))
            entries.append(timed(name, partial(model.fit, X, y), f"log loss {loss:.4f}"))
    return entries


def _race(make, test_size):
    """Each side runs for just the epochs that it needs to come within 0.5% of the best loss that both can reach."""
    (X, new), (features, new_features), y, truth = _split(make, test_size)
    batch_size = int(np.clip(2 ** round(np.log2(len(y)) / 2), 64, 1024))  # The default's, like the step.

    def ours(epochs):
        return od.LogisticRegression(
            od.MLP(), optimizer=od.Adam(0.01, batch_size=batch_size, beta2=0.99, max_steps=epochs)
        )

    def theirs(size, epochs):
        return MLPClassifier(size, max_iter=epochs, tol=0, n_iter_no_change=epochs, random_state=0)

    def peers_losses(size):
        peer = MLPClassifier(size, random_state=np.random.RandomState(0))
        while True:
            yield log_loss(truth, peer.partial_fit(features, y, classes=np.unique(y)).predict_proba(new_features))

    with warnings.catch_warnings(action="ignore"):
        runs = {OURS: (ours, X, new, _curve(log_loss(truth, ours(k).fit(X, y).predict_proba(new)) for k in count(1)))}
        for size in _HIDDEN:
            runs[f"MLPClassifier{size}"] = partial(theirs, size), features, new_features, _curve(peers_losses(size))
        own, *others = (curve.min() for *_, curve in runs.values())
        goal, entries = _AS_GOOD * max(own, min(others)), []
        for name, (model_for, rows, queries, curve) in runs.items():
            epochs = 1 + int(np.argmax(curve <= max(goal, curve.min())))
            loss = log_loss(truth, (model := model_for(epochs)).fit(rows, y).predict_proba(queries))
            label = name if name == OURS else f"{name}, {epochs} epochs"
            entries.append(timed(label, partial(model.fit, rows, y), f"log loss {loss:.4f}", curve.min() <= goal))
    return entries


def _curve(losses):
    """Until six epochs bring no gain of 0.1%."""
    seen = []
    for loss in losses:
        seen.append(loss)
        if len(seen) > 6 and min(seen[-6:]) > 0.999 * min(seen[:-6]):
            break
    return np.array(seen)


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
