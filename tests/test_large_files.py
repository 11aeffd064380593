"""A file that is read in pieces gives what it gives in memory."""

import gzip
import os
import signal
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import orders
from scipy.stats import ks_2samp
from sklearn.base import clone

import oddsmith as od
from oddsmith.data.files.large import LargeScan

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.errors.LeftOutWarning")
ORDERS = orders()
MODELS = {
    "linear": od.LogisticRegression(),
    "no prior": od.LogisticRegression(C=np.inf),
    "firth": od.LogisticRegression(firth=True),
    "lasso": od.LogisticRegression(C=0.05, l1_ratio=1),
    "polynomial": od.LogisticRegression(od.Polynomial()),
    "spline": od.LogisticRegression(od.Spline(interactions=True)),
    "mlp": od.LogisticRegression(od.MLP(4, patience=None), C=1, optimizer=od.LBFGS(max_steps=5)),
    "qda": od.QDA(),
    "lda": od.LDA(),
    "naive": od.NaiveBayes(),
    "bayes": od.BayesClassifier(od.KDE("scott"), calibrate=False),
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ORDERS.to_csv("orders.csv", index=False)


@pytest.fixture
def few_in_memory(monkeypatch):
    monkeypatch.setattr("oddsmith.data.parts.sample.MOST_CELLS", 1)


def described(schema):
    return [(each.name, each.kind, each.levels, each.notation, each.seen and each.seen[:3]) for each in schema.columns]


@pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_the_one_in_memory(name, in_small_pieces):
    weight, small = "copies" if len(name) % 2 else None, od.scan("orders.csv")
    expected = clone(MODELS[name]).fit(small, "fate", weight)
    in_small_pieces()
    large = od.scan("orders.csv")
    assert isinstance(large, LargeScan) and len(large) == len(ORDERS)
    model = clone(MODELS[name]).fit(large, "fate", weight)
    assert described(model.schema_) == described(expected.schema_) and model.target_name_ == "fate"
    np.testing.assert_allclose(model.predict_proba(large), expected.predict_proba(small), atol=1e-6)
    assert model.score(large, "fate") == pytest.approx(expected.score(small, "fate"))


def _write(kind):
    text, frame = Path("orders.csv").read_text().replace("north", "nörth"), pl.read_csv("orders.csv")
    frame = frame.with_columns(pl.col("shop").replace("north", "nörth"))
    if kind in ("parquet", "ipc", "ndjson"):
        getattr(frame, f"write_{kind}")(path := {"ipc": "a.arrow", "ndjson": "a.jsonl"}.get(kind, "a.parquet"))
    elif kind == "semicolons":
        frame.write_csv(path := "a.csv", separator=";", decimal_comma=True, line_terminator="\r\n")
    elif kind == "folder":
        for fate, rows in frame.partition_by("fate", as_dict=True, include_key=False).items():
            Path(f"table/fate={fate[0]}").mkdir(parents=True)
            rows[:, :: -1 if fate[0] == "lost" else 1].write_parquet(f"table/fate={fate[0]}/part-0.parquet")
            rows.clear().write_parquet(f"table/fate={fate[0]}/part-1.parquet")
        Path((path := "table") + "/_SUCCESS").touch()
    elif kind == "pattern":
        for number, rows in enumerate(frame.iter_slices(270)):
            rows.write_csv(f"part-{number}.csv")
        path = "part-*.csv"
    else:
        text = f"Orders in 2024\n\n{text}\n\n" if kind == "title" else text
        data = text.replace("\n", "\r" if kind == "returns" else "\n").encode(kind if kind[-1].isdigit() else "utf-8")
        Path(path := "a.csv").write_bytes(gzip.compress(data) if kind == "gzip" else data)
    return path, frame


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    "kind",
    ["parquet", "ipc", "ndjson", "semicolons", "folder", "pattern", "title", "returns", "utf-16", "cp1252", "gzip"],
)
def test_every_kind_of_file(kind, is_large, in_small_pieces):
    path, frame = _write(kind)
    expected = od.LogisticRegression(C=1).fit(frame.drop("fate"), frame["fate"]).predict_proba(frame)
    if is_large:
        in_small_pieces()
    model = od.LogisticRegression(C=1).fit(table := od.scan(path), "fate")
    np.testing.assert_allclose(model.predict_proba(table), expected, atol=1e-6)


