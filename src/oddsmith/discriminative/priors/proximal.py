"""Newton's method under a Laplace or elastic-net prior.

Each step minimises the quadratic model with its penalty, by coordinate descent. BFGS keeps the Hessian current from
step to step and from fit to fit.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dposv

from oddsmith.arrays import NOTHING, Floats
from oddsmith.kernels.coordinates import gain_of_move, sweep
from oddsmith.optimize.absolute import with_l1
from oddsmith.optimize.line_search import backtrack
from oddsmith.optimize.objective import Evaluate, Step

_GOOD_RATE = 0.02
_SWEEPS, _ROUNDS, _SOLVED = 40, 50, 1e-8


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
    """Where sweeps crawl, solve for the coefficients in use and go as far as their signs hold. True at the minimum."""
    free = np.flatnonzero((point != 0) | (l1 == 0))
    rows = hessian[free]
    rows[np.arange(len(free)), free] += ridge[free]
    _, move, failed = dposv(rows.take(free, axis=1).T, -(gradient + l1 * np.sign(point))[free], overwrite_a=True)
    if failed:
        return False
    crossing = (point[free] * (point[free] + move) < 0) & (l1[free] > 0)
    reach = np.where(crossing, -point[free] / np.where(crossing, move, 1.0), 1.0)
    move = np.where(crossing & (reach == reach.min()), -point[free], reach.min() * move)
    point[free] += move
    gradient += np.dot(move, rows)
    return not crossing.any() and bool((np.abs(gradient) <= l1)[(point == 0) & (l1 > 0)].all())
