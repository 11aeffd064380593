"""Fits under an elastic-net prior, each started from the last, and the choice of its variance."""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.priors.lasso import Lasso
from oddsmith.optimize.newton import converge
from oddsmith.optimize.stopping import Result, Rules

_RUNGS_A_DECADE = 5
_FULL, _MISSES, _MOST_RUNGS = 0.8, 2, 100
_CHOOSING_TOLERANCE = 1e-7


class ElasticNet:
    """The penalty is (l1_ratio |w| + (1 - l1_ratio) w^2 / 2) / C, as in scikit-learn."""

    def __init__(self, loss: Loss, unit_penalty: Floats, l1_ratio: float) -> None:
        self._loss, self._unit_penalty, self._ratio = loss, unit_penalty, l1_ratio
        self._unit_l1 = np.tile(np.sqrt(unit_penalty), loss.shape[0])
        self._lasso, self._start = Lasso(loss), loss.design.class_shares_only().ravel()

    def use(self, variance: float) -> Floats:
        """Set the loss's Gaussian part, and return the Laplace part."""
        self._loss.penalty = self._unit_penalty * ((1 - self._ratio) / variance)
        self._lasso.l1 = self._unit_l1 * (self._ratio / variance)
        return self._lasso.l1

    def fit(self, variance: float, tolerance: float) -> Result:
        self.use(variance)
        if not self._ratio:
            result = converge(self._loss, self._start, Rules(tolerance, settled=self._loss.settled))
            self._start = result.point
            return result
        result = self._lasso.fit(self._start, tolerance)
        self._start = self._loss.last_point if result.converged else result.point
        theta = result.point.reshape(self._loss.shape).copy()
        if len(theta) > 1:
            theta[:, 0] -= theta[:, 0].mean()
        return result._replace(point=theta.ravel())

    def first_variance(self) -> float:
        """The largest at which every coefficient is zero or, with no Laplace part, all but zero."""
        slopes, penalised = np.abs(self._loss.sums(self._start)[:-2]), self._unit_l1 > 0
        steepest = (slopes[penalised] / self._unit_l1[penalised]).max(initial=0.0)
        return max(self._ratio, 0.05) / steepest if steepest > 1e-12 * self._loss.design.total_weight else 1.0

    def choose(self, worth: float) -> float:
        """The widest prior on a ladder that the coefficients in use still fill.

        Under the prior that suits them, each one's mean pull times its size is 1. The bar is a little lower, since
        the fit shrinks them. Information criteria are no guide here: they let in every level that one row supports.
        The first columns in may be noise with a wide spread, so the climb goes on while others plainly belong.
        """
        rung = math.floor(_RUNGS_A_DECADE * math.log10(self.first_variance() / worth) + 1e-6)
        best, misses, is_wanting = (math.nan, self._start), 0, True
        for _ in range(_MOST_RUNGS):
            variance = worth * float(f"{10 ** (rung / _RUNGS_A_DECADE):.2g}")
            point = self.fit(variance, _CHOOSING_TOLERANCE).point
            fullness = worth * self._fullness(point)
            misses = 0 if fullness >= _FULL or is_wanting else misses + 1
            if not misses:
                best = variance, self._start
            if misses >= (_MISSES if best[1].reshape(self._loss.shape)[:, 1:].any() else 2 * _MISSES):
                break
            is_wanting = self._leaves_out_signal(point, worth)
            rung += max(1, int(_RUNGS_A_DECADE * math.log10(max(fullness, 1)) / 2))
        variance, self._start = best
        return variance

    def _curvatures(self) -> Floats:
        """Along each feature, as if rows were alike and features uncorrelated."""
        return self._loss.sums(self._start)[-1] / self._loss.shape[0] * self._loss.design.deviations**2 + 1e-300

    def _leaves_out_signal(self, point: Floats, worth: float) -> bool:
        """Whether the slopes of the coefficients at zero are beyond chance, one alone or all together."""
        slopes, curvatures = self._loss.sums(self._start)[:-2].reshape(self._loss.shape), self._curvatures()
        left_out = (point.reshape(slopes.shape) == 0) & (self._loss.design.deviations > 0)
        if not left_out.any():
            return False
        damped = curvatures + 1 / worth  # A unit prior damps what few rows inform.
        squares, by_chance = (worth * slopes**2 / damped)[left_out], (left_out * curvatures / damped)[left_out]
        alone = squares.max() > (math.sqrt(2 * math.log(len(squares))) + 2) ** 2
        return bool(alone or (squares - by_chance).sum() > 4 * math.sqrt(by_chance.dot(1 + by_chance)))

    def _fullness(self, point: Floats) -> float:
        theta, penalty = point.reshape(self._loss.shape), self._loss.penalty
        curvature = self._curvatures()  # With a Gaussian part, a coefficient is only partly free.
        freedom = ((theta != 0) * curvature / (curvature + penalty))[:, 1:].sum()
        return float((self._lasso.l1.dot(np.abs(point)) + (penalty * theta**2).sum()) / freedom) if freedom else 0.0
