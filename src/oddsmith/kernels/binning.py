"""Which cell of a histogram each row falls in."""

import numpy as np
from numba import types

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.columns import TILE, advance_past, tile_of
from oddsmith.kernels.jit import NUMBERS, WEIGHT, kernel, reads, scalar, writes
from oddsmith.kernels.lanes import WIDTH, floor, greater, if_less, lesser, load, peek, splat, store
from oddsmith.kernels.memory import prefetch, vector_in

# A column's row of the table. A value's even position is (value - LOW) * SCALE + SLACK, which is its bin unless
# SEARCHED is above zero. Then it picks one of the GUIDES entries of `lookup` from FIRST_GUIDE on. That entry says
# where in `lookup` to begin a search of SEARCHED thresholds, of which the column's first is at FIRST_THRESHOLD.
LOW, SCALE, SLACK, N_BINS, STRIDE, SEARCHED, FIRST_GUIDE, FIRST_THRESHOLD = range(8)
GUIDES = 1024
COPIES = 4  # Counting into copies by turns keeps one addition from waiting for the last.
SCRATCH_FLOATS = 3 * TILE
_TILES_AHEAD = 4
_FLOATS = writes(types.float64)


@scalar
def _add_even(values: Floats, axis: Floats, cells: Floats) -> None:
    low, scale, slack, n_bins, stride = axis[LOW], axis[SCALE], axis[SLACK], axis[N_BINS], axis[STRIDE]
    for i in range(0, TILE, WIDTH):
        position = (load(values, i) - low) * scale + slack
        cell = if_less(position, 0.0, -np.inf, lesser(floor(position), n_bins - 1.0) * stride)
        cell = if_less(n_bins + 2.0 * slack, position, -np.inf, cell)
        store(cells, i, load(values, i) * 0.0 + (load(cells, i) + cell))


@scalar
def _add_uneven(values: Floats, axis: Floats, lookup: Floats, cells: Floats, found: Array, bins: Floats) -> None:
    low, scale, first_guide = axis[LOW], axis[SCALE], axis[FIRST_GUIDE]
    for i in range(0, TILE, WIDTH):
        store(found, i, floor(greater(lesser((load(values, i) - low) * scale, GUIDES - 1.0), 0.0)) + first_guide)
    for i in range(TILE):
        found[i] = np.int32(peek(lookup, peek(found, i)))
    advance_past(lookup, int(axis[SEARCHED]), values, TILE, found)
    for i in range(TILE):
        bins[i] = peek(found, i)
    before, n_bins, stride = axis[FIRST_THRESHOLD] + 1, axis[N_BINS], axis[STRIDE]
    for i in range(0, TILE, WIDTH):
        found_bin = load(bins, i) - before
        cell = if_less(found_bin, 0.0, -np.inf, if_less(found_bin, n_bins, found_bin * stride, -np.inf))
        store(cells, i, load(values, i) * 0.0 + (load(cells, i) + cell))


@scalar
def _count(slots: Array, start: int, count: int, weight: Floats, numbers: Floats, counts: Floats) -> None:
    """Counting leaves memory idle, so this also asks for the first two columns of a later tile."""
    ahead = (start + _TILES_AHEAD * TILE) * numbers.strides[0]
    step, second = (128, 64) if numbers.strides[0] > 8 else (64, numbers.strides[1] * (numbers.shape[1] > 1))
    if weight.size or count < TILE:
        for i in range(count):
            counts[np.uint32(peek(slots, i))] += peek(weight, start + i) if weight.size else 1.0
        return
    for line in range(TILE // WIDTH):
        prefetch(numbers, ahead + line * step, 1)
        prefetch(numbers, ahead + line * step + second, 1)
        for lane in range(WIDTH):
            counts[np.uint32(peek(slots, line * WIDTH + lane))] += 1.0


@kernel((NUMBERS, WEIGHT, reads(types.float64, 2), reads(types.float64), types.intp, _FLOATS, _FLOATS))
def find_bins(
    numbers: Floats, weight: Floats, table: Floats, lookup: Floats, copies: int, out: Floats, scratch: Floats
) -> None:
    """Add each row's weight to one of the `copies` counters of its cell. With no copies, write its cell to `out`.

    The counters begin with two spare cells, for rows that are outside and rows that are not finite. Written out,
    those are -inf and NaN.
    """
    slots = np.empty(TILE, np.int32)
    cells, spare = vector_in(scratch, TILE, TILE), vector_in(scratch, 2 * TILE, TILE)
    for lane in range(WIDTH):
        scratch[lane] = lane & (copies - 1)
    copy = load(scratch, 0)
    for start in range(0, numbers.shape[0], TILE):
        count = min(TILE, numbers.shape[0] - start)
        for i in range(0, TILE, WIDTH):
            store(cells, i, splat(0.0))
        for j in range(numbers.shape[1]):
            values, axis = tile_of(numbers, j, start, scratch), vector_in(table, j * table.shape[1], table.shape[1])
            if axis[SEARCHED] > 0:
                _add_uneven(values, axis, lookup, cells, slots, spare)
            else:
                _add_even(values, axis, cells)
        if copies == 0:
            for i in range(count):
                out[np.uint64(start + i)] = cells[i]
            continue
        for i in range(0, TILE, WIDTH):
            cell = load(cells, i)
            store(slots, i, if_less(cell, 0.0, 0.0, greater(cell + 2.0, 1.0)) * float(copies) + copy)
        _count(slots, start, count, weight, numbers, out)
