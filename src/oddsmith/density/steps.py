"""A histogram's counts as a density that is level within each cell."""

import math
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.density.bins import Bins
from oddsmith.density.boxes import sum_over_parts
from oddsmith.density.distinct import at_most, drawn_by_weight
from oddsmith.density.tally import DENSE_CELLS, Tally
from oddsmith.kernels.strips import in_strips


class Steps:
    def __init__(self, bins: Bins, tally: Tally) -> None:
        self.bins, self.tally = bins, tally
        self._is_dense = math.prod(bins.sizes) <= DENSE_CELLS

    def _log_heights_at(self, cells: Indices, weight: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(weight / self.tally.total) - self.bins.log_volumes(cells)

    @cached_property
    def _log_heights(self) -> Floats:
        """Of every cell, and then of the outside."""
        logs = np.full(math.prod(self.bins.sizes) + 1, -np.inf)
        logs[self.tally.occupied] = self._log_heights_at(self.tally.cells, self.tally.weight)
        return logs

    @cached_property
    def _heights(self) -> Floats:
        return np.exp(self._log_heights)

    def _looked_up(self, by_cell: Floats, queries: Floats) -> Floats:
        return in_strips(lambda rows: by_cell.take(self.bins.places(queries[rows])), *queries.shape)

    def pdf(self, queries: Floats) -> Floats:
        return self._looked_up(self._heights, queries) if self._is_dense else np.exp(self.logpdf(queries))

    def logpdf(self, queries: Floats) -> Floats:
        if self._is_dense:
            return self._looked_up(self._log_heights, queries)
        (cells, inside), logs = self.bins.locate(queries), np.full(len(queries), -np.inf)
        logs[inside] = self._log_heights_at(cells, self.tally.weight_at(cells))
        return logs

    @cached_property
    def _ramps(self) -> list[tuple[Floats, Floats, Floats, Floats]]:
        """For the cdf of one column, and that of its mirror image: the edges, widths, shares before, and shares."""
        edges, weight, ramps = self.bins.axes[0].edges, self.tally.dense, []
        for ends, amounts in ((edges, weight), (-edges[::-1], weight[::-1])):
            before = np.append(0.0, np.cumsum(amounts))
            before /= before[-1]
            ramps.append((ends, np.diff(ends), before, np.diff(before)))
        return ramps

    def tail(self, values: Floats, upper: bool) -> Floats:
        """The share at most each value of one column, or above it."""
        edges, widths, before, shares = self._ramps[upper]

        def strip(rows: slice) -> Floats:
            some = -values[rows] if upper else values[rows]
            some = np.minimum(np.maximum(some, edges[0]), edges[-1])
            at = at_most(edges[1:-1], some)
            some -= edges.take(at)
            some /= widths.take(at)
            some *= shares.take(at)
            return np.minimum(np.add(some, before.take(at), out=some), before[1:].take(at), out=some)

        return in_strips(strip, len(values))

    def probabilities(self, lower: Floats, upper: Floats) -> Floats:
        if lower.shape[1] == 1:
            return self.tail(upper[:, 0], upper=False) - self.tail(lower[:, 0], upper=False)
        starts, widths = self._corners

        def overlap(boxes: slice, cells: slice) -> Floats:
            with np.errstate(over="ignore"):
                low, high = (
                    np.clip((ends[boxes, None] - starts[cells]) / widths[cells], 0, 1) for ends in (lower, upper)
                )
            return (high - low).prod(axis=-1)

        return np.minimum(sum_over_parts(overlap, len(lower), starts.shape, self.tally.weight) / self.tally.total, 1)

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        """Each occupied cell's lowest corner, and its sides."""
        pairs = list(zip(self.bins.axes, self.tally.cells.T, strict=True))
        return np.stack([axis.edges[at] for axis, at in pairs], 1), np.stack([axis.widths[at] for axis, at in pairs], 1)

    @cached_property
    def _running(self) -> Floats:
        return np.cumsum(self.tally.weight)

    def quantile(self, shares: Floats) -> Floats:
        (edges, widths, before, own), occupied = self._ramps[0], self.tally.occupied
        at = occupied[before[1:][occupied[:-1]].searchsorted(shares)]
        return np.minimum(edges[at] + (shares - before[at]) / np.maximum(own[at], 1e-300) * widths[at], edges[at + 1])

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        (starts, widths), cells = self._corners, drawn_by_weight(self._running, count, random)
        return starts.take(cells, 0) + widths.take(cells, 0) * random.random((count, starts.shape[1]))
