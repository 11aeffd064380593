"""What an optimiser needs to know of the thing that it minimises."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from oddsmith.arrays import Floats

Solve = Callable[[Floats], Floats]  # Multiplies by the inverse of a positive-definite matrix.


class Curvature(NamedTuple):
    """One way to get the Hessian, or an approximation to it, at a point."""

    build: Callable[[Floats], Solve]
    cost: float  # in evaluations of the objective
    exact: bool


class Objective(Protocol):
    @property
    def curvatures(self) -> Sequence[Curvature]:
        """At least one, the cheapest and roughest first."""

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        """The value and the gradient."""


class Step(NamedTuple):
    """Where an optimiser stands, and the move that it will try next."""

    point: Floats
    value: float
    direction: Floats
    gap: float  # how far the value is above the minimum, by the local quadratic model
    outlook: float  # what the gap should be after the move
    solve: Solve


def opening_choice(curvatures: Sequence[Curvature], most: float) -> int:
    """Which to begin with: the exact Hessian if it costs no more than `most`, and otherwise the cheapest."""
    return len(curvatures) - 1 if curvatures[-1].exact and curvatures[-1].cost <= most else 0
