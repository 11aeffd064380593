"""Kernel weights of a query's neighbours, added up by each neighbour's bin.

Each node of a k-d tree has a run of slots: a leaf's rows, or a weighted sample of the rows below it. `points` holds
eight slots at a time, a run of lanes an axis. Along an axis, the exponent is the lesser of the squared difference and
the axis's cap, times its precision. A query skips the axes in which it is NaN.
"""

import math

import numpy as np
from numba import types

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.kernels.bells import PEAK, bell, mass_between, offset
from oddsmith.kernels.elementary import exp_nonpositive, quick_exp
from oddsmith.kernels.jit import helper, kernel, reads, scalar, writes
from oddsmith.kernels.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    greater,
    if_equal,
    if_less,
    least_of,
    lesser,
    load,
    peek,
    splat,
    store,
    sum_of,
)
from oddsmith.kernels.memory import borrowed
from oddsmith.kernels.tree import CORNERS, POINTS, TOTAL, VECTOR

SAMPLE = 32  # slots for a node that is not a leaf
BUDGET = 2_048  # slots that a query may visit in a tree
_MOST_NODES = BUDGET // WIDTH
_LOG_NEGLIGIBLE = 7.0  # A node this far behind the weight that is known is left out.
_LOG_MINOR = 4.0  # One this far behind is not worth more than its sample.
_SCRATCH, _MATRIX, _INDICES = writes(types.float64), writes(types.float64, 2), writes(types.int64)

# points, each slot's weight, bin and row; the nodes, with the logs of their weights; each node's run of slots
Slots = tuple[Floats, Floats, Codes, Floats, Floats, Indices]
_SLOTS = types.Tuple((VECTOR, VECTOR, reads(types.uint32), VECTOR, POINTS, reads(types.int64, 2)))
# the query, its precisions, a number for each slot visited, the heap's keys, the heap, the nodes chosen
Work = tuple[Floats, Floats, Floats, Floats, Indices, Indices]
_WORK = types.Tuple((_SCRATCH, _SCRATCH, _SCRATCH, _SCRATCH, _INDICES, _INDICES))


def work_for(n_axes: int, most_slots: int) -> Work:
    heap = np.empty(_MOST_NODES), np.empty(_MOST_NODES, np.int64), np.empty(_MOST_NODES, np.int64)
    return np.empty(n_axes), np.empty(n_axes), aligned_zeros(most_slots + 4 * SAMPLE), *heap


