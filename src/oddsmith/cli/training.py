"""From a file and the options of `fit` to features, labels and weights."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.cli.columns import numeric_column
from oddsmith.cli.targets import read_labels, why_a_number
from oddsmith.data.cells import as_text
from oddsmith.data.files import read_table
from oddsmith.data.polars_cells import frame_of, series_cells
from oddsmith.data.target import find_class, read_classes, read_weights, reads_as_no_and_yes
from oddsmith.errors import InputError, no_such_column
from oddsmith.selection.catalogue import MAKERS, Model, Task


class Roles(NamedTuple):
    target: str
    weight: str | None
    use: list[str]
    ignore: list[str]
    categorical: list[str]
    numeric: list[str]


class Training(NamedTuple):
    """A row without a target stays, with a weight of zero, so that errors still name the file's rows."""

    roles: Roles
    task: Task
    why_task: str
    features: pl.DataFrame
    labels: Any  # an array of classes, or a series of numbers
    weight: Floats | None
    classes: Array  # of which a number has one
    class_rows: Array
    unlabelled: int
    in_seconds: bool  # Whether the target is a duration or a time of day.
    not_used: list[str]  # the columns that --use leaves out
    frame: pl.DataFrame  # every column


def read_training(
    path: Path, roles: Roles, task: Task | None, model: Model | None, group: str | None = None
) -> Training:
    frame = read_table(
        path, text_columns={roles.target, group or "", *roles.categorical, *_split(roles.categorical, [])}
    )
    roles = _resolved(roles, frame.columns)
    given = np.ones(len(frame)) if roles.weight is None else numeric_column(frame, roles.weight)
    task, why = _choose_task(frame[roles.target], given != 0, roles, task, model)
    labels: Any
    if task is Task.CLASSIFICATION:
        labels, labelled = read_labels(frame[roles.target])
    else:
        labels = pl.Series(roles.target, numeric_column(frame, roles.target))
        labels = labels.cast(pl.Float32) if frame[roles.target].dtype == pl.Float32 else labels
        if not (labelled := labels.is_not_nan().to_numpy()).any():
            raise InputError("no row has a value", column=roles.target)
    weight = None if labelled.all() else labelled.astype(np.float64)
    if roles.weight is not None:
        weight = read_weights(np.where(labelled, given, 0), len(frame), roles.weight)
    classes, target = np.zeros(1), np.zeros(len(frame), np.uint32)
    if task is Task.CLASSIFICATION:
        classes, target = read_classes(labels, len(frame), weight, roles.target)
    class_rows = np.bincount(target if weight is None else target[weight > 0])
    others = [name for name in frame.columns if name not in {roles.target, roles.weight, group, *roles.ignore}]
    not_used = [name for name in others if roles.use and name not in roles.use]
    columns = [_as_declared(frame, name, roles) for name in others if name not in not_used]
    if not columns:
        raise InputError("no column is left to predict from")
    counts = class_rows, int((~labelled).sum()), frame[roles.target].dtype in (pl.Duration, pl.Time)
    return Training(roles, task, why, frame_of(columns), labels, weight, classes, *counts, not_used, frame)


def _choose_task(
    column: pl.Series, has_weight: Array, roles: Roles, asked: Task | None, model: Model | None
) -> tuple[Task, str]:
    for option, names, task in (
        ("--categorical", roles.categorical, Task.CLASSIFICATION),
        ("--numeric", roles.numeric, Task.REGRESSION),
    ):
        if roles.target in names:
            if asked not in (None, task) or model not in (None, *MAKERS[task]):
                raise InputError(
                    f"{option} makes the task {task}, but another option says otherwise", column=roles.target
                )
            asked = task
    if asked is not None:
        return asked, "as given"
    if (why := why_a_number(column, has_weight)) is None:
        return Task.CLASSIFICATION, ""
    if model not in (None, *MAKERS[Task.REGRESSION]):
        problem = f"its values look like measurements, as {why}, but {model} predicts classes"
        raise InputError(f"{problem}; leave out --model, or pass --task classification", column=roles.target)
    return Task.REGRESSION, f"{why}; --task changes it"


def _split(options: list[str], present: list[str]) -> list[str]:
    """Split lists on commas, unless a column's name has one."""
    return [name.strip() for option in options for name in ([option] if option in present else option.split(","))]


def _resolved(roles: Roles, present: list[str]) -> Roles:
    roles = Roles(roles.target, roles.weight, *(_split(names, present) for names in roles[2:]))
    apart = [roles.target, *filter(None, [roles.weight]), *{*roles.ignore}]
    declared = [*{*roles.numeric} - {roles.target}, *{*roles.categorical} - {roles.target}]
    for named in (apart + declared, [*apart, *{*roles.use}]):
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
