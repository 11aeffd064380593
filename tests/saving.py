"""One small table, and the ways in which people and programs save it."""

import csv
import datetime as dt
import gzip
import io
import json
import unicodedata

import numpy as np
import openpyxl
import polars as pl

TOWNS = ["Zürich", "São Paulo", "New York, NY", "St John's", 'The "Hub"']
HEBREW_TOWNS = ["חיפה", "תל אביב", "ירושלים", "באר שבע", "אילת"]
NUMBERS = ("amount", "balance", "items", "rate", "age")


def table(n_rows=150, seed=0, towns=TOWNS):
    random = np.random.default_rng(seed)
    amount, abroad = random.lognormal(6.3, 1.2, n_rows).round(2), random.random(n_rows) < 0.3
    start = np.datetime64("2024-01-01", "us")
    return pl.DataFrame(
        {
            "code": [f"{row:04d}" for row in range(n_rows)],
            "day": np.datetime64("2024-01-01") + random.integers(0, 300, n_rows),
            "at": start + random.integers(0, 400_000, n_rows) * np.timedelta64(1, "m"),
            "amount": amount,
            "balance": random.normal(0, 3_000, n_rows).round(2),
            "items": random.integers(1, 5_000, n_rows),
            "rate": random.integers(0, 1_000, n_rows) / 1_000,
            "town": random.choice(towns, n_rows),
            "abroad": abroad,
            "fraud": np.where(np.log(amount) - 7 + abroad + random.logistic(size=n_rows) > 0, "bad", "ok"),
            "age": [None if row % 9 == 4 else int(age) for row, age in enumerate(random.integers(18, 80, n_rows))],
        },
        schema_overrides={"day": pl.Date, "rate": pl.Float64},
    )


def as_csv(frame, spell=None, separator=",", line_end="\n", blank="", header=str, quoting=csv.QUOTE_MINIMAL):
    """`spell` maps a column's name, or a tuple of names, to how its values are written."""
    spellers = {name: how for key, how in (spell or {}).items() for name in ((key,) if isinstance(key, str) else key)}
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerow(map(header, frame.columns))
    for row in frame.iter_rows(named=True):
        writer.writerow(blank if value is None else spellers.get(name, str)(value) for name, value in row.items())
    return text.getvalue()


def as_xlsx(sheets):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    workbook.save(content)
    return content.getvalue()


def rows_of(frame):
    return [frame.columns, *frame.rows()]


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


def grouped(thousands, decimal):
    return lambda value: f"{value:,}".translate(str.maketrans({",": thousands, ".": decimal}))


def dated(day, time=" %H:%M"):
    return {"day": lambda value: value.strftime(day), "at": lambda value: value.strftime(day + time)}


def truth(yes, no):
    return {"abroad": lambda value: yes if value else no}


def _some_in_capitals():
    turns = iter(range(10**6))
    return lambda value: value.upper() if next(turns) % 7 == 0 else value


def _with_line(frame, at, line):
    lines = as_csv(frame).splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


def _json_lines(frame, **options):
    def plain(value):
        return value.isoformat() if isinstance(value, dt.date) else value

    return "".join(json.dumps({k: plain(v) for k, v in row.items()}, **options) + "\n" for row in frame.to_dicts())


