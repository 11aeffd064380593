import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from problems import dense, mixed
from scipy.special import expit, logit
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import oddsmith as od
from benchmarks import datasets
from benchmarks.selection import CATBOOST_LOSSES
from oddsmith import deadline
from oddsmith.data.encoded import Encoded
from oddsmith.data.inference import infer_schema
from oddsmith.data.table import as_table
from oddsmith.selection.auto import candidates
from oddsmith.selection.auto.pooling import fit_pool
from oddsmith.selection.auto.study import Study

FIXTURES = Path(__file__).parent / "fixtures"
TRUTHS = {
    "line": lambda X: X[:, 0] - X[:, 1],
    "wave": lambda X: 2 * np.sin(3 * X[:, 0]),
    "product": lambda X: 2 * X[:, 0] * X[:, 1],
    "ring": lambda X: 3 * np.cos(3 * np.hypot(X[:, 0], X[:, 1])),
    "noise": lambda X: np.full(len(X), -2.0),
}


def drawn(truth, n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, 3))
    chances = expit(TRUTHS[truth](X))
    return X, (random.random(n_rows) < chances).astype(int), chances


@pytest.fixture(scope="module", params=[2, 3])
def fitted(request):
    frame, y = mixed(0, 600, request.param)
    frame["curved"] = np.random.default_rng(1).normal(size=600) * (1 + y)
    return od.AutoClassifier().fit(frame, pd.Series(y, name="outcome")), frame


@parametrize_with_checks(
    [od.AutoClassifier()],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": "the folds are random"},
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(estimator, check, request):
    """Most are about reading the input, which is done once for all the models. Those on odd rows get them all."""
    is_of_odd_rows = re.search("1sample|1feature|one_label|weight|invariance|idempotent", request.node.name)
    check(estimator if is_of_odd_rows else od.AutoClassifier(models=["lda"]))


@pytest.mark.parametrize("truth", TRUTHS)
def test_it_comes_near_the_true_probabilities(truth):
    X, y, _ = drawn(truth, 3_000, 0)
    new, _, chances = drawn(truth, 5_000, 1)
    found = od.AutoClassifier().fit(X, y).predict_proba(new)[:, 1]
    excess = np.mean(chances * np.log(chances / found) + (1 - chances) * np.log((1 - chances) / (1 - found)))
    assert excess < {"line": 0.003, "noise": 0.002, "ring": 0.02}.get(truth, 0.008)


@pytest.mark.parametrize("name", ["card_fraud", "sales_fraud", "german_credit", "titanic", "penguins"])
def test_the_quicker_tables_meet_their_limits(tables, name):
    X, y = datasets.table(name)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    loss = -cross_val_score(od.AutoClassifier(), X, y, cv=folds, scoring="neg_log_loss").mean()
    assert loss <= (0.1 if name == "sales_fraud" else 1.03 * CATBOOST_LOSSES[name])


def test_the_pool_finds_known_weights_and_drops_noise():
    random = np.random.default_rng(0)
    for n_rows, offset in ((40_000, 0.0), (400_000, -6.0)):
        first, second, noise = random.normal(size=(3, n_rows))
        y = (random.random(n_rows) < expit(0.9 * first + 0.4 * second + offset)).astype(int)
        evidences = np.stack([np.column_stack([0 * each, each]) for each in (first, second, noise)])
        pool = fit_pool(evidences, y, np.ones(n_rows), np.log(expit([-offset, offset])), np.zeros(3, bool))
        np.testing.assert_allclose(pool.weights, [0.9, 0.4, 0], atol=0.05)


@pytest.mark.parametrize("function", [od.Linear(), od.Spline()], ids=repr)
def test_a_folds_refit_forgets_its_rows(function):
    """With noise in many columns, rows that the fit remembered would beat the class shares."""
    random = np.random.default_rng(0)
    X, y = random.standard_normal((400, 40)), random.integers(2, size=400).astype(np.uint32)
    X[:, 0] += 2 * y
    study = Study(Encoded(*infer_schema(as_table(X))), y, None, random)
    found = candidates._linear(function, study)
    train, test = study.folds[0]
    if type(function) is od.Linear:
        scaled = (X - X.mean(axis=0)) / X.std(axis=0)
        peer = od.LogisticRegression(C=found.member.model.fit.variance, standardize=False)
        expected = peer.fit(scaled[train.rows], y[train.rows]).predict_proba(scaled[test.rows])
        np.testing.assert_allclose(np.exp(found.held_out[0]), expected, atol=0.02)
    seen = found.member.log_probabilities(study.table.at(test.rows))
    assert log_loss(y[test.rows], np.exp(found.held_out[0])) > 1.1 * log_loss(y[test.rows], np.exp(seen))


def test_the_seed_alone_settles_it(tmp_path):
    X, y, _ = drawn("ring", 1_500, 0)
    with threadpool_limits(1):
        od.save(od.AutoClassifier().fit(X, y), tmp_path / "a.odds")
    od.save(od.AutoClassifier().fit(X, y), tmp_path / "b.odds")
    assert (tmp_path / "a.odds").read_bytes() == (tmp_path / "b.odds").read_bytes()
    other = od.AutoClassifier(random_state=1).fit(X, y)
    assert not np.array_equal(other.predict_proba(X), od.load(tmp_path / "a.odds").predict_proba(X))


def test_units_change_next_to_nothing():
    X, y, _ = drawn("product", 1_000, 0)
    moved = X * [1e6, 1e-6, 1] + [0, 0, 1.7e9]
    first, second = (od.AutoClassifier().fit(rows, y).predict_proba(rows) for rows in (X, moved))
    assert np.abs(first - second).mean() < 0.005


def test_counts_are_dealt_to_folds_as_their_rows_would_be():
    model = od.AutoClassifier().fit([[0], [0], [1], [1]], [0, 1, 0, 1], [900, 100, 100, 900])
    np.testing.assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.1, 0.9], atol=0.01)


