"""Each row's log-densities under class Gaussians that were fitted without it, by rank-one downdates.

The diagonal that shrinkage borrows, and how much it borrows, stay as they were.
"""

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.density.normal.gaussians import Gaussians
from oddsmith.generative.class_gaussians import ClassGaussians
from oddsmith.generative.shrinkage import Shrunk
from oddsmith.generative.training import HeldOut, Training
from oddsmith.kernels.threads import map_slices

_CELLS_A_TASK = 1 << 16
_LEAST_LEFT = 1e-9  # of a weight or a determinant


def leave_one_out(training: Training, model: ClassGaussians, shrunk: Shrunk, rates: Floats) -> HeldOut:
    """The rows may have gaps only if the covariances are diagonal."""
    chosen, block, own = training.sample(rates)
    logs = np.zeros((len(rates), len(chosen)))
    if len(model.used):
        downdate, numbers = _Downdate(model, shrunk), model.evidence(block.numbers)
        scorer = downdate.of_matrices if model.gaussians.is_full else downdate.of_diagonals

        def fill(rows: slice) -> None:
            with np.errstate(all="ignore"):  # A class of one row leaves nothing, and the caller ignores its row.
                logs[:, rows] = np.fmax(scorer(numbers[rows], block.target[rows].astype(np.intp), own[rows]), -1e300)

        map_slices(fill, len(own), max(_CELLS_A_TASK // max(model.gaussians.means.shape), 128))
    return HeldOut(block.codes, block.target, own, logs)


class _Downdate:
    def __init__(self, model: ClassGaussians, shrunk: Shrunk) -> None:
        self._model, self._shrunk = model, shrunk
        self._gaussians = gaussians = model.gaussians
        self._observed = shrunk.observed[:, model.used]
        self._centred = gaussians.moved(np.zeros((len(gaussians.covariances), len(model.used))))
        self._at_means = _logs(gaussians, gaussians.means)

    def of_matrices(self, numbers: Floats, target: Indices, own: Floats) -> Floats:
        gaussians, shrunk, totals = self._gaussians, self._shrunk, self._observed[target, 0]
        peaks, mine = -gaussians.log_volumes[:, None], target == np.arange(len(gaussians.means))[:, None]
        # Squared lengths, in each class's metric, of the triangle of a row, its own mean and that class's mean.
        sides = (
            _logs(gaussians, numbers),
            _logs(self._centred, numbers - gaussians.means[target]),
            self._at_means[:, target],
        )
        to_mean, to_own, between = (2 * (peaks - logs) for logs in sides)
        growth, rate = _growth(totals, own), own * (mine * shrunk.own_rate + shrunk.pooled_rate)
        left, kept = np.maximum(1 - rate * growth * to_own, _LEAST_LEFT), np.maximum(1 - rate, _LEAST_LEFT)
        distances = to_mean + rate * growth * ((to_mean + to_own - between) / 2) ** 2 / left
        distances *= np.where(mine, growth**2, 1) * kept
        return peaks - (distances + np.log(left) - numbers.shape[1] * np.log(kept)) / 2

    def of_diagonals(self, numbers: Floats, target: Indices, own: Floats) -> Floats:
        gaussians, shrunk, own = self._gaussians, self._shrunk, own[:, None]
        logs, totals, used = _logs(gaussians, numbers), self._observed[target], self._model.used
        growth = _growth(totals, own)
        squares, rate = (numbers - gaussians.means[target]) ** 2, own * shrunk.own_rate[:, used][target]
        before = gaussians.covariances[target]
        after = np.maximum(before - rate * growth * squares, _LEAST_LEFT * before) / np.maximum(1 - rate, _LEAST_LEFT)
        change = squares * (1 / before - growth**2 / after) + np.log(before / after)
        logs[target, np.arange(len(target))] += np.sum(change, axis=1, where=change == change) / 2
        return logs


def _growth(totals: Floats, own: Floats) -> Floats:
    """Of a row's distance from its class's mean, once it is left out."""
    return totals / np.maximum(totals - own, _LEAST_LEFT * totals)


def _logs(gaussians: Gaussians, numbers: Floats) -> Floats:
    return gaussians.log_densities(numbers)[0]
