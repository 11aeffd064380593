"""One schema for all of a table's parts. Each column is summed up as a short one, which is then read as usual."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from oddsmith.arrays import Array
from oddsmith.data.cells import Cells, Text, as_text
from oddsmith.data.column import Column, Kind
from oddsmith.data.habits import NO_HABITS, Habits
from oddsmith.data.identifiers import is_named_like_an_id
from oddsmith.data.inference import MAX_LEVELS, read_column
from oddsmith.data.parts.shelf import Entry, Shelf
from oddsmith.data.pieces import Pieces
from oddsmith.data.polars_cells import PolarsText
from oddsmith.data.table import Table
from oddsmith.errors import InputError

PACKED = "packed"
_LABELS, _SHORT_ROWS, _SAMPLED = 20_000, 200_000, 500


def kept_form(cells: Cells) -> Cells:
    """Cells that can be pickled: text as codes if it repeats, and with what the other columns show spelt out."""
    if not isinstance(cells, Text):
        return cells
    habits, kept = cells.habits, cells
    if isinstance(cells, PolarsText) and 4 * len(set(sample := cells.sample(_SAMPLED))) <= len(sample):
        kept = Text(cells.codes.astype(np.min_scalar_type(-len(cells.labels) - 1)), cells.labels, cells.declared)
        kept.markers, kept.is_boolean = cells.markers, cells.is_boolean
    if habits is not NO_HABITS:
        kept.habits = habits._replace(
            elsewhere={part: habits.elsewhere(part) for part in ("decimal", "dates")}.__getitem__
        )
    return kept


def packed(columns: Sequence[Cells]) -> dict[Any, Any]:
    """Plain numbers as one matrix, which kernels can read where it lies. All but floats also stay as they are."""
    arrays = {at: each for at, each in enumerate(columns) if not isinstance(each, Text) and each.dtype.kind in "fiub"}
    dtype = np.float32 if all(each.dtype == np.float32 for each in arrays.values()) else np.float64
    matrix = np.empty((len(arrays), len(columns[0]) if columns else 0), dtype)
    for row, values in zip(matrix, arrays.values(), strict=True):
        np.concatenate(values.pieces if isinstance(values, Pieces) else [values], out=row, casting="unsafe")
    others = {at: each for at, each in enumerate(columns) if at not in arrays or arrays[at].dtype.kind != "f"}
    return {**others, PACKED: (list(arrays), matrix.T)}


def cells_in(entry: Entry, at: int) -> Cells:
    if at in entry:
        return entry[at]
    positions, matrix = entry[PACKED]
    return matrix[:, bisect_left(positions, at)]


class Glance(NamedTuple):
    """A column in one part: an empty `Text` like its own, or else one of its values, if it has any."""

    example: Cells
    run: tuple[int, int] | None = None  # the first and last, if it counts its rows

    @classmethod
    def of(cls, cells: Cells) -> Self:
        if isinstance(cells, Text):
            example = Text(np.empty(0, int), [], cells.declared)
            example.habits, example.markers, example.is_boolean = cells.habits, cells.markers, cells.is_boolean
            return cls(example)
        first = np.array(cells[0:1])
        if first[0] != first[0]:
            values = np.asarray(cells)
            return cls(values[values == values][:1])
        counts = cells.dtype.kind in "iu" and int(cells[-1]) - int(first[0]) == len(cells) - 1
        return cls(first, (int(first[0]), int(cells[-1])) if counts and (np.diff(cells) == 1).all() else None)


def _thinned(counts: pl.DataFrame, most: int) -> pl.DataFrame:
    """The labels whose hashes are least. Every part keeps the same ones, so their counts stay exact."""
    return counts if len(counts) <= most else counts.bottom_k(most, by=pl.col("label").hash())


def _counts(cells: Cells, as_numbers: bool, most: int) -> pl.DataFrame:
    if as_numbers:
        labels = pl.Series(np.asarray(cells, np.float64), nan_to_null=True)
    elif not isinstance(cells, Text) and most <= _LABELS:  # A few numbers show that these are numbers.
        labels = as_text(np.asarray(cells)[:: 1 + len(cells) // _SAMPLED]).strings
    elif (text := as_text(cells)).is_divided:
        counts = [pl.Series("label", text.labels, pl.String), pl.Series("count", text.counts(), pl.Int64)]
        return _thinned(pl.DataFrame(counts).filter(pl.col("count") > 0), most)
    else:
        labels = text.strings
    return _thinned(labels.alias("label").drop_nulls().value_counts().cast({"count": pl.Int64}), most)


def expanded(counts: Array) -> Array:
    """Each label's position, repeated about in proportion to its count. One that repeats still does."""
    shrunk = np.ceil(counts * min(_SHORT_ROWS / max(counts.sum(), 1), 1)).astype(np.int64)
    return np.repeat(np.arange(len(counts)), np.maximum(shrunk, np.minimum(counts, 2)))


