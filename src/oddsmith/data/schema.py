"""What a table's columns are, and how cells become the numbers and codes that models read."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data import spelling
from oddsmith.data.cells import Cells, Text, as_text
from oddsmith.data.levels import FIRST_LEVEL, MISSING, UNSEEN, LevelCoder
from oddsmith.data.table import Table
from oddsmith.errors import InputError, no_such_column


class Kind(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    CATEGORY = "category"
    ID = "id"
    EMPTY = "empty"


_PARSERS: dict[Kind, tuple[Callable[[str], float | None], str]] = {
    Kind.NUMBER: (spelling.parse_number, "a plain number such as 1234.5"),
    Kind.BOOLEAN: (spelling.parse_boolean, "true or false"),
    Kind.DATE: (spelling.parse_date, "a date such as 2024-01-31"),
}
NUMERIC_KINDS = tuple(_PARSERS)
LABEL_KINDS = (Kind.CATEGORY, Kind.BOOLEAN)


class Column(NamedTuple):
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()


class Features(NamedTuple):
    """Encoded columns. Numbers are the user's own arrays wherever they needed no conversion."""

    n_rows: int
    numbers: Array | list[Array]
    codes: list[Array]

    @property
    def columns(self) -> list[Array]:
        """The numbers, as an array a column."""
        return self.numbers if isinstance(self.numbers, list) else list(self.numbers.T)


def to_numbers(cells: Cells, kind: Kind, name: str) -> Array:
    """A numeric array with NaN where missing. Dates are days since 1970, and durations are seconds."""
    parse, expected = _PARSERS[kind]
    if isinstance(cells, Text):
        values = [parse(label) for label in cells.labels]
        if None in values and (stray := cells.first_row([value is None for value in values])):
            raise InputError(f"{stray[1]!r} is not {expected}", column=name, row=stray[0])
        return cells.expand(values, np.nan, np.float64)
    if kind is Kind.DATE and cells.dtype.kind == "M":
        return (cells.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    if kind is Kind.NUMBER and cells.dtype.kind == "m":
        return cells / np.timedelta64(1, "s")
    if (kind is Kind.NUMBER and cells.dtype.kind != "M") or (kind is Kind.BOOLEAN and cells.dtype == bool):
        return cells
    return to_numbers(as_text(cells), kind, name)


class Schema:
    """The columns that a model was given, those that it left out included."""

    def __init__(self, columns: Sequence[Column], named: bool) -> None:
        self.columns = tuple(columns)
        self.named = named
        self.names = tuple(column.name for column in columns)
        self.numeric = tuple(column for column in columns if column.kind in NUMERIC_KINDS)
        self.categorical = tuple(column for column in columns if column.kind is Kind.CATEGORY)
        self.left_out = tuple(column for column in columns if column.kind in (Kind.ID, Kind.EMPTY))
        self._all_numbers = all(column.kind is Kind.NUMBER for column in columns)

    def __repr__(self) -> str:
        return f"Schema({', '.join(f'{column.name}: {column.kind}' for column in self.columns)})"

    @cached_property
    def code_starts(self) -> Array:
        """Where each categorical column's codes begin when all are laid end to end, and then the total."""
        return np.cumsum([0, *(FIRST_LEVEL + len(column.levels) for column in self.categorical)])

    @cached_property
    def _coders(self) -> dict[str, LevelCoder]:
        return {column.name: LevelCoder(column.levels) for column in self.categorical}

    def encode(self, table: Table, model_name: str) -> Features:
        """Match columns by name where both sides have names, and by position otherwise."""
        if table.encoded is not None:
            return self._recoded(*table.encoded)
        names = table.names if self.named and table.names is not None else self.names
        if len(names) != table.n_columns:
            raise InputError(
                f"X has {table.n_columns} features, but {model_name} is expecting {len(names)} features as input"
            )
        if self._all_numbers and table.matrix is not None and (names is self.names or names == self.names):
            return Features(table.n_rows, table.matrix, [])
        positions = {name: position for position, name in enumerate(names)}

        def cells(column: Column) -> Cells:
            if column.name not in positions:
                raise no_such_column(column.name, names)
            return table.cells(positions[column.name], column.kind is Kind.CATEGORY)

        numbers = [to_numbers(cells(column), column.kind, column.name) for column in self.numeric]
        codes = [self._coders[column.name].encode(as_text(cells(column))) for column in self.categorical]
        return Features(table.n_rows, numbers, codes)

    def _recoded(self, other: "Schema", features: Features) -> Features:
        """From the same columns, whose levels may be in another order."""
        if other.categorical == self.categorical:
            return features
        new_codes = [[UNSEEN, MISSING, *map(self._coders[name].code, levels)] for name, _, levels in other.categorical]
        return features._replace(codes=[np.take(new, old) for new, old in zip(new_codes, features.codes, strict=True)])

    def to_state(self) -> dict[str, Any]:
        return {"named": self.named, "columns": [column._asdict() for column in self.columns]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        columns = [
            Column(str(column["name"]), Kind(column["kind"]), tuple(map(str, column["levels"])))
            for column in state["columns"]
        ]
        if len({column.name for column in columns}) < len(columns):
            raise ValueError("a column is repeated")
        return cls(columns, bool(state["named"]))
