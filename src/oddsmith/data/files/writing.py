"""Write a table, whole or not at all."""

import gzip
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import polars as pl
from polars.io.plugins import register_io_source

from oddsmith.data.atomic import replacing
from oddsmith.data.figures import Figures
from oddsmith.data.files.options import ARROW, CSV, JSON_LINES, PARQUET, SUFFIXES, suffix_of
from oddsmith.data.files.scan import Scan
from oddsmith.data.polars_cells import frame_of, plain_numbers, unnamed
from oddsmith.errors import InputError

_MAY_BE_A_CODE = r"^\s*(\+|[0-9]+[eE][0-9])|[1-9][0-9.]{18}"
_ADDRESS = r"^\W*[A-Za-z]+\$?[0-9]"
_FURTHEST_DAY = 10_000_000
_FORMULA = r"(?s)^\s*[=+\-@\uff1d\uff0b\uff0d\uff20].|^[\t\r]"


def output_format(path: Path) -> str:
    kind, name = SUFFIXES.get(suffix_of(path) or ".csv", ""), path.name.lower()
    if kind != CSV and (kind not in (PARQUET, ARROW, JSON_LINES) or name.endswith((".gz", ".json", ".arrows"))):
        raise InputError(
            f"results are written as .csv or .tsv (perhaps .gz), .parquet, .arrow or .jsonl, not as {path.suffix}"
        )
    return kind


class Frames(NamedTuple):
    """A table, some rows at a time. For a typed format, `types` has those that its first columns must all have."""

    parts: Iterator[pl.DataFrame]
    types: Sequence[Any] | None = None

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Frames:
        return cls(iter([frame]))


def write_table(frames: Frames, path: Path) -> None:
    kind, separator = output_format(path), "\t" if suffix_of(path) == ".tsv" else ","
    with replacing(path) as file:
        try:
            if kind != CSV:
                _write_typed(frames, kind, file)
            elif path.suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
                    write_csv(frames, cast(IO[bytes], _Through(packed)), separator)
            else:
                write_csv(frames, file, separator)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise OSError(None, str(error).splitlines()[0]) from None


def _write_typed(frames: Frames, kind: str, file: IO[bytes]) -> None:
    first = next(frames.parts)
    if (
        kind == JSON_LINES
        and (name := next((each.name for each in first if each.dtype == pl.Binary), None)) is not None
    ):
        raise InputError("JSON cannot hold its cells; write .parquet instead", column=name)
    if frames.types is None:
        {PARQUET: first.write_parquet, ARROW: first.write_ipc, JSON_LINES: first.write_ndjson}[kind](file)  # type: ignore[operator]
        return
    schema = first.schema | {name: dtype for name, dtype in zip(first.columns, frames.types, strict=False) if dtype}
    parts = (frame_of([_as_type(each, schema[each.name]) for each in part]) for part in chain([first], frames.parts))
    if kind == JSON_LINES:
        for part in parts:
            part.write_ndjson(file)
        return
    lazy = register_io_source(lambda *_: parts, schema=schema)
    (lazy.sink_parquet if kind == PARQUET else lazy.sink_ipc)(file)


def _as_type(column: pl.Series, dtype: Any) -> pl.Series:
    is_parsed = column.dtype == pl.String and dtype.is_numeric() and column.count()
    numbers = plain_numbers(unnamed(column)) if is_parsed else None
    return (unnamed(column) if numbers is None else numbers).cast(dtype).alias(column.name)


class _Through:
    """Given a file that has a descriptor, Polars would write past the packing and straight to the disk."""

    def __init__(self, file: gzip.GzipFile) -> None:
        self.write, self.flush = file.write, lambda: None


def write_csv(frames: Frames, file: IO[bytes], separator: str = ",") -> None:
    """Text that a spreadsheet would run as a formula is written after an apostrophe."""
    for position, frame in enumerate(frames.parts):
        columns = [_for_csv(unnamed(column), column.name).alias(str(at)) for at, column in enumerate(frame)]
        if not position:
            header = _for_csv(pl.Series([name or None for name in frame.columns], dtype=pl.String), "")
            header.to_frame().transpose().write_csv(file, include_header=False, separator=separator)
        pl.DataFrame(columns).write_csv(file, include_header=False, separator=separator)


def _for_csv(column: pl.Series, name: str) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        raise InputError("a CSV cannot hold its cells; write .parquet instead", column=name)
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype in (pl.Date, pl.Datetime) and (far := column.dt.epoch("d").abs() > _FURTHEST_DAY).any():
        raise InputError("a CSV cannot hold a date so far off", column=name, row=int(far.arg_true()[0]))
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    cells = column.cast(pl.String)
    # Comparisons are quicker than the pattern, and a digit or an ASCII letter starts no formula.
    suspects = ((cells < "0") | ((cells >= "=") & (cells < "A")) | (cells >= "\x80")).arg_true()
    if len(suspects):
        suspects = suspects.filter(cells.gather(suspects).cast(pl.Float64, strict=False).is_null())
        suspects = suspects.filter(cells.gather(suspects).str.contains(_FORMULA))
    if len(suspects):
        some = cells.gather(suspects)  # To a spreadsheet, -USD100 is a cell's address.
        suspects = suspects.filter(~Figures.of(some).are_amounts | some.str.contains(_ADDRESS))
    return cells.clone().scatter(suspects, "'" + cells.gather(suspects)) if len(suspects) else cells


def with_numbers_parsed(table: Scan, known: Collection[str]) -> pl.DataFrame:
    """A CSV's columns as a typed format should hold them: plain numbers as numbers, unless something would be lost.

    The `known` columns are numbers to a model. Any other may be of phone numbers, versions or codes such as 12E3.
    """

    def parsed(column: pl.Series) -> pl.Series:
        numbers = plain_numbers(cells := unnamed(column))
        if numbers is None or (column.name not in known and cells.str.contains(_MAY_BE_A_CODE).any()):
            return column
        if numbers.dtype.is_float():
            is_rounded = (numbers.fill_nan(0).abs() >= 2**53).any()
            if (
                is_rounded
                or table.has_doubtful_points(column)
                or (column.name not in known and _merges(cells, numbers))
            ):
                return column
        return numbers.alias(column.name)

    return frame_of([parsed(column) for column in table.frame])


def _merges(cells: pl.Series, numbers: pl.Series) -> bool:
    """As 1.1 and 1.10 would."""
    is_decimal = cells.str.contains(r"\.[0-9]*[1-9]")
    return cells.filter(is_decimal).str.strip_chars().n_unique() > numbers.filter(is_decimal).n_unique()
