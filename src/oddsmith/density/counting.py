"""The weight of the rows that are at most a query in every one of several columns."""

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.density.distinct import at_most
from oddsmith.density.tree import Tree
from oddsmith.kernels.compact import WINDOW, compact_sums
from oddsmith.kernels.dominance import sweep, sweep_halves
from oddsmith.kernels.threads import map_in_order

_FEW = 500  # rows or queries, for which sorting does not pay


def weight_at_most(points: Floats, weight: Floats | None, queries: Floats) -> Floats:
    """It takes N log N time in two columns, N log(N)**2 in three, and walks a tree in more."""
    (n_points, n_columns), n_queries = points.shape, len(queries)
    if n_columns > 3 or min(n_points, n_queries) <= _FEW:
        tree = Tree(points, weight, 1 / np.maximum(np.ptp(points[:1000], axis=0), 1e-300))
        window = np.repeat([-np.inf, 0], n_columns), WINDOW
        return tree.sums(compact_sums, window, np.clip(queries, -1e301, 1e301))

    def rank(column: int) -> Indices:
        """Points count from 1, and a query has the rank of the last point that it is not below."""
        order = np.argsort(points[:, column])
        ranks = np.empty(n_points + n_queries, np.int64)
        ranks[order], ranks[n_points:] = np.arange(1, n_points + 1), at_most(points[order, column], queries[:, column])
        return ranks

    ranks = map_in_order(rank, n_columns, parallel=True)
    is_query = np.arange(n_points + n_queries) >= n_points
    order = np.argsort(2 * ranks[0] + is_query)
    added = np.concatenate([np.ones(n_points) if weight is None else weight, np.zeros(n_queries)])[order]
    partial_sums, found = np.zeros(n_points + 1), np.zeros(len(order))
    if n_columns == 2:
        sweep(ranks[1][order], added, partial_sums, found)
    else:
        events = np.stack([ranks[1][order], ranks[2][order], np.arange(len(order))], axis=1)
        merged = np.empty_like(events)
        for level in range((len(order) - 1).bit_length()):
            sweep_halves(events, added, 1 << level, partial_sums, found, merged)
            events, merged = merged, events
    totals = np.empty(len(order))
    totals[order] = found
    return totals[n_points:]
