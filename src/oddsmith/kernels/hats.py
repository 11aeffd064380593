"""Least squares on a sum of piecewise-linear curves, one for each column.

A cell is a `place`: its whole part is the position of a height, and its fraction is the share of the next height.
"""

import numpy as np
from numba import types

from oddsmith.arrays import Floats
from oddsmith.kernels.jit import kernel, scalar, writes
from oddsmith.kernels.lanes import peek
from oddsmith.kernels.tree import POINTS, VECTOR

_MATRIX = writes(types.float64, 2)


@scalar
def _split(place: float) -> tuple[int, float]:
    return int(place), place - int(place)


@kernel((VECTOR, VECTOR, types.float64, writes(types.float64)))
def locate(values: Floats, knots: Floats, first: float, out: Floats) -> None:
    """Places among knots whose first height is at `first`. Beyond them a curve is level; a gap has the next height."""
    for i in range(values.size):
        value, at = values[i], 0
        for k in range(1, knots.size - 1):
            at += int(peek(knots, k) <= value)
        share = (value - peek(knots, at)) / (peek(knots, at + 1) - peek(knots, at))
        out[i] = first + (at + min(max(share, 0.0), 1.0) if value == value else knots.size)


@kernel((POINTS, VECTOR, _MATRIX))
def add_gram(places: Floats, weight: Floats, gram: Floats) -> None:
    """Add the products of each column with the later ones, and half of those with itself. `places` is by column."""
    for a in range(len(places)):
        for b in range(a, len(places)):
            half = 0.5 if a == b else 1.0
            for i in range(weight.size):
                (j, of_j), (k, of_k) = _split(places[a, i]), _split(places[b, i])
                upper = half * weight[i] * of_j
                for row, part in ((np.uint64(j), half * weight[i] - upper), (np.uint64(j + 1), upper)):
                    gram[row, np.uint64(k)] += part - part * of_k
                    gram[row, np.uint64(k + 1)] += part * of_k


@kernel((POINTS, VECTOR, writes(types.float64)))
def add_products(places: Floats, values: Floats, totals: Floats) -> None:
    for column in places:
        for i in range(values.size):
            j, share = _split(column[i])
            totals[np.uint64(j)] += values[i] - values[i] * share
            totals[np.uint64(j + 1)] += values[i] * share


@kernel((POINTS, VECTOR, writes(types.float64)))
def add_heights(places: Floats, heights: Floats, out: Floats) -> None:
    for column in places:
        for i in range(out.size):
            j, share = _split(column[i])
            out[i] += peek(heights, j) + share * (peek(heights, j + 1) - peek(heights, j))


@kernel((POINTS, POINTS, writes(types.float64)))
def add_variances(places: Floats, covariance: Floats, out: Floats) -> None:
    """Of each row's sum of heights."""
    size = len(covariance)
    for a in range(len(places)):
        for b in range(a, len(places)):
            times = 1.0 if a == b else 2.0
            for i in range(out.size):
                (j, of_j), (k, of_k) = _split(places[a, i]), _split(places[b, i])
                at, below = j * size + k, (j + 1) * size + k
                lower = peek(covariance, at) + of_k * (peek(covariance, at + 1) - peek(covariance, at))
                upper = peek(covariance, below) + of_k * (peek(covariance, below + 1) - peek(covariance, below))
                out[i] += times * (lower + of_j * (upper - lower))
