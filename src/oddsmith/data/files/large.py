"""Files that are read a piece at a time, as one table."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from oddsmith.arrays import Indices
from oddsmith.data.column import Kind, Notation
from oddsmith.data.files.cutting import Piece
from oddsmith.data.files.formats import Read
from oddsmith.data.files.options import CSV, JSON_LINES, Reading
from oddsmith.data.files.piecewise import Extras, Opener, Report, entry_of_piece, visit_piece
from oddsmith.data.files.scan import Scan, Shown
from oddsmith.data.files.sheet import Laid
from oddsmith.data.parts.cluster import ClusterShelf, Job, client_for_files, in_order
from oddsmith.data.parts.parted import Part, Parted, cut_alike
from oddsmith.data.parts.shelf import Entry, Shelf, on_disk
from oddsmith.data.spelling import find_name, match_names
from oddsmith.errors import InputError, LeftOutWarning, counted, warn

_ENOUGH_PARTS = 0.2


class LargeScan(Parted):
    """`say` is given each note of what the reader left out, as it is found. `keep` holds temporary files."""

    def __init__(self, name: str, pieces: list[Piece], extras: list[Extras], keep: list[Any]) -> None:
        self.name, self._pieces, self._extras, self._keep = name, pieces, extras, keep
        self.kinds: dict[str, Kind] = {}
        self.ignored: set[str] = set()
        self.notes: list[str] = []  # known before any piece is read
        self.only: list[str] | None = None  # The columns to keep, if not all.
        self.text_columns: Collection[str] | None = None
        self.say: Callable[[str], object] = partial(warn, category=LeftOutWarning)
        self._said, self._counts, self._as_text = set[tuple[int, str]](), dict[int, int](), set[str]()
        self._shown: dict[str, Shown] = {}
        self._settled: dict[str, Notation] = {}
        self._labels: list[Sequence[Any]] = []
        first = pieces[0]
        first = first if first.kind in (CSV, JSON_LINES) or not first.span else first._replace(span=(0, 1))
        top: Scan = visit_piece(Opener(first_name=first.name), lambda _, part: part.X, 0, first, extras[0]).result
        self.columns, self.is_text, self._separator = top.columns, top.is_text, top.separator
        self.reading: Reading = first.reading
        if first.kind == JSON_LINES:  # Any line may bring a new key.
            self.columns = []
            for names in list(self.stream(lambda _, part: part.X.columns)):
                known = match_names(self.columns, names).values()
                self.columns += [name for at, name in enumerate(names) if at not in known]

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

    def keep_as_text(self, names: Collection[str]) -> bool:
        if not (self.is_text and (new := set(names) - self._as_text)):
            return False
        self._as_text = self._as_text | new
        self.text_columns = None if self.text_columns is None else {*self.text_columns, *new}
        return True

    def _task(
        self, function: Callable[..., Any], visit: Callable[[int, Part], Any], position: int
    ) -> Callable[[], Any]:
        opener = Opener(
            first_name=self._pieces[0].name,
            columns=self.columns or None,
            text_columns=self.text_columns,
            as_text=self._as_text,
            kinds=self.kinds,
            ignored=self.ignored,
            only=self.only,
            shown=self._shown,
            settled=self._settled,
        )
        labels = [each[position] for each in self._labels]
        return partial(function, opener, visit, position, self._pieces[position], self._extras[position], *labels)

    def _heard(self, position: int, report: Report) -> Any:
        self._counts[position], piece = report.n_rows, self._pieces[position]
        for following in self._pieces[position + 1 : position + 2]:
            if following.lines_before:
                self._pieces[position + 1] = following._replace(first_row=piece.first_row + report.n_rows)
        for note in report.notes:
            if (position, note) not in self._said:
                self._said.add((position, note))
                self.say(note)
        return report.result

    def _consult_all_parts(self) -> None:
        """A part has cells such as 1.234 or 01/02/2024 that it cannot settle alone. That costs one more pass."""
        if self._shown:
            return
        shown: dict[str, Shown] = {"decimal": {}, "dates": {}}
        n_parts = Counter[tuple[str, str]]()

        def ways(position: int, part: Part) -> dict[str, Shown]:
            return {kind: part.X.ways_shown(kind, with_commas=kind == "decimal") for kind in ("decimal", "dates")}

        for found in self.stream(ways):
            for kind, by_column in found.items():
                shown[kind] |= {name: own | shown[kind].get(name, set()) for name, own in by_column.items()}
                n_parts.update((kind, name) for name, own in by_column.items() if own)

        def settled(kind: str, name: str) -> str:
            """As in memory, a few cells may be slips."""
            own = shown[kind].get(name, set())
            return min(own) if len(own) == 1 and n_parts[kind, name] >= _ENOUGH_PARTS * len(self._pieces) else ""

        self._settled = {name: Notation(settled("decimal", name), settled("dates", name)) for name in self.columns}
        self._shown = shown

    def _beyond_doubt(self, reports: Callable[[range], Iterable[Report]]) -> Iterator[Any]:
        """Each piece's result, from its report. One that cannot settle its cells alone is read again."""
        for position, report in enumerate(reports(range(len(self._pieces)))):
            if report.is_in_doubt:
                self._consult_all_parts()
                (report,) = reports(range(position, position + 1))
            yield self._heard(position, report)

    def stream[Result](self, visit: Callable[[int, Part], Result]) -> Iterator[Result]:
        def reports(positions: range) -> Iterator[Report]:
            tasks = (self._task(visit_piece, visit, position) for position in positions)
            if (client := client_for_files()) is None:
                return (task() for task in tasks)
            return in_order((client.submit(Job(task), pure=False) for task in tasks), client)

        return self._beyond_doubt(reports)

    def shelved[Result](self, visit: Callable[[int, Part], tuple[Entry, Result]]) -> tuple[Shelf, list[Result]]:
        if (client := client_for_files()) is None:
            return on_disk(self.stream(visit))
        futures = {}

        def reports(positions: range) -> list[Report]:
            futures.update(
                {at: client.submit(Job(self._task(entry_of_piece, visit, at)), pure=False) for at in positions}
            )
            return ClusterShelf(client, [futures[at] for at in positions]).results()

        results = list(self._beyond_doubt(reports))
        return ClusterShelf(client, list(futures.values())), results

    def answers(self, answer: Callable[[Any], Any]) -> Any:
        found = self.stream(lambda _, part: answer(part.X) if len(part.X) else None)
        if not (answers := [each for each in found if each is not None]):
            raise InputError("there are no rows to score")
        return np.concatenate(answers)

    def differ_in_type(self, pieces: Sequence[Any]) -> list[str]:
        types = [{*each} for each in zip(*(piece.dtypes for piece in pieces if len(piece)), strict=True)]
        return [name for name, found in zip(pieces[0].columns, types, strict=False) if len(found) > 1]

    def joined(self, pieces: Sequence[Any], rows: Sequence[Indices]) -> Scan:
        try:
            frame = pl.concat([piece for piece in pieces if len(piece)] or pieces[:1], how="vertical_relaxed")
        except pl.exceptions.PolarsError as error:
            raise InputError(f"a column's type differs between the files: {str(error).splitlines()[0]}") from None
        if frame.is_empty():
            raise InputError("the files have a header but no rows")
        scan = Scan(self.name, Read(Laid(frame, []), self._pieces[0].kind, self._separator), self.reading)
        scan.kinds, scan.ignored, scan.place = self.kinds, self.ignored, partial(self.placed_among, rows)
        return scan

    def placed(self, error: InputError, position: int, row: int) -> InputError:
        error.file, error.row = self._pieces[position].name, self._pieces[position].first_row + row
        return error

    def describe(self, error: InputError) -> str:
        if error.file is None and error.row is not None and len(self._counts) == len(self._pieces):
            self.placed_among([range(size) for size in self._exact_sizes()], error, error.row)
        return f"{error.file or self}: {error.describe()}"
