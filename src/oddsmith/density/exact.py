"""Values that must stay equal to what was typed, although a float holds them differently."""

import re
from collections.abc import Sequence

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.cells import Text, as_text, label_of
from oddsmith.data.column import Kind
from oddsmith.data.schema import Features, Schema
from oddsmith.data.spelling import level_value, parse_number
from oddsmith.data.table import Table

EXACT_WHOLE_NUMBERS = 2**53


def with_long_codes_as_labels(table: Table, schema: Schema, features: Features) -> Table | None:
    """The table, with labels for each column whose values floats would merge. None if there is no such column."""
    labels = {}
    for column, values in zip(schema.numeric, map(np.asarray, features.columns), strict=True):
        largest = max(float(np.nanmax(values, initial=0)), -float(np.nanmin(values, initial=0)))
        if column.kind is Kind.NUMBER and largest >= EXACT_WHOLE_NUMBERS:
            position = schema.names.index(column.name)
            text = as_text(table.cells(position, True))
            as_typed = {level_value(label.strip()) for label in text.labels} - {None}
            if len(as_typed) > len(np.unique(values[values == values].astype(float))):
                labels[position] = Text(text.codes, text.labels, declared=True)
    if not labels:
        return None
    return table._replace(
        matrix=None, cells=lambda at, as_labels: labels[at] if at in labels else table.cells(at, as_labels)
    )


def as_single(values: Floats) -> Floats:
    """Each value of up to seven digits becomes the float32 that it would have been read as."""
    with np.errstate(all="ignore"):
        digits = values * 10 ** (6 - np.floor(np.log10(np.abs(values))))
        short = (np.abs(digits - np.rint(digits)) < 1e-8) & (np.abs(values) < 1e38)
        return np.where(short, values.astype(np.float32), values)


def typed_levels(levels: Sequence[str]) -> Array:
    """Levels are kept as text, but codes that were numbers must compare equal to numbers again."""
    numbers = [parse_number(level) for level in levels]
    if all(number is not None and label_of(number) == level for number, level in zip(numbers, levels, strict=True)):
        return np.array(numbers)
    if all(re.fullmatch(r"-?[1-9]\d*|0", level) for level in levels):
        return np.array([int(level) for level in levels], object)
    return np.array(levels) == "true" if set(levels) <= {"true", "false"} else np.array(levels, object)
