"""The weight in each occupied cell of a table that may have more cells than any number can count."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices

DENSE_CELLS = 1 << 20


def strides_of(sizes: Sequence[int]) -> list[int]:
    return [math.prod(sizes[column + 1 :]) for column in range(len(sizes))]


def _keys(cells: Indices, sizes: Sequence[int]) -> Array:
    """Values that sort as the rows do."""
    if math.prod(sizes) < 2**63:
        return cells.dot(strides_of(sizes))
    return np.ascontiguousarray(cells, ">u4").view(f"V{4 * len(sizes)}")[:, 0]


class Tally:
    """`cells` has a row of positions for each occupied cell, in row-major order."""

    def __init__(self, cells: Indices, weight: Floats, sizes: Sequence[int]) -> None:
        self.cells, self.weight, self.sizes = cells, weight, sizes
        self.total = float(weight.sum())

    @classmethod
    def of(cls, cells: Indices, weight: Floats | None, sizes: Sequence[int]) -> Self:
        distinct, inverse = np.unique(_keys(cells, sizes), return_inverse=True)
        rows = np.empty(len(distinct), np.intp)
        rows[inverse] = np.arange(len(cells))
        return cls(cells[rows], np.bincount(inverse, weight, len(rows)).astype(np.float64), sizes)

    @classmethod
    def of_dense(cls, weight: Floats, sizes: Sequence[int]) -> Self:
        occupied = np.flatnonzero(weight)
        return cls(occupied[:, None] // strides_of(sizes) % sizes, weight[occupied], sizes)

    @cached_property
    def occupied(self) -> Array:
        """Each occupied cell's place in row-major order, or a key that sorts as that does."""
        return _keys(self.cells, self.sizes)

    @cached_property
    def dense(self) -> Floats:
        """Every cell's weight, as a vector."""
        weight = np.zeros(math.prod(self.sizes))
        weight[self.occupied] = self.weight
        return weight

    def weight_at(self, cells: Indices) -> Floats:
        keys = _keys(cells, self.sizes)
        if math.prod(self.sizes) <= DENSE_CELLS:
            return self.dense[keys]
        at = np.minimum(np.searchsorted(self.occupied, keys), len(self.cells) - 1)
        return np.where(self.occupied[at] == keys, self.weight[at], 0.0)

    def keep_columns(self, positions: list[int]) -> Tally:
        return Tally.of(self.cells[:, positions], self.weight, [self.sizes[position] for position in positions])
