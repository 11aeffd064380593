"""Sums of a kernel over points, as logs. A kernel's height at its centre is 1 here.

`log_floor` is a part of the answer that is known already: an error counts against the sum plus that.
`own` gives, for each query, a point to leave out.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import NOTHING, Floats, Indices
from oddsmith.density.grids import grid_points, tiled_order
from oddsmith.density.smoothing.all_pairs import AllPairs
from oddsmith.density.smoothing.crowds import PAIR, Plan, plan_lattices
from oddsmith.density.smoothing.lattice import Lattice
from oddsmith.density.tree import Tree
from oddsmith.devices import to_host
from oddsmith.kernels.compact import compact_sums
from oddsmith.kernels.pairwise import gaussian_sums
from oddsmith.kernels.threads import map_slices

ROUNDING = 1e-16
_PAIRS_FOR_A_PLAN = 2e7
_LATTICE_SHARE = 0.65  # of the tolerance
_VALUES_A_TASK, _QUERIES_A_TASK = 1 << 16, 1 << 13


class Sums:
    def log_sums(self, queries: Floats, log_floor: Floats | None = None, own: Indices | None = None) -> Floats:
        raise NotImplementedError

    def log_sums_on(self, axes: Sequence[Floats], log_floor: float) -> Floats:
        """The sums at every point of a grid, in row-major order."""
        return self.log_sums(grid_points(axes))


class CompactSums(Sums):
    """Exact sums of a kernel that is zero beyond some distance."""

    def __init__(self, tree: Tree, extent: Floats, extra_roots: int, pairs: AllPairs) -> None:
        self._tree, self._settings, self._pairs = tree, (extent, extra_roots), pairs

    def log_sums(self, queries: Floats, log_floor: Floats | None = None, own: Indices | None = None) -> Floats:
        if self._pairs.takes(len(queries)):
            return self._pairs.log_sums(queries, own)
        with np.errstate(divide="ignore"):
            return np.log(self._tree.sums(compact_sums, self._settings, to_host(queries), own))


class PlainSums(Sums):
    """Every pair, in NumPy, for a kernel that is a Python function. It runs in the caller's thread alone."""

    def __init__(self, points: Floats, weight: Floats | None, width: Floats, log_height: Callable[..., Floats]) -> None:
        self._points, self._weight, self._width, self._log_height = points, weight, width, log_height

    def log_sums(self, queries: Floats, log_floor: Floats | None = None, own: Indices | None = None) -> Floats:
        queries = to_host(queries)

        def part(rows: slice) -> Floats:
            logs = self._log_height((queries[rows, None] - self._points) / self._width)
            if own is not None:
                logs[np.arange(len(logs)), own[rows]] = -np.inf
            top = np.maximum(logs.max(axis=1), -1e300)
            heights = np.exp(logs - top[:, None])
            with np.errstate(divide="ignore"):
                return top + np.log(heights.sum(axis=1) if self._weight is None else heights.dot(self._weight))

        share = max(_VALUES_A_TASK // self._points.size, 1)
        return np.concatenate([NOTHING, *map_slices(part, len(queries), share, parallel=False)])


class Binned(NamedTuple):
    """Points split between lattices and a fringe of those that are too sparse to bin."""

    lattices: list[Lattice]
    fringe: Floats
    fringe_weight: Floats | None


class GaussianSums(Sums):
    """Within `tolerance` of the exact sum at every query.

    Crowded points are binned where that pays, and the sparse fringe is summed from a tree. A query at which the
    lattices' bounds are too far apart is summed again from a tree of all the points.
    """

    def __init__(
        self, points: Floats, weight: Floats | None, width: Floats, tolerance: float, pair_cost: float = PAIR
    ) -> None:
        self._points, self._weight, self._width, self._pair_cost = points, weight, width, pair_cost
        self.tolerance = max(tolerance, ROUNDING)
        self._tree = Tree(points, weight, math.sqrt(0.5) / width)
        self._pairs = AllPairs(points, weight, "gaussian", self._tree.inverse_width)

    @cached_property
    def plan(self) -> Plan:
        return plan_lattices(self._points, self._width, _LATTICE_SHARE * self.tolerance, self._pair_cost)

    @cached_property
    def binned(self) -> Binned:
        lattices, points, weight = [], self._points, self._weight
        for window in self.plan.windows:
            if len(points):
                lattices.append(Lattice(points, weight, self._width, self.plan.step, window))
                points, weight = points[lattices[-1].left], None if weight is None else weight[lattices[-1].left]
        return Binned(lattices, points, weight)

    @cached_property
    def _fringe(self) -> Tree:
        return Tree(self.binned.fringe, self.binned.fringe_weight, self._tree.inverse_width)

    def _bins(self, n_queries: int) -> bool:
        return len(self._points) * n_queries >= _PAIRS_FOR_A_PLAN and self.plan.pays(len(self._points), n_queries)

    def log_sums(self, queries: Floats, log_floor: Floats | None = None, own: Indices | None = None) -> Floats:
        if self._pairs.takes(len(queries)):
            return self._pairs.log_sums(queries, own, self.tolerance)
        queries = to_host(queries)
        if not self._bins(len(queries)):
            return _walk(self._tree, queries, log_floor, self.tolerance, own)
        return self._complete([part.log_bounds(queries) for part in self.binned.lattices], queries, log_floor, own)

    def log_sums_on(self, axes: Sequence[Floats], log_floor: float) -> Floats:
        queries = grid_points(axes)
        if self._pairs.takes(len(queries)):
            return self._pairs.log_sums(queries, None, self.tolerance)
        floor, order = np.full(len(queries), log_floor), tiled_order([len(axis) for axis in axes])
        if not self._bins(len(queries)):
            return _walk(self._tree, queries, floor, self.tolerance, None, order)
        return self._complete([part.log_bounds_on(axes) for part in self.binned.lattices], queries, floor, None, order)

    def _complete(
        self,
        bounds: list[tuple[Floats, Floats]],
        queries: Floats,
        log_floor: Floats | None,
        own: Indices | None,
        order: Indices | None = None,
    ) -> Floats:
        lower, upper = bounds[0] if len(bounds) == 1 else np.logaddexp.reduce(bounds)
        known = lower if log_floor is None else np.maximum(lower, log_floor)
        of_fringe = (1 - _LATTICE_SHARE) * self.tolerance
        fringe = np.full(len(queries), -np.inf)
        if len(self.binned.fringe):
            fringe = _walk(self._fringe, queries, known, of_fringe, None, order)
        logs = np.empty(len(queries))

        def settle(part: slice) -> Indices:
            """Fill in some of `logs`. Returns the queries whose error may be too large."""
            unit = np.maximum(np.maximum(known[part], fringe[part]), -1e300)
            least, most, exact = (_relative(terms[part], unit) for terms in (lower, upper, fringe))
            floor = 0.0 if log_floor is None else _relative(log_floor[part], unit)
            error = (most - least) / 2 + 1.01 * of_fringe * (least + exact + floor)
            if own is not None:
                offsets = (queries[part] - self._points[own[part]]) * self._tree.inverse_width
                weight = 1.0 if self._weight is None else self._weight[own[part]]
                exact -= _relative(np.log(weight) - (offsets**2).sum(axis=1), unit)
            with np.errstate(divide="ignore"):
                logs[part] = unit + np.log(np.maximum((least + most) / 2 + exact, 0))
            return part.start + np.flatnonzero(~(error < 0.99 * self.tolerance * (least + exact + floor)))

        loose = np.concatenate(map_slices(settle, len(queries), _QUERIES_A_TASK))
        if len(loose):
            floors, left_out = None if log_floor is None else log_floor[loose], None if own is None else own[loose]
            logs[loose] = _walk(self._tree, queries[loose], floors, self.tolerance, left_out)
        return logs


def _relative(logs: Floats, unit: Floats) -> Floats:
    """The limits keep `exp` on its quick path, and change no comparison."""
    return np.exp(np.clip(logs - unit, -300, 300))


def _walk(
    tree: Tree,
    queries: Floats,
    log_floor: Floats | None,
    tolerance: float,
    own: Indices | None,
    order: Indices | None = None,
) -> Floats:
    settings = tree.inverse_width, NOTHING if log_floor is None else log_floor, tolerance
    return tree.sums(gaussian_sums, settings, queries, own, order)