def test_no_cut_falls_inside_a_quoted_cell(in_small_pieces):
    frame = ORDERS.assign(shop=ORDERS["shop"].str.replace("o", '\n"o"\n\n'))
    frame.to_csv("quoted.csv", index=False)
    in_small_pieces()
    model = od.NaiveBayes().fit(od.scan("quoted.csv"), "fate")
    expected = od.NaiveBayes().fit(frame.drop(columns="fate"), frame["fate"])
    np.testing.assert_allclose(model.predict_proba(frame), expected.predict_proba(frame), atol=1e-9)


LATE = {
    "codes with a letter": lambda n: [str(row % 30) for row in range(n - 400)] + [f"{row % 9}B" for row in range(400)],
    "values": lambda n: [""] * (n - 50) + [str(row / 8) for row in range(50)],
    "levels": lambda n: [""] * (n - 50) + ["a", "b"] * 25,
    "day first": lambda n: [f"{1 + row % 12:02}/03/2024" for row in range(n - 900)] + ["25/03/2024"] * 900,
    "another case": lambda n: ["web"] * 1_000 + ["Web", "shop", "Web", "Web"] * ((n - 1_000) // 4),
    "row numbers": lambda n: list(range(1, n + 1)),
    "repeats": lambda n: [f"k{row % 500}" for row in range(n)],
    "zero padding": lambda n: ["17", "25"] * (n // 4) + ["007", "010"] * (n // 4),
    "yes": lambda n: ["no"] * (n - 20) + ["yes"] * 20,
}


@pytest.mark.parametrize("name", ["late", "customer_id"])
@pytest.mark.parametrize("what", LATE)
def test_what_shows_only_late_settles_the_whole_column(what, name, in_small_pieces):
    ORDERS.assign(**{name: LATE[what](len(ORDERS))}).to_csv("late.csv", index=False)

    def outcome():
        try:
            model = od.LogisticRegression(C=1).fit(od.scan("late.csv"), "fate")
        except od.InputError as error:
            return error.column, error.row, error.options
        return described(model.schema_), round(model.objective_, 5)

    expected = outcome()
    in_small_pieces()
    assert outcome() == expected


@pytest.mark.parametrize(
    ("cell", "column", "words"),
    [("ten", "size", "'ten' is not a number"), ("inf", "size", "finite"), ("-1", "copies", "a weight must be")],
)
def test_a_bad_cell_is_named_by_its_file_and_row(cell, column, words, oddsmith, in_small_pieces):
    frame = ORDERS.astype({column: object})
    frame.loc[2_700, column] = cell
    Path("two").mkdir()
    frame[:1_000].to_csv("two/a.csv", index=False)
    frame[1_000:].to_csv("two/b.csv", index=False)
    for shrink in (tuple, in_small_pieces):
        shrink()
        error = oddsmith("fit", "two", "--target", "fate", "--model", "logistic", "--weight", "copies", fails=True)
        assert f"two/b.csv: column '{column}', row 1701" in error and words in error


def test_lines_are_counted_across_pieces(oddsmith, in_small_pieces):
    lines = Path("orders.csv").read_text().splitlines()
    lines[2_500] += ",extra"
    Path("ragged.csv").write_text("\n".join([*lines, "Total,9999999,,,,,,,"]))
    in_small_pieces()
    words = ["fit", "ragged.csv", "--target", "fate", "--model", "lda"]
    assert "line 2,501 does not have" in oddsmith(*words, fails=True)
    with pytest.raises(od.InputError, match="line 3002 is like a total"):
        od.LDA().fit(od.scan("ragged.csv", skip_lines=2501), "fate")
    assert "2,999 used" in oddsmith(*words, "--skip-lines", "2501,-1")[0]


def test_files_with_other_columns_are_refused():
    ORDERS.drop(columns="gift").to_csv("orders2.csv", index=False)
    with pytest.raises(od.InputError, match=r"orders2.csv: it lacks 'gift', which orders.csv has"):
        od.scan("orders*.csv")
    with pytest.raises(od.InputError, match="no file matches"):
        od.scan("absent*.csv")


def _many_rows(n_rows, n_values=None):
    random = np.random.default_rng(1)
    X = random.normal(size=(n_rows, 3)) if n_values is None else random.integers(n_values, size=(n_rows, 3))
    y = (X @ [1, -1, 0.3] + X[:, 0] ** 2 / 3 + random.logistic(size=n_rows) > 2).astype(int)
    return pl.DataFrame(X, ["a", "b", "c"]).with_columns(y=y)


@pytest.mark.parametrize("model", [od.LogisticRegression(), od.QDA(), od.NaiveBayes()])
def test_sorted_and_shuffled_files_give_one_model(model, in_small_pieces, monkeypatch):
    frame = _many_rows(90_000)
    frame.sort("y", "a").write_parquet("sorted.parquet")
    in_small_pieces()
    monkeypatch.setattr("oddsmith.data.files.cutting.PIECE_BYTES", 200_000)
    found = clone(model).fit(od.scan("sorted.parquet"), "y").predict_proba(frame)
    np.testing.assert_allclose(found, clone(model).fit(frame.drop("y"), frame["y"]).predict_proba(frame), atol=1e-6)


def test_a_table_of_few_distinct_rows_is_calibrated_as_in_memory(in_small_pieces, monkeypatch):
    (frame := _many_rows(90_000, 4)).write_parquet("few.parquet")
    in_small_pieces()
    monkeypatch.setattr("oddsmith.data.files.cutting.PIECE_BYTES", 200_000)
    found = od.QDA().fit(od.scan("few.parquet"), "y").predict_proba(frame)
    np.testing.assert_allclose(found, od.QDA().fit(frame.drop("y"), frame["y"]).predict_proba(frame), atol=1e-6)


def test_minibatches_mix_a_sorted_file(in_small_pieces, monkeypatch):
    (frame := _many_rows(20_000).sort("y")).write_parquet("sorted.parquet")
    in_small_pieces()
    monkeypatch.setattr("oddsmith.data.parts.source.GATHERED_CELLS", 20_000)
    found, expected = od.LogisticRegression(od.MLP(16)), od.LogisticRegression(od.MLP(16))
    found.fit(od.scan("sorted.parquet"), "y"), expected.fit(frame.drop("y"), frame["y"])
    assert np.abs(found.predict_proba(frame) - expected.predict_proba(frame)).mean() < 0.015


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (od.GaussianMixture(2), ["size", "delay"]),
        (od.Gaussian(), ["size", "delay", "day"]),
        (od.Histogram(), ["size", "delay"]),
        (od.Histogram(np.arange(30, 70, 2.5)), ["size"]),
        (od.Empirical(), ["shop", "gift", "copies"]),
        (od.KDE(0.5), ["copies"]),
    ],
)
def test_a_density_counts_every_row(model, columns, in_small_pieces, few_in_memory):
    ignored = ORDERS.columns.difference(columns)
    expected = clone(model).fit(small := od.scan("orders.csv", ignore=ignored))
    in_small_pieces()
    model = clone(model).fit(large := od.scan("orders.csv", ignore=ignored))
    np.testing.assert_allclose(model.pdf(large), expected.pdf(small), rtol=1e-6)
    assert (model.n_observed_, model.n_missing_) == (expected.n_observed_, expected.n_missing_)


