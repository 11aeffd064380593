"""Landmarks among a column's distinct values."""

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.density.distinct import Distinct

_FENCE = 10.0  # times the range of the middle 98%


def median(column: Distinct) -> float:
    """One of the values."""
    return column.values[np.searchsorted(column.before, column.before[-1] / 2) - 1]


def fences(column: Distinct) -> tuple[float, float]:
    """The range of the values, without any that lie absurdly far from the rest."""
    values = column.values
    first, last = np.searchsorted(column.before, np.array([0.01, 0.99]) * column.before[-1]) - 1
    low, high = values[np.clip([first, last], 1, len(values) - 2)] if len(values) > 4 else values[[0, -1]]
    if low == high:
        return values[0], values[-1]
    first, stop = np.searchsorted(values, [low - _FENCE * (high - low), high + _FENCE * (high - low)])
    return values[first], values[stop - 1]


def spread_marks(column: Distinct, count: int) -> tuple[Indices, Floats]:
    """The positions and ranks of up to `count` values, closer in rank in the sparse tails."""
    even, n_values = np.linspace(0, 1, count), len(column.values)
    # Half by weight and half by position, so that one repeated value does not take every mark.
    ranks = (column.before[1:] / column.before[-1] + np.linspace(0, 1, n_values)) / 2
    at = np.unique(np.minimum(np.searchsorted(ranks, (even + np.sin(even * np.pi / 2) ** 2) / 2 - 1e-9), n_values - 1))
    return at, ranks[at]
