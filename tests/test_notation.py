"""Numbers, dates and booleans in text, against the values that they were written from."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from saving import as_csv, grouped

import oddsmith as od
from oddsmith.data.inference import infer_schema
from oddsmith.data.table import as_table

EPOCH = dt.datetime(1970, 1, 1)


def read(cells, library=pl.DataFrame):
    schema, features = infer_schema(as_table(library({"x": cells})))
    return schema.columns[0], np.asarray(features.columns[0]).tolist() if schema.numeric else None


def scanned(tmp_path, separator=",", **columns):
    (tmp_path / "t.csv").write_text(as_csv(pl.DataFrame(columns), separator=separator), encoding="utf-8")
    return od.scan(tmp_path / "t.csv")


@pytest.mark.parametrize("seed", range(12))
def test_any_style_of_number_gives_back_its_value_or_is_refused(seed):
    random, n_read = np.random.default_rng(seed), 0
    for _ in range(25):
        decimal = random.choice([".", ","])
        thousands = random.choice(["", " ", "\xa0", "'", ",."[decimal == ","]])
        unit = random.choice(["{}", "${}", "{} €", "£ {}", "R$ {}", "CHF {}", "{} zł", "₪{}"])
        minus = random.choice(["-{}", "({})", "{}-", "\u2212{}"])
        values = (random.normal(0, 10.0 ** random.integers(0, 7), random.integers(1, 9))).round(random.integers(4))
        spell = grouped(thousands, decimal)
        cells = [(minus if value < 0 else "{}").format(unit.format(spell(abs(value)))) for value in values.tolist()]
        cells = [cell.replace(f"{decimal}0", "") if (values % 1 == 0).all() else cell for cell in cells]
        if decimal == "," and not any("," in cell for cell in cells) and thousands == ".":
            continue  # With nothing else to go by, 1.234 is a plain number.
        try:
            column, found = read([*cells, "n/a"], random.choice([pl.DataFrame, pd.DataFrame]))
        except od.InputError as error:
            assert "may be" in str(error) and "decimal='comma'" in str(error)
            continue
        assert column.kind == "number" and found[:-1] == values.tolist() and np.isnan(found[-1]), cells
        n_read += 1
    assert n_read > 15


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12,34,567.5", "1,000"], [1234567.5, 1000]),
        (["7%", "0", "-12.5 %"], [0.07, 0, -0.125]),
        (["Rs.12", "Rs. .5"], [12, 0.5]),
        ([" $1,200.00 ", " $-   ", "3"], [1200, 0, 3]),
        (["12.-", "CHF 1'000.50"], [12, 1000.5]),
        (["1,5E-3", "2"], [0.0015, 2]),
        (["\uff11\uff12\uff0e\uff15", "\u0661\u0662"], [12.5, 12]),
        (["12.5 kg", "3.25 kg"], [12.5, 3.25]),
        (["12.5 m\xb2", "3.25 m\xb2"], [12.5, 3.25]),
        (["MXN 4,037.01", "MXN 5"], [4037.01, 5]),
        ([f"{row}kg" for row in range(30)] + ["50"], [*range(30), 50]),
        (["1 month"] + [f"{row} months" for row in range(2, 30)], [*range(1, 30)]),
        (["1,234"] * 5_000 + ["0,5"], [1.234] * 5_000 + [0.5]),
        (["1,234"] * 5_000 + ["1,234,567"], [1234] * 5_000 + [1234567]),
    ],
)
def test_rarer_numbers(cells, values):
    assert read(cells)[1] == values


@pytest.mark.parametrize("seed", range(6))
def test_any_style_of_date_gives_back_its_moment_or_is_refused(seed):
    random, n_read = np.random.default_rng(seed), 0
    days = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%Y.%m.%d", "%d %b %Y", "%B %d, %Y", "%a, %d-%b-%y"]
    times = {"": 86_400, " %H:%M": 60, " %I:%M:%S %p": 1, "T%H:%M:%S.000Z": 1, ", %H:%M:%S +0000": 1}
    for _ in range(40):
        day, time = random.choice(days), random.choice(list(times))
        seconds = random.integers(9e8, 1.9e9, random.integers(1, 7)) // times[time] * times[time]
        cells = [(EPOCH + dt.timedelta(seconds=second)).strftime(day + time) for second in seconds.tolist()]
        try:
            column, found = read([*cells, None])
        except od.InputError as error:
            assert "dates='dmy'" in str(error), cells
            continue
        assert column.kind == "date" and found[:-1] == (seconds / 86_400).tolist(), cells
        n_read += 1
    assert n_read > 30


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("March 3rd, 2024", "2024-03-03"),
        ("31JAN2024", "2024-01-31"),
        ("2024年1月31日 9:05", "2024-01-31 09:05"),
        ("2024-02", "2024-02-01"),
        ("Jan-24", "2024-01-01"),
        ("22.3.24", "2024-03-22"),
        ("13/11/2023 - 19:41", "2023-11-13 19:41"),
        ("Sept 2024", "2024-09-01"),
        ("31/12/45", "1945-12-31"),
        ("1/31/2024 12:30 am", "2024-01-31 00:30"),
        ("31.01.2024 10:00 +05:30", "2024-01-31 04:30"),
        ("31\xa0Jan 2024 10:00", "2024-01-31 10:00"),
    ],
)
def test_rarer_dates(cell, moment):
    expected = (dt.datetime.fromisoformat(moment) - EPOCH) / dt.timedelta(1)
    assert read([cell] * 2_001)[1] == [expected] * 2_001


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "1", "2", "3+"],
        ["36 months", "60 months"],
        ["1.2.3", "1.10.0", "2.0.1"],
        ["10.0.0.1", "192.168.1.20"],
        ["007", "042", "100"],
        ["1st", "2nd", "3rd"],
        ["18-25", "26-35", "65+"],
        ["v1", "v2", "v30"],
        ["1", "2", "a", "b", "c"],
        ["2.0 TDI", "1.6 TSI"],
        ["RS-1", "RS-2", "RS-12"],
        ["KR1003", "KR1009"],
        ["2008/09", "2009/10", "2012/13"],
        ["MAR-1006", "DEC5669"],
        ["+34 637 958 684", "+34 611 222 333"],
        ["172.217.161.107", "114.52.129.191"],
        ["$5", "$10", "$25", "$50+"],
        [f"{1000 + row} {['AB', 'CD', 'XZ'][row % 3]}" for row in range(30)],
        ["M", "F"],
        ["T", "F", "N"],
        ["N"],
    ],
)
def test_labels_that_only_look_like_values_stay_labels(tmp_path, levels):
    schema, _ = infer_schema(scanned(tmp_path, x=levels * 30).table())
    assert sorted(schema.columns[0].levels) == sorted(levels)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{row}.5" for row in range(60)] + [f"see note {row}" for row in range(30)],
        ["1", "2", "3", "4", "unknown"] * 10,
        ["0", "1"] * 500 + ["x", "y", "z"],
        ["none"] * 5_000 + [str(row) for row in range(1, 40)],
        [f"{row} kg" for row in range(1, 60)] + ["500 g"],
        [str(row) for row in range(60)] + ["12k"],
        [str(row * 37) for row in range(1, 300)] + ["0450"],
        [f"{13 + row % 9}.05.2024 02.{row:02d}" for row in range(60)],
    ],
)
def test_numbers_never_become_categories_silently(cells):
    with pytest.raises(od.InputError, match=r"column 'x', row \d+: .*categorical='x'"):
        read(cells)


def test_another_column_of_the_file_settles_a_doubt(tmp_path):
    def first_row(**columns):
        return [column[0] for column in infer_schema(scanned(tmp_path, **columns).table())[1].columns]

    assert first_row(separator=";", a=["1.234", "5"], b=["0,5", "1"]) == [1234, 0.5]
    assert first_row(a=["1,234", "5"], b=["0,5", "1"]) == [1.234, 0.5]
    assert first_row(a=["1,234", "5"], b=["0.5", "1"]) == [1234, 0.5]
    assert first_row(a=["1.234", "5"], b=["x", "y"]) == [1.234]
    assert first_row(a=["02/01/1970"], b=["31/01/1970"]) == [1, 30]
    for others in ({"b": ["1,2", "3"]}, {"separator": ";", "b": ["0,5", "1"], "c": ["0.5", "1"]}):
        with pytest.raises(od.InputError, match="may be 1234 or"):
            first_row(a=["1.234", "5"], **others)
    assert infer_schema(od.scan(tmp_path / "t.csv", categorical="b").table())[1].columns[0][0] == 1.234


def test_a_number_among_text_is_never_read_as_thousands(tmp_path):
    with pytest.raises(od.InputError, match="needs a decimal point"):
        read([1.234, "2,5"], pd.DataFrame)
    model = od.LogisticRegression().fit({"x": ["1.200,5", "7,25"] * 5}, [0, 1] * 5)
    assert model.decision_function({"x": [1.234, None]})[0] == model.decision_function({"x": [1.234]})[0]


def test_options_hold_for_every_spelling(tmp_path):
    scanned(tmp_path, ";", day=["24-Jul-25", "23-Aug-01", None], x=["9.999", "(9.999,0)", "9999,00 €"])
    days, x = infer_schema(od.scan(tmp_path / "t.csv", dates="ymd", missing=9999).table())[1].columns
    assert days[:2].tolist() == [19929, 19570] and np.array_equal(x, [np.nan, -9999, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    ("trained", "new", "value"),
    [
        (["1.200,5", "7,25"], "1.234", 1234.0),
        (["1.200,5", "7,25"], "1,234", 1.234),
        (["1.200,5", "7,25"], "12.5", 12.5),
        (["1,5", "7,25"], "1.234", 1.234),
        (["1,200.5", "7.25"], "1,234", 1234.0),
        (["12%", "50%"], "30%", 0.3),
        (["0.12", "0.5"], "30%", 0.3),
        (["12", "50"], "30%", 30.0),
        (["0.1", "1.3"], "1.1%", 1.1),
        (["0", "1"], "yes", 1),
        (["31/01/2024", "01/03/2024"], "01/02/2024", dt.date(2024, 2, 1)),
        (["01/31/2024", "03/01/2024"], "01/02/2024", dt.date(2024, 1, 2)),
        (["Y", "N"], "true", True),
    ],
)
def test_the_model_settles_what_next_months_file_leaves_open(tmp_path, trained, new, value):
    model = od.LogisticRegression().fit(scanned(tmp_path, x=trained * 10, y=[0, 1] * 10), "y")
    od.save(model, tmp_path / "m.odds")
    expected = model.decision_function(pl.DataFrame({"x": [value]}))
    for rows in (scanned(tmp_path, x=[new]), pd.DataFrame({"x": [new]}), pl.DataFrame({"x": [new]})):
        assert od.load(tmp_path / "m.odds").decision_function(rows) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("trained", "new", "message"),
    [
        (["$1", "$2"], ["€3"], "is not in \\$, as training was"),
        (["US$1", "US$2"], ["HK$3"], "is not in \\$"),
        (["1.5", "2"], ["3 kg"], "'3 kg' is not a number"),
        (["1.5", "2"], ["1,234"], "may be 1234 or 1.234"),
        (["31/01/2024", "01/03/2024"], [f"0{day}/02/2024" for day in range(1, 10)] + ["02/13/2024"], "day first or"),
    ],
)
def test_what_the_model_cannot_settle_is_refused(tmp_path, trained, new, message):
    model = od.LogisticRegression().fit(scanned(tmp_path, x=trained * 10, y=[0, 1] * 10), "y")
    with pytest.raises(od.InputError, match=message):
        model.predict({"x": new})


def test_a_files_labels_are_one_class_however_spelt(tmp_path):
    table = scanned(
        tmp_path, x=range(12), y=["Yes", "Y", "yes ", "Yes", "TRUE", "No", "no", "No", "N", "0", "No", "No"]
    )
    model = od.LogisticRegression().fit(table, "y")
    assert model.classes_.tolist() == ["No", "Yes"] and model.class_weights_.tolist() == [7, 5]
