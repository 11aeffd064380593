"""A command on a file that is read in pieces says and writes what it does in memory."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import orders

import oddsmith as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.errors.LeftOutWarning")
ORDERS = orders()
AS_CSV = ORDERS.to_csv(index=False).encode()


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_bytes(AS_CSV)


@cache
def _scoring_models():
    return {
        "fate": od.LogisticRegression().fit(od.scan("orders.csv"), "fate"),
        "size": od.ConditionalDensity(od.Gaussian()).fit(ORDERS[["copies", "price"]], ORDERS["size"]),
    }


@pytest.mark.parametrize(
    "words",
    [
        "predict fate.odds new.csv --reasons 2",
        "predict fate.odds new.csv -o out.parquet",
        "predict size.odds new.csv --quantile 0.9 -o out.csv.gz",
        "decide fate.odds new.csv --positive lost --miss-cost price --review-cost 100 --reasons 1 -o out.csv",
        "decide fate.odds new.csv --positive lost --miss-cost delay --review-cost 1 --budget 300 -o out.arrow",
        "decide fate.odds new.csv --costs costs.csv --budget 500 -o out.jsonl",
        "decide size.odds new.csv --over-cost 1 --under-cost price",
        "fit orders.csv --target fate --model qda --weight copies",
        "fit orders.csv --target gift --model spline --use size,delay --plot out.png",
        "density orders.csv shop",
    ],
)
def test_a_command_says_and_writes_the_same(words, oddsmith, in_small_pieces):
    for name, model in _scoring_models().items():
        od.save(model, f"{name}.odds")
    Path("costs.csv").write_text("action,kept,lost,returned\ncall,5,5,5\nwait,0,delay,9\ninsure,2,2,11\n")
    ORDERS.assign(copies=ORDERS["copies"].where(ORDERS.index < 2_990, 1e6 + 0.5)).to_csv("new.csv", index=False)
    readers = {
        ".parquet": pl.read_parquet,
        ".arrow": pl.read_ipc,
        ".jsonl": pl.read_ndjson,
        ".png": lambda _: pl.DataFrame(),
    }

    def outcome():
        out, err = oddsmith(*words.split())
        files = [readers.get(path.suffix, pl.read_csv)(path).to_pandas() for path in Path().glob("out.*")]
        is_table = words.startswith(("predict", "decide")) and out
        return err, "" if is_table else out, [pl.read_csv(out.encode()).to_pandas()] if is_table else files

    *said, tables = outcome()
    in_small_pieces()
    *also_said, others = outcome()
    assert also_said == said
    for found, expected in zip(others, tables, strict=True):
        pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


def test_commands_say_when_they_sample(oddsmith, in_small_pieces, few_in_memory):
    in_small_pieces()
    assert "random sample" in oddsmith("fit", "orders.csv", "--target", "gift", "--model", "kde", "-o", "a.odds")[0]
    assert "random sample" in oddsmith("compare", "orders.csv", "--target", "fate", "--model", "lda")[0]
    assert "random sample" in oddsmith("density", "orders.csv", "size")[0]
    assert "from all 3,000 rows" in oddsmith("density", "orders.csv", "delay", "size", "--method", "histogram")[0]
    assert "random sample" in oddsmith("report", "a.odds", "orders.csv")[1]
    assert "random sample" in Path("report.html").read_text()


def test_a_late_mistake_writes_nothing(oddsmith, in_small_pieces):
    oddsmith("fit", "orders.csv", "--target", "fate", "--model", "lda", "-o", "a.odds")
    Path("new.csv").write_text(Path("orders.csv").read_text().replace("online", "abroad"))
    Path("bad.csv").write_text(Path("orders.csv").read_text() + "A1,big,1,east,2024-01-01,$1,1,True,kept\n")
    in_small_pieces()
    assert "bad.csv: column 'size', row 3001" in oddsmith("predict", "a.odds", "bad.csv", "-o", "out.csv", fails=True)
    assert "in 9 of 3,000 rows: 'abroad'" in oddsmith("predict", "a.odds", "new.csv")[1]
    assert "is an input" in oddsmith("predict", "a.odds", "*.csv", "-o", "new.csv", fails=True)
    assert not Path("out.csv").exists()


def _late(first, last, n_last=900):
    return [first(row) for row in range(len(ORDERS) - n_last)] + [last(row) for row in range(n_last)]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("price", _late(lambda row: f"{1 + row % 9}.{row % 1_000:03}", lambda row: "1.234,50")),
        ("day", _late(lambda row: f"{1 + row % 12:02}/03/2024", lambda row: "25/03/2024")),
    ],
)
def test_scoring_settles_marks_and_dates_over_all_parts(column, cells, oddsmith, in_small_pieces):
    typed = ORDERS.assign(price=np.linspace(500, 9_000, len(ORDERS)), day=pd.to_datetime(ORDERS["day"]))
    od.save(od.LogisticRegression(C=1).fit(typed.drop(columns="gift"), ORDERS["gift"]), "a.odds")
    typed.assign(**{column: cells}).to_csv("new.csv", index=False)
    words = ["decide", "a.odds", "new.csv", "--miss-cost", "price", "--review-cost", "900"]
    expected = pl.read_csv(oddsmith(*words)[0].encode(), infer_schema_length=None)
    in_small_pieces()
    assert_frame_equal(pl.read_csv(oddsmith(*words)[0].encode(), infer_schema_length=None), expected)
