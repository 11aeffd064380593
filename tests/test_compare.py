import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from problems import dense, mixed
from samples import trips
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import oddsmith as od
from oddsmith.data.synthetic import payments

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


class Spy(ClassifierMixin, BaseEstimator):
    """It records each fold's training rows, weights and test rows."""

    seen: list = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        self.classes_, self._fitted = np.unique(y), (X, sample_weight)
        return self

    def predict_proba(self, X):
        Spy.seen.append((*self._fitted, X))
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))


def folds_of(y, **settings):
    Spy.seen.clear()
    od.compare(np.arange(len(y))[:, None] + 0.0, y, [Spy()], **settings)
    return [(train[:, 0].astype(int), weight, test[:, 0].astype(int)) for train, weight, test in Spy.seen]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("model", [GaussianNB(), od.QDA(), RandomForestClassifier(10, random_state=0)], ids=repr)
def test_each_folds_measures_are_scikit_learns(model, n_classes):
    X, y = dense(0, 503, 4, n_classes)
    found = od.compare(X, y, {"it": model}, positive=1 if n_classes == 2 else None)["it"]
    for fold, (train, test) in enumerate(FOLDS.split(X, y)):
        chances, truth = model.fit(X[train], y[train]).predict_proba(X[test]), np.eye(n_classes)[y[test]]
        ranked = (truth[:, 1], chances[:, 1]) if n_classes == 2 else (truth, chances)
        expected = {
            "log_loss": metrics.log_loss(y[test], chances),
            "brier": np.sum((truth - chances) ** 2, axis=1).mean() / (2 if n_classes == 2 else 1),
            "auc": metrics.roc_auc_score(*ranked),
            "average_precision": metrics.average_precision_score(*ranked),
            "misclassification": np.mean(chances.argmax(axis=1) != y[test]),
        }
        assert {name: found[name].folds[fold] for name in expected} == pytest.approx(expected)


def test_standard_errors_are_of_paired_differences():
    X, y = dense(0, 500, 4)
    models = {
        "good": LogisticRegression(),
        "near": LogisticRegression(alpha=1 / 0.9),
        "bad": LogisticRegression(alpha=1e3),
    }
    comparison = od.compare(X, y, models)
    losses = {
        name: -cross_validate(model, X, y, cv=FOLDS, scoring="neg_log_loss")["test_score"]
        for name, model in models.items()
    }
    gaps = losses["bad"] - losses[comparison.best]
    assert comparison["bad"]["log_loss"][:3] == pytest.approx(
        (losses["bad"].mean(), gaps.mean(), gaps.std(ddof=1) / 5**0.5)
    )
    assert list(comparison.scores)[2:] == ["bad", "class shares"] and len(comparison.as_good) == 1
    assert comparison["class shares"]["auc"].value == 0.5


def test_calibration_error_is_the_mean_gap():
    class Offset(Spy):
        def predict_proba(self, X):
            return np.column_stack([0.9 - X[:, 0], X[:, 0] + 0.1])

    random = np.random.default_rng(0)
    truth = random.uniform(0, 0.8, 20_000)
    comparison = od.compare(truth[:, None], random.random(20_000) < truth, {"high": Offset(), "fair": "spline"})
    assert comparison["high"]["calibration_error"].value == pytest.approx(0.1, abs=0.01)
    assert comparison["fair"]["calibration_error"].value < 0.015


def test_the_cost_is_that_of_each_models_decisions():
    X, y = dense(0, 500, 3)
    cost = np.zeros((500, 2, 2))
    cost[:, 0, 1], cost[:, 1] = np.random.default_rng(0).exponential(10, 500), 2
    spent = 0
    for train, test in FOLDS.split(X, y):
        review = od.LDA().fit(X[train], y[train]).predict_proba(X[test])[:, 1] * cost[test, 0, 1] > 2
        spent += np.where(review, 2, y[test] * cost[test, 0, 1]).sum()
    assert od.compare(X, y, "lda", cost=cost)["lda"]["expected_cost"].value == pytest.approx(spent / 500)


