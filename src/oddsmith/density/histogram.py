"""Histograms in any number of columns."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone

from oddsmith.arrays import Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.schema import Features
from oddsmith.density.base import Density
from oddsmith.density.bin_rules import make_bins, needs_rows, read_requests
from oddsmith.density.bins import Axis, Bins, Counted
from oddsmith.density.columns import Columns
from oddsmith.density.rows import Rows
from oddsmith.density.steps import Steps
from oddsmith.density.tally import Tally
from oddsmith.errors import InputError, LeftOutWarning, warn

if TYPE_CHECKING:
    from oddsmith.density.parted import PartedRows, Summary

MOST_DENSE_CELLS = 1 << 27


class Histogram(Density):
    """The share of rows in a bin, over the bin's volume. Only the cells that hold a row are kept.

    Parameters
    ----------
    bins : a rule, a count, edges, or one of those for each column
        The rules are "sqrt", "sturges", "scott", "fd" (Freedman-Diaconis) and "cv" (cross-validation).
    range : (low, high), or a pair for each column
        What even bins cover. None is the data's end. Rows outside are left out, with a warning.

    Attributes
    ----------
    edges_
        A list with each column's edges.
    counts_, probabilities_
        The weight and the share in every cell, with an axis a column.
    cells_, cell_counts_
        The occupied cells, as a row of bin numbers each, and their weights.
    outside_
        The weight of the rows that are in no bin.
    """

    _marginal_is_settled = True
    _bins: Bins
    _tally: Tally

    def __init__(self, bins: Any = "sqrt", range: Any = None) -> None:
        self.bins = bins
        self.range = range

    def _fit(self, columns: Columns, features: Features, weight: Floats | None) -> tuple[int, int]:
        columns.require_numbers("a histogram")
        names = columns.schema.names
        requests, (low, high) = read_requests(self.bins, columns), columns.limits(self.range, "range")
        counted, n_rows, n_missing = None, features.n_rows if weight is None else int(np.count_nonzero(weight)), 0
        if not needs_rows(requests, low, high):
            bins = make_bins(requests, low, high, None, columns)
            counted = bins.count_in_place(features, weight) if bins.counts_in_place(features.n_rows) else None
        if counted is None:
            rows = Rows.of(features, weight, names, copy=False)
            bins = make_bins(requests, low, high, rows, columns)
            counted, n_rows, n_missing = bins.count(rows.points, rows.weight), len(rows.points), rows.n_missing
        self._adopt_counted(bins, counted, n_rows, weight is not None)
        return n_rows, n_missing

    def _fit_sample(self, rows: PartedRows, summary: Summary) -> tuple[int, int]:
        """The sample only helps a rule to choose the bins. Every row is counted."""
        from oddsmith.density.parted import complete_rows

        columns, extent = rows.columns, summary.extent
        assert extent is not None
        columns.require_numbers("a histogram")
        requests, some = read_requests(self.bins, columns), Rows.of(*summary[:2], columns.schema.names, copy=False)
        some.low, some.high = extent.low, extent.high
        if not any(isinstance(request, str) and request == "cv" for request in requests):
            some.size = extent.total * rows.worth
        bins = make_bins(requests, *columns.limits(self.range, "range"), some, columns)

        def add(total: Counted | None, block: Block) -> Counted:
            own = bins.count(*complete_rows(block))
            return own if total is None else total.merged(own)

        counted = rows.source.fold(add, Counted.merged, 5.0 * columns.size)
        self._adopt_counted(bins, counted, extent.n_rows, summary.weight is not None)
        return extent[:2]

    def _adopt_counted(self, bins: Bins, counted: Counted, n_rows: int, is_weighted: bool) -> None:
        if not counted.tally.total:
            raise InputError("no row is within the range of the bins")
        if counted.outside:
            amount = f"a weight of {counted.outside:g}" if is_weighted else f"{counted.outside:,.0f} of {n_rows:,} rows"
            warn(f"left out {amount} for being outside the bins", LeftOutWarning)
        self._adopt(bins, counted.tally, counted.outside)

    def _adopt(self, bins: Bins, tally: Tally, outside: float) -> None:
        self._bins, self._tally, self._steps, self.outside_ = bins, tally, Steps(bins, tally), outside
        self.edges_ = [axis.edges.copy() for axis in bins.axes]

    @property
    def cells_(self) -> Indices:
        self._fitted()
        return self._tally.cells.copy()

    @property
    def cell_counts_(self) -> Floats:
        self._fitted()
        return self._tally.weight.copy()

    @property
    def counts_(self) -> Floats:
        self._fitted()
        if (n_cells := math.prod(self._bins.sizes)) > MOST_DENSE_CELLS:
            raise InputError(f"{n_cells:,} cells are too many to hold; use cells_ and cell_counts_")
        return self._tally.dense.reshape(self._bins.sizes).copy()

    @property
    def probabilities_(self) -> Floats:
        return self.counts_ / self._tally.total

    def _pdf(self, queries: Floats) -> Floats:
        return self._steps.pdf(queries)

    def _logpdf(self, queries: Floats) -> Floats:
        return self._steps.logpdf(queries)

    def _cdf(self, queries: Floats) -> Floats:
        return super()._cdf(queries) if queries.shape[1] > 1 else self._steps.tail(queries[:, 0], upper=False)

    def _sf(self, queries: Floats) -> Floats:
        return super()._sf(queries) if queries.shape[1] > 1 else self._steps.tail(queries[:, 0], upper=True)

    def _probabilities(self, lower: Floats, upper: Floats) -> Floats:
        return self._steps.probabilities(lower, upper)

    def _quantile(self, shares: Floats) -> Floats:
        return self._steps.quantile(shares)

    def _draw(self, count: int, random: np.random.Generator) -> Floats:
        return self._steps.draw(count, random)

    def _become_marginal(self, whole: Self, positions: list[int]) -> None:
        bins = Bins([whole._bins.axes[position] for position in positions], self._columns.singles)
        self._adopt(bins, whole._tally.keep_columns(positions), whole.outside_)

    def _settled(self) -> Self:
        return clone(self).set_params(bins=[axis.edges.copy() for axis in self._bins.axes], range=None)

    def _fit_state(self) -> dict[str, Any]:
        return {
            "edges": np.concatenate([axis.edges for axis in self._bins.axes]),
            "sizes": self._bins.sizes,
            "even": [axis.even for axis in self._bins.axes],
            "cells": self._tally.cells,
            "counts": self._tally.weight,
            "outside": self.outside_,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        sizes, cells, counts = [int(size) for size in state["sizes"]], state["cells"].astype(np.int64), state["counts"]
        parts = np.split(state["edges"], np.cumsum(np.add(sizes, 1))[:-1])
        axes = [Axis(edges, bool(even)) for edges, even in zip(parts, state["even"], strict=True)]
        # Kernels trust these.
        if [axis.size for axis in axes] != sizes or len(sizes) != self._columns.size:
            raise ValueError("the edges do not match the columns")
        read_requests(parts, self._columns)
        if cells.shape != (len(counts), len(sizes)) or ((cells < 0) | (cells >= sizes)).any() or counts.min() <= 0:
            raise ValueError("the counts do not match the bins")
        self._adopt(Bins(axes, self._columns.singles), Tally.of(cells, counts, sizes), float(state["outside"]))
