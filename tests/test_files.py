"""A file as people save it gives the clean file's result, or a message that names the place and the option."""

import datetime as dt
import gzip
import io
import pickle
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
import saving
from saving import as_csv, as_xlsx, rows_of

import oddsmith as od
from oddsmith.data.files import delimited

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.LeftOutWarning")
CLEAN = saving.table()


def save(folder, name, content):
    path = folder / (name.replace("/", "") if "." in name else f"{name.replace('/', '')}.csv")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def fit(table, model=od.LogisticRegression):
    return model().fit(table, "fraud")


@pytest.fixture(scope="module")
def reference():
    """From the typed frame, so that no text is parsed on the way."""
    return od.LogisticRegression().fit(CLEAN.drop("code", "fraud"), CLEAN["fraud"])


@pytest.mark.parametrize("way", saving.WAYS)
def test_every_way_of_saving_gives_the_same_model_and_scores(tmp_path, reference, way):
    table = od.scan(save(tmp_path, way, saving.WAYS[way](CLEAN)))
    model, expected = fit(table), reference.predict_proba(CLEAN)
    assert len(table) == len(CLEAN) and model.classes_.tolist() == ["bad", "ok"]
    assert [column.kind for column in model.schema_.columns[1:]] == [each.kind for each in reference.schema_.columns]
    for scorer, rows in ((model, CLEAN), (model, table), (reference, table)):
        np.testing.assert_allclose(scorer.predict_proba(rows), expected, rtol=1e-9)
    assert od.drift(reference, table) == []


@pytest.mark.parametrize(
    "way", ["dotted dates", "month first", "euros", "thousands points", "dollars", "late blank line", "compact.jsonl"]
)
def test_a_long_file_reads_as_a_short_one(tmp_path, reference, way):
    """Long columns take quicker routes."""
    rows = saving.table(2_500, seed=1)
    table = od.scan(save(tmp_path, way, saving.WAYS[way](rows)))
    np.testing.assert_allclose(reference.predict_proba(table), reference.predict_proba(rows), rtol=1e-12)


@pytest.mark.parametrize("way", ["decomposed accents", "capitals", "thousands points", "Y and N"])
def test_the_default_model_is_the_same_too(tmp_path, way):
    clean, other = (od.scan(save(tmp_path, "t", text)) for text in (as_csv(CLEAN), saving.WAYS[way](CLEAN)))
    expected, found = (fit(table, od.AutoClassifier).predict_proba(CLEAN) for table in (clean, other))
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "way", ["semicolons", "byte-order mark", "bare returns", "title", "late blank line", "trailing separators", "euros"]
)
def test_a_regular_file_is_never_read_cell_by_cell(tmp_path, monkeypatch, way):
    monkeypatch.delattr(delimited, "_read_irregular")
    assert len(od.scan(save(tmp_path, way, saving.WAYS[way](CLEAN)))) == len(CLEAN)


