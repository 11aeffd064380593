"""A file as pieces that can each be read alone, and in any process."""

import codecs
import io
import re
import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array
from oddsmith.data.files.content import (
    MAX_LINE_BYTES,
    Content,
    encoding_of,
    guess_notes,
    has_wide_characters,
    spilled,
    too_long_a_line,
)
from oddsmith.data.files.delimited import heading_of
from oddsmith.data.files.formats import (
    Read,
    check_options,
    format_of,
    lazy_frame,
    read_content,
    read_rows,
    typed_errors,
)
from oddsmith.data.files.options import CSV, JSON_LINES, STANDARD_STREAM, Reading, name_of_file
from oddsmith.errors import InputError

PIECE_BYTES = 1 << 24  # of text, or twice that of numbers
_QUOTE = ord('"')


class Piece(NamedTuple):
    """`span` is of bytes if the file is text, and otherwise of rows. None is the whole file."""

    name: str
    source: Path | bytes
    kind: str
    reading: Reading
    n_rows: int  # or lines
    span: tuple[int, int] | None = None
    first_row: int = 0  # Until earlier pieces are read, it counts any rows that they leave out.
    lines_before: int = 0
    heading: bytes = b""
    notes: tuple[str, ...] = ()

    def read(self, text_columns: Collection[str] | None) -> Read:
        if self.span is None or isinstance(self.source, bytes):
            content = Content(self.source) if isinstance(self.source, bytes) else Content.of(self.source)
            return read_content(content, self.kind, self.reading, text_columns)
        start, stop = self.span
        if self.kind not in (CSV, JSON_LINES):
            return read_rows(self.source, self.kind, self.reading, start, stop)
        with self.source.open("rb") as file:
            file.seek(start)
            content = Content(self.heading + file.read(stop - start))
        read = read_content(content, self.kind, self.reading, text_columns, self.lines_before)
        return read._replace(laid=read.laid._replace(notes=[*self.notes, *read.laid.notes]))


def size_of(content: Content, path: Path) -> int:
    """About the bytes of the table in memory, or of its text."""
    if (lazy := lazy_frame(content, kind := format_of(content, path))) is None:
        return len(content.data)
    return max(8 * int(np.prod(_shape_of(lazy, kind))), len(content.data))


def _shape_of(lazy: pl.LazyFrame, kind: str) -> tuple[int, int]:
    with typed_errors(kind):
        return lazy.select(pl.len()).collect().item(), len(lazy.collect_schema())


def pieces_of(content: Content, path: Path, size: int, reading: Reading, keep: list[Any]) -> list[Piece]:
    """Temporary files that the pieces need join `keep`."""
    kind = format_of(content, path)
    check_options(kind, reading)
    whole = Piece(name_of_file(path), path.absolute(), kind, reading, 0)
    if (lazy := lazy_frame(content, kind)) is not None and content.path is not None:
        keep.append(content.keeper)
        n_rows = _shape_of(lazy, kind)[0]
        ends = np.linspace(0, n_rows, 1 + max(round(size / (2 * PIECE_BYTES)), 1)).astype(np.int64).tolist()
        whole, spans = whole._replace(source=content.path.absolute()), pairwise(ends)
        return [whole._replace(n_rows=stop - start, span=(start, stop), first_row=start) for start, stop in spans]
    if kind not in (CSV, JSON_LINES) or content.path is None or (size <= PIECE_BYTES and content.keeper is None):
        whole = whole._replace(source=bytes(content.data)) if path == STANDARD_STREAM or not path.is_file() else whole
        is_text = kind in (CSV, JSON_LINES)
        return [
            whole._replace(
                n_rows=content.count("\n") or content.count("\r") if is_text else len(whole.read(()).laid.frame)
            )
        ]
    notes: list[str] = []
    if (encoding := reading.encoding or _other_encoding(content)) is not None:
        content, notes = _in_utf8(content, encoding), guess_notes(encoding, reading.encoding)
    keep.append(content.keeper)
    assert content.path is not None
    pieces = _cut(content, whole._replace(source=content.path.absolute(), reading=replace(reading, encoding=None)))
    return [pieces[0]._replace(notes=tuple(notes)), *pieces[1:]]


def _windows(content: Content) -> Iterator[bytes]:
    """Read and not mapped, since mapped pages would count as memory in use."""
    with content.open() as file:
        yield from iter(lambda: file.read(1 << 20), b"")


