import math

import numpy as np
import pytest
from numba import njit
from problems import mixed, one_hot
from scipy.special import log_softmax, softmax

import oddsmith as od
from oddsmith.data.inference import infer_schema
from oddsmith.data.profile import profile_of
from oddsmith.data.source import MemorySource
from oddsmith.data.table import as_table
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.exact_hessian import ExactHessian
from oddsmith.discriminative.loss import Loss
from oddsmith.kernels.elementary import QUICK_EXP_ERROR, exp_at_least, exp_nonpositive, log1p_nonnegative, quick_exp


@njit(fastmath={"contract", "reassoc", "nsz"})
def apply_both(x):
    """Under the kernels' own flags, which must not reach inside the two functions."""
    exps, logs = np.empty(x.size), np.empty(x.size)
    for i in range(x.size):
        exps[i], logs[i] = exp_nonpositive(-x[i]), log1p_nonnegative(x[i])
    return exps, logs


def test_exp_and_log1p_are_within_their_ulps():
    random = np.random.default_rng(0)
    x = np.concatenate([random.uniform(0, 707, 50_000), random.uniform(0, 3, 50_000), np.logspace(-300, 2, 5_000), [0]])
    for found, function, ulps in zip(apply_both(x), (lambda v: math.exp(-v), math.log1p), (2, 3), strict=True):
        expected = np.array([function(value) for value in x])
        assert (np.abs(found - expected) <= ulps * np.spacing(expected)).all()


def test_the_rough_exps_keep_their_bounds():
    x = np.random.default_rng(0).uniform(-700, 700, 200_000)
    quick, at_least = np.array(njit(lambda x: [(quick_exp(v), exp_at_least(v)) for v in x])(x)).T / np.exp(x)
    assert np.abs(quick - 1).max() < QUICK_EXP_ERROR
    assert at_least.min() >= 1 and at_least.max() < 2.01


def test_exp_underflows_to_zero():
    assert not apply_both(np.array([709.0, 1e4, 1e300]))[0].any()


def loss_of(X, y, weight=None):
    schema, features = infer_schema(as_table(X, fitting=True))
    source = MemorySource(features, y.astype(np.uint32), weight)
    design = Design(schema, profile_of(source, schema, y.max() + 1))
    return Loss(source, design, design.unit_penalty(standardize=True))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(9, 1), (514, 2), (1_027, 37), (30_001, 5), (131, 600)])
def test_loss_and_gradient_match_numpy(order, n_classes, gaps, n_rows, n_columns):
    random = np.random.default_rng(n_rows)
    X = np.asarray(random.normal(5, 2, (n_rows, n_columns)), order=order)
    X[::4, 0] = np.nan if gaps else 1.0
    y, weight = np.arange(n_rows) % n_classes, random.random(n_rows)
    loss = loss_of(X, y, weight)
    theta = random.normal(size=loss.shape)

    means = np.nansum(X * weight[:, None], axis=0) / (weight @ ~np.isnan(X))
    centred = np.nan_to_num(X - means)
    numbers = centred / np.sqrt(weight @ centred**2 / weight.sum())
    design = np.column_stack([np.ones(n_rows), numbers, np.isnan(X[:, : int(gaps)])])
    scores = design @ theta.T if n_classes > 2 else np.column_stack([np.zeros(n_rows), design @ theta.T])
    residuals = (softmax(scores, axis=1) - np.eye(n_classes)[y])[:, -len(theta) :] * weight[:, None]
    value, gradient = loss.evaluate(theta.ravel())
    prior = (theta[:, 1:] ** 2).sum() / 2
    assert value == pytest.approx(prior - weight @ log_softmax(scores, axis=1)[np.arange(n_rows), y], rel=1e-11)
    np.testing.assert_allclose(gradient, (residuals.T @ design + loss.penalty * theta).ravel(), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_exact_hessian_inverts_the_gradients_slope(n_classes):
    loss = loss_of(*mixed(0, 700, n_classes))
    random = np.random.default_rng(1)
    theta, move = random.normal(0, 0.3, (2, *loss.shape)) * loss.design.active
    move -= move.mean(axis=0) * (n_classes > 2)
    slope = (loss.evaluate((theta + 1e-5 * move).ravel())[1] - loss.evaluate((theta - 1e-5 * move).ravel())[1]) / 2e-5
    solve = ExactHessian(loss.source, loss.design, theta).solver(loss.penalty)
    np.testing.assert_allclose(solve(slope), move.ravel(), atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_predictions_follow_the_coefficients(n_classes):
    frame, y = mixed(2, 1_500, n_classes)
    model = od.LogisticRegression().fit(frame, y)
    scores = one_hot(frame, model.coef_names_) @ model.coef_.T + model.intercept_
    np.testing.assert_allclose(model.decision_function(frame), scores.squeeze(), atol=1e-12)
    scores = scores if n_classes > 2 else np.column_stack([0 * y, scores])
    np.testing.assert_allclose(model.predict_proba(frame), softmax(scores, axis=1), atol=1e-14)
    np.testing.assert_allclose(model.predict_log_proba(frame), log_softmax(scores, axis=1), atol=1e-12)
    assert (model.predict(frame) == scores.argmax(axis=1)).all()
