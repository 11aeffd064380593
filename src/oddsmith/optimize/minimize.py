"""When to stop, and why."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from oddsmith.arrays import Floats
from oddsmith.optimize.newton import newton_steps
from oddsmith.optimize.objective import Objective, Solve

_MAX_DOUBTS = 40
_NEAR_ENOUGH = 1e-9  # A relative gap that counts as the minimum when rounding allows no further step.


class Stop(StrEnum):
    CONVERGED = "converged"
    NO_MINIMUM = "no minimum exists"
    STALLED = "no step lowers the objective"
    STEP_LIMIT = "the step limit was reached"


class Result(NamedTuple):
    point: Floats
    value: float
    stop: Stop
    n_steps: int
    gap: float
    last_move: Floats
    solve: Solve  # The last Hessian, for a fit that carries on from here.


def minimize(
    objective: Objective,
    start: Floats,
    tolerance: float,
    solve: Solve | None = None,
    max_steps: int = 10_000,
    floor: float = -float("inf"),
    settled: Callable[[Floats, Floats], bool] | None = None,
) -> Result:
    """Stop when the value is within a fraction `tolerance` of its minimum.

    The distance is the Newton decrement, which no change of units alters. A value under `floor` shows that
    the objective only approaches its lower bound. `settled(point, move)` may deny that a move is short
    enough for the quadratic model to hold, and the search then goes on for a while.
    """
    stop, doubts = Stop.STALLED, 0
    for n_steps, step in enumerate(newton_steps(objective, start, tolerance, solve), 1):
        if step.value < floor:
            stop = Stop.NO_MINIMUM
            break
        if step.outlook <= tolerance * abs(step.value):
            doubts += 1
            if settled is None or doubts > _MAX_DOUBTS or settled(step.point, step.direction):
                # This close, the quadratic model needs no evaluation to confirm its step.
                point, value = step.point + step.direction, step.value - step.gap
                return Result(point, value, Stop.CONVERGED, n_steps, step.outlook, step.direction, step.solve)
        if n_steps == max_steps:
            stop = Stop.STEP_LIMIT
            break
    if stop is not Stop.NO_MINIMUM and step.gap <= _NEAR_ENOUGH * abs(step.value):
        stop = Stop.CONVERGED
    return Result(step.point, step.value, stop, n_steps, step.gap, step.direction, step.solve)