# A name that has a dot ends in the file's suffix. Text is saved as UTF-8.
WAYS = {
    "semicolons": lambda f: as_csv(f, separator=";"),
    "tabs.tsv": lambda f: as_csv(f, separator="\t"),
    "bars.txt": lambda f: as_csv(f, separator="|"),
    "excel's hint": lambda f: "sep=;\n" + as_csv(f, separator=";"),
    "all quoted": lambda f: as_csv(f, quoting=csv.QUOTE_ALL),
    "gzip.csv.gz": lambda f: gzip.compress(as_csv(f).encode()),
    "gzip of utf-16.tsv.gz": lambda f: gzip.compress(as_csv(f, separator="\t").encode("utf-16")),
    "byte-order mark": lambda f: "\ufeff" + as_csv(f, line_end="\r\n"),
    "utf-16": lambda f: as_csv(f, separator="\t", line_end="\r\n").encode("utf-16"),
    "utf-16 unmarked": lambda f: as_csv(f).encode("utf-16-be"),
    "windows-1252": lambda f: as_csv(f).encode("cp1252"),
    "decomposed accents": lambda f: unicodedata.normalize("NFD", as_csv(f)),
    "curly apostrophes": lambda f: as_csv(f).replace("'", "\u2019", 3),
    "bare returns": lambda f: as_csv(f, line_end="\r"),
    "doubled returns": lambda f: as_csv(f, line_end="\r\r\n"),
    "mixed line ends": lambda f: as_csv(f[:99]) + as_csv(f[99:], line_end="\r").split("\r", 1)[1],
    "no last line end": lambda f: as_csv(f).rstrip(),
    "title": lambda f: "Payments, January 2024\n\n" + as_csv(f),
    "padded title": lambda f: "Payments" + ";" * 10 + "\n" + ";" * 10 + "\n" + as_csv(f, separator=";"),
    "export details": lambda f: "# Exported\nBy,the ledger\nRows,150\n" + as_csv(f),
    "group names": lambda f: "When,,,Money,,,,Who,,,\n" + as_csv(f),
    "blank lines": lambda f: "\n" + as_csv(f).replace("\n", "\n\n", 5) + "\n\n",
    "late blank line": lambda f: _with_line(f, 120, "\n"),
    "line of spaces": lambda f: _with_line(f, 120, "  \n"),
    "rows of separators": lambda f: _with_line(f, 70, "," * 10 + "\n") + ("," * 10 + "\n") * 3,
    "trailing separators": lambda f: as_csv(f).replace("\n", ",,\n"),
    "trailing separators below": lambda f: as_csv(f).replace("\n", ",\n").replace(",\n", "\n", 1),
    "empty first column": lambda f: "," + as_csv(f).replace("\n", "\n,")[:-1],
    "spaces round separators": lambda f: as_csv(f, separator="\x01", quoting=csv.QUOTE_ALL).replace("\x01", " , "),
    "no-break spaces": lambda f: as_csv(f, {(*NUMBERS, "town"): lambda x: f"\xa0{x} ".replace(" ", "\xa0")}),
    "direction marks": lambda f: as_csv(f, {("balance", "town"): "\u200e{}".format}, header="\u200f{}".format),
    "capitals": lambda f: as_csv(f, {("town", "fraud"): _some_in_capitals()}, header=" {} ".format).replace(
        " amount ", "Amount", 1
    ),
    **{f"missing as {mark}": lambda f, mark=mark: as_csv(f, blank=mark) for mark in ("NA", "?", "null", "#VALUE!")},
    "decimal commas": lambda f: as_csv(f, {NUMBERS: grouped("", ",")}, ";"),
    "quoted decimal commas": lambda f: as_csv(f, {NUMBERS: grouped("", ",")}, blank="n/a"),
    "thousands commas": lambda f: as_csv(f, {NUMBERS: grouped(",", ".")}),
    "thousands points": lambda f: as_csv(f, {NUMBERS: grouped(".", ",")}, ";"),
    "thousands spaces": lambda f: as_csv(f, {NUMBERS: grouped("\u202f", ",")}, ";"),
    "thousands apostrophes": lambda f: as_csv(f, {NUMBERS: grouped("\u2019", ".")}, ";"),
    "dollars": lambda f: as_csv(f, {("amount", "balance", "age"): lambda x: f"${x:,}" if x > 0 else f"(${-x:,})"}),
    "euros": lambda f: as_csv(f, {NUMBERS: lambda x: grouped(".", ",")(x) + " €"}, ";").encode("cp1252"),
    "other minus signs": lambda f: as_csv(
        f, {"balance": lambda x: f"{-x}-" if x < -999 else f"{x}".replace("-", "\u2212")}
    ),
    "per cent of a share": lambda f: as_csv(f, {"rate": "{:.1%}".format}),
    "day first": lambda f: as_csv(f, dated("%d/%m/%Y")),
    "month first": lambda f: as_csv(f, dated("%m/%d/%y", " %I:%M %p")),
    "dotted dates": lambda f: as_csv(f, dated("%d.%m.%Y", " %H:%M:%S")),
    "year first": lambda f: as_csv(f, dated("%Y/%m/%d")),
    "month names": lambda f: as_csv(f, dated("%d-%b-%Y")),
    "long dates": lambda f: as_csv(f, dated("%A, %B %d, %Y", " at %I:%M %p")),
    **{f"{yes} and {no}": lambda f, pair=(yes, no): as_csv(f, truth(*pair)) for yes, no in ("YN", "tf", ("Yes", "no"))},
    "typed.parquet": lambda f: written(f.write_parquet),
    "misnamed Parquet": lambda f: written(f.write_parquet),
    "typed.arrow": lambda f: written(f.write_ipc),
    "stream.arrows": lambda f: written(f.write_ipc_stream),
    "compact.jsonl": lambda f: written(f.write_ndjson),
    "escaped.ndjson.gz": lambda f: gzip.compress(_json_lines(f).encode()),
    "with NaN.jsonl": lambda f: "\ufeff" + _json_lines(f).replace("null", "NaN").replace("\n", "\r\n\n"),
    "plain.xlsx": lambda f: as_xlsx(
        {"Read me": [["Exported"], ["by the ledger"]], "Spare": [], "Payments": rows_of(f)}
    ),
    "laid out.xlsx": lambda f: as_xlsx(
        {"A": [["Payments"], [], *([None, *("n/a" if x is None else x for x in row)] for row in rows_of(f))]}
    ),
}
