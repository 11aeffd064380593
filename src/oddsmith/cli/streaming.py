"""`predict` and `decide` on a table that is read in parts. Each part is scored as a small table would be."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from oddsmith.cli.console import about, working
from oddsmith.cli.scoring import Scoring
from oddsmith.data.drift import Drift, find_drift
from oddsmith.data.files.large import LargeScan
from oddsmith.data.files.scan import Scan
from oddsmith.data.files.writing import Frames
from oddsmith.data.parts.parted import Part
from oddsmith.data.parts.sample import drawn, sample_rate
from oddsmith.data.parts.shelf import Entry, Shelf
from oddsmith.errors import InputError, counted

_SAMPLED_CELLS = 3_000_000
_COUNT = re.compile(r"[\d,]+ of [\d,]+ rows?")

Score = Callable[[Scoring], tuple[dict[str, Any], Any]]  # It adds columns, and gives what to keep and what to report.


class _Scored(NamedTuple):
    n_rows: int
    drifts: list[Drift]
    sample: pl.DataFrame
    rows: Any  # those in the sample
    types: list[Any]  # of the input's columns, as a typed file should hold them
    result: Any


def _is_of_rows(found: Drift) -> bool:
    """Whether each row can be judged alone. A share or a typical size belongs to the whole table."""
    return found.what in ("new levels", "far outside") or found.description.endswith("never in training")


def _score(scoring: Scoring, score: Score, rate: float, position: int, part: Part) -> tuple[Entry, _Scored]:
    scan: Scan = part.X
    rows = drawn(position, rate, len(scan))
    if not len(scan):
        return {}, _Scored(0, [], scan.frame, rows, [], None)
    own = scoring.on(scan)
    kept, result = score(own)
    types = [None if each.null_count() == len(each) else each.dtype for each in own.typed_input()]
    entry = kept | {"frame": scan.frame, "added": own.added}
    return entry, _Scored(len(scan), list(filter(_is_of_rows, own.drifts)), scan.frame[rows], rows, types, result)


class Streaming:
    """After a pass, `sample` scores a random sample of the rows, of which each `stands_for` so many."""

    def __init__(self, scoring: Scoring, table: LargeScan, score: Score) -> None:
        self._scoring, self._table, self._parts = scoring, table, list[_Scored]()
        rate = sample_rate(sum(table.sizes()), table.n_columns, _SAMPLED_CELLS)
        self._visit = partial(_score, scoring.on(None), score, rate)

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self._parts)

    def write_at_once(self) -> None:
        """Each part goes out as it is scored, unless the output must wait for the last."""
        if self._scoring.must_wait:
            self.write(self.shelved()[0], lambda entry: entry["added"])
            return

        def frames() -> Iterator[pl.DataFrame]:
            for entry, scored in self._table.stream(self._visit):
                self._parts.append(scored)
                if entry:
                    yield self._scoring.with_added(entry["frame"], entry["added"])
            self._check()

        self._scoring.write_frames(Frames(frames(), None), self._table)

    def shelved(self) -> tuple[Shelf, list[Any]]:
        """The parts that have rows, and their results."""
        with about(self._table), working(f"Scoring {self._table}"):
            shelf, self._parts = self._table.shelved(self._visit)
        self._check()
        filled = [at for at, part in enumerate(self._parts) if part.n_rows]
        return shelf.only(filled), [self._parts[at].result for at in filled]

    def write(self, shelf: Shelf, added: Callable[[Entry], list[pl.Series]]) -> None:
        """`added` is called for each part in turn."""
        by_column = zip(*(part.types for part in self._parts if part.n_rows), strict=True)
        types = [_common_type(each) for each in by_column]

        def frames() -> Iterator[pl.DataFrame]:
            for entry in shelf.stream(lambda _, entry: dict(entry)):
                yield self._scoring.with_added(entry["frame"], added(entry))

        self._scoring.write_frames(Frames(frames(), types), self._table)

    def _check(self) -> None:
        if not self.n_rows:
            raise InputError(f"{self._table}: there is a header but no rows")
        self.sample = self._scoring.on(None)
        drifts = _merged(self._parts, self.n_rows)
        if size := sum(len(part.rows) for part in self._parts):
            scan = self._table.joined(*zip(*((part.sample, part.rows) for part in self._parts), strict=True))
            self.sample, self.stands_for = self._scoring.on(scan), self.n_rows / size
            table, model = self.sample.table(), self._scoring.model
            for found in find_drift(model, table, model.schema_.encode(table, "the model")):
                words = _COUNT.sub(lambda count: count[0].replace(" row", " sampled row"), found.description, 1)
                if not _is_of_rows(found) and (found.column, found.what) not in [each[:2] for each in drifts]:
                    drifts.append(found if size == self.n_rows else found._replace(description=words, rows=self.n_rows))
        order = self._scoring.model.schema_.names
        self._scoring.report(sorted(drifts, key=lambda each: order.index(each.column)), self._table, self.n_rows)


def _merged(parts: Iterable[_Scored], n_rows: int) -> list[Drift]:
    """Counts are of all the parts, and the examples are from the part that has most."""
    groups, start = dict[tuple[str, str], list[Drift]](), 0
    for part in parts:
        for found in part.drifts:
            groups.setdefault(found[:2], []).append(found._replace(first_row=start + found.first_row))
        start += part.n_rows
    merged = []
    for group in groups.values():
        worst, count = max(group, key=lambda each: each.rows), sum(each.rows for each in group)
        words = _COUNT.sub(f"{count:,} of {counted(n_rows, 'row')}", worst.description, 1)
        words = words.replace("it has ", "it has at least ", int(len(group) > 1))
        merged.append(group[0]._replace(rows=count, description=words))
    return merged


def _common_type(types: Iterable[Any]) -> Any:
    """None if no part has a value."""
    if len(found := set(types) - {None}) < 2:
        return next(iter(found), None)
    return pl.concat([pl.DataFrame(schema={"cells": each}) for each in found], how="vertical_relaxed").dtypes[0]
