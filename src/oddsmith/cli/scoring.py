"""What `predict` and `decide` share: score a file, and write it back out with new columns."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.cli.console import about, note, working
from oddsmith.cli.options import check_destination
from oddsmith.data.files import (
    check_output,
    is_parquet,
    read_table,
    unused_name,
    with_numbers_parsed,
    write_csv,
    write_table,
)
from oddsmith.data.target import find_class
from oddsmith.errors import InputError, listed
from oddsmith.store import load

_REASON_CELLS = 20_000_000


class Scoring:
    """A model's probabilities for a file. `added` holds the columns that follow the file's own."""

    def __init__(
        self, model_file: Path, data: Path, output: Path | None, base_rate: float | None, positive: str | None
    ) -> None:
        check_destination(output, model_file, data)
        if output is not None:
            with about(output):
                check_output(output)
        self._model_file, self._data, self._output = model_file, data, output
        self.model: Any = load(model_file)
        if not hasattr(self.model, "classes_"):
            raise InputError(
                f"{model_file} holds a density ({type(self.model).__name__}), and not a model from `oddsmith fit`"
            )
        classes = self.model.classes_.tolist()
        event = self.model.event_ if positive is None else positive
        self._event = None if event is None else find_class(self.model.classes_, event)
        if base_rate is not None:
            self.model.set_base_rate(base_rate, classes[self.event_position()])
        with about(data), working(f"Scoring {data}"):
            self.frame = read_table(data)
            self.probabilities: Floats = self.model.predict_proba(self.frame)
        self.added = [pl.Series(f"p_{label}", self.probabilities[:, k]) for k, label in enumerate(classes)]
        self.added.append(pl.Series("prediction", classes).gather(self.probabilities.argmax(axis=1)))

    def event_position(self) -> int:
        if self._event is None:
            raise InputError(f"say with --positive which class is the event: {listed(self.model.classes_.tolist())}")
        return self._event

    def add_reasons(self, count: int | None, for_event: bool) -> None:
        """Of two classes they are for the event; of more, for the prediction unless `for_event`."""
        if count is None:
            return
        if not hasattr(self.model, "coef_"):
            raise InputError(
                f"--reasons needs a logistic, polynomial or spline model, and {self._model_file} is none of those"
            )
        step = max(_REASON_CELLS // self.model.coef_.size, 1)
        with working("Finding reasons"):
            parts = [
                self.model.reasons(self.frame[start : start + step]).top(count, self._event if for_event else None)
                for start in range(0, len(self.frame) or 1, step)
            ]
        names, amounts = (np.concatenate(each) for each in zip(*parts, strict=True))
        classes = self.model.classes_.tolist()
        if len(classes) == 2 and classes[self.event_position()] != self.model.event_:
            amounts = -amounts
        for rank in range(amounts.shape[1]):
            counts = pl.Series(amounts[:, rank] != 0)  # What adds nothing is no reason.
            self.added.append(pl.Series(f"reason_{rank + 1}", names[:, rank].tolist(), pl.String).set(~counts, None))
            self.added.append(pl.Series(f"reason_{rank + 1}_log_odds", amounts[:, rank]).set(~counts, None))

    def write(self) -> None:
        frame = self.frame
        if self._output is not None and is_parquet(self._output) and not is_parquet(self._data):
            frame = with_numbers_parsed(frame)
        for column in self.added:
            if (name := unused_name(column.name, frame.columns)) != column.name:
                note(f"{self._data} already has a column {column.name!r}, so the new one is {name!r}.")
            frame = frame.hstack([column.alias(name)])
        if self._output is None:
            sys.stdout.flush()
            with about(self._data):
                write_csv(frame, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            return
        with about(self._data), working(f"Writing {self._output}"):
            write_table(frame, self._output)
