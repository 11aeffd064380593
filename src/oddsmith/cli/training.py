"""From a file and the options of `fit` to features, labels and weights."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.cli.columns import numeric_column
from oddsmith.data.cells import as_text
from oddsmith.data.files import read_table
from oddsmith.data.polars_cells import frame_of, series_cells
from oddsmith.data.spelling import level_key, levels_by_key, parse_number
from oddsmith.data.target import find_class, read_classes, read_weights, reads_as_no_and_yes
from oddsmith.errors import InputError, no_such_column

_PLAINLY_CLASSES = 20
_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}")


class Roles(NamedTuple):
    target: str
    weight: str | None
    ignore: list[str]
    categorical: list[str]
    numeric: list[str]


class Training(NamedTuple):
    """A row without a label stays, with a weight of zero, so that errors still name the file's rows."""

    roles: Roles
    features: pl.DataFrame
    labels: Array
    weight: Floats | None
    classes: Array
    class_rows: Array
    unlabelled: int


def read_training(path: Path, roles: Roles) -> Training:
    frame = read_table(path, text_columns={roles.target, *roles.categorical, *_split(roles.categorical, [])})
    roles = _resolved(roles, frame.columns)
    labels, labelled = _read_labels(frame[roles.target])
    weight = None if labelled.all() else labelled.astype(np.float64)
    if roles.weight is not None:
        weight = read_weights(np.where(labelled, numeric_column(frame, roles.weight), 0), len(frame), roles.weight)
    classes, target = read_classes(labels, len(frame), weight, roles.target)
    class_rows = np.bincount(target if weight is None else target[weight > 0])
    if roles.target not in roles.categorical and _look_like_measurements(classes, class_rows):
        problem = f"its {len(classes):,} numbers look like measurements; if they are classes, pass it to --categorical"
        raise InputError(problem, column=roles.target)
    unused = {roles.target, roles.weight, *roles.ignore}
    columns = [_as_declared(frame, name, roles) for name in frame.columns if name not in unused]
    if not columns:
        raise InputError("no column is left to predict from")
    return Training(roles, frame_of(columns), labels, weight, classes, class_rows, int((~labelled).sum()))


def _look_like_measurements(classes: Array, class_rows: Array) -> bool:
    return classes.dtype.kind == "i" and len(classes) > _PLAINLY_CLASSES and class_rows.min() == 1


def _split(options: list[str], present: list[str]) -> list[str]:
    """Split lists on commas, unless a column's name has one."""
    return [name.strip() for option in options for name in ([option] if option in present else option.split(","))]


def _resolved(roles: Roles, present: list[str]) -> Roles:
    ignore, categorical, numeric = (
        _split(names, present) for names in (roles.ignore, roles.categorical, roles.numeric)
    )
    roles = Roles(roles.target, roles.weight, ignore, categorical, numeric)
    named = [roles.target, *filter(None, [roles.weight]), *{*roles.ignore}, *{*roles.numeric}]
    named += {*roles.categorical} - {roles.target}
    for name in named:
        if name not in present:
            raise no_such_column(name, present)
        if named.count(name) > 1:
            raise InputError("two options name it, and a column has one role", column=name)
    return roles


def _as_declared(frame: pl.DataFrame, name: str, roles: Roles) -> pl.Series:
    if name in roles.numeric:
        return pl.Series(name, numeric_column(frame, name))
    if name in roles.categorical:
        text = as_text(series_cells(frame[name], as_labels=True))
        labels = pl.Series(name, [*text.labels, None], pl.String)
        return labels.cast(pl.Enum(labels.drop_nulls().unique())).gather(text.codes)
    return frame[name]


def _read_labels(column: pl.Series) -> tuple[Array, Array]:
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
    numbers = [parse_number(key) for key in spellings]
    if None not in numbers and any(number % 1 for number in numbers if number):
        raise InputError("it holds measurements, and only classes can be predicted", column=column.name)
    return spellings


def choose_event(training: Training, positive: str | None, base_rate: float | None) -> tuple[Any, str]:
    """The event class, or None if there is none, and why it is that one."""
    classes = training.classes.tolist()
    if positive is not None:
        return classes[find_class(training.classes, positive)], "as given"
    if len(classes) == 2:
        counts = training.class_rows
        if training.weight is not None:
            counts = np.array([training.weight[training.labels == label].sum() for label in classes])
        if counts[0] != counts[1]:
            return classes[counts.argmin()], "the rarer class; --positive changes it"
        if base_rate is None or reads_as_no_and_yes(training.classes):
            return classes[1], "the classes are equally common; --positive changes it"
    if base_rate is not None:
        raise InputError("--base-rate needs --positive here, to say which class is the event")
    return None, ""
