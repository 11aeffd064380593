"""A softmax Hessian that is exact within each class, and ignores only how classes interact."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.grams import JITTER, ByClass, mirrored, own_curvatures, weighted_grams
from oddsmith.optimize.objective import Solve

MAX_CLASS_CELLS = 3_000_000


class ClassHessian:
    def __init__(self, source: Source, design: Design, theta: Floats) -> None:
        self._design = design
        self._grams = mirrored(weighted_grams(source, design, theta, own_curvatures, design.n_scores, np.float64))

    def _inverse(self, penalty: Floats) -> ByClass:
        own = np.einsum("kjj->kj", self._grams)
        return ByClass(
            self._grams.copy(), np.where(self._design.active, penalty + JITTER * own + 1e-20 * own[:, :1], 1.0)
        )

    def variances(self, penalty: Floats) -> Floats:
        return self._inverse(penalty).variances

    def solver(self, penalty: Floats) -> Solve:
        inverse = self._inverse(penalty)

        def solve(gradient: Floats) -> Floats:
            step = inverse.solve(gradient.reshape(self._design.n_scores, -1))
            return (step - step.mean(axis=0)).ravel()

        return solve
