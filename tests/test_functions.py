"""What every score function must do, and then what is particular to each."""

import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from problems import Bumps, card_fraud, dense, mixed
from scipy.interpolate import CubicHermiteSpline
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import oddsmith as od

EXPANSIONS = [od.Linear(), od.Polynomial(3), od.Spline(), od.Spline([("a", "b"), ("town", "b"), ("colour", "region")])]
BUILT_IN = [*EXPANSIONS, od.MLP(), od.MLP(5, "tanh", embedding=2)]
EVERY = pytest.mark.parametrize("function", [*BUILT_IN, Bumps()], ids=lambda function: type(function).__name__)
_RANDOM = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
    "a network's minibatches are drawn at random",
)


def excess_loss(model, X, scores):
    """The expected log loss above that of the true scores."""
    fitted, chances = model.decision_function(X), expit(scores)
    return np.mean(np.logaddexp(0, fitted) - np.logaddexp(0, scores) - chances * (fitted - scores))


def fit_to(function, X, scores, n_rows):
    """Draws classes and fits the first rows. Returns the model and its excess loss on the others."""
    y = np.random.default_rng(1).random(len(X)) < expit(scores)
    model = od.LogisticRegression(function).fit(X[:n_rows], y[:n_rows])
    return model, excess_loss(model, X[n_rows:], scores[n_rows:])


@parametrize_with_checks(
    [od.LogisticRegression(each) for each in (od.Polynomial(), od.Spline(), od.MLP(16))]
    + [od.LogisticRegression(l1_ratio=0.5)],
    expected_failed_checks=lambda model: _RANDOM if isinstance(model.function, od.MLP) else {},
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@EVERY
@pytest.mark.parametrize("n_classes", [2, 4])
def test_gradients_match_finite_differences(function, n_classes):
    assert od.check_gradient(function, *mixed(0, 60, n_classes)) < 1e-7


@EVERY
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_table_as_it_comes(function, n_classes):
    frame, y = mixed(1, 900, n_classes)
    model = od.LogisticRegression(function, C=1.0).fit(frame[:600], y[:600])
    chances = model.predict_proba(frame[600:])
    assert -np.log(chances[np.arange(300), y[600:]]).mean() < -np.log(np.bincount(y)[y] / 900).mean()
    np.testing.assert_allclose(np.exp(model.predict_log_proba(frame[600:])), chances)
    np.testing.assert_allclose(model.predict_proba(pl.from_pandas(frame[600:601].iloc[:, ::-1])), chances[:1])
    np.testing.assert_allclose(model.predict_proba(frame[:3].assign(b=np.nan, town="new")).sum(axis=1), 1)
    assert model.predict_proba(frame[:0]).shape == (0, n_classes)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(frame[600:]), chances)
    with pytest.raises(od.InputError, match="column 'b', row 2: inf"):
        model.predict_proba(frame[:3].assign(b=[1, 2, np.inf]))
    corrected = od.correct_base_rate(chances, np.mean(y[:600] == 0), 0.01, event=0)
    np.testing.assert_allclose(model.set_base_rate(0.01, 0).predict_proba(frame[600:]), corrected)


@pytest.mark.parametrize("function", [od.Polynomial(), od.Spline(), od.Spline(True), od.MLP()], ids=repr)
@pytest.mark.parametrize("columns", [["town"], ["b"], ["c"], ["fixed"], ["town", "fixed"]], ids=str)
def test_tables_with_little_in_them(function, columns):
    frame, y = mixed(0, 200)
    X = frame.assign(fixed=3.0)[columns]
    model = od.LogisticRegression(function).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.05)
    assert "Log-likelihood" in str(model.summary()) and len(model.effects()) == len(columns)


