"""Files that are read a piece at a time, as one table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from oddsmith.arrays import Indices
from oddsmith.data.column import Kind
from oddsmith.data.files.cutting import Piece
from oddsmith.data.files.formats import Read
from oddsmith.data.files.options import CSV, JSON_LINES, Reading
from oddsmith.data.files.scan import Scan
from oddsmith.data.files.sheet import Laid
from oddsmith.data.parts.cluster import ClusterShelf, Job, client_for_files, in_order
from oddsmith.data.parts.parted import Part, Parted, cut_alike
from oddsmith.data.parts.shelf import DiskShelf, Entry, Result, Shelf, Spool
from oddsmith.data.polars_cells import frame_of
from oddsmith.data.spelling import find_name, match_names
from oddsmith.errors import InputError, LeftOutWarning, counted, listed, warn


class _Opener(NamedTuple):
    """What makes every piece the same table. It goes to the workers."""

    columns: list[str] | None
    first_name: str
    text_columns: Collection[str] | None
    kinds: dict[str, Kind]
    ignored: set[str]
    only: list[str] | None = None

    def scan_of(self, piece: Piece, extras: dict[str, str | None]) -> Scan:
        read = piece.read(self.text_columns)
        frame = read.laid.frame
        own = [
            *frame,
            *(
                pl.repeat(value, len(frame), dtype=pl.String, eager=True).alias(name)
                for name, value in extras.items()
                if name not in frame.columns
            ),
        ]
        names = [column.name for column in own]
        if self.columns is not None and names != self.columns:
            own = self._matched(own, names, piece.kind == JSON_LINES or not len(frame))
        own = own if self.only is None else [own[self.columns.index(name)] for name in dict.fromkeys(self.only)]  # type: ignore[union-attr]
        if [column.name for column in own] != frame.columns or names != self.columns:
            read = read._replace(laid=read.laid._replace(frame=frame_of(own)))
        scan = Scan(piece.name, read, piece.reading)
        scan.first_row, scan.kinds, scan.ignored = piece.first_row, self.kinds, self.ignored
        return scan

    def _matched(self, own: list[pl.Series], names: list[str], may_lack: bool) -> list[pl.Series]:
        assert self.columns is not None
        places = match_names(self.columns, names)
        if extra := [name for at, name in enumerate(names) if at not in places.values()]:
            raise InputError(f"it has {listed(extra)}, which the first rows of {self.first_name} lack")
        if (absent := [name for name in self.columns if name not in places]) and not may_lack:
            raise InputError(f"it lacks {listed(absent)}, which {self.first_name} has")
        blank = pl.repeat(None, len(own[0]), dtype=pl.String, eager=True)
        return [(own[places[name]] if name in places else blank).alias(name) for name in self.columns]


class _Report(NamedTuple):
    n_rows: int
    notes: list[str]
    result: Any


def _visit(
    opener: _Opener, visit: Callable[[int, Part], Result], position: int, piece: Piece, extras: Any, *labels: Any
) -> _Report:
    try:
        scan = opener.scan_of(piece, extras)
        return _Report(len(scan), [f"{scan}: {note}" for note in scan.notes], visit(position, Part(scan, *labels)))
    except InputError as error:
        if error.file is None:
            error.file, error.row = piece.name, None if error.row is None else piece.first_row + error.row
        raise


def _split(function: Callable[..., _Report], *arguments: Any) -> tuple[Entry, _Report]:
    report = function(*arguments)
    entry, result = report.result
    return {key: value for key, value in entry.items() if value is not None}, report._replace(result=result)


class LargeScan(Parted):
    """`say` is given each note of what the reader left out, as it is found. `keep` holds temporary files."""

    def __init__(self, name: str, pieces: list[Piece], extras: list[dict[str, str | None]], keep: list[Any]) -> None:
        self.name, self._pieces, self._extras, self._keep = name, pieces, extras, keep
        self.kinds: dict[str, Kind] = {}
        self.ignored: set[str] = set()
        self.only: list[str] | None = None  # The columns to keep, if not all.
        self.text_columns: Collection[str] | None = None
        self.say: Callable[[str], object] = partial(warn, category=LeftOutWarning)
        self._said, self._counts = set[str](), dict[int, int]()
        self._labels: list[Sequence[Any]] = []
        first = (
            pieces[0] if pieces[0].kind in (CSV, JSON_LINES) or not pieces[0].span else pieces[0]._replace(span=(0, 1))
        )
        opener = _Opener(None, first.name, (), {}, set())
        top: Scan = _visit(opener, lambda _, part: part.X, 0, first, extras[0]).result
        self.columns, self.is_text, self._separator = top.columns, top.is_text, top.separator
        self.reading: Reading = first.reading

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<{self.name}: {counted(len(self._pieces), 'part')}, {counted(len(self.columns), 'column')}>"

    def __len__(self) -> int:
        return sum(self._exact_sizes())

    @property
    def n_columns(self) -> int:  # type: ignore[override]
        return len(self.only or self.columns)

    def find(self, name: str) -> str:
        return find_name(name, self.columns)

    def sizes(self) -> list[int]:
        return [piece.n_rows for piece in self._pieces]

    def _exact_sizes(self) -> list[int]:
        if len(self._counts) < len(self._pieces) and any(piece.kind in (CSV, JSON_LINES) for piece in self._pieces):
            return list(self.stream(lambda _, part: len(part.X)))
        return [self._counts.get(at, piece.n_rows) for at, piece in enumerate(self._pieces)]

    def with_labels(self, y: Any, sample_weight: Any) -> Self:
        other, given = copy(self), {"y": y, "sample_weight": sample_weight}
        named = {name: self.find(each) if isinstance(each, str) else each for name, each in given.items()}
        cut = {name: cut_alike(each, self._exact_sizes, name) for name, each in named.items()}
        other._labels = [cut[name] or [each] * len(self._pieces) for name, each in named.items()]
        if other.text_columns is None:
            as_labels = (name for name, kind in self.kinds.items() if kind is Kind.CATEGORY)
            other.text_columns = {*as_labels, *([named["y"]] if isinstance(y, str) else [])}
        return other

    def _work(self, visit: Callable[[int, Part], Any]) -> tuple[Callable[..., _Report], list[tuple[Any, ...]]]:
        opener = _Opener(self.columns, self._pieces[0].name, self.text_columns, self.kinds, self.ignored, self.only)
        arguments = zip(range(len(self._pieces)), self._pieces, self._extras, *self._labels, strict=True)
        return partial(_visit, opener, visit), list(arguments)

    def _heard(self, position: int, report: _Report) -> Any:
        self._counts[position] = report.n_rows
        for note in report.notes:
            if note not in self._said:
                self._said.add(note)
                self.say(note)
        return report.result

    def stream(self, visit: Callable[[int, Part], Result]) -> Iterator[Result]:
        function, arguments = self._work(visit)
        reports: Iterator[_Report] = (function(*each) for each in arguments)
        if (client := client_for_files()) is not None:
            reports = in_order((client.submit(Job(partial(function, *each)), pure=False) for each in arguments), client)
        return (self._heard(*each) for each in enumerate(reports))

    def shelved(self, visit: Callable[[int, Part], tuple[Entry, Result]]) -> tuple[Shelf, list[Result]]:
        function, arguments = self._work(visit)
        if (client := client_for_files()) is not None:
            futures = [client.submit(Job(partial(_split, function, *each)), pure=False) for each in arguments]
            shelf = ClusterShelf(client, futures)
            return shelf, [self._heard(*each) for each in enumerate(shelf.results())]
        spool, records, results = Spool(), list[Future[Any]](), []
        with ThreadPoolExecutor(1) as writer:  # One part is written while the next is read.
            for position, each in enumerate(arguments):
                entry, report = _split(function, *each)
                results.append(self._heard(position, report))
                for written in records[-1:]:
                    written.result()
                records.append(writer.submit(spool.put, entry))
                del entry
        return DiskShelf(spool, [[record.result()] for record in records]), results

    def answers(self, answer: Callable[[Any], Any]) -> Any:
        found = self.stream(lambda _, part: answer(part.X) if len(part.X) else None)
        if not (answers := [each for each in found if each is not None]):
            raise InputError("there are no rows to score")
        return np.concatenate(answers)

    def joined(self, pieces: Sequence[Any], rows: Sequence[Indices]) -> Scan:
        try:
            frame = pl.concat([piece for piece in pieces if len(piece)] or pieces[:1], how="vertical_relaxed")
        except pl.exceptions.PolarsError as error:
            raise InputError(f"a column's type differs between the files: {str(error).splitlines()[0]}") from None
        if frame.is_empty():
            raise InputError("the files have a header but no rows")
        scan = Scan(self.name, Read(Laid(frame, []), self._pieces[0].kind, self._separator), self.reading)
        scan.kinds, scan.ignored, ends = self.kinds, self.ignored, np.cumsum([*map(len, rows)])

        def place(error: InputError, row: int) -> InputError:
            position = int(np.searchsorted(ends, row, "right"))
            return self.placed(error, position, int(rows[position][row - ends[position]]))

        scan.place = place
        return scan

    def placed(self, error: InputError, position: int, row: int) -> InputError:
        error.file, error.row = self._pieces[position].name, self._pieces[position].first_row + row
        return error

    def describe(self, error: InputError) -> str:
        if error.file is None and error.row is not None and len(self._counts) == len(self._pieces):
            ends = np.cumsum(self._exact_sizes())
            position = int(np.searchsorted(ends, error.row, "right"))
            self.placed(error, position, error.row - int(ends[position]) + self._counts[position])
        return f"{error.file or self}: {error.describe()}"
