import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddsmith as od
from oddsmith.data.synthetic import payments

COSTS = ("--miss-cost", "amount", "--review-cost", 5)
LOGISTIC = ("--model", "logistic")  # quicker than the default, for tests that are not of the model


@pytest.fixture
def past(fit_once):
    """Writes past.csv and fits m.odds to it."""
    frame = payments(4_000, seed=0)
    frame.write_csv("past.csv")
    fit_once("--target", "fraud")
    return frame


def test_fit_says_what_it_assumed(oddsmith, past):
    row = pl.int_range(pl.len())
    label = pl.when(row >= 3).then(pl.col("fraud").replace_strict({0: "ok", 1: "[bold]bad"}))
    past.with_columns(fraud=label, w=(row % 1_000 != 999).cast(int)).write_csv("past.csv")
    out, err = oddsmith(
        "fit", "past.csv", "--target", "fraud", "--weight", "w", "--ignore", "abroad,channel", *LOGISTIC
    )
    assert err == ""
    assert "3,993 used, 7 skipped (3 with no label, 4 with zero weight)" in out
    lines = [
        r"Event +\[bold\]bad \(the rarer",
        "payment_id +id +left out",
        "date +date",
        "merchant +category +5 levels",
    ]
    for line in [*lines, "km_from_home +number .* missing", "channel +ignored", "Saved +no"]:
        assert re.search(line, out)


def test_the_command_fits_what_python_fits(oddsmith, past):
    frame = past.drop("payment_id").with_columns(w=1 + pl.col("card_age_months") % 3)
    frame.write_parquet("past.parquet")
    oddsmith("fit", "past.parquet", "--target", "fraud", "--weight", "w", "--base-rate", 0.002, "-o", "m.odds")
    expected = od.AutoClassifier(base_rate=0.002).fit(frame.drop("fraud", "w"), frame["fraud"], frame["w"])
    scored = pl.read_csv(io.StringIO(oddsmith("predict", "m.odds", "past.csv")[0]))
    assert scored.columns == [*past.columns, "p_0", "p_1", "prediction"]
    np.testing.assert_allclose(scored["p_0", "p_1"].to_numpy(), expected.predict_proba(frame), rtol=1e-9)
    assert (scored["prediction"].to_numpy() == expected.predict(frame)).all()


def test_decide_reviews_where_that_saves_money(oddsmith, past):
    _, err = oddsmith("decide", "m.odds", "past.csv", *COSTS, "-o", "queue.parquet")
    queue = pl.read_parquet("queue.parquet")
    saving = od.load("m.odds").predict_proba(past)[:, 1] * past["amount"].to_numpy() - 5
    assert queue.columns[-2:] == ["action", "expected_saving"]
    assert queue["amount"].equals(past["amount"])
    np.testing.assert_allclose(queue["expected_saving"], saving, atol=1e-9)
    assert queue["action"].to_list() == np.where(saving > 0, "review", "pass").tolist()
    assert f"Review {(saving > 0).sum()} of 4,000" in err


def test_a_missing_cost_is_reviewed_and_reported(oddsmith, past):
    past[:4].with_columns(amount=pl.Series(["1", None, "NA", "1"])).write_csv("new.csv")
    out, err = oddsmith("decide", "m.odds", "new.csv", *COSTS)
    queue = pl.read_csv(io.StringIO(out))
    assert queue["action"].to_list() == ["pass", "review", "review", "pass"]
    assert queue["expected_saving"].null_count() == 2
    assert "'amount' is missing in 2 rows, first in row 2" in err


def test_a_base_rate_can_be_given_when_scoring(oddsmith, past):
    oddsmith("fit", "past.csv", "--target", "fraud", "--base-rate", 0.001, "-o", "rare.odds")
    expected = oddsmith("decide", "rare.odds", "past.csv", *COSTS)
    assert oddsmith("decide", "m.odds", "past.csv", *COSTS, "--base-rate", 0.001) == expected


def test_many_classes_need_an_event_to_decide(oddsmith, past):
    oddsmith("fit", "past.csv", "--target", "channel", *LOGISTIC, "-o", "m.odds")
    assert "--positive" in oddsmith("decide", "m.odds", "past.csv", *COSTS, fails=True)
    queue = pl.read_csv(io.StringIO(oddsmith("decide", "m.odds", "past.csv", *COSTS, "--positive", "online")[0]))
    np.testing.assert_allclose(queue["expected_saving"], queue["p_online"] * queue["amount"] - 5)


def test_a_tie_between_classes_is_not_settled_by_a_guess(oddsmith):
    Path("a.csv").write_text("x,y\n1,fraud\n2,OK\n3,Fraud \n4,OK\n")
    assert "--positive" in oddsmith("fit", "a.csv", "--target", "y", "--base-rate", 0.01, fails=True)
    out, _ = oddsmith("fit", "a.csv", "--target", "y", "--base-rate", 0.01, "--positive", "fraud")
    assert "Fraud (2 rows, 50%), OK (2 rows, 50%)" in out


