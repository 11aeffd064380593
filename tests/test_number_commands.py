"""The commands on a numeric target, and on one typed row."""

import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import trips

import oddsmith as od

ROW = ("km=4", "hour=9", "noise=0", "mode=bus")


@pytest.fixture
def past(fit_once):
    X, y = trips(600)
    frame = pl.from_pandas(X.assign(minutes=np.rint(y).astype(int), late=y > 40))
    frame.write_csv("past.csv")
    fit_once("--target", "minutes", "--ignore", "late")
    return frame


def table(output):
    return pl.read_csv(io.StringIO(output[0]))


def test_fit_says_what_it_saw(oddsmith, past):
    past.with_columns(minutes=pl.when(pl.int_range(600) > 2).then("minutes")).write_csv("gaps.csv")
    out = oddsmith("fit", "gaps.csv", "--target", "minutes", "--use", "km,mode", "--use", "noise", "--lower", 0)[0]
    for fact in (
        "597 used, 3 skipped",
        "continuous target",
        "whole numbers; at least 0",
        "noise .* dropped",
        "hour, late +ignored",
    ):
        assert re.search(fact, out)
    assert re.search("km +in the trend", oddsmith("explain", "m.odds")[0])
    assert "mixture of" in oddsmith("fit", "past.csv", "--target", "km", "--model", "mixture")[0]
    assert "bandwidth 0.5" in oddsmith("fit", "past.csv", "--target", "km", "--set", "bandwidth=0.5")[0]


def test_the_task_can_be_overridden(oddsmith, past):
    past.with_columns(stars=pl.col("minutes") // 30, halves=pl.col("minutes") // 40 / 2).write_csv("rated.csv")

    def fit(target, *options):
        return oddsmith("fit", "rated.csv", "--target", target, "--use", "noise", *options)[0]

    assert "--task regression" in fit("stars") and "blend" in fit("stars")
    assert "conditional density" in fit("stars", "--task", "regression")
    assert "conditional density" in fit("halves")
    assert "blend" in fit("halves", "--task", "classification")


def test_a_stray_word_does_not_turn_a_number_into_classes(oddsmith, past):
    cells = pl.when(pl.int_range(600) == 9).then(pl.lit("tbc")).otherwise(pl.col("km").cast(pl.String))
    past.with_columns(km=cells).write_csv("stray.csv")
    assert "column 'km', row 10: 'tbc'" in oddsmith("fit", "stray.csv", "--target", "km", fails=True)


def test_predict_adds_the_models_answers(oddsmith, past):
    options = ("--quantile", "0.1,90%", "--interval", 0.8, "--below", 30, "--above", 30, "--above", -2.5)
    scored = table(oddsmith("predict", "m.odds", "past.csv", *options))
    rows = od.load("m.odds").predict_distribution(past)
    expected = {"mean": rows.mean(), "median": rows.median(), "mode_2": rows.mode()}
    expected |= dict(
        zip(["q_0.1", "q_0.9", "lower_0.8", "upper_0.8"], rows.quantile([0.1, 0.9, 0.1, 0.9]).T, strict=True)
    )
    expected |= {"p_below_30": rows.cdf(29), "p_above_30": 1 - rows.cdf(30), "p_above_-2.5": rows.sf(-3)}
    assert scored.columns == [*past.columns, *expected] and scored["median"].dtype == pl.Int64
    assert_allclose(scored.select(*expected).to_numpy().T, list(expected.values()), atol=1e-12)


def test_decide_chooses_amounts_and_keeps_rows_with_no_cost(oddsmith, past):
    output = oddsmith("decide", "m.odds", "past.csv", "--over-cost", 2, "--under-cost", "hour")
    known = past["hour"].is_not_null()
    expected = od.decide(
        od.load("m.odds").predict_distribution(past.filter(known)), over_cost=2, under_cost=past["hour"].drop_nulls()
    )
    assert_allclose(table(output).filter(known).select("action", "expected_cost").to_numpy().T, expected[:2])
    assert_array_equal(table(output)["action"].is_not_null(), known)
    assert f"missing in {(~known).sum()} rows" in output[1]


@pytest.mark.parametrize(
    "command",
    [("predict", "m.odds"), ("predict", "c.odds"), ("decide", "c.odds", "--miss-cost", "km", "--review-cost", 1)],
)
def test_a_typed_row_is_a_file_of_one_row(oddsmith, past, command):
    oddsmith("fit", "past.csv", "--target", "late", "--ignore", "minutes", "-o", "c.odds")
    Path("km=4.csv").write_text("km,hour,noise,mode\n4,,-1e-3,Bus\n")
    assert oddsmith(*command, "KM=4", "hour=", "noise=-1e-3", "mode=Bus")[0] == oddsmith(*command, "km=4.csv")[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("predict", "m.odds", "km=4", "hour=9"), "also needs 'mode'"),
        (("predict", "m.odds", ",".join(ROW)), "a word of its own"),
        (("fit", "past.csv", "--target", "km", "--set", "bounds=0,99", "--lower", 0), "not both"),
        (("predict", "m.odds", *ROW, "kms=3"), "nearest is 'km'"),
        (("predict", "m.odds", *ROW, "km=3"), "given twice"),
        (("predict", "m.odds", "km=far", *ROW[1:]), "'far' is not a number"),
        (("predict", "m.odds", "past.csv", "km=4"), "one file, or one row"),
        (("predict", "m.odds", *ROW, "--quantile", 90), "between 0 and 1"),
        (("predict", "m.odds", *ROW, "--below", "1,5"), "one plain number"),
        (("predict", "m.odds", *ROW, "--reasons", 2), "--reasons is for a model of classes"),
        (("decide", "m.odds", *ROW, "--over-cost", 1), "needs both --over-cost and --under-cost"),
        (("decide", "m.odds", *ROW, "--miss-cost", 1, "--review-cost", 1), "--miss-cost is for a model of classes"),
        (("decide", "m.odds", *ROW, "--over-cost", 0, "--under-cost", 1), "row 1: one cost is nothing"),
        (("fit", "past.csv", "--target", "km", "--model", "qda"), "look like measurements"),
        (("fit", "past.csv", "--target", "km", "--model", "qda", "--task", "regression"), "kde or mixture"),
        (("fit", "past.csv", "--target", "km", "--base-rate", 0.1), "--base-rate is for classes"),
        (("fit", "past.csv", "--target", "late", "--lower", 0), "--lower is for a number"),
        (("fit", "past.csv", "--target", "km", "--upper", 3), r"column 'km', row \d+: .* outside the bounds"),
        (("fit", "past.csv", "--target", "mode", "--task", "regression"), "is not a number"),
        (("fit", "past.csv", "--target", "km", "--use", "hours"), "nearest is 'hour'"),
        (("fit", "past.csv", "--target", "km", "--use", "km,hour"), "one role"),
    ],
)
def test_mistakes_get_one_line(oddsmith, past, words, message):
    assert re.search(message, oddsmith(*words, fails=True))


