"""How good predictions are. Every measure takes a weight for each row."""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats

LEAST_CHANCE = float(np.finfo(float).eps)  # as in scikit-learn
DECILES = np.arange(1, 10) / 10
_CALIBRATION_BINS = 10


def log_losses(probabilities: Floats, target: Array) -> Floats:
    return -np.log(np.maximum(probabilities[np.arange(len(target)), target], LEAST_CHANCE))


def brier_scores(probabilities: Floats, target: Array) -> Floats:
    """The squared errors of all the classes or, as is usual for two, of one."""
    own = probabilities[np.arange(len(target)), target]
    squares = np.einsum("rc,rc->r", probabilities, probabilities) - 2 * own + 1
    return np.maximum(squares, 0) / (2 if probabilities.shape[1] == 2 else 1)


def claims(probabilities: Floats, target: Array, event: int | None) -> tuple[Floats, Array]:
    """Each row's chance of the event or, with none, of its likeliest class; and whether that came true."""
    if event is None:
        return probabilities.max(axis=1), probabilities.argmax(axis=1) == target
    return probabilities[:, event], target == event


def even_bins(chances: Floats, weight: Floats, n_bins: int) -> Array:
    """Each row's bin, of about equal weights. Equal chances share one."""
    order = np.argsort(chances)
    totals = np.cumsum(weight[order])
    ends = chances[order[np.searchsorted(totals, totals[-1] * (np.arange(1, n_bins) / n_bins - 1e-12))]]
    return np.searchsorted(np.unique(ends), chances)


def calibration_errors(chances: Floats, happened: Array, weight: Floats) -> Floats:
    """Each row's part in the gap between its bin's mean chance and its bin's share. Their mean is the mean gap."""
    bins, errors = even_bins(chances, weight, _CALIBRATION_BINS), chances - happened
    return errors * np.sign(np.bincount(bins, weight * errors))[bins]


class Ranking(NamedTuple):
    """For each distinct score, from the highest down: the weight of the events, and of the others, at it or above."""

    scores: Floats
    events: Floats
    others: Floats

    @classmethod
    def of(cls, scores: Floats, is_event: Array, weight: Floats) -> Self:
        """`is_event` may also be each row's chance of being one."""
        order = np.argsort(-scores)
        scores, weight, is_event = scores[order], weight[order], is_event[order]
        ends = np.flatnonzero(np.append(scores[:-1] > scores[1:], True))
        return cls(scores[ends], np.cumsum(weight * is_event)[ends], np.cumsum(weight * (1 - is_event))[ends])

    @property
    def has_both(self) -> bool:
        return bool(self.events[-1] and self.others[-1])

    @property
    def precision(self) -> Floats:
        return self.events / (self.events + self.others)

    @property
    def recall(self) -> Floats:
        return self.events / self.events[-1]

    @property
    def auc(self) -> float:
        return float(np.trapezoid(np.append(0, self.recall), np.append(0, self.others / self.others[-1])))

    @property
    def average_precision(self) -> float:
        return float(np.sum(np.diff(self.recall, prepend=0) * self.precision))


def auc_and_precision(probabilities: Floats, target: Array, weight: Floats, event: int | None) -> tuple[float, float]:
    """Of the event or, with none, the mean over the classes that occur. NaN if all rows have one class."""
    classes = np.unique(target).tolist() if event is None else [event]
    rankings = (Ranking.of(probabilities[:, k], target == k, weight) for k in classes)
    found = [(each.auc, each.average_precision) for each in rankings if each.has_both]
    auc, precision = np.mean(found, axis=0) if found else (np.nan, np.nan)
    return float(auc), float(precision)
