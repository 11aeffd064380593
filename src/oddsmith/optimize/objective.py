"""What an optimiser needs to know of the thing that it minimises."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from oddsmith.arrays import NOTHING, Floats

Evaluate = Callable[[Floats], tuple[float, Floats]]  # The value and the gradient.
Solve = Callable[[Floats], Floats]  # Multiplies by the inverse of a positive-definite matrix.

MEMORY = 20


class Curvature(NamedTuple):
    """One way to get the Hessian, or an approximation to it, at a point."""

    build: Callable[[Floats], Solve]
    cost: float  # in evaluations of the objective
    exact: bool
    memory: int = MEMORY  # The secants that are worth keeping to correct it.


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
    gradient: Floats
    direction: Floats = NOTHING
    gap: float = math.inf  # how far the value is above the minimum, by the local quadratic model
    outlook: float = math.inf  # what the gap should be after the move
    solve: Solve = np.copy


class Problem(NamedTuple):
    """All that an optimiser of the user's choice may ask for. The objective is `evaluate` plus `l1` times |point|."""

    evaluate: Evaluate
    start: Floats
    weight: float = 1.0  # The objective over this is a mean, to which step sizes and stopping rules apply.
    l1: Floats | None = None
    newton_steps: Callable[[], Iterator[Step]] | None = None  # If the problem knows its own Hessian.
    # For a batch size, the batches of one pass. Each estimates the whole objective.
    batches: Callable[[int, np.random.Generator], Iterable[Evaluate]] | None = None
    validation: Callable[[Floats], float] | None = None
    floor: float = -math.inf  # A value under it shows that there is no minimum.


def opening_choice(curvatures: Sequence[Curvature], most: float) -> int:
    """Which to begin with: the exact Hessian if it costs no more than `most`, and otherwise the cheapest."""
    return len(curvatures) - 1 if curvatures[-1].exact and curvatures[-1].cost <= most else 0
