"""Newton's method under a Laplace or elastic-net prior.

Each step minimises the quadratic model with its penalty, by coordinate descent. BFGS keeps the Hessian current from
step to step and from fit to fit.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dpotrf

from oddsmith.arrays import NOTHING, Floats
from oddsmith.kernels.coordinates import gain_of_move, slide, sweep
from oddsmith.optimize.absolute import with_l1
from oddsmith.optimize.line_search import backtrack
from oddsmith.optimize.objective import Evaluate, Step

_GOOD_RATE = 0.02
_DAMPING = 1e-12
_SWEEPS, _ROUNDS, _SOLVED = 40, 50, 1e-6


class ProximalNewton:
    """`curvature` gives the Hessian without the prior, and costs `price` steps. At 0 it is renewed for each."""

    def __init__(self, evaluate: Evaluate, curvature: Callable[[Floats], Floats], price: float) -> None:
        self._evaluate, self._curvature, self._price = evaluate, curvature, price
        self._hessian, self._age = NOTHING, 0

    def steps(self, point: Floats, value: float, gradient: Floats, ridge: Floats, l1: Floats) -> Iterator[Step]:
        """`value` and `gradient` are `evaluate`'s at `point`, with the Gaussian part, whose curvature is `ridge`."""
        latest, last_gap, rate = gradient, 0.0, 0.0

        def penalised(trial: Floats) -> tuple[float, Floats]:
            nonlocal latest
            smooth, latest = self._evaluate(trial)
            return with_l1(trial, smooth, latest, l1)

        value, slope = with_l1(point, value, gradient, l1)
        while True:
            if not (self._hessian.size and self._price) or (rate > _GOOD_RATE and self._age >= self._price):
                self._hessian, self._age = np.ascontiguousarray(self._curvature(point)), 0
            direction, gap = self._model_step(point, gradient, ridge, l1)
            rate = gap / last_gap if last_gap else 0.0
            outlook = abs(gap) * (min(max(rate, 0.01), 1.0) if last_gap else 1.0)
            yield Step(point, value, slope, direction, abs(gap), outlook)
            landing = backtrack(penalised, point, value, direction, -gap) if gap > 0 else None
            if landing is None:
                if not self._age:
                    return
                self._hessian, last_gap = NOTHING, 0.0
                continue
            move = landing.point - point
            self._learn(move, latest - gradient - ridge * move)
            (point, value, slope, trials), gradient, last_gap = landing, latest, gap
            rate, self._age = max(rate, trials - 1), self._age + trials

    def _learn(self, move: Floats, change: Floats) -> None:
        expected = self._hessian.dot(move)
        bent, foreseen = move.dot(change), move.dot(expected)
        # A move along which the rows barely bend says nothing that rounding has not drowned.
        if min(bent, foreseen) > 1e-8 * self._hessian.diagonal().dot(move * move):
            dger(1 / bent, change, change, a=self._hessian.T, overwrite_a=True)
            dger(-1 / foreseen, expected, expected, a=self._hessian.T, overwrite_a=True)

    def _model_step(self, point: Floats, gradient: Floats, ridge: Floats, l1: Floats) -> tuple[Floats, float]:
        """The move to the model's minimum, and how much lower that is."""
        hessian, moved, slopes = self._hessian, point.copy(), gradient.copy()
        ridge = ridge + 1e-13 * hessian.diagonal() + (1e-30 * hessian[0, 0] + 1e-300)
        for _ in range(_ROUNDS):
            if sweep(hessian, ridge, l1, moved, slopes, _SWEEPS, _SOLVED) or _jump(hessian, ridge, l1, moved, slopes):
                break
        return moved - point, gain_of_move(l1, point, gradient, moved, slopes)


def _jump(hessian: Floats, ridge: Floats, l1: Floats, point: Floats, gradient: Floats) -> bool:
    """Where sweeps crawl, solve for the coefficients in use, dropping those that reach zero. True at the minimum."""
    free, before = np.flatnonzero((point != 0) | (l1 == 0)), point.copy()
    matrix = hessian[free].take(free, axis=1)
    np.einsum("jj->j", matrix)[:] += ridge[free] + _DAMPING * matrix.diagonal()
    root, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        return False
    slide(root.T, free, (gradient + l1 * np.sign(point))[free], l1, point, np.empty(len(free)))
    move = point - before
    gradient += hessian.dot(move) + ridge * move
    return bool((np.abs(gradient) <= l1)[(point == 0) & (l1 > 0)].all())
