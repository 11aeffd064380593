"""A histogram's bins, and which of them a row falls in.

Bins are [left, right), and the last is closed. A value that is a few units of rounding below an edge counts as on
it, so that 0.3 lies in the bin that starts at 0.1 + 0.2.
"""

import math
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import NOTHING, Array, Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.schema import Features
from oddsmith.data.source import MemorySource, add_in_place
from oddsmith.density.exact import as_single
from oddsmith.density.tally import Tally, strides_of
from oddsmith.kernels.binning import COPIES, GUIDES, SCRATCH_FLOATS, STRIDE, find_bins
from oddsmith.kernels.lanes import aligned_zeros

_ROUNDING = 2 * np.finfo(float).eps
_CELLS_IN_CACHE, _CELLS_TO_COUNT_IN_PLACE = 2_000, (1 << 16, 1 << 24)


class Axis(NamedTuple):
    edges: Floats
    even: bool

    @classmethod
    def evenly(cls, low: float, high: float, count: int) -> Self:
        edges = low + (high - low) * (np.arange(count + 1) / count)
        edges[-1] = high
        return cls(edges, True)

    @property
    def size(self) -> int:
        return len(self.edges) - 1

    @property
    def widths(self) -> Floats:
        return np.full(self.size, (self.edges[-1] - self.edges[0]) / self.size) if self.even else np.diff(self.edges)

    def thresholds(self, single: bool) -> Floats:
        """The least value of each bin, and the least beyond the last."""
        widths = np.diff(self.edges)
        narrower = np.minimum(np.append(widths, np.inf), np.append(np.inf, widths))
        slack = np.minimum(_ROUNDING * np.maximum(np.abs(self.edges), 16 * narrower), narrower / 100)
        stored = (
            np.clip(as_single(self.edges), self.edges - narrower / 3, self.edges + narrower / 3)
            if single
            else self.edges
        )
        top = max(self.edges[-1] + slack[-1], stored[-1])
        return np.append(np.minimum(self.edges - slack, stored)[:-1], np.nextafter(top, np.inf))


class Counted(NamedTuple):
    tally: Tally
    outside: float  # weight

    def merged(self, other: Counted) -> Counted:
        cells, weight = (
            np.vstack([self.tally.cells, other.tally.cells]),
            np.append(self.tally.weight, other.tally.weight),
        )
        return Counted(Tally.of(cells, weight, self.tally.sizes), self.outside + other.outside)


class Bins:
    """`singles` lists the columns whose values were float32, and so were rounded further from a decimal edge."""

    def __init__(self, axes: Sequence[Axis], singles: Collection[int] = ()) -> None:
        self.axes, self.sizes = axes, [axis.size for axis in axes]
        rows, lookup = [], [NOTHING]
        for position, axis in enumerate(axes):
            even = axis.even and position not in singles
            low, high, start = float(axis.edges[0]), float(axis.edges[-1]), sum(map(len, lookup))
            scale = (axis.size if even else GUIDES) / (high - low)
            slack, searched = min(_ROUNDING * (max(-low, high) * scale + axis.size), 0.01), 0
            if not even:
                thresholds = axis.thresholds(position in singles)
                # The kernel's own arithmetic places the thresholds, so that its rounding cannot mislead it.
                guided = np.bincount(np.clip((thresholds - low) * scale, 0, GUIDES - 1).astype(np.intp), None, GUIDES)
                searched = int(guided.max())
                lookup += [np.cumsum(guided) - guided + float(start + GUIDES), thresholds, np.full(searched, np.inf)]
            rows.append([low, scale, slack, axis.size, 1.0, searched, start, start + GUIDES])
        self._table, self._lookup = np.array(rows), np.concatenate(lookup)

    def locate(self, points: Floats) -> tuple[Indices, Array]:
        """The cells of the finite points that are in one, and which points those are."""

        def fill(block: Block, out: Floats) -> None:
            found, scratch = np.empty(len(out)), aligned_zeros(SCRATCH_FLOATS)
            for at in range(len(self.axes)):
                column = slice(at, at + 1)
                find_bins(block.numbers[:, column], NOTHING, self._table[column], self._lookup, 0, found, scratch)
                out[:, at] = found

        cells = MemorySource(Features(len(points), points, [])).map(fill, len(self.axes), 2.0 * len(self.axes))
        inside = cells.min(axis=1) >= 0
        return (cells if inside.all() else cells[inside]).astype(np.int64), inside

    @cached_property
    def _strided(self) -> Floats:
        table = self._table.copy()
        table[:, STRIDE] = strides_of(self.sizes)
        return table

    def places(self, points: Floats) -> Indices:
        """Each finite point's cell in row-major order, or -1 if it is in none."""
        found = np.empty(len(points))
        find_bins(points, NOTHING, self._strided, self._lookup, 0, found, np.empty(SCRATCH_FLOATS))
        return np.maximum(found, -1, out=found).astype(np.int64)

    def counts_in_place(self, n_rows: int) -> bool:
        """Whether to give every cell a counter, which needs no sorting."""
        least, most = _CELLS_TO_COUNT_IN_PLACE
        return math.prod(self.sizes) <= min(max(least, n_rows), most)

    def count_in_place(self, features: Features, weight: Floats | None) -> Counted | None:
        """One pass over rows that have not been checked. None if one of them is not finite."""
        n_cells, table = math.prod(self.sizes), self._strided
        copies = COPIES if n_cells <= _CELLS_IN_CACHE else 1

        def add(counts: Floats | None, block: Block) -> Floats:
            counts = np.zeros((n_cells + 2) * copies) if counts is None else counts
            find_bins(block.numbers, block.weight, table, self._lookup, copies, counts, aligned_zeros(SCRATCH_FLOATS))
            return counts

        source = MemorySource(features, weight=weight)
        counts = source.fold(add, add_in_place, 1.0 * len(self.axes), 8 * n_cells * copies)
        counts = counts.reshape(-1, copies).sum(axis=1) if copies > 1 else counts
        return None if counts[1] else Counted(Tally.of_dense(counts[2:], self.sizes), float(counts[0]))

    def count(self, points: Floats, weight: Floats | None) -> Counted:
        """For finite points."""
        if self.counts_in_place(len(points)) and (
            counted := self.count_in_place(Features(len(points), points, []), weight)
        ):
            return counted
        cells, inside = self.locate(points)
        outside = np.count_nonzero(~inside) if weight is None else weight[~inside].sum()
        return Counted(Tally.of(cells, None if weight is None else weight[inside], self.sizes), float(outside))

    def log_volumes(self, cells: Indices) -> Floats:
        return np.sum([np.log(axis.widths)[column] for axis, column in zip(self.axes, cells.T, strict=True)], axis=0)
