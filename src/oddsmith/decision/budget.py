"""Which rows to act on when only so many can be."""

import numpy as np

from oddsmith.arrays import Array, Floats, how_many


def greatest(savings: Floats, wanted: Array, budget: int) -> Array:
    """A mask of at most `budget` of the `wanted` rows, by their savings. A tie goes to the earlier row."""
    if how_many(wanted) <= budget:
        return wanted
    if not budget:
        return np.zeros_like(wanted)
    bar = np.partition(savings[wanted], -budget)[-budget]
    chosen = wanted & (savings > bar)
    chosen[np.flatnonzero(wanted & (savings == bar))[: budget - how_many(chosen)]] = True
    return chosen
