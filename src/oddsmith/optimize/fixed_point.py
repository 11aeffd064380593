"""Speed up an iteration that never lowers its objective, such as EM, and tell when it has arrived.

The iteration's own step is a preconditioned gradient, which BFGS corrects (Jamshidian and Jennrich 1997). A corrected
step is kept only if it raises the objective. The correction also estimates how far off the optimum is, so a slow
stretch is not mistaken for it.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsv

from oddsmith.arrays import Floats

_MEMORY, _MEMORY_BYTES = 30, 1 << 24
_SLOWEST = 1e3  # How many plain steps' gain may lie ahead before any curvature is known.
_CALM_STEPS = 2
_TRIALS = 4


class Limits(NamedTuple):
    tolerance: float  # of the objective, on what is left to gain
    most_visits: int
    to_beat: float = -math.inf  # Give up once this is plainly out of reach.


class Visit(NamedTuple):
    model: Any
    place: Floats  # the model as a vector
    value: float
    step: Floats  # of the plain iteration
    gradient: Floats


class Ascent(NamedTuple):
    model: Any
    history: list[float]  # the objective after each step that was kept
    n_visits: int
    converged: bool


class _Curvature:
    def __init__(self, size: int) -> None:
        self._most = min(_MEMORY, max(3, _MEMORY_BYTES // (24 * size)))
        self._changes = np.empty((3, 0, size))

    def forget(self) -> None:
        self._changes = self._changes[:, :0]

    def learn(self, before: Visit, after: Visit) -> bool:
        """False if the objective does not curve downwards along the move."""
        move, turn = after.place - before.place, before.gradient - after.gradient
        if not move.dot(turn) > 1e-8 * abs(move.dot(before.gradient)):
            return False
        latest = np.array([move, turn, before.step - after.step])[:, None]
        self._changes = np.concatenate([self._changes[:, 1 - self._most :], latest], axis=1)
        return True

    def direction(self, here: Visit) -> Floats:
        moves, turns, slowings = self._changes
        if not len(moves):
            return here.step
        products = moves @ turns.T
        shares = dtrsv(products, moves @ here.gradient)
        direction = here.step - shares @ slowings
        return direction + dtrsv(products, products.diagonal() * shares - turns @ direction, trans=1) @ moves


def climb(visit: Callable[[Floats], Visit | None], here: Visit, limits: Limits) -> Ascent:
    """`visit` gives None for a vector that is no valid model."""
    curvature, history, n_visits, calm, stretch = _Curvature(here.place.size), [here.value], 1, 0, 1.0
    while True:
        direction, plain_gain = curvature.direction(here), here.gradient.dot(here.step)
        if not (slope := here.gradient.dot(direction)) > 0.3 * plain_gain:
            curvature.forget()
            direction, slope = here.step, plain_gain
        calm = calm + 1 if slope * stretch < limits.tolerance and direction is not here.step else 0
        if calm >= _CALM_STEPS or max(_SLOWEST * plain_gain, slope) < limits.tolerance:
            return Ascent(here.model, history, n_visits, True)
        if n_visits >= limits.most_visits or _is_hopeless(history, limits.to_beat):
            return Ascent(here.model, history, n_visits, False)
        there, length = None, stretch
        for _ in range(_TRIALS):
            while (there := visit(here.place + length * direction)) is None and length > 1e-6:
                length /= 2
            n_visits += 1
            if there is None or there.value > here.value or n_visits >= limits.most_visits or slope < _noise(here):
                break
            rise = (there.value - here.value) / (slope * length)
            length *= max(0.1, 0.5 / (1 - rise)) if rise == rise else 0.1  # The top of a parabola.
        if there is not None and there.value > here.value:
            is_curved = curvature.learn(here, there)
            stretch = 1.0 if is_curved else 3 * length
            here = there
            history.append(here.value)
        elif direction is here.step and stretch == 1 and n_visits < limits.most_visits:  # Only rounding is left.
            return Ascent(here.model, history, n_visits, True)
        else:
            curvature.forget()
            stretch = 1.0


def _noise(here: Visit) -> float:
    return 1e-14 * max(abs(here.value), 1.0)


def _is_hopeless(history: list[float], to_beat: float) -> bool:
    return len(history) > 5 and history[-1] + 10 * (history[-1] - history[-6]) < to_beat
