"""A table's cells as one matrix of floats, a row for each column."""

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.schema import Features, Schema
from oddsmith.errors import InputError

UNSEEN = -1.0
LARGEST = 1e150  # so that squares are finite


def levels_of(schema: Schema) -> Indices:
    """How many each column has, and 0 for a numeric one."""
    return np.array([len(column.levels) for column in schema.numeric + schema.categorical], np.int64)


def check_numbers(values: Floats, name: str, counted: Array | bool = True) -> None:
    if (bad := (np.abs(values) > LARGEST) & counted).any():
        value = values[row := int(bad.argmax())]
        problem = f"{value} is not a finite number" if np.isinf(value) else f"{value:g} is too large to work with"
        raise InputError(problem, column=name, row=row)


def as_columns(features: Features, schema: Schema, counted: Array | bool = True) -> Floats:
    """A copy, as (columns, rows) with the numeric columns first. A category is its level's position; a gap is NaN."""
    columns, n_numeric = np.empty((len(schema.numeric) + len(features.codes), features.n_rows)), len(schema.numeric)
    for at, values in enumerate(features.columns):
        columns[at] = np.asarray(values)
        check_numbers(columns[at], schema.numeric[at].name, counted)
    for at, codes in enumerate(features.codes, n_numeric):
        columns[at] = np.where(codes == MISSING, np.nan, np.maximum(codes - float(FIRST_LEVEL), UNSEEN))
    return columns


def order_levels(schema: Schema, columns: Floats, y: Floats, weight: Floats | None) -> Schema:
    """Recode levels in place by their mean target, so that their labels change no fit. Returns the new schema."""
    ordered = {}
    for column, codes in zip(schema.categorical, columns[len(schema.numeric) :], strict=True):
        known, count = codes >= 0, len(column.levels)
        present = codes[known].astype(np.intp)
        own = np.ones(np.count_nonzero(known)) if weight is None else weight[known]
        totals = np.bincount(present, own, count)
        order = np.lexsort((totals, np.bincount(present, y[known] * (own / totals[present]), count)))
        codes[known] = np.argsort(order)[present]
        ordered[column.name] = column._replace(levels=tuple(column.levels[at] for at in order))
    return Schema([ordered.get(column.name, column) for column in schema.columns], schema.named)
