"""From a file and the options of `fit` to features, labels and weights."""

from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from oddsmith.arrays import Array, Floats
from oddsmith.cli.console import about, working
from oddsmith.cli.reading import read_input, sampled
from oddsmith.data.cells import Text
from oddsmith.data.column import Kind
from oddsmith.data.files.large import LargeScan
from oddsmith.data.files.options import Reading
from oddsmith.data.files.scan import Scan
from oddsmith.data.in_parts import reweighted
from oddsmith.data.labels import Reader, read_amounts, read_labels, why_a_number
from oddsmith.data.parts.stored import Stored
from oddsmith.data.spelling import match_names
from oddsmith.data.target import class_totals, find_class, read_classes, read_weights, reads_as_no_and_yes
from oddsmith.errors import InputError
from oddsmith.selection.catalogue import MAKERS, STREAMED, Model, Task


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
    features: Any  # a table or, with its labels and weights, a `Stored`
    labels: Any  # an array of classes, or a series of numbers
    weight: Floats | None
    classes: Array  # of which a number has one
    class_rows: Array
    class_totals: Floats
    n_rows: int
    unlabelled: int
    in_seconds: bool  # Whether the target is a duration or a time of day.
    not_used: list[str]  # the columns that --use leaves out
    source: Scan | LargeScan
    sample: str = ""  # what the rows are, if they are not all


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
    with about(source):
        roles, group = _resolved(roles, source), group and source.find(group)
    source.kinds = dict.fromkeys(roles.numeric, Kind.NUMBER) | dict.fromkeys(roles.categorical, Kind.CATEGORY)
    source.ignored, sample = set(roles.ignore), None
    if isinstance(source, LargeScan):
        if model in STREAMED:
            with about(source), working(f"Reading {source}"):
                return _stored_training(source, roles, task, model)
        source = cast(Scan, (sample := sampled(source, roles.target)).X)
    with about(source), working(f"Reading {source}"):
        training = _training(source, roles, task, model, group, sample and sample.stands_for)
    return training if sample is None or sample.is_whole else training._replace(sample=sample.in_words())


def _used_columns(columns: list[str], roles: Roles, group: str | None) -> tuple[list[str], list[str]]:
    """And those that --use leaves out."""
    others = [name for name in columns if name not in {roles.target, roles.weight, group, *roles.ignore}]
    if not (used := [name for name in others if not roles.use or name in roles.use]):
        raise InputError("no column is left to predict from")
    return used, [name for name in others if roles.use and name not in roles.use]


def _stored_training(source: LargeScan, roles: Roles, task: Task | None, model: Model | None) -> Training:
    not_used, why = _used_columns(source.columns, roles, None)[1], list[str]()
    source.ignored |= set(not_used)

    def check(text: Text) -> None:
        why.append(_choose_task(lambda as_labels: text, np.ones(len(text), bool), roles, task, model)[1])

    stored = Stored(source.with_labels(roles.target, roles.weight), check=check)
    labels = stored.labels
    assert labels is not None
    counts = labels.rows, labels.totals, stored.source().n_rows, labels.n_blank, False
    return Training(roles, Task.CLASSIFICATION, why[0], stored, None, None, stored.classes, *counts, not_used, source)


def _training(
    source: Scan, roles: Roles, task: Task | None, model: Model | None, group: str | None, stands_for: Any
) -> Training:
    given = np.ones(len(source)) if roles.weight is None else source.numbers(roles.weight)
    read = cache(partial(source.cells, roles.target))
    task, why = _choose_task(read, given != 0, roles, task, model)
    labels: Any
    labels, labelled = (read_labels if task is Task.CLASSIFICATION else read_amounts)(read, roles.target)
    weight = None if labelled.all() else labelled.astype(np.float64)
    if roles.weight is not None:
        weight = read_weights(np.where(labelled, given, 0), len(source), roles.weight)
    weight = reweighted(weight, stands_for)
    classes, target = np.zeros(1), np.zeros(len(source), np.uint32)
    if task is Task.CLASSIFICATION:
        classes, target = read_classes(labels, len(source), weight, roles.target)
    class_rows = np.bincount(target if weight is None else target[weight > 0])
    used, not_used = _used_columns(source.columns, roles, group)
    in_seconds = source.series(roles.target).dtype in (pl.Duration, pl.Time)
    counts = class_rows, class_totals(target, weight), len(source), int((~labelled).sum()), in_seconds
    return Training(roles, task, why, source.table(used), labels, weight, classes, *counts, not_used, source)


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


def _resolved(roles: Roles, source: Scan | LargeScan) -> Roles:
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
        counts = training.class_totals
        if counts[0] != counts[1]:
            return classes[counts.argmin()], "the rarer class; --positive changes it"
        if base_rate is None or reads_as_no_and_yes(training.classes):
            return classes[1], "the classes are equally common; --positive changes it"
    if base_rate is not None:
        raise InputError("--base-rate needs --positive here, to say which class is the event")
    return None, ""
