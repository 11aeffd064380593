"""The whole Hessian of the logistic or softmax loss."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtri

from oddsmith.arrays import NOTHING, Floats
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.grams import mirrored, weighted_grams
from oddsmith.optimize.objective import Solve

MAX_PARAMETERS = 2_200  # 39 MB a copy.
_SINGLE_PRECISION_CELLS = 50_000
_SINGLE_PRECISION_PIVOT = 1e-4


class ExactHessian:
    """Between two classes the Hessian is a Gram matrix weighted by the product of their probabilities."""

    def __init__(self, source: Source, design: Design, theta: Floats) -> None:
        self.source, self.theta, self._design = source, theta, design
        self._compute: Callable[[type], Floats] = partial(_lower_triangle, source, design, theta)
        # Levels are collinear with the intercept, so their Hessian always needs double precision.
        self._single = source.n_rows * design.width > _SINGLE_PRECISION_CELLS and not design.categories
        self._matrix = self._compute(np.float32 if self._single else np.float64)
        self._factored = NOTHING, NOTHING  # The last penalty, and its factor.

    def solver(self, penalty: Floats) -> Solve:
        factor = self._precise_factor(penalty)
        return lambda gradient: dpotrs(factor, gradient)[0]

    def variances(self, penalty: Floats) -> Floats:
        """The diagonal of the inverse."""
        root = np.triu(dtrtri(self._precise_factor(penalty))[0])
        variances = np.einsum("ij,ij->i", root, root).reshape(self.theta.shape)
        if self._design.n_scores > 1:  # Only the prior holds the direction that `_factor` stiffens.
            ridge, own = np.maximum(penalty, 1e-300), self._matrix.diagonal().reshape(self.theta.shape).mean(axis=0)
            variances += (1 / ridge - 1 / (2 * ridge + own)) / self._design.n_scores
        return variances

    def _precise_factor(self, penalty: Floats) -> Floats:
        if penalty is self._factored[0]:
            return self._factored[1]
        self._factored = NOTHING, NOTHING  # Free it before the next is made.
        factor, smallest_pivot = self._factor(penalty)
        if self._single and smallest_pivot < _SINGLE_PRECISION_PIVOT:
            self._single, self._matrix = False, self._compute(np.float64)
            factor, _ = self._factor(penalty)
        self._factored = penalty, factor
        return factor

    def _factor(self, penalty: Floats) -> tuple[Floats, float]:
        """Cholesky, with as little added to the diagonal as lets collinear columns through."""
        n_scores, size = self._design.n_scores, len(self._matrix)
        own = self._matrix.diagonal().reshape(n_scores, -1)
        diagonal = own + np.where(self._design.active, penalty + 1e-30 * own[0, 0] + 1e-300, 1.0)
        # Adding one vector to every class changes nothing. No gradient points that way, so any curvature will do.
        shared = diagonal.mean(axis=0) / n_scores if n_scores > 1 else 0.0
        diagonal = (diagonal + shared).ravel()
        for exponent in range(-14, 3, 2):
            matrix = self._matrix.copy()
            if n_scores > 1:
                np.einsum("kflf->klf", matrix.reshape(2 * own.shape))[:] += shared
            matrix.ravel()[:: size + 1] = diagonal * (1 + 10.0**exponent)
            factor, failed = dpotrf(matrix.T, overwrite_a=True, clean=False)
            if not failed:
                break
        return factor, float((factor.diagonal() ** 2 / diagonal).min()) if self._single else 1.0


def information(source: Source, design: Design, theta: Floats) -> Floats:
    """The Hessian of the loss alone, whole and in double precision."""
    lower = _lower_triangle(source, design, theta, np.float64)
    return mirrored(lower) if design.n_scores > 1 or design.categories else lower  # Numbers alone fill both halves.


def _lower_triangle(source: Source, design: Design, theta: Floats, real: type) -> Floats:
    pairs = [(k, other) for k in range(design.n_classes) for other in range(k)]
    grams = weighted_grams(source, design, theta, lambda p: (p[k] * p[other] for k, other in pairs), len(pairs), real)
    if design.n_scores == 1:
        return grams[0]
    hessian = np.zeros(2 * theta.shape)
    for gram, (k, other) in zip(grams, pairs, strict=True):
        if design.categories:
            gram = mirrored(gram)
        hessian[k, :, other] = -gram
        hessian[k, :, k] += gram
        hessian[other, :, other] += gram
    return hessian.reshape(theta.size, theta.size)
