"""What `predict` and `decide` share: read a model and rows, and write the rows back out with new columns."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from oddsmith.arrays import Floats
from oddsmith.cli.console import about, note, working
from oddsmith.cli.options import check_destination, check_stdout, refuse_options
from oddsmith.cli.reading import read_input
from oddsmith.cli.typed_row import file_among, typed_row
from oddsmith.data.column import Kind
from oddsmith.data.drift import Drift, find_drift
from oddsmith.data.encoded import Encoded
from oddsmith.data.files.large import LargeScan
from oddsmith.data.files.options import CSV, STANDARD_STREAM, Reading
from oddsmith.data.files.scan import Scan
from oddsmith.data.files.writing import Frames, output_format, with_numbers_parsed, write_csv, write_table
from oddsmith.data.spelling import match_names
from oddsmith.data.table import Table, unused_name
from oddsmith.errors import InputError, counted
from oddsmith.store import load
from oddsmith.tabulate import printable

_MOST_DRIFTS = 30


class Scoring:
    """`added` holds the columns that follow the input's own. `others` are options that may name a column."""

    def __init__(
        self,
        model_file: Path,
        rows: list[str] | Path,
        output: Path | None,
        reading: Reading,
        strict: bool,
        others: Sequence[str | None] = (),
    ) -> None:
        self._file, self._words = (rows, []) if isinstance(rows, Path) else (file_among(rows), rows)
        self.model_file, self._output = model_file, None if output == STANDARD_STREAM else output
        self._others, self._strict = list(filter(None, others)), strict
        check_destination(self._output, model_file, *filter(None, [self._file]))
        check_stdout(model_file)
        with about(str(self._output)):
            self._is_typed = self._output is not None and output_format(self._output) != CSV
        self.model: Any = load(model_file)
        self.is_of_classes = hasattr(self.model, "classes_")
        if not self.is_of_classes and not hasattr(self.model, "predict_distribution"):
            raise InputError(
                f"{model_file} holds a density ({type(self.model).__name__}), and not a model from `oddsmith fit`"
            )
        # Costs and outcomes were written by the same hands as the model's columns.
        self._reading = replace(reading, missing=(*reading.markers, *self.model.schema_.columns[0].notation.missing))
        self.added: list[pl.Series] = []
        self._typed: Table | None = None
        self._is_part, self._renamed = False, set[str]()

    def check_options(self, for_classes: dict[str, Any], for_numbers: dict[str, Any]) -> None:
        if self.is_of_classes:
            refuse_options(for_numbers, f"a model of a number, and {self.model_file} predicts classes")
        else:
            refuse_options(for_classes, f"a model of classes, and {self.model_file} predicts a number")

    def read(self) -> LargeScan | None:
        """Read the rows, or give them back if they are too many to hold."""
        if self._file is None:
            self.source, self._typed = typed_row(self._words, self.model, self._others, self._reading)
        elif isinstance(source := read_input(self._file, self._reading), LargeScan):
            return source
        else:
            self.source = source
        return None

    def on(self, rows: Scan | None) -> Self:
        """The same scoring of one part of a table. It says nothing itself."""
        other = copy(self)
        other.added, other._is_part = [], True
        if rows is not None:
            other.source = rows
        return other

    def working(self, activity: str) -> AbstractContextManager[None]:
        return nullcontext() if self._is_part else working(activity)

    def table(self) -> Table:
        return self._table_of(self.source) if self._typed is None else self._typed

    def score(self, method: str) -> Any:
        """Check the rows against the training rows, and give them to one of the model's methods."""
        with about(self.source), self.working(f"Scoring {self.source}"):
            schema, table = self.model.schema_, self.table()
            self.encoded = Encoded(schema, schema.encode(table, "the model"))
            self.drifts = find_drift(self.model, table, self.encoded.features)
            scores = getattr(self.model, method)(self.encoded.table)
        if not self._is_part:
            self.report(self.drifts, self.source, len(self.source))
        return scores

    def numbers(self, name: str) -> Floats:
        """A column of costs or outcomes. If the model has it too, it is read as the model reads it."""
        own = self.model.schema_.numeric
        found = match_names([self.source.find(name)], [column.name for column in own])
        return self.source.numbers(name, next((own[at] for at in found.values()), None))

    def _table_of(self, source: Scan) -> Table:
        """A model that was fitted without names takes columns by position, so it must not see the outcomes or costs."""
        schema, present = self.model.schema_, source.columns
        labels = match_names([column.name for column in schema.categorical], present).values()
        source.kinds = {present[at]: Kind.CATEGORY for at in labels}
        if schema.named or len(present) <= len(schema.names):
            return source.table()
        named = [name for name in schema.names if name in present]
        others = match_names(self._others, present).values()
        rest = [name for at, name in enumerate(present) if at not in others]
        return source.table(next((names for names in (named, rest) if len(names) == len(schema.names)), present))

    def report(self, drifts: list[Drift], source: Scan | LargeScan, n_rows: int) -> None:
        for found in drifts[:_MOST_DRIFTS]:
            first = f"; first in row {found.first_row + 1:,}" * (found.rows < n_rows)
            note(printable(f"warning: {source}: {found}{first}"))
        if len(drifts) > _MOST_DRIFTS:
            note(f"warning: {source}: and {len(drifts) - _MOST_DRIFTS:,} more such differences from training")
        if self._strict and drifts:
            columns = counted(len({found.column for found in drifts}), "column")
            raise InputError(f"{source} differs from training in {columns}, so --strict writes nothing")
        if self._strict and any(column.seen is None for column in self.model.schema_.numeric):
            note(f"warning: {self.model_file} holds no training ranges or counts of blanks, so those go unchecked")

    @property
    def must_wait(self) -> bool:
        """Whether nothing can be written until every row is scored."""
        return self._strict or self._is_typed

    def typed_input(self) -> pl.DataFrame:
        """The input's columns, as the output holds them."""
        if not (self._is_typed and self.source.is_text):
            return self.source.frame
        present = self.source.columns
        known = match_names([column.name for column in self.model.schema_.numeric], present).values()
        return with_numbers_parsed(self.source, {present[at] for at in known})

    def with_added(self, frame: pl.DataFrame, added: list[pl.Series]) -> pl.DataFrame:
        for column in added:
            if (name := unused_name(column.name, frame.columns)) != column.name and name not in self._renamed:
                note(f"{self._file or self.source} already has a column {column.name!r}, so the new one is {name!r}.")
                self._renamed.add(name)
            frame = frame.hstack([column.alias(name)])
        return frame

    def write(self) -> None:
        self.write_frames(Frames.of(self.with_added(self.typed_input(), self.added)), self.source)

    def write_frames(self, frames: Frames, source: Scan | LargeScan) -> None:
        if self._output is None:
            sys.stdout.flush()
            with about(source):
                write_csv(frames, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            return
        with about(source), working(f"Writing {self._output}"):
            write_table(frames, self._output)
