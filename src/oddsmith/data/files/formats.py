"""Which format a file is in, by its first bytes, and the checks that hold for all of them."""

import glob
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from oddsmith.data.files.content import Content, has_wide_characters
from oddsmith.data.files.delimited import read_delimited
from oddsmith.data.files.header import clean_name, column_names
from oddsmith.data.files.json_lines import read_json_lines
from oddsmith.data.files.options import (
    ARROW,
    CSV,
    JSON_LINES,
    MAX_CELL_BYTES,
    PARQUET,
    SUFFIXES,
    XLSX,
    Reading,
    check_width,
    suffix_of,
)
from oddsmith.data.files.sheet import Laid, lay_out
from oddsmith.data.files.workbook import read_workbook
from oddsmith.data.polars_cells import unnamed
from oddsmith.errors import InputError

_ARROW_STREAM = b"\xff\xff\xff\xff"
_STARTS = {b"PAR1\x15": PARQUET, b"ARROW1": ARROW, _ARROW_STREAM: ARROW, b"PK\x03\x04": XLSX}
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password; save it as .xlsx with none",
    b"%PDF-": "a PDF, and not a table",
    b"SQLite format": "an SQLite database; export a table from it",
    **dict.fromkeys(
        (b"\xfd7zXZ", b"BZh91AY", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"), "packed, but not by gzip; unpack it"
    ),
}
_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\[?\s*\{\s*"')
_TEXT_OPTIONS, _SHEET_OPTIONS = ("encoding", "separator", "quotes"), ("header", "skip_lines")
_OPTIONS = {XLSX: ("sheet", *_SHEET_OPTIONS), JSON_LINES: ("encoding",), CSV: (*_TEXT_OPTIONS, *_SHEET_OPTIONS)}


class Read(NamedTuple):
    laid: Laid
    format: str
    separator: str = ""


def read_whole(content: Content, path: Path, reading: Reading, text_columns: Collection[str] | None) -> Read:
    check_options(kind := format_of(content, path), reading)
    read = read_content(content, kind, reading, text_columns)
    if read.laid.frame.is_empty():
        raise InputError("the file has a header but no rows")
    return read


def check_options(kind: str, reading: Reading) -> None:
    for option in ("sheet", *_TEXT_OPTIONS, *_SHEET_OPTIONS):
        if getattr(reading, option) not in (None, (), []) and option not in _OPTIONS.get(kind, ()):
            raise InputError(f"it is {kind}, to which the {option.replace('_', '-')} option does not apply")


def read_content(
    content: Content, kind: str, reading: Reading, text_columns: Collection[str] | None, n_before: int = 0
) -> Read:
    """`n_before` lines of the file lie between the header and these rows."""
    separator, notes = "", list[str]()
    if kind == CSV:
        (sheet, separator), notes = _as_text(content, reading, lambda text: read_delimited(text, reading, text_columns))
        laid = lay_out(sheet._replace(n_before=n_before), reading)
    elif kind == XLSX:
        sheet, notes = read_workbook(content, reading)
        laid = lay_out(sheet, reading)
    else:
        frame, notes = (
            _as_text(content, reading, partial(read_json_lines, n_before=n_before))
            if kind == JSON_LINES
            else (_typed(content, kind), [])
        )
        laid = _named(frame, reading)
    if kind != CSV or len(content.data) > MAX_CELL_BYTES // 3:
        _check_cells(laid.frame)
    return Read(laid._replace(notes=notes + laid.notes), kind, separator)


def _named(frame: pl.DataFrame, reading: Reading) -> Laid:
    frame.columns = column_names([clean_name(name) for name in frame.columns], reading, None)
    return Laid(frame, [])


def _lazy(path: Path, kind: str) -> pl.LazyFrame:
    if kind == PARQUET:
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)
    return pl.scan_ipc(glob.escape(str(path)), hive_partitioning=False)


def lazy_frame(content: Content, kind: str) -> pl.LazyFrame | None:
    """None unless any run of the file's rows can be read alone."""
    if content.path is None or kind not in (PARQUET, ARROW) or content.data[:4] == _ARROW_STREAM:
        return None
    with typed_errors(kind):
        return _lazy(content.path, kind)


def read_rows(path: Path, kind: str, reading: Reading, start: int, stop: int) -> Read:
    with typed_errors(kind):
        frame = _lazy(path, kind).slice(start, stop - start).collect()
    check_width(frame.width)
    _check_cells(frame)
    return Read(_named(frame, reading), kind)


def format_of(content: Content, path: Path) -> str:
    if not len(content.data):
        raise InputError("the file is empty")
    start = content.data[:256]
    if problem := next((what for mark, what in _OTHER_FORMATS.items() if start.startswith(mark)), None):
        raise InputError(f"it is {problem}")
    if kind := next((kind for mark, kind in _STARTS.items() if start.startswith(mark)), None):
        return kind
    return JSON_LINES if _OBJECT.match(start) else SUFFIXES.get(suffix_of(path), CSV)


def _as_text[Result](content: Content, reading: Reading, read: Callable[[Content], Result]) -> tuple[Result, list[str]]:
    """UTF-8 is read where it lies."""
    if reading.encoding is None and not has_wide_characters(content.data):
        try:
            return read(content), []
        except UnicodeDecodeError:
            pass
    decoded, notes = content.in_utf8(reading.encoding)
    return read(decoded), notes


@contextmanager
def typed_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"it cannot be read as {kind}: {(str(error) or 'damaged').splitlines()[0]}") from None


def _typed(content: Content, kind: str) -> pl.DataFrame:
    with typed_errors(kind), content.open() as file:
        if kind == PARQUET:
            check_width(len(pl.read_parquet_schema(file)))
            file.seek(0)
            return pl.read_parquet(file)
        # From bytes, since a mapped file could change beneath the frame.
        frame = (pl.read_ipc_stream if content.data[:4] == _ARROW_STREAM else pl.read_ipc)(file.read())
    check_width(frame.width)
    return frame


def _check_cells(frame: pl.DataFrame) -> None:
    for column in frame:
        if column.dtype == pl.String and column.estimated_size() > MAX_CELL_BYTES:
            sizes = unnamed(column).str.len_bytes()
            if (size := sizes[row := sizes.arg_max() or 0] or 0) > MAX_CELL_BYTES:
                problem = f"a cell of {size:,} bytes is past the limit of {MAX_CELL_BYTES:,}"
                raise InputError(problem, column=column.name, row=row)