def test_options_overrule_a_columns_look(oddsmith, past):
    past.with_row_index("day").write_csv("past.csv")
    out, _ = oddsmith(
        "fit", "past.csv", "--target", "fraud", "--categorical", "card_age_months", "--numeric", "day", *LOGISTIC
    )
    assert re.search("card_age_months +category +119 levels", out) and re.search("day +number", out)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_odd_headers_survive(oddsmith, past, output):
    frame = past.to_pandas().sample(frac=1, random_state=0).assign(is_duplicated_a=0, is_duplicated_b=1, column_0=2)
    frame.assign(**{"^x$": 3, "*": 4}).to_csv("past.csv")
    assert re.search(
        r"\n +id +left out", oddsmith("fit", "past.csv", "--target", "fraud", *LOGISTIC, "-o", "m.odds")[0]
    )
    oddsmith("predict", "m.odds", "past.csv", "-o", output)
    assert od.scan(output).columns[:-3] == ["", *frame.columns, "^x$", "*"]


def test_whole_measurements_are_not_taken_for_classes(oddsmith, past):
    past[:150].write_csv("few.csv")
    assert "continuous target" in oddsmith("fit", "few.csv", "--target", "card_age_months")[0]
    assert "blend" in oddsmith("fit", "few.csv", "--target", "card_age_months", "--categorical", "card_age_months")[0]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit past.csv", "--target"),
        ("fit absent.csv --target fraud", "absent.csv: No such file"),
        ("fit past.csv --target fraud --model forest", "forest"),
        ("fit absent.csv --target fraud --model logistic --set l1_raito=1", "nearest is 'l1_ratio'$"),
        ("fit absent.csv --target fraud --set bandwith=1", "If the target is a number: .* nearest is 'bandwidth'"),
        ("compare absent.csv --target fraud --model logistik", "nearest is logistic"),
        ("fit past.csv --target fraud --ignore amont", "nearest is 'amount'"),
        ("fit past.csv --target fraud --ignore fraud", "one role"),
        ("fit past.csv --target fraud --positive 2", "the classes are 0, 1"),
        ("fit past.csv --target fraud --base-rate 17", "between 0 and 1"),
        ("fit past.csv --target fraud --weight km_from_home", "'km_from_home', row .* missing"),
        ("fit past.csv --target fraud --weight merchant", "'merchant', row 1"),
        ("fit past.csv --target fraud -o past.csv", "is an input"),
        ("predict past.csv m.odds", "past.csv is damaged, or is not an oddsmith model"),
        ("predict m.odds past.csv --positive 2", "no class"),
        ("predict m.odds past.csv -o ./past.csv", "is an input"),
        ("predict m.odds past.csv -o nowhere/out.csv", "no folder"),
        ("predict m.odds past.csv -o out.xlsx", r"\.csv or \.tsv"),
        ("decide m.odds past.csv --miss-cost amont --review-cost 5", "nearest is 'amount'"),
        ("decide m.odds past.csv --miss-cost amount --review-cost nan", "finite number"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(oddsmith, past, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert re.search(message, oddsmith(*command.split(), fails=True))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_saves_money_and_keeps_earlier_files(oddsmith):
    Path("mine").mkdir()
    Path("mine/past.csv").write_text("precious")
    said = oddsmith("demo", "mine")[1]
    ours, *others = (int(cost.replace(",", "")) for cost in re.findall(r"  [\d,]+ +([\d,]+) +[\d,]+ to ", said))
    assert len(others) == 3 and ours < min(others[0] / 2, others[1] / 2, others[2])
    assert f"{ours:,}" in Path("mine/run-2/report.html").read_text(encoding="utf-8")
    assert Path("mine/past.csv").read_text() == "precious"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "oddsmith", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage" in result.stdout
    assert not re.search(r"\| +(numpy|numba|sklearn|polars)$", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("qda", od.QDA()),
        ("lda", od.LDA()),
        ("naive-bayes", od.NaiveBayes()),
        ("kde", od.BayesClassifier()),
        ("mixture", od.BayesClassifier(od.GaussianMixture())),
    ],
)
def test_generative_models_are_the_librarys(oddsmith, name, model):
    frame = payments(800, seed=0).select("amount", "km_from_home", "channel", "abroad", "fraud")
    frame.write_csv("past.csv")
    out, err = oddsmith("fit", "past.csv", "--target", "fraud", "--model", name, "-o", "m.odds")
    assert err == "" and "calibrated" in out and re.search("km_from_home +number .*missing, taken as no evidence", out)
    oddsmith("decide", "m.odds", "past.csv", *COSTS, "--base-rate", 0.2, "-o", "queue.csv")
    expected = model.fit(frame.drop("fraud"), frame["fraud"]).set_priors([0.8, 0.2]).predict_proba(frame)[:, 1]
    np.testing.assert_allclose(pl.read_csv("queue.csv")["p_1"], expected, rtol=1e-9)


def test_fit_plots_two_columns_or_writes_nothing(oddsmith, past):
    words = ("fit", "past.csv", "--target", "fraud", "--model", "qda", "-o", "q.odds", "--plot", "q.png")
    assert "two columns, not 7" in oddsmith(*words, fails=True)
    assert not Path("q.odds").exists() and not Path("q.png").exists()
    oddsmith(*words, "--ignore", "date,merchant,channel,card_age_months,abroad")
    assert Path("q.png").read_bytes().startswith(b"\x89PNG") and Path("q.odds").exists()