@pytest.mark.parametrize("model", [od.ConditionalDensity(), od.LogisticRegression(), od.QDA()], ids=str)
def test_a_typed_row_is_matched_by_name_if_the_model_has_no_names(oddsmith, model):
    X = np.random.default_rng(0).normal(size=(200, 2))
    od.save(model.fit(X, (X @ [3, -1] + np.sin(9 * X[:, 0]) > 0).astype(int)), "m.odds")
    expected = model.predict_proba([[1, -2]])[0, 1] if hasattr(model, "classes_") else model.predict([[1, -2]])[0]
    costs = (
        ("--miss-cost", "c", "--review-cost", 1)
        if hasattr(model, "classes_")
        else ("--over-cost", "c", "--under-cost", 1)
    )
    scored = table(oddsmith("decide", "m.odds", "c=3", "x1=-2", "x0=1", *costs))
    assert_allclose(scored["p_1" if hasattr(model, "classes_") else "mean"], expected)


def test_a_misspelt_level_is_pointed_out(oddsmith, past):
    assert (
        "training never had, in 1 of 1 row: 'buss' (the nearest is 'bus')"
        in oddsmith("predict", "m.odds", *ROW[:3], "mode=buss")[1]
    )


def test_a_float32_target_is_as_it_was_typed(oddsmith, past):
    tenths = past.select("km", y=(pl.col("minutes") // 10).clip(1, 7) / 10).with_columns(pl.col("y").round(1))
    outputs = []
    for kind in (pl.Float64, pl.Float32):
        tenths.cast({"y": kind}).write_parquet("tenths.parquet")
        oddsmith("fit", "tenths.parquet", "--target", "y", "--lower", 0.1, "--upper", 0.7, "-o", "t.odds")
        outputs.append(oddsmith("predict", "t.odds", "km=6", "--above", 0.3, "--below", 0.3))
    assert outputs[0] == outputs[1]


def test_rows_with_no_weight_do_not_decide_the_task(oddsmith, past):
    junk = pl.int_range(600) < 40
    past.select("km", y=pl.when(junk).then("km").otherwise(pl.col("late").cast(int)), w=(~junk).cast(int)).write_csv(
        "junk.csv"
    )
    assert "logistic" in oddsmith("fit", "junk.csv", "--target", "y", "--weight", "w")[0]
