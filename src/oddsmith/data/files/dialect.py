"""How a CSV parts its cells: its separator, and its quotes."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from oddsmith.data.files.content import Content
from oddsmith.data.files.header import header_position
from oddsmith.data.files.options import Reading
from oddsmith.errors import InputError

_SEPARATORS = "\t;|,"
_ANY_SEPARATOR, _QUOTED = re.compile(f"[{_SEPARATORS}]"), re.compile(r'"[^"]*"')
_PROSE = re.compile(r'"[^"]*"|\([^()]*\)|, |\'')  # A name such as "weight (kg, net)" separates nothing.
_EXCEL_HINT = re.compile(r'"?sep=(.)"?(?=\s*$)', re.IGNORECASE)
_QUOTED_START = re.compile(rf'"[^"]*"[^"{_SEPARATORS}\r\n]')
_SNIFFED_CHARACTERS = 2_000
_AS_TEXT = [("quotes", "text")]


def separator_of(lines: list[str], reading: Reading) -> tuple[str, list[str]]:
    """The separator, and the lines with nothing above the header that would upset a reader. Each keeps its length."""
    hint = _EXCEL_HINT.match(lines[0]) if lines else None
    lines = [" " * hint.end() + lines[0][hint.end() :], *lines[1:]] if hint else lines
    starts = [line[:_SNIFFED_CHARACTERS] for line in lines]
    header = header_position([_ANY_SEPARATOR.split(_QUOTED.sub(_unquoted, start)) for start in starts], reading)
    above = [line.replace('"', "'") if _QUOTED_START.match(line) else line for line in lines[:header]]
    return reading.delimiter or (hint[1] if hint else _separator(starts, header)), above + lines[header:]


def _separator(lines: list[str], header: int) -> str:
    """Bars or semicolons inside cells can make a row pass for the header, so a first line that fits is believed."""
    first, *rest = [line for line in lines if line.strip()]
    mark = _sniffed(first, rest[0] if rest else "")
    if rest and all(_PROSE.sub("_", first).count(mark) == _QUOTED.sub("_", line).count(mark) > 0 for line in rest):
        return mark
    return _sniffed(*[*lines, ""][header : header + 2])


def _sniffed(header: str, below: str) -> str:
    """From the header, since decimal commas mislead. Of several, the one that the next line has as often."""
    sniffer, names, cells = csv.Sniffer(), _PROSE.sub("_", header), _QUOTED.sub("_", below)
    sniffer.preferred = sorted(
        _SEPARATORS, key=lambda mark: (names.count(mark) != cells.count(mark), -names.count(mark))
    )
    try:
        return sniffer.sniff(names, _SEPARATORS).delimiter
    except csv.Error:  # One column, or else a name with a line break in it.
        return next((mark for mark in _SEPARATORS if header.count('"') % 2 and f'"{mark}' in below), ",")


def _unquoted(cell: re.Match[str]) -> str:
    return _ANY_SEPARATOR.sub("", cell[0][1:-1])


class Records:
    """Rows of cells. A quote that never closes would swallow the rows after it, so it is an error."""

    def __init__(self, lines: Iterator[str], separator: str, has_quotes: bool, is_spaced: bool) -> None:
        mark = re.escape(separator)
        padded = re.compile(rf'((?:^|{mark}) *"(?:[^"]|"")*+") +(?={mark}|\r|\n|$)')
        if has_quotes and separator != " ":
            lines = (padded.sub(r"\1", line) if '" ' in line else line for line in lines)
        quote = '"' if has_quotes else None
        self._reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=is_spaced, strict=True)

    def first(self, n_lines: int) -> tuple[list[list[str]], list[int]]:
        """The rows that start within so many lines, and the line on which each ends."""
        rows, ends = [], [0]
        while ends[-1] < n_lines and (batch := self.take(1)):
            rows += batch
            ends.append(self._reader.line_num)
        return rows, ends[1:]

    def take(self, count: int) -> list[list[str]]:
        rows: list[list[str]] = []
        start = self._reader.line_num
        try:
            rows.extend(islice(self._reader, count))
        except csv.Error:
            breaks = sum(len(re.findall(r"\r\n?|\n", cell)) for row in rows for cell in row)
            problem = f"line {start + len(rows) + breaks + 1:,} has an unpaired quote"
            raise InputError(f"{problem}; inside a quoted cell, a quote is written twice", options=_AS_TEXT) from None
        return rows


def has_inner_quotes(content: Content, start: int, separator: str) -> bool:
    """A quote with text on both sides, which Polars would drop from a quoted cell without a word."""
    is_text = np.ones(256, bool)
    is_text[list(f'"\r\n{separator}'.encode())] = False
    for part in content.parts(start, overlap=2):
        places = np.flatnonzero(part[1:-1] == ord('"'))
        if (is_text[part[places]] & is_text[part[places + 2]]).any():
            return True
    return False


def check_for_swallowed_rows(body: pl.DataFrame, separator: str, header_line: int) -> None:
    """Two stray quotes make a sound cell of all between them. It then has a row's separators for each line break."""
    if body.width < (2 if separator == "\t" else 4):
        return
    for cells in body:
        if cells.dtype == pl.String and len(rows := cells.str.contains("\n", literal=True).arg_true()):
            breaks, marks = (cells.gather(rows).str.count_matches(mark, literal=True) for mark in ("\n", separator))
            if (are_rows := marks == breaks * (body.width - 1)).all():
                line = header_line + 1 + rows.filter(are_rows)[0]
                problem = f"line {line:,} opens a quote that takes in what look like further rows"
                raise InputError(problem, options=[*_AS_TEXT, ("quotes", "csv")])
