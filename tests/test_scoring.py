"""Next month's file: what differs from training is named, and the output is safe."""

import csv
import gzip
import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from saving import as_csv

import oddsmith as od
from oddsmith.cli.app import run
from oddsmith.data.synthetic import payments

PAST, NEW = payments(3_000, seed=1), payments(600, seed=2, start="2024-01-31")
ROW = pl.int_range(pl.len())


@pytest.fixture
def predict(oddsmith, fit_once):
    """Fits m.odds, and gives what scores a frame with it."""
    PAST.write_csv("past.csv")
    fit_once("--target", "fraud", "--model", "logistic")

    def score(frame, *options, **how):
        frame.write_csv("new.csv")
        return oddsmith("predict", "m.odds", "new.csv", *options, **how)

    return score


def test_an_ordinary_month_passes_strictly(predict):
    expected, err = predict(NEW, "--strict")
    assert err == ""
    other = NEW.with_columns(pl.col("merchant").str.to_uppercase()).rename(str.title).select(pl.all().reverse())
    out, err = predict(other[::-1, ::-1], "--strict")
    assert err == "" and pl.read_csv(out.encode())["p_1"].equals(pl.read_csv(expected.encode())["p_1"])


def changed(name, rows, value):
    return NEW.with_columns(pl.when(rows).then(value).otherwise(name).alias(name))


