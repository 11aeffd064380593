"""CSV and TSV. Polars reads most files. Python reads one with odd quotes or line ends, or quoted and ragged rows."""

import csv
import io
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple, TextIO

import numpy as np
import polars as pl

from oddsmith.arrays import Array
from oddsmith.data.files.content import MAX_LINE_BYTES, Content, too_long_a_line
from oddsmith.data.files.dialect import Records, check_for_swallowed_rows, has_inner_quotes, separator_of
from oddsmith.data.files.header import TOP_ROWS, Rows, clean_name, header_position
from oddsmith.data.files.options import Reading, check_size
from oddsmith.data.files.sheet import Sheet
from oddsmith.data.spelling import folded

_TOP_CHARACTERS, _BATCH_CELLS, _NARROW = 1 << 22, 1 << 12, 20
_BLANK_LINE, _BARE_RETURN = re.compile(rb"\n(?=\r?\n)"), re.compile(rb"\r(?!\n)")
# It fills a long row, which must not pass for an empty one if its only cells are the extra ones.
_PAST_THE_HEADER = "?"
_ZLIB_STARTS = (b"x^", b"x\x01", b"x\xda")  # Polars would try to unpack a file that starts with the name x^2.
_DECISIVE_POINT = re.compile(r"-?(0?\.\d+|\d{4,}\.\d+|\d+\.(\d\d?|\d{4,}))")


class _Top(NamedTuple):
    separator: str
    lines: list[str]
    has_quotes: bool
    is_spaced: bool
    records: Records  # those after `rows`
    rows: list[list[str]]
    header: int  # a position in `rows`
    n_above: int  # lines, down to the header's end


def _top_of(file: TextIO, content: Content, reading: Reading) -> _Top:
    csv.field_size_limit(2**31 - 1)
    separator, lines = separator_of(_first_lines(file, TOP_ROWS + (reading.header or 0)), reading)
    has_quotes = reading.quotes != "text" and content.data.find(b'"') >= 0
    is_spaced = has_quotes and any(f'{separator} "' in line for line in lines)
    records = Records(chain(lines, file), separator, has_quotes, is_spaced)
    rows, ends = records.first(len(lines))
    header = header_position(rows, reading)
    return _Top(separator, lines, has_quotes, is_spaced, records, rows, header, ends[header])


def _bytes_of(above: list[str], content: Content) -> int:
    return len("".join(above).encode()) + 3 * (content.data[:3] == b"\xef\xbb\xbf")


def heading_of(start: Content, reading: Reading) -> tuple[str, int, int]:
    """From a file's first bytes: its separator, its header's position, and the bytes down to the header's end."""
    with io.TextIOWrapper(start.open(), "utf-8-sig", "ignore", newline="") as file:
        top = _top_of(file, start, reading)
    return top.separator, top.header, _bytes_of(top.lines[: top.n_above], start)


def read_delimited(content: Content, reading: Reading, text_columns: Collection[str] | None) -> tuple[Sheet, str]:
    """The sheet and its separator. Raises `UnicodeDecodeError` if it is not UTF-8."""
    with io.TextIOWrapper(content.open(), "utf-8-sig", newline="") as file:
        separator, lines, has_quotes, is_spaced, records, top, header, n_above = _top_of(file, content, reading)
        body = sizes = None
        n_lines = content.count(lines[0][-1] if lines[0][-1] == "\r" else "\n") if len(top[header]) > _NARROW else 1
        check_size(len(top[header]), n_lines, len(content.data))
        if not is_spaced and content.data[:2] not in _ZLIB_STARTS:
            if _is_regular(lines, top[header:]):
                body = _read_regular(content, lines[:n_above], top[header:], separator, has_quotes, text_columns)
            if body is None and not has_quotes:
                body, sizes = _read_ragged(content, lines[:n_above], len(top[header]), separator)
        if body is None:
            body, sizes = _read_irregular(top[header:], records)
    has_plain_ends = sizes is None and lines[n_above - 1][-1] == "\n"
    if has_quotes and reading.quotes is None and not (has_plain_ends and _n_lines(content) == n_above + len(body)):
        check_for_swallowed_rows(body, separator, header + 1)
    return Sheet(top, header, body, sizes), separator


def _first_lines(file: TextIO, count: int) -> list[str]:
    lines, size = list[str](), 0
    while len(lines) < count and (size < _TOP_CHARACTERS or len(lines) < count - TOP_ROWS + 3):
        if len(line := file.readline(MAX_LINE_BYTES)) == MAX_LINE_BYTES:
            raise too_long_a_line()
        if not line:
            break
        lines.append(line)
        size += len(line)
    return lines


def _is_regular(lines: list[str], rows: Rows) -> bool:
    sizes, bare_returns = {len(row) for row in rows[1:] if row}, {line[-1] == "\r" for line in lines[:-1]}
    return len(sizes) == len(bare_returns) == 1 and min(sizes) >= len(rows[0]) and bool(rows[1])


