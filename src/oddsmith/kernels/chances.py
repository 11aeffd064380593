"""Passes over a matrix of class probabilities, which NumPy makes slowly because its rows are so short."""

import numpy as np
from numba import types

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.jit import kernel, reads, writes

_CHANCES = reads(types.float64, 2, "A")


@kernel((_CHANCES, types.float64))
def first_unsound(chances: Floats, tolerance: float) -> int:
    """The first row that has a negative or missing value, or is further than `tolerance` from summing to 1; or -1."""
    for i in range(chances.shape[0]):
        total, is_sound = 0.0, True
        for k in range(chances.shape[1]):
            total += chances[i, k]
            is_sound &= chances[i, k] >= 0.0
        if not (is_sound and abs(total - 1.0) <= tolerance):
            return i
    return -1


@kernel((_CHANCES, reads(types.float64), writes(types.float64, 2)))
def reweigh(chances: Floats, factors: Floats, out: Floats) -> None:
    """Each class's chance times its factor, as a share of the row's total."""
    for i in range(chances.shape[0]):
        total = 0.0
        for k in range(chances.shape[1]):
            total += chances[i, k] * factors[k]
        for k in range(chances.shape[1]):
            out[i, k] = chances[i, k] * factors[k] / total


@kernel((_CHANCES, reads(types.float64, 3, "A"), writes(types.int64), writes(types.float64), writes(types.float64, 2)))
def choose_cheapest(chances: Floats, costs: Floats, action: Indices, least: Floats, expected: Floats) -> bool:
    """`costs` has one matrix, or one a row. False if a cost is missing or -inf, or a row has no finite action."""
    is_sound, step = True, int(costs.shape[0] > 1)
    for i in range(chances.shape[0]):
        best, lowest = 0, np.inf
        for a in range(costs.shape[1]):
            total = 0.0
            for k in range(costs.shape[2]):
                cost = costs[np.uint64(i * step), a, k]
                is_sound &= cost > -np.inf
                total += chances[i, k] * (cost if chances[i, k] > 0.0 else 0.0)
            expected[i, a] = total
            best, lowest = (a if total < lowest else best), (total if total < lowest else lowest)
        action[i], least[i] = best, lowest
        is_sound &= lowest < np.inf
    return is_sound
