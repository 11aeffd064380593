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
from oddsmith.conditional.neighbours import Neighbours
from oddsmith.conditional.trend import Trend
from oddsmith.density.tree import spatial_order
from oddsmith.kernels.lanes import in_whole_lanes


@dataclass(eq=False)
class KernelModel:
    """Bins are curves and then point masses. `prior` is weight that every query has; without any, sums are exact."""

    rows: Examples
    axes: Axes
    precisions: Floats
    row_bins: Codes
    prior: Floats
    curves: Curves
    trend: Trend | None

    @cached_property
    def _neighbours(self) -> Neighbours:
        points = self.axes.coordinates(self.rows.columns)
        return Neighbours(
            points, self.rows.weight, self.row_bins, self.precisions, self.axes.caps, not self.prior.any()
        )

    @cached_property
    def _overall(self) -> Floats:
        totals = np.bincount(self.row_bins, self.rows.weight, len(self.prior)) + self.prior
        return totals / totals.sum()

    @property
    def major(self) -> Array:
        return np.zeros(len(self.rows.columns), bool) if self.trend is None else self.trend.major

    @property
    def trend_columns(self) -> list[int]:
        return [] if self.trend is None else self.trend.used

    @property
    def used_columns(self) -> list[int]:
        return [*self.trend_columns, *self.axes.columns]

    def bandwidths(self) -> Floats:
        """Of each column, and then the target's at a typical row."""
        widths, own = np.full(len(self.rows.columns) + 1, np.inf), self.axes.kinds != GAP
        widths[self.axes.columns[own]] = (self.axes.scales / np.sqrt(2 * self.precisions))[own]
        some = slice(None, None, 1 + len(self.rows) // 10_000)
        spread = 1.0 if self.trend is None else np.median(self.trend.at(self.rows.columns[:, some])[1])
        of_rows = self.curves.widths[self.row_bins[self.row_bins < len(self.curves.widths)]]
        widths[-1] = spread * np.median(of_rows) if of_rows.size else 0.0
        return widths

    @property
    def row_size(self) -> int:
        return len(self.prior)

    @property
    def row_cost(self) -> float:
        return (self._neighbours.visits if self.precisions.size else 0) + 2.0 * len(self.prior)

    def neighbourly_order(self, queries: Floats) -> Indices:
        """One in which a query finds in the cache much of what it needs. It changes no answer."""
        if not self.precisions.size:
            return np.arange(queries.shape[1])
        return spatial_order(self.axes.coordinates(queries), np.sqrt(self.precisions), 8, np.sqrt(self.axes.caps))[0]

    def mixtures(self, queries: Floats, unknown: Array) -> Mixtures:
        n_rows = queries.shape[1]
        if self.precisions.size:
            shares = self._neighbours.shares(self.axes.coordinates(queries, unknown), self.precisions, self.prior)
        else:
            shares = np.tile(self._overall, (n_rows, 1))
        carried = (np.zeros(n_rows), np.ones(n_rows)) if self.trend is None else self.trend.at(queries, unknown)
        return self.curves.mixtures(shares, *carried)

    def to_state(self) -> dict[str, Any]:
        parts = {
            "axes": self.axes.as_table(),
            "curves": self.curves._asdict(),
            "trend": self.trend and self.trend.to_state(),
        }
        return parts | {"precisions": self.precisions, "row_bins": self.row_bins, "prior": self.prior}

    @classmethod
    def from_state(cls, state: dict[str, Any], rows: Examples, n_masses: int) -> Self:
        axes, curves, precisions, prior = (
            Axes.from_table(state["axes"]),
            Curves(**state["curves"]),
            state["precisions"],
            state["prior"],
        )
        row_bins, count = (
            np.clip(state["row_bins"], 0, 2**32 - 1).astype(np.uint32),
            in_whole_lanes(curves.centres.size),
        )
        # Kernels trust these.
        shapes = [part.shape for part in (*curves[:3], prior, row_bins, precisions)]
        sizes = count, count, count, count + n_masses, len(rows), len(axes.columns)
        if shapes != [(size,) for size in sizes] or row_bins.max() >= len(prior) or prior.min() < 0:
            raise ValueError("the bins do not match the rows")
        positive = np.concatenate([curves.widths, precisions, axes.scales, [float(curves.reach)]])
        if (
            positive.min() <= 0
            or precisions.max(initial=0) > 1e100
            or not np.isin(axes.columns, range(len(rows.columns))).all()
        ):
            raise ValueError("a bandwidth is impossible")
        trend = None if state["trend"] is None else Trend.from_state(state["trend"], rows.n_levels)
        return cls(rows, axes, precisions, row_bins, prior, curves, trend)