@pytest.mark.parametrize("function", [od.Polynomial(3), od.Spline(), od.Spline(True), od.MLP()], ids=repr)
def test_units_and_threads_change_nothing(function):
    X, y = dense(1, 20_000, 4)
    X, y = np.round(X * 1024) / 1024, y ^ (X[:, 0] * X[:, 1] > 1)
    moved = X * [1, 2.0**-20, 2.0**20, 1] + [1.7e9, 0, 0, 0]
    first, second = (od.LogisticRegression(function).fit(data, y).predict_proba(data) for data in (X, moved))
    assert np.abs(first - second).mean() < (0.02 if isinstance(function, od.MLP) else 1e-6)
    with threadpool_limits(1):
        assert np.array_equal(od.LogisticRegression(function).fit(X, y).predict_proba(X), first)


@pytest.mark.parametrize("function", [*EXPANSIONS[1:], od.Spline(True)], ids=repr)
@pytest.mark.parametrize("seed", range(4))
def test_whole_weights_equal_repeated_rows(function, seed):
    frame, y = mixed(seed, 150 * (seed + 1), 2 + seed % 2)
    counts = np.random.default_rng(seed).integers(0, 5, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    weighted = od.LogisticRegression(function).fit(frame, y, counts)
    repeated = od.LogisticRegression(function).fit(frame.iloc[rows], y[rows])
    np.testing.assert_allclose(weighted.predict_proba(frame), repeated.predict_proba(frame), atol=1e-6)


@pytest.mark.parametrize("function", [*BUILT_IN[1:5]], ids=repr)
def test_the_scale_of_sampling_weights_changes_nothing(function):
    (frame, y), weight = mixed(0, 400), np.random.default_rng(0).uniform(0.3, 2, 400)
    first, second = (
        od.LogisticRegression(function).fit(frame, y, weight * unit).predict_proba(frame) for unit in (1, 2.0**-12)
    )
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_the_worked_quadratic():
    X, y, test, labels = card_fraud(225, 1)
    model = od.LogisticRegression(od.Polynomial(2), C=np.inf).fit(X, y)
    assert model.objective_ / 180 == pytest.approx(0.0803470, abs=5e-8)
    assert np.array_equal(model.predict(test), labels)


@pytest.mark.parametrize(("n_columns", "degree", "n_classes"), [(1, 5, 2), (3, 1, 2), (3, 3, 3), (11, 2, 2), (9, 3, 2)])
def test_a_polynomial_is_scikit_learns(n_columns, degree, n_classes):
    X, y = dense(0, 3_000, n_columns, n_classes)
    X, transformer = 0.5 + X / 2, PolynomialFeatures(degree, include_bias=False)
    features = transformer.fit_transform(X)
    peer = LogisticRegression(alpha=2, solver="newton-cholesky", tol=1e-13).fit(features, y)
    model = od.LogisticRegression(od.Polynomial(degree), C=0.5, standardize=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=2e-5)
    assert [name.replace(" * ", " ") for name in model.coef_names_] == transformer.get_feature_names_out().tolist()
    model = od.LogisticRegression(od.Polynomial(degree)).fit(X, y)
    np.testing.assert_allclose(
        (features @ model.coef_.T + model.intercept_).squeeze(), model.decision_function(X), atol=1e-9
    )


def test_a_polynomial_is_never_a_whole_matrix():
    X, y = dense(0, 150_000, 20)
    tracemalloc.start()
    od.LogisticRegression(od.Polynomial(2)).fit(X, y).predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 150_000 * 230 / 4


def test_a_vast_expansion_is_refused_with_its_size():
    with pytest.raises(od.InputError, match=f"degree 5 in 100 numbers has {math.comb(105, 5) - 1:,} terms"):
        od.LogisticRegression(od.Polynomial(5)).fit(*dense(0, 50, 100))


@pytest.mark.parametrize(
    ("draw", "curve"),
    [
        (lambda random, n: random.normal(size=n), lambda x: 1.5 * np.sin(3 * x)),
        (lambda random, n: np.exp(random.normal(0, 3, n)), lambda x: np.log(x) / 2),
        (lambda random, n: random.standard_cauchy(n), lambda x: 2 * np.tanh(x)),
        (
            lambda random, n: random.lognormal(size=n) * (random.random(n) < 0.2),
            lambda x: np.where(x, np.minimum(x, 4) - 3, 1),
        ),
        (lambda random, n: np.where(random.random(n) < 0.2, 0.5, random.random(n)), lambda x: 2.0 * (x == 0.5) - x),
        (
            lambda random, n: np.where(random.random(n) < 0.02, 999999999, random.normal(size=n)),
            lambda x: np.where(x < 99, x, 0),
        ),
        (lambda random, n: random.integers(0, 5, n), lambda x: 2.0 * (x % 2) - 1),
    ],
    ids=["wave", "amounts", "cauchy", "zeros", "spike", "sentinel", "few values"],
)
def test_a_spline_finds_the_curve(draw, curve):
    x = draw(np.random.default_rng(0), 15_000)
    assert (
        fit_to(od.Spline(), x[:, None], curve(x), 5_000)[1]
        < 0.004
        < 0.03
        < fit_to(None, x[:, None], curve(x), 5_000)[1]
    )


def test_each_curve_has_its_own_smoothness():
    X = np.random.default_rng(0).normal(size=(15_000, 3))
    model, excess = fit_to(od.Spline(), X, X[:, 0] + np.sin(4 * X[:, 1]), 10_000)
    straight, wavy, noise = model.summary().curves.values()
    assert max(straight, noise) < 5 and wavy > 10 and excess < 0.003
    assert np.array_equal(*model.decision_function([[0, 0, 50], [0, 0, 1e300]]))  # It is level past the rows.


def test_a_curve_is_the_cubic_through_its_knots():
    x = np.random.default_rng(0).lognormal(size=2_000)
    model, _ = fit_to(od.Spline(), x[:, None], np.cos(2 * np.log(x)), 1_999)
    knots = model._to_state()["function"]["curves"]["0"]["knots"]
    heights = model.decision_function(knots[:, None])
    before, after = (np.clip(np.arange(len(knots)) + side, 0, len(knots) - 1) for side in (-1, 1))
    expected = CubicHermiteSpline(knots, heights, (heights[after] - heights[before]) / (knots[after] - knots[before]))
    np.testing.assert_allclose(model.decision_function(x[:1_999, None]), expected(x[:1_999]), atol=1e-10)


def test_interactions_are_found_and_not_invented():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(8_000, 6)), columns=list("uvwxyz")).assign(
        kind=random.choice(list("abc"), 8_000)
    )
    scores = (1.5 * frame["v"] * frame["y"] + np.where(frame["kind"] == "a", 1, -1) * frame["u"]).to_numpy()
    model, excess = fit_to(od.Spline(interactions=True), frame, scores, 4_000)
    assert {("u", "kind"), ("v", "y")} <= set(model.interactions_) and len(model.interactions_) <= 3
    assert excess < 0.015 < 0.1 < fit_to(od.Spline(), frame, scores, 4_000)[1]
    assert len(fit_to(od.Spline(interactions=1), frame, scores, 4_000)[0].interactions_) == 1
    assert fit_to(od.Spline(interactions=True), frame, np.sin(frame["u"].to_numpy()), 4_000)[0].interactions_ == []


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("counted", [False, True])
def test_a_network_stops_on_log_loss_and_not_accuracy(seed, counted):
    X, y, counts = np.array([[0], [0], [1], [1]]), np.array([0, 1, 0, 1]), np.array([1960, 40, 1600, 400])
    rows = (X, y, counts) if counted else (X.repeat(counts, axis=0), y.repeat(counts))
    model = od.LogisticRegression(od.MLP(), random_state=seed).fit(*rows)
    assert model.stop_reason_ == od.Stop.VALIDATION
    np.testing.assert_allclose(logit(model.predict_proba([[0], [1]])[:, 1]), logit([0.02, 0.2]), atol=0.2)


