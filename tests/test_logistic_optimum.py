"""Every route through the solver must end at the optimum, which plain NumPy finds independently."""

import tracemalloc
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from problems import dense, draw_classes, mixed, one_hot, relative_gap
from scipy.optimize import linprog
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import oddsmith as od


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("C", [0.01, 1.0, 100.0])
@pytest.mark.parametrize("standardize", [False, True])
def test_coefficients_are_scikit_learns(n_classes, C, standardize):
    X, y = dense(0, 600, 6, n_classes)
    X, weight = X * [1, 5, 0.2, 1, 1, 3] + 2, np.random.default_rng(0).uniform(0.1, 3, 600)
    scaler = StandardScaler(with_mean=standardize, with_std=standardize).fit(X, sample_weight=weight)
    # Scaling the weights sets C under every version's name for it.
    peer = LogisticRegression(solver="newton-cg", tol=1e-11).fit(scaler.transform(X), y, C * weight)
    ours = od.LogisticRegression(C=C, standardize=standardize).fit(X, y, weight)
    np.testing.assert_allclose(ours.coef_ * (scaler.scale_ if standardize else 1), peer.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(scaler.transform(X)), atol=5e-7)


def awkward(kind):
    random = np.random.default_rng(3)
    X, y = dense(3, 40_000, 8)
    match kind:
        case "rare events":
            y = draw_classes(random, X, offset=-7)
        case "nearly separable":
            y = draw_classes(random, X, strength=60)
        case "sorted":
            X, y = X[np.argsort(y)], np.sort(y)
        case "heavy tails":
            X = random.standard_cauchy(X.shape)
            y = draw_classes(random, np.tanh(X))
        case "mostly zeros":
            X *= random.random(X.shape) < np.logspace(-3.3, -1, 8)
        case "nearly collinear":
            X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
        case "powers":
            X = np.vander(random.random(len(y)), 8)[:, :-1]
            y = (np.sin(9 * X[:, -1]) + random.logistic(size=len(y)) > 0).astype(int)
        case "sentinel":
            X[7, 0] = 999_999_999
        case "opposite sentinel":
            X[7, 0] = -999_999_999
        case "softmax":
            y = draw_classes(random, X, 4, strength=3, offset=-4)
    return X, y


@pytest.mark.parametrize("C", [1.0, np.inf])
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "rare events",
        "nearly separable",
        "sorted",
        "heavy tails",
        "mostly zeros",
        "nearly collinear",
        "powers",
        "sentinel",
        "opposite sentinel",
        "softmax",
    ],
)
def test_large_awkward_problems(kind, C):
    X, y = awkward(kind)
    model = od.LogisticRegression(C=C, standardize=False).fit(X, y)
    assert model.converged_
    assert relative_gap(model, X, y) < 1e-8


@pytest.mark.parametrize("seed", range(24))
def test_random_tables(seed):
    random = np.random.default_rng(seed)
    n_rows = int(10 ** random.uniform(1.7, 4.3))
    frame, y = mixed(seed, n_rows, random.choice([2, 2, 3, 4]), random.integers(3, 30))
    weight = [None, random.lognormal(0, 2, n_rows), random.integers(1, 9, n_rows)][seed % 3]
    model = od.LogisticRegression(C=10 ** random.uniform(-3, 3), standardize=False).fit(frame, y, weight)
    assert relative_gap(model, one_hot(frame, model.coef_names_, weight), y, weight) < 1e-9


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ["columns", "levels"])
def test_models_too_large_for_a_whole_hessian(kind, n_classes):
    if kind == "columns":
        X, y = dense(0, 80, 2_400, n_classes, strength=3)
        matrix = X
    else:
        X, y = mixed(0, 12_000, n_classes, 2_500)
        X = X[["town", "region"]]
        matrix = OneHotEncoder().fit_transform(X)
    peer = LogisticRegression(solver="newton-cg", tol=1e-10).fit(matrix, y)
    ours = od.LogisticRegression(C=1, standardize=False).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(matrix), atol=3e-5)


def test_many_ordered_classes():
    """Each class lies in its own narrow slice, so a Hessian pooled over classes is a poor guide."""
    frame, _ = mixed(0, 1_500)
    y = np.argsort(np.argsort(frame["b"] + np.random.default_rng(0).normal(size=1_500))) // 125
    model = od.LogisticRegression(C=100.0, standardize=False).fit(frame, y)
    assert relative_gap(model, one_hot(frame, model.coef_names_), y.to_numpy()) < 1e-9


def test_memory_does_not_grow_with_rows_times_classes():
    X, y = dense(0, 100_000, 2, 100)
    assert peak_of_fit(X, y) < 100_000 * 100 * 8 / 2


def peak_of_fit(X, y):
    od.LogisticRegression().fit(X[:50], y[:50])
    tracemalloc.start()
    od.LogisticRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def in_pieces(X):
    return pl.concat([pl.DataFrame(part) for part in np.array_split(X, 7)], rechunk=False)


def test_a_frame_in_pieces_gives_the_same_model():
    X, y = dense(0, 70_001, 6)
    X[0, 1] = np.nan
    frame = in_pieces(X).fill_nan(None)
    expected = od.LogisticRegression().fit(X, y).predict_proba(X)
    assert frame.n_chunks() > 1
    np.testing.assert_allclose(od.LogisticRegression().fit(frame, y).predict_proba(frame), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_separation_is_reported_when_a_linear_programme_finds_it(seed):
    random = np.random.default_rng(seed)
    X = random.standard_normal((random.integers(12, 80), random.integers(1, 5)))
    X = [X, X.round(), X > 1, np.exp(2 * X)][seed % 4].astype(float)
    y = np.append([0, 1], draw_classes(random, X[2:], strength=4))
    margins = np.column_stack([np.ones(len(y)), X]) * (2 * y - 1)[:, None]
    separable = linprog(-margins.sum(axis=0), -margins, np.zeros(len(y)), bounds=(-1, 1)).fun < -1e-6
    with pytest.warns(od.SeparationWarning) if separable else nullcontext():
        assert od.LogisticRegression(C=np.inf).fit(X, y).converged_ != separable


def test_softmax_mle_pins_the_first_class():
    X, y = dense(0, 500, 3, 3)
    model = od.LogisticRegression(C=np.inf).fit(X, y)
    assert not model.coef_[0].any() and model.intercept_[0] == 0
    assert relative_gap(model, X, y) < 1e-12


@pytest.mark.parametrize("holder", [np.asarray, np.float32, lambda X: pd.DataFrame(X).assign(n=1), in_pieces])
def test_a_fit_never_copies_a_large_input(holder):
    X, y = dense(0, 400_000, 60)
    assert peak_of_fit(holder(X), y) < 400_000 * 60 * 8 / 4
