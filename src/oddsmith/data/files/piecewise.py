"""The work on one piece of a large table, which may run in another process."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from oddsmith.data.column import Kind, Notation
from oddsmith.data.files.cutting import Piece
from oddsmith.data.files.options import JSON_LINES
from oddsmith.data.files.scan import Scan, Shown
from oddsmith.data.parts.parted import Part
from oddsmith.data.parts.shelf import Entry
from oddsmith.data.polars_cells import frame_of
from oddsmith.data.spelling import match_names
from oddsmith.errors import InputError, listed

Extras = dict[str, str | None]  # Columns that a file's path gives it.


class _Doubt(Exception):
    """A cell can be read two ways, and only the other pieces can say which."""


@dataclass(frozen=True, kw_only=True)
class Opener:
    """What makes every piece the same table."""

    first_name: str
    columns: list[str] | None = None
    text_columns: Collection[str] | None = ()
    as_text: Collection[str] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    ignored: Collection[str] = ()
    only: list[str] | None = None
    shown: Mapping[str, Shown] = field(default_factory=dict)
    settled: Mapping[str, Notation] = field(default_factory=dict)

    def scan_of(self, piece: Piece, extras: Extras) -> Scan:
        read = piece.read(self.text_columns)
        frame = read.laid.frame
        own = [*frame, *(_filled(name, value, len(frame)) for name, value in extras.items() if name not in frame)]
        if self.columns is not None and [column.name for column in own] != self.columns:
            own = self._matched(own, self.columns, piece.kind == JSON_LINES or not len(frame))
        if self.only is not None:
            own = [next(column for column in own if column.name == name) for name in dict.fromkeys(self.only)]
        scan = Scan(piece.name, read._replace(laid=read.laid._replace(frame=frame_of(own))), piece.reading)
        scan.first_row, scan.kinds, scan.ignored = piece.first_row, dict(self.kinds), set(self.ignored)
        scan.as_text, scan.consult, scan.settled = self.as_text, self._shown_by_all, self.settled
        return scan

    def _shown_by_all(self, part: str) -> Shown:
        if not self.shown:
            raise _Doubt
        return self.shown[part]

    def _matched(self, own: list[pl.Series], columns: list[str], may_lack: bool) -> list[pl.Series]:
        """A column with no name is dropped from a piece in which it is blank."""
        places = match_names(columns, names := [column.name for column in own])
        if extra := [name for at, name in enumerate(names) if at not in places.values()]:
            raise InputError(f"it has {listed(extra)}, which the first rows of {self.first_name} lack")
        if (absent := [name for name in columns if name and name not in places]) and not may_lack:
            raise InputError(f"it lacks {listed(absent)}, which {self.first_name} has")
        return [
            own[places[name]].alias(name) if name in places else _filled(name, None, len(own[0])) for name in columns
        ]


def _filled(name: str, value: str | None, n_rows: int) -> pl.Series:
    return pl.repeat(value, n_rows, dtype=pl.Null if value is None else pl.String, eager=True).alias(name)


class Report(NamedTuple):
    n_rows: int
    notes: list[str]
    result: Any
    is_in_doubt: bool = False


def visit_piece(
    opener: Opener, visit: Callable[[int, Part], Any], position: int, piece: Piece, extras: Extras, *labels: Any
) -> Report:
    try:
        scan = opener.scan_of(piece, extras)
        return Report(len(scan), scan.notes, visit(position, Part(scan, *labels)))
    except _Doubt:
        return Report(0, [], ({}, None), is_in_doubt=True)
    except InputError as error:
        if error.file is None:
            error.file, error.row = piece.name, None if error.row is None else piece.first_row + error.row
        raise


def entry_of_piece(*arguments: Any) -> tuple[Entry, Report]:
    """As a cluster's shelf holds it."""
    report = visit_piece(*arguments)
    entry, result = report.result
    return {key: value for key, value in entry.items() if value is not None}, report._replace(result=result)