def _other_encoding(content: Content) -> str | None:
    """None if all of it is UTF-8."""
    if has_wide_characters(start := content.data[:4096]):
        return encoding_of(start)
    decoder, place = codecs.getincrementaldecoder("utf-8")(), 0
    for window in _windows(content):
        try:
            if not window.isascii() or decoder.getstate()[0]:
                decoder.decode(window)
        except UnicodeDecodeError:
            return encoding_of(content.data[max(place - (1 << 20), 0) : place + (1 << 24)])
        place += len(window)
    return None


def _in_utf8(content: Content, encoding: str) -> Content:
    def write(file: Any) -> None:
        with io.TextIOWrapper(content.open(), encoding, newline="") as text:
            shutil.copyfileobj(text, codecs.getwriter("utf-8")(file, "replace"))

    try:
        return spilled(write)
    except UnicodeError:
        problem = f"it is not all {encoding} text, so it is damaged or in another encoding"
        raise InputError(problem, options=[("encoding", "NAME")]) from None


def _cut(content: Content, whole: Piece) -> list[Piece]:
    """Every piece gets the lines down to the header. Only the first and last can have totals."""
    reading, heading, first, separator = whole.reading, b"", whole.reading, ""
    if whole.kind == CSV:
        separator, header, size = heading_of(Content(content.data[: 1 << 22]), reading)
        heading, first = content.data[:size], replace(reading, separator=separator)
        reading = replace(first, header=header + 1)
    from_the_top = [f"{start}-{stop}" for start, stop in reading.spans(0) if start > 0]
    has_quotes, end = whole.kind == CSV and reading.quotes != "text", heading[-1:] or b"\n"
    pieces, start, n_before = list[Piece](), len(heading), 0
    with content.open() as file:
        while start < len(content.data):
            file.seek(start)
            is_last = len(content.data) - start < 1.5 * PIECE_BYTES
            size, n_lines = _whole_lines(file, end, separator if has_quotes else None, is_last)
            own = reading if pieces else first
            if start + size < len(content.data):
                own = replace(own, skip_lines=from_the_top, totals="keep" if pieces else own.totals)
            span = start, start + size
            pieces.append(
                whole._replace(
                    reading=own, n_rows=n_lines, span=span, first_row=n_before, lines_before=n_before, heading=heading
                )
            )
            start, n_before = start + size, n_before + n_lines
    return pieces or [whole]


def _whole_lines(file: Any, end: bytes, separator: str | None, is_last: bool) -> tuple[int, int]:
    """The bytes and lines of a piece. It ends outside any quotes, and after a line that is not empty.

    With no `separator`, quotes are only text.
    """
    data = file.read(-1 if is_last else PIECE_BYTES)
    if end not in data and not is_last:
        data += file.read(MAX_LINE_BYTES)
        if end not in data and file.read(1):
            raise too_long_a_line()
    values, has_quotes = np.frombuffer(data, np.uint8), separator is not None and b'"' in data
    if not has_quotes and not is_last and (last := data.rfind(end)) > 2 and end not in data[last - 2 : last]:
        return last + 1, Content(data).count(end.decode())
    ends = np.flatnonzero(values == end[0])
    if has_quotes:
        outside = ends[np.searchsorted(_quotes_round_cells(data, separator or ""), ends) % 2 == 0]
        ends = outside if len(outside) else ends
    if is_last or not len(ends):
        return len(data), len(ends) + 1
    filled = np.flatnonzero(np.diff(ends, prepend=-1) > 1 + (values[ends - 1] == ord("\r")))
    count = int(filled[-1]) + 1 if len(filled) else len(ends)
    return int(ends[count - 1]) + 1, count


def _quotes_round_cells(data: bytes, separator: str) -> Array:
    """The places of the quotes that open and close cells. One in the middle of a cell, as in 5" pipe, does neither."""
    values, starts = np.frombuffer(data, np.uint8), f"{separator}\r\n".encode()
    quotes = np.flatnonzero(values == _QUOTE)
    if np.isin(values[np.maximum(quotes[::2] - 1, 0)], [*starts, _QUOTE]).all():
        return quotes
    cells = re.finditer(b"(?<![^" + re.escape(starts) + rb']) *"(?:[^"]++|"")*+(?:"|\Z)', data)
    return np.array([place for cell in cells for place in (cell.start(), cell.end() - 0.5)])
