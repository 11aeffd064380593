"""A column's cells as the numbers that a model reads."""

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data import spelling
from oddsmith.data.cells import Cells, Text, as_text
from oddsmith.data.column import PLAIN, Column, Kind, Notation
from oddsmith.data.dates import read_dates
from oddsmith.data.habits import NO_HABITS
from oddsmith.errors import stray_cell


def to_numbers(cells: Cells, column: Column) -> Array:
    """A numeric array with NaN where missing. Dates are days since 1970, and durations are seconds."""
    return read_values(cells, column)[0]


def read_values(cells: Cells, column: Column, any_unit: bool = False) -> tuple[Array, Notation]:
    """The numbers, and how they were written. The column's own notation settles what the cells leave open."""
    kind = column.kind
    if isinstance(cells, Text):
        if kind is Kind.DATE:
            stamps = cells.timestamps()
            return read_dates(cells, column.name, column.notation) if stamps is None else read_values(stamps, column)
        if kind is Kind.BOOLEAN or (_was_zero_or_one(column) and None not in map(spelling.parse_boolean, cells.labels)):
            return _read_booleans(cells, column)
        values, notation = _read_numbers(cells, column, any_unit)
        return _without_numbers(values, cells.markers), notation
    if kind is Kind.DATE and cells.dtype.kind == "M":
        return (cells.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D"), PLAIN
    if kind is Kind.NUMBER and cells.dtype.kind == "m":
        return cells / np.timedelta64(1, "s"), PLAIN
    if (kind is Kind.NUMBER and cells.dtype.kind != "M") or (kind is Kind.BOOLEAN and cells.dtype == bool):
        return cells, PLAIN
    return read_values(as_text(cells), column)


def _was_zero_or_one(column: Column) -> bool:
    return column.seen is not None and column.seen.extent == (0, 1) and column.seen.sizes[:1] in ((), (1,))


def _read_numbers(text: Text, column: Column, any_unit: bool) -> tuple[Array, Notation]:
    if text.is_divided and text.habits is NO_HABITS and column.notation.decimal != "comma":
        values = [spelling.parse_number(label) for label in text.labels]
        if None not in values:
            return text.expand(values, np.nan, np.float64), PLAIN
    from oddsmith.data.figures import read_figures  # Programs with no text among their numbers never import Polars.

    return read_figures(text.strings, column, text.habits, any_unit)


def _read_booleans(text: Text, column: Column) -> tuple[Array, Notation]:
    values = [spelling.parse_boolean(label) for label in text.labels]
    if None in values and not column.notation.in_words and (stray := text.first_row([x is None for x in values])):
        raise stray_cell(stray[1], "true or false", column.name, stray[0])
    in_words = any(spelling.level_key(label) not in (None, "true", "false") for label in text.labels)
    return text.expand(values, np.nan, np.float64), Notation(in_words=in_words)


def without(cells: Cells, markers: tuple[str, ...]) -> Cells:
    """With the user's own markers as missing values. One that is a number matches that number however written."""
    if not markers:
        return cells
    return cells.without(markers) if isinstance(cells, Text) else _without_numbers(cells, markers)


def _without_numbers(values: Array, markers: tuple[str, ...]) -> Array:
    if not markers or values.dtype.kind not in "fiu":
        return values
    marked = np.isin(values, [number for marker in markers if (number := spelling.parse_number(marker)) is not None])
    return np.where(marked, np.nan, values) if marked.any() else values
