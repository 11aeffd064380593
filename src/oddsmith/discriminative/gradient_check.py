"""Compare a gradient with finite differences."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.discriminative.choices import checked_function, loss_and_start
from oddsmith.discriminative.logistic import LogisticRegression
from oddsmith.kernels.threads import serial_blas
from oddsmith.optimize.differences import slopes_of
from oddsmith.optimize.minimize import problem_from
from oddsmith.optimize.objective import Evaluate

_COORDINATES, _ROWS, _COLUMNS = 200, 40, 3
_SHORT_WAY = 1e-3


def check_gradient(function: Any, X: Any = None, y: Any = None) -> float:
    """The largest error in a gradient, as a share of its largest entry. Under 1e-6 is right; over 1e-3 is a fault.

    `function` is a score function, tried at random parameters on `X` and `y`, or on made-up rows of two classes.
    Or it is an objective for `minimize`, and `X` is the point to try it at.
    """
    random = np.random.default_rng(0)
    if callable(function) and not hasattr(function, "forward"):
        problem = problem_from(function, X, None)
        return _error(problem.evaluate, problem.start, random)
    if X is None:
        X, y = random.standard_normal((_ROWS, _COLUMNS)), np.arange(_ROWS) % 2
    with serial_blas:
        loss, start = loss_and_start(checked_function(function), LogisticRegression()._task(X, y, None)[0])
        loss.penalty = 0.0 * loss.penalty
        return _error(loss.evaluate, start + 0.1 * random.standard_normal(start.size), random)


def _error(evaluate: Evaluate, point: Floats, random: np.random.Generator) -> float:
    tried = random.permutation(point.size)[:_COORDINATES]
    claimed, measured = evaluate(point)[1][tried], slopes_of(lambda nudged: evaluate(nudged)[0], point, tried)
    # At a minimum the gradient is no yardstick, so that of a point nearby is one too.
    nearby = point + _SHORT_WAY * np.maximum(np.abs(point), 1.0) * random.choice([-1, 1], point.size)
    sizes = np.nan_to_num(np.abs([claimed, measured, evaluate(nearby)[1][tried]]), posinf=0.0)
    error = np.abs(claimed - measured).max() / max(sizes.max(), 1e-300)
    return float(error) if np.isfinite(error) else np.inf
