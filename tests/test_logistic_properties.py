"""Invariances, the automatic prior, base rates, and life inside scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from problems import dense, mixed
from sklearn import datasets
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import oddsmith as od
from oddsmith.discriminative.priors import evidence


@parametrize_with_checks([od.LogisticRegression(), od.LogisticRegression(C=1.0, standardize=False)])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_clone_and_pickle():
    X, y = dense(0, 300, 4)
    steps = make_pipeline(StandardScaler(), od.LogisticRegression())
    search = GridSearchCV(steps, {"logisticregression__C": [1e-6, "auto"]}, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"logisticregression__C": "auto"}
    frame, y = mixed(0, 300)
    model = od.LogisticRegression(base_rate=0.1).fit(frame, y)
    for twin in (pickle.loads(pickle.dumps(model)), clone(model).fit(frame, y)):
        assert np.array_equal(twin.predict_proba(frame), model.predict_proba(frame))


@pytest.mark.parametrize("C", ["auto", 0.5, np.inf])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(200, 2), (400, 3), (50_000, 2)])
def test_units_change_no_probability(C, n_rows, n_classes):
    X, y = dense(1, n_rows, 4, n_classes)
    X = np.round(X * 1024) / 1024  # So that the shift itself loses nothing.
    moved = X * [1, 1e-6, 1e6, -1] + [1.7e9, 0, 0, 0]
    first, second = (od.LogisticRegression(C=C).fit(data, y).predict_proba(data) for data in (X, moved))
    np.testing.assert_allclose(first, second, atol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_whole_weights_equal_repeated_rows(seed):
    frame, y = mixed(seed, 40 * (seed + 1), 2 + seed % 2)
    counts = np.random.default_rng(seed).integers(0, 5, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    weighted, repeated = (
        od.LogisticRegression().fit(frame, y, counts),
        od.LogisticRegression().fit(frame.iloc[rows], y[rows]),
    )
    assert weighted.C_ == repeated.C_
    np.testing.assert_allclose(weighted.predict_proba(frame), repeated.predict_proba(frame), atol=1e-7)


def test_rows_of_zero_weight_bring_no_class_level_or_outlier():
    frame, y = mixed(0, 200)
    extra = pd.concat([frame[:1].assign(b=1e30, region="nowhere"), frame])
    model = od.LogisticRegression().fit(extra, np.append(7, y), np.append(0, np.ones(200)))
    np.testing.assert_allclose(model.predict_proba(frame), od.LogisticRegression().fit(frame, y).predict_proba(frame))
    assert "region=nowhere" not in model.coef_names_


@pytest.mark.parametrize("order", "CF")
def test_a_gap_in_a_row_of_zero_weight_changes_nothing(order):
    X, y = dense(0, 2_000, 3)
    X = np.asarray(X, order=order)
    X[-1, 1] = np.nan
    model = od.LogisticRegression().fit(X, y, np.arange(2_000) < 1_999)
    np.testing.assert_allclose(model.coef_, od.LogisticRegression().fit(X[:-1], y[:-1]).coef_, rtol=1e-6)


def test_the_scale_of_sampling_weights_changes_nothing():
    X, y = dense(2, 150, 8)
    weight = np.random.default_rng(2).uniform(0.5, 2, 150)
    small, large = (od.LogisticRegression().fit(X, y, scale * weight) for scale in (1e-5, 1e5))
    np.testing.assert_allclose(small.coef_, large.coef_, rtol=1e-7)
    np.testing.assert_allclose(od.LogisticRegression(C=small.C_).fit(X, y, 1e-5 * weight).coef_, small.coef_, rtol=1e-6)


def test_row_order_and_level_names_change_nothing():
    frame, y = mixed(3, 900, 3)
    order = np.argsort(y)
    renamed = frame.assign(region=frame["region"].map({"r0": "z", "r1": "a", "r2": "m"}))
    expected = od.LogisticRegression().fit(frame, y).predict_proba(frame)
    found = od.LogisticRegression().fit(renamed.iloc[order], y[order]).predict_proba(renamed)
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("variance", [0.003, 0.03, 0.3])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(20_000, 100), (4_000, 700)])
def test_auto_recovers_the_true_prior(variance, n_rows, n_columns):
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, n_columns))
    truth = random.normal(0, np.sqrt(variance * 100 / n_columns), n_columns)
    model = od.LogisticRegression().fit(X, X @ truth + random.logistic(size=n_rows) > 0)
    assert 1 / 1.7 < model.C_ / np.mean(truth**2) < 1.7


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_probe_for_large_models_agrees_with_the_exact_rule(monkeypatch, n_classes):
    frame, y = mixed(0, 3_000, n_classes, 70)
    exact = od.LogisticRegression().fit(frame, y).C_
    monkeypatch.setattr(evidence, "_EXACT_PARAMETERS", 0)
    monkeypatch.setattr(evidence, "_EXACT_SOFTMAX_PARAMETERS", 0)
    assert 1 / 1.3 < od.LogisticRegression().fit(frame, y).C_ / exact < 1.3


@pytest.mark.parametrize("unit", [1e-5, 1e5])
def test_one_columns_unit_does_not_crush_the_rest_without_standardising(unit):
    X, y = dense(0, 3_000, 4, strength=2)
    X = np.column_stack([X, unit * np.random.default_rng(1).normal(size=len(y))])
    raw, best = (od.LogisticRegression(standardize=flag).fit(X, y).predict_proba(X) for flag in (False, True))
    assert log_loss(y, raw) < 1.01 * log_loss(y, best)


def test_auto_stays_near_the_class_shares_on_noise():
    random = np.random.default_rng(0)
    X, y = random.standard_normal((5_300, 40)), random.integers(0, 2, 5_300)
    assert log_loss(y[300:], od.LogisticRegression().fit(X[:300], y[:300]).predict_proba(X[300:])) < np.log(2) + 0.01


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_auto_is_near_the_best_C_in_hindsight(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    auto, *fixed = (
        -cross_val_score(od.LogisticRegression(C=C), X, y, cv=folds, scoring="neg_log_loss").mean()
        for C in ["auto", *np.logspace(-2, 3, 6)]
    )
    assert auto < 1.15 * min(fixed)


def test_no_useful_column_gives_the_class_shares():
    model = od.LogisticRegression().fit([[0.3], [0.1 + 0.2]] * 4, [0, 1, 0, 0] * 2)
    assert model.predict_proba([[0.3], [9.0]])[:, 1] == pytest.approx(0.25)


@pytest.mark.parametrize(("labels", "positive"), [((0, 1), None), (("ok", "fraud"), "fraud")])
def test_a_base_rate_undoes_undersampling(labels, positive):
    X, y = dense(0, 200_000, 3, offset=-4)
    kept = (y == 1) | (np.arange(len(y)) % 20 == 0)
    names = np.array(labels)[y]
    model = od.LogisticRegression(base_rate=y.mean(), positive=positive).fit(X[kept], names[kept])
    whole = od.LogisticRegression(positive=positive).fit(X, names)
    assert model.intercept_ == pytest.approx(whole.intercept_, abs=0.05)
    corrected, event = model.predict_proba(X), model.classes_.tolist().index(labels[1])
    assert corrected[:, event].mean() == pytest.approx(y.mean(), rel=0.03)
    raw = model.set_base_rate(None).predict_proba(X)
    np.testing.assert_allclose(od.correct_base_rate(raw, y[kept].mean(), y.mean(), event), corrected)


def test_a_base_rate_for_one_of_many_classes():
    model = od.LogisticRegression(base_rate=0.1, positive="b").fit(np.zeros((8, 1)), list("aaabbbbc"))
    assert model.predict_proba([[0]])[0] == pytest.approx([0.675, 0.1, 0.225])


def test_a_base_rate_is_never_applied_to_a_guessed_event():
    with pytest.raises(od.InputError, match="needs `positive`"):
        od.LogisticRegression(base_rate=0.01).fit(np.arange(4)[:, None], ["fraud", "ok", "ok", "ok"])


@pytest.mark.parametrize(
    "settings",
    [{"C": 0}, {"C": np.nan}, {"C": "best"}, {"standardize": "no"}, {"base_rate": 1.7}, {"positive": "maybe"}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(od.InputError, match=repr(*settings.values())):
        od.LogisticRegression(**settings).fit(*dense(0, 20, 2))
