"""The weight that a kernel estimate in one column gives to intervals, with a small relative error in both tails."""

import math
from functools import cached_property

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.density.distinct import Distinct, at_most, under
from oddsmith.density.smoothing.shapes import Gaussian, Shape
from oddsmith.density.smoothing.sums import GaussianSums
from oddsmith.kernels.lanes import WIDTH
from oddsmith.kernels.normal_masses import normal_masses
from oddsmith.kernels.threads import map_slices

_LOG_NEGLIGIBLE = 39.0
_PAIRS_A_TASK = 1 << 15
_PAIRS_FOR_A_LATTICE = 200_000
_PAIR_COST = 50.0  # nanoseconds


class _Exact:
    """Only the points near an interval's ends take work. Those well inside count in full."""

    def __init__(self, points: Floats, weight: Floats | None, shape: Shape, width: float) -> None:
        self._column, self._shape, self._width = Distinct.of(points[:, 0], weight), shape, width
        heaviness = math.log(self._column.before[-1]) - math.log(self._column.weight.min())
        self._reach = float(shape.reach(_LOG_NEGLIGIBLE + heaviness)) * width * (1 + 1e-9)

    def weights(self, lower: Floats, upper: Floats) -> Floats:
        values, reach = self._column.values, self._reach
        first, stop = under(values, lower), at_most(values, upper)
        # An interval with no point in it needs the points that are about as near as the nearest.
        padded = np.concatenate([[-np.inf], values, [np.inf]])
        with np.errstate(invalid="ignore"):
            nearest = np.where(stop > first, 0, np.fmin(lower - padded[first], padded[stop + 1] - upper))
        outwards = (np.hypot if isinstance(self._shape, Gaussian) else np.add)(reach, np.minimum(nearest, 8 * reach))
        start, end = under(values, lower - outwards), at_most(values, upper + outwards)
        inner_start = np.minimum(at_most(values, lower + reach), end)
        inner_stop = np.maximum(under(values, upper - reach), inner_start)
        at_ends = self._sum_runs(start, inner_start, lower, upper) + self._sum_runs(inner_stop, end, lower, upper)
        return at_ends + self._column.weight_between(inner_start, inner_stop)

    def _sum_runs(self, start: Indices, stop: Indices, lower: Floats, upper: Floats) -> Floats:
        """Each interval's weight from a run of points. The runs are laid end to end and cut into equal tasks."""
        ends = np.cumsum(np.maximum(stop - start, 0))

        def add(part: slice) -> tuple[int, Array]:
            pairs = np.arange(part.start, part.stop)
            owners = np.searchsorted(ends, pairs, "right")
            rows = pairs + (stop[owners] - ends[owners])
            values = self._column.values[rows]
            with np.errstate(over="ignore"):
                masses = self._shape.mass(
                    (lower[owners] - values) / self._width, (upper[owners] - values) / self._width
                )
            return int(owners[0]), np.bincount(owners - owners[0], masses * self._column.weight[rows])

        totals = np.zeros(len(start))
        for first, sums in map_slices(add, int(ends[-1]), _PAIRS_A_TASK, self._shape.is_thread_safe):
            totals[first : first + len(sums)] += sums
        return totals


class Intervals:
    def __init__(self, points: Floats, weight: Floats | None, shape: Shape, width: float, tolerance: float) -> None:
        self._points, self._weight, self._shape, self._width = points, weight, shape, width
        self._sums = GaussianSums(points, weight, np.array([width]), tolerance, _PAIR_COST)

    @cached_property
    def _curves(self) -> tuple[Floats, Floats, Floats]:
        ones = np.ones(len(self._points))
        return ones if self._weight is None else self._weight, self._points[:, 0], self._width * ones

    @cached_property
    def _all(self) -> _Exact:
        return _Exact(self._points, self._weight, self._shape, self._width)

    @cached_property
    def _fringe(self) -> _Exact | None:
        _, points, weight = self._sums.binned
        return _Exact(points, weight, self._shape, self._width) if len(points) else None

    def weights(self, lower: Floats, upper: Floats, floor: Floats | float = 0.0) -> Floats:
        """An error counts against the weight plus `floor`."""
        sums, few = self._sums, len(self._points) * max(len(lower), WIDTH) < _PAIRS_FOR_A_LATTICE
        if few and isinstance(self._shape, Gaussian):
            return normal_masses(*self._curves, lower, upper)
        if not isinstance(self._shape, Gaussian) or not sums.plan.windows:
            return self._all.weights(lower, upper)
        least, most = np.sum([lattice.weight_bounds(lower, upper) for lattice in sums.binned.lattices], axis=0)
        exact = 0.0 if self._fringe is None else self._fringe.weights(lower, upper)
        weights = (least + most) / 2 + exact
        loose = np.flatnonzero(~(most - least < 1.9 * sums.tolerance * (least + exact + floor)))
        if len(loose):
            weights[loose] = self._all.weights(lower[loose], upper[loose])
        return weights
