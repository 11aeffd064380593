"""Known answers: worked examples, and inputs on which other libraries mislead."""

import numpy as np
import pandas as pd
import pytest
from problems import Y8, card_fraud, dense
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import oddsmith as od
from oddsmith.discriminative import fitting

STEPS = np.arange(8.0)[:, None]


def mle(X, y, weight=None):
    return od.LogisticRegression(C=np.inf).fit(X, y, weight)


def test_one_region_fraud_example():
    X, y, test, labels = card_fraud(225, 1)
    model = mle((X - 50) / 20, y)
    assert model.objective_ / 180 == pytest.approx(0.1463068, abs=5e-8)
    assert [*model.intercept_, *model.coef_[0]] == pytest.approx([-4.371716, -2.654178, -2.132625], abs=5e-7)
    assert (model.predict((test - 50) / 20) != labels).sum() == 1


def test_titanic_as_r_fits_it(tables):
    frame = pd.read_csv(tables / "titanic.csv")
    model = mle(frame[["Pclass", "Sex", "SibSp", "Fare"]], frame["Survived"])
    assert model.objective_ == pytest.approx(408.6820393, abs=1e-7)
    assert model.intercept_[0] == pytest.approx(3.1402328, abs=1e-6)
    expected = {"Pclass": -0.8477240, "Sex=female": 0, "Sex=male": -2.7271596, "SibSp": -0.2770483, "Fare": 0.0029970}
    assert dict(zip(model.coef_names_, model.coef_[0], strict=True)) == pytest.approx(expected, abs=1e-6)


def test_timestamps():
    X = 1.7e9 + 86_400 * STEPS
    model = mle(X, Y8)
    assert 86_400 * model.coef_[0, 0] == pytest.approx(0.5940844, abs=5e-8)
    assert model.predict_proba(X)[[0, -1], 1] == pytest.approx([0.111126, 0.888874], abs=5e-7)


def test_tiny_units():
    assert mle(1e-4 * STEPS, Y8).coef_[0, 0] == pytest.approx(5940.844, abs=5e-4)


def test_collinear_columns():
    model = mle(np.hstack([STEPS, STEPS]), Y8)
    assert model.converged_
    assert model.coef_.sum() == pytest.approx(0.5940844, abs=5e-8)


def test_counts_as_weights():
    model = mle([[0], [0], [1], [1]], [0, 1, 0, 1], [9, 1, 1, 9])
    assert [model.intercept_[0], model.coef_[0, 0]] == pytest.approx([-np.log(9), np.log(81)], abs=1e-9)


@pytest.mark.parametrize(
    ("no", "yes", "positive", "event", "sign"),
    [
        (False, True, None, True, 1),
        ("no", "yes", None, "yes", 1),
        ("good", "bad", None, "good", -1),
        ("good", "bad", "bad", "bad", 1),
    ],
)
def test_the_event_is_stated_and_the_sign_follows_it(no, yes, positive, event, sign):
    model = od.LogisticRegression(C=np.inf, positive=positive).fit(STEPS, np.where(Y8, yes, no))
    assert model.event_ == event
    assert model.coef_[0, 0] == pytest.approx(sign * 0.5940844)
    assert model.predict_proba(STEPS)[-1, model.classes_.tolist().index(yes)] == pytest.approx(0.888874, abs=5e-7)


def test_a_class_of_one_row():
    X, y = dense(0, 13, 2)[0], np.repeat([0, 1, 2], [6, 6, 1])
    assert od.LogisticRegression().fit(X, y).predict_proba(X).shape == (13, 3)
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        held_out = cross_val_predict(od.LogisticRegression(), X, y, cv=LeaveOneOut(), method="predict_proba")
    assert np.isfinite(log_loss(y, held_out))


def separated(kind):
    if kind == "textbook":
        return pd.DataFrame({"culprit": [0, 0, 0, 0, 1, 1]}), [0, 1, 0, 1, 1, 1]
    X, y = dense(1, 60_000 if "large" in kind else 400, 3, 3 if "softmax" in kind else 2)
    few = np.isin(np.arange(len(y)), np.flatnonzero(y == 0)[:3])
    culprit = {
        "complete": y + X[:, 0] / 100,
        "flag": few,
        "level": np.where(few, "rare", np.where(X[:, 0] > 0, "p", "q")),
    }
    return pd.DataFrame(X).assign(culprit=culprit[kind.split()[0]]), y


@pytest.mark.parametrize("kind", ["textbook", "complete", "flag", "level", "flag large", "level large", "flag softmax"])
def test_separation_is_named_and_the_default_is_finite(kind):
    X, y = separated(kind)
    with pytest.warns(od.SeparationWarning, match="no maximum-likelihood fit exists.* by 'culprit', so"):
        model = mle(X, y)
    assert (model.converged_, model.stop_reason_) == (False, "no minimum exists")
    default = od.LogisticRegression().fit(X, y)
    assert default.converged_ and np.abs(default.decision_function(X)).max() < 30


def test_log_probabilities_stay_exact_in_the_tails():
    model = mle(STEPS, Y8)
    far = np.array([[-1e4], [100.0]])
    scores = model.decision_function(far)
    expected = -np.logaddexp(0, np.column_stack([scores, -scores]))
    np.testing.assert_allclose(model.predict_log_proba(far), expected, rtol=1e-13)


def test_a_fit_that_stops_short_says_why(monkeypatch):
    converge = fitting.converge
    monkeypatch.setattr(
        fitting, "converge", lambda loss, start, rules, solve: converge(loss, start, rules._replace(max_steps=1))
    )
    with pytest.warns(ConvergenceWarning, match="step limit"):
        assert not od.LogisticRegression(C=1).fit(*dense(0, 100, 3)).converged_
