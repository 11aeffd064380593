"""A table in parts, read once and encoded, for a fit to pass over many times."""

from collections import ChainMap
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.cells import Cells, Text, as_text
from oddsmith.data.column import Column, Kind, Notation
from oddsmith.data.gathering import stacked
from oddsmith.data.habits import Habits
from oddsmith.data.inference import infer_schema
from oddsmith.data.levels import LevelCoder
from oddsmith.data.parts.labels import Classes, Labels, text_of, weights_of_part
from oddsmith.data.parts.parted import Part, Parted
from oddsmith.data.parts.shelf import Entry
from oddsmith.data.parts.source import MATRIX, TARGET, WEIGHT, PartedSource, features_in
from oddsmith.data.parts.survey import PACKED, Glance, Survey, cells_in, kept_form, kinds_of, packed
from oddsmith.data.schema import Features, Schema
from oddsmith.data.seen import MORE_ROWS, extremes_of, merged_extremes, spread_rows, with_extremes_seen
from oddsmith.data.spelling import find_name
from oddsmith.data.table import Table, as_table, is_scan
from oddsmith.data.target import are_counts
from oddsmith.data.values import to_numbers
from oddsmith.errors import InputError

Tabling = Callable[[Any], Table]


class _Read(NamedTuple):
    """What one part holds."""

    like: Table  # with no cells
    glances: list[Glance]
    labels: Labels | None
    weights: tuple[float, float, bool] | None  # their sum, the sum of their squares, and whether they are counts


def _table_and_target(X: Any, y: Any, weight: Any) -> tuple[Table, Any, Any]:
    """The other columns, the target and the weights. A file's target is its cells."""
    if is_scan(X):
        named = {X.find(each) for each in (y, weight) if isinstance(each, str)} | X.ignored
        cells = X.cells(y, X.series(y).dtype == str) if isinstance(y, str) else y
        table = X.table([name for name in X.columns if name not in named])
        return table, cells, X.numbers(weight) if isinstance(weight, str) else weight
    names = (table := as_table(X, fitting=True)).names or ()
    of_y, of_weight = (names.index(find_name(each, names)) if isinstance(each, str) else None for each in (y, weight))
    if of_weight is not None:
        weight = to_numbers(table.cells(of_weight, False), Column(names[of_weight], Kind.NUMBER))
    others = [at for at in range(table.n_columns) if at not in (of_y, of_weight)]
    y = y if of_y is None else X.iloc[:, of_y]
    return table.with_columns(others) if len(others) < table.n_columns else table, y, weight


def _no_cells(position: int, as_labels: bool) -> Cells:
    raise TypeError("the cells are on the shelf")


def _read(tabling: Tabling | None, position: int, part: Part) -> tuple[Entry, _Read | None]:
    if not len(part.X):
        return {}, None
    if is_file := is_scan(part.X):
        part.X.consult = None  # The survey weighs what all the parts show.
    table, y, weight = _table_and_target(part.X if tabling is None else tabling(part.X), *part[1:])
    labels, entry = None, dict[Any, Any]()
    weight_name = part.weight if isinstance(part.weight, str) else "sample_weight"
    if tabling is not None:
        weight = weights_of_part(weight, table.n_rows, weight_name)
    else:
        if is_file and isinstance(part.y, str):
            labels, codes, weight = Labels.of_column(part.X.find(part.y), y, weight, weight_name)
        else:
            labels, codes, weight = Labels.of_values(y, weight, weight_name, table.n_rows)
        entry[TARGET] = codes.astype(np.uint16)
    like, sums = table._replace(cells=_no_cells, matrix=None), None
    if weight is not None:
        entry[WEIGHT], sums = weight, (float(weight.sum()), float(np.einsum("i,i", weight, weight)), are_counts(weight))
    if table.matrix is not None and table.names is None:
        if not isinstance(table.matrix, np.ndarray):
            raise InputError("a Dask array's chunks must be NumPy arrays")
        matrix = np.require(table.matrix, requirements="A")  # One that came over the network may not be aligned.
        return entry | {MATRIX: matrix}, _Read(like._replace(matrix=np.array(table.matrix[:0])), [], labels, sums)
    as_labels = [table.kinds.get(name) is Kind.CATEGORY for name in table.names or [""] * table.n_columns]
    columns = table.each(lambda at: kept_form(table.cells(at, as_labels[at])), table.n_columns)
    return entry | packed(columns), _Read(like, [*map(Glance.of, columns)], labels, sums)


def _partly_text(reads: list[_Read]) -> list[str]:
    """The columns that are text in some parts and numbers in others."""
    kinds = map(kinds_of, zip(*(read.glances for read in reads), strict=True))
    names = reads[0].like.names or () if reads else ()
    return [name for name, found in zip(names, kinds, strict=False) if "text" in found and len(found) > 1]


def _is_boolean(entry: Entry, at: int) -> bool:
    return getattr(entry.get(at), "dtype", None) == np.bool_


