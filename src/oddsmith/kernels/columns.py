"""One pass over the columns of a matrix: their extents, and their bins."""

import numpy as np
from numba import types

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.jit import NUMBERS, WEIGHT, helper, kernel, reads, scalar, writes
from oddsmith.kernels.lanes import (
    WIDTH,
    Lanes,
    floor,
    greater,
    if_less,
    least_of,
    lesser,
    load,
    load_every,
    peek,
    splat,
    store,
    sum_of,
)
from oddsmith.kernels.memory import prefetch

TILE = 256
# A column's row in the table that `find_bins` reads. Uneven bins have a SCALE of 0.
LOW, SCALE, SLACK, N_BINS, FIRST_EDGE, STRIDE = range(6)
COPIES = 4  # Counting into copies by turns keeps one addition from waiting for the last.
_BYTES_AHEAD = 1 << 13
_FLOATS = writes(types.float64)


@scalar
def column_lanes(numbers: Floats, row: int, column: int) -> Lanes:
    """Eight rows of a column, in any layout. Past the end, the last row repeats."""
    step, count = numbers.strides[0] >> 3, numbers.shape[0] - row
    offset = row * step + column * (numbers.strides[1] >> 3)
    if count < WIDTH:
        return load_every(numbers, offset, step, count)
    return load(numbers, offset) if step == 1 else load_every(numbers, offset, step, WIDTH)


@kernel((NUMBERS, writes(types.float64, 2)))
def widen_extents(numbers: Floats, extents: Floats) -> bool:
    """Widen the rows of `extents` to each column's least and greatest value. False if a value is not finite."""
    zeros = splat(0.0)
    for start in range(0, numbers.shape[0], 8 * TILE):
        for j in range(numbers.shape[1]):
            low, high = splat(extents[0, j]), splat(extents[1, j])
            for row in range(start, min(start + 8 * TILE, numbers.shape[0]), WIDTH):
                values = column_lanes(numbers, row, j)
                low, high, zeros = lesser(values, low), greater(values, high), zeros + values * 0.0
            extents[0, j], extents[1, j] = least_of(low), -least_of(0.0 - high)
    return sum_of(zeros) == 0.0


@helper
def _count_at_most(ordered: Floats, first: int, size: int, values: Floats, count: int, out: Array) -> None:
    """Binary searches of `ordered[first:first + size]`, a step of each in turn so that their loads overlap."""
    for i in range(count):
        out[i] = first
    while size > 1:
        half = size >> 1
        for i in range(count):
            at = peek(out, i)
            out[i] = at + half * int(peek(ordered, at + half - 1) <= peek(values, i))
        size -= half
    for i in range(count):
        at = peek(out, i)
        out[i] = at - first + int(peek(ordered, at) <= peek(values, i))


@kernel((reads(types.float64), reads(types.float64), writes(types.int64)))
def count_at_most(ordered: Floats, values: Floats, out: Array) -> None:
    """How many of `ordered`, which is not empty, are at most each value."""
    for start in range(0, values.size, TILE):
        _count_at_most(ordered, 0, ordered.size, values[start:], min(TILE, values.size - start), out[start:])


@scalar
def _add_bins(
    numbers: Floats, start: int, count: int, j: int, table: Floats, edges: Floats, found: Array, scratch: Floats
) -> None:
    """Add column `j`'s bins, times its stride, to the head of `scratch`. Outside is -inf, and not finite is NaN."""
    low, scale, slack, n_bins, stride = (
        table[j, LOW],
        table[j, SCALE],
        table[j, SLACK],
        table[j, N_BINS],
        table[j, STRIDE],
    )
    if scale == 0.0:
        for i in range(0, count, WIDTH):
            store(scratch, TILE + i, column_lanes(numbers, start + i, j))
        _count_at_most(edges, int(table[j, FIRST_EDGE]), int(n_bins) + 1, scratch[TILE:], count, found)
        for i in range(count):
            inside = 0 < peek(found, i) <= n_bins
            scratch[i] += ((peek(found, i) - 1) * stride if inside else -np.inf) + 0.0 * peek(scratch, TILE + i)
        return
    for i in range(0, count, WIDTH):
        prefetch(numbers, (start + i) * numbers.strides[0] + j * numbers.strides[1] + _BYTES_AHEAD, 1)
        values = column_lanes(numbers, start + i, j)
        position = (values - low) * scale + slack
        cell = lesser(floor(position), n_bins - 1.0) * stride
        cell = if_less(position, 0.0, -np.inf, if_less(n_bins + 2.0 * slack, position, -np.inf, cell))
        store(scratch, i, load(scratch, i) + cell + values * 0.0)


@kernel((NUMBERS, WEIGHT, reads(types.float64, 2), reads(types.float64), _FLOATS, _FLOATS))
def find_bins(numbers: Floats, weight: Floats, table: Floats, edges: Floats, cells: Floats, counts: Floats) -> None:
    """Write each row's cell to `cells`, or if that is empty add its weight to `counts`.

    `counts` has `COPIES` numbers a cell, or one if `weight` and all would not fit in cache. Its first two cells are
    for rows that are outside, and rows that are not finite.
    """
    scratch, found, slots = np.empty(2 * TILE), np.empty(TILE, np.int64), np.empty(TILE, np.int32)
    copies = float(counts.size // (2 + int(table[0, STRIDE] * table[0, N_BINS])))
    for lane in range(WIDTH):
        scratch[lane] = lane % max(copies, 1.0)
    copy = load(scratch, 0)
    for start in range(0, numbers.shape[0], TILE):
        count = min(TILE, numbers.shape[0] - start)
        for i in range(0, count, WIDTH):
            store(scratch, i, splat(0.0))
        for j in range(numbers.shape[1]):
            _add_bins(numbers, start, count, j, table, edges, found, scratch)
        if cells.size:
            for i in range(count):
                cells[np.uint64(start + i)] = peek(scratch, i)
            continue
        for i in range(0, count, WIDTH):
            cell = load(scratch, i)
            store(slots, i, if_less(cell, 0.0, 0.0, greater(cell + 2.0, 1.0)) * copies + copy)
        if weight.size:
            for i in range(count):
                counts[np.uint32(peek(slots, i))] += peek(weight, start + i)
        else:
            for i in range(count):
                counts[np.uint32(peek(slots, i))] += 1.0
