"""Each row's log-densities under class Gaussians that were fitted without it, by rank-one downdates.

The diagonal that shrinkage borrows, and how much it borrows, stay as they were.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.density.normal.gaussians import Gaussians
from oddsmith.generative.class_gaussians import ClassGaussians
from oddsmith.generative.shrinkage import Shrunk

_LEAST_LEFT = 1e-9  # of a weight or a determinant


class LeaveOneOut:
    def __init__(self, model: ClassGaussians, shrunk: Shrunk, has_gaps: bool) -> None:
        self._model, self._shrunk, self._has_gaps = model, shrunk, has_gaps
        self._gaussians = gaussians = model.gaussians
        self._observed = shrunk.observed[:, model.used]
        self._centred = gaussians.moved(np.zeros((len(gaussians.covariances), len(model.used))))
        self.row_cost = 2 * gaussians.row_cost + 30 * len(gaussians.means)

    def fill(self, block: Block, out: Floats) -> None:
        """`out` is (rows, classes)."""
        for part in block.parts(8 * max(self._gaussians.means.shape)):
            numbers, own = self._model.evidence(part.numbers), part.weight if part.weight.size else 1.0
            scorer = self._of_matrices if self._gaussians.is_full else self._of_diagonals
            with np.errstate(all="ignore"):  # A class of one row leaves nothing, and the caller ignores its row.
                logs = scorer(numbers, part.target.astype(np.intp), own)
            out[part.first_row - block.first_row :][: len(numbers)] = np.fmax(logs, -1e300).T

    def _of_matrices(self, numbers: Floats, target: Floats, own: Floats | float) -> Floats:
        gaussians, shrunk, centres = self._gaussians, self._shrunk, self._gaussians.means[target]
        logs, mine = _logs(gaussians, numbers), target == np.arange(len(gaussians.means))[:, None]
        if self._has_gaps:
            known, blanks = numbers == numbers, numbers * 0
            peaks, n_known, at_centres = (
                _logs(self._centred, blanks),
                known.sum(axis=1),
                _logs(gaussians, centres + blanks),
            )
            # The fewer rows have a column, the more each of them sways it.
            totals = np.maximum(n_known, 1) / np.maximum((known / self._observed[target]).sum(axis=1), 1e-300)
        else:
            peaks, n_known, totals = -gaussians.log_volumes[:, None], numbers.shape[1], self._observed[target, 0]
            at_centres = _logs(gaussians, gaussians.means)[:, target]
        # Squared lengths, in each class's metric, of the triangle of a row, its own mean and that class's mean.
        to_mean, to_own, between = (
            2 * (peaks - part) for part in (logs, _logs(self._centred, numbers - centres), at_centres)
        )
        growth = totals / np.maximum(totals - own, _LEAST_LEFT * totals)
        rate = own * (
            mine * shrunk.own_rate * (self._shrunk.observed.max(axis=1)[target] / totals) + shrunk.pooled_rate
        )
        left = np.maximum(1 - rate * growth * to_own, _LEAST_LEFT)
        distances = (to_mean + rate * growth * ((to_mean + to_own - between) / 2) ** 2 / left) * np.where(
            mine, growth**2, 1
        )
        kept = np.maximum(1 - rate, _LEAST_LEFT)
        return np.where(n_known > 0, peaks - (distances * kept + np.log(left) - n_known * np.log(kept)) / 2, 0)

    def _of_diagonals(self, numbers: Floats, target: Floats, own: Floats | float) -> Floats:
        gaussians, shrunk, own = self._gaussians, self._shrunk, np.reshape(own, (-1, 1))
        logs, totals, used = _logs(gaussians, numbers), self._observed[target], self._model.used
        growth = totals / np.maximum(totals - own, _LEAST_LEFT * totals)
        squares, rate = (numbers - gaussians.means[target]) ** 2, own * shrunk.own_rate[:, used][target]
        before = gaussians.covariances[target]
        after = np.maximum(before - rate * growth * squares, _LEAST_LEFT * before) / np.maximum(1 - rate, _LEAST_LEFT)
        change = squares * (1 / before - growth**2 / after) + np.log(before / after)
        logs[target, np.arange(len(target))] += np.sum(change, axis=1, where=change == change) / 2
        return logs


def _logs(gaussians: Gaussians, numbers: Floats) -> Floats:
    return gaussians.log_densities(numbers)[0]
