"""Equal rows: are they separate cases that tie by chance, or one case that was weighted or repeated?

It matters when a row is held out. Copies of one case that stayed in would vouch for it, and bandwidths would collapse.
"""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices

_LIKELY = 0.25  # chance ties that a row could expect
_CROWD = 20  # times a typical row's count, which no mere weight explains
_ENOUGH_TO_TELL = 10


class Merged(NamedTuple):
    """The distinct rows' positions, targets and weights, and how much of each weight one case has."""

    rows: Indices
    y: Floats
    weight: Floats
    own: Floats

    @classmethod
    def of(cls, starts: Array, y: Floats, weight: Floats, counted: bool, step: float, all_labels: bool) -> Self:
        """`starts` marks the rows whose cells differ from the last row's. `step` is what the target is rounded to."""
        if starts.all():
            return cls(np.arange(len(y)), y, weight, _own_counts(weight, np.zeros(len(y), bool)) if counted else weight)
        group = np.cumsum(starts) - 1
        within = np.lexsort((y, group))
        y, weight = y[within], weight[within]
        rows = np.flatnonzero(starts | (y != np.roll(y, 1)))
        y, group, totals = y[rows], group[rows], np.add.reduceat(weight, rows)
        # Where labels alone settle the target, nothing but its copies can speak for a row.
        by_chance = _tie_by_chance(group, y, step) | (all_labels and group[-1] == len(rows) - 1)
        if counted:
            return cls(rows, y, totals, _own_counts(totals, by_chance))
        return cls(rows, y, totals, np.where(by_chance, np.add.reduceat(weight**2, rows) / totals, totals))


def _tie_by_chance(group: Indices, y: Floats, step: float) -> Array:
    """It goes by distinct rows alone: how often they share a value, or have equal cells and lie one step apart."""
    others, (_, value, sharers) = np.bincount(group)[group] - 1, np.unique(y, return_inverse=True, return_counts=True)
    adjacent = np.count_nonzero((group[1:] == group[:-1]) & (np.diff(y) < 1.5 * step))
    return others * np.maximum((sharers[value] - 1) / len(y), adjacent / max(others.sum(), 1)) >= _LIKELY


def _own_counts(counts: Floats, by_chance: Array) -> Floats:
    """Rows that do not tie by chance show how much one case weighs."""
    single = counts[~by_chance]
    are_telling = len(single) >= max(_ENOUGH_TO_TELL, len(counts) / 10) or not by_chance.any()
    typical = np.median(single) if are_telling else 1.0
    return np.where(by_chance | (counts > _CROWD * typical), np.minimum(counts, typical), counts)
