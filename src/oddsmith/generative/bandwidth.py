"""One KDE bandwidth for all classes, chosen by leave-one-out log loss."""

import math

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.deadline import current_deadline
from oddsmith.density.distinct import Distinct
from oddsmith.density.smoothing.sums import GaussianSums
from oddsmith.density.widths.rules import normal_reference
from oddsmith.generative.class_rows import ClassRows

_MOST_POINTS, _MOST_QUERIES = 3_000, 1_500
_NARROWEST = 1e-3  # of the normal reference
_WIDEST = 3.0  # standard deviations
_WORTH_A_MOVE = 0.1  # nats, over all the queries
_COLUMN_STEP = 3.0
_ROWS_FOR_ALL_VALUES = 50


class _Trial:
    """The loss of a sample's rows, each under the others."""

    def __init__(self, rows: ClassRows) -> None:
        n_rows, totals = rows.training.n_rows, rows.training.totals
        rates = np.minimum(np.maximum(_MOST_POINTS / n_rows.sum(), _MOST_POINTS / (2 * len(n_rows) * n_rows)), 1)
        chosen, weight = rows.spread(rates)
        chosen, weight = chosen[rows.usable[chosen]], weight[rows.usable[chosen]]
        self.points, target = rows.points[chosen], rows.target[chosen].astype(np.intp)
        self._shares, self._starts = totals / totals.sum(), np.searchsorted(target, np.arange(len(totals) + 1))
        self._weight = weight / np.bincount(target, weight)[target]
        self.mass = self._weight * self._shares[target]
        self.share_taken = len(chosen) / n_rows.sum()
        fair, whole = np.diff(self._starts)[target] > 1, ~np.isnan(rows.numbers[chosen]).any(axis=1)
        # An imputed value knows its row's class.
        asked = np.flatnonzero(fair & whole if np.count_nonzero(fair & whole) >= _ROWS_FOR_ALL_VALUES else fair)
        self._asked = asked[:: math.ceil(len(asked) / _MOST_QUERIES) or 1]
        self._queries, self._target = self.points[self._asked], target[self._asked]
        self._importance = self.mass[self._asked] * len(self._asked) / (self.mass[self._asked].sum() or 1)

    def losses(self, widths: Floats) -> Floats:
        logs = np.full((len(self._shares), len(self._queries)), -np.inf)
        for k, (start, stop) in enumerate(zip(self._starts, self._starts[1:], strict=False)):
            if stop > start and len(self._queries):
                sums = GaussianSums(self.points[start:stop], self._weight[start:stop], widths, 1e-6)
                mine = self._target == k
                logs[k, ~mine] = sums.log_sums(self._queries[~mine])
                logs[k, mine] = sums.log_sums(self._queries[mine], None, self._asked[mine] - start)
                logs[k, mine] -= np.log(np.maximum(1 - self._weight[self._asked[mine]], 1e-16))
        chances = np.exp(logs - logs.max(axis=0)) * self._shares[:, None]
        right = chances[self._target, np.arange(len(self._target))] / chances.sum(axis=0)
        # A little of the priors bounds the loss, so that one far row cannot choose the bandwidth.
        return -self._importance * np.log(right + self._shares[self._target] / (len(right) + 1))


class _Search:
    def __init__(self, trial: _Trial, start: Floats, widest: Floats) -> None:
        self._trial, self._limits = trial, (_NARROWEST * start, widest)
        self.widths, self._losses = start, trial.losses(start)

    def try_scaling(self, columns: Indices, step: float, patience: int = 1, is_noisy: bool = False) -> None:
        """Divide these columns' widths by `step` while the loss falls or, if it does not, multiply them."""
        start = self.widths
        for factor in (1 / step, step):
            candidate, misses = start, 0
            while misses < patience:
                last, candidate = candidate, candidate.copy()
                candidate[columns] = np.clip(last * factor, *self._limits)[columns]
                if np.array_equal(candidate, last):
                    break
                misses = 0 if self._adopts(candidate, is_noisy) else misses + 1
            if self.widths is not start:
                return

    def _adopts(self, widths: Floats, is_noisy: bool) -> bool:
        current_deadline().check()
        gains = self._losses - (losses := self._trial.losses(widths))
        if is_better := gains.sum() > _WORTH_A_MOVE + is_noisy * (math.sqrt(gains @ gains) / 2 + 1):
            self.widths, self._losses = widths, losses
        return bool(is_better)


def choose_bandwidth(rows: ClassRows, most_tuned_columns: int) -> Floats:
    """A Gaussian kernel's widths: the best multiple of the columns' scales, then each moved if that clearly pays."""
    trial, scale, varied = _Trial(rows), rows.training.scale, np.flatnonzero(rows.training.deviation > 0)
    widths = scale.copy()
    for j in varied:
        robust = Distinct.of(trial.points[:, j], trial.mass).quartile_scale(len(trial.points))
        widths[j] = min(scale[j], robust or scale[j]) * normal_reference(len(trial.points), len(varied))
    search = _Search(trial, widths, _WIDEST * scale)
    search.try_scaling(varied, 2, patience=2)
    search.try_scaling(varied, 2**0.5)
    for column in varied[:, None] if 1 < len(varied) <= most_tuned_columns else []:
        search.try_scaling(column, 1 / _COLUMN_STEP, is_noisy=True)
    for step in (2**0.5, 2**0.25):
        search.try_scaling(varied, step)
    return search.widths * min(trial.share_taken, 1) ** (1 / (len(varied) + 4))
