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
        """
        rung = math.floor(_RUNGS_A_DECADE * math.log10(self.first_variance() / worth) + 1e-6)
        best, misses = None, 0
        for _ in range(_MOST_RUNGS):
            variance = worth * float(f"{10 ** (rung / _RUNGS_A_DECADE):.2g}")
            fullness = worth * self._fullness(self.fit(variance, _CHOOSING_TOLERANCE).point)
            misses = 0 if fullness >= _FULL else misses + 1
            if best is None or not misses:
                best = variance, self._start
            if misses >= _MISSES + (not best[1].reshape(self._loss.shape)[:, 1:].any()) * _MISSES:
                break
            rung += max(1, int(_RUNGS_A_DECADE * math.log10(max(fullness, 1)) / 2))
        assert best is not None
        variance, self._start = best
        return variance

    def _fullness(self, point: Floats) -> float:
        theta, penalty = point.reshape(self._loss.shape), self._loss.penalty
        # With a Gaussian part, a coefficient is only partly free. Features are taken as uncorrelated for this.
        curvature = self._loss.sums(self._start)[-1] / len(theta) * self._loss.design.deviations**2 + 1e-300
        freedom = ((theta != 0) * curvature / (curvature + penalty))[:, 1:].sum()
        return float((self._lasso.l1.dot(np.abs(point)) + (penalty * theta**2).sum()) / freedom) if freedom else 0.0
