"""Held-out predictions, and the calibration that is fitted to them."""

import numpy as np
import pandas as pd
import pytest
from problems import gaussian_classes, mixed, with_gaps
from sklearn.base import clone
from sklearn.metrics import log_loss

import oddsmith as od
from oddsmith.data.labelled import Labelled
from oddsmith.generative.levels import Levels
from oddsmith.generative.training import Layout, Training


def held_out(model, X, y, weight=None):
    table = Labelled.of(X, y, weight)
    layout = Layout(table.schema)
    training = Training(layout, table.classes, table.source(layout.encode), table.counted, model._form)
    codes, target, own, logs = model._fit_measurements(training)[1](np.ones(len(training.classes)))
    Levels.fit(training, 1).add_held_out(logs, codes, target, own)
    return logs.T


def refitted(model, X, y, weight):
    rows = []
    for row in range(len(y)):
        other = clone(model).fit(X, y, weight * (np.arange(len(y)) != row))
        rows.append(other.predict_joint_log_proba(X[row : row + 1])[0] - np.log(other.priors_))
    return np.array(rows)


@pytest.mark.parametrize("kind", [od.QDA, od.LDA, od.NaiveBayes])
@pytest.mark.parametrize("weighted", [False, True])
def test_leaving_one_out_equals_refitting(kind, weighted):
    X, y, _ = gaussian_classes(0, 45, 3, 3)
    model, weight = kind(0, calibrate=False), np.random.default_rng(0).uniform(0.5, 2, 45) if weighted else np.ones(45)
    np.testing.assert_allclose(held_out(model, X, y, weight), refitted(model, X, y, weight), rtol=1e-8)


def test_leaving_one_out_of_categories_and_a_kde_equals_refitting():
    frame, y = mixed(0, 40, n_levels=3)
    model = od.BayesClassifier(od.KDE(5.0, rtol=0), calibrate=False)
    frame = frame[["b", "town", "colour", "c"]]
    found, expected = held_out(model, frame, y), refitted(model, frame, y, np.ones(40))
    np.testing.assert_allclose(np.sort(found, axis=0), np.sort(expected, axis=0))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_rows", [3_000, 100_000])
def test_a_right_model_stays_right(n_classes, n_rows):
    X, y, truth = gaussian_classes(1, n_rows, 4, n_classes)
    calibrated, plain = (od.QDA(calibrate=flag).fit(X, y).predict_proba(X) for flag in (True, False))
    assert np.abs(calibrated - truth).mean() < 0.012 and np.abs(calibrated - plain).max() < 1e-3


@pytest.mark.parametrize("n_classes", [2, 4])
def test_counting_a_column_ten_times_is_undone(n_classes):
    X, y, _ = gaussian_classes(2, 12_000, 1, n_classes)
    losses = [
        log_loss(y[6_000:], model.fit(table[:6_000], y[:6_000]).predict_proba(table[6_000:]))
        for model, table in [(od.NaiveBayes(0, 0, False), X), (od.NaiveBayes(), X.repeat(10, axis=1))]
    ]
    assert losses[1] < 1.01 * losses[0]


def test_calibration_keeps_the_order_of_two_classes():
    X, y, _ = gaussian_classes(3, 2_000, 5)
    plain, calibrated = (od.QDA(calibrate=flag).fit(X**3, y).decision_function(X**3) for flag in (False, True))
    assert (np.diff(calibrated[np.argsort(plain)]) >= 0).all()
    assert np.abs(calibrated).max() < 15 < 100 < np.abs(plain).max()


def test_a_rare_class_is_calibrated_where_it_matters():
    random = np.random.default_rng(0)
    y = random.random(800_000) < 0.002
    X = (random.standard_normal((800_000, 1)) + 3 * y[:, None]).repeat(3, axis=1)
    chances = od.NaiveBayes().fit(X[:400_000], y[:400_000]).predict_proba(X[400_000:])[:, 1]
    for flagged in (chances > 0.05, chances > 0.5):
        assert chances[flagged].mean() == pytest.approx(y[400_000:][flagged].mean(), rel=0.12)


@pytest.mark.parametrize("kind", [od.QDA, od.LDA, od.NaiveBayes])
def test_rare_levels_and_wide_tables_leak_nothing(kind):
    random = np.random.default_rng(0)
    y, wide = random.integers(2, size=2_000), random.standard_normal((2_000, 150))
    levels = pd.DataFrame({name: pd.Categorical(random.integers(200, size=2_000)) for name in "abc"})
    for X, count in ((levels, 300), (wide, 100), (with_gaps(wide[:, :30], 0.8), 150)):
        assert log_loss(y[count:], kind().fit(X[:count], y[:count]).predict_proba(X[count:])) < 1.06 * np.log(2)


@pytest.mark.parametrize("density", [od.Independent(), od.KDE("scott")], ids=str)
def test_a_rule_is_chosen_again_without_the_held_out_rows(density):
    X, y = np.random.default_rng(0).standard_normal((440, 80)), np.arange(440) % 2
    assert log_loss(y[40:], od.BayesClassifier(density).fit(X[:40], y[:40]).predict_proba(X[40:])) < 1.1 * np.log(2)
