"""Weighted Gram matrices, X' diag(w) X, of a design matrix that is never built."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types

from oddsmith.arrays import Array, Codes, Floats, as_dense, is_sparse
from oddsmith.kernels.jit import CODES, NUMBERS, WEIGHT, kernel, with_gpu_form, writes
from oddsmith.kernels.memory import is_row_major, matrix_in
from oddsmith.kernels.tiles import LAYOUT, Layout, fill_tile, scaled_tile, tile_in, tile_rows

_CELLS_AT_ONCE = 1 << 17


def dense_gram_cost(width: int) -> float:
    """Rough nanoseconds a row."""
    return 6 + 0.6 * width + width**2 / 80


def rows_a_tile(width: int) -> int:
    return max(_CELLS_AT_ONCE // width, 512 if width < 4096 else 16)


@with_gpu_form
def tiles_of(numbers: Floats, layout: Layout, factor: Floats, real: type) -> Iterator[tuple[int, Array]]:
    """Each tile's first row, and the tile as (columns, rows). Tiles share one buffer."""
    n_rows, width = len(numbers), 1 + numbers.shape[1] + len(layout[2])
    rows = min(n_rows, rows_a_tile(width))
    scratch: Array = np.empty(rows * width, real)
    for start in range(0, n_rows, rows):
        part = as_dense(numbers[start : start + rows])
        count, by_row = len(part), is_row_major.py_func(part)  # type: ignore[attr-defined]
        tile = scratch[: count * width].reshape((count, width) if by_row else (width, count))
        scaled_tile(part, 0, layout, factor[start:], tile)
        yield start, tile.T if by_row else tile


@with_gpu_form
def add_dense_gram(numbers: Floats, layout: Layout, weight: Floats, real: type, out: Floats) -> None:
    """Add the Gram matrix of a tile's columns, multiplied in the precision `real`."""
    largest, factor = 1.0, np.sqrt(weight)
    if real is np.float32:  # Keep within its range, and clear of its slow subnormal numbers.
        largest = factor.max() or 1.0
        factor /= largest
        factor[factor < 1e-12] = 0.0
    for _, columns in tiles_of(numbers, layout, factor, real):
        product = np.dot(columns, columns.T)
        out += product if largest == 1.0 else product * np.float64(largest**2)


@with_gpu_form
def add_power_sums(numbers: Any, layout: Layout, weights: Floats, first: Floats, second: Floats | None) -> None:
    """For each row of `weights`, add the weighted sums of a tile's columns, and perhaps of their squares."""
    if is_sparse(numbers):
        numbers.add_power_sums(layout, weights, first, second)
        return
    for start, columns in tiles_of(numbers, layout, np.empty(0), np.float64):
        part = np.ascontiguousarray(weights[:, start : start + columns.shape[1]])
        first += np.dot(part, columns.T)
        if second is not None:
            second += np.dot(part, np.square(columns, out=columns).T)


@with_gpu_form
def add_level_gram(numbers: Floats, codes: Codes, layout: Layout, weight: Floats, out: Floats) -> None:
    """Add the rows of the Gram matrix that belong to category codes, in its lower triangle."""
    width = 1 + numbers.shape[1] + len(layout[2])
    rows = tile_rows(width)
    _add_level_gram(numbers, codes, layout, weight, out, rows, np.empty((rows + 1) * width))


@kernel((NUMBERS, CODES, LAYOUT, WEIGHT, writes(types.float64, 2), types.intp, writes(types.float64)))
def _add_level_gram(
    numbers: Floats, codes: Codes, layout: Layout, weight: Floats, out: Floats, rows: int, scratch: Floats
) -> None:
    offsets = layout[3]
    width = scratch.size // (rows + 1)
    row = matrix_in(scratch, rows * width, 1, width)
    for start in range(0, numbers.shape[0], rows):
        count = min(rows, numbers.shape[0] - start)
        tile = tile_in(scratch, numbers, count, width)
        fill_tile(numbers, start, layout, weight[start:], tile)
        for i in range(count):
            for j in range(width):
                row[0, j] = tile[i, j] if is_row_major(numbers) else tile[j, i]
            for c in range(offsets.size):
                slot = np.uint64(offsets[c] + codes[c, start + i])
                for j in range(width):
                    out[slot, j] += row[0, j]
    # A pair of columns at a time, so that their part of the matrix stays in cache.
    for c in range(offsets.size):
        for other in range(c + 1):
            first, second = np.uint64(offsets[c]), np.uint64(offsets[other])
            for i in range(weight.size):
                out[first + codes[c, i], second + codes[other, i]] += weight[i]