def test_a_network_learns_products_from_wild_columns_and_levels():
    random = np.random.default_rng(0)
    z, town = random.normal(size=(10_000, 2)), random.integers(0, 60, 10_000)
    frame = pd.DataFrame(
        {
            "amount": np.exp(4 * z[:, 0]),
            "x": np.where(np.arange(10_000) % 500, z[:, 1], 1e12),
            "town": [f"t{code}" for code in town],
        }
    )
    scores = 2 * z[:, 0] * np.where(town % 2, 1, -1) + z[:, 1]
    model, excess = fit_to(od.MLP(), frame, scores, 6_000)
    assert excess < 0.03 < 0.15 < fit_to(None, frame, scores, 6_000)[1]
    assert model.history_.validation.argmin() < model.n_iter_ and not hasattr(model, "coef_")
    other = clone(model).set_params(random_state=1).fit(frame[:6_000], np.arange(6_000) % 2)
    assert np.abs(other.decision_function(frame)).mean() < 0.15  # It does not learn noise.


@pytest.mark.parametrize(
    "optimizer", [od.LBFGS(), od.Adam(0.03), od.GradientDescent(0.1, 0.9, batch_size=32)], ids=repr
)
def test_a_network_takes_any_optimiser(optimizer):
    X = np.random.default_rng(0).normal(size=(1_500, 2))
    y = X[:, 0] * X[:, 1] > 0
    assert (
        od.LogisticRegression(od.MLP(16), optimizer=optimizer).fit(X[:1_000], y[:1_000]).score(X[1_000:], y[1_000:])
        > 0.93
    )


