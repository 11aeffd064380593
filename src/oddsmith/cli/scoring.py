"""What `predict` and `decide` share: read a model and rows, and write the rows back out with new columns."""

import sys
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.cli.console import about, note, working
from oddsmith.cli.options import check_destination, refuse_options
from oddsmith.cli.typed_row import file_among, typed_row
from oddsmith.data.files import (
    check_output,
    is_parquet,
    read_table,
    with_numbers_parsed,
    write_csv,
    write_table,
)
from oddsmith.data.polars_cells import frame_of
from oddsmith.data.table import unused_name
from oddsmith.errors import InputError
from oddsmith.store import load


class Scoring:
    """`added` holds the columns that follow the input's own. `costs` are options that may name a column."""

    def __init__(
        self, model_file: Path, rows: list[str] | Path, output: Path | None, costs: list[str], target: str | None = None
    ) -> None:
        self._file, self._words = (rows, []) if isinstance(rows, Path) else (file_among(rows), rows)
        self.model_file, self._output, self.source = model_file, output, self._file or "the typed row"
        self._others = [*costs, *filter(None, [target])]
        check_destination(output, model_file, *filter(None, [self._file]))
        if output is not None:
            with about(output):
                check_output(output)
        self.model: Any = load(model_file)
        self.is_of_classes = hasattr(self.model, "classes_")
        if not self.is_of_classes and not hasattr(self.model, "predict_distribution"):
            raise InputError(
                f"{model_file} holds a density ({type(self.model).__name__}), and not a model from `oddsmith fit`"
            )
        self.added: list[pl.Series] = []

    def check_options(self, for_classes: dict[str, Any], for_numbers: dict[str, Any]) -> None:
        if self.is_of_classes:
            refuse_options(for_numbers, f"a model of a number, and {self.model_file} predicts classes")
        else:
            refuse_options(for_classes, f"a model of classes, and {self.model_file} predicts a number")

    def score(self, method: str) -> Any:
        """Read the rows, and give them to one of the model's methods."""
        if self._file is None:
            self.frame, self.features = typed_row(self._words, self.model, self._others)
        with about(self.source), working(f"Scoring {self.source}"):
            if self._file is not None:
                self.frame = read_table(self._file)
                self.features = self._features_of(self.frame)
            return getattr(self.model, method)(self.features)

    def _features_of(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A model that was fitted without names takes columns by position, so it must not see the outcomes or costs."""
        schema = self.model.schema_
        if schema.named or frame.width <= len(schema.names):
            return frame
        named = [name for name in schema.names if name in frame.columns]
        rest = [name for name in frame.columns if name not in self._others]
        kept = named if len(named) == len(schema.names) else rest if len(rest) == len(schema.names) else frame.columns
        return frame_of([frame[name] for name in kept])

    def write(self) -> None:
        frame = self.frame
        if self._output is not None and is_parquet(self._output) and not (self._file and is_parquet(self._file)):
            frame = with_numbers_parsed(frame)
        for column in self.added:
            if (name := unused_name(column.name, frame.columns)) != column.name:
                note(f"{self.source} already has a column {column.name!r}, so the new one is {name!r}.")
            frame = frame.hstack([column.alias(name)])
        if self._output is None:
            sys.stdout.flush()
            with about(self.source):
                write_csv(frame, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            return
        with about(self.source), working(f"Writing {self._output}"):
            write_table(frame, self._output)
