"""The account that `fit` gives of what it assumed."""

from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from oddsmith.cli.conditional import column_roles, describe_values
from oddsmith.cli.descriptions import describe_model
from oddsmith.cli.training import Training
from oddsmith.data.column import Column
from oddsmith.data.dates import FIRST_FIELDS
from oddsmith.data.labels import may_be_amounts
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.parts.stored import Stored
from oddsmith.data.profile import Profile, profile_of
from oddsmith.data.source import MemorySource
from oddsmith.data.table import as_table
from oddsmith.data.target import read_classes
from oddsmith.data.units import resembles_number, unit_beside
from oddsmith.discriminative.classifier import ScoreClassifier
from oddsmith.errors import counted, some
from oddsmith.selection.catalogue import Task

_LEVELS_EXAMINED = 200


def print_assumptions(model: Any, training: Training, why_event: str, output: Path | None, plot: Path | None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000
    profile = _profile(model, training)
    facts = {"Rows": rows_in_words(training)} | _target(model, profile, training, why_event)
    if training.roles.weight is not None:
        facts["Weights"] = f"{training.roles.weight}, summing to {profile.class_weights.sum():,.10g}"
    facts["Model"] = describe_model(model)
    facts["Saved"] = str(output) if output else "no; pass -o FILE to keep the model"
    if plot is not None:
        facts["Plot"] = str(plot)
    overview = Table(box=None, show_header=False, pad_edge=False)
    overview.add_column(style="bold", no_wrap=True)
    overview.add_column(overflow="fold")
    for heading, fact in facts.items():
        overview.add_row(heading, Text(fact))
    with console.capture() as capture:
        console.print(overview, "", _columns(model, profile, training))
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))
    if hasattr(model, "trials_"):
        print(f"\n{model.summary()}")


def _target(model: Any, profile: Profile, training: Training, why_event: str) -> dict[str, str]:
    name = training.roles.target
    if training.task is Task.REGRESSION:
        return {
            "Target": f"{name}: a continuous target, so regression ({training.why_task})",
            "Values": describe_values(model) + "; in seconds" * training.in_seconds,
        }
    facts = {"Target": f"{name}: {_classes(model, profile, training)}"}
    if not training.why_task and may_be_amounts(training.classes, training.class_rows):
        facts["Task"] = "classification; if these are amounts, pass --task regression"
    if model.event_ is not None:
        facts["Event"] = f"{model.event_} ({why_event})"
    if model.base_rate is not None:
        facts["Base rate"] = f"probabilities are corrected to an event rate of {100 * model.base_rate:.4g}%"
    return facts


def _profile(model: Any, training: Training) -> Profile:
    if isinstance(model, ScoreClassifier):
        return model.profile_
    if isinstance(training.features, Stored):
        return profile_of(training.features.source(), model.schema_, len(training.classes))
    features = model.schema_.encode(as_table(training.features), type(model).__name__)
    target = np.zeros(features.n_rows, np.uint32)
    if training.task is Task.CLASSIFICATION:
        target = read_classes(training.labels, features.n_rows, training.weight)[1]
    return profile_of(MemorySource(features, target, training.weight), model.schema_, len(training.classes))


def rows_in_words(training: Training) -> str:
    used = int(training.class_rows.sum())
    skipped = training.n_rows - used
    absent = "with no label" if training.task is Task.CLASSIFICATION else "with no target"
    reasons = {absent: training.unlabelled, "with zero weight": skipped - training.unlabelled}
    detail = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
    return (
        f"{used:,} used, {skipped:,} skipped"
        + f" ({detail})" * bool(skipped)
        + f", in {training.sample}" * bool(training.sample)
    )


def _classes(model: Any, profile: Profile, training: Training) -> str:
    shares = profile.class_weights / profile.class_weights.sum()
    parts = [
        f"{label} ({counted(rows, 'row')}, {100 * share:.3g}%)"
        for label, rows, share in zip(model.classes_.tolist(), training.class_rows, shares, strict=True)
    ]
    return some(parts)


def _columns(model: Any, profile: Profile, training: Training) -> Table:
    schema = model.schema_

    def missing(weight: float, treatment: str) -> list[str]:
        share = weight / profile.class_weights.sum()
        amount = f"{weight:,.0f}" if training.roles.weight is None else f"{100 * share:.3g}% of the weight"
        treatment = treatment if isinstance(model, ScoreClassifier) else "taken as no evidence"
        return [f"{amount} missing" + f", {treatment}" * (training.task is Task.CLASSIFICATION)] if weight else []

    notes: dict[str, list[str]] = {}
    for column, absent, deviation in zip(schema.numeric, profile.missing, profile.deviation, strict=True):
        notes[column.name] = ([] if deviation else ["constant"]) + missing(absent, "imputed with an indicator")
    for column, start in zip(schema.categorical, schema.code_starts, strict=False):
        weights = profile.code_weights[start : start + FIRST_LEVEL + len(column.levels)]
        levels = counted(int((weights[FIRST_LEVEL:] > 0).sum()), "level")
        notes[column.name] = [levels, *missing(weights[MISSING], "as a level of their own")]
    for name, width in zip(getattr(model, "numeric_names_", []), getattr(model, "bandwidth_", []), strict=False):
        notes[name].insert(0, f"bandwidth {width:.3g}")
    for name, roles in column_roles(model).items() if training.task is Task.REGRESSION else ():
        notes[name] = roles + notes.get(name, [])
    for column in schema.numeric + schema.categorical:
        notes[column.name] += _as_written(column) * (column.name not in training.roles.categorical)
    notes |= {column.name: [column.why_left_out] for column in schema.left_out}
    table = Table(box=None, pad_edge=False)
    for heading in ("Column", "Kind", "Notes"):
        table.add_column(heading, overflow="fold")
    for column in schema.columns:
        table.add_row(Text(column.name), column.kind.value, "; ".join(notes[column.name]))
    for name in dict.fromkeys(training.roles.ignore):
        table.add_row(Text(name), "ignored", "left out: --ignore")
    if training.not_used:
        table.add_row(Text(some(training.not_used, 8)), "ignored", "left out: not in --use")
    return table


def _as_written(column: Column) -> list[str]:
    """What a reader of the file might not expect."""
    decimal, dates, unit = column.notation[:3]
    notes = ["decimal commas"] * (decimal == "comma") + [f"in {unit}"] * bool(unit)
    notes += [f"{FIRST_FIELDS[dates]} first"] if dates else []
    levels = column.levels[:: 1 + len(column.levels) // _LEVELS_EXAMINED]
    if (
        len(levels) > 2
        and sum(bool(resembles_number(level) or unit_beside(level)) for level in levels) > len(levels) / 2
    ):
        notes.append("most look like numbers, but are taken as labels; --numeric changes that")
    return notes
