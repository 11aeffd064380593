"""A column's distinct values in order, with their weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.columns import count_at_most
from oddsmith.kernels.strips import in_strips, over_rows

_CELLS_A_SEARCH = 4  # What one is worth, in sharing out the work.
_QUARTILES, NORMAL_QUARTILES_APART = (0.25, 0.75), 1.349


def at_most(ordered: Floats, values: Floats) -> Indices:
    """`searchsorted(side="right")`, several times quicker on many values in no order."""
    values, out = np.ascontiguousarray(values), np.zeros(len(values), np.int64)
    over_rows(lambda part: count_at_most(ordered, values[part], out[part]), len(values), _CELLS_A_SEARCH)
    return out


def drawn_by_weight(running: Floats, count: int, random: np.random.Generator) -> Indices:
    """Random positions, given the running total of their weights."""
    return at_most(running[:-1], random.random(count) * running[-1])


def under(ordered: Floats, values: Floats) -> Indices:
    return at_most(ordered, np.nextafter(values, -np.inf))


def distinct_rows(points: Floats, weight: Floats | None) -> tuple[Floats, Floats]:
    """The distinct rows in order, and the weight of each."""
    order = np.lexsort(points.T[::-1])
    ordered = points[order]
    starts = np.append(0, np.flatnonzero((ordered[1:] != ordered[:-1]).any(axis=1)) + 1)
    return ordered[starts], np.add.reduceat(np.ones(len(order)) if weight is None else weight[order], starts)


class Distinct:
    def __init__(self, values: Floats, weight: Floats) -> None:
        self.values, self.weight = values, weight

    @classmethod
    def of(cls, column: Floats, weight: Floats | None) -> Self:
        if weight is None:
            ordered = np.sort(column)
        else:
            order = np.argsort(column)
            ordered, weight = column[order], weight[order]
        differs = ordered[1:] != ordered[:-1]
        if differs.all():
            return cls(ordered, np.ones(len(ordered)) if weight is None else weight)
        starts = np.append(0, np.flatnonzero(differs) + 1)
        sums = np.diff(starts, append=float(len(ordered))) if weight is None else np.add.reduceat(weight, starts)
        return cls(ordered[starts], sums)

    @cached_property
    def before(self) -> Floats:
        """The weight before each value, and then the total."""
        return np.append(0.0, np.cumsum(self.weight))

    @cached_property
    def onwards(self) -> Floats:
        """The weight from each value on, and then zero. Summed from the top, to keep a light tail's digits."""
        return np.append(np.cumsum(self.weight[::-1])[::-1], 0.0)

    def tail(self, values: Floats, upper: bool) -> Floats:
        """The share of the weight at most each value, or above it."""
        weights, total = (self.onwards, self.onwards[0]) if upper else (self.before, self.before[-1])
        return in_strips(lambda rows: weights.take(at_most(self.values, values[rows])) / total, len(values))

    def weight_between(self, start: Indices, stop: Indices) -> Floats:
        from_below, from_above = self.before[stop], self.onwards[start]
        return np.where(from_below < from_above, from_below - self.before[start], from_above - self.onwards[stop])

    def interpolated(self, shares: Sequence[float], size: float) -> Floats:
        """Quantiles between ranks, as in NumPy and R, as if there were `size` rows."""
        ranks, rest = np.divmod(np.multiply(shares, size - 1), 1)
        neighbours = (ranks + np.array([[0.5], [1.5]])) * (self.before[-1] / size)
        below, above = self.values[np.minimum(np.searchsorted(self.before, neighbours), len(self.values)) - 1]
        return below + rest * (above - below)

    def quartile_scale(self, size: float) -> float:
        """The standard deviation that the quartiles imply. If they are tied, the distinct values' quartiles do."""
        apart = np.ptp(self.interpolated(_QUARTILES, size)) or np.ptp(np.quantile(self.values, _QUARTILES))
        return float(apart) / NORMAL_QUARTILES_APART
