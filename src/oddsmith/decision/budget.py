"""Which rows to act on when only so many can be."""

from collections.abc import Iterable

import numpy as np

from oddsmith.arrays import NOTHING, Array, Floats, how_many


class Cutoff:
    """Where a budget runs out among the savings of the rows that want an action, which may come in parts.

    Call it on each part in the same order. A tie goes to the earlier row.
    """

    def __init__(self, savings: Iterable[Floats], budget: int) -> None:
        best, count = NOTHING, 0
        for part in savings:
            best, count = np.append(best, part), count + len(part)
            if len(best) > 2 * budget:
                best = _greatest(best, budget)
        self._is_reached, self._bar, self._n_ties = count > budget, np.inf, 0
        if self._is_reached and budget:
            self._bar = (best := _greatest(best, budget)).min()
            self._n_ties = how_many(best == self._bar)

    def __call__(self, savings: Floats, wanted: Array) -> Array:
        """A mask of the rows that get their action."""
        if not self._is_reached:
            return wanted
        chosen, ties = wanted & (savings > self._bar), np.flatnonzero(wanted & (savings == self._bar))[: self._n_ties]
        chosen[ties], self._n_ties = True, self._n_ties - len(ties)
        return chosen


def _greatest(values: Floats, count: int) -> Floats:
    return np.partition(values, -count)[-count:] if count else NOTHING


def greatest(savings: Floats, wanted: Array, budget: int) -> Array:
    """A mask of at most `budget` of the `wanted` rows, by their savings."""
    return Cutoff([savings[wanted]], budget)(savings, wanted)
