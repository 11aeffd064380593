"""A density's columns: how a table or a query becomes a matrix of floats, and how such floats are given back."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.column import Column, Kind
from oddsmith.data.dates import SECONDS_A_DAY
from oddsmith.data.inference import infer_schema
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.schema import Features, Schema
from oddsmith.data.spelling import match_names
from oddsmith.data.table import Table, as_array, as_table
from oddsmith.density.exact import as_single, typed_levels, with_long_codes_as_labels
from oddsmith.devices import is_on_gpu, namespace, where_work_runs
from oddsmith.errors import InputError, no_such_column


def _is_series(data: Any) -> bool:
    return hasattr(data, "to_frame")


def _is_table(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return isinstance(data, Mapping | Table) or any(hasattr(data, name) for name in ("columns", "schema", "tocsr"))


def _as_cells(data: Any) -> Array:
    return where_work_runs(data) if isinstance(data, np.ndarray) or is_on_gpu(data) else as_array(data)


def table_of(data: Any) -> tuple[Table, bool]:
    """For a fit; and whether the data has one dimension."""
    flat = named = _is_series(data)
    if flat:
        named, data = isinstance(data.name, str) and bool(data.name), data.to_frame()
    elif not _is_table(data):
        data = _as_cells(data)
        flat = data.ndim == 1
        data = data[:, None] if flat else data
    table = as_table(data, fitting=True)
    if table.n_rows == 0:
        raise InputError("there are no rows to fit")
    if flat and not named:
        table = table._replace(names=None)
    if table.matrix is not None and table.matrix.dtype == bool:
        table = table._replace(matrix=None)
    return table, flat


class Columns(NamedTuple):
    """A category's float is its level's position, and -1 if unseen.

    `flat` says that the data had one dimension, and `singles` lists the columns that were float32.
    """

    schema: Schema
    flat: bool
    singles: tuple[int, ...] = ()

    @classmethod
    def of(cls, data: Any, exact: bool = False) -> tuple[Self, Features]:
        """With `exact`, whole numbers that are too long for floats to tell apart become labels."""
        table, flat = table_of(data)
        schema, features = infer_schema(table, keep_ids=True)
        if exact and (labelled := with_long_codes_as_labels(table, schema, features)):
            schema, features = infer_schema(labelled, keep_ids=True)
        if schema.left_out:
            raise InputError("it has no values", column=schema.left_out[0].name)
        features = cls(schema, flat).as_numbers(features)
        singles = tuple(at for at, array in enumerate(features.columns) if array.dtype == np.float32)
        return cls(schema, flat, singles), features

    @property
    def size(self) -> int:
        return len(self.schema.columns)

    def as_numbers(self, features: Features) -> Features:
        if not features.codes:
            return features
        numbers, codes = iter(features.columns), iter(features.codes)

        def floats(column: Column) -> Array:
            if column.kind is not Kind.CATEGORY:
                return next(numbers)
            found = next(codes)
            return np.where(found == MISSING, np.nan, np.maximum(found - float(FIRST_LEVEL), -1))

        return Features(features.n_rows, [floats(column) for column in self.schema.columns], [])

    def queries(self, data: Any, model_name: str) -> tuple[Floats, tuple[int, ...]]:
        """A matrix of query points, and the shape that their answers should have."""
        shape = None
        if _is_series(data) and self.size == 1:
            data = data.to_frame()
            table = as_table(data)._replace(names=None)
        elif _is_series(data) and self.schema.named and hasattr(data, "index"):  # A row of a pandas frame.
            table, shape = as_table(data.to_dict()), ()
        elif _is_table(data):
            table = as_table(data)
        else:
            cells = _as_cells(data)
            if self.size == 1 and cells.ndim < 2:
                shape, cells = cells.shape, cells.reshape(-1, 1)
            elif cells.ndim != 2:
                shape, cells = cells.shape[:-1], cells.reshape(-1, max(cells.shape[-1], 1) if cells.ndim else 1)
            table = as_table(cells)
        numbers = self.as_numbers(self._schema_for(table).encode(table, model_name)).numbers
        matrix = np.stack([np.asarray(column) for column in numbers], axis=1) if isinstance(numbers, list) else numbers
        return namespace(matrix).ascontiguousarray(matrix, np.float64), (table.n_rows,) if shape is None else shape

    def _schema_for(self, table: Table) -> Schema:
        """A plain number may stand for a date, as days since 1970, or lie between false and true."""
        schema = self.schema
        if not any(column.kind in (Kind.DATE, Kind.BOOLEAN) for column in schema.numeric):
            return schema
        names = table.names if schema.named and table.names is not None else schema.names[: table.n_columns]
        positions = match_names(schema.names, names)

        def as_asked(column: Column) -> Column:
            if column not in schema.numeric or column.name not in positions:
                return column
            cells = table.cells(positions[column.name], False)
            plain = isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu"
            return column._replace(kind=Kind.NUMBER) if plain else column

        return Schema([as_asked(column) for column in schema.columns], schema.named)

    def positions(self, wanted: Any) -> list[int]:
        """The positions of one column or several, each given by its name or its position."""
        found = []
        for column in [wanted] if isinstance(wanted, str | Integral) else wanted:
            if isinstance(column, Integral) and -self.size <= int(column) < self.size:
                found.append(int(column) % self.size)
            elif column in self.schema.names:
                found.append(self.schema.names.index(column))
            else:
                raise no_such_column(str(column), self.schema.names)
        if not found or len(set(found)) < len(found):
            raise InputError("name at least one column, and none twice")
        return found

    def keep(self, positions: Sequence[int]) -> Columns:
        return Columns(
            Schema([self.schema.columns[at] for at in positions], self.schema.named),
            len(positions) == 1,
            tuple(new for new, at in enumerate(positions) if at in self.singles),
        )

    def as_stored(self, points: Floats) -> Floats:
        """Short decimals as the float32 columns hold them, so that 0.3 equals a value that was typed as 0.3."""
        if self.singles:
            points = points.copy()
            points[..., self.singles] = as_single(points[..., self.singles])
        return points

    def require_numbers(self, purpose: str) -> None:
        if self.schema.categorical:
            problem = f"it holds categories, but {purpose} needs numbers. The probability mass function takes both"
            raise InputError(problem, column=self.schema.categorical[0].name)

    def values(self, position: int, floats: Floats) -> Array:
        """One column as its user would write it: labels, booleans, dates or numbers."""
        column = self.schema.columns[position]
        if column.kind is Kind.CATEGORY:
            return typed_levels(column.levels)[floats.astype(np.intp)]
        if column.kind is Kind.DATE:
            with np.errstate(invalid="ignore"):  # What no date can hold becomes NaT.
                return np.asarray(np.rint(floats * (SECONDS_A_DAY * 1e6))).astype("datetime64[us]")
        if position in self.singles and np.array_equal(single := floats.astype(np.float32), floats):
            return single
        return floats.astype(bool) if column.kind is Kind.BOOLEAN and np.isin(floats, (0, 1)).all() else floats

    def rows(self, points: Floats) -> Array:
        """Points in the layout of the fitted data, which is an array of objects if the columns' types differ."""
        if not self.singles and all(column.kind is Kind.NUMBER for column in self.schema.columns):
            return points[:, 0] if self.flat else points
        columns = [self.values(position, points[:, position]) for position in range(self.size)]
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return columns[0] if self.flat else np.stack(columns, axis=1)

    def limits(self, given: Any, name: str) -> tuple[Floats, Floats]:
        """Lower and upper limits from one pair for all columns, or a pair for each. None is no limit."""
        if given is None:
            return np.full(self.size, -np.inf), np.full(self.size, np.inf)
        try:
            pairs = list(given)
            if len(pairs) == 2 and not any(hasattr(item, "__len__") and np.ndim(item) for item in pairs):
                pairs = [pairs] * self.size
            lows, highs = zip(*((None, None) if pair is None else pair for pair in pairs), strict=True)
        except TypeError, ValueError:
            lows = highs = ()
        if len(lows) != self.size:
            raise InputError(f"{name} must be a (low, high) pair, or a pair for each of the {self.size} columns")
        low, high = self.corner(lows, -math.inf, name), self.corner(highs, math.inf, name)
        for column, least, most in zip(self.schema.names, low, high, strict=True):
            if not least < most:
                raise InputError(f"{name} must have low below high, but has {least:g} and {most:g}", column=column)
        return low, high

    def corner(self, values: Sequence[Any], absent: float, name: str) -> Floats:
        """One point, of which any coordinate may be None."""
        if not self.schema.categorical and all(value is None or type(value) in (int, float) for value in values):
            return np.array([absent if value is None else value for value in values], np.float64)
        return self.corners([list(values)], absent, name)[0][0]

    def corners(self, data: Any, absent: float, name: str) -> tuple[Floats, tuple[int, ...]]:
        """As `queries`, but None is `absent`."""
        if data is None:
            return np.full((1, self.size), absent), ()
        points, shape = self.queries(data, name)
        if isinstance(data, list | tuple):
            points = np.where(np.equal(np.array(data, object), np.array(None)).reshape(points.shape), absent, points)
        return points, shape