class _Encoding(NamedTuple):
    schema: Schema
    keys: tuple[list[int], list[int]]  # of the numbers and of the codes
    habits: dict[int, Habits]
    lookups: list[Array] | None
    sizes: list[int]
    has_weights: bool
    finds_extremes: bool

    def _encoded(self, at: int, cells: Cells) -> Array:
        if (column := self.schema.columns[at]).kind is Kind.CATEGORY:
            return LevelCoder(column.levels).encode(as_text(cells))
        if isinstance(cells, Text) and at in self.habits:  # What all the parts showed holds for each.
            given = self.habits[at].given
            settled = Notation(column.notation.decimal or given.decimal, column.notation.dates or given.dates)
            cells.habits = self.habits[at]._replace(given=settled)
        return to_numbers(cells, column)

    def changes(self, position: int, entry: Entry) -> tuple[Entry, Any]:
        n_rows, (numeric, categorical) = self.sizes[position], self.keys
        changes: dict[Any, Any] = {key: None for key in entry if isinstance(key, int)}
        try:
            # Usually the numbers were packed just as they are wanted, and need not be written again.
            is_plain = all(self.schema.columns[at].kind is Kind.NUMBER or _is_boolean(entry, at) for at in numeric)
            if MATRIX not in entry and not (is_plain and entry[PACKED][0] == numeric):
                columns = [self._encoded(at, cells_in(entry, at)) for at in numeric]
                changes |= {MATRIX: stacked(columns, slice(0, n_rows), np.float64).T, PACKED: None}
            changes |= {at: self._encoded(at, cells_in(entry, at)) for at in categorical}
        except InputError as error:
            error.part = position
            raise
        changes[TARGET] = np.zeros(n_rows, np.uint32) if self.lookups is None else self.lookups[position][entry[TARGET]]
        if self.has_weights and WEIGHT not in entry:
            changes[WEIGHT] = np.ones(n_rows)
        now = ChainMap(changes, entry)  # type: ignore[arg-type]
        return changes, extremes_of(features_in(now, categorical), now.get(WEIGHT)) if self.finds_extremes else None


class Stored:
    """`tabling` turns a part into a density's table. Without it, the parts have classes.

    `check` is shown the target's labels first, if they are a column's.
    """

    def __init__(
        self, table: Parted, tabling: Tabling | None = None, check: Callable[[Text], object] | None = None
    ) -> None:
        shelf, found = table.shelved(partial(_read, tabling))
        if table.keep_as_text(_partly_text([read for read in found if read is not None])):
            del shelf
            shelf, found = table.shelved(partial(_read, tabling))
        positions = [at for at, read in enumerate(found) if read is not None]
        if not (reads := [read for read in found if read is not None]):
            raise InputError("there are no rows to fit")
        like, sizes, shelf = reads[0].like, [read.like.n_rows for read in reads], shelf.only(positions)
        labels = [read.labels for read in reads if read.labels is not None]
        if check is not None:
            check(text_of(labels))
        self.labels = Classes.of(labels) if labels else None
        dtypes = [getattr(each.example, "dtype", None) for each in reads[0].glances]
        dtypes = dtypes if like.matrix is None else [like.matrix.dtype] * like.n_columns
        self.singles = [at for at, dtype in enumerate(dtypes) if dtype == np.float32]
        sums = [read.weights or (size, size, True) for read, size in zip(reads, sizes, strict=True)]
        total, squares, n_counted = (float(sum(each)) for each in zip(*sums, strict=True))
        if not 0 < total < np.inf:
            raise InputError(
                "the weights are too large to add up" if total else "every weight is zero", column="sample_weight"
            )
        self.counted = n_counted == len(sums)
        self.worth = 1.0 if self.counted else total / squares
        try:
            survey = Survey(shelf, like, [read.glances for read in reads], keep_ids=tabling is not None)
            self.schema = schema = _schema_of(like, survey)
            places = {name: at for at, name in enumerate(schema.names)}
            keys = [places[each.name] for each in schema.numeric], [places[each.name] for each in schema.categorical]
            lookups, has_weights = (
                None if self.labels is None else self.labels.lookups,
                any(read.weights for read in reads),
            )
            is_seen = schema.named and tabling is None
            settings = survey.habits, lookups, sizes, has_weights, is_seen
            shelf, extremes = shelf.updated(_Encoding(schema, keys, *settings).changes)
        except InputError as error:
            raise error if error.row is None else table.placed(error, positions[error.part], error.row) from None
        self._source = PartedSource(
            shelf, sizes, partial(features_in, coded=keys[1]), len(schema.numeric) + len(schema.categorical)
        )
        if is_seen and self.labels is not None:
            self.schema = self._with_values_seen(reduce(merged_extremes, extremes), int(self.labels.rows.sum()))

    def _with_values_seen(self, extremes: tuple[Floats, Floats, Floats], n_rows: int) -> Schema:
        most = min(MORE_ROWS, 1 + 200 * MORE_ROWS // (1 + len(self.schema.numeric)))
        _, numbers, codes, _, weight = self._source.take(spread_rows(self._source.n_rows, most, None))
        used = weight.nonzero()[0] if weight.size and weight.any() else None
        return with_extremes_seen(self.schema, extremes, n_rows, Features(len(numbers), numbers, list(codes)), used)

    @property
    def classes(self) -> Array:
        assert self.labels is not None
        return self.labels.values

    def source(self, encode: Callable[[Features], Features] | None = None) -> PartedSource:
        return self._source if encode is None else self._source.encoded_by(encode)


def _schema_of(like: Table, survey: Survey) -> Schema:
    if like.matrix is not None or not like.n_columns:
        return infer_schema(like)[0]
    columns = [column._replace(notation=column.notation._replace(missing=like.missing)) for column in survey.columns()]
    return Schema(columns, named=like.names is not None)
