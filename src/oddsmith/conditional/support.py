"""The values that a target can take."""

import math
from typing import Any, NamedTuple, Self


class Support(NamedTuple):
    """If `step` is not zero, every value is a multiple of it, and so are the bounds."""

    low: float = -math.inf
    high: float = math.inf
    step: float = 0.0

    @property
    def walls(self) -> tuple[float, float]:
        """The bounds of a value before it is rounded."""
        return self.low - self.step / 2, self.high + self.step / 2

    def to_state(self) -> list[float | None]:
        return [value if math.isfinite(value) else None for value in self]

    @classmethod
    def from_state(cls, state: list[Any]) -> Self:
        support = cls(
            *(default if value is None else float(value) for value, default in zip(state, cls(), strict=True))
        )
        if not (support.step >= 0 and support.walls[0] < support.walls[1]):
            raise ValueError("the bounds are impossible")
        return support