def _read_regular(
    content: Content,
    above: list[str],
    rows: Rows,
    separator: str,
    has_quotes: bool,
    text_columns: Collection[str] | None,
) -> pl.DataFrame | None:
    """None unless every row proves to be as wide as the first. `above` are the lines up to the header's end."""

    def read(decimals: Collection[int]) -> pl.DataFrame | None:
        types = [pl.Float64 if at in decimals else pl.String for at in range(len(rows[1]))]
        return _by_polars(content, above, separator, types, quote_char='"' if has_quotes else None)

    start = _bytes_of(above, content)
    if has_quotes and has_inner_quotes(content, start, separator):
        return None
    # If a later cell is not a plain number, the column is read as text and the schema names the cell.
    decimals = set() if text_columns is None else _decimal_columns(rows, text_columns)
    body = read(decimals)
    if body is None and (not decimals or (body := read(())) is None):
        return None
    if any(body.to_series(at).count() for at in range(len(rows[0]), body.width)):
        return None
    other_end = "\n" if above[-1][-1] == "\r" else "\r"  # A line that ends otherwise may have joined the next.
    if (
        (body.width == 1 or other_end == "\n")
        and content.data.find(other_end.encode(), start) >= 0
        and _holds(body, other_end)
    ):
        return None
    return body if not body.to_series(-1).has_nulls() or _is_complete(body, content, start, separator) else None


def _by_polars(content: Content, above: list[str], separator: str, types: list[Any], **how: Any) -> pl.DataFrame | None:
    how |= {"separator": separator, "skip_lines": len(above), "eol_char": above[-1][-1]}
    with suppress(pl.exceptions.PolarsError):
        schema = {str(at): dtype for at, dtype in enumerate(types)}
        return pl.scan_csv(content.source, has_header=False, schema=schema, glob=False, **how).collect()
    return None


def _decimal_columns(rows: Rows, text_columns: Collection[str]) -> set[int]:
    """Those whose first cells are plain numbers, with a point that cannot be for thousands."""
    as_text = {folded(name) for name in text_columns}
    return {
        at
        for at, (name, *cells) in enumerate(zip(*filter(None, rows), strict=False))
        if any(map(_DECISIVE_POINT.fullmatch, cells))
        and not "".join(cells).strip("0123456789.-+eE")
        and folded(clean_name(name)) not in as_text
    }


def _holds(body: pl.DataFrame, mark: str) -> int:
    return int(body.select(pl.col(pl.String).str.count_matches(mark, literal=True).sum()).to_numpy().sum())


def _is_complete(body: pl.DataFrame, content: Content, start: int, separator: str) -> bool:
    """Polars fills a short row with nulls, and refuses a long one. So the count of separators tells."""
    count = content.count(separator, start)
    if content.data.find(b'"', start) >= 0:
        count -= _holds(body, separator)
    lacking = len(body) * (body.width - 1) - count
    return not lacking or lacking == len(_BLANK_LINE.findall(content.data, start)) * (body.width - 1)


def _n_lines(content: Content) -> int:
    return content.count("\n") + (content.data[-1:] != b"\n")


def _read_ragged(
    content: Content, above: list[str], width: int, separator: str
) -> tuple[pl.DataFrame, Array] | tuple[None, None]:
    """As `_read_irregular`, where there are no quotes. Polars pads or cuts each row, and separators give its size."""
    start, data = _bytes_of(above, content), content.data
    if above[-1][-1] != "\n" or _BARE_RETURN.search(data):
        return None, None
    body = _by_polars(content, above, separator, [pl.String] * width, quote_char=None, truncate_ragged_lines=True)
    if body is None or not len(body) or len(above) + len(body) != _n_lines(content):
        return None, None
    ends, n_marks = content.line_ends(start, separator)
    sizes, starts = n_marks[: len(body)] + 1, np.append(start, ends + 1)
    for row in np.flatnonzero(sizes > width).tolist():
        sizes[row] = _size_of(data[starts[row] : ends[row]].decode().split(separator), width)
    if len(long := np.flatnonzero(sizes > width)):
        body = pl.DataFrame([cells.scatter(long, _PAST_THE_HEADER) for cells in body])
    return body, sizes


def _size_of(row: list[str], width: int) -> int:
    """Its cells, without any empty ones past the header's."""
    return next((size for size in range(len(row), width, -1) if row[size - 1].strip()), min(len(row), width))


def _read_irregular(rows: list[list[str]], records: Records) -> tuple[pl.DataFrame, Array]:
    """From the header and the rows already taken. Gives the cells, and how many each row had."""
    width, parts, sizes = len(rows[0]), [pl.Series(dtype=pl.String)], [np.empty(0, np.int64)]
    batch = rows[1:] or records.take(1)
    while batch:
        counts = np.fromiter(map(len, batch), np.int64, len(batch))
        for at in np.flatnonzero(counts != width).tolist():
            counts[at] = _size_of(row := batch[at], width)
            batch[at] = (row + [""] * (width - len(row)))[:width] if counts[at] <= width else [_PAST_THE_HEADER] * width
        parts.append(pl.Series(list(chain.from_iterable(batch)), dtype=pl.String))
        sizes.append(counts)
        batch = records.take(1 + _BATCH_CELLS // width)
    cells = pl.concat(parts, rechunk=True)
    cells = cells.set(cells == "", None)
    body = pl.DataFrame({str(at): cells.gather_every(width, at) for at in range(width)})
    return body, np.concatenate(sizes)