@pytest.mark.parametrize(
    ("frame", "column", "words"),
    [
        (
            changed("merchant", ROW % 100 == 7, pl.lit("travle")),
            "merchant",
            r"1 level .* 6 of 600 rows: 'travle' \(the nearest is 'travel'\); first in row 8",
        ),
        (changed("card_age_months", True, 0), "card_age_months", "zero in 600 of 600 rows, against 0% in training"),
        (changed("amount", True, None), "amount", "blank in 600 of 600 rows, and never in training"),
        (changed("channel", ROW == 5, pl.lit("N/A")), "channel", "blank in 1 of 600 rows"),
        (changed("km_from_home", ROW >= 0, None), "km_from_home", r"blank in 600 of 600 rows, against \d\.\d+% in"),
        (
            changed("card_age_months", ROW < 3, -999),
            "card_age_months",
            "range of 1 to 119 in 3 of 600 rows, as far as -999",
        ),
        (
            changed("date", ROW == 0, pl.date(1970, 1, 1)),
            "date",
            "far outside .* in 1 of 600 rows, as far as 1970-01-01",
        ),
        (
            changed("amount", True, pl.col("amount") * 100),
            "amount",
            r"high in [56]\d\d of 600 rows.*about (80|90|100) times",
        ),
        (
            changed("amount", True, pl.col("amount") / 100),
            "amount",
            r"low in \d+ of 600 rows.*about (80|90|100) times lower",
        ),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_difference_is_counted_and_strict_makes_it_an_error(predict, capfd, frame, column, words):
    out, err = predict(frame)
    assert re.search(f"warning: new.csv: column '{column}': .*{words}", err)
    assert set(re.findall(r"column '(\w+)'", err)) == {column} and out.count("\n") == 601
    assert run(["predict", "m.odds", "new.csv", "--strict", "-o", "out.csv"]) == 1
    assert re.search(f"{words}(.|\n)*error: .*--strict", capfd.readouterr().err) and not Path("out.csv").exists()


@pytest.mark.parametrize(
    "model", [od.AutoClassifier(models=["lda"]), od.NaiveBayes(), od.ConditionalDensity()], ids=str
)
def test_every_predictor_warns_in_python_and_remembers_when_saved(tmp_path, model):
    X = PAST["amount", "merchant"][:600]
    y = np.log(X["amount"]) + np.arange(600) % 3 * 0.3
    od.save(model.fit(X, y if isinstance(model, od.ConditionalDensity) else y > 5), tmp_path / "m.odds")
    model, cents = od.load(tmp_path / "m.odds"), NEW.with_columns(pl.col("amount") * 100)
    assert od.drift(model, X) == od.drift(model, NEW) == []
    with pytest.warns(od.DriftWarning, match="'amount': unusually high"):
        model.predict(cents)
    far = next(found for found in od.drift(model, cents) if found.what == "far outside")
    assert far.rows == (cents["amount"] > model.schema_.columns[0].seen.fences[1]).sum() > 0


@pytest.mark.parametrize("shape", ["normal", "uniform", "exponential", "lognormal", "poisson"])
def test_rows_like_the_training_rows_seldom_raise_an_alarm(shape):
    random, alarms = np.random.default_rng(0), 0
    for _ in range(20):
        x = np.where(random.random(2_000) < 0.2, np.nan, getattr(random, shape)(size=2_000))
        model = od.LDA(calibrate=False).fit({"x": x[:1_000]}, np.arange(1_000) % 2)
        assert od.drift(model, {"x": x[:1_000]}) == []
        alarms += bool(od.drift(model, {"x": x[1_000:]}))
    assert alarms <= 1


def test_a_mostly_zero_or_periodic_column_has_its_true_usual_size():
    random, rows = np.random.default_rng(0), np.arange(7_000)
    X = {"rare": (rows % 100 == 1) * random.lognormal(0, 2, 7_000), "weekly": np.where(rows % 7, 1_000.0, 1.0)}
    model = od.LDA(calibrate=False).fit(X, rows % 2)
    assert od.drift(model, X) == []
    assert [found.column for found in od.drift(model, X | {"rare": X["rare"] / 100})] == ["rare"]


def test_a_column_that_was_constant_or_dropped_is_checked_too():
    random = np.random.default_rng(0)
    X = {"x": random.normal(size=200), "noise": random.normal(size=200), "member": [1, None] * 100}
    model = od.ConditionalDensity(trend=False).fit(X, np.sin(3 * X["x"]) + 0.1 * random.normal(size=200))
    assert "noise" in model.unused_columns_
    found = od.drift(model, {"x": [0, 0], "noise": [0, 4_000], "member": [1, 0]})
    assert [each[:4] for each in found] == [("noise", "far outside", 1, 1), ("member", "far outside", 1, 1)]


def test_a_plot_of_regions_does_not_warn_of_its_own_grid():
    X = pl.DataFrame(np.random.default_rng(0).lognormal(0, 3, (300, 2)))
    model = od.QDA().fit(X, y := np.arange(300) % 2)
    assert od.plot_decision_regions(model, X, y, Figure().subplots()).collections


def test_a_missing_column_is_named_with_its_nearest_match(predict):
    message = predict(NEW.rename({"amount": "amount_usd"}).drop("channel"), fails=True)
    assert "new.csv: there is no column 'amount'; the nearest is 'amount_usd'. Also absent: 'channel'" in message


def test_the_model_decides_each_columns_kind_and_keeps_the_users_markers(oddsmith):
    rows = pl.DataFrame(
        {"zip": ["007", "042"] * 20, "n": ["1", "tbc", "3", "-999"] * 10, "vip": ["Y", "N", "N", "Y"] * 10}
    )
    rows.with_columns(y=ROW % 3 == 0).write_csv("past.csv")
    oddsmith(
        "fit", "past.csv", "--target", "y", "--model", "logistic", "--missing", "TBC", "--missing", -999, "-o", "m.odds"
    )
    Path("new.csv").write_text("zip,n,vip\n7,tbc,maybe\n42,-999.0,yes\n")
    out, err = oddsmith("predict", "m.odds", "new.csv")
    expected = od.load("m.odds").predict_proba({"zip": ["007", "042"], "n": [None, None], "vip": [None, True]})
    assert pl.read_csv(out.encode())["p_true"].to_list() == expected[:, 1].tolist()
    assert out.splitlines()[2].startswith("42,-999.0,yes,") and re.fullmatch(
        ".*'vip': it has 1 level.*'maybe'.*\n", err
    )


def test_costs_are_read_as_the_files_write_them(oddsmith, predict):
    NEW.write_csv("new.csv")
    Path("costs.csv").write_text("action,0,1\npass,0,amount\ncall,2.5,1200\n")
    expected = pl.read_csv(oddsmith("decide", "m.odds", "new.csv", "--costs", "costs.csv")[0].encode())
    euros = {"amount": lambda value: f"{value:,.2f} €".translate(str.maketrans(",.", ".,"))}
    Path("new.csv").write_text(as_csv(NEW, euros, ";"), encoding="utf-8")
    Path("costs.csv").write_text("action;0;1\npass;0;Amount\ncall;2,50 €;1.200 €\n", encoding="utf-8")
    found = pl.read_csv(oddsmith("decide", "m.odds", "new.csv", "--costs", "costs.csv")[0].encode())
    assert found["expected_cost"].equals(expected["expected_cost"])


TEXTS = {"code": ["007", "8"], "phone": ["+1555", "+1666"], "sku": ["12E3", "1"], "units": ["1.234", "5"]}
FORMULAS = ["=1+1", "+cmd", "@x", "-2+3", " =A1", "\tx", "-1e3*A1", "\uff1dA1", "-5 apples", "-USD100", "=\n1"]
HARMLESS = ["007", "1.50", "-5", "+5", "-", "-1,200.50", "-1 234,5 €", "-$3", "-4%", "-1e-3", 'a,"b"\nc', " x ", "NA"]


@pytest.mark.parametrize("output", ["out.csv", "out.tsv", "out.csv.gz"])
def test_cells_come_out_as_typed_and_stay_text(predict, output):
    notes = FORMULAS + HARMLESS
    _, err = predict(NEW[: len(notes)].with_columns(pl.Series("=note", notes), prediction=pl.lit("mine")), "-o", output)
    content = (gzip.decompress if output.endswith("gz") else bytes)(Path(output).read_bytes())
    rows = list(csv.DictReader(io.StringIO(content.decode()), delimiter="\t" if output == "out.tsv" else ","))
    assert [row["'=note"] for row in rows] == [f"'{cell}" for cell in FORMULAS] + HARMLESS
    assert [row["payment_id"] for row in rows] == NEW["payment_id"][: len(notes)].to_list()
    assert (rows[0]["prediction"], rows[0]["prediction_2"]) == ("mine", "0") and "prediction_2" in err


@pytest.mark.parametrize(
    ("output", "read"), [("o.parquet", pl.read_parquet), ("o.arrow", pl.read_ipc), ("o.jsonl", pl.read_ndjson)]
)
def test_a_typed_output_holds_no_misread_number(oddsmith, predict, output, read):
    rows = NEW[:2].with_columns(**{name: pl.Series(cells) for name, cells in TEXTS.items()})
    Path("new.csv").write_text(as_csv(rows, {("amount", "km_from_home"): lambda x: str(x).replace(".", ",")}, ";"))
    oddsmith("predict", "m.odds", "new.csv", "-o", output)
    assert read(output)[*TEXTS, "card_age_months"].equals(rows[*TEXTS, "card_age_months"])


def test_no_other_name_for_an_input_lets_it_be_replaced(oddsmith, predict):
    predict(NEW)
    Path("soft.csv").symlink_to("new.csv")
    os.link("new.csv", "hard.csv")
    for output in ("soft.csv", "hard.csv", Path("new.csv").resolve()):
        assert "is an input" in oddsmith("predict", "m.odds", "new.csv", "-o", output, fails=True)
    for descriptor, words in ((0, ["-", "-o", "new.csv"]), (1, ["new.csv"])):
        kept = os.dup(descriptor)
        with Path("new.csv").open("a+b") as file:
            os.dup2(file.fileno(), descriptor)
            status = run(["predict", "m.odds", *words])
            os.dup2(kept, descriptor)
        os.close(kept)
        assert status == 1
    assert Path("new.csv").read_text() == NEW.write_csv()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files with no name")
def test_a_kill_leaves_nothing(tmp_path):
    (tmp_path / "out.csv").write_text("last month")
    code = """import os, pathlib, signal
from oddsmith.data.atomic import replacing
with replacing(pathlib.Path("out.csv")) as file:
    file.write(b"half" * 100_000)
    os.kill(os.getpid(), signal.SIGKILL)"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGKILL
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "last month"}


@pytest.mark.parametrize("output", ["out.csv", "out.csv.gz", "out.parquet", "out.arrow", "out.jsonl"])
def test_a_full_disk_leaves_the_old_file(oddsmith, predict, output):
    resource = pytest.importorskip("resource")
    predict(NEW[:5], "-o", output)
    before, limits = {path: path.read_bytes() for path in Path().iterdir()}, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        message = oddsmith("predict", "m.odds", "past.csv", "-o", output, fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert re.match(f"error: {output}: .*File too large", message)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
