"""A table from a file, as every command and `oddsmith.scan` reads it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.data.cells import Cells, Text
from oddsmith.data.column import PLAIN, Column, Kind, Notation
from oddsmith.data.dates import orders_shown
from oddsmith.data.figures import marks_shown, may_be_thousands
from oddsmith.data.files.formats import Read
from oddsmith.data.files.options import AS_IT_COMES, CSV, Reading
from oddsmith.data.files.sheet import Laid
from oddsmith.data.habits import Habits
from oddsmith.data.labels import target_of
from oddsmith.data.polars_cells import PolarsText, series_cells, unnamed
from oddsmith.data.spelling import find_name, folded
from oddsmith.data.table import Table
from oddsmith.data.values import to_numbers, without
from oddsmith.errors import InputError, NoSuchColumnError, counted

_CONSULTED_COLUMNS, _CONSULTED_ROWS = 100, 1_000

Shown = dict[str, set[str]]  # by column


class Scan:
    """`frame` holds the cells as typed, and `notes` say what the reader left out or had to guess."""

    def __init__(self, name: str, read: Read, reading: Reading = AS_IT_COMES) -> None:
        self.name, self._read, self._reading = name, read, reading
        self.frame, self.is_text = read.laid.frame, read.format == CSV
        self.notes = [f"{name}: {note}" for note in read.laid.notes]
        self.columns: list[str] = self.frame.columns
        self.markers, self.separator = reading.markers, read.separator
        self.first_row = 0  # in its file
        self.place: Callable[[InputError, int], InputError] | None = None  # for rows that were joined or sampled
        self.consult: Callable[[str], Shown] | None = None  # for a part: `ways_shown` by the whole table
        self.settled: Mapping[str, Notation] = {}  # for a part: what many others show of a column
        self.kinds: dict[str, Kind] = {}
        self.as_text: Collection[str] = ()  # Columns that other parts show not to be plain numbers.
        self.ignored: set[str] = set()
        self._positions = {name: position for position, name in enumerate(self.columns)}
        self._shown: dict[str, Shown] = {}

    @classmethod
    def of_frame(cls, name: str, frame: pl.DataFrame, reading: Reading) -> Self:
        return cls(name, Read(Laid(frame, []), CSV), reading)

    def __len__(self) -> int:
        return len(self.frame)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<{self.name}: {counted(len(self), 'row')}, {counted(len(self.columns), 'column')}>"

    def find(self, name: str) -> str:
        return name if name in self._positions else find_name(name, self.columns)

    def series(self, name: str) -> pl.Series:
        return self.frame.to_series(self._positions[self.find(name)])

    def cells(self, name: str, as_labels: bool = False) -> Cells:
        series = self.series(name)
        cells = series_cells(series, as_labels or series.name in self.as_text)
        if series.dtype == pl.String:
            if not isinstance(cells, Text) and cells.dtype.kind == "f" and self.has_doubtful_points(series):
                cells = series_cells(series, as_labels=True)
            if isinstance(cells, Text):
                cells.habits = self.habits(series.name)
        return without(cells, self.markers)

    def has_doubtful_points(self, series: pl.Series) -> bool:
        """Whether plain-looking numbers such as 1.234 may be thousands in this file."""
        return may_be_thousands(unnamed(series)) and not self.habits(series.name).takes_points_plainly()

    def numbers(self, name: str, like: Column | None = None) -> Floats:
        """With NaN where missing. `like` is a model's own column of that name."""
        column = like if like is not None and like.kind is Kind.NUMBER else Column(self.find(name), Kind.NUMBER)
        return np.asarray(to_numbers(self.cells(name, column.notation.decimal == "comma"), column), np.float64)

    def table(self, names: Sequence[str] | None = None) -> Table:
        chosen = tuple(name for name in self.columns if name not in self.ignored) if names is None else tuple(names)

        def cells(position: int, as_labels: bool) -> Cells:
            return self.cells(chosen[position], as_labels)

        return Table(chosen, len(self), len(chosen), cells, kinds=self.kinds, missing=self.markers, is_text=True)

    def with_target(self, y: Any, sample_weight: Any, is_number: bool | None) -> tuple[Table, Any, Any]:
        """What a model fits, where the target or the weights are given by a column's name."""
        named = [self.find(each) for each in (y, sample_weight) if isinstance(each, str)]
        weight = self.numbers(sample_weight) if isinstance(sample_weight, str) else sample_weight
        if isinstance(y, str):
            y, weight = target_of(partial(self.cells, y), self.find(y), weight, is_number)
        return self.table([name for name in self.columns if name not in {*named, *self.ignored}]), y, weight

    def describe(self, error: InputError) -> str:
        """The error as a command gives it, with what only the file knows: its lines, and what stood at its top."""
        laid, row, line = self._read.laid, error.row, None
        if isinstance(error, NoSuchColumnError):
            heads = [at + 1 for at, cells in enumerate(laid.top) if folded(error.wanted) in map(folded, cells[:1_000])]
            error.options = [("header", heads[0])] if len(heads) == 1 else []
        if row is not None and self.place is not None and error.file is None and row < len(self):
            self.place(error, row)
        if error.file is not None:
            return f"{error.file}: {error.describe()}"
        if row is not None and laid.lines is not None and row < len(self):
            line = int(laid.lines[row])
            if row in (0, len(self) - 1) and error.options and error.options[0][0] == "missing":
                error.options = [("skip_lines", line), *error.options]
        error.row = None if row is None else self.first_row + row
        return f"{self}: {error.describe(None if error.row is None or line == error.row + 2 else line)}"

    def habits(self, name: str) -> Habits:
        def elsewhere(part: str) -> set[str]:
            if part not in self._shown:
                self._shown[part] = (self.consult or self.ways_shown)(part)
            if self.consult is not None and self._shown[part].get(name):
                return self._shown[part][name]
            silent = {name, *self.ignored, *(other for other, kind in self.kinds.items() if kind is Kind.CATEGORY)}
            return {way for other, ways in self._shown[part].items() if other not in silent for way in ways}

        settled = self.settled.get(name, PLAIN)
        given = Notation(self._reading.decimal or settled.decimal, self._reading.dates or settled.dates)
        return Habits(given if any(given) else PLAIN, elsewhere, self._read.separator)

    def ways_shown(self, part: str, with_commas: bool = False) -> Shown:
        """How each column writes its decimals or its dates, by a sample, which can only add evidence."""
        shown = {}
        for column in self.frame[:, :: 1 + len(self.columns) // _CONSULTED_COLUMNS]:
            if column.dtype == pl.Float64 and self.is_text and part == "decimal":
                shown[column.name] = {"point"}
            elif column.dtype == pl.String:
                labels = list({*PolarsText(unnamed(column), False).sample(_CONSULTED_ROWS)})
                if with_commas:
                    labels += (cells := unnamed(column)).filter(cells.str.contains(","))[:_CONSULTED_ROWS].to_list()
                shown[column.name] = marks_shown(labels) if part == "decimal" else orders_shown(labels)
        return shown
