"""Columns of Python values, as a workbook or JSON holds them. Any cell may be of any type."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from oddsmith.data.cells import beyond_doubt

_TYPES: dict[type, Any] = {
    bool: pl.Boolean,
    str: pl.String,
    dt.date: pl.Date,
    dt.time: pl.Time,
    dt.timedelta: pl.Duration,
}
EXACT, _SCREENED = 2**53, 100


def typed_column(name: str, values: Sequence[Any]) -> pl.Series:
    """Of their one type, or else as text, for the schema to judge."""
    types = set(map(type, values)) - {type(None)}
    is_exact = int not in types or all(abs(value) < EXACT for value in values if type(value) is int)
    if types <= {int, float} and is_exact:
        return whole_if_possible(pl.Series(name, values, pl.Float64, strict=False))
    if len(types) == 1 and (dtype := _TYPES.get(*types)) is not None:
        return pl.Series(name, values, dtype)
    if types <= {dt.date, dt.datetime}:
        moments = [dt.datetime.combine(value, dt.time()) if type(value) is dt.date else value for value in values]
        return pl.Series(name, moments, pl.Datetime("us"))
    return pl.Series(name, [None if value is None else beyond_doubt(value) for value in values], pl.String)


def whole_if_possible(numbers: pl.Series) -> pl.Series:
    """These formats do not tell 7 from 7.0."""
    for some in (numbers.head(_SCREENED), numbers):
        values = some.to_numpy()
        if (np.abs(values) >= EXACT).any() or (np.floor(values) < values).any():
            return numbers
    return numbers.cast(pl.Int64, strict=False)
