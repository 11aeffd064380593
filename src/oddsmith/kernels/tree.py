"""A balanced k-d tree in flat arrays.

Node 1 is the root, and node k has the children 2k and 2k + 1. A node's row in `nodes` holds its weight, the
weighted squared distance of its points from their mean, and then three runs of a number a column: the lowest
corner, the highest corner, and the mean less the lowest corner. Distances are in units of `1 / inverse_width`.
"""

import numpy as np
from numba import types

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.jit import WEIGHT, helper, kernel, reads, scalar, writes
from oddsmith.kernels.lanes import WIDTH, Lanes, greater, lesser, load, peek, splat, store

TOTAL, SPREAD, CORNERS = range(3)
MAX_DEPTH = 40
POINTS = reads(types.float64, 2)
VECTOR = reads(types.float64)
_PROBES = 12


@scalar
def leaf_start(leaf: int, n_leaves: int, n_points: int) -> int:
    """Leaves begin at multiples of the lanes' width, so that a packet of queries never spans two."""
    return min(leaf * ((n_points + WIDTH - 1) // WIDTH) // n_leaves * WIDTH, n_points)


@scalar
def _move_below(keys: Floats, order: Indices, start: int, stop: int, pivot: float) -> int:
    """Bring the keys under `pivot` to the front, with no branch to mispredict. Returns where they end."""
    end = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        key, row = keys[i], order[i]
        keys[i], order[i] = keys[end], order[end]
        keys[end], order[end] = key, row
        end += np.uint64(key < pivot)
    return int(np.int64(end))


@helper
def _select(keys: Floats, order: Indices, start: int, cut: int, stop: int) -> None:
    """Reorder so that no key before `cut` is above one after it."""
    draw = start + 12345
    while start < cut < stop:
        draw = (draw * 48271 + 11) & 0x7FFFFFFF
        size = stop - start
        a, b, c = keys[start + ((draw * size) >> 31)], keys[start + size // 2], keys[stop - 1 - ((draw * size) >> 32)]
        pivot = greater(lesser(a, b), lesser(greater(a, b), c))
        end = _move_below(keys, order, start, stop, pivot)
        if end == start:  # The pivot is the least key, perhaps many times over.
            start = _move_below(keys, order, start, stop, np.nextafter(pivot, np.inf))
        elif end <= cut:
            start = end
        else:
            stop = end


@kernel((POINTS, VECTOR, VECTOR, types.intp, types.intp, types.intp, writes(types.int64), writes(types.float64)))
def split_nodes(
    points: Floats,
    inverse_width: Floats,
    caps: Floats,
    top: int,
    n_levels: int,
    depth: int,
    order: Indices,
    keys: Floats,
) -> None:
    """Halve node `top`, and so on down for `n_levels` levels, each time along the column that is widest.

    If `caps` is not empty, no column counts as wider than its cap.
    """
    n_points, n_columns = points.shape
    top_level = 0
    while top >> top_level > 1:
        top_level += 1
    for below in range(n_levels):
        span = 1 << (depth - top_level - below)
        for node in range(top << below, (top + 1) << below):
            first = node * span - (1 << depth)
            start, stop = leaf_start(first, 1 << depth, n_points), leaf_start(first + span, 1 << depth, n_points)
            if stop - start < 2:
                continue
            widest, column = -1.0, 0
            for j in range(n_columns):
                low, high = np.inf, -np.inf
                for probe in range(_PROBES):
                    value = peek(points, peek(order, start + (stop - start) * probe // _PROBES) * n_columns + j)
                    low, high = lesser(low, value), greater(high, value)
                width = (lesser(high - low, caps[j]) if caps.size else high - low) * inverse_width[j]
                if width > widest:
                    widest, column = width, j
            for i in range(start, stop):
                keys[np.uint64(i)] = peek(points, peek(order, i) * n_columns + column)
            _select(keys, order, start, leaf_start(first + span // 2, 1 << depth, n_points), stop)


@scalar
def weight_at(weight: Floats, row: int) -> float:
    return peek(weight, row) if weight.size else 1.0


@scalar
def _describe_leaf(points: Floats, weight: Floats, start: int, stop: int, inverse_width: Floats, node: Floats) -> None:
    n_columns, total, spread = points.shape[1], 0.0, 0.0
    for i in range(start, stop):
        total += weight_at(weight, i)
    for j in range(n_columns):
        first, low, high, mean = peek(points, start * n_columns + j), np.inf, -np.inf, 0.0
        for i in range(start, stop):
            value = peek(points, i * n_columns + j)
            low, high, mean = lesser(low, value), greater(high, value), mean + weight_at(weight, i) * (value - first)
        mean /= total
        for i in range(start, stop):
            apart = ((peek(points, i * n_columns + j) - first) - mean) * inverse_width[j]
            spread += weight_at(weight, i) * apart * apart
        node[CORNERS + j], node[CORNERS + n_columns + j] = low, high
        node[CORNERS + 2 * n_columns + j] = (first - low) + mean
    node[TOTAL], node[SPREAD] = total, spread


@scalar
def _join(left: Floats, right: Floats, inverse_width: Floats, node: Floats) -> None:
    node[TOTAL], node[SPREAD] = left[TOTAL] + right[TOTAL], left[SPREAD] + right[SPREAD]
    share = right[TOTAL] / node[TOTAL]
    for j in range(inverse_width.size):
        low, high, mean = CORNERS + j, CORNERS + inverse_width.size + j, CORNERS + 2 * inverse_width.size + j
        node[low], node[high] = lesser(left[low], right[low]), greater(left[high], right[high])
        of_left = (left[low] - node[low]) + left[mean]
        between = (right[low] - node[low]) + right[mean] - of_left
        node[mean], apart = of_left + share * between, between * inverse_width[j]
        node[SPREAD] += left[TOTAL] * share * apart * apart


@kernel((POINTS, WEIGHT, VECTOR, writes(types.float64, 2)))
def describe_nodes(points: Floats, weight: Floats, inverse_width: Floats, nodes: Floats) -> None:
    """Fill `nodes` for points that are in the tree's order. No leaf may be empty.

    The arithmetic is in scalar functions, since reordering it would lose the digits of points far from the origin.
    """
    n_points, n_leaves = points.shape[0], nodes.shape[0] // 2
    for leaf in range(n_leaves):
        start, stop = leaf_start(leaf, n_leaves, n_points), leaf_start(leaf + 1, n_leaves, n_points)
        _describe_leaf(points, weight, start, stop, inverse_width, nodes[n_leaves + leaf])
    for node in range(n_leaves - 1, 0, -1):
        _join(nodes[2 * node], nodes[2 * node + 1], inverse_width, nodes[node])


@scalar
def fill_packet(queries: Floats, order: Indices, first: int, extra: Floats, scratch: Floats) -> None:
    """Copy eight queries into `scratch`, a run of lanes a column, and after them their entries of `extra`."""
    n_columns = queries.shape[1]
    for lane in range(WIDTH):
        row = peek(order, min(first + lane, order.size - 1))
        for j in range(n_columns):
            scratch[np.uint64(j * WIDTH + lane)] = peek(queries, row * n_columns + j)
        scratch[np.uint64(n_columns * WIDTH + lane)] = peek(extra, row) if extra.size else -1.0


@scalar
def squared_gap(nodes: Floats, node: int, packet: Floats, inverse_width: Floats) -> Lanes:
    """Each query's squared distance from a node's box."""
    n_columns, corner = inverse_width.size, node * nodes.shape[1] + CORNERS
    squares = splat(0.0)
    for j in range(n_columns):
        query = load(packet, j * WIDTH)
        outside = greater(peek(nodes, corner + j) - query, query - peek(nodes, corner + n_columns + j))
        gap = greater(outside, 0.0) * peek(inverse_width, j)
        squares += gap * gap
    return squares


@scalar
def squared_distances(
    points: Floats, start: int, count: int, packet: Floats, inverse_width: Floats, out: Floats
) -> None:
    """Write a run of lanes for each of `count` points, and perhaps three spare ones. Four at once share loads."""
    n_columns, last = inverse_width.size, start + count - 1
    for i in range(0, count, 4):
        row_a, row_b = (start + i) * n_columns, min(start + i + 1, last) * n_columns
        row_c, row_d = min(start + i + 2, last) * n_columns, min(start + i + 3, last) * n_columns
        a = b = c = d = splat(0.0)
        for j in range(n_columns):
            # Subtracting before scaling keeps every digit of a point that is far from the origin.
            query, scale = load(packet, j * WIDTH), peek(inverse_width, j)
            to_a, to_b = (query - peek(points, row_a + j)) * scale, (query - peek(points, row_b + j)) * scale
            to_c, to_d = (query - peek(points, row_c + j)) * scale, (query - peek(points, row_d + j)) * scale
            a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
        store(out, i * WIDTH, a)
        store(out, (i + 1) * WIDTH, b)
        store(out, (i + 2) * WIDTH, c)
        store(out, (i + 3) * WIDTH, d)
