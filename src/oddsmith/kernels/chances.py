"""Passes over a matrix of class probabilities, which NumPy makes slowly because its rows are so short.

A loop may be inlined twice, so that with two classes the compiler knows its length.
"""

from typing import Any

import numpy as np
from numba import types

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.jit import kernel, reads, scalar, writes
from oddsmith.kernels.lanes import if_less, lesser

_CHANCES = reads(types.float64, 2, "A")


@scalar
def _first_unsound(chances: Floats, tolerance: float, n_classes: Any) -> int:
    for i in range(chances.shape[0]):
        total, is_sound = 0.0, True
        for k in range(n_classes):
            total += chances[i, k]
            is_sound &= chances[i, k] >= 0.0
        if not (is_sound & (abs(total - 1.0) <= tolerance)):
            return i
    return -1


@kernel((_CHANCES, types.float64))
def first_unsound(chances: Floats, tolerance: float) -> int:
    """The first row that has a negative or missing value, or is further than `tolerance` from summing to 1; or -1."""
    if chances.shape[1] == 2:
        return _first_unsound(chances, tolerance, np.int64(2))
    return _first_unsound(chances, tolerance, chances.shape[1])


@kernel((_CHANCES, reads(types.float64), writes(types.float64, 2)))
def reweigh(chances: Floats, factors: Floats, out: Floats) -> None:
    """Each class's chance times its factor, as a share of the row's total."""
    for i in range(chances.shape[0]):
        total = 0.0
        for k in range(chances.shape[1]):
            total += chances[i, k] * factors[k]
        for k in range(chances.shape[1]):
            out[i, k] = chances[i, k] * factors[k] / total


@scalar
def _choose(
    chances: Floats, costs: Floats, action: Indices, least: Floats, expected: Floats, n_actions: Any, n_classes: Any
) -> bool:
    is_sound, step = True, np.uint64(costs.shape[0] > 1)
    for i in range(chances.shape[0]):
        best, lowest = 0, np.inf
        for a in range(n_actions):
            total = 0.0
            for k in range(n_classes):
                chance, cost = chances[i, k], costs[np.uint64(i) * step, a, k]
                is_sound &= cost > -np.inf
                total += chance * if_less(0.0, chance, cost, 0.0)
            expected[i, a] = total
            best, lowest = max(best, a * (total < lowest)), lesser(total, lowest)
        action[i], least[i] = best, lowest
        is_sound &= lowest < np.inf
    return is_sound


@kernel((_CHANCES, reads(types.float64, 3, "A"), writes(types.int64), writes(types.float64), writes(types.float64, 2)))
def choose_cheapest(chances: Floats, costs: Floats, action: Indices, least: Floats, expected: Floats) -> bool:
    """`costs` has one matrix, or one a row. False if a cost is missing or -inf, or a row has no finite action."""
    _, n_actions, n_classes = costs.shape
    if n_actions == n_classes == 2:
        return _choose(chances, costs, action, least, expected, np.int64(2), np.int64(2))
    return _choose(chances, costs, action, least, expected, n_actions, n_classes)
