"""The optimisers, through `minimize` and in a logistic model."""

import math

import numpy as np
import pytest
from problems import card_fraud, dense, mixed
from scipy.optimize import rosen, rosen_der, rosen_hess
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import oddsmith as od

FULL_BATCH = [
    od.Newton(),
    od.LBFGS(),
    od.GradientDescent(),
    od.GradientDescent(momentum=0.9),
    od.GradientDescent(momentum=0.9, nesterov=True),
    od.Adam(),
]
MINIBATCH = [od.GradientDescent(batch_size=64), od.GradientDescent(momentum=0.5, batch_size=64), od.Adam(batch_size=64)]
CURVATURES = np.array([1.0, 4.0])


def bowl(point):
    return float(CURVATURES @ point**2 / 2), CURVATURES * point


def fraud_loss(theta):
    X, y, _, _ = card_fraud(225, 1)
    rows = np.column_stack([np.ones(len(y)), (X - 50) / 20])
    scores = rows @ theta
    return np.mean(np.logaddexp(0, scores) - y * scores), rows.T @ (np.exp(-np.logaddexp(0, -scores)) - y) / len(y)


@pytest.mark.parametrize("optimizer", FULL_BATCH + MINIBATCH, ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("prior", [{"C": 0.3}, {"C": 0.1, "l1_ratio": 0.7}, {"C": 0.3, "standardize": False}], ids=str)
def test_every_optimiser_reaches_one_optimum(optimizer, n_classes, prior):
    frame, y = mixed(0, 500, n_classes)
    frame, weight = frame.assign(a=frame["a"] - 3, b=frame["b"] / 8), np.random.default_rng(0).uniform(0.5, 2, 500)
    best, model = (od.LogisticRegression(optimizer=each, **prior).fit(frame, y, weight) for each in (None, optimizer))
    is_noisy = optimizer in MINIBATCH
    assert model.converged_ and model.objective_ == pytest.approx(best.objective_, rel=5e-4 if is_noisy else 1e-9)
    np.testing.assert_allclose(model.predict_proba(frame), best.predict_proba(frame), atol=0.03 if is_noisy else 1e-4)
    assert is_noisy or np.array_equal(model.coef_ == 0, best.coef_ == 0)
    assert (model.coef_ == 0).any() == ("l1_ratio" in prior)


@pytest.mark.parametrize("optimizer", [None, *FULL_BATCH], ids=repr)
def test_any_objective_of_any_shape(optimizer):
    target, sizes = np.arange(6.0).reshape(2, 3), np.array([[1, 2, 3], [4, 5, 6]])
    result = od.minimize(
        lambda x: ((sizes * (x - target) ** 2).sum(), 2 * sizes * (x - target)), np.zeros((2, 3)), optimizer
    )
    np.testing.assert_allclose(result.point, target, atol=1e-6)
    assert result.converged and len(result.history.value) == len(result.history.gradient_norm) == result.n_steps + 1


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("how", ["hessian", "differences", "lbfgs", "value alone"])
def test_rosenbrocks_valley(how, unit):
    objective = (
        (lambda x: unit * rosen(x)) if how == "value alone" else lambda x: (unit * rosen(x), unit * rosen_der(x))
    )
    hessian = (lambda x: unit * rosen_hess(x)) if how == "hessian" else None
    result = od.minimize(objective, [-1.2, 1, 0.5], od.Newton() if how == "differences" else None, hessian=hessian)
    np.testing.assert_allclose(result.point, 1, atol=1e-5)
    assert result.converged and result.n_steps < 100


def test_the_updates_are_the_textbooks():
    def run(optimizer):
        return od.minimize(bowl, [1.0, -2.0], optimizer).point

    plain = heavy = ahead = adam = decayed = np.array([1.0, -2.0])
    velocity = look = mean = square = 0.0
    for t in range(1, 9):
        plain = plain - 0.1 * CURVATURES * plain
        decayed = decayed - 0.1 / np.sqrt(t) * CURVATURES * decayed
        velocity = 0.8 * velocity + CURVATURES * heavy
        heavy = heavy - 0.1 * velocity
        look = 0.8 * look + CURVATURES * ahead
        ahead = ahead - 0.1 * (CURVATURES * ahead + 0.8 * look)
        mean, square = 0.9 * mean + 0.1 * CURVATURES * adam, 0.999 * square + 0.001 * (CURVATURES * adam) ** 2
        adam = adam - 0.1 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
    np.testing.assert_allclose(run(od.GradientDescent(0.1, max_steps=8)), plain)
    np.testing.assert_allclose(run(od.GradientDescent(0.1, 0.8, max_steps=8)), heavy)
    np.testing.assert_allclose(run(od.GradientDescent(0.1, 0.8, nesterov=True, max_steps=8)), ahead)
    np.testing.assert_allclose(run(od.Adam(0.1, max_steps=8)), adam)
    for schedule in ("inverse_sqrt", lambda number: (1 + number) ** -0.5):
        np.testing.assert_allclose(run(od.GradientDescent(0.1, schedule=schedule, max_steps=8)), decayed)


@pytest.mark.parametrize("schedule", ["inverse", "inverse_sqrt", "cosine", "plateau"])
def test_a_schedule_tames_a_step_that_would_swing_for_ever(schedule):
    assert od.minimize(bowl, [1, 1], od.GradientDescent(0.5, max_steps=300)).value == pytest.approx(2)
    assert od.minimize(bowl, [1, 1], od.GradientDescent(0.5, schedule=schedule, max_steps=300)).value < 1e-9


def test_the_worked_example_of_gradient_descent():
    curves = {
        step: od.minimize(fraud_loss, np.zeros(3), od.GradientDescent(step, max_steps=100)).history.value
        for step in (3, 10, 30, 100)
    }
    assert [curves[3][-1], curves[10][-1]] == pytest.approx([0.14663, 0.14631], abs=5e-6)
    assert [bool((np.diff(curve) < 0).all()) for curve in curves.values()] == [True, True, False, False]
    search = od.search_step(fraud_loss, np.zeros(3), steps=[3, 10, 30, 100])
    assert search.best == 10 and all(np.array_equal(search.curves[step], curves[step][:31]) for step in curves)


@pytest.mark.parametrize("step", [10, "auto", [3, 10, 30, 100]])
def test_a_models_step_applies_to_the_mean_loss(step):
    X, y, _, _ = card_fraud(225, 1)
    expected = od.minimize(fraud_loss, np.zeros(3), od.GradientDescent(10, max_steps=100))
    model = od.LogisticRegression(C=np.inf, standardize=False, optimizer=od.GradientDescent(step, max_steps=100))
    for weight in (None, np.full(len(y), 7)):
        model.fit((X - 50) / 20, y, weight)
        np.testing.assert_allclose(model.history_.value, expected.history.value)
        np.testing.assert_allclose([*model.intercept_, *model.coef_[0]], expected.point)
        assert step == 10 or model.step_search_.best == 10


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_search_finds_a_step_in_any_unit(unit):
    result = od.minimize(
        lambda x: tuple(unit * part for part in bowl(x)), [1, 1], od.GradientDescent(gradient_norm=1e-9 * unit)
    )
    assert 0.05 < result.search.best * unit < 0.5 and np.abs(result.point).max() < 1e-8


@pytest.mark.parametrize(
    "kind", [od.Newton, od.LBFGS, lambda **rule: od.GradientDescent(3, **rule), lambda **rule: od.Adam(0.1, **rule)]
)
def test_each_rule_stops_where_it_says(kind):
    def run(**rule):
        return od.minimize(fraud_loss, np.zeros(3), kind(**rule), validation=lambda theta: (theta[0] + 1.5) ** 2)

    result = run(max_steps=3)
    assert (result.stop, result.n_steps, result.converged) == (od.Stop.STEP_LIMIT, 3, False)
    result = run(gradient_norm=1e-3)
    assert result.stop is od.Stop.GRADIENT
    assert result.history.gradient_norm[-1] == pytest.approx(np.linalg.norm(fraud_loss(result.point)[1]))
    assert result.history.gradient_norm[-1] <= 1e-3 < result.history.gradient_norm[:-1].min()
    result = run(improvement=1e-3)
    assert result.stop is od.Stop.IMPROVEMENT and abs(np.diff(result.history.value)[-1]) <= 1e-3
    result = run(patience=3)
    assert result.stop is od.Stop.VALIDATION and result.n_steps == result.history.validation.argmin() + 3
    assert (result.point[0] + 1.5) ** 2 == result.history.validation.min()


def test_a_model_stops_early_on_rows_that_it_holds_out():
    X, y = dense(0, 3_000, 300, strength=2)
    early = od.LogisticRegression(C=1e6, optimizer=od.GradientDescent(0.03, patience=10)).fit(X[:1_000], y[:1_000])
    late = od.LogisticRegression(C=1e6).fit(X[:1_000], y[:1_000])
    assert early.stop_reason_ == od.Stop.VALIDATION and early.converged_
    losses = [-model.predict_log_proba(X[1_000:])[np.arange(2_000), y[1_000:]].mean() for model in (early, late)]
    assert losses[0] < np.log(2) < losses[1]
    assert early.summary().n_rows == pytest.approx(850, abs=2)


@pytest.mark.parametrize(
    "optimizer",
    [
        od.GradientDescent(0.51, max_steps=100),
        od.GradientDescent(1e3),
        od.GradientDescent(1e300, 0.9),
        od.Adam(1e200),
        od.GradientDescent([1, 10]),
    ],
    ids=repr,
)
def test_divergence_is_an_error(optimizer):
    with pytest.raises(od.DivergenceError, match="too large"):
        od.minimize(bowl, [1, 1], optimizer)


@pytest.mark.parametrize("function", [None, od.Spline(), od.MLP()], ids=repr)
@pytest.mark.parametrize(
    "optimizer", [od.GradientDescent(1e5), od.Adam(1e30), od.GradientDescent(1e9, batch_size=20)], ids=repr
)
def test_a_model_that_diverges_is_not_returned(function, optimizer):
    with pytest.raises(od.DivergenceError, match=r"the step \S+ is too large"):
        od.LogisticRegression(function, optimizer=optimizer).fit(*dense(0, 100, 3))


def test_a_fit_that_falls_short_unasked_warns():
    X, y, _, _ = card_fraud(225, 1)
    with pytest.warns(ConvergenceWarning, match="step limit"):
        od.LogisticRegression(optimizer=od.GradientDescent(1e-6)).fit(X, y)


def test_minibatches_of_any_objective():
    values = np.random.default_rng(0).normal(3, 1, 200)

    def squares(part):
        return lambda point: (np.mean((part - point) ** 2), 2 * (point - part.mean()))

    def batches(size, random):
        return map(squares, random.permutation(values).reshape(-1, size))

    result = od.minimize(squares(values), [0.0], od.Adam(0.1, batch_size=20), batches=batches)
    assert result.point == pytest.approx(values.mean(), abs=5e-3)


def test_optimisers_are_parameters_like_any_other():
    X, y = dense(0, 200, 3)
    model = od.LogisticRegression(optimizer=od.GradientDescent(1.0, max_steps=20))
    search = GridSearchCV(model, {"optimizer__step": [1e-4, 1.0]}, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"optimizer__step": 1.0}
    seeded = od.LogisticRegression(optimizer=od.Adam(0.1, batch_size=10, max_steps=3))
    assert np.array_equal(seeded.fit(X, y).coef_, clone(seeded).fit(X, y).coef_)


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        ("adam", "optimizer must be"),
        (od.Adam, "optimizer must be"),
        (od.GradientDescent(0), "step must be"),
        (od.GradientDescent("big"), "step must be"),
        (od.GradientDescent(0.1, 1.0), "momentum must be"),
        (od.GradientDescent(0.1, nesterov=True), "needs a momentum"),
        (od.Adam(schedule="linear"), "schedule must be"),
        (od.Adam(batch_size=10), "`batches`"),
        (od.LBFGS(patience=3), "needs `validation`"),
        (od.Newton(max_steps=0.5), "max_steps must be"),
    ],
)
def test_a_wrong_setting_is_named(optimizer, message):
    with pytest.raises(od.InputError, match=message):
        od.minimize(bowl, [1, 1], optimizer)


