"""Panels: a few rows turned on their side, so that lanes run down a column; and the products taken of them.

A panel is (columns, rows), with spare columns up to a multiple of four. `size`, the number of rows in use, is a
multiple of `STEP`.
"""

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.jit import helper, scalar
from oddsmith.kernels.lanes import (
    HAS_MANY_REGISTERS,
    WIDTH,
    Lanes,
    greater,
    if_less,
    load,
    peek,
    splat,
    store,
    store_transposed,
    sum_of,
)
from oddsmith.kernels.memory import PREFETCH_COLUMNS, prefetch

STEP = 2 * WIDTH
# Products are taken in pairs of four. Where the second four would spill from the registers, they are never stored, so
# the compiler drops them.
_PAIRED = 2 if HAS_MANY_REGISTERS else 1
_LARGEST_SQUARES = 1e290
_BYTES_AHEAD = 1 << 15


def padded(n_columns: int) -> int:
    return -(-n_columns // 4) * 4


@scalar
def _eight_rows(numbers: Floats, rows: Indices, first: int, step: int, column: int) -> tuple[Lanes, ...]:
    return (
        load(numbers, peek(rows, first) * step + column),
        load(numbers, peek(rows, first + 1) * step + column),
        load(numbers, peek(rows, first + 2) * step + column),
        load(numbers, peek(rows, first + 3) * step + column),
        load(numbers, peek(rows, first + 4) * step + column),
        load(numbers, peek(rows, first + 5) * step + column),
        load(numbers, peek(rows, first + 6) * step + column),
        load(numbers, peek(rows, first + 7) * step + column),
    )


@helper
def fill_panel(numbers: Floats, rows: Indices, size: int, consecutive: bool, panel: Floats) -> bool:
    """Copy the listed rows. False if a value is missing, infinite or enormous."""
    n_columns, stride = numbers.shape[1], panel.shape[1]
    down, across = numbers.strides[0] >> 3, numbers.strides[1] >> 3
    if across == 1 and n_columns >= WIDTH:
        for i in range(0, size, WIDTH):
            if consecutive and n_columns <= PREFETCH_COLUMNS:
                prefetch(numbers, 8 * peek(rows, i) * down + _BYTES_AHEAD, 8 * WIDTH * n_columns)
            for start in range(0, n_columns, WIDTH):
                j = min(start, n_columns - WIDTH)
                store_transposed(panel, j * stride + i, stride, _eight_rows(numbers, rows, i, down, j))
    elif down == 1 and consecutive:
        for j in range(n_columns):
            for i in range(0, size, WIDTH):
                store(panel, j * stride + i, load(numbers, j * across + peek(rows, 0) + i))
    else:
        for j in range(n_columns):
            for i in range(size):
                panel[j, i] = peek(numbers, j * across + peek(rows, i) * down)
    squares = splat(0.0)
    for j in range(n_columns):
        for at in range(j * stride, j * stride + size, STEP):
            a, b = load(panel, at), load(panel, at + WIDTH)
            squares += a * a + b * b
    return sum_of(squares) < _LARGEST_SQUARES


@scalar
def _four_products(panel: Floats, i: int, centre: Floats, matrix: Floats, row: int, stop: int) -> tuple[Lanes, ...]:
    """Four rows of `matrix`, up to column `stop`, times `STEP` centred rows of the panel."""
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
    stride, width = panel.shape[1], matrix.shape[1]
    for j in range(stop):
        x0, x1 = load(panel, j * stride + i) - peek(centre, j), load(panel, j * stride + i + WIDTH) - peek(centre, j)
        at = row * width + j
        a = peek(matrix, at)
        b = peek(matrix, at + width)
        c = peek(matrix, at + 2 * width)
        d = peek(matrix, at + 3 * width)
        a0, a1, b0, b1 = a0 + x0 * a, a1 + x1 * a, b0 + x0 * b, b1 + x1 * b
        c0, c1, d0, d1 = c0 + x0 * c, c1 + x1 * c, d0 + x0 * d, d1 + x1 * d
    return a0, a1, b0, b1, c0, c1, d0, d1


@helper
def write_products(panel: Floats, size: int, centre: Floats, matrix: Floats, least: float, out: Floats) -> None:
    """`matrix`, whose rows are padded, times the centred panel; or `least`, where that is more."""
    for row in range(0, matrix.shape[0], 4):
        for i in range(0, size, _PAIRED * WIDTH):
            a0, a1, b0, b1, c0, c1, d0, d1 = _four_products(panel, i, centre, matrix, row, centre.size)
            _store_pair(out, row * size + i, greater(least, a0), greater(least, a1))
            _store_pair(out, (row + 1) * size + i, greater(least, b0), greater(least, b1))
            _store_pair(out, (row + 2) * size + i, greater(least, c0), greater(least, c1))
            _store_pair(out, (row + 3) * size + i, greater(least, d0), greater(least, d1))


@scalar
def _store_pair(out: Floats, at: int, near: Lanes, far: Lanes) -> None:
    store(out, at, near)
    if _PAIRED > 1:
        store(out, at + WIDTH, far)


@helper
def write_log_heights(panel: Floats, size: int, centre: Floats, whiten: Floats, peak: float, out: Floats) -> None:
    """`peak` less half the squared Mahalanobis distance. `whiten` is lower triangular, or one row: a diagonal."""
    n_columns, stride = centre.size, panel.shape[1]
    for i in range(0, size, _PAIRED * WIDTH):
        near = far = splat(0.0)
        if whiten.shape[0] == 1:
            for j in range(n_columns):
                x0 = (load(panel, j * stride + i) - peek(centre, j)) * peek(whiten, j)
                x1 = (load(panel, j * stride + i + WIDTH) - peek(centre, j)) * peek(whiten, j)
                near, far = near + x0 * x0, far + x1 * x1
        else:
            for row in range(0, n_columns, 4):
                a0, a1, b0, b1, c0, c1, d0, d1 = _four_products(panel, i, centre, whiten, row, min(row + 4, n_columns))
                near += (a0 * a0 + b0 * b0) + (c0 * c0 + d0 * d0)
                far += (a1 * a1 + b1 * b1) + (c1 * c1 + d1 * d1)
        near, far = if_less(near, np.inf, near, np.inf), if_less(far, np.inf, far, np.inf)
        _store_pair(out, i, peak - 0.5 * near, peak - 0.5 * far)


@helper
def add_moments(
    panel: Floats, size: int, centre: Floats, roots: Floats, scaled: Floats, first: Floats, second: Floats
) -> None:
    """Add sums about `centre`, weighted by the squares of `roots`. `scaled` is a scratch panel.

    `second` gets the lower triangle of the products, and a little more; or, if it has one row, the squares.
    """
    n_columns, stride, is_full = centre.size, panel.shape[1], second.shape[0] > 1
    for j in range(n_columns):
        sums = squares = splat(0.0)
        for i in range(0, size, WIDTH):
            root = load(roots, i)
            deviation = (load(panel, j * stride + i) - peek(centre, j)) * root
            store(scaled, j * stride + i, deviation)
            sums, squares = sums + deviation * root, squares + deviation * deviation
        first[j] += sum_of(sums)
        if not is_full:
            second[0, j] += sum_of(squares)
    for row in range(0, n_columns if is_full else 0, 4):
        for column in range(0, min(row + 4, n_columns), _PAIRED):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(0.0)
            for i in range(0, size, WIDTH):
                x0 = load(scaled, column * stride + i)
                x1 = load(scaled, (column + 1) * stride + i)
                at = row * stride + i
                a, b = load(scaled, at), load(scaled, at + stride)
                c, d = load(scaled, at + 2 * stride), load(scaled, at + 3 * stride)
                a0, a1, b0, b1 = a0 + x0 * a, a1 + x1 * a, b0 + x0 * b, b1 + x1 * b
                c0, c1, d0, d1 = c0 + x0 * c, c1 + x1 * c, d0 + x0 * d, d1 + x1 * d
            _add_pair(second, row, column, a0, a1)
            _add_pair(second, row + 1, column, b0, b1)
            _add_pair(second, row + 2, column, c0, c1)
            _add_pair(second, row + 3, column, d0, d1)


@scalar
def _add_pair(second: Floats, row: int, column: int, left: Lanes, right: Lanes) -> None:
    second[np.uint64(row), np.uint64(column)] += sum_of(left)
    if _PAIRED > 1:
        second[np.uint64(row), np.uint64(column + 1)] += sum_of(right)