class Line:
    def init(self, n_inputs, n_scores, random):
        return np.zeros((1 + n_inputs, n_scores))

    def forward(self, theta, X):
        return theta[0] + X @ theta[1:]

    def backward(self, theta, X, slopes):
        return np.vstack([slopes.sum(axis=0), X.T @ slopes])

    def penalised(self, theta):
        return np.vstack([0 * theta[0], 1 + 0 * theta[1:]])


@pytest.mark.parametrize("settings", [{}, {"standardize": False}, {"l1_ratio": 1}, {"optimizer": od.Newton()}], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_users_line_is_the_linear_model(settings, n_classes):
    frame, y = mixed(0, 400, n_classes)
    own, linear = (od.LogisticRegression(function, C=0.2, **settings).fit(frame, y) for function in (Line(), None))
    np.testing.assert_allclose(own.predict_proba(frame), linear.predict_proba(frame), atol=1e-4)
    assert own.theta_.shape == (1 + len(own.coef_names_), len(linear.coef_))
    assert np.array_equal(own.theta_[1:].T == 0, linear.coef_ == 0)


def test_a_users_function_gets_a_prior_by_validation():
    X = np.random.default_rng(0).normal(size=(6_000, 2))
    assert fit_to(Bumps(), X, 5 * np.exp(-((X - 0.4) ** 2).sum(axis=1) / 2) - 2, 3_000)[1] < 0.005


def test_a_users_mistakes_are_named(tmp_path):
    def altered(**methods):
        return type("Altered", (Line,), methods)()

    X, y = dense(0, 50, 2)
    assert od.check_gradient(altered(backward=lambda self, *given: 1.1 * Line.backward(self, *given))) > 0.05
    mistakes = {
        "forward must return shape": altered(forward=lambda self, theta, X: X),
        "backward must return theta's shape": altered(backward=lambda self, theta, X, slopes: slopes),
        "not finite at the parameters": altered(forward=lambda self, theta, X: np.full(len(X), np.nan)),
        "function must be": od.Spline,
        "degree must be": od.Polynomial(0),
        "interactions must be": od.Spline(-1),
        "no column 'x7'": od.Spline([("x0", "x7")]),
        "must be a pair": od.Spline(["x0", "x1"]),
        "layer's size": od.MLP((8, 0)),
        "activation must be": od.MLP(activation="step"),
    }
    for message, function in mistakes.items():
        with pytest.raises(od.InputError, match=message):
            od.LogisticRegression(function).fit(X, y)
    with pytest.raises(od.InputError, match="holds no code"):
        od.save(od.LogisticRegression(Line()).fit(X, y), tmp_path / "own.odds")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1.7e9, 3)])
