"""The weight of the points that are at most each query in every one of two or three columns."""

import numpy as np
from numba import types

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.jit import kernel, reads, scalar, writes

_FLOATS = writes(types.float64)


@scalar
def _add(partial_sums: Floats, rank: int, weight: float) -> None:
    while rank < partial_sums.size:
        partial_sums[np.uint64(rank)] += weight
        rank += rank & -rank


@scalar
def _up_to(partial_sums: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += partial_sums[np.uint64(rank)]
        rank &= rank - 1
    return total


@scalar
def _clear(partial_sums: Floats, rank: int) -> None:
    while rank < partial_sums.size and partial_sums[np.uint64(rank)] != 0.0:
        partial_sums[np.uint64(rank)] = 0.0
        rank += rank & -rank


@kernel((reads(types.int64), reads(types.float64), _FLOATS, _FLOATS))
def sweep(ranks: Indices, weight: Floats, partial_sums: Floats, out: Floats) -> None:
    """Take points and queries in the order of one column, keeping a Fenwick tree over the `ranks` of another.

    A query has no weight, and follows the points that it equals. Points' ranks start at 1.
    """
    for i in range(ranks.size):
        if weight[i] > 0.0:
            _add(partial_sums, ranks[i], weight[i])
        else:
            out[i] += _up_to(partial_sums, ranks[i])


@kernel((writes(types.int64, 2), reads(types.float64), types.intp, _FLOATS, _FLOATS, writes(types.int64, 2)))
def sweep_halves(
    events: Indices, weight: Floats, half: int, partial_sums: Floats, out: Floats, merged: Indices
) -> None:
    """One level of a merge sort that adds a third column: each run's first half counts towards its second.

    An event is its rank in the column to merge by, its rank in the tree's column, and its row of `weight` and `out`.
    """
    for start in range(0, events.shape[0], 2 * half):
        middle, stop = min(start + half, events.shape[0]), min(start + 2 * half, events.shape[0])
        early, late = start, middle
        for to in range(start, stop):
            if late == stop or (early < middle and events[early, 0] <= events[late, 0]):
                source, early = early, early + 1
                if late < stop and weight[events[source, 2]] > 0.0:
                    _add(partial_sums, events[source, 1], weight[events[source, 2]])
            else:
                source, late = late, late + 1
                if weight[events[source, 2]] == 0.0:
                    out[events[source, 2]] += _up_to(partial_sums, events[source, 1])
            merged[to, 0], merged[to, 1], merged[to, 2] = events[source, 0], events[source, 1], events[source, 2]
        for i in range(start, middle):
            if events[i, 1] > 0:
                _clear(partial_sums, events[i, 1])
