"""The rows that a report on classes is about."""

from typing import NamedTuple

from oddsmith.arrays import Floats
from oddsmith.decision.realised import Known


class Scored(NamedTuple):
    labels: list[str]  # of the classes
    event: int | None
    probabilities: Floats
    known: Known | None

    @property
    def events(self) -> str:
        """What to call rows of the event's class."""
        assert self.event is not None
        return self.labels[self.event]
