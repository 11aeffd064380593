"""A linear model's scores, loss and gradient, in one pass over a block.

Coefficients are (scores, features): a tile's columns first, then a slot for each category code.
A binary model has one score, the second class's log-odds.
"""

import numpy as np
from numba import types

from oddsmith.arrays import Codes, Floats
from oddsmith.kernels.jit import CODES, NUMBERS, TARGET, WEIGHT, helper, kernel, reads, scalar, writes
from oddsmith.kernels.levels import gather, scatter
from oddsmith.kernels.likelihood import (
    WORK_ROWS,
    binary_loss,
    softmax_loss,
    write_log_probabilities,
    write_probabilities,
    write_scores,
)
from oddsmith.kernels.memory import four_rows, is_row_major, matrix_in, prefetch
from oddsmith.kernels.tiles import LAYOUT, Layout, centred, fill_tile, tile_in, tile_rows

SCORES, PROBABILITIES, LOG_PROBABILITIES = range(3)

_THETA = reads(types.float64, 2)
_SCRATCH = writes(types.float64)


def _scratch(numbers: Floats, layout: Layout, theta: Floats) -> tuple[int, Floats]:
    width = 1 + numbers.shape[1] + len(layout[2])
    rows = min(tile_rows(width), len(numbers) or 1)
    return rows, np.empty(rows * (width + len(theta) + 1 + WORK_ROWS) + 2 * len(theta) * width)


def add_loss(
    numbers: Floats, codes: Codes, target: Codes, weight: Floats, layout: Layout, theta: Floats, sums: Floats
) -> None:
    """Add to `sums` the block's flattened gradient, then its loss, then its total curvature."""
    _add_loss(numbers, codes, target, weight, layout, theta, sums, *_scratch(numbers, layout, theta))


def predict(numbers: Floats, codes: Codes, layout: Layout, theta: Floats, output: int, out: Floats) -> int:
    """Fill `out`, which has a column a class. Returns the first row whose score is not finite, or -1."""
    return _predict(numbers, codes, layout, theta, output, out, *_scratch(numbers, layout, theta))


@scalar
def _reads_in_place(numbers: Floats, layout: Layout, theta: Floats) -> bool:
    """With one score a pass is bound by memory, and skipping the tile saves a third of its time."""
    return theta.shape[0] == 1 and layout[2].size == 0 and is_row_major(numbers)


@scalar
def _two_rows_ahead(numbers: Floats) -> int:
    """Bytes to prefetch for each four rows read. The processor follows very long rows better unaided."""
    return 16 * numbers.shape[1] if numbers.shape[1] <= 192 else 0


