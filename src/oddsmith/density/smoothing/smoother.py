"""A kernel estimate with its bandwidth settled: densities, probabilities and draws at matrices of floats."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.arrays import Floats, Indices
from oddsmith.density.grids import grid_points
from oddsmith.density.rows import Rows
from oddsmith.density.smoothing.boxes import box_weights
from oddsmith.density.smoothing.intervals import Intervals
from oddsmith.density.smoothing.mirrors import Mirrors
from oddsmith.density.smoothing.shapes import Gaussian, Shape
from oddsmith.density.smoothing.sums import ROUNDING
from oddsmith.devices import to_host

_LOG_SMALLEST = math.log(np.finfo(float).smallest_subnormal)
_LOG_OVERFLOWED = -1e299
_SLIVER = 3e-6  # bandwidths


class Smoother:
    """`factor` is lower triangular, and takes the shape's offsets to the data's; a vector is its diagonal."""

    def __init__(
        self, rows: Rows, shape: Shape, factor: Floats, bounds: tuple[Floats, Floats] | None, rtol: float
    ) -> None:
        self.rows, self.shape, self.factor, self._rtol = rows, shape, factor, max(rtol, ROUNDING)
        self.bounds = bounds
        diagonal = factor if factor.ndim == 1 else factor.diagonal()
        self._unit = 1.0 if rows.weight is None else float(rows.weight.max())
        self._weight = None if rows.weight is None else np.maximum(rows.weight / self._unit, 1e-300)
        self._total = len(rows.points) if self._weight is None else float(self._weight.sum())
        self._log_scale = shape.log_volume() + sum(map(math.log, diagonal.tolist()))
        self._width = factor if factor.ndim == 1 else np.ones(len(factor))
        self._mirrors = None if bounds is None else Mirrors(*bounds, rows, shape, self.extent)
        # With bounds, the query itself and its images each get under half of the error.
        self._tolerance = rtol if bounds is None else 0.45 * rtol
        self._points = self._whitened(rows.points)
        self._sums = shape.sums(self._points, self._weight, self._width, self._tolerance)

    @property
    def extent(self) -> Floats:
        """How far one unit of the shape's reach goes along each column."""
        if self.factor.ndim == 1:
            return self.factor
        return (np.hypot if self.shape.is_round else np.add).reduce(np.abs(self.factor), axis=1)

    def _whitened(self, points: Floats) -> Floats:
        if self.factor.ndim == 1:
            return points
        whitened = solve_triangular(self.factor, (points - self.centre).T, lower=True, check_finite=False)
        return np.ascontiguousarray(np.nan_to_num(whitened.T, nan=1e300))

    @cached_property
    def centre(self) -> Floats:
        return self.rows.centre()

    def log_density(self, queries: Floats) -> Floats:
        if self._mirrors is not None or self.factor.ndim > 1:
            queries = to_host(queries)
        return self._log_sums(queries, None) - (math.log(self._total) + self._log_scale)

    def leave_one_out(self, own: Indices | None = None) -> Floats:
        """The log-density of the others at each row, or those listed. Of a row with a count, one copy is left out."""
        own = np.arange(len(self.rows.points)) if own is None else own
        if self._weight is None or self.rows.are_counts:
            others = np.full(len(own), (self.rows.total - 1) / self._unit)
        else:
            before, after = np.cumsum(self._weight), np.cumsum(self._weight[::-1])[::-1]
            others = (np.append(0, before[:-1]) + np.append(after[1:], 0))[own]
        return self._log_sums(self.rows.points.take(own, 0), own) - np.log(others) - self._log_scale

    def _log_sums(self, queries: Floats, own: Indices | None) -> Floats:
        if (mirrors := self._mirrors) is None:
            return self._unbounded(queries, None, own)
        logs = np.full(len(queries), -np.inf)
        inside = np.flatnonzero(((queries >= mirrors.low) & (queries <= mirrors.high)).all(axis=1))
        logs[inside] = self._unbounded(queries[inside], None, None if own is None else own[inside])
        for first in range(0, len(inside), mirrors.queries_at_once):
            rows = inside[first : first + mirrors.queries_at_once]
            direct = logs[rows]
            owners, images, _ = mirrors.images(queries[rows], queries[rows], self._log_ratio(direct))
            floor = direct[owners] - np.log(np.bincount(owners)[owners])
            np.logaddexp.at(
                logs, rows[owners], self._unbounded(images, floor, None if own is None else own[rows[owners]])
            )
        return logs

    def _log_ratio(self, log_found: Floats) -> Floats:
        """How far a kernel must fall for all the weight together to add no error that counts."""
        return math.log(self._total / (0.05 * self._rtol)) - log_found

    def _unbounded(self, queries: Floats, log_floor: Floats | None, own: Indices | None) -> Floats:
        queries = self._whitened(queries)
        logs = self._sums.log_sums(queries, log_floor, own)
        if own is not None and self.rows.weight is not None and self.rows.are_counts:
            with np.errstate(divide="ignore"):
                copies = np.log((self.rows.weight[own] - 1) / self._unit)
            logs = np.logaddexp(logs, copies + self.shape.log_height((queries - self._points[own]) / self._width))
        logs[logs < _LOG_OVERFLOWED] = -np.inf
        return logs

    def density_on(self, axes: Sequence[Floats]) -> Floats:
        """The density at every point of a grid, in row-major order."""
        if self._mirrors is not None or self.factor.ndim > 1:
            return np.exp(self.log_density(grid_points(axes)))
        scale = math.log(self._total) + self._log_scale
        return np.exp(self._sums.log_sums_on(axes, _LOG_SMALLEST + scale - math.log(self._rtol)) - scale)

    @cached_property
    def _intervals(self) -> Intervals:
        return Intervals(self._points, self._weight, self.shape, float(self.factor[0]), self._tolerance)

    def probabilities(self, lower: Floats, upper: Floats) -> Floats:
        """Of boxes, which are not empty."""
        if self.bounds is not None:
            lower, upper = np.clip(lower, *self.bounds), np.clip(upper, *self.bounds)
        shares = self._probabilities(lower, upper)
        if isinstance(self.shape, Gaussian) and lower.shape[1] == 1:
            # The ends of a sliver share most of their digits, so it goes by its middle instead.
            slivers = np.flatnonzero(upper < lower + _SLIVER * self.factor[0])
            if len(slivers):
                halves = (upper[slivers] - lower[slivers]) / 2
                shares[slivers] = np.exp(self.log_density(lower[slivers] + halves)) * 2 * halves[:, 0]
        return shares

    def _probabilities(self, lower: Floats, upper: Floats) -> Floats:
        if (mirrors := self._mirrors) is None:
            return np.minimum(self._weights(lower, upper, 0.0) / self._total, 1)
        weights, inside = np.zeros(len(lower)), np.flatnonzero((lower < upper).all(axis=1))
        for first in range(0, len(inside), mirrors.queries_at_once):
            rows = inside[first : first + mirrors.queries_at_once]
            direct = self._weights(lower[rows], upper[rows], 0.0)
            owners, *images = mirrors.images(lower[rows], upper[rows], self._log_ratio(np.log(direct + 1e-300)) + 20)
            floor = direct[owners] / np.bincount(owners)[owners]
            weights[rows] = direct + np.bincount(owners, self._weights(images[0], images[1], floor), len(rows))
        return np.minimum(weights / self._total, 1)

    def _weights(self, lower: Floats, upper: Floats, floor: Floats | float) -> Floats:
        if not len(lower):
            return np.zeros(0)
        if lower.shape[1] == 1:
            return self._intervals.weights(lower[:, 0], upper[:, 0], floor)
        factor = np.diag(self.factor) if self.factor.ndim == 1 else self.factor
        return box_weights(self.rows.points, self._weight, self.shape, factor, lower, upper)

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        offsets = self.shape.draw(count, random)
        offsets = offsets * self.factor if self.factor.ndim == 1 else offsets.dot(self.factor.T)
        points = self.rows.draw(count, random) + offsets
        return points if self._mirrors is None else self._mirrors.fold(points)