def test_a_polynomial_does_not_square_a_column_of_two_values(shift, scale):
    X, y = dense(0, 500, 2)
    z, flag = X[:, 0], shift + scale * (X[:, 1] > 0)
    summary = od.LogisticRegression(od.Polynomial(), C=np.inf).fit({"z": z, "flag": flag}, y).summary()
    by_hand = {"z": z, "flag": flag, "z^2": z**2, "z * flag": z * (flag - shift)}
    expected = od.LogisticRegression(C=np.inf).fit(by_hand, y).summary()
    assert list(summary) == list(expected) and not summary.redundant
    for term in ("flag", "z^2", "z * flag"):
        assert summary[term][2:4] == pytest.approx(expected[term][2:4])


def test_units_do_not_spoil_a_polynomial_with_no_prior():
    X, y = dense(0, 500, 2)
    model = od.LogisticRegression(od.Polynomial(), C=np.inf, standardize=False)
    assert model.fit(X + 1.7e9, y).objective_ == pytest.approx(clone(model).fit(X, y).objective_)


def test_noise_and_constants_seldom_interact():
    found = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        X = np.column_stack([random.normal(size=(1_000, 10)), np.ones(1_000)])
        found.append(od.LogisticRegression(od.Spline(True)).fit(X, random.random(1_000) < 0.5).interactions_)
    assert sum(map(bool, found)) <= 3 and "x10" not in str(found)


@pytest.mark.parametrize("seed", range(4))
def test_a_tanh_network_learns_an_even_function(seed):
    random = np.random.default_rng(0)
    X = random.normal(size=(2_500, 4))
    y = 3 * X[:, 0] * X[:, 1] + random.logistic(size=2_500) > 0
    model = od.LogisticRegression(od.MLP(activation="tanh"), random_state=seed).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.68


@pytest.mark.parametrize("sign", [1, -1])
def test_a_flag_too_rare_for_the_sample_of_knots_still_counts(sign):
    random, flag = np.random.default_rng(0), np.zeros(300_000)
    y = random.random(300_000) < 0.01
    for rows in random.choice(300_000, (3, 4)):
        flag[:], flag[rows] = 0.0, sign * 2.5
        model = od.LogisticRegression(od.Spline(), C=10).fit(flag[:, None], y | (flag != 0))
        assert model.predict_proba([[sign * 2.5]])[0, 1] > 0.5


@pytest.mark.parametrize(("n_classes", "hidden", "weighted"), [(2, 16, False), (3, (12, 7), True)])
def test_the_kernel_takes_the_array_forms_steps(monkeypatch, n_classes, hidden, weighted):
    frame, y = mixed(0, 1_003, n_classes)
    weight = np.random.default_rng(0).lognormal(size=len(y)) if weighted else None
    monkeypatch.setattr("oddsmith.discriminative.training._MOST_ROUNDS", 3)

    def fit():
        with pytest.warns(ConvergenceWarning):
            return od.LogisticRegression(od.MLP(hidden, ramps=3)).fit(frame, y, weight)

    compiled = fit()
    monkeypatch.setattr("oddsmith.discriminative.rounds.AdamInRounds._paced", od.Adam._paced)
    arrays = fit()
    np.testing.assert_allclose(compiled.theta_, arrays.theta_, atol=2e-3)
    np.testing.assert_allclose(compiled.history_.value, arrays.history_.value, rtol=0.01)


def test_the_search_for_smoothness_does_not_run_away_where_classes_are_nearly_separated():
    random = np.random.default_rng(385)
    X = random.normal(size=(3_000, 3))
    X[:, 2] = np.round(X[:, 2])
    score = X[:, 0] * X[:, 1] + np.abs(X[:, 2]) * X[:, 0] + random.normal(0, random.choice([0, 0.05, 0.2]), 3_000)
    y = np.digitize(score, [-0.5, 0.5, 2][: random.integers(1, 4)])
    model = od.LogisticRegression(od.Spline(interactions=True)).fit(X, y)
    assert model.converged_ and model.score(X, y) > 0.9 and np.abs(model.coef_).max() < 1e3
