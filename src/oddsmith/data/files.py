"""Read and write CSV and Parquet files."""

import csv
import re
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import polars as pl

from oddsmith.data.atomic import replacing
from oddsmith.data.polars_cells import frame_of, plain_numbers, unnamed
from oddsmith.data.table import distinct_names
from oddsmith.errors import InputError

_PARQUET_SUFFIXES = (".parquet", ".pq")
_HEAD_ROWS = 200
_SEPARATORS, _SNIFFED_CHARACTERS = ",;\t|", 2_000
_NOT_UTF8 = "it is not UTF-8 text; save it as a UTF-8 CSV or, if it is Parquet, name it .parquet"
_FORMULA = r"^\s*[=+\-@].|^[\t\r]"
_SIGNED_AMOUNT = r"^\s*[-+][$€£]?[\d.,]+([eE][-+]?\d+)?%?\s*$"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET_SUFFIXES


def check_output(path: Path) -> None:
    if path.suffix.lower() not in ("", ".csv", *_PARQUET_SUFFIXES):
        raise InputError(f"results are written as .csv or .parquet, not as {path.suffix}")


def read_table(path: Path, text_columns: Collection[str] | None = None) -> pl.DataFrame:
    """A file's rows. A CSV's cells stay as typed, since what they mean is for a schema to decide.

    A caller that needs only `text_columns` as typed lets the others be parsed while reading, which is quicker.
    """
    if path.exists() and not path.is_file():
        raise InputError("this is not a regular file")
    with path.open("rb") as file:
        try:
            frame = pl.read_parquet(file) if is_parquet(path) else _read_csv(path, text_columns)
        except pl.exceptions.NoDataError:
            raise InputError("the file is empty") from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            kind = "Parquet" if is_parquet(path) else "CSV"
            raise InputError(f"it cannot be read as {kind}: {str(error).splitlines()[0]}") from None
    if frame.is_empty():
        raise InputError("the file has a header but no rows")
    return frame


def _read_csv(path: Path, text_columns: Collection[str] | None) -> pl.DataFrame:
    separator = _separator(path)
    scan = partial(pl.scan_csv, path, separator=separator, infer_schema=False, glob=False)
    try:
        head = scan().head(_HEAD_ROWS).collect()
        names = _header(head)
        frame = None
        if text_columns is not None:
            # If a later cell is not a plain number, the column is read as text and the schema names the cell.
            with suppress(pl.exceptions.ComputeError):
                frame = scan(schema_overrides=_decimal_columns(head, text_columns)).collect()
        frame = scan().collect() if frame is None else frame
    except pl.exceptions.ComputeError:
        _check_rows(path, separator)
        _refuse_stray_quote(path)
        raise
    frame.columns = list(names)
    if frame[:, -1].has_nulls():  # Polars fills a short row with nulls, and makes a row of a blank line.
        frame = frame.filter(~pl.int_range(pl.len()).is_in(_check_rows(path, separator)))
    return frame


def _separator(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        header = next((line for line in file if line.strip()), "")
    if "\ufffd" in header or "\0" in header:
        raise InputError(_NOT_UTF8)
    if header.endswith("\r"):
        raise InputError("its lines end in a bare carriage return; save it with Unix or Windows line ends")
    try:
        return csv.Sniffer().sniff(header[:_SNIFFED_CHARACTERS], _SEPARATORS).delimiter
    except csv.Error:  # One column.
        return ","


def _header(head: pl.DataFrame) -> tuple[str, ...]:
    # Polars renames a repeated header.
    first_names = {name: re.sub(r"_duplicated_\d+$", "", name) for name in head.columns}
    names = [(first if first in first_names else name).strip() for name, first in first_names.items()]
    if names.count("") > 1:
        raise InputError("several columns have no name; the first line must be the header, and not a title")
    return distinct_names(names)


def _decimal_columns(head: pl.DataFrame, text_columns: Collection[str]) -> dict[str, type[pl.DataType]]:
    return {
        name: pl.Float64
        for name, cells in zip(head.columns, map(unnamed, head), strict=True)
        if name.strip() not in text_columns
        and cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()
        and cells.str.contains(".", literal=True).any()
    }


def _check_rows(path: Path, separator: str) -> list[int]:
    """Refuse a row with more or fewer cells than the header. Returns the rows that are blank lines."""
    blank: list[int] = []
    csv.field_size_limit(2**31 - 1)
    with path.open(newline="", encoding="utf-8-sig") as file:
        reader = csv.reader(file, delimiter=separator)
        try:
            width = len(next(filter(None, reader), []))
            for row, cells in enumerate(reader):
                if len(cells) == width:
                    continue
                if "".join(cells).strip():
                    raise InputError(
                        f"line {reader.line_num} does not have the header's {width} cells, but {len(cells)}"
                    )
                if width > 1:
                    blank.append(row)
        except UnicodeDecodeError:
            raise InputError(_NOT_UTF8) from None
        except csv.Error as error:
            raise InputError(f"line {reader.line_num} cannot be read: {error}") from None
    return blank


def _refuse_stray_quote(path: Path) -> None:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if line.count('"') % 2:
                raise InputError(f'line {number} has an unpaired quote; write a cell such as 5" disk as "5"" disk"')


def write_table(frame: pl.DataFrame, path: Path) -> None:
    with replacing(path) as file:
        if is_parquet(path):
            frame.write_parquet(file)
        else:
            write_csv(frame, file)


def write_csv(frame: pl.DataFrame, file: BinaryIO) -> None:
    """Text that a spreadsheet would run as a formula is written after an apostrophe."""
    columns = [_for_csv(unnamed(column), column.name).alias(str(at)) for at, column in enumerate(frame)]
    header = _for_csv(pl.Series([name or None for name in frame.columns], dtype=pl.String), "")
    header.to_frame().transpose().write_csv(file, include_header=False)
    pl.DataFrame(columns).write_csv(file, include_header=False)


def _for_csv(column: pl.Series, name: str) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise InputError("a CSV cannot hold its cells; write .parquet instead", column=name)
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    cells = column.cast(pl.String)
    not_numbers = cells.cast(pl.Float64, strict=False).is_null()
    if not_numbers.sum() == cells.null_count():
        return cells
    runs = not_numbers & cells.str.contains(_FORMULA)
    if runs.any():
        runs &= ~cells.str.contains(_SIGNED_AMOUNT)
    return ("'" + cells).zip_with(runs, cells) if runs.any() else cells


def with_numbers_parsed(frame: pl.DataFrame) -> pl.DataFrame:
    """A CSV's columns as Parquet should hold them: numbers as numbers, unless a digit would be lost."""

    def parsed(column: pl.Series) -> pl.Series:
        numbers = plain_numbers(unnamed(column))
        rounded = numbers is not None and numbers.dtype.is_float() and (numbers.fill_nan(0).abs() >= 2**53).any()
        return column if numbers is None or rounded else numbers.alias(column.name)

    return frame_of([parsed(column) for column in frame])
