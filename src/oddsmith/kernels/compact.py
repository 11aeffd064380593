"""Exact sums over a tree of a kernel that is zero beyond some distance. The arguments are as in `pairwise`."""

import numpy as np
from numba import types

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.jit import kernel, scalar
from oddsmith.kernels.lanes import (
    WIDTH,
    Lanes,
    any_less,
    greater,
    if_equal,
    if_less,
    load,
    peek,
    root,
    splat,
    store,
)
from oddsmith.kernels.pairwise import TILE, WALK, leave_out
from oddsmith.kernels.tree import (
    CORNERS,
    SPREAD,
    TOTAL,
    VECTOR,
    fill_packet,
    leaf_start,
    squared_distances,
    squared_gap,
    weight_at,
)

WINDOW = -1


@scalar
def _holds_own(node: int, n_leaves: int, n_points: int, own: Lanes) -> bool:
    first, stop = node, node + 1
    while first < n_leaves:
        first, stop = 2 * first, 2 * stop
    start, end = leaf_start(first - n_leaves, n_leaves, n_points), leaf_start(stop - n_leaves, n_leaves, n_points)
    return any_less(if_less(own, float(start), np.inf, own), float(end))


@scalar
def _ball_at_node(nodes: Floats, node: int, packet: Floats, inverse_width: Floats) -> tuple[bool, bool, Lanes]:
    """Whether any query reaches the node; whether those that do hold all of it; and if so, their sums."""
    gap, row, n_columns = squared_gap(nodes, node, packet, inverse_width), node * nodes.shape[1], inverse_width.size
    if not any_less(gap, 1.0):
        return False, False, gap
    furthest = to_mean = splat(0.0)
    for j in range(n_columns):
        query, scale, corner = load(packet, j * WIDTH), peek(inverse_width, j), row + CORNERS + j
        above = query - peek(nodes, corner)
        across = greater(above, peek(nodes, corner + n_columns) - query) * scale
        apart = (above - peek(nodes, corner + 2 * n_columns)) * scale
        furthest, to_mean = furthest + across * across, to_mean + apart * apart
    # A quadratic sums in closed form, though near the ball's edge too many digits would cancel.
    sums = if_less(gap, 1.0, (1.0 - to_mean) * peek(nodes, row + TOTAL) - peek(nodes, row + SPREAD), 0.0)
    return True, not any_less(0.99, if_less(gap, 1.0, furthest, 0.0)), sums


@scalar
def _unless_outside(least: Lanes, most: Lanes, low: float, high: float, value: Lanes) -> Lanes:
    return if_less(least, low, 0.0, if_less(high, most, 0.0, value))


@scalar
def _window_at_node(nodes: Floats, node: int, packet: Floats, limits: Floats) -> tuple[bool, bool, Lanes]:
    row, n_columns = node * nodes.shape[1], limits.size // 2
    touches = inside = splat(1.0)
    for j in range(n_columns):
        query, corner, low, high = load(packet, j * WIDTH), row + CORNERS + j, limits[j], limits[n_columns + j]
        least, most = peek(nodes, corner) - query, peek(nodes, corner + n_columns) - query
        touches = _unless_outside(most, least, low, high, touches)
        inside = _unless_outside(least, most, low, high, inside)
    return any_less(0.0, touches), not any_less(inside, touches), inside * peek(nodes, row + TOTAL)


@scalar
def _in_window(points: Floats, row: int, packet: Floats, limits: Floats, value: Lanes) -> Lanes:
    n_columns = points.shape[1]
    for j in range(n_columns):
        apart = peek(points, row * n_columns + j) - load(packet, j * WIDTH)
        value = _unless_outside(apart, apart, peek(limits, j), peek(limits, n_columns + j), value)
    return value


@kernel((*WALK, VECTOR, types.intp))
def compact_sums(
    points: Floats,
    weight: Floats,
    nodes: Floats,
    queries: Floats,
    order: Indices,
    own: Floats,
    packet: Floats,
    tile: Floats,
    stack: Indices,
    out: Floats,
    extent: Floats,
    extra_roots: int,
) -> None:
    """The sum of weight * (1 - distance**2) ** (1 + extra_roots / 2) within a ball. `extent` is the inverse widths.

    If `extra_roots` is `WINDOW`, the weight of the points with low <= point - query <= high in every column.
    `extent` is then all the lows, followed by all the highs.
    """
    n_points, n_columns, n_leaves = points.shape[0], points.shape[1], nodes.shape[0] // 2
    for first in range(0, order.size, WIDTH):
        fill_packet(queries, order, first, own, packet)
        total, left_out = splat(0.0), load(packet, n_columns * WIDTH)
        stack[0], waiting = 1, 1
        while waiting:
            waiting -= 1
            node = peek(stack, waiting)
            if extra_roots == WINDOW:
                reached, whole, sums = _window_at_node(nodes, node, packet, extent)
            else:
                reached, whole, sums = _ball_at_node(nodes, node, packet, extent)
            if not reached:
                continue
            if whole and extra_roots <= 0 and not (own.size and _holds_own(node, n_leaves, n_points, left_out)):
                total += sums
                continue
            if node < n_leaves:
                stack[np.uint64(waiting)], stack[np.uint64(waiting + 1)] = 2 * node, 2 * node + 1
                waiting += 2
                continue
            stop = leaf_start(node + 1 - n_leaves, n_leaves, n_points)
            for start in range(leaf_start(node - n_leaves, n_leaves, n_points), stop, TILE):
                count, part = min(TILE, stop - start), splat(0.0)
                if extra_roots == WINDOW:
                    for i in range(start, start + count):
                        value = if_equal(left_out, float(i), 0.0, weight_at(weight, i))
                        part += _in_window(points, i, packet, extent, value)
                else:
                    squared_distances(points, start, count, packet, extent, tile)
                    if own.size:
                        leave_out(tile, start, count, left_out)
                    for i in range(count):
                        height = value = greater(1.0 - load(tile, i * WIDTH), 0.0)
                        for _ in range(extra_roots):
                            value *= root(height)
                        part += value * weight_at(weight, start + i)
                total += part
        store(tile, 0, total)
        for lane in range(min(WIDTH, order.size - first)):
            out[np.uint64(peek(order, first + lane))] = peek(tile, lane)