@helper
def _scores_in_place(numbers: Floats, start: int, centre: Floats, dense: Floats, scores: Floats) -> None:
    count, stride = scores.shape[1], numbers.strides[0]
    for i in range(0, count, 4):
        # The first half of the next tile. `_gradient_in_place` asks for the rest, so memory is never idle.
        prefetch(numbers, (start + count + i // 2) * stride, _two_rows_ahead(numbers))
        a, b, c, d = four_rows(numbers, start + i, start + count - 1)
        sum_a = sum_b = sum_c = sum_d = 0.0
        for j in range(a.size):
            slope, middle = dense[0, 1 + j], centre[j]
            sum_a += centred(a[j], middle) * slope
            sum_b += centred(b[j], middle) * slope
            sum_c += centred(c[j], middle) * slope
            sum_d += centred(d[j], middle) * slope
        scores[0, i] = dense[0, 0] + sum_a
        scores[0, min(i + 1, count - 1)] = dense[0, 0] + sum_b
        scores[0, min(i + 2, count - 1)] = dense[0, 0] + sum_c
        scores[0, min(i + 3, count - 1)] = dense[0, 0] + sum_d


@helper
def _gradient_in_place(numbers: Floats, start: int, layout: Layout, slopes: Floats, out: Floats) -> None:
    centre, scale, _, _ = layout
    count, stride = slopes.shape[1], numbers.strides[0]
    for j in range(out.shape[1]):
        out[0, j] = 0.0
    for i in range(0, count, 4):
        prefetch(numbers, (start + count + (count + i) // 2) * stride, _two_rows_ahead(numbers))
        a, b, c, d = four_rows(numbers, start + i, start + count - 1)
        by_a = slopes[0, i]
        by_b = slopes[0, i + 1] if i + 1 < count else 0.0
        by_c = slopes[0, i + 2] if i + 2 < count else 0.0
        by_d = slopes[0, i + 3] if i + 3 < count else 0.0
        out[0, 0] += by_a + by_b + by_c + by_d
        for j in range(a.size):
            middle = centre[j]
            out[0, 1 + j] += (
                centred(a[j], middle) * by_a
                + centred(b[j], middle) * by_b
                + centred(c[j], middle) * by_c
                + centred(d[j], middle) * by_d
            )
    for j in range(scale.size):
        out[0, 1 + j] *= scale[j]


@helper
def _dense_part(numbers: Floats, layout: Layout, theta: Floats, scratch: Floats) -> Floats:
    """The coefficients of a tile's columns, made contiguous at the end of `scratch`."""
    width = 1 + numbers.shape[1] + layout[2].size
    dense = matrix_in(scratch, scratch.size - theta.shape[0] * width, theta.shape[0], width)
    for k in range(theta.shape[0]):
        for j in range(width):
            dense[k, j] = theta[k, j]
    if _reads_in_place(numbers, layout, theta):
        for j in range(numbers.shape[1]):
            dense[0, 1 + j] *= layout[1][j]
    return dense


@helper
def _forward(
    numbers: Floats,
    codes: Codes,
    start: int,
    layout: Layout,
    theta: Floats,
    dense: Floats,
    tile: Floats,
    scores: Floats,
) -> None:
    centre, _, _, offsets = layout
    if _reads_in_place(numbers, layout, theta):
        _scores_in_place(numbers, start, centre, dense, scores)
    else:
        fill_tile(numbers, start, layout, centre[:0], tile)
        if is_row_major(numbers):
            np.dot(dense, tile.T, scores)
        else:
            np.dot(dense, tile, scores)
    gather(codes, start, offsets, theta, scores)


@kernel((NUMBERS, CODES, TARGET, WEIGHT, LAYOUT, _THETA, writes(types.float64), types.intp, _SCRATCH))
def _add_loss(
    numbers: Floats,
    codes: Codes,
    target: Codes,
    weight: Floats,
    layout: Layout,
    theta: Floats,
    sums: Floats,
    rows: int,
    scratch: Floats,
) -> None:
    dense = _dense_part(numbers, layout, theta, scratch)
    n_scores, width = dense.shape
    gradient = matrix_in(sums, 0, n_scores, theta.shape[1])
    part = matrix_in(scratch, scratch.size - 2 * dense.size, n_scores, width)
    for start in range(0, numbers.shape[0], rows):
        count = min(rows, numbers.shape[0] - start)
        tile = tile_in(scratch, numbers, count, width)
        scores = matrix_in(scratch, rows * width, n_scores, count)
        _forward(numbers, codes, start, layout, theta, dense, tile, scores)
        if n_scores == 1:
            loss, curvature = binary_loss(scores, target[start:], weight[start:])
        else:
            work = matrix_in(scratch, rows * (width + n_scores), WORK_ROWS, count)
            loss, curvature = softmax_loss(scores, target[start:], weight[start:], work)
        sums[-2] += loss
        sums[-1] += curvature
        if _reads_in_place(numbers, layout, theta):
            _gradient_in_place(numbers, start, layout, scores, part)
        elif is_row_major(numbers):
            np.dot(scores, tile, part)
        else:
            np.dot(scores, tile.T, part)
        for k in range(n_scores):
            for j in range(width):
                gradient[k, j] += part[k, j]
        scatter(codes, start, layout[3], scores, gradient)


@helper
def _first_not_finite(scores: Floats) -> int:
    total = 0.0
    for k in range(scores.shape[0]):
        for i in range(scores.shape[1]):
            total += scores[k, i] * 0.0
    if total != 0.0:
        for i in range(scores.shape[1]):
            for k in range(scores.shape[0]):
                if scores[k, i] * 0.0 != 0.0:
                    return i
    return -1


@kernel((NUMBERS, CODES, LAYOUT, _THETA, types.intp, writes(types.float64, 2), types.intp, _SCRATCH))
def _predict(
    numbers: Floats,
    codes: Codes,
    layout: Layout,
    theta: Floats,
    output: int,
    out: Floats,
    rows: int,
    scratch: Floats,
) -> int:
    dense = _dense_part(numbers, layout, theta, scratch)
    n_scores, width = dense.shape
    n_classes = out.shape[1]
    for start in range(0, numbers.shape[0], rows):
        count = min(rows, numbers.shape[0] - start)
        scores = matrix_in(scratch, rows * width, n_classes, count)
        for i in range(count):
            scores[0, i] = 0.0  # A binary model's first class.
        free = matrix_in(scratch, rows * width + (n_classes - n_scores) * count, n_scores, count)
        _forward(numbers, codes, start, layout, theta, dense, tile_in(scratch, numbers, count, width), free)
        bad = _first_not_finite(free)
        if bad >= 0:
            return start + bad
        work = matrix_in(scratch, rows * (width + n_classes), WORK_ROWS, count)
        if output == PROBABILITIES:
            write_probabilities(scores, work, out[start:])
        elif output == LOG_PROBABILITIES:
            write_log_probabilities(scores, work, out[start:])
        else:
            write_scores(scores, out[start:])
    return -1