def test_a_wrong_objective_is_named():
    with pytest.raises(od.InputError, match="not finite at the start"):
        od.minimize(lambda x: (np.nan, x), [1.0])
    with pytest.raises(od.InputError, match=r"gradient of shape \(2,\)"):
        od.minimize(lambda x: (1.0, x[:1]), [1.0, 2.0])
    assert od.check_gradient(bowl, [1, 2]) < 1e-9 < 0.1 < od.check_gradient(lambda x: (bowl(x)[0], x), [1, 2])


@pytest.mark.parametrize("optimizer", FULL_BATCH, ids=repr)
@pytest.mark.parametrize("objective", [lambda x: (-x @ x, -2 * x), lambda x: (x.sum(), np.ones(2))])
def test_an_objective_with_no_minimum_never_converges(objective, optimizer):
    result = od.minimize(objective, [1.0, 0.0], clone(optimizer).set_params(max_steps=300))
    assert not result.converged and np.isfinite(result.value)


@pytest.mark.parametrize("optimizer", FULL_BATCH[:3], ids=repr)
def test_an_overflow_in_the_objective_is_stepped_back_from(optimizer):
    result = od.minimize(lambda x: math.exp(x[0]) - 2 * x[0], [-30.0], optimizer)
    assert result.point == pytest.approx([math.log(2)])


def test_a_right_gradient_passes_at_the_minimum():
    assert od.check_gradient(lambda x: (rosen(x), rosen_der(x)), [1.0, 1.0]) < 1e-6
    assert od.check_gradient(lambda x: (rosen(x), rosen_der(x) + 0.01), [1.0, 1.0]) > 1e-3
