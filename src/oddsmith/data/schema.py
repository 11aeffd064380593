"""What a table's columns are, and how cells become the numbers and codes that models read."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.cells import Cells, as_text
from oddsmith.data.column import NUMERIC_KINDS, WHY_LEFT_OUT, Column, Kind
from oddsmith.data.levels import FIRST_LEVEL, MISSING, UNSEEN, LevelCoder
from oddsmith.data.spelling import match_names
from oddsmith.data.table import Table
from oddsmith.data.values import to_numbers, without
from oddsmith.errors import InputError, listed, no_such_column


class Features(NamedTuple):
    """Encoded columns. Numbers are the user's own arrays wherever they needed no conversion."""

    n_rows: int
    numbers: Array | list[Array]
    codes: list[Array]

    @property
    def columns(self) -> list[Array]:
        """The numbers, as an array a column."""
        return self.numbers if isinstance(self.numbers, list) else list(self.numbers.T)


class Schema:
    """The columns that a model was given, those that it left out included."""

    def __init__(self, columns: Sequence[Column], named: bool) -> None:
        self.columns = tuple(columns)
        self.named = named
        self.names = tuple(column.name for column in columns)
        self.numeric = tuple(column for column in columns if column.kind in NUMERIC_KINDS)
        self.categorical = tuple(column for column in columns if column.kind is Kind.CATEGORY)
        self.left_out = tuple(column for column in columns if column.kind in WHY_LEFT_OUT)
        self._all_numbers = all(column.kind is Kind.NUMBER and not column.notation.missing for column in columns)

    def __repr__(self) -> str:
        return f"Schema({', '.join(f'{column.name}: {column.kind}' for column in self.columns)})"

    @cached_property
    def code_starts(self) -> Array:
        """Where each categorical column's codes begin when all are laid end to end, and then the total."""
        return np.cumsum([0, *(FIRST_LEVEL + len(column.levels) for column in self.categorical)])

    @cached_property
    def _coders(self) -> dict[str, LevelCoder]:
        return {column.name: LevelCoder(column.levels) for column in self.categorical}

    @cached_property
    def usual_values(self) -> Floats:
        """For each numeric column: its two fences, its least and greatest usual sizes, and its share of zeros."""
        usual = np.tile([-np.inf, np.inf, 0, np.inf, 1], (len(self.numeric), 1))
        for row, column in zip(usual, self.numeric, strict=True):
            if column.seen is not None:
                row[: len(column.seen.fences)], sizes = column.seen.fences, column.seen.sizes
                if sizes:
                    row[2:] = min(sizes[0], sizes[1] / 5), max(sizes[2], sizes[1] * 5), column.seen.zeros
        return usual.T

    def encode(self, table: Table, model_name: str) -> Features:
        """Match columns by name where both sides have names, and by position otherwise."""
        if table.encoded is not None:
            return self._recoded(*table.encoded)
        if self._all_numbers and table.matrix is not None and self._names_in(table, model_name) == self.names:
            return Features(table.n_rows, table.matrix, [])
        read, used = self.reader(table, model_name), self.numeric + self.categorical

        def encoded(at: int) -> Array:
            cells, column = read(used[at]), used[at]
            return (
                to_numbers(cells, column)
                if at < len(self.numeric)
                else self._coders[column.name].encode(as_text(cells))
            )

        arrays = table.each(encoded, len(used))
        return Features(table.n_rows, arrays[: len(self.numeric)], arrays[len(self.numeric) :])

    def _names_in(self, table: Table, model_name: str) -> tuple[str, ...]:
        names = table.names if self.named and table.names is not None else self.names
        if len(names) != table.n_columns:
            raise InputError(
                f"X has {table.n_columns} features, but {model_name} is expecting {len(names)} features as input"
            )
        return names

    def reader(self, table: Table, model_name: str) -> Callable[[Column], Cells]:
        """What gives each used column's cells. An absent column is named before any is read."""
        names = self._names_in(table, model_name)
        positions = match_names(self.names, names)
        if absent := [column.name for column in self.numeric + self.categorical if column.name not in positions]:
            spare = [names[at] for at in sorted({*range(len(names))} - {*positions.values()})]
            error = no_such_column(absent[0], names, spare)
            error.args = (error.args[0] + f". Also absent: {listed(absent[1:])}" * (len(absent) > 1),)
            raise error

        def read(column: Column) -> Cells:
            as_typed = column.kind is Kind.CATEGORY or column.notation.decimal == "comma"
            return without(table.cells(positions[column.name], as_typed), column.notation.missing)

        return read

    def _recoded(self, other: Schema, features: Features) -> Features:
        """From the same columns, whose levels may be in another order."""
        if other.categorical == self.categorical:
            return features
        new_codes = [[UNSEEN, MISSING, *map(self._coders[each.name].code, each.levels)] for each in other.categorical]
        return features._replace(codes=[np.take(new, old) for new, old in zip(new_codes, features.codes, strict=True)])

    def to_state(self) -> dict[str, Any]:
        return {"named": self.named, "columns": [column.to_state() for column in self.columns]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        columns = [Column.from_state(column) for column in state["columns"]]
        if len({column.name for column in columns}) < len(columns):
            raise ValueError("a column is repeated")
        return cls(columns, bool(state["named"]))
