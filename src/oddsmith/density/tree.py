"""Points in a k-d tree, and sums over them for many queries."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import NOTHING, Floats, Indices
from oddsmith.kernels.lanes import WIDTH, aligned_zeros
from oddsmith.kernels.pairwise import TILE, TILE_FLOATS
from oddsmith.kernels.threads import map_in_order, map_slices
from oddsmith.kernels.tree import CORNERS, MAX_DEPTH, describe_nodes, split_nodes

_FEW_QUERIES = 48  # Up to here, a scan of every point takes less time than building a tree.
_FEW_PAIRS = 400_000
_POINTS_FOR_THREADS = 10_000
_SHARED_LEVELS = 2
_MOST_PAIRS_A_TASK, _LEAST_QUERIES_A_TASK = 1e9, 4 * WIDTH


def spatial_order(points: Floats, inverse_width: Floats, leaf_size: int, caps: Floats = NOTHING) -> tuple[Indices, int]:
    """Row numbers in the order of a tree's leaves, and the tree's depth."""
    depth = ((len(points) - 1) // leaf_size).bit_length()
    if points.shape[1] == 1:
        return np.argsort(points[:, 0]), depth
    order, keys = np.arange(len(points)), np.empty(len(points))

    def split(level: int, n_levels: int) -> None:
        map_in_order(
            lambda index: split_nodes(points, inverse_width, caps, 2**level + index, n_levels, depth, order, keys),
            2**level,
            parallel=True,
        )

    shared = _SHARED_LEVELS if len(points) > _POINTS_FOR_THREADS else 0
    for level in range(shared):
        split(level, 1)
    split(shared, depth - shared)
    return order, depth


def _scratch(n_columns: int) -> tuple[Floats, Floats, Indices]:
    floats = aligned_zeros(TILE_FLOATS + (n_columns + 1) * WIDTH)
    return floats[TILE_FLOATS:], floats, np.empty(MAX_DEPTH, np.int64)


class Tree:
    """`inverse_width` says how the columns' units compare. The tree is built when a call first needs it."""

    def __init__(self, points: Floats, weight: Floats | None, inverse_width: Floats) -> None:
        self.points, self.weight, self.inverse_width = points, NOTHING if weight is None else weight, inverse_width

    @cached_property
    def _one_leaf(self) -> tuple[Floats, Floats, Floats]:
        n_columns = self.points.shape[1]
        nodes = np.full((2, CORNERS + 3 * n_columns), np.inf)  # A box around everything, too heavy to drop.
        nodes[1, CORNERS : CORNERS + n_columns] = -np.inf
        return self.points, self.weight, nodes

    @cached_property
    def _built(self) -> tuple[tuple[Floats, Floats, Floats], Indices]:
        n_columns = self.points.shape[1]
        # With more columns, boxes rule out less and are not worth testing as often.
        order, depth = spatial_order(self.points, self.inverse_width, TILE if n_columns <= 4 else 4 * TILE)
        points, weight = self.points.take(order, 0), self.weight[order] if self.weight.size else NOTHING
        nodes = np.zeros((2 << depth, CORNERS + 3 * n_columns))
        describe_nodes(points, weight, self.inverse_width, nodes)
        return (points, weight, nodes), order

    @cached_property
    def _positions(self) -> Floats:
        positions = np.empty(len(self.points))
        positions[self._built[1]] = np.arange(len(positions))
        return positions

    def sums(
        self,
        walk: Callable[..., None],
        settings: tuple[Any, ...],
        queries: Floats,
        own: Indices | None = None,
        order: Indices | None = None,
    ) -> Floats:
        """Run `gaussian_sums` or `compact_sums`. `order`, if known, lists the queries with neighbours together."""
        (n_queries, n_columns), n_points = queries.shape, len(self.points)
        if n_queries <= _FEW_QUERIES or n_points <= TILE or n_points * n_queries <= _FEW_PAIRS:
            tree, order = self._one_leaf, np.arange(n_queries)
            left_out = NOTHING if own is None else own.astype(np.float64)
        else:
            tree, left_out = self._built[0], NOTHING if own is None else self._positions[own]
            order = spatial_order(queries, self.inverse_width, WIDTH)[0] if order is None else order
        out = np.empty(n_queries)
        if n_points * n_queries <= _FEW_PAIRS:
            walk(*tree, queries, order, left_out, *_scratch(n_columns), out, *settings)
            return out
        # Short tasks share the work evenly, and let Ctrl-C in.
        n_tasks = min(2 + 2 * (n_points * n_queries * n_columns // (8 * _FEW_PAIRS)), 32)
        share = min(-(-n_queries // n_tasks) + WIDTH - 1, int(_MOST_PAIRS_A_TASK / (n_points * n_columns)))
        share = WIDTH if n_queries <= _FEW_QUERIES else max(share // WIDTH * WIDTH, _LEAST_QUERIES_A_TASK)

        def answer(part: slice) -> None:
            walk(*tree, queries, order[part], left_out, *_scratch(n_columns), out, *settings)

        map_slices(answer, len(order), share)
        return out
