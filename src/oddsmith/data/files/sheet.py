"""From the cells below a header to a table: without empty rows, and with totals, repeats and ragged rows settled."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Indices, how_many
from oddsmith.data.files.header import Rows, clean_name, column_names
from oddsmith.data.files.options import Reading
from oddsmith.data.files.totals import totals_rows
from oddsmith.data.spelling import INVISIBLE, parse_number
from oddsmith.errors import InputError, Option, counted, some

_PADDING = " \t\r\n\xa0\x1a" + INVISIBLE  # DOS ends a file with \x1a.
_COMPARED_NAMES, _FEW_REPEATS = 50, 0.05

Test = Callable[[pl.Series], pl.Series]


class Sheet(NamedTuple):
    """What a reader found. `body` has a row for each line below the header, and may be wider than the header."""

    top: Rows
    header: int  # a position in `top`
    body: pl.DataFrame
    sizes: Array | None = None  # Each row's count of cells, without any empty ones past the header's; if they vary.
    n_before: int = 0  # lines between the header and `body`, which other pieces of the file have


class Laid(NamedTuple):
    frame: pl.DataFrame
    notes: list[str]
    lines: Array | None = None  # each row's, or None if the file has no lines
    top: Rows = ()


def lay_out(sheet: Sheet, reading: Reading) -> Laid:
    header_line, body = sheet.header + 1, sheet.body
    cells = [clean_name(cell) for cell in sheet.top[sheet.header]]
    cells += [""] * (body.width - len(cells))
    rows = _Rows(body, cells, header_line + sheet.n_before)
    if titles := [at + 1 for at, row in enumerate(sheet.top[: sheet.header]) if "".join(row).strip()]:
        rows.notes += [f"the header is line {header_line}, so {_lines(titles)} left out"] * (reading.header is None)
    rows.drop_empty()
    skipped = np.zeros(len(rows.lines), bool)
    for first, last in reading.spans(int(rows.lines[-1]) if len(rows.lines) else 0):
        skipped |= (first <= rows.lines) & (rows.lines <= last)
    rows.drop(skipped.nonzero()[0], "as asked")
    rows.settle_repeats(cells, reading)
    if sheet.sizes is not None and reading.totals != "skip":
        rows.settle_ragged(sheet, reading)
    if reading.totals != "keep" and len(totals := totals_rows(rows.frame)):
        problem = f"{_lines(rows.lines[totals])} like a total of the other rows"
        rows.drop_if(reading.totals == "skip", totals, "as totals", problem, [("totals", "skip"), ("totals", "keep")])
    if sheet.sizes is not None and reading.totals == "skip":
        rows.settle_ragged(sheet, reading)
    frame = rows.frame
    kept = [at for at, name in enumerate(cells) if name or not _is_blank(frame.to_series(at)).all()]
    frame = frame[:, kept] if len(kept) < frame.width else frame.clone()
    frame.columns = column_names([cells[at] for at in kept], reading, header_line)
    return Laid(frame, rows.notes, rows.lines, sheet.top)


class _Rows:
    """The rows that remain, and a note of each that went."""

    def __init__(self, frame: pl.DataFrame, names: list[str], header_line: int) -> None:
        self.frame, self.lines, self.notes = frame, np.arange(len(frame)) + header_line + 1, list[str]()
        self._odd_lines = self.lines[_odd_rows(frame, names)]

    def _suspects(self) -> Indices:
        """The only rows that can be empty or a header."""
        return np.searchsorted(self.lines, self._odd_lines)

    def drop(self, positions: Indices, why: str | None) -> None:
        if len(positions):
            self.notes += [f"{_lines(self.lines[positions])} left out {why}"] * (why is not None)
            kept = np.ones(len(self.lines), bool)
            kept[positions] = False
            self._odd_lines = self._odd_lines[kept[self._suspects()]]
            self.frame, self.lines = self.frame.filter(kept), self.lines[kept]

    def drop_if(self, is_allowed: bool, positions: Indices, why: str, problem: str, options: list[Option]) -> None:
        if not is_allowed:
            raise InputError(problem, options=options)
        self.drop(positions, why)

    def drop_empty(self) -> None:
        """In a table of one column, an empty row above the last is a missing value."""
        empty = _where_all(self.frame, ((at, _is_blank) for at in range(self.frame.width)), self._suspects())
        is_trailing = empty >= len(self.lines) - np.arange(len(empty), 0, -1)
        if self.frame.width > 1 and not is_trailing.all():
            self.notes.append(f"{counted(how_many(~is_trailing), 'empty row')} left out")
        self.drop(empty if self.frame.width > 1 else empty[is_trailing], None)

    def settle_repeats(self, names: list[str], reading: Reading) -> None:
        named = [at for at, name in enumerate(names) if name][:_COMPARED_NAMES]
        # pandas heads an array 0, 1, 2, which a row can be too.
        if len(named) < 2 or all(names[at].isdecimal() for at in named):
            return
        is_a_name, suspects = _is_among(filter(None, names)), self._suspects()
        if not len(alike := _where_all(self.frame, ((at, is_a_name) for at in named), suspects)):
            return
        same = _where_all(self.frame, ((at, _is_among([names[at]])) for at in named), alike)
        if 0 < len(others := np.setdiff1d(alike, same)) < _FEW_REPEATS * len(self.lines):
            cells = self.frame[others[:1], named].row(0)
            if len({str(cell).lower() for cell in cells}) == len(cells) > 2:
                raise InputError(
                    f"{_lines(self.lines[others[:1]])} the header again, with its columns in another order"
                )
        if len(same):
            problem = f"{_lines(self.lines[same])} the header again, as when files are joined"
            self.drop_if(reading.allow_repeats, same, "for repeating the header", problem, [("allow_repeats", True)])

    def settle_ragged(self, sheet: Sheet, reading: Reading) -> None:
        assert sheet.sizes is not None
        header, sizes = sheet.top[sheet.header], sheet.sizes[self.lines - sheet.n_before - sheet.header - 2]
        n_named = max(at + 1 for at, cell in enumerate(header) if cell.strip())
        if self.frame.width == 1:
            sizes = np.maximum(sizes, 1)
        long = sizes > len(header)
        ragged = (long | ((sizes < n_named) & (reading.ragged != "pad"))).nonzero()[0]
        if len(ragged):
            line, others = self.lines[ragged[0]], f", and {counted(len(ragged) - 1, 'more line')} like it"
            problem = f"line {line:,} does not have the header's {counted(n_named, 'cell')}, but {sizes[ragged[0]]:,}"
            options: list[Option] = [("ragged", way) for way in (("skip",) if long.any() else ("pad", "skip"))]
            if len(ragged) > len(sizes) / 2:  # Then the header is more likely wrong than the rows.
                is_short = np.median(sizes) == n_named + 1
                others += "; its header may lack a name" * bool(is_short and n_named > 1)
                options = [("separator", ";" if n_named == 1 else "CHARACTER"), ("header", "LINE"), *options[:-1]]
            problem += others * (len(ragged) > 1)
            self.drop_if(reading.ragged == "skip", ragged, "as ragged", problem, options)


def _lines(numbers: Iterable[int]) -> str:
    """The subject of a sentence, with its verb."""
    numbers = list(numbers)
    listing = some([str(number) for number in numbers[:5]] + [""] * (len(numbers) - 5), 5)
    return f"line {listing} is" if len(numbers) == 1 else f"lines {listing} are"


def _is_blank(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars(_PADDING) == "").fill_null(True) if cells.dtype == pl.String else cells.is_null()


def _odd_rows(frame: pl.DataFrame, names: list[str]) -> Indices:
    """Those with no number, in a column that has numbers."""
    for cells in (frame.to_series(at) for at, name in enumerate(names[:_COMPARED_NAMES]) if name[:1].isalpha()):
        if cells.dtype == pl.Float64:
            return cells.is_null().arg_true().to_numpy()
        if cells.dtype == pl.String and len(cells) and (cells[0] or "").lstrip("-")[:1].isdecimal():
            return ((cells < "-") | (cells > ":")).fill_null(True).arg_true().to_numpy()
    return np.arange(len(frame))


def _where_all(frame: pl.DataFrame, tests: Iterable[tuple[int, Test]], rows: Indices) -> Indices:
    """Those of the rows that pass each column's test. The first column usually leaves none."""
    for position, test in tests:
        if not len(rows):
            break
        cells = frame.to_series(position)
        rows = rows[test(cells if len(rows) == len(cells) else cells.gather(rows)).arg_true().to_numpy()]
    return rows.astype(np.intp)


def _is_among(names: Iterable[str]) -> Test:
    keys = [name.lower() for name in names]

    def test(cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:  # A workbook may hold a name such as 2024 as a number.
            numbers = [number for key in keys if key.isdecimal() and (number := parse_number(key)) is not None]
            return (
                cells.cast(pl.Float64).is_in(numbers)
                if numbers and cells.dtype.is_numeric()
                else cells.clear().is_null()
            )
        return cells.str.strip_chars(_PADDING + '"').str.to_lowercase().is_in(keys)

    return test
