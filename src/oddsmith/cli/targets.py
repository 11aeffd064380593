"""Whether a file's target is classes or a number, and its labels if it is classes."""

import re
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Array
from oddsmith.data.cells import Text, as_text, label_of
from oddsmith.data.inference import infer_schema
from oddsmith.data.polars_cells import series_cells
from oddsmith.data.spelling import level_key, levels_by_key, resembles_number
from oddsmith.data.table import as_table
from oddsmith.data.target import PLAINLY_CLASSES, are_too_many_for_classes, why_measurements
from oddsmith.errors import AmbiguousColumnError, InputError

_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}")


def why_a_number(whole: pl.Series, has_weight: Array) -> str | None:
    """None if it looks like classes."""
    column = whole if has_weight.all() else whole.filter(has_weight)
    few = column.drop_nulls().unique()
    cells = series_cells(few if len(few) <= PLAINLY_CLASSES else column, as_labels=False)
    if isinstance(cells, Text):
        if (
            not cells.declared
            and len(few) > PLAINLY_CLASSES
            and are_too_many_for_classes(np.unique(cells.codes, return_counts=True)[1])
        ):
            try:
                infer_schema(as_table(whole.to_frame()))
            except AmbiguousColumnError as error:
                problem = f"{error.args[0]}. Correct the file, or pass --task classification"
                raise InputError(problem, column=error.column, row=error.row) from None
        return None
    if cells.dtype.kind not in "fium":
        return None
    return why_measurements(np.asarray(cells) / (np.timedelta64(1, "s") if cells.dtype.kind == "m" else 1))


def may_be_amounts(classes: Array, class_rows: Array) -> bool:
    """Whether classes look like a number that was not recognised, such as 1,5 or 12 kg."""
    labels = [label_of(label) for label in classes.tolist()]
    are_numbers = len(labels) > 2 and sum(map(resembles_number, labels)) > len(labels) / 2
    return are_numbers or (len(labels) > PLAINLY_CLASSES and bool(np.median(class_rows) <= 2))


def read_labels(column: pl.Series) -> tuple[Array, Array]:
    """Each row's class, and whether it has one. Spellings of a label that differ by case or padding are one."""
    text = as_text(series_cells(column, as_labels=True))
    classes = _typed_classes(levels_by_key(text.labels), column)
    keys = [level_key(label) for label in text.labels]
    filler = next(iter(classes.values()))
    labels = [filler if key is None else classes[key] for key in keys]
    dtype = object if isinstance(filler, str) else None
    return text.expand(labels, filler, dtype), text.expand([key is not None for key in keys], False, bool)


def _typed_classes(spellings: dict[str, str], column: pl.Series) -> dict[str, Any]:
    if not spellings:
        raise InputError("no row has a label", column=column.name)
    if column.dtype == pl.Boolean:
        return {key: key == "true" for key in spellings}
    if all(map(_WHOLE_NUMBER.fullmatch, spellings)):
        return {key: int(key) for key in spellings}
    return spellings
