"""Firth's method: Jeffreys' prior, the square root of the determinant of the Fisher information.

It removes the leading bias of maximum likelihood, and has a finite optimum even where the classes are separated.
"""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.data.source import add_in_place
from oddsmith.devices import beside, to_host
from oddsmith.discriminative.exact_hessian import MAX_PARAMETERS, information
from oddsmith.discriminative.grams import mirrored, row_weighted
from oddsmith.discriminative.inference.rank import dependence_in, free_places
from oddsmith.discriminative.inference.spread import score_covariances
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.scoring import score_block
from oddsmith.discriminative.separation import maximise_likelihood
from oddsmith.errors import InputError
from oddsmith.kernels.linear import PROBABILITIES
from oddsmith.optimize.newton import converge
from oddsmith.optimize.objective import Curvature
from oddsmith.optimize.stopping import Result, Rules

_FAR = 8.0  # deviations between a column's extremes
_START_TOLERANCE, _START_STEPS = 1e-6, 100


def fit_firth(loss: Loss, worth: float, rules: Rules) -> Result:
    """One far row can make a second optimum, near zero. So then the fit runs from both there and the likelihood's."""
    firth, starts = FirthLoss(loss, worth), [loss.design.class_shares_only().ravel()]
    plain = maximise_likelihood(loss, starts[0], _START_TOLERANCE, None, _START_STEPS)
    if plain.converged and math.isfinite(firth.evaluate(plain.point)[0]):
        starts = [plain.point, *starts[: int(loss.design.reach.max() > _FAR)]]
    return min((converge(firth, start, rules) for start in starts), key=lambda result: result.value)


class FirthLoss:
    """The loss less half the log-determinant, which is measured from its greatest value, at zero.

    The prior is flat along a change that alters no score. So the determinant is over the coefficients that are free
    once the first class, the first levels and any redundant columns are fixed.
    """

    def __init__(self, loss: Loss, worth: float) -> None:
        if loss.size > MAX_PARAMETERS:
            raise InputError(f"firth=True takes at most {MAX_PARAMETERS:,} coefficients, and here are {loss.size:,}")
        self._loss, self._worth = loss, worth
        self._free = free_places(loss.design, dependence_in(loss.source, loss.design).independent)
        self._greatest = self._log_root(self._factor(np.zeros(loss.shape)))
        if not math.isfinite(self._greatest + self._log_root(self._factor(loss.design.class_shares_only()))):
            raise InputError(
                "some terms are so nearly redundant that firth=True cannot weigh them; use a finite C alone"
            )
        exact = loss.curvatures[-1]
        self.curvatures = [Curvature(exact.build, 1.0, exact=False)]

    def _factor(self, theta: Floats) -> Floats | None:
        matrix = information(self._loss.source, self._loss.design, theta)[np.ix_(self._free, self._free)]
        factor, failed = dpotrf(matrix, lower=True, overwrite_a=True)
        return None if failed else factor

    @staticmethod
    def _log_root(factor: Floats | None) -> float:
        return -math.inf if factor is None else float(np.log(factor.diagonal()).sum())

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        (value, gradient), theta = self._loss.evaluate(point), point.reshape(self._loss.shape)
        if not math.isfinite(value) or (factor := self._factor(theta)) is None:
            return math.inf, gradient
        covariance = np.zeros((point.size, point.size))
        covariance[np.ix_(self._free, self._free)] = mirrored(dpotri(factor, lower=True)[0])
        value += (self._greatest - self._log_root(factor)) / self._worth
        return value, gradient - self._slope(theta, covariance).ravel() / self._worth

    def _slope(self, theta: Floats, covariance: Floats) -> Floats:
        """Of half the log-determinant: half the trace of each row's score covariance times its curvature's slope."""
        design = self._loss.design

        def add(total: Floats | None, block: Block) -> Floats:
            total = np.zeros(theta.shape) if total is None else total
            for part in block.parts(design.n_scores * theta.size):
                rows, chances = design.rows(part), score_block(design, theta, PROBABILITIES, part)[:, -len(theta) :]
                spread = score_covariances(rows, beside(covariance, rows))
                leaning = np.einsum("ikk->ik", spread) - 2 * np.einsum("ikl,il->ik", spread, chances)
                slopes = chances * (leaning - np.einsum("ik,ik->i", chances, leaning)[:, None]) / 2
                total += to_host(np.dot(row_weighted(slopes.T, part), rows))
            return total

        return self._loss.source.fold(add, add_in_place, theta.size**2 / 20 + 50, 8 * theta.size)
