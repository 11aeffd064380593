"""Passes over the columns of a matrix in any layout: their extents, and searches among sorted values."""

from numba import types

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.jit import NUMBERS, kernel, reads, scalar, writes
from oddsmith.kernels.lanes import WIDTH, greater, least_of, lesser, load, peek, splat, sum_of
from oddsmith.kernels.memory import column_of, vector_in

TILE = 256


@scalar
def tile_of(numbers: Floats, column: int, start: int, scratch: Floats) -> Floats:
    """`TILE` rows of a column, side by side in memory. Past the end, the last row repeats."""
    step, count = numbers.strides[0] >> 3, numbers.shape[0] - start
    if step == 1 and count >= TILE:
        return column_of(numbers, column, start, TILE)
    first = start * step + column * (numbers.strides[1] >> 3)
    if step == 2 and count >= TILE:  # Known in advance, the step becomes a shuffle of whole vectors.
        for i in range(TILE):
            scratch[i] = peek(numbers, first + 2 * i)
    else:
        for i in range(TILE):
            scratch[i] = peek(numbers, first + step * min(i, count - 1))
    return vector_in(scratch, 0, TILE)


@kernel((NUMBERS, writes(types.float64, 2), writes(types.float64)))
def widen_extents(numbers: Floats, extents: Floats, scratch: Floats) -> bool:
    """Widen the rows of `extents` to each column's least and greatest value. False if a value is not finite."""
    zeros = splat(0.0)
    for start in range(0, numbers.shape[0], TILE):
        for j in range(numbers.shape[1]):
            tile, low, high = tile_of(numbers, j, start, scratch), splat(extents[0, j]), splat(extents[1, j])
            for i in range(0, TILE, 2 * WIDTH):
                a, b = load(tile, i), load(tile, i + WIDTH)
                low, high, zeros = lesser(lesser(a, b), low), greater(greater(a, b), high), zeros + (a * 0.0 + b * 0.0)
            extents[0, j], extents[1, j] = least_of(low), -least_of(0.0 - high)
    return sum_of(zeros) == 0.0


@scalar
def advance_past(ordered: Floats, size: int, values: Floats, count: int, positions: Array) -> None:
    """Move each position past those of the next `size` of `ordered` that are at most its value.

    The binary searches take a step each in turn, so that their loads overlap.
    """
    while size > 0:
        half = max(size >> 1, 1)
        for i in range(count):
            at = peek(positions, i)
            positions[i] = at + half * int(peek(ordered, at + half - 1) <= peek(values, i))
        size -= half


@kernel((reads(types.float64), reads(types.float64), writes(types.int64)))
def count_at_most(ordered: Floats, values: Floats, out: Array) -> None:
    """How many of `ordered` are at most each value. `out` starts as zeros."""
    for start in range(0, values.size, TILE):
        advance_past(ordered, ordered.size, values[start:], min(TILE, values.size - start), out[start:])
