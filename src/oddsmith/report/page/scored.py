"""The rows that a report on classes is about."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.decision.realised import Known
from oddsmith.selection.metrics import Ranking


@dataclass(frozen=True)
class Scored:
    labels: list[str]  # of the classes
    event: int | None
    probabilities: Floats
    known: Known | None

    @property
    def events(self) -> str:
        """What to call rows of the event's class."""
        assert self.event is not None
        return self.labels[self.event]

    @cached_property
    def ranking(self) -> Ranking:
        """By the event's chance or, with no event, by that of a mistake. With no outcomes, as the model expects."""
        known, event = self.known, self.event
        probabilities = self.probabilities if known is None else self.probabilities.take(known.rows, axis=0)
        chances = 1 - probabilities.max(axis=1) if event is None else probabilities[:, event]
        if known is None:
            return Ranking.of(chances, chances, np.ones(len(chances)))
        found = known.classes != probabilities.argmax(axis=1) if event is None else known.classes == event
        return Ranking.of(chances, found, known.weight)