def test_a_model_that_needs_its_rows_says_that_it_samples(in_small_pieces, few_in_memory):
    in_small_pieces()
    sizes = od.scan("orders.csv", ignore=ORDERS.columns.difference(["size"]))
    with pytest.warns(od.SampleWarning, match=r"of the 3,000 rows; a column's cdf is within 0\.05"):
        ecdf = od.Empirical().fit(sizes)
    assert ks_2samp(ecdf.values_.ravel(), ORDERS["size"]).statistic < 0.05
    with pytest.warns(od.SampleWarning, match="ConditionalDensity"):
        assert od.ConditionalDensity().fit(od.scan("orders.csv"), "size").predict(ORDERS).mean() == pytest.approx(
            50, 0.05
        )
    assert "random sample" in str(od.compare(od.scan("orders.csv"), "fate", ["lda"]))


def test_a_sample_keeps_a_rare_class_and_its_rate(in_small_pieces, few_in_memory, monkeypatch):
    frame = _many_rows(40_000).with_columns(y=pl.col("a") + pl.col("c") > 3.5)
    frame.write_parquet("rare.parquet")
    in_small_pieces()
    with pytest.warns(od.SampleWarning, match="rare class"):
        model = od.AutoClassifier(models=["lda"]).fit(od.scan("rare.parquet"), "y")
    assert model.class_weights_[1] / model.class_weights_.sum() == pytest.approx(frame["y"].mean(), 0.15)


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
    od.save(od.LogisticRegression().fit(od.scan("orders.csv"), "fate"), "fate.odds")
    od.save(od.ConditionalDensity(od.Gaussian()).fit(ORDERS[["copies", "price"]], ORDERS["size"]), "size.odds")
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


