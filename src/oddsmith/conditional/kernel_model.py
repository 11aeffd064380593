"""p(y | x) from a Gaussian KDE of the rows: each neighbour's value counts by its kernel weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Array, Codes, Floats, Indices
from oddsmith.conditional.axes import GAP, Axes
from oddsmith.conditional.batch import Mixtures
from oddsmith.conditional.curves import Curves
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.leaning import Leaning
from oddsmith.conditional.neighbours import Neighbours
from oddsmith.conditional.trend import Trend
from oddsmith.density.tree import spatial_order
from oddsmith.kernels.lanes import WIDTH, in_whole_lanes

SHARPEST = 1e100  # precision


@dataclass(eq=False)
class KernelModel:
    """Bins are curves and then point masses. `prior` is weight that every query has; without any, sums are exact."""

    rows: Examples
    axes: Axes
    precisions: Floats
    row_bins: Codes
    prior: Floats
    curves: Curves
    major: Array  # for each column, whether a query that lacks it needs another model
    trend: Trend | None
    leaning: Leaning | None = None

    @cached_property
    def _neighbours(self) -> Neighbours:
        rows, exact = self.rows if self.leaning is None else self.leaning.beside(self.rows), not self.prior.any()
        points = self.axes.coordinates(rows.columns)
        return Neighbours(points, rows.weight, self.row_bins, self.precisions, self.axes.caps, exact)

    @cached_property
    def _overall(self) -> Floats:
        totals = np.bincount(self.row_bins, self.rows.weight, len(self.prior)) + self.prior
        return totals / totals.sum()

    @property
    def trend_columns(self) -> list[int]:
        return [at for part in (self.trend, self.leaning) if part is not None for at in part.used]

    @property
    def used_columns(self) -> list[int]:
        return [*self.trend_columns, *self.axes.columns[self.axes.columns < len(self.major)]]

    def bandwidths(self) -> Floats:
        """Of each column, and then the target's at a typical row."""
        widths, own = np.full(len(self.major) + 1, np.inf), self.axes.kinds != GAP
        widths[self.axes.columns[own]] = (self.axes.scales / np.sqrt(2 * self.precisions))[own]
        some = self.rows.columns[:, :: 1 + len(self.rows) // 10_000]
        spread = 1.0 if self.trend is None else np.median(self.trend.at(some)[1])
        of_rows = self.curves.widths[self.row_bins[self.row_bins < len(self.curves.widths)]]
        widths[-1] = spread * np.median(of_rows) if of_rows.size else 0.0
        return widths

    @property
    def row_size(self) -> int:
        """How many numbers a query's distribution takes."""
        return len(self.prior)

    @property
    def row_cost(self) -> float:
        """Rough nanoseconds for a query."""
        return (self._neighbours.visits if self.precisions.size else 0) + 2.0 * len(self.prior)

    def _coordinates(self, queries: Floats, unknown: Array) -> Floats:
        return self.axes.coordinates(
            *((queries, unknown) if self.leaning is None else self.leaning.at(queries, unknown))
        )

    def neighbourly_order(self, queries: Floats) -> Indices:
        """One in which a query finds in the cache much of what it needs. It changes no answer."""
        if not self.precisions.size:
            return np.arange(queries.shape[1])
        points = self._coordinates(queries, np.zeros(queries.shape, bool))
        return spatial_order(points, np.sqrt(self.precisions), WIDTH, np.sqrt(self.axes.caps))[0]

    def mixtures(self, queries: Floats, unknown: Array) -> Mixtures:
        n_rows = queries.shape[1]
        if self.precisions.size:
            shares = self._neighbours.shares(self._coordinates(queries, unknown), self.precisions, self.prior)
        else:
            shares = np.tile(self._overall, (n_rows, 1))
        carried = (np.zeros(n_rows), np.ones(n_rows)) if self.trend is None else self.trend.at(queries, unknown)
        return self.curves.mixtures(shares, *carried, self.trend)

    def to_state(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in ("precisions", "row_bins", "prior", "major")}
        state |= {"axes": self.axes.as_table(), "curves": self.curves._asdict()}
        return state | {
            "trend": self.trend and self.trend.to_state(),
            "leaning": self.leaning and self.leaning.to_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], rows: Examples, n_masses: int) -> Self:
        axes, curves = Axes.from_table(state["axes"]), Curves(**state["curves"])
        precisions, prior, major = state["precisions"], state["prior"], state["major"] > 0
        row_bins = np.clip(state["row_bins"], 0, 2**32 - 1).astype(np.uint32)
        trend = None if state["trend"] is None else Trend.from_state(state["trend"], rows.n_levels)
        leaning = None if state["leaning"] is None else Leaning.from_state(state["leaning"], rows.n_levels, len(rows))
        # Kernels trust these.
        count = in_whole_lanes(curves.centres.size)
        shapes = [part.shape for part in (*curves[:3], prior, row_bins, precisions, major)]
        sizes = count, count, count, count + n_masses, len(rows), len(axes.columns), len(rows.columns)
        if shapes != [(size,) for size in sizes] or row_bins.max() >= len(prior) or prior.min() < 0:
            raise ValueError("the bins do not match the rows")
        positive = np.concatenate([curves.widths, precisions, axes.scales, [float(curves.reach)]])
        columns = range(len(major) + (leaning is not None))
        if positive.min() <= 0 or (precisions > SHARPEST).any() or not np.isin(axes.columns, columns).all():
            raise ValueError("a bandwidth is impossible")
        return cls(rows, axes, precisions, row_bins, prior, curves, major, trend, leaning)
