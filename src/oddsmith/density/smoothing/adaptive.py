"""The adaptive box: at each query, the smallest cube that holds the square root of the number of rows."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.density.distinct import distinct_rows
from oddsmith.density.rows import Rows
from oddsmith.devices import to_host
from oddsmith.kernels.threads import map_in_order

_NEIGHBOURS_A_TASK = 1 << 17


class AdaptiveBox:
    """The cube is measured in units of `factor`, a scale for each column, and is cut off at any bounds."""

    def __init__(self, rows: Rows, factor: Floats, bounds: tuple[Floats, Floats] | None) -> None:
        self.rows, self.factor, self.bounds = rows, factor, bounds
        self._centre = rows.centre()

    @cached_property
    def _index(self) -> tuple[Any, Floats]:
        """A tree of the distinct rows, and how many rows each stands for."""
        from scipy.spatial import KDTree

        points, weight = distinct_rows(self.rows.points, self.rows.weight)
        tree = KDTree((points - self._centre) / self.factor, balanced_tree=False)
        return tree, weight * (self.rows.size / self.rows.total)

    def log_density(self, queries: Floats) -> Floats:
        return self._log_density(to_host(queries), np.zeros(len(queries)))

    def leave_one_out(self) -> Floats:
        rows = self.rows
        own = np.ones(len(rows.points)) if rows.weight is None or rows.are_counts else rows.weight
        return self._log_density(rows.points, own * (rows.size / rows.total))

    def _log_density(self, queries: Floats, left_out: Floats) -> Floats:
        tree, weight = self._index
        others = self.rows.size - left_out
        wanted = np.minimum(np.ceil(np.sqrt(others) - 1e-9), others)
        scaled = np.clip((queries - self._centre) / self.factor, -1e300, 1e300)
        radius, todo, count = np.empty(len(queries)), np.arange(len(queries)), math.isqrt(int(self.rows.size)) + 2

        def search(rows: Indices, count: int) -> Indices:
            """Settle the radius from `count` neighbours. Returns the queries for which those weigh too little."""
            distances, found = tree.query(scaled[rows], range(1, count + 1), p=np.inf)
            held = np.cumsum(weight[found], axis=1) - left_out[rows, None]
            # Rows tied with the query would make the cube a point, so it grows to the next row.
            enough = (held >= wanted[rows, None] - 1e-9) & (distances > 0)
            enough[:, -1] |= count == tree.n
            radius[rows] = distances[np.arange(len(rows)), enough.argmax(axis=1)]
            wanted[rows] = np.where(distances[:, 0] > 0, wanted[rows], np.maximum(wanted[rows], held[:, 0]))
            return rows[~enough.any(axis=1)]

        def search_all(rows: Indices, count: int) -> Indices:
            parts = np.array_split(rows, min(1 + len(rows) * count // _NEIGHBOURS_A_TASK, len(rows)))
            return np.concatenate(map_in_order(lambda task: search(parts[task], count), len(parts), parallel=True))

        while len(todo):
            todo, count = search_all(todo, min(count, tree.n)), 2 * count
        low, high = self.bounds or (-np.inf, np.inf)
        half = radius[:, None] * self.factor
        with np.errstate(divide="ignore", invalid="ignore"):
            volume = np.log(np.minimum(half, queries - low) + np.minimum(half, high - queries)).sum(axis=1)
        return np.where(((queries >= low) & (queries <= high)).all(axis=1), np.log(wanted / others) - volume, -np.inf)
