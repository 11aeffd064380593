"""From `groups` or `time`, as a user gives them, to folds."""

from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.data.cells import Text
from oddsmith.data.column import Kind
from oddsmith.data.inference import infer_schema
from oddsmith.data.levels import MISSING, LevelCoder
from oddsmith.data.spelling import find_name
from oddsmith.data.table import Table, as_table
from oddsmith.data.target import name_of
from oddsmith.errors import InputError, counted
from oddsmith.selection.copies import Cases
from oddsmith.selection.folds import Fold, by_group, by_time, stratified


class Splitting(NamedTuple):
    folds: list[Fold]
    description: str
    group_of: Array | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, table: Table, groups: Any, time: Any, cases: Cases, strata: Array, weight: Floats, n_folds: int, seed: int
    ) -> Self:
        if groups is not None and time is not None:
            raise InputError("folds are by group or by time, and not by both")
        if groups is not None:
            column = _column(table, groups, "groups")
            group_of = _group_numbers(column, weight)
            count = counted(how_many(np.bincount(group_of, weight)), "group")
            folds = by_group(group_of, strata, weight, n_folds, seed)
            return cls(folds, f"{n_folds}, which divide none of the {count} in {_name(column)}", group_of)
        if time is not None:
            column = _column(table, time, "time")
            folds = by_time(_times(column, weight), weight, n_folds)
            return cls(folds, f"{n_folds} periods of {_name(column)}, each predicted from all the rows before it")
        description = f"{n_folds}, {'stratified by class' if strata.any() else 'at random'}"
        given = Cases.as_given(weight)
        if np.array_equal(cases.counts, given.counts):
            return cls(stratified(given, strata, weight, n_folds, seed), description)
        if given.counts.max() > 1 or cases.are_pervasive(strata, weight):
            note = "Equal rows look like copies of one case, so no fold parts them or divides a row's weight."
            return cls(stratified(cases, strata, weight, n_folds, seed), description, notes=(note,))
        copies = counted(given.counts.sum() - cases.counts.sum(), "row")
        note = f"The table has {copies} equal to an earlier one. Such copies flatter a model that memorises."
        return cls(stratified(given, strata, weight, n_folds, seed), description, notes=(note,))


def _name(column: Table) -> str:
    assert column.names is not None
    return column.names[0]


def _column(table: Table, given: Any, parameter: str) -> Table:
    if isinstance(given, str):
        if table.names is None:
            raise InputError(f"X has no column names, so {parameter} must have a value for each row")
        return table.with_columns([table.names.index(find_name(given, table.names))])
    if isinstance(given, Table):
        return given
    name = name_of(given) or parameter
    column = as_table(given.to_frame(name) if hasattr(given, "to_frame") else {name: given}, fitting=True)
    if column.n_rows != table.n_rows:
        raise InputError(f"{parameter} has {counted(column.n_rows, 'value')}, but there are {table.n_rows:,} rows")
    return column


def _refuse_missing(column: Table, missing: Array, what: str) -> None:
    if missing.any():
        problem = f"the {what} is missing, as in {counted(missing.sum(), 'row')} in all, so the row's fold is not known"
        raise InputError(problem, column=_name(column), row=int(missing.argmax()))


def _group_numbers(column: Table, weight: Floats) -> Array:
    """Labels match as levels do."""
    cells = column.cells(0, True)
    if isinstance(cells, Text):
        cells = LevelCoder(sorted(cells.spellings().values())).encode(cells)
        missing = cells == MISSING
    else:
        missing = (cells := np.asarray(cells)) != cells
    _refuse_missing(column, missing & (weight > 0), "group")
    return np.unique(cells, return_inverse=True)[1]


def _times(column: Table, weight: Floats) -> Floats:
    schema, features = infer_schema(column, keep_ids=True)
    if schema.columns[0].kind not in (Kind.NUMBER, Kind.DATE):
        raise InputError("times must be numbers, or dates such as 2024-01-31", column=_name(column))
    times = np.asarray(features.columns[0])
    _refuse_missing(column, (times != times) & (weight > 0), "time")
    return times
