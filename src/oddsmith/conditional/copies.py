"""Equal rows: are they separate cases that tie by chance, or one case that was weighted or repeated?

It matters when a row is held out. Copies of one case that stayed in would vouch for it, and bandwidths would collapse.
Separate cases that left together would hide all that their cells say.
"""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices

_LIKELY = 0.25  # chance ties that a row could expect
_CROWD = 100  # times a typical row's count, which no mere weight explains
_ENOUGH_TO_TELL = 10
_COARSE, _HANDFUL, _FEW = 32, 6, 100  # values of a column; distinct rows; distinct rows


class Merged(NamedTuple):
    """The distinct rows' cells, targets and weights, and how much of each weight one case has."""

    columns: Floats
    y: Floats
    weight: Floats
    own: Floats

    @classmethod
    def of(cls, columns: Floats, is_label: Array, y: Floats, weight: Floats, counted: bool, step: float) -> Self:
        """Rows with equal cells must be together. `step` is what the target is rounded to."""
        starts, squares = np.arange(len(y)) == 0, weight if counted else weight**2
        for column in columns:
            starts[1:] |= (column[1:] != column[:-1]) & ((column[1:] == column[1:]) | (column[:-1] == column[:-1]))
        group = np.cumsum(starts) - 1
        if not starts.all():
            within = np.lexsort((y, group))
            y = y[within]
            rows = np.flatnonzero(starts | (y != np.roll(y, 1)))
            weight, squares = (np.add.reduceat(each[within], rows) for each in (weight, squares))
            columns, y, group = columns.take(rows, 1), y[rows], group[rows]
        if (weight == 1).all() if counted else starts.all():
            return cls(columns, y, weight, weight)
        _, value, sharers = np.unique(y, return_inverse=True, return_counts=True)
        by_chance = _tie_by_chance(group, y, sharers[value], step) | _is_a_tally(columns, is_label, group, sharers)
        own = _own_counts(weight, by_chance) if counted else np.where(by_chance, squares / weight, weight)
        return cls(columns, y, weight, own)


def _tie_by_chance(group: Indices, y: Floats, sharers: Indices, step: float) -> Array:
    """It goes by distinct rows alone: how often they share a value, or have equal cells and lie one step apart."""
    others = np.bincount(group)[group] - 1
    adjacent = np.count_nonzero((group[1:] == group[:-1]) & (np.diff(y) < 1.5 * step))
    return others * np.maximum((sharers - 1) / len(y), adjacent / max(int(others.sum()), 1)) >= _LIKELY


def _is_a_tally(columns: Floats, is_label: Array, group: Indices, sharers: Indices) -> bool:
    """Whether the rows fill a coarse grid whose cells all but settle the target, as in a price list."""
    n_rows, n_groups, n_cells = len(group), group[-1] + 1, 1.0
    if n_rows <= _HANDFUL:
        return True
    for column, labelled in zip(columns, is_label, strict=True):
        n_cells *= (n_values := len(np.unique(column)))
        if n_cells > 2 * n_groups or (n_values > _COARSE and not labelled):
            return False
    is_small = n_rows <= min(_FEW, 2.5 * n_groups)
    is_settled = n_rows <= 1.1 * n_groups and sharers.max() < 0.8 * n_rows
    return bool((is_label.all() or len(sharers) <= 0.7 * n_rows) and (is_small or is_settled))


def _own_counts(counts: Floats, by_chance: Array) -> Floats:
    """Rows that do not tie by chance show how much one case weighs."""
    single = counts[~by_chance]
    are_telling = len(single) >= max(_ENOUGH_TO_TELL, len(counts) / 10) or not by_chance.any()
    typical = np.median(single) if are_telling else 1.0
    return np.where(by_chance | (counts > _CROWD * typical), np.minimum(counts, typical), counts)
