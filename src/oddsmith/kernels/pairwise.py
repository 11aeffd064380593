"""Gaussian sums over a tree's points, for packets of eight queries that walk the tree together.

A walk answers the queries that `order` lists. If `own` is not empty, it gives for each query the
position of a point to leave out. `packet` and `tile` are scratch space.
"""

import math

import numpy as np
from numba import types

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.elementary import QUICK_EXP_ERROR, exp_at_least, exp_nonpositive, quick_exp
from oddsmith.kernels.jit import WEIGHT, kernel, reads, scalar, writes
from oddsmith.kernels.lanes import (
    WIDTH,
    Lanes,
    any_less,
    greater,
    if_equal,
    if_less,
    least_of,
    lesser,
    load,
    peek,
    splat,
    store,
)
from oddsmith.kernels.tree import (
    MAX_DEPTH,
    POINTS,
    TOTAL,
    VECTOR,
    fill_packet,
    leaf_start,
    squared_distances,
    squared_gap,
    weight_at,
)

TILE = 64
TILE_FLOATS = (TILE + MAX_DEPTH) * WIDTH  # The gaps of the nodes that wait follow the tile.
_FAR = 1e300  # Stands for an infinite squared distance, so that differences are never NaN.
_BUDGET_SHARES = 12.0
_SCRATCH = writes(types.float64)
WALK = (POINTS, WEIGHT, POINTS, POINTS, reads(types.int64), VECTOR, _SCRATCH, _SCRATCH, writes(types.int64), _SCRATCH)


@scalar
def leave_out(tile: Floats, start: int, count: int, own: Lanes) -> None:
    for i in range(count):
        store(tile, i * WIDTH, if_equal(own, float(start + i), np.inf, load(tile, i * WIDTH)))


@scalar
def _nearest(tile: Floats, count: int, level: Lanes) -> Lanes:
    other = level
    for i in range(0, count - 1, 2):
        level, other = lesser(load(tile, i * WIDTH), level), lesser(load(tile, (i + 1) * WIDTH), other)
    return lesser(load(tile, (count - 1) * WIDTH), lesser(level, other))


@kernel((*WALK, VECTOR, VECTOR, types.float64))
def gaussian_sums(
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
    inverse_width: Floats,
    log_floor: Floats,
    tolerance: float,
) -> None:
    """The log of the sum of weight * exp(-distance**2), within `tolerance` times that sum plus the floor.

    Sums are kept relative to the nearest point so far, so they never underflow. A node is dropped if the most
    that it could add is a small share of the error that is still allowed; the sum only grows, so that holds.
    """
    n_points, n_columns, n_leaves = points.shape[0], points.shape[1], nodes.shape[0] // 2
    quick = tolerance >= 2 * QUICK_EXP_ERROR
    allowed = (tolerance - QUICK_EXP_ERROR if quick else tolerance) * 0.99
    for first in range(0, order.size, WIDTH):
        for lane in range(WIDTH):
            tile[lane] = -peek(log_floor, peek(order, min(first + lane, order.size - 1))) if log_floor.size else _FAR
        level = lesser(load(tile, 0), _FAR)
        known, total, dropped = if_less(level, _FAR, 1.0, 0.0), splat(0.0), splat(0.0)
        fill_packet(queries, order, first, own, packet)
        stack[0], waiting = 1, 1
        store(tile, TILE * WIDTH, squared_gap(nodes, 1, packet, inverse_width))
        while waiting:
            waiting -= 1
            node = peek(stack, waiting)
            closeness = exp_at_least(greater(lesser(level - load(tile, (TILE + waiting) * WIDTH), 600.0), -700.0))
            most = closeness * peek(nodes, node * nodes.shape[1] + TOTAL)
            if not any_less((total + known) * allowed - dropped, most * _BUDGET_SHARES):
                dropped += most
            elif node < n_leaves:
                left = squared_gap(nodes, 2 * node, packet, inverse_width)
                right = squared_gap(nodes, 2 * node + 1, packet, inverse_width)
                # The query that has found the least so far chooses the way.
                found = lesser(level, 1e9)
                right_first = int(least_of(right - found) < least_of(left - found))
                at_left, at_right = waiting + 1 - right_first, waiting + right_first
                stack[np.uint64(at_left)], stack[np.uint64(at_right)] = 2 * node, 2 * node + 1
                store(tile, (TILE + at_left) * WIDTH, left)
                store(tile, (TILE + at_right) * WIDTH, right)
                waiting += 2
            else:
                stop = leaf_start(node + 1 - n_leaves, n_leaves, n_points)
                for start in range(leaf_start(node - n_leaves, n_leaves, n_points), stop, TILE):
                    count = min(TILE, stop - start)
                    squared_distances(points, start, count, packet, inverse_width, tile)
                    if own.size:
                        leave_out(tile, start, count, load(packet, n_columns * WIDTH))
                    nearest = _nearest(tile, count, level)
                    if any_less(nearest, level):
                        rescale = exp_nonpositive(nearest - level)
                        level, total, known, dropped = nearest, total * rescale, known * rescale, dropped * rescale
                    part = splat(0.0)
                    if quick:
                        for i in range(count):
                            part += quick_exp(level - load(tile, i * WIDTH)) * weight_at(weight, start + i)
                    else:
                        for i in range(count):
                            part += exp_nonpositive(level - load(tile, i * WIDTH)) * weight_at(weight, start + i)
                    total += part
        store(tile, 0, total)
        store(tile, WIDTH, level)
        for lane in range(min(WIDTH, order.size - first)):
            out[np.uint64(peek(order, first + lane))] = math.log(peek(tile, lane)) - peek(tile, WIDTH + lane)
