"""A file's target column: whether it is classes or a number, and its labels if it is classes."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.data.cells import Cells, Text, as_text, label_of
from oddsmith.data.column import Column, Kind
from oddsmith.data.inference import infer_schema
from oddsmith.data.spelling import are_booleans, level_key, parse_boolean
from oddsmith.data.table import Table
from oddsmith.data.target import MAX_CLASSES, PLAINLY_CLASSES, are_too_many_for_classes, read_weights, why_measurements
from oddsmith.data.units import resembles_number
from oddsmith.data.values import read_values
from oddsmith.errors import AmbiguousColumnError, InputError, LeftOutWarning, counted, warn

Reader = Callable[[bool], Cells]  # of the column's cells, given whether they are wanted as labels

_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}")
MOST_SPELLINGS = 20 * MAX_CLASSES


def why_a_number(read: Reader, name: str, has_weight: Array) -> str | None:
    """None if it looks like classes."""
    cells = read(False)
    if isinstance(cells, Text):
        if cells.declared or (numbers := _as_numbers(cells, name, has_weight)) is None:
            return None
        cells = numbers
    if cells.dtype.kind not in "fium":
        return None
    values = np.asarray(cells) if has_weight.all() else np.asarray(cells)[has_weight]
    if values.dtype.kind in "iu" and len(values) and int(values.max()) - int(values.min()) < PLAINLY_CLASSES:
        return None
    return why_measurements(values / (np.timedelta64(1, "s") if values.dtype.kind == "m" else 1))


def _as_numbers(text: Text, name: str, has_weight: Array) -> Array | None:
    """Labels such as 5% and 10% are classes if they are few, and so are numbers with a word among them."""
    try:
        schema, features = infer_schema(Table((name,), len(has_weight), 1, lambda at, as_labels: text), keep_ids=True)
    except AmbiguousColumnError:
        counts = np.unique(text.codes[has_weight], return_counts=True)[1]
        if not are_too_many_for_classes(counts):
            return None
        raise
    column = schema.columns[0]
    if column.kind is not Kind.NUMBER or (column.notation.unit and len(text.labels) <= PLAINLY_CLASSES):
        return None
    return features.columns[0]


def may_be_amounts(classes: Array, class_rows: Array) -> bool:
    """Whether classes look like a number that was not taken for one."""
    labels = [label_of(label) for label in classes.tolist()]
    are_numbers = len(labels) > 2 and sum(map(resembles_number, labels)) > len(labels) / 2
    return are_numbers or (len(labels) > PLAINLY_CLASSES and bool(np.median(class_rows) <= 2))


def read_amounts(read: Reader, name: str) -> tuple[pl.Series, Array]:
    """Each row's number, and whether it has one."""
    values = np.asarray(read_values(read(False), Column(name, Kind.NUMBER), any_unit=True)[0])
    if not (is_known := values == values).any():
        raise InputError("no row has a value", column=name)
    return pl.Series(name, values if values.dtype == np.float32 else values.astype(np.float64)), is_known


def read_labels(read: Reader, name: str) -> tuple[Array, Array]:
    """Each row's class, and whether it has one. Spellings of a label that differ by case or padding are one."""
    text = as_text(cells := read(True))
    if len(text.labels) > MOST_SPELLINGS:
        raise InputError(f"its {len(text.labels):,} labels are past the limit of {MAX_CLASSES:,} classes", column=name)
    is_boolean = text.is_boolean if isinstance(cells, Text) else cells.dtype == bool
    classes = _typed_classes(text, name, is_boolean)
    keys = [level_key(label) for label in text.labels]
    filler = next(iter(classes.values()))
    labels = [filler if key is None else classes[key] for key in keys]
    dtype = object if isinstance(filler, str) else None
    return text.expand(labels, filler, dtype), text.expand([key is not None for key in keys], False, bool)


def _typed_classes(text: Text, name: str, is_boolean: bool) -> dict[str, Any]:
    if not (spellings := text.spellings()):
        raise InputError("no row has a label", column=name)
    if len(spellings) > 2 and are_booleans(spellings):  # Y, yes and 1 are one class, spelt as most rows have it.
        ranked = [level_key(label) for _, label in sorted(zip(text.counts().tolist(), text.labels, strict=True))]
        usual = {parse_boolean(key): key for key in ranked if key is not None}
        spellings = {key: spellings[usual[parse_boolean(key)]] for key in spellings}
    if is_boolean:
        return {key: key == "true" for key in spellings}
    keys = [level_key(label) or "" for label in spellings.values()]
    return dict(zip(spellings, map(int, keys), strict=True)) if all(map(_WHOLE_NUMBER.fullmatch, keys)) else spellings


def target_of(read: Reader, name: str, sample_weight: Any, is_number: bool | None) -> tuple[pl.Series, Floats | None]:
    """For a fit from Python. A row with no target gets no weight, and a warning counts those rows."""
    if is_number is None:
        is_number = why_a_number(read, name, np.ones(len(as_text(read(True)).codes), bool)) is not None
    labels, is_known = read_amounts(read, name) if is_number else read_labels(read, name)
    target = pl.Series(name, labels)
    if is_known.all():
        return target, sample_weight
    warn(f"left out {counted(how_many(~is_known), 'row')} with no {name!r}", LeftOutWarning)
    weight = 1.0 if sample_weight is None else np.where(is_known, sample_weight, 0)
    return target, read_weights(is_known * weight, len(is_known))