@pytest.mark.parametrize("ragged", [None, "pad", "skip"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_ragged_rows_are_settled_alike_by_both_readers(tmp_path, monkeypatch, end, ragged):
    def outcome(path):
        try:
            table = od.scan(path, ragged=ragged)
        except od.InputError as error:
            return str(error)
        return table.frame.to_dicts(), table.notes

    random, odd = np.random.default_rng(0), ["", " ", "7", "7,é", "7,b,1,", "7,b,1, ,", "7,b,1,,x", ",,,x", ",,"]
    for number in range(12):
        lines = [f"{row},b{row % 3},{row % 7}.5" for row in range(70)]
        for row in random.integers(1, 70, 3):
            lines[row] = random.choice(odd)
        path = save(tmp_path, "t.csv", end.join(["n,level,x", *lines, *[""] * (number % 3)]))
        with monkeypatch.context() as patch:
            patch.delattr(delimited, "_read_irregular")
            by_polars = outcome(path)
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "_read_ragged", lambda *arguments: (None, None))
            assert by_polars == outcome(path)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1255", saving.HEBREW_TOWNS),
        ("cp1251", ["Москва", "Казань", "Самара"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1252", ["Málaga", "Córdoba", "A Coruña"]),
        ("cp1252", ["£12.50", "3 €", "1\xa0234"]),
        ("cp1253", ["Αθήνα", "Πάτρα", "Λάρισα"]),
        ("cp1256", ["القاهرة", "دبي", "عمان"]),
        ("cp932", ["東京", "大阪", "さいたま"]),
    ],
)
def test_a_code_page_is_found_and_named_even_far_down(tmp_path, encoding, words):
    towns = ["Springfield"] * 30_000 + words
    path = save(tmp_path, "t", as_csv(pl.DataFrame({"town": towns, "x": 1.5})).encode(encoding))
    with pytest.warns(od.LeftOutWarning, match="not Unicode, and was read as"):
        assert od.scan(path).frame["town"].to_list() == towns
    assert od.scan(path, encoding=encoding).notes == []


@pytest.mark.parametrize(
    ("text", "columns", "n_rows"),
    [
        ("x^2,y\n1,2\n", ["x^2", "y"], 1),
        ('"a ""b""","c\nd"\n1,2\n', ['a "b"', "c\nd"], 1),
        ('"a\nb";c\n1,5;2\n', ["a\nb", "c"], 1),
        ("weight (kg, net);Amount, EUR\n1,5;2,5\n", ["weight (kg, net)", "Amount, EUR"], 1),
        ("a,tags\nx,p|q|r\ny,s|t|u\n", ["a", "tags"], 2),
        ('size,n\n5" disk,1\n"a\nb",2\n', ["size", "n"], 2),
        (",name\nr1,x\nr2,y\n", ["", "name"], 2),
        ("0,1\n0,1\n1,0\n", ["0", "1"], 2),
        ("Sales\ntown,2023,2024\nx,1,2\n", ["town", "2023", "2024"], 1),
        ("Report,Sales\nBy,me\n\nx,y\n1,2\n", ["x", "y"], 1),
        ("Trips\n\nminutes\n12\n\n14\n\n", ["minutes"], 3),
        ("a,b\nx,y\n\nz,w\nv,u\n", ["a", "b"], 3),
        ("rating,n\nGood,5\nPoor,4\nAverage,70\n", ["rating", "n"], 3),
        ("shop,n\nTotal,5\nShell,4\nTotal,7\nEsso,1\nTotal,2\n", ["shop", "n"], 5),
        (",plan,children\nann,a,none\nbob,b,2\ncy,c,1\n", ["", "plan", "children"], 3),
        ("name,kids,y\nann,2,no\n,,\nbob,none,no\ncy,1,yes\n", ["name", "kids", "y"], 3),
        ("Source,Bank\n\nCountry,Code,1960,1961\nx,X,1,2\ny,Y,3,4\n", ["Country", "Code", "1960", "1961"], 2),
        ('"Churn" report\nx,y\n1,"a"\n', ["x", "y"], 1),
        ("North, South, East\nx,y\n1,2\n3,4\n", ["x", "y"], 2),
        ("Region;Betrag,EUR;y\nn;0,5;no\n", ["Region", "Betrag,EUR", "y"], 1),
        ("quality,area,rooms\n" + "average,40,5\ngood,45,4\n" * 9 + "average,50,\n", ["quality", "area", "rooms"], 19),
        ("n,y\n1,a\n2,b\n3,a\n6,b\n", ["n", "y"], 4),
    ],
)
def test_a_table_is_not_taken_for_something_else(tmp_path, text, columns, n_rows):
    table = od.scan(save(tmp_path, "t", text))
    assert (table.columns, len(table)) == (columns, n_rows)


def column(cells, separator=","):
    return as_csv(pl.DataFrame({"x": cells, "y": [row % 2 for row in range(len(cells))]}), separator=separator)


HALVES = [f"{row}.5" for row in range(300)]
PLAIN = column(HALVES)
PLAIN_ROWS = PLAIN.splitlines(keepends=True)
DAYS = [f"{1 + row % 11:02d}/{1 + row % 7:02d}/2024" for row in range(60)]
ISO = {"dmy": [f"2024-{day[3:5]}-{day[:2]}" for day in DAYS], "mdy": [f"2024-{day[:2]}-{day[3:5]}" for day in DAYS]}
THOUSANDS = [f"{1 + row % 9},{row * 37 % 1000:03d}" for row in range(60)]


def spliced(at, *lines):
    return "".join([*PLAIN_ROWS[:at], *lines, *PLAIN_ROWS[at:]])


@pytest.mark.parametrize(
    ("content", "place", "option", "clean"),
    [
        (column(DAYS), "'x', row 8: '08/01/2024' may have the day first", "--dates dmy", column(ISO["dmy"])),
        (column(DAYS), "'x', row 8", "--dates mdy", column(ISO["mdy"])),
        (
            column([f"24-{1 + row % 3:02d}-{1 + row % 28:02d}" for row in range(60)]),
            "'x', row 1: '24-01-01' may start with the year",
            "--dates ymd",
            column([f"2024-{1 + row % 3:02d}-{1 + row % 28:02d}" for row in range(60)]),
        ),
        (
            column(THOUSANDS),
            "row 1: '1,000' may be 1000 or 1.000",
            "--decimal point",
            column(THOUSANDS, "|").replace(",", ""),
        ),
        (column(THOUSANDS), "row 1: '1,000'", "--decimal comma", column(THOUSANDS, "|").replace(",", ".")),
        (
            column(THOUSANDS, ";").replace(",", "."),
            "'1.000' may be",
            "--decimal comma",
            column(THOUSANDS, ";").replace(",", ""),
        ),
        (column([*HALVES[:-1], "299,5"]), "row 300: '299,5' needs a decimal comma", "--decimal point", PLAIN),
        (column([*HALVES, "tbc"]), "'x', row 301: 'tbc' is not a number", "--missing tbc", column([*HALVES, None])),
        (column([*"12345" * 9, "tbc"]), "row 46: 'tbc'", "--missing tbc", column([*"12345" * 9, None])),
        (column([*"12345" * 9, "03"]), "row 46: '03' is padded", "--numeric x", column([*"12345" * 9, "3"])),
        (spliced(1, "kg,\n"), "'x', row 1: 'kg' is not a number", "--skip-lines 2", PLAIN),
        (PLAIN + "Total,150\n", "line 302 is like a total", "--totals skip", PLAIN),
        (PLAIN + "45000,\n", "line 302 is like a total", "--totals skip", PLAIN),
        (PLAIN + "Total,150\nAverage,0.5\n,\n", "lines 302, 303 are like", "--totals skip", PLAIN),
        (
            column(HALVES, "\t").replace("\n7.5", '\n"7.5').replace("\n9.5", '\n9.5"'),
            "line 9 opens a quote",
            "--quotes text",
            PLAIN,
        ),
        (spliced(200, "X,Y\n"), "line 201 is the header again", "--allow-repeats", PLAIN),
        (
            spliced(200, "7.5\n"),
            "line 201 does not have the header's 2 cells, but 1",
            "--ragged pad",
            spliced(200, "7.5,\n"),
        ),
        (spliced(200, "7,5,1\n"), "line 201 .* but 3", "--ragged skip", PLAIN),
        (spliced(200, ",\n", "7.5\n"), "line 202 .* but 1", "--ragged skip", PLAIN),
        ("z,x\n" + PLAIN, "no column 'y'", "--header 2", PLAIN),
        (
            as_xlsx({"May": rows_of(pl.read_csv(PLAIN.encode())), "June": [["x", "y"], [1, 0]]}),
            "sheets: 'May', 'June'",
            "--sheet May",
            PLAIN,
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_an_ambiguous_file_names_the_place_and_the_option_that_settles_it(oddsmith, content, place, option, clean):
    command = ("fit", save(Path(), "odd", content), "--target", "y", "--model", "logistic", "-o", "m.odds")
    message = oddsmith(*command, fails=True)
    assert re.match(f"error: odd.csv: .*{place}", message) and option in message and not Path("m.odds").exists()
    oddsmith(*command, *shlex.split(option))
    expected = od.LogisticRegression().fit(rows := od.scan(save(Path(), "clean", clean)), "y")
    assert np.array_equal(od.load("m.odds").profile_.mean, expected.profile_.mean)
    np.testing.assert_allclose(od.load("m.odds").predict_proba(rows), expected.predict_proba(rows), rtol=1e-9)


def test_totals_are_skipped_with_their_subtotals_and_nothing_else(tmp_path):
    rows = [f"{name},north,{amount}\n" for amount, name in enumerate(["Total Gym", "soap", "Colgate Total"] * 9)]
    for end in ("Total sales,,702.03\nMax,,26\n", "Grand total,,\n", "South total,,351\n"):
        path = save(tmp_path, "t", "".join(["product,region,amount\n", *rows, "North total,,351\n", *rows, end]))
        assert od.scan(path, totals="skip").numbers("amount").tolist() == [*range(27)] * 2


def test_repeated_names_are_numbered_on_request(tmp_path):
    path = save(tmp_path, "t", "a,b,a,a_2,,\n1,2,3,4,5,6\n")
    with pytest.raises(od.InputError, match=r"t\.csv: columns 1 and 3 are both named 'a'.*allow_repeats=True"):
        od.scan(path)
    assert od.scan(path, allow_repeats=True).columns == ["a", "b", "a_2_2", "a_2", "", "column_6"]


def test_what_was_left_out_is_said_and_messages_name_the_line(oddsmith):
    save(Path(), "t", "Title\n\n" + spliced(5, "\n", ",\n", "soon,1\n") + "Source: us\n")
    assert "line 307 does not have" in oddsmith("density", "t.csv", "x", fails=True)
    _, err = oddsmith("density", "t.csv", "x", "--skip-lines", "10,-1")
    assert err.splitlines() == [
        "t.csv: the header is line 3, so line 1 is left out.",
        "t.csv: 2 empty rows left out.",
        "t.csv: lines 10, 307 are left out as asked.",
    ]
    save(Path(), "t", "Title\n\n" + spliced(5, "soon,1\n"))
    assert "row 5 (line 8): 'soon'" in oddsmith("density", "t.csv", "x", "--header", 3, fails=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"\xef\xbb\xbf\r\n \r\n", "the file is empty"),
        (b"x,y\n", "a header but no rows"),
        (b"x,y\n,\n", "a header but no rows"),
        (b"x,y\n1,0\n2,0\n", "column 'y': every row has one class"),
        (b"x,y\n1,\n2,NA\n", "column 'y': no row has a label"),
        (b"x,y\n1,0.5\n2,inf\n", "column 'y', row 2: inf"),
        (b"x,y\n1,\n2,0\ninf,1\n", "column 'x', row 3: inf"),
        (b"y\n0\n1\n", "no column is left"),
        (b'x,y\na,0\n"5 disk,1\nb,0\nc,1\n', "line 3 has an unpaired quote"),
        (b'x,y\na,0\n"5 disk,1\nb,0\n"c,1\n', "line 3 has an unpaired quote"),
        ("x,y\né,0\nü,1\nñ,1\n".encode() + b"\xe8,0\n", "line 5 is not utf-8"),
        (b"x,y\n$1,0\n\xe2\x82\xac2,1\n$3,1\n", "row 2: '€2' is not in the same unit as '.1'"),
        (b"x,y\n10%,0\n20,1\n30%,1\n", "row 2: '20' is not in the same unit"),
        (b"x,y\n31/01/2024,0\n01/31/2024,1\n30/01/2024,1\n", "row 2: '01/31/2024' has the month first"),
        (b"x,y\n30/01/2024,0\n31/02/2024,1\n", "row 2: '31/02/2024' is not a date"),
        (b'{"x": 1, "y": 0}\n{"x": 2, "y"\n', "line 2 is not JSON"),
        (b'{"x": 1, "y": 0, "x": 2}\n', "line 1 .* 'x' is repeated"),
        (b'[{"x": 1, "y": 0}]\n', "line 1 is not an object"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-30], "gzip file that is cut short"),
        (b"PAR1\x15 and no more", "cannot be read as Parquet"),
        (b"x,y\n" + b"a,0\n" * 99 + b'"a "b" c",1\n', "line 101 has an unpaired quote"),
        (b"x,y,z\n" + b"a,b,c\n" * 30 + b"y,x,z\n", "line 32 is the header again, with its columns in another order"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old .xls workbook"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line(oddsmith, content, message):
    Path("bad.csv").write_bytes(content)
    assert re.search(f"bad.csv: .*{message}", oddsmith("fit", "bad.csv", "--target", "y", "-o", "m.odds", fails=True))
    assert not Path("m.odds").exists()


def test_a_workbooks_cells_keep_their_values(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [
        ["region", "tiny", "wait", "mixed"],
        ["north", 1e-12, dt.timedelta(hours=30), 1.234],
        [None, "#DIV/0!", None, "2,5"],
    ]:
        workbook.active.append(row)
    workbook.active.merge_cells("A2:A3")
    workbook.create_sheet("Lists").append(["hidden"])
    workbook["Lists"].sheet_state = "hidden"
    workbook.save(tmp_path / "t.xlsx")
    table = od.scan(tmp_path / "t.xlsx", decimal="comma")
    assert table.frame[:, :3].rows() == [("north", 1e-12, dt.timedelta(hours=30)), ("north", None, None)]
    assert table.numbers("mixed").tolist() == [1.234, 2.5]


def test_json_keys_and_types_may_first_appear_in_the_last_line(tmp_path):
    lines = '{"x": 1, "y": null}\n' * 300
    for last, row in {'{"x": 1, "z": 2}': (1, None, 2), '{"x": "n/a", "y": [1]}': ("n/a", "[1]")}.items():
        assert od.scan(save(tmp_path, "t.jsonl", lines + last)).frame.row(-1) == row
    assert od.scan(save(tmp_path, "t.jsonl", lines + '{"x": 9007199254740993}')).frame[-1, "x"] == str(2**53 + 1)


def test_every_command_reads_standard_input_and_a_sheet(oddsmith, monkeypatch):
    save(Path(), "t.xlsx", as_xlsx({"Notes": [["none"]], "Payments": rows_of(CLEAN)}))
    save(Path(), "clean", as_csv(CLEAN))
    costs, model = ("--miss-cost", "amount", "--review-cost", 5), ("--target", "fraud", "--model", "logistic")
    oddsmith("fit", "clean.csv", *model, "-o", "m.odds")
    for before, after in [
        (["fit"], model),
        (["compare"], [*model, "--json", "--time", "day"]),
        (["density"], ["AMOUNT", "--by", "Town"]),
        (["predict", "m.odds"], []),
        (["decide", "m.odds"], costs),
    ]:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(Path("clean.csv").read_bytes()))))
        outputs = [oddsmith(*before, *source, *after)[0] for source in (["clean.csv"], ["-"], ["t.xlsx", "--sheet", 2])]
        if "m.odds" in before:
            outputs = [pl.read_csv(out.encode())["p_bad"].to_list() for out in outputs]
        elif before == ["compare"]:
            outputs = [re.findall(r'"log_loss": [^\n]*', out) for out in outputs]
        assert outputs[0] and outputs[0] == outputs[1] == outputs[2]
    assert "the sheets are 'Notes', 'Payments'" in oddsmith("report", "m.odds", "t.xlsx", "--sheet", "x", fails=True)
    assert "does not apply" in oddsmith("report", "m.odds", "clean.csv", "--sheet", "x", fails=True)


@pytest.mark.parametrize("model", [od.QDA, od.ConditionalDensity])
def test_a_scan_names_the_target_and_the_weights(tmp_path, model):
    target = "fraud" if model is od.QDA else "age"
    rows = CLEAN.drop("code", "at").with_columns(pl.when(pl.col("age").is_not_null()).then(pl.col(target)))
    with pytest.warns(od.LeftOutWarning, match=f"17 rows with no '{target}'"):
        fitted = model().fit(od.scan(save(tmp_path, "t", as_csv(rows)), ignore="rate"), target.upper(), "items")
    known = rows.drop_nulls(target)
    expected = model().fit(known.drop(target, "items", "rate"), known[target], known["items"])
    assert fitted.target_name_ == target and fitted.schema_.names == expected.schema_.names
    method = "predict_proba" if model is od.QDA else "predict"
    np.testing.assert_allclose(getattr(fitted, method)(known), getattr(expected, method)(known), rtol=1e-6)


def test_compare_takes_a_scan_which_can_be_pickled(tmp_path):
    table = pickle.loads(pickle.dumps(od.scan(save(tmp_path, "t", saving.WAYS["euros"](CLEAN)))))
    found = od.compare(table, "fraud", ["lda"], time="day").to_dict()["models"]
    expected = od.compare(CLEAN.drop("fraud"), CLEAN["fraud"], ["lda"], time="day").to_dict()["models"]
    assert [each["log_loss"] for each in found] == [pytest.approx(each["log_loss"]) for each in expected]


def test_other_scripts_reach_the_pictures_and_the_report(oddsmith):
    rows = saving.table(towns=saving.HEBREW_TOWNS).select(עיר="town", סכום="amount", הונאה="fraud")
    save(Path(), "t", as_csv(rows, {"הונאה": {"bad": "כן", "ok": "לא"}.get}).encode("cp1255"))
    for command in (
        "fit t.csv --target הונאה --model qda --plot a.svg",
        "density t.csv סכום --by עיר --plot b.svg",
        "fit t.csv --target הונאה --model logistic -o m.odds",
        "report m.odds t.csv -o r.html",
    ):
        assert "font" not in oddsmith(*command.split())[1]
    assert all("תל אביב" in Path(name).read_text(encoding="utf-8") for name in ("a.svg", "b.svg", "r.html"))
