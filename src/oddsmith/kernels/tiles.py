"""Standardised tiles: the few rows of the design matrix that exist at one time.

A tile's columns are a one, the standardised numbers with 0 where missing, then the missing-value indicators.
It keeps the memory order of its input, since transposing would cost more than all the arithmetic.
"""

from numba import types

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.kernels.jit import NUMBERS, WEIGHT, helper, kernel, reads, scalar, writes
from oddsmith.kernels.memory import column_of, is_row_major, matrix_in, prefetch, row_of

# Each number's centre and scale, the numbers that have indicators, and each category's first coefficient.
Layout = tuple[Floats, Floats, Indices, Indices]
LAYOUT = types.Tuple((reads(types.float64), reads(types.float64), reads(types.int64), reads(types.int64)))


def tile_rows(width: int) -> int:
    """Rows in a tile that stays in the level-two cache."""
    return 512 if width <= 48 else 256 if width <= 128 else 128 if width <= 512 else 32 if width <= 2048 else 16


@scalar
def centred(value: float, centre: float) -> float:
    return value - centre if value == value else 0.0


@scalar
def tile_in(scratch: Floats, numbers: Floats, count: int, width: int) -> Floats:
    """Room for a tile: (count, width) for row-major numbers, and its transpose otherwise."""
    by_row = is_row_major(numbers)
    return matrix_in(scratch, 0, count if by_row else width, width if by_row else count)


@helper
def fill_tile(numbers: Floats, start: int, layout: Layout, factor: Floats, tile: Array) -> None:
    """Fill `tile` from row `start` on, each row times its `factor` unless that is empty."""
    centre, scale, gaps, _ = layout
    n_numbers = numbers.shape[1]
    scaled = factor.size > 0
    if is_row_major(numbers):
        for i in range(tile.shape[0]):
            prefetch(numbers, (start + i + 16) * numbers.strides[0], 8 * n_numbers)
            row = row_of(numbers, start + i)
            tile[i, 0] = times = factor[i] if scaled else 1.0
            for j in range(n_numbers):
                tile[i, 1 + j] = centred(row[j], centre[j]) * scale[j] * times
            for g in range(gaps.size):
                tile[i, 1 + n_numbers + g] = 0.0 if row[gaps[g]] == row[gaps[g]] else times
        return
    count = tile.shape[1]
    for i in range(count):
        tile[0, i] = factor[i] if scaled else 1.0
    for j in range(n_numbers):
        prefetch(numbers, j * numbers.strides[1] + 8 * (start + count), 8 * count)
        column, middle, unit = column_of(numbers, j, start, count), centre[j], scale[j]
        for i in range(count):
            tile[1 + j, i] = centred(column[i], middle) * unit * tile[0, i]
    for g in range(gaps.size):
        column = column_of(numbers, gaps[g], start, count)
        for i in range(count):
            tile[1 + n_numbers + g, i] = 0.0 if column[i] == column[i] else tile[0, i]


@kernel(*[(NUMBERS, types.intp, LAYOUT, WEIGHT, writes(real, 2)) for real in (types.float32, types.float64)])
def scaled_tile(numbers: Floats, start: int, layout: Layout, factor: Floats, tile: Array) -> None:
    fill_tile(numbers, start, layout, factor, tile)
