"""`fit`'s functions and `--set`, `explain`, and `--reasons`."""

import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddsmith as od
from oddsmith.data.synthetic import payments

FIT = ("fit", "past.csv", "--target", "fraud", "--model", "logistic", "-o", "m.odds")


@pytest.fixture
def past(oddsmith):
    frame = payments(4_000, seed=0)
    frame.write_csv("past.csv")
    return frame


@pytest.mark.parametrize(
    ("name", "function"), [("polynomial", od.Polynomial()), ("spline", od.Spline()), ("mlp", od.MLP())]
)
def test_fit_and_explain_each_function(oddsmith, past, name, function):
    out, err = oddsmith(*FIT, "--model", name)
    assert not err and name.replace("mlp", "neural network") in out
    expected = od.LogisticRegression(function).fit(past.drop("payment_id", "fraud"), past["fraud"])
    scored = pl.read_csv(io.StringIO(oddsmith("predict", "m.odds", "past.csv")[0]))
    np.testing.assert_allclose(scored["p_1"], expected.predict_proba(past)[:, 1], rtol=1e-9)
    out, _ = oddsmith("explain", "m.odds", "--plot", "effects.png", "--level", 0.9)
    assert out.startswith(str(expected.summary(0.9))) and Path("effects.png").read_bytes().startswith(b"\x89PNG")
    for column in past.drop("payment_id", "fraud").columns:
        assert re.search(rf"^  {column} .*[+-]\d\.\d\d", out, re.MULTILINE)


@pytest.mark.parametrize(
    ("model", "settings", "expected", "said"),
    [
        ("logistic", ["C=inf"], {"C": np.inf}, "by maximum likelihood"),
        ("logistic", ["c = 0.1", "l1-ratio=1"], {"C": 0.1, "l1_ratio": 1}, r"C = 0.1, keeping \d+ of"),
        ("logistic", ["firth=TRUE"], {"firth": True}, "Firth"),
        (
            "logistic",
            ["step=1", "optimizer=gradient-descent", "optimizer.max_steps=5"],
            {"optimizer__step": 1},
            "step limit",
        ),
        ("polynomial", ["degree=3"], {"function__degree": 3}, "degree 3"),
        ("spline", ["interactions=amount*merchant,abroad*date"], {}, r"amount \* merchant, date \* abroad"),
        ("mlp", ["hidden=8,4", "function__activation=tanh"], {"function__hidden": [8, 4]}, "neural network"),
        ("qda", ["shrinkage=0.5", "calibrate=false"], {"shrinkage": 0.5}, "not calibrated"),
        ("kde", ["bandwidth=scott"], {"density__bandwidth": "scott"}, "KDE for each class;"),
        ("kde", ["density=gaussian"], {}, "a Gaussian for each class"),
        ("mixture", ["n_components=2"], {"density__n_components": 2}, "2 for 0, 2 for 1"),
    ],
)
def test_set_reaches_any_parameter(oddsmith, past, model, settings, expected, said):
    out, _ = oddsmith(*FIT, "--model", model, *(word for setting in settings for word in ("--set", setting)))
    assert re.search(said, out) and expected.items() <= od.load("m.odds").get_params().items()
    assert oddsmith("explain", "m.odds")[0].startswith("Model ")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "C"], "takes name=value"),
        (["--set", "l1_raito=1"], "the nearest is 'l1_ratio'"),
        (["--set", "degree=2"], "no such parameter"),
        (["--set", "C=-1"], "C must be"),
        (["--set", "optimizer=sgd"], "takes one of 'newton'"),
        (["--set", "base_rate=0.1"], "use --base-rate"),
        (
            ["--model", "mlp", "--set", "optimizer=adam", "--set", "patience=3"],
            "function.patience or optimizer.patience",
        ),
        (["--model", "polynomial", "--set", "degree=30"], "terms, which is past the limit"),
        (["--set", "optimizer=adam", "--set", "step=1e30"], "is too large"),
    ],
)
def test_a_wrong_setting_is_one_line_and_no_file(oddsmith, past, words, message):
    assert message in oddsmith(*FIT, *words, fails=True) and not Path("m.odds").exists()