COPIES = {
    "all twice": lambda y, random: np.full(len(y), 2),
    "survey weights": lambda y, random: random.integers(50, 500, len(y)),
    "oversampled events": lambda y, random: 1 + 4 * y,
    "bootstrap": lambda y, random: random.poisson(1, len(y)),
}


@pytest.mark.parametrize("kind", COPIES)
def test_copies_of_a_row_do_not_reward_memorising(kind):
    X, y, _ = drawn("line", 600, 0)
    counts, (new, outcomes, _) = COPIES[kind](y, np.random.default_rng(0)), drawn("line", 3_000, 1)
    weighted = od.AutoClassifier().fit(X, y, counts)
    plain = od.LogisticRegression().fit(X, y, counts + 1e-9).predict_proba(new)
    assert log_loss(outcomes, weighted.predict_proba(new)) < 1.04 * log_loss(outcomes, plain)
    if counts.max() < 50:
        repeated = od.AutoClassifier().fit(X.repeat(counts, axis=0), y.repeat(counts))
        np.testing.assert_allclose(repeated.predict_proba(new), weighted.predict_proba(new), atol=1e-3)


def test_a_lookup_that_is_seen_many_times_is_learned():
    code = np.arange(200).repeat(15)
    frame = pd.DataFrame({"code": pd.Categorical(code), "town": pd.Categorical(code // 2)})
    y = np.random.default_rng(0).integers(2, size=200)[code]
    assert log_loss(y, od.AutoClassifier().fit(frame, y).predict_proba(frame)) < 0.02


def test_rows_of_no_weight_teach_nothing():
    X, y, chances = drawn("line", 2_000, 0)
    model = od.AutoClassifier().fit(np.vstack([X, X]), np.append(y, 1 - y), np.repeat([0.5, 0], len(y)))
    assert np.abs(model.predict_proba(X)[:, 1] - chances).mean() < 0.03


@pytest.mark.parametrize("sizes", [(1, 1), (2, 1), (6, 6, 1), (2, 2), (1, 1, 1), (300, 2)])
def test_tiny_classes_fit_and_stay_unsure(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    chances = od.AutoClassifier().fit(X, y).predict_proba(np.random.default_rng(1).normal(size=(200, 2)))
    assert np.allclose(chances.sum(axis=1), 1) and (np.median(chances, axis=0) > 0.1 / len(y)).all()


def test_exact_values_that_matter_become_levels():
    random = np.random.default_rng(0)
    price, risk = random.integers(100, size=8_000), random.uniform(0.05, 0.95, 100)
    frame = pd.DataFrame({"price": 9.99 + price, "age": random.integers(18, 80, 8_000)})
    model = od.AutoClassifier().fit(frame, random.random(8_000) < risk[price])
    assert np.abs(model.predict_proba(frame)[:, 1] - risk[price]).mean() < 0.06
    assert "exact values of 'price' matter" in str(model.summary())
    single = model.predict_proba(frame.astype(np.float32))
    np.testing.assert_allclose(single, model.predict_proba(frame), atol=1e-4)
    for log_odds in (model.effects(["price"])[0].log_odds[price, 0], model.reasons(frame).contributions[:, 0]):
        assert np.corrcoef(log_odds, logit(risk[price]))[0, 1] > 0.95
    assert abs(model.reasons(frame).contributions[:, 0].mean()) < 0.4


def test_a_time_budget_stops_what_is_running(monkeypatch):
    X, y, _ = drawn("ring", 1_000, 0)
    ticks = iter(range(10**9))
    monkeypatch.setattr(deadline, "monotonic", lambda: next(ticks))
    with threadpool_limits(1):
        fits = [od.AutoClassifier(time_budget=budget).fit(X, y) for budget in (0.5, 130, 10**6)]
    ran = [[trial.name for trial in model.trials_ if trial.log_loss > 0] for model in fits]
    assert ran[0] == ["logistic"] and ran[2] == list(candidates.CANDIDATES) and 1 < len(ran[1]) < len(ran[2])
    assert "not run: out of time" in str(fits[0].summary())
    assert all(np.isfinite(model.predict_proba(X)).all() for model in fits)


def test_a_model_that_fails_is_named_and_left_out(monkeypatch):
    def refuse(*_):
        raise od.InputError("too wide")

    monkeypatch.setattr(candidates, "_spline", refuse)
    model = od.AutoClassifier(models=["spline", "lda"]).fit(*dense(0, 200, 3))
    assert list(model.weights_) == ["logistic", "spline", "lda"] and "failed: too wide" in str(model.summary())


def test_the_summary_shows_every_weight(fitted):
    model, _ = fitted
    assert sum(model.weights_.values()) == pytest.approx(1) and min(model.weights_.values()) >= 0
    assert model.log_loss_ <= min(trial.log_loss for trial in model.trials_) + 0.005
    for text in (str(model.summary()), model.summary()._repr_html_()):
        assert all(name in text and f"{weight:.0%}" in text for name, weight in model.weights_.items())


def test_it_saves_loads_and_pickles_whole(fitted, tmp_path):
    model, frame = fitted
    od.save(model, tmp_path / "m.odds")
    for copy in (od.load(tmp_path / "m.odds"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict_proba(frame), model.predict_proba(frame))
        assert np.array_equal(copy.reasons(frame[:5]).contributions, model.reasons(frame[:5]).contributions)
        assert (str(copy.summary()), copy.target_name_) == (str(model.summary()), "outcome")
        assert copy.get_params() == model.get_params()


def test_a_released_file_still_opens():
    cases = json.loads((FIXTURES / "format1-auto.json").read_text())
    found = od.load(FIXTURES / "format1-auto.odds").predict_proba(cases["rows"])
    np.testing.assert_allclose(found, cases["probabilities"], rtol=1e-6)


def test_reasons_add_up_to_the_score(fitted):
    model, frame = fitted
    rows = frame[:50].assign(colour=["mauve", *frame["colour"][1:50]])
    reasons = model.reasons(rows)
    np.testing.assert_allclose(
        reasons.baseline + reasons.contributions.sum(axis=-1), model.decision_function(rows), atol=1e-9
    )
    assert list(reasons.names) == list(frame) and not reasons.contributions[0, ..., 4].any()


def test_reasons_share_a_product_evenly_and_spare_noise():
    X, y, _ = drawn("product", 5_000, 0)
    reasons = od.AutoClassifier().fit(X, y).reasons([[1.0, 1.0, 1.0], [1.0, -1.0, -1.0]])
    np.testing.assert_allclose(reasons.contributions, [[1, 1, 0], [-1, -1, 0]], atol=0.25)


def test_a_base_rate_moves_the_events_log_odds_and_its_reasons_follow():
    X, y, _ = drawn("wave", 500, 0)
    labels = np.array(["ok", "bad"])[y]
    plain = od.AutoClassifier().fit(X, labels).predict_proba(X)[:, 0]
    model = od.AutoClassifier(positive="bad", base_rate=0.01).fit(X, labels)
    shifted, reasons = logit(model.predict_proba(X)[:, 0]), model.reasons(X)
    np.testing.assert_allclose(shifted - logit(plain), logit(0.01) - logit(y.mean()), atol=1e-9)
    np.testing.assert_allclose(reasons.baseline + reasons.contributions.sum(axis=1), shifted, atol=1e-9)
    np.testing.assert_allclose(model.set_base_rate(None).predict_proba(X)[:, 0], plain)


def test_an_unusable_number_is_named_by_its_row():
    X, y, _ = drawn("wave", 500, 0)
    rows = np.zeros((30_000, 3))
    rows[29_000, 1] = np.inf
    with pytest.raises(od.InputError, match="column 'x1', row 29000"):
        od.AutoClassifier().fit(X, y).predict_proba(rows)


@pytest.mark.parametrize("settings", [{"time_budget": 0}, {"time_budget": "1m"}, {"models": ["forest"]}, {"models": 3}])
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(od.InputError, match=next(iter(settings))):
        od.AutoClassifier(**settings).fit(*dense(0, 50, 2))


def test_the_commands_fit_explain_and_give_reasons(oddsmith):
    frame, y = mixed(0, 400)
    frame.assign(y=y).to_csv("t.csv", index=False)
    out, err = oddsmith(
        "fit", "t.csv", "--target", "y", "--time-budget", 600, "--set", "models=mlp,qda", "-o", "m.odds"
    )
    assert err == "" and "calibrated blend" in out and "qda " in out and "spline" not in out
    assert "Effects" in oddsmith("explain", "m.odds", "--plot", "effects.png")[0]
    assert "reason_2_log_odds" in oddsmith("predict", "m.odds", "t.csv", "--reasons", 2)[0]
    assert "--model logistic" in oddsmith("fit", "t.csv", "--target", "y", "--set", "C=1", fails=True)
    assert "auto model" in oddsmith("fit", "t.csv", "--target", "y", "--model", "qda", "--time-budget", 1, fails=True)