@kernel((reads(types.int64, 2), reads(types.uint32), _INDICES, _SCRATCH, _INDICES))
def sample_nodes(runs: Indices, row_bins: Codes, rows: Indices, weight: Floats, pool: Indices) -> None:
    """Fill each inner node's slots from its children's, one from each equal share of their weight in order of bin."""
    draw = 1
    for node in range(len(runs) // 2 - 1, 0, -1):
        count, total = 0, 0.0
        for child in (2 * node, 2 * node + 1):
            for slot in range(runs[child, 0], runs[child, 1]):
                key, at = (np.int64(row_bins[rows[slot]]) << 32) + slot, count
                while at and pool[at - 1] > key:
                    pool[at], at = pool[at - 1], at - 1
                pool[at], count, total = key, count + 1, total + weight[slot]
        at, passed = 0, weight[pool[0] & 0xFFFFFFFF]
        for k in range(SAMPLE):
            draw = draw * 48271 % 2147483647
            while passed < (k + draw / 2147483647) * total / SAMPLE and at + 1 < count:
                at += 1
                passed += weight[pool[at] & 0xFFFFFFFF]
            rows[runs[node, 0] + k], weight[runs[node, 0] + k] = rows[pool[at] & 0xFFFFFFFF], total / SAMPLE


@scalar
def _gap(nodes: Floats, node: int, query: Floats, precision: Floats, caps: Floats) -> float:
    total, corner = 0.0, node * nodes.shape[1] + CORNERS
    for j in range(caps.size):
        value = peek(query, j)
        outside = greater(greater(peek(nodes, corner + j) - value, value - peek(nodes, corner + caps.size + j)), 0.0)
        total += lesser(outside * outside, peek(caps, j)) * peek(precision, j)
    return total


@scalar
def _push(keys: Floats, heap: Indices, size: int, key: float, node: int) -> None:
    at = size + 1
    while at > 1 and peek(keys, at >> 1) < key:
        keys[np.uint64(at)], heap[np.uint64(at)], at = peek(keys, at >> 1), peek(heap, at >> 1), at >> 1
    keys[np.uint64(at)], heap[np.uint64(at)] = key, node


@scalar
def _pop(keys: Floats, heap: Indices, size: int) -> None:
    key, node, at = peek(keys, size), peek(heap, size), 1
    while 2 * at < size:
        child = 2 * at + int(peek(keys, 2 * at + 1) > peek(keys, 2 * at))
        if peek(keys, child) <= key:
            break
        keys[np.uint64(at)], heap[np.uint64(at)], at = peek(keys, child), peek(heap, child), child
    keys[np.uint64(at)], heap[np.uint64(at)] = key, node


@scalar
def _exponents(points: Floats, slot: int, query: Floats, precision: Floats, caps: Floats) -> Lanes:
    total = splat(0.0)
    for j in range(caps.size):
        apart = load(points, slot * caps.size + j * WIDTH) - peek(query, j)
        total += lesser(apart * apart, peek(caps, j)) * peek(precision, j)
    return total


@scalar
def _add_to_bins(weights: Lanes, found: Floats, used: int, bins: Codes, slot: int, totals: Floats) -> None:
    store(found, used, weights)
    for lane in range(WIDTH):
        totals[peek(bins, slot + lane)] += peek(found, used + lane)


@scalar
def _weigh_node(
    slots: Slots, work: Work, caps: Floats, node: int, own: float, kept: float, used: int, totals: Floats
) -> tuple[int, float]:
    points, weight, bins, rows, _, runs = slots
    total = splat(0.0)
    for slot in range(peek(runs, 2 * node), peek(runs, 2 * node + 1), WIDTH):
        found = load(weight, slot) * quick_exp(0.0 - _exponents(points, slot, work[0], work[1], caps))
        if own >= 0:
            found = if_equal(load(rows, slot), own, found * kept, found)
        _add_to_bins(found, work[2], used, bins, slot, totals)
        used, total = used + WIDTH, total + found
    return used, sum_of(total)


@helper
def _weigh(
    slots: Slots, work: Work, caps: Floats, known: float, own: float, kept: float, totals: Floats
) -> tuple[int, float]:
    """Open the nodes that could weigh most while the budget lasts, and let their samples stand for the others.

    Writes the nodes and their slots' weights to `work`, and adds those to `totals`. Returns how many nodes, and
    their weight plus `known`. Of the row `own`, the share `kept` counts.
    """
    nodes, n_leaves = slots[4], len(slots[4]) // 2
    query, precision, _, keys, heap, chosen = work
    keys[1], heap[1] = np.inf, 1
    size, count, used, log_known = 1, 0, 0, math.log(known)
    while size:
        key, node = peek(keys, 1), peek(heap, 1)
        _pop(keys, heap, size)
        size -= 1
        if node >= n_leaves or key < log_known - _LOG_MINOR or used + (size + 2) * SAMPLE > BUDGET:
            if key < log_known - _LOG_NEGLIGIBLE:
                break
            chosen[np.uint64(count)], count = node, count + 1
            used, found = _weigh_node(slots, work, caps, node, own, kept, used, totals)
            known += found
            if found > 0.02 * known:
                log_known = math.log(known)
        else:
            for child in (2 * node, 2 * node + 1):
                key = peek(nodes, child * nodes.shape[1] + TOTAL) - _gap(nodes, child, query, precision, caps)
                if key >= log_known - _LOG_NEGLIGIBLE:
                    _push(keys, heap, size, key, child)
                    size += 1
    return count, known


@helper
def _weigh_exactly(slots: Slots, work: Work, caps: Floats, totals: Floats) -> float:
    """Every row of a tree of one leaf, relative to the nearest, so that no query is too far."""
    points, weight, found = slots[0], slots[1], work[2]
    nearest, total = splat(np.inf), splat(0.0)
    for slot in range(0, weight.size, WIDTH):
        exponents = if_less(0.0, load(weight, slot), _exponents(points, slot, work[0], work[1], caps), np.inf)
        store(found, slot, exponents)
        nearest = lesser(nearest, exponents)
    level = least_of(nearest)
    for slot in range(0, weight.size, WIDTH):
        weights = load(weight, slot) * exp_nonpositive(greater(level - load(found, slot), -800.0))
        _add_to_bins(weights, found, slot, slots[2], slot, totals)
        total += weights
    return sum_of(total)


@scalar
def _take_query(queries: Floats, row: int, precisions: Floats, work: Work) -> None:
    for j in range(precisions.size):
        value = queries[row, j]
        work[0][j], work[1][j] = (value, precisions[j]) if value == value else (0.0, 0.0)


@kernel((_SLOTS, _WORK, VECTOR, VECTOR, POINTS, VECTOR, _MATRIX))
def bin_shares(
    slots: Slots, work: Work, precisions: Floats, caps: Floats, queries: Floats, prior: Floats, out: Floats
) -> None:
    """Each bin's share of each query's weight, which includes `prior`. With no prior, the sum is exact."""
    slots, work, known = borrowed(slots), borrowed(work), prior.sum()
    precisions, caps, queries, prior, out = borrowed((precisions, caps, queries, prior, out))
    for row in range(len(queries)):
        _take_query(queries, row, precisions, work)
        shares = out[row]
        for g in range(shares.size):
            shares[g] = prior[g]
        unit = 1 / (
            _weigh(slots, work, caps, known, -1.0, 1.0, shares)[1]
            if known
            else _weigh_exactly(slots, work, caps, shares)
        )
        for g in range(shares.size):
            shares[g] *= unit


# The columns of `cases`: a held-out row, the share of it that stays, its bin and its share of the prior; its value
# and two mirror images of that; half of a whole-number step; and the least that its likelihood counts for.
ROW, KEPT, BIN, OWN_PRIOR, VALUE, LOW_IMAGE, HIGH_IMAGE, HALF_STEP, FLOOR, N_FACTS = range(10)
# The rows of `curves`. The last two say how each width's log moves with two settings.
CENTRES, INVERSE_WIDTHS, ANCHORS, BY_WIDTH, BY_POWER = range(5)
# `out` has the log-likelihood, and its derivatives in the prior's log, those two, the reach's log and, if it
# has room, the precisions' logs.
N_SCORES = 5


@helper
def _fit_curves(
    case: Floats, curves: Floats, reach: float, mean: float, totals: Floats, heights: Floats
) -> tuple[float, float, float, float]:
    """Write each curve's likelihood. Returns their sum's derivatives in the two settings, the reach and the centres."""
    half, count = peek(case, HALF_STEP), curves.shape[1]
    by_width = by_power = by_reach = by_centre = splat(0.0)
    for g in range(0, count, WIDTH):
        apart, inverse = (load(curves, CENTRES * count + g) - mean) * reach, load(curves, INVERSE_WIDTHS * count + g)
        height = widening = moving = splat(0.0)
        for image in range(VALUE, HIGH_IMAGE + 1):
            value = peek(case, image) - mean
            if abs(value) == np.inf:
                continue
            if half:
                start, stop = offset(value - half, apart, inverse), offset(value + half, apart, inverse)
                at_start, at_stop = bell(start), bell(stop)
                height += mass_between(start, stop, at_start, at_stop) * (0.5 / half)
                widening += (start * at_start - stop * at_stop) * (0.5 * PEAK / half)
                moving += (at_start - at_stop) * inverse * (0.5 * PEAK / half)
            else:
                z = offset(value, apart, inverse)
                density = bell(z) * inverse * PEAK
                height += density
                widening += density * (z * z - 1.0)
                moving += density * z * inverse
        store(heights, g, height)
        widening, moving = widening * load(totals, g), moving * load(totals, g)
        by_width += widening * load(curves, BY_WIDTH * count + g)
        by_power += widening * load(curves, BY_POWER * count + g)
        by_reach, by_centre = by_reach + moving * apart, by_centre + moving
    return sum_of(by_width), sum_of(by_power), sum_of(by_reach), sum_of(by_centre)


@helper
def _by_precisions(slots: Slots, work: Work, caps: Floats, count: int, gains: Floats, out: Floats) -> None:
    """The derivatives in the precisions' logs, from what a unit of weight in each bin gains."""
    points, _, bins, _, _, runs = slots
    query, precision, found, _, _, chosen = work
    used = 0
    for at in range(count):
        for slot in range(peek(runs, 2 * peek(chosen, at)), peek(runs, 2 * peek(chosen, at) + 1), WIDTH):
            for lane in range(WIDTH):
                found[np.uint64(used + lane)] *= peek(gains, np.int64(peek(bins, slot + lane)))
            used += WIDTH
    for j in range(caps.size):
        pulls, used = splat(0.0), 0
        for at in range(count):
            for slot in range(peek(runs, 2 * peek(chosen, at)), peek(runs, 2 * peek(chosen, at) + 1), WIDTH):
                apart = load(points, slot * caps.size + j * WIDTH) - peek(query, j)
                pulls, used = pulls + lesser(apart * apart, peek(caps, j)) * load(found, used), used + WIDTH
        out[N_SCORES + j] = -sum_of(pulls) * precision[j]


@kernel((_SLOTS, _WORK, VECTOR, VECTOR, POINTS, VECTOR, POINTS, POINTS, types.float64, _SCRATCH, _MATRIX, _MATRIX))
def held_out_scores(
    slots: Slots,
    work: Work,
    precisions: Floats,
    caps: Floats,
    queries: Floats,
    prior: Floats,
    cases: Floats,
    curves: Floats,
    reach: float,
    gains: Floats,
    shares: Floats,
    out: Floats,
) -> None:
    """Score rows under the others, and write their bins' shares. Bins past the curves are point masses."""
    slots, work, known, n_curves = borrowed(slots), borrowed(work), prior.sum(), curves.shape[1]
    precisions, caps, queries, prior = borrowed((precisions, caps, queries, prior))
    cases, curves, gains, shares, out = borrowed((cases, curves, gains, shares, out))
    for row in range(len(queries)):
        case, totals, own_bin = cases[row], shares[row], int(cases[row, BIN])
        own_prior = min(known * case[OWN_PRIOR], prior[own_bin])
        for g in range(prior.size):
            totals[g], gains[g] = prior[g], 0.0
        totals[own_bin] -= own_prior
        _take_query(queries, row, precisions, work)
        count, total = _weigh(slots, work, caps, known - own_prior, case[ROW], case[KEPT], totals)
        smooth, mean, fit, slopes = 1e-300, 0.0, 0.0, (0.0, 0.0, 0.0, 0.0)
        for g in range(n_curves):
            smooth, mean = smooth + totals[g], mean + totals[g] * peek(curves, ANCHORS * n_curves + g)
        mean /= smooth
        if own_bin < n_curves:
            slopes = _fit_curves(case, curves, reach, mean, totals, gains)
        else:
            gains[own_bin] = 1.0
        for g in range(prior.size):
            fit += totals[g] * gains[g]
        floored, pull, by_prior = fit + case[FLOOR] * total, slopes[3] * (1 - reach) / smooth, 0.0
        for g in range(n_curves):
            gains[g] += pull * (peek(curves, ANCHORS * n_curves + g) - mean)
        typical, per_fit, unit = fit / total, 1 / floored, 1 / total
        for g in range(prior.size):
            gains[g] = (gains[g] - typical) * per_fit
            by_prior += prior[g] * gains[g]
            totals[g] *= unit
        out[row, 0], out[row, 1] = math.log(floored / total), by_prior - own_prior * gains[own_bin]
        out[row, 2], out[row, 3], out[row, 4] = slopes[0] / floored, slopes[1] / floored, slopes[2] / floored
        if out.shape[1] > N_SCORES:
            _by_precisions(slots, work, caps, count, gains, out[row])