@pytest.mark.parametrize("model", ["qda", "lda", "naive-bayes", "kde", "mixture"])
def test_explain_shows_what_a_generative_model_holds(oddsmith, past, model):
    oddsmith(*FIT, "--model", model, "--ignore", "km_from_home,card_age_months")
    out, _ = oddsmith("explain", "m.odds")
    assert (
        f"prior {past['fraud'].mean():.4g}" in out and re.search(r"merchant +\w+ \d+\.?\d*%", out) and "2024-01-" in out
    )
    assert "--plot draws an auto or logistic model's effects" in oddsmith(
        "explain", "m.odds", "--plot", "p.png", fails=True
    )


@pytest.mark.parametrize(
    "density",
    [od.KDE(), od.Histogram(), od.Empirical(), od.Gaussian(), od.GaussianMixture(2), od.Independent()],
    ids=repr,
)
def test_explain_shows_what_a_density_holds(oddsmith, past, density):
    columns = ["amount", "merchant" if isinstance(density, od.Empirical | od.Independent) else "card_age_months"]
    od.save(density.fit(past[columns]), "d.odds")
    out, _ = oddsmith("explain", "d.odds")
    assert "4,000 used" in out and all(re.search(rf"{name} +\S.*\d", out) for name in columns)


@pytest.mark.parametrize("command", [("predict",), ("decide", "--miss-cost", "amount", "--review-cost", 5)])
def test_reasons_are_the_models_largest_contributions(oddsmith, past, command):
    past.rename({"amount": "=amount"}).with_columns(amount=pl.lit(50)).write_csv("past.csv")
    oddsmith(*FIT, "--model", "spline")
    table = pl.read_csv(io.StringIO(oddsmith(command[0], "m.odds", "past.csv", *command[1:], "--reasons", 3)[0]))
    names, amounts = od.load("m.odds").reasons(pl.read_csv("past.csv")).top(3)
    assert table.columns[-6:] == [f"reason_{rank}{end}" for rank in (1, 2, 3) for end in ("", "_log_odds")]
    assert (
        table["reason_1"].to_list() == [name.replace("=", "'=") for name in names[:, 0]]
        and "'=amount" in table["reason_1"]
    )
    np.testing.assert_allclose(table["reason_3_log_odds"], amounts[:, 2])
    turned, _ = oddsmith(command[0], "m.odds", "past.csv", *command[1:], "--reasons", 99, "--positive", 0)
    turned = pl.read_csv(io.StringIO(turned))
    np.testing.assert_allclose(turned["reason_3_log_odds"], -amounts[:, 2])
    assert turned["reason_8"].is_null().all() and "reason_9" not in turned  # The constant column is no reason.


def test_reasons_of_several_classes_and_of_models_without_any(oddsmith, past):
    oddsmith("fit", "past.csv", "--target", "channel", "-o", "m.odds")
    oddsmith("predict", "m.odds", "past.csv", "--reasons", 1, "-o", "out.parquet")
    model = od.load("m.odds")
    parts, best = model.reasons(past).contributions[0], model.predict_proba(past)[0].argmax()
    lead = parts[best] - np.delete(parts, best, axis=0).mean(axis=0)
    assert pl.read_parquet("out.parquet")["reason_1_log_odds"][0] == pytest.approx(lead[np.abs(lead).argmax()])
    oddsmith(*FIT, "--model", "lda")
    assert "--reasons needs an auto, logistic" in oddsmith("predict", "m.odds", "past.csv", "--reasons", 1, fails=True)


def test_a_files_text_cannot_command_the_terminal_or_the_plot(oddsmith, past):
    past.with_columns(merchant=pl.col("merchant") + "\x1b[2J$\\frac{$").rename({"amount": "$\\oops$"}).write_csv(
        "past.csv"
    )
    oddsmith(*FIT)
    assert "\x1b" not in oddsmith("explain", "m.odds", "--plot", "effects.svg")[0]


def test_explain_writes_every_coefficient(oddsmith, past):
    oddsmith(*FIT)
    oddsmith("explain", "m.odds", "-o", "terms.parquet")
    assert pl.read_parquet("terms.parquet").equals(od.load("m.odds").summary().to_frame())
    oddsmith(*FIT, "--model", "lda")
    assert "has none" in oddsmith("explain", "m.odds", "-o", "terms.csv", fails=True)


@pytest.mark.parametrize("value", ["true", "1e-320", "9" * 401])
def test_an_unusable_variance_is_refused(oddsmith, past, value):
    assert "C must be" in oddsmith(*FIT, "--set", f"C={value}", fails=True)
