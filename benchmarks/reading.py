"""From a file to numbers and codes. pandas is told each file's dialect and dates, and oddsmith only to pad rows."""

import gzip
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import oddsmith as od
from benchmarks.harness import OURS, Row, timed
from oddsmith.data.inference import infer_schema
from oddsmith.data.synthetic import payments

_LABELS = dict.fromkeys(("merchant", "channel"), "category")
_GERMAN = {"sep": ";", "decimal": ",", "parse_dates": ["date"], "date_format": "%d.%m.%Y", "dtype": _LABELS}
_PLAIN = {"parse_dates": ["date"], "dtype": _LABELS}


def _german(frame, path):
    text = frame.with_columns(pl.col(pl.Float64).cast(pl.String).str.replace(".", ",", literal=True))
    text.write_csv(path, separator=";", date_format="%d.%m.%Y")


def _dollars(frame, path):
    frame.with_columns(amount=pl.Series([f"${amount:,.2f}" for amount in frame["amount"]])).write_csv(path)


def _without_dollars(read):
    frame = read()
    return frame.assign(amount=frame["amount"].str.replace("[$,]", "", regex=True).astype(float))


def _csv_readers(**options):
    return {f"pandas, {engine}": partial(pd.read_csv, engine=engine, **options) for engine in ("c", "pyarrow")}


def _ragged(frame, path):
    """Every thousandth row lacks its last cell."""
    lines = frame.write_csv().splitlines()
    lines[1_000::1_000] = [line.rpartition(",")[0] for line in lines[1_000::1_000]]
    path.write_text("\n".join(lines))


def _workbook(frame, path):
    frame.to_pandas().to_excel(path, index=False)


_CASES = {
    "a clean CSV of 1M rows": (1_000_000, "t.csv", pl.DataFrame.write_csv, _csv_readers(**_PLAIN)),
    "a clean CSV of 1,000 rows": (1_000, "t.csv", pl.DataFrame.write_csv, _csv_readers(**_PLAIN)),
    "a gzipped CSV of 1M rows": (
        1_000_000,
        "t.csv.gz",
        lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 6)),
        _csv_readers(**_PLAIN),
    ),
    "UTF-16, 1M rows": (
        1_000_000,
        "t.csv",
        lambda frame, path: path.write_text(frame.write_csv(), "utf-16"),
        _csv_readers(encoding="utf-16", **_PLAIN),
    ),
    "decimal commas and day-first dates, 1M rows": (1_000_000, "t.csv", _german, _csv_readers(**_GERMAN)),
    "dollars with thousands commas, 1M rows": (
        1_000_000,
        "t.csv",
        _dollars,
        {
            name: lambda path, read=read: _without_dollars(partial(read, path))
            for name, read in _csv_readers(**_PLAIN).items()
        },
    ),
    "ragged rows, 1M rows": (1_000_000, "t.csv", _ragged, {"pandas, c": partial(pd.read_csv, **_PLAIN)}),
    "JSON Lines, 1M rows": (
        1_000_000,
        "t.jsonl",
        pl.DataFrame.write_ndjson,
        {f"pandas, {name}": partial(pd.read_json, lines=True, engine=name) for name in ("ujson", "pyarrow")},
    ),
    "xlsx, 50k rows": (
        50_000,
        "t.xlsx",
        _workbook,
        {f"pandas, {name}": partial(pd.read_excel, engine=name) for name in ("calamine", "openpyxl")},
    ),
}


def rows():
    for name, case in _CASES.items():
        yield Row(f"Reading {name}", partial(_measure, *case))


def _ours(path):
    schema, features = infer_schema(od.scan(path, ragged="pad").table())
    return dict(zip((column.name for column in schema.numeric), features.columns, strict=True))


def _measure(n_rows, name, write, peers):
    """Accuracy is the count of amounts that differ from those written."""
    frame = payments(n_rows, seed=1)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        write(frame, path := Path(folder, name))
        entries = []
        for reader, read in ({OURS: _ours} | peers).items():
            n_wrong = np.count_nonzero(~np.isclose(np.asarray(read(path)["amount"]), frame["amount"], 1e-12))
            entries.append(timed(reader, partial(read, path), f"{n_wrong} wrong", not n_wrong))
        return entries
