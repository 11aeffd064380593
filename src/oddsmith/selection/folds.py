"""Which rows a model learns from, and which it is judged on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, Indices, how_many
from oddsmith.errors import InputError, counted
from oddsmith.selection.copies import Cases


class Part(NamedTuple):
    rows: Indices
    weight: Floats | None

    @classmethod
    def of(cls, weight: Floats) -> Part:
        """The rows that have weight."""
        rows = np.flatnonzero(weight)
        return cls(rows, None if (weight[rows] == 1).all() else weight[rows])

    @property
    def weights(self) -> Floats:
        return np.ones(len(self.rows)) if self.weight is None else self.weight


class Fold(NamedTuple):
    train: Part
    test: Part


def dealt(cases: Cases, target: Array, weight: Floats, n_folds: int, random: np.random.Generator) -> Iterator[Floats]:
    """How much of each row's weight is in each fold, when each class's cases are dealt out in a random order."""
    order = random.permutation(len(weight))
    order = order[np.argsort(target[order].astype(np.uint16), kind="stable")]
    ends, counts = np.cumsum(np.append(0, cases.counts[order])), np.maximum(cases.counts, 1)[cases.first]
    for fold in range(n_folds):
        held = np.empty(len(weight))
        held[order] = np.diff(np.ceil((ends - fold) / n_folds))
        yield held[cases.first] * (weight / counts)


def _numbered(fold_of: Array, weight: Floats, n_folds: int) -> list[Fold]:
    return [Fold(Part.of(weight * (fold_of != fold)), Part.of(weight * (fold_of == fold))) for fold in range(n_folds)]


def _require(count: float, noun: str, needed: int, n_folds: int) -> None:
    if count < needed:
        raise InputError(f"{n_folds} folds need at least {counted(needed, noun)}, and there are only {count:,.0f}")


def stratified(cases: Cases, target: Array, weight: Floats, n_folds: int, seed: int) -> list[Fold]:
    """scikit-learn's shuffled folds, wherever each row is one case. A number's `target` is all one class."""
    from sklearn.model_selection import KFold, StratifiedKFold  # It is slow to import, and a blend has no need of it.

    _require(cases.counts.sum(), "row", n_folds, n_folds)
    rows = np.flatnonzero(weight)
    sizes = np.bincount(target[rows])
    if (cases.counts[rows] != 1).any() or sizes.min() < n_folds:
        held = dealt(cases, target, weight, n_folds, np.random.default_rng(seed))
        return [Fold(Part.of(weight - part), Part.of(part)) for part in held]
    fold_of, kind = np.zeros(len(weight), int), StratifiedKFold if len(sizes) > 1 else KFold
    for fold, (_, test) in enumerate(kind(n_folds, shuffle=True, random_state=seed).split(rows, target[rows])):
        fold_of[rows[test]] = fold
    return _numbered(fold_of, weight, n_folds)


def by_group(group_of: Array, target: Array, weight: Floats, n_folds: int, seed: int) -> list[Fold]:
    """No group is divided. Groups are dealt to and fro, by their rarest class and then by size, to even both out."""
    sizes = np.bincount(group_of, weight)
    _require(how_many(sizes), "group", n_folds, n_folds)
    rarest = np.full(len(sizes), np.inf)
    np.minimum.at(rarest, group_of[weight > 0], np.bincount(target, weight)[target[weight > 0]])
    order = np.lexsort([np.random.default_rng(seed).random(len(sizes)), -sizes, rarest])
    turn = np.argsort(order) % (2 * n_folds)
    return _numbered(np.minimum(turn, 2 * n_folds - 1 - turn)[group_of], weight, n_folds)


def by_time(times: Floats, weight: Floats, n_folds: int) -> list[Fold]:
    """One period more than there are folds. Each is judged by all before it, and no moment is divided."""
    moments, places = np.unique(times[weight > 0], return_inverse=True)
    _require(len(moments), "different time", n_folds + 1, n_folds)
    before, starts = np.cumsum(np.append(0, np.bincount(places, weight[weight > 0]))), [0]
    for remaining in range(n_folds, 0, -1):
        ideal = before[starts[-1]] + (before[-1] - before[starts[-1]]) / (remaining + 1)
        starts.append(int(np.clip(np.abs(before - ideal).argmin(), starts[-1] + 1, len(moments) - remaining)))
    period = np.searchsorted(moments[starts[1:]], times, "right")
    return [Fold(Part.of(weight * (period <= k)), Part.of(weight * (period == k + 1))) for k in range(n_folds)]
