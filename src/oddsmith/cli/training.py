"""From a file and the options of `fit` to features, labels and weights."""

from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.cli.console import about, working
from oddsmith.cli.reading import read_input
from oddsmith.data.column import Kind
from oddsmith.data.files.options import Reading
from oddsmith.data.files.scan import Scan
from oddsmith.data.labels import Reader, read_amounts, read_labels, why_a_number
from oddsmith.data.spelling import match_names
from oddsmith.data.table import Table
from oddsmith.data.target import find_class, read_classes, read_weights, reads_as_no_and_yes
from oddsmith.errors import InputError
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
    features: Table
    labels: Any  # an array of classes, or a series of numbers
    weight: Floats | None
    classes: Array  # of which a number has one
    class_rows: Array
    unlabelled: int
    in_seconds: bool  # Whether the target is a duration or a time of day.
    not_used: list[str]  # the columns that --use leaves out
    source: Scan


def read_training(
    path: Path,
    reading: Reading,
    roles: Roles,
    task: Task | None,
    model: Model | None,
    group: str | None = None,
) -> Training:
    as_typed = {roles.target, group or "", *roles.categorical, *_split(roles.categorical, [])}
    source = read_input(path, reading, as_typed)
    with about(source), working(f"Reading {source}"):
        return _training(source, _resolved(roles, source), task, model, group and source.find(group))


def _training(source: Scan, roles: Roles, task: Task | None, model: Model | None, group: str | None) -> Training:
    source.kinds = dict.fromkeys(roles.numeric, Kind.NUMBER) | dict.fromkeys(roles.categorical, Kind.CATEGORY)
    source.ignored = set(roles.ignore)
    given = np.ones(len(source)) if roles.weight is None else source.numbers(roles.weight)
    read = cache(partial(source.cells, roles.target))
    task, why = _choose_task(read, given != 0, roles, task, model)
    labels: Any
    labels, labelled = (read_labels if task is Task.CLASSIFICATION else read_amounts)(read, roles.target)
    weight = None if labelled.all() else labelled.astype(np.float64)
    if roles.weight is not None:
        weight = read_weights(np.where(labelled, given, 0), len(source), roles.weight)
    classes, target = np.zeros(1), np.zeros(len(source), np.uint32)
    if task is Task.CLASSIFICATION:
        classes, target = read_classes(labels, len(source), weight, roles.target)
    class_rows = np.bincount(target if weight is None else target[weight > 0])
    apart = {roles.target, roles.weight, group, *roles.ignore}
    others = [name for name in source.columns if name not in apart]
    not_used = [name for name in others if roles.use and name not in roles.use]
    if len(not_used) == len(others):
        raise InputError("no column is left to predict from")
    features = source.table([name for name in others if not roles.use or name in roles.use])
    counts = class_rows, int((~labelled).sum()), source.series(roles.target).dtype in (pl.Duration, pl.Time)
    return Training(roles, task, why, features, labels, weight, classes, *counts, not_used, source)


def _choose_task(
    read: Reader, has_weight: Array, roles: Roles, asked: Task | None, model: Model | None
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
    if (why := why_a_number(read, roles.target, has_weight)) is None:
        return Task.CLASSIFICATION, ""
    if model not in (None, *MAKERS[Task.REGRESSION]):
        problem = f"its values look like measurements, as {why}, but {model} predicts classes"
        raise InputError(f"{problem}; leave out --model, or pass --task classification", column=roles.target)
    return Task.REGRESSION, f"{why}; --task changes it"


def _split(options: list[str], present: list[str]) -> list[str]:
    """Split lists on commas, unless a column's name has one."""
    whole = match_names(options, present)
    return [name.strip() for option in options for name in ([option] if option in whole else option.split(","))]


def _resolved(roles: Roles, source: Scan) -> Roles:
    """With each name as the file spells it."""
    lists = (list(map(source.find, _split(names, source.columns))) for names in roles[2:])
    roles = Roles(source.find(roles.target), roles.weight and source.find(roles.weight), *lists)
    apart = [roles.target, *filter(None, [roles.weight]), *{*roles.ignore}]
    declared = [*{*roles.numeric} - {roles.target}, *{*roles.categorical} - {roles.target}]
    for named in (apart + declared, [*apart, *{*roles.use}]):
        for name in named:
            if named.count(name) > 1:
                raise InputError("two options name it, and a column has one role", column=name)
    return roles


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
