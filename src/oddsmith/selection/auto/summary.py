"""What an `AutoClassifier` tried, as a table."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from oddsmith.tabulate import Grid, Shown


class Trial(NamedTuple):
    """A model that was tried. `log_loss` is on held-out rows, and NaN if it did not run; `note` then says why."""

    name: str
    weight: float
    log_loss: float
    seconds: float
    note: str


@dataclass(repr=False)
class Trials(Shown):
    trials: list[Trial]
    log_loss: float  # of the blend
    notes: list[str]

    @property
    def tried(self) -> Grid:
        rows = [["Model", "Weight", "Held-out log loss", "What it is"]]
        for name, weight, log_loss, _, note in sorted(self.trials, key=lambda trial: -trial.weight):
            ran = weight or not math.isnan(log_loss)
            rows.append([name, f"{weight:.0%}", _loss(log_loss), note] if ran else [name, "", "", f"not run: {note}"])
        return Grid([*rows, ["blend", "", _loss(self.log_loss), ""]], text_columns=4, title="The models tried")

    def _shown(self) -> tuple[list[Grid], list[str]]:
        return [self.tried], self.notes


def _loss(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.4f}"
