"""The linear score function, and what any feature map in front of it provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

from oddsmith.arrays import Floats, Indices
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.task import Task


class Expansion:
    """The columns as they are. A subclass replaces the numbers, and leaves the codes alone.

    `names` and `origins` give each feature's name and the term that it is part of. `groups` numbers the features
    that share a prior variance, if the data are to choose one for each group.
    """

    names: Sequence[str] = ()
    origins: Sequence[str] = ()
    pairs: Sequence[tuple[str, str]] = ()
    groups: list[tuple[str, Indices]] | None = None  # each one's kind, and its features

    def __init__(self, inputs: Design) -> None:
        self.inputs = inputs

    def expanded(self, source: Source) -> Source:
        return source

    def design(self, source: Source) -> Design:
        """Of the features, from the expanded source."""
        return self.inputs

    def restored_design(self, state: dict[str, Any]) -> Design:
        return self.inputs

    def unit_penalty(self, design: Design, standardize: bool) -> Floats:
        return design.unit_penalty(standardize)

    def in_data_units(self, intercepts: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """From coefficients on the derived numbers, with a row for each score."""
        return intercepts, slopes

    def deviations(self, design: Design) -> Floats:
        """About the standard deviation of each number in the data's units."""
        return design.profile.deviation

    def parts_of_curves(self) -> list[int]:
        """The features that mean something only together, so that a summary gives their sum and not each one."""
        return []

    def idle(self, design: Design) -> list[int]:
        """The features that only repeat others, and so are held at zero."""
        return []

    def to_state(self, design: Design) -> dict[str, Any]:
        return {}


@dataclass(eq=False, repr=False)
class Linear(BaseEstimator):
    """A slope for each number, and a coefficient for each level. Subclasses put a feature map in front."""

    def _expansion(self, task: Task) -> Expansion:
        return Expansion(task.design)

    def _restored(self, inputs: Design, state: dict[str, Any]) -> Expansion:
        return Expansion(inputs)
