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
import polars as pl
import pytest
from samples import orders
from scipy.stats import ks_2samp
from sklearn.base import clone

import oddsmith as od
from oddsmith.data.files.large import LargeScan

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.errors.LeftOutWarning")
ORDERS = orders()
AS_CSV = ORDERS.to_csv(index=False).encode()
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
    Path("orders.csv").write_bytes(AS_CSV)


def described(schema):
    return [(each.name, each.kind, each.levels, each.notation, each.seen and each.seen[:3]) for each in schema.columns]


@pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")
@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_the_one_in_memory(name, in_small_pieces, monkeypatch):
    weight, small = "copies" if len(name) % 2 else None, od.scan("orders.csv")
    expected = clone(MODELS[name]).fit(small, "fate", weight)
    in_small_pieces()
    monkeypatch.setattr("oddsmith.data.files.cutting.PIECE_BYTES", 50_000)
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


@pytest.mark.parametrize(
    "kind",
    ["parquet", "ipc", "ndjson", "semicolons", "folder", "pattern", "title", "returns", "utf-16", "cp1252", "gzip"],
)
def test_every_kind_of_file(kind, in_small_pieces, monkeypatch):
    path, frame = _write(kind)
    expected = od.LogisticRegression(C=1).fit(frame.drop("fate"), frame["fate"]).predict_proba(frame)
    small = od.scan(path)
    in_small_pieces()
    monkeypatch.setattr("oddsmith.data.files.cutting.PIECE_BYTES", 50_000)
    for table in (small, od.scan(path)):
        model = od.LogisticRegression(C=1).fit(table, "fate")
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
def test_what_shows_only_late_settles_the_whole_column(what, name, in_small_pieces, monkeypatch):
    ORDERS[["size", "fate"]].assign(**{name: LATE[what](len(ORDERS))}).to_csv("late.csv", index=False)

    def outcome():
        try:
            model = od.LogisticRegression(C=1).fit(od.scan("late.csv"), "fate")
        except od.InputError as error:
            return error.column, error.row, error.options
        return described(model.schema_), round(model.objective_, 5)

    expected = outcome()
    in_small_pieces()
    monkeypatch.setattr("oddsmith.data.files.cutting.PIECE_BYTES", 8_000)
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