class Survey:
    """`glances` has a row for each part."""

    def __init__(self, shelf: Shelf, like: Table, glances: Sequence[Sequence[Glance]], keep_ids: bool) -> None:
        self._shelf, self._like, self._keep_ids = shelf, like, keep_ids
        self._glances = list(zip(*glances, strict=True))
        self.habits: dict[int, Habits] = {}

    def columns(self) -> list[Column]:
        """An error's `part` and `row` say where its cell is."""
        names = self._like.names or [""] * len(self._glances)
        are_text = [self._is_text(at) for at in range(len(names))]
        may_be_ids = [self._like.names and not self._keep_ids and is_named_like_an_id(name) for name in names]
        wanted = {at: not is_text for at, is_text in enumerate(are_text) if is_text or may_be_ids[at]}
        counts = self._counted({at: each for at, each in wanted.items() if not each or self._kinds(at) <= {*"fiu"}})
        columns = [self._column(at, are_text[at], counts.get(at)) for at in range(len(names))]
        for at, column in enumerate(columns):
            is_mixed = bool(self._kinds(at) - {"text"})
            if column.kind is Kind.CATEGORY and (is_mixed or len(counts[at]) == _LABELS):
                all_labels = self._counted({at: False}, MAX_LEVELS + 1)[at]
                columns[at] = self._column(at, True, all_labels, is_category=True)
        return columns

    def _kinds(self, at: int) -> set[str]:
        return kinds_of(self._glances[at])

    def _is_text(self, at: int) -> bool:
        kinds = self._kinds(at)
        is_declared = bool(self._like.names) and self._like.kinds.get(self._name(at)) is Kind.CATEGORY
        return is_declared or "text" in kinds or (len(kinds) > 1 and not kinds <= {*"fiub"})

    def _name(self, at: int) -> str:
        return self._like.names[at] if self._like.names else ""

    def _counted(self, wanted: dict[int, bool], most: int = _LABELS) -> dict[int, pl.DataFrame]:
        """Each label's count, for each column wanted; it says whether that holds numbers."""

        def count(position: int, entry: Entry) -> dict[int, pl.DataFrame]:
            return {at: _counts(cells_in(entry, at), as_numbers, most) for at, as_numbers in wanted.items()}

        def merge(left: dict[int, pl.DataFrame], right: dict[int, pl.DataFrame]) -> dict[int, pl.DataFrame]:
            return {at: _thinned(pl.concat([left[at], right[at]]).group_by("label").sum(), most) for at in left}

        found = self._shelf.fold(count, merge) if wanted else {}
        return {at: counts.sort("label") for at, counts in found.items()}

    def _column(self, at: int, is_text: bool, counts: pl.DataFrame | None, is_category: bool = False) -> Column:
        cells = self._text(at, counts) if is_text and counts is not None else self._numbers(at, counts)
        if is_category and isinstance(cells, Text):
            cells.declared = True
        try:
            return read_column(self._like._replace(cells=lambda *_: cells), at, self._keep_ids)[0]
        except InputError as error:
            if error.row is not None and isinstance(cells, Text):
                error.part, error.row = self._first_with(at, cells.labels[cells.codes[error.row]])
            raise

    def _text(self, at: int, counts: pl.DataFrame) -> Text:
        own = [glance.example for glance in self._glances[at] if isinstance(glance.example, Text)]
        text = Text(
            expanded(counts["count"].to_numpy()),
            counts["label"].to_list(),
            bool(own) and all(each.declared for each in own),
        )
        if own and own[0].habits != NO_HABITS:
            shown = {part: set().union(*(each.habits.elsewhere(part) for each in own)) for part in ("decimal", "dates")}
            self.habits[at] = text.habits = own[0].habits._replace(elsewhere=shown.__getitem__)
        text.markers = own[0].markers if own else ()
        return text

    def _numbers(self, at: int, counts: pl.DataFrame | None) -> Array:
        glances: Any = self._glances[at]
        if not (examples := [glance.example for glance in glances if glance.example.size]):
            return np.array([np.nan])
        if counts is not None:
            values = counts["label"].to_numpy()[expanded(counts["count"].to_numpy())]
            return values.astype(np.int64) if self._kinds(at) <= {*"iu"} else np.append(values, np.nan)
        runs = [glance.run for glance in glances]
        if all(runs) and all(before[1] + 1 == after[0] for before, after in pairwise(runs)):
            return np.arange(min(runs[-1][1] - runs[0][0] + 1, _SAMPLED))
        return np.array(examples[0], np.result_type(*examples))

    def _first_with(self, at: int, label: str) -> tuple[int, int | None]:
        def find(position: int, entry: Entry) -> int | None:
            rows = (entry[at].strings == label).arg_true() if isinstance(entry.get(at), Text) else []
            return int(rows[0]) if len(rows) else None

        return next(((part, row) for part, row in enumerate(self._shelf.stream(find)) if row is not None), (0, None))


def kinds_of(glances: Sequence[Glance]) -> set[str]:
    """NumPy's kinds, or "text", of the parts in which a column has values."""
    examples = [glance.example for glance in glances]
    return {
        "text" if isinstance(each, Text) else each.dtype.kind
        for each in examples
        if isinstance(each, Text) or each.size
    }
