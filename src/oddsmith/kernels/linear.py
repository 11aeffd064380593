"""A linear model's scores, loss and gradient, in one pass over a block.

Coefficients are (scores, features): a tile's columns first, then a slot for each category code.
A binary model has one score, the second class's log-odds.
"""

import numpy as np
from numba import types

from oddsmith.arrays import Codes, Floats
from oddsmith.kernels.in_place import gradient_in_place, scores_in_place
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
from oddsmith.kernels.memory import is_row_major, matrix_in
from oddsmith.kernels.tiles import LAYOUT, Layout, fill_tile, tile_in, tile_rows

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
def _reads_in_place(layout: Layout, theta: Floats) -> bool:
    return theta.shape[0] == 1 and layout[2].size == 0


@helper
def _times_scale(dense: Floats, scale: Floats) -> None:
    for j in range(scale.size):
        dense[0, 1 + j] *= scale[j]


@helper
def _dense_part(numbers: Floats, layout: Layout, theta: Floats, scratch: Floats) -> Floats:
    """The coefficients of a tile's columns, made contiguous at the end of `scratch`."""
    width = 1 + numbers.shape[1] + layout[2].size
    dense = matrix_in(scratch, scratch.size - theta.shape[0] * width, theta.shape[0], width)
    for k in range(theta.shape[0]):
        for j in range(width):
            dense[k, j] = theta[k, j]
    if _reads_in_place(layout, theta):
        _times_scale(dense, layout[1])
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
    if _reads_in_place(layout, theta):
        scores_in_place(numbers, start, centre, dense, scores)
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
        if _reads_in_place(layout, theta):
            gradient_in_place(numbers, start, layout[0], scores, part)
            _times_scale(part, layout[1])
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
    numbers: Floats, codes: Codes, layout: Layout, theta: Floats, output: int, out: Floats, rows: int, scratch: Floats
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
