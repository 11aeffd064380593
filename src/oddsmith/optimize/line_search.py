"""Backtracking along a descent direction."""

import math
from typing import NamedTuple

from oddsmith.arrays import Floats
from oddsmith.optimize.objective import Evaluate

_SUFFICIENT_DECREASE = 1e-4
_VALUE_NOISE = 1e-13
_MAX_TRIALS = 40


class Landing(NamedTuple):
    point: Floats
    value: float
    gradient: Floats
    trials: int


def backtrack(evaluate: Evaluate, point: Floats, value: float, direction: Floats, slope: float) -> Landing | None:
    """The first acceptable point from a full step down, or None if there is none."""
    length = 1.0
    for trial in range(1, _MAX_TRIALS + 1):
        moved = point + length * direction if trial > 1 else point + direction
        new_value, gradient = evaluate(moved)
        rise = new_value - value
        if rise <= _SUFFICIENT_DECREASE * length * slope:
            return Landing(moved, new_value, gradient, trial)
        # Near the minimum, values differ only by rounding while slopes still tell.
        if rise <= _VALUE_NOISE * abs(value) and abs(gradient.dot(direction)) <= -0.9 * slope:
            return Landing(moved, new_value, gradient, trial)
        parabola = -slope * length / (2 * (rise - slope * length)) if math.isfinite(rise) else 0.0
        length *= min(max(parabola, 0.1), 0.5)
    return None