def test_memory_does_not_grow_with_the_rows(in_small_pieces, monkeypatch):
    _many_rows(1_500_000).write_parquet("many.parquet", compression="lz4")
    in_small_pieces()
    monkeypatch.setattr("oddsmith.data.files.cutting.PIECE_BYTES", 500_000)
    tracemalloc.start()
    try:
        od.LDA().fit(od.scan("many.parquet"), "y")
        assert tracemalloc.get_traced_memory()[1] < 1_500_000 * 8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("ending", ["pass", "raise ValueError", f"os.kill(os.getpid(), {signal.SIGINT})"])
def test_no_temporary_file_is_left(ending):
    Path("a.csv.gz").write_bytes(gzip.compress(Path("orders.csv").read_bytes()))
    program = f"""if True:
        import os, oddsmith as od
        from oddsmith.data.files import content, opening
        from oddsmith.data.parts.stored import Stored
        content.SPILLED_BYTES, opening.LARGE_BYTES = 1_000, 0
        stored = Stored((table := od.scan("a.csv.gz")).with_labels("fate", None))
        print(len(os.listdir(os.environ["TMPDIR"])))
        {ending}"""
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([sys.executable, "-c", program], env=os.environ | {"TMPDIR": folder}, capture_output=True)
        assert done.stdout == b"1\n" and not list(Path(folder).iterdir())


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


@pytest.mark.parametrize(
    ("column", "halves", "suffix"),
    [
        ("code", (["1.10", "1.1", "2.50"], ["A", "B", "C", "D", "E"]), "csv"),
        ("y", ([True, False], [1, 0, 0]), "parquet"),
        ("flag", ([True, False], [1, 0, 2]), "parquet"),
    ],
)
def test_a_column_whose_type_differs_between_files(column, halves, suffix, in_small_pieces):
    Path("two").mkdir()
    for name, values in zip("ab", halves, strict=True):
        frame = _many_rows(1_500).with_columns(pl.Series(column, (values * 1_500)[:1_500]))
        getattr(frame, f"write_{suffix}")(f"two/{name}.{suffix}")
    small = od.LogisticRegression(C=1).fit(od.scan("two"), "y")
    in_small_pieces()
    large = od.LogisticRegression(C=1).fit(od.scan("two"), "y")
    assert large.objective_ == pytest.approx(small.objective_) and described(large.schema_) == described(small.schema_)
    assert large.classes_.tolist() == small.classes_.tolist()
    assert column != "code" or large.schema_.columns[-1].levels[:3] == ("1.1", "1.10", "2.50")


def test_a_folder_passes_over_leftovers_and_names_other_files():
    for name in ("t/a.csv", "t/_temporary/b.csv", "t/_SUCCESS", "elsewhere/c.csv", "t/d.bz2"):
        Path(name).parent.mkdir(exist_ok=True)
        ORDERS[:10].to_csv(name, index=False)
    Path("t/linked").symlink_to("../elsewhere")
    with pytest.warns(od.LeftOutWarning, match="1 file left out.*d.bz2"):
        assert len(od.scan("t")) == 20
    assert len(od.scan("t/**/*.csv")) == 20 and len(od.scan("t/_*/*.csv")) == 10


def test_a_stray_quote_moves_no_cut_into_a_cell(in_small_pieces):
    lines = [f'{row},"one\ntwo, more",{row % 3}' for row in range(6_000)]
    lines[5] = '5,5" pipe,2'
    Path("a.csv").write_text("\n".join(["n,note,y", *lines]))
    in_small_pieces()
    assert len(od.scan("a.csv")) == 6_000


def test_a_key_that_comes_late_and_rows_after_blank_lines(in_small_pieces):
    Path("a.jsonl").write_text('{"x": 1, "y": 0}\n{"x": 2, "y": 1}\n' * 2_000 + '{"x": 1, "y": 1, "z": 5}\n')
    Path("a.csv").write_text("x,y\n" + "1.5,0\n\n2.5,1\n" * 5_000 + "1.5,0\n2.5,1\n" * 10 + "inf,1\n")
    in_small_pieces()
    assert od.scan("a.jsonl").columns == ["x", "y", "z"]
    with pytest.raises(od.InputError) as caught:
        od.LDA().fit(od.scan("a.csv"), "y")
    assert caught.value.row == 10_020


def test_bounds_hold_for_rows_outside_a_sample(oddsmith, in_small_pieces, few_in_memory):
    pl.DataFrame({"x": np.append(np.linspace(1, 2, 30_000), -5)}).write_csv("a.csv")
    in_small_pieces()
    assert "row 30001: -5 is outside" in oddsmith("density", "a.csv", "x", "--lower", "0", fails=True)
    with pytest.raises(od.InputError, match="row 30000: -5 is outside"):
        od.KDE(bounds=(0, None)).fit(od.scan("a.csv"))
