"""Limited-memory BFGS for any smooth objective, with or without a penalty on absolute values.

Under that penalty a step stays in one orthant: a coordinate that would cross zero stops there, and one at zero
moves only if its slope outweighs its penalty.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.optimize.absolute import with_l1
from oddsmith.optimize.line_search import Landing, backtrack
from oddsmith.optimize.objective import Evaluate, Solve, Step
from oddsmith.optimize.secants import Secants

_STILL_STEEP = 0.9
_LONGER, _MAX_EXTENSIONS = 4.0, 30


def _in_orthant(evaluate: Evaluate, l1: Floats, origin: Floats, point: Floats) -> tuple[float, Floats]:
    """The penalised objective as a line search from `origin` sees it. It moves `point` back into the orthant."""
    point *= (point * origin >= 0) | (l1 == 0)
    (value, gradient), push = evaluate(point), l1 * np.sign(point)
    return value + float(push.dot(point)), gradient + push


def _search(along: Evaluate, point: Floats, value: float, direction: Floats, slope: float) -> Landing | None:
    """Backtrack, or go further while the objective falls as steeply as it began to."""
    landing = backtrack(along, point, value, direction, slope)
    for _ in range(_MAX_EXTENSIONS):
        if landing is None or landing.trials > 1 or landing.gradient.dot(direction) > _STILL_STEEP * slope:
            break
        direction, slope = _LONGER * direction, _LONGER * slope
        further = point + direction
        new_value, gradient = along(further)
        if not new_value < landing.value:
            break
        landing = Landing(further, new_value, gradient, 1)
    return landing


def lbfgs_steps(evaluate: Evaluate, point: Floats, l1: Floats | None, solve: Solve | None = None) -> Iterator[Step]:
    """Steps until none lowers the value. `solve` is a rough Hessian; without one, the first move has unit length."""
    value, smooth = evaluate(point)
    value, gradient = with_l1(point, value, smooth, l1)
    secants, informed = Secants(point.size), False
    while True:
        direction = secants.descend(gradient, solve or np.copy, rescale=True)
        if l1 is not None:
            direction *= (point != 0) | (direction * gradient < 0) | (l1 == 0)
        if not informed and solve is None and gradient.any():
            direction /= np.abs(direction).max()
        slope = float(gradient.dot(direction))
        gap = -0.5 * slope if informed or solve is not None or not gradient.any() else np.inf
        yield Step(point, value, gradient, direction, abs(gap), abs(gap))
        along = evaluate if l1 is None else partial(_in_orthant, evaluate, l1, point)
        landing = _search(along, point, value, direction, slope) if slope < 0 else None
        if landing is None and informed:
            secants.clear()
            direction = secants.descend(gradient, solve or np.copy, rescale=False)
            landing = _search(along, point, value, direction, float(gradient.dot(direction)))
        if landing is None or not (move := landing.point - point).any():
            return
        (point, value, gradient, _), before, informed = landing, smooth, True
        if l1 is None:
            smooth = gradient
            secants.add(move, smooth - before)
        else:
            smooth = gradient - l1 * np.sign(point)
            gradient = with_l1(point, value, smooth, l1)[1]
            secants.add(move, (smooth - before) * (move != 0))
