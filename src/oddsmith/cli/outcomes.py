"""What really happened, where the scored file says."""

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.cli.console import about, note
from oddsmith.cli.scoring import Scoring
from oddsmith.data.cells import as_text, label_of
from oddsmith.data.spelling import are_booleans, is_missing, level_key, level_value, match_names, parse_boolean
from oddsmith.data.target import find_class
from oddsmith.decision.realised import Rule
from oddsmith.errors import InputError, counted, listed
from oddsmith.report.wording import rules_grid
from oddsmith.tabulate import printable

_BLANK, _FOREIGN = -1, -2


class Outcomes:
    """`values` is None if no row has one. `notes` say which rows have none, and why."""

    def __init__(self, scoring: Scoring, target: str | None) -> None:
        self.name, self.notes = _column(scoring, target), list[str]()
        self.values: Array | None = None
        if self.name is None:
            return
        if scoring.is_of_classes:
            values = self._classes(scoring, self.name)
            blank, known = values == _BLANK, values >= 0
        else:
            values = self._numbers(scoring, self.name)
            blank, known = np.isnan(values), np.isfinite(values)
        if known.any():
            self.values = values
            if blank.any():
                self.notes.append(f"{counted(blank.sum(), 'row')} with no {self.name!r} cannot be checked.")

    def print_realised(self, rules: list[Rule], notes: list[str], acted_on: str | None, stands_for: float) -> None:
        """If the rows are a sample, each `stands_for` so many of the table's."""
        if rules:
            note(f"\n{rules_grid(rules, acted_on, f'Realised cost, by the column {self.name!r}')}")
        if stands_for > 1 and (rules or notes):
            note(f"Outcomes are checked on a random 1 in {stands_for:,.1f} rows, and costs are scaled up to all.")
        for line in notes:
            note(printable(line))

    def _classes(self, scoring: Scoring, name: str) -> Array:
        text, classes = as_text(scoring.source.cells(name, as_labels=True)), scoring.model.classes_
        places = [_place(classes, label) for label in text.labels]
        values = text.expand(places, _BLANK, np.int64)
        if count := how_many(values == _FOREIGN):
            foreign = sorted(label for label, place in zip(text.labels, places, strict=True) if place == _FOREIGN)
            self.notes.append(
                f"{counted(count, 'row')} cannot be checked, because {name!r} is {listed(foreign, 3)}, and the "
                f"model's classes are {listed(classes.tolist())}."
            )
        return values

    def _numbers(self, scoring: Scoring, name: str) -> Floats:
        """A flaw in the outcomes must not stop the decisions."""
        try:
            return scoring.numbers(name)
        except InputError as error:
            self.notes.append(f"No row is checked against its outcome: {error.describe()}.")
            return np.full(len(scoring.source), np.nan)


def _column(scoring: Scoring, target: str | None) -> str | None:
    if target is not None:
        with about(scoring.source):
            return scoring.source.find(target)
    name, present = scoring.model.target_name_, scoring.source.columns
    position = None if name is None else match_names([*scoring.model.schema_.names, name], present).get(name)
    return None if position is None else present[position]


def _place(classes: Array, label: str) -> int:
    """Another program may have written true as 1 or Y, or 1 as 1.0."""
    if is_missing(label):
        return _BLANK
    try:
        return find_class(classes, label)
    except InputError:
        labels = list(map(label_of, classes.tolist()))
        meaning = parse_boolean if are_booleans([*labels, label]) else lambda each: level_value(level_key(each) or "")
        value = meaning(label)
        alike = [k for k, each in enumerate(labels) if meaning(each) == value]
        return alike[0] if value is not None and len(alike) == 1 else _FOREIGN
