"""The training rows in a tree, laid out for the kernels that weigh a query's neighbours."""

import numpy as np

from oddsmith.arrays import Codes, Floats
from oddsmith.conditional.bins import Bins
from oddsmith.conditional.curves import Curves
from oddsmith.density.tree import spatial_order
from oddsmith.kernels import neighbours as kernels
from oddsmith.kernels.lanes import WIDTH, aligned_zeros, in_whole_lanes
from oddsmith.kernels.neighbours import BUDGET, SAMPLE
from oddsmith.kernels.threads import map_slices
from oddsmith.kernels.tree import CORNERS, TOTAL, describe_nodes

_LEAF = 2 * SAMPLE
_FEW_ROWS = 256
_PAIRS_A_TASK = 80_000


class Neighbours:
    """`precisions` shape the tree. Others may be used with it, at some cost in accuracy if they are far from these."""

    def __init__(
        self, points: Floats, weight: Floats, bins: Codes, precisions: Floats, caps: Floats, exact: bool = False
    ) -> None:
        (n_rows, n_axes), self._caps = points.shape, caps
        self.is_tree = n_rows > _FEW_ROWS and n_axes > 0 and not exact
        # For exact sums, rows that have about a bin each go in order of bin, which suits the cache.
        rows, depth = np.argsort(bins) if exact and 2 * int(bins.max()) > n_rows else np.arange(n_rows), 0
        if self.is_tree:
            rows, depth = spatial_order(points, np.sqrt(precisions), _LEAF, np.sqrt(caps))
        n_leaves, n_slots = 1 << depth, in_whole_lanes(n_rows)
        edges = np.arange(n_leaves + 1) * (n_slots // WIDTH) // n_leaves * WIDTH
        runs, nodes = np.zeros((2 * n_leaves, 2), np.int64), np.zeros((2 * n_leaves, CORNERS + 3 * n_axes))
        runs[n_leaves:] = np.column_stack([edges[:-1], edges[1:]])
        runs[1:n_leaves] = n_slots + SAMPLE * (np.arange(n_leaves - 1)[:, None] + np.arange(2))
        n_slots += SAMPLE * (n_leaves - 1)
        slot_rows, slot_weight = np.zeros(n_slots, np.int64), np.zeros(n_slots)
        slot_rows[:n_rows], slot_weight[:n_rows] = rows, weight[rows]
        if self.is_tree:
            describe_nodes(points.take(rows, 0), slot_weight[:n_rows], np.zeros(n_axes), nodes)
            kernels.sample_nodes(runs, bins, slot_rows, slot_weight, np.empty(4 * _LEAF, np.int64))
            nodes[1:, TOTAL] = np.log(nodes[1:, TOTAL])
        tiles = aligned_zeros(n_slots * n_axes)
        for axis in range(n_axes):
            tiles.reshape(-1, n_axes, WIDTH)[:, axis] = points[slot_rows, axis].reshape(-1, WIDTH)
        self._slots = tiles, slot_weight, bins[slot_rows], slot_rows.astype(np.float64), nodes, runs
        self.visits = min(2 * BUDGET, n_slots) if self.is_tree else n_slots

    def _work(self) -> kernels.Work:
        return kernels.work_for(len(self._caps), self.visits)

    def shares(self, queries: Floats, precisions: Floats, prior: Floats) -> Floats:
        """Each bin's share of each query's weight."""
        out = np.empty((len(queries), len(prior)))
        kernels.bin_shares(self._slots, self._work(), precisions, self._caps, queries, prior, out)
        return out

    def scores(
        self,
        queries: Floats,
        precisions: Floats,
        prior: Floats,
        cases: Floats,
        curves: Curves,
        bins: Bins,
        with_slopes: bool,
    ) -> tuple[Floats, Floats]:
        """What `held_out_scores` writes, and then the shares."""
        out = np.empty((len(queries), kernels.N_SCORES + with_slopes * len(precisions)))
        shares = np.empty((len(queries), len(prior)))
        free = 1 - (bins.least_widths / curves.widths) ** 2
        table = np.array([curves.centres, 1 / curves.widths, curves.anchors, free, free * bins.stretch])

        def score(part: slice) -> None:
            settings = precisions, self._caps, queries[part], prior, cases[part], table, curves.reach
            kernels.held_out_scores(self._slots, self._work(), *settings, np.empty(len(prior)), shares[part], out[part])

        map_slices(score, len(queries), max(_PAIRS_A_TASK // self.visits, len(queries) // 8 + 1))
        return out, shares