def test_a_base_rate_gives_the_measures_of_the_whole_population():
    random = np.random.default_rng(0)
    y = random.random(200_000) < 0.01
    X = random.normal(2 * y)[:, None]
    kept = y | (random.random(len(y)) < 0.05)
    whole, sampled = od.compare(X, y, "lda")["lda"], od.compare(X[kept], y[kept], "lda", base_rate=0.01)["lda"]
    for measure in ("log_loss", "average_precision"):
        assert sampled[measure].value == pytest.approx(whole[measure].value, rel=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_groups_are_never_divided_and_time_never_runs_backwards(seed):
    random = np.random.default_rng(seed)
    y, marks = random.integers(3, size=300), random.zipf(1.3, 300) % 40
    grouped = folds_of(y, groups=np.char.add("g", marks.astype(str)))
    assert sorted(np.concatenate([test for *_, test in grouped])) == list(range(300))
    assert all(not {*marks[train]} & {*marks[test]} and len(train) + len(test) == 300 for train, _, test in grouped)
    timed = folds_of(y, time=np.datetime64("2024-01-01") + marks)
    assert len(timed) == 5 and len(timed[-1][0]) + len(timed[-1][2]) == 300
    for train, _, test in timed:
        assert sorted(train) == np.flatnonzero(marks < marks[test].min()).tolist()


def test_group_folds_undo_what_memorising_a_customer_gains():
    random = np.random.default_rng(0)
    customer = np.arange(60).repeat(10)
    frame = pd.DataFrame({"customer": customer, "height": random.normal(random.normal(size=60)[customer], 1e-6)})
    y, forest = random.integers(2, size=60)[customer], {"forest": RandomForestClassifier(10)}
    mixed_up, grouped = od.compare(frame, y, forest), od.compare(frame, y, forest, groups="customer")
    assert (mixed_up.best, grouped.best) == ("forest", "class shares")
    assert mixed_up.leaks and not grouped.leaks


def test_counts_are_divided_as_their_rows_would_be():
    counts = np.array([50, 5, 10, 35])
    for train, weight, _ in folds_of(np.array([0, 1, 0, 1]), sample_weight=counts):
        assert (weight == 0.8 * counts[train]).all()


@pytest.mark.parametrize("as_rows", [False, True])
def test_copies_of_a_row_stay_in_one_fold(as_rows):
    random = np.random.default_rng(0)
    X, y, counts = random.normal(size=(300, 3)), random.integers(2, size=300), random.integers(5, 30, 300)
    rows = (X.repeat(counts, axis=0), y.repeat(counts), None) if as_rows else (X, y, counts)
    comparison = od.compare(*rows[:2], {"forest": RandomForestClassifier(10)}, sample_weight=rows[2])
    assert comparison["forest"]["auc"].value < 0.6 and not comparison.leaks and "copies" in str(comparison)


def test_other_libraries_get_no_id_and_take_weights_through_a_pipeline():
    X, y = dense(0, 300, 2)
    frame, y = pd.DataFrame(X[np.argsort(y)], columns=["a", "b"]).assign(id=np.arange(300)), np.sort(y)
    search = GridSearchCV(make_pipeline(StandardScaler(), GaussianNB()), {"gaussiannb__var_smoothing": [1e-9]}, cv=2)
    frozen = FrozenEstimator(GaussianNB().fit(frame, y))
    models = {"bare": GaussianNB(), "search": search, "frozen": frozen}
    with warnings.catch_warnings(action="ignore"):  # The search's scorer takes no weights.
        comparison = od.compare(frame, y, models, sample_weight=np.full(300, 0.5))
    assert comparison["bare"]["auc"].value < 0.9 < comparison["search"]["auc"].value
    assert "except by a pipeline" in str(comparison) and "fitted already" in comparison.failures["frozen"]


def test_the_encoding_for_other_libraries_comes_from_training_rows():
    frame, y = mixed(0, 200)

    class Strict(Spy):
        def fit(self, X, y):
            return super().fit(np.asarray(X, float), y)

    Spy.seen.clear()
    comparison = od.compare(frame, y, [Strict()])
    assert len(Spy.seen) == 5 and "one-hot" in str(comparison)
    for (train, _, test), (rows, new) in zip(Spy.seen, FOLDS.split(frame, y), strict=True):
        known = frame["b"].iloc[rows]
        np.testing.assert_allclose(test[:, 1], (frame["b"].iloc[new] - known.mean()) / known.std(ddof=0))
        np.testing.assert_allclose(train[:, :3].mean(axis=0), 0, atol=1e-12)


def test_a_failure_is_a_row_and_the_others_go_on():
    frame, y = mixed(0, 200)
    models = [
        MultinomialNB(alpha=-1),
        make_pipeline(StandardScaler(), GaussianNB()),
        LinearRegression(),
        LinearSVC(),
        "lda",
    ]
    comparison = od.compare(frame, y, models)
    assert {*comparison.scores} == {"LinearSVC", "lda", "class shares"}
    for name, why in {
        "MultinomialNB(alpha=-1)": "alpha",
        "Pipeline": "ValueError",
        "LinearRegression": "neither",
    }.items():
        assert why in comparison.failures[name] and why in str(comparison)
    assert comparison.to_frame()["error"].null_count() == 3


@pytest.mark.parametrize("sizes", [(6, 6, 1), (30, 2), (3, 3)])
def test_a_rare_class_still_gives_numbers(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    comparison = od.compare(np.random.default_rng(0).normal(y)[:, None], y, ["logistic", "auto", GaussianNB()])
    assert not comparison.failures and comparison["auto"]["log_loss"].value < 1.5
    json.dumps(comparison.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, lambda frame: frame.to_dict("list"), lambda frame: frame.values.tolist()]
)
def test_any_kind_of_table_gives_the_same(convert):
    X, y = dense(0, 200, 3)
    frame, models = pd.DataFrame(X, columns=["a", "b", "c"]), ["logistic", GaussianNB()]
    expected, found = (od.compare(rows, y, models).to_frame()["log_loss"] for rows in (frame, convert(frame)))
    np.testing.assert_allclose(found, expected)


def test_a_sparse_matrix_reaches_the_models_that_take_one():
    X, y = dense(0, 200, 3)
    found = od.compare(sparse.csr_array(X), y, ["logistic", LogisticRegression(), "qda"])
    assert found["logistic"]["log_loss"].value == pytest.approx(
        od.compare(X, y, "logistic")["logistic"]["log_loss"].value
    )
    assert list(found.failures) == ["qda"] and "sparse" in found.failures["qda"]


def test_a_number_gets_likelihood_pinball_loss_and_coverage():
    frame, minutes = trips(500)
    comparison = od.compare(frame, minutes, ["kde", LinearRegression()])
    train, test = next(KFold(5, shuffle=True, random_state=0).split(frame))
    rows = od.ConditionalDensity().fit(frame.iloc[train], minutes[train]).predict_distribution(frame.iloc[test])
    pinball = [metrics.mean_pinball_loss(minutes[test], rows.quantile(p), alpha=p) for p in np.arange(1, 10) / 10]
    lower, upper = rows.interval(0.9)
    expected = (
        rows.logpdf(minutes[test]).mean(),
        np.mean(pinball),
        np.mean((lower <= minutes[test]) & (minutes[test] <= upper)),
    )
    found = [comparison["kde"][name].folds[0] for name in ("log_likelihood", "pinball_loss", "coverage")]
    assert found == pytest.approx(expected)
    assert (
        list(comparison.scores) == ["kde", "target alone"]
        and "no distribution" in comparison.failures["LinearRegression"]
    )


LEAKS = {
    "copy": lambda y, random: y,
    "recoding": lambda y, random: np.where(y, "closed", random.choice(["open", "new", "idle"], len(y))),
    "blank unless it happened": lambda y, random: np.where(y, random.normal(size=len(y)), np.nan),
    "usually filled in after": lambda y, random: np.where(y & (np.arange(len(y)) % 12 > 0), "moved", None),
    "amount": lambda y, random: y * random.exponential(size=len(y)),
    "middle band": lambda y, random: np.where(y, 0, random.choice([-5, 5], len(y))) + random.random(len(y)),
}


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize(("n_rows", "rate"), [(60, 0.4), (2_000, 0.05), (60_000, 0.002)])
def test_a_column_that_gives_the_classes_away_is_named(leak, n_rows, rate):
    random = np.random.default_rng(0)
    y = np.sort(random.random(n_rows) < rate).astype(int)
    honest = {
        "strong": random.normal(2 * y),
        "constant": 0 * y,
        "shop": random.integers(n_rows // 2, size=n_rows).astype(str),
    }
    frame = pd.DataFrame(honest | {"after": LEAKS[leak](y, random)}).astype({"shop": "category"})
    comparison = od.compare(frame, y, [])
    assert [each.column for each in comparison.leaks] == ["after"] and "'after' gives the target away" in str(
        comparison
    )


def test_a_column_that_gives_a_number_away_is_named():
    frame, minutes = trips(300)
    assert [leak.column for leak in od.compare(frame.assign(speed=1 / minutes), minutes, []).leaks] == ["speed"]


def test_a_notebook_shows_tables_with_text_escaped():
    X, y = dense(0, 200, 1)
    frame = pd.DataFrame({"<b>x</b>": X[:, 0], "<i>y": y})
    for shown in (od.compare(frame, y, {"<b>": "lda"}), od.LogisticRegression().fit(frame, y).summary()):
        html = shown._repr_html_()
        assert "<table>" in html and "&lt;b&gt;" in html and "<b>" not in html and "<i>" not in html


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": 1}, "folds must be"),
        ({"groups": "regoin"}, "the nearest is 'region'"),
        ({"groups": "region"}, "at least 5 groups"),
        ({"groups": "colour"}, r"column 'colour', row \d+: the group is missing"),
        ({"time": "town"}, "times must be numbers"),
        ({"time": [1, 2]}, "2 values"),
        ({"time": "b", "groups": "town"}, "not by both"),
        ({"models": ["forest"]}, "no model 'forest'"),
        ({"models": [GaussianNB]}, "a name or an estimator"),
        ({"cost": [[1, 2, 3]]}, "cost has shape"),
        ({"task": "ranking"}, "task must be"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(od.InputError, match=message):
        od.compare(*mixed(0, 100), **settings)


def test_the_command_prints_what_python_finds(oddsmith):
    frame = payments(3_000, seed=0)
    frame.write_csv("past.csv")
    options = "--model", "logistic C=1", "--model", "lda,gaussianNB", "--miss-cost", "amount", "--review-cost", 5
    found = json.loads(oddsmith("compare", "past.csv", "--target", "fraud", "--time", "date", *options, "--json")[0])
    cost = np.zeros((3_000, 2, 2))
    cost[:, 0, 1], cost[:, 1] = frame["amount"], 5
    models = {"logistic C=1": od.LogisticRegression(C=1), "lda": "lda", "gaussianNB": GaussianNB()}
    expected = od.compare(frame.drop("fraud"), frame["fraud"], models, time="date", cost=cost)
    assert found["best"] == expected.best and found["target"] == "fraud" and "payment_id" in found["notes"][0]
    for row in found["models"]:
        assert row["log_loss_se"] == pytest.approx(expected[row["model"]]["log_loss"].standard_error)
        assert row["expected_cost"] == pytest.approx(expected[row["model"]]["expected_cost"].value)


def test_a_models_chatter_stays_out_of_the_json(oddsmith):
    payments(500, seed=0).write_csv("past.csv")
    models = (
        "--model",
        "LinearSVC verbose=1",
        "--model",
        "GradientBoosting verbose=1 n_estimators=2",
        "--model",
        "MultinomialNB",
    )
    found = json.loads(oddsmith("compare", "past.csv", "--target", "abroad", *models, "--folds", 2, "--json")[0])
    assert [row["error"] for row in found["models"]] == [None] * 4


def test_the_command_takes_groups_numbers_and_blank_targets(oddsmith):
    frame, minutes = trips(200)
    frame.assign(driver=np.arange(200) // 4, minutes=np.append(np.nan, minutes[1:])).to_csv("trips.csv", index=False)
    out, _ = oddsmith("compare", "trips.csv", "--target", "minutes", "--group", "driver", "--model", "kde")
    assert all(text in out for text in ("199 used, 1 skipped", "50 groups in driver", "Pinball loss", "target alone"))
    for words, message in {
        ("--model", "qda"): "takes kde or mixture",
        ("--task", "classification", "--model", "RandomForrest"): "the nearest is RandomForestClassifier",
        ("--group", "minutes"): "one role",
        ("--time", "hour"): "trips.csv: column 'hour', row",
        ("--base-rate", 0.1): "is for classes",
    }.items():
        assert message in oddsmith("compare", "trips.csv", "--target", "minutes", *words, fails=True)
