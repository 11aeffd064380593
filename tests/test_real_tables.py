"""Public tables, as published. These tests are skipped where the tables are absent."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold, cross_val_score

import oddsmith as od
from benchmarks import datasets
from benchmarks.pipeline import pipeline

BLENDED_ELSEWHERE = ["card_fraud", "sales_fraud", "german_credit", "titanic", "penguins"]  # in test_auto.py
LOGISTIC = ["--model", "logistic"]


@pytest.mark.parametrize(("name", "target"), datasets.TARGETS.items())
def test_fit_and_predict_need_only_a_target(oddsmith, tables, name, target):
    path = tables / f"{name}.csv"
    assert oddsmith("fit", path, "--target", target, "-o", "m.odds", *LOGISTIC * (name in BLENDED_ELSEWHERE))[1] == ""
    oddsmith("predict", "m.odds", path, "--strict", "-o", "scored.csv")
    original, scored = (pl.read_csv(file, infer_schema=False) for file in (path, "scored.csv"))
    original = original.filter(pl.col(target).is_not_null())  # One file ends in a blank line.
    assert scored[original.columns].equals(original)
    labels = original[target].str.strip_chars()
    own = [float(scored[row, f"p_{label}"]) for row, label in enumerate(labels)]
    shares = labels.value_counts(normalize=True)["proportion"].to_numpy()
    assert -np.log(own).mean() < -0.95 * shares @ np.log(shares)


@pytest.mark.parametrize("name", ["card_fraud", "german_credit", "titanic", "penguins", "mammography"])
@pytest.mark.filterwarnings("ignore")
def test_the_default_is_as_good_as_cross_validation(tables, name):
    """The quicker tables. The benchmarks compare all of them."""
    X, y = datasets.table(name)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    peer = pipeline(LogisticRegressionCV(scoring="neg_log_loss", solver="newton-cholesky"))
    ours, theirs = (
        -cross_val_score(model, X, y, cv=folds, scoring="neg_log_loss").mean()
        for model in (od.LogisticRegression(), peer)
    )
    assert ours < 1.01 * theirs


def test_blank_cells_and_an_id(oddsmith, tables):
    out, _ = oddsmith("fit", tables / "telco_churn.csv", "--target", "Churn", *LOGISTIC)
    assert re.search("TotalCharges +number +11 missing", out) and re.search("customerID +id +left out", out)
    frame = pd.read_csv(tables / "telco_churn.csv")
    with pytest.warns(od.LeftOutWarning, match="customerID"):
        model = od.LogisticRegression().fit(frame.drop(columns="Churn"), frame["Churn"])
    assert "TotalCharges is missing" in model.coef_names_


def test_next_months_file(oddsmith, tables):
    frame = pl.read_csv(tables / "telco_churn.csv", infer_schema=False)
    frame[:5_000].write_csv("past.csv")
    oddsmith("fit", "past.csv", "--target", "Churn", *LOGISTIC, "-o", "m.odds")

    def score(*changes):
        frame[5_000:].with_columns(*changes).write_csv("new.csv")
        out, err = oddsmith("predict", "m.odds", "new.csv")
        return pl.read_csv(out.encode())["p_Yes"].to_list(), err

    assert score(pl.col("Contract", "Partner").str.to_lowercase()) == (score()[0], "")
    assert "'tenure': blank in 2,043 of 2,043 rows" in score(pl.lit(None).alias("tenure"))[1]
    cents = score(pl.col("MonthlyCharges").cast(float) * 100)[1]
    assert re.search("'MonthlyCharges': far outside .* in 2,043 of 2,043 rows", cents)


def test_markers_and_padding(oddsmith, tables):
    out, _ = oddsmith("fit", tables / "adult.csv", "--target", "income", *LOGISTIC)
    assert re.search("workclass +category +8 levels; 1,836 missing", out) and re.search("Event +>50K", out)


def test_thousands_of_levels_and_missing_costs(oddsmith, tables):
    path = tables / "sales_fraud.csv"
    out, _ = oddsmith("fit", path, "--target", "Insp", "-o", "m.odds", *LOGISTIC)
    assert re.search("ID +category +2,842 levels", out)
    _, err = oddsmith("decide", "m.odds", path, "--miss-cost", "Val", "--review-cost", 50, "-o", "queue.parquet")
    assert "missing in 49 rows" in err
    assert set(pl.read_parquet("queue.parquet").filter(pl.col("Val").is_null())["action"]) == {"review"}


def test_undersampling_needs_the_base_rate(oddsmith, tables):
    path = tables / "card_fraud.csv"

    def true_cost(*options):
        oddsmith("fit", path, "--target", "Class", "--ignore", "Time", *LOGISTIC, "-o", "m.odds", *options)
        oddsmith("decide", "m.odds", path, "--miss-cost", "Amount", "--review-cost", 5, "-o", "queue.csv")
        queue = pd.read_csv("queue.csv")
        loss, stands_for = queue["Amount"] * queue["Class"], np.where(queue["Class"], 1, 284_315 / 4_920)
        return stands_for @ np.where(queue["action"] == "review", 5, loss) / loss.sum()

    assert true_cost("--base-rate", 0.00173) < 0.5
    assert true_cost() > 1


@pytest.mark.parametrize("name", datasets.TARGETS)
def test_gaussian_classifiers_beat_the_class_shares(tables, name):
    X, y = datasets.table(name)
    shares, folds = np.unique(y, return_counts=True)[1] / len(y), StratifiedKFold(5, shuffle=True, random_state=0)
    for model in (od.QDA(), od.LDA(), od.NaiveBayes()):
        scores = cross_val_score(model, X, y, cv=folds, scoring="neg_log_loss", error_score="raise")
        assert -scores.mean() < -0.95 * shares @ np.log(shares)
