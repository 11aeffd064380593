"""A linear model's scores, loss and gradient, in one pass over a block.

Coefficients are (scores, features): a tile's columns first, then a slot for each category code.
A binary model has one score, the second class's log-odds.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numba import types

from oddsmith.arrays import Codes, Floats, is_sparse
from oddsmith.kernels.in_place import gradient_in_place, scores_in_place
from oddsmith.kernels.jit import CODES, NUMBERS, TARGET, WEIGHT, helper, kernel, reads, with_gpu_form, writes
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
    return rows, np.empty(rows * (width + len(theta) + 1 + WORK_ROWS) + (2 * len(theta) + 1) * width)


@with_gpu_form
def add_loss(
    numbers: Any, codes: Codes, target: Codes, weight: Floats, layout: Layout, theta: Floats, sums: Floats
) -> None:
    """Add to `sums` the block's flattened gradient, then its loss, then its total curvature."""
    if is_sparse(numbers):
        return numbers.add_loss(target, weight, layout, theta, sums)
    return _add_loss(numbers, codes, target, weight, layout, theta, sums, *_scratch(numbers, layout, theta))


@with_gpu_form
def predict(numbers: Any, codes: Codes, layout: Layout, theta: Floats, output: int, out: Floats) -> int:
    """Fill `out`, which has a column a class or score. Returns the first row whose score is not finite, or -1."""
    if is_sparse(numbers):
        return from_scores(numbers.scores(layout, theta).T, np.zeros(len(theta)), output, out)
    return _predict(numbers, codes, layout, theta, output, out, *_scratch(numbers, layout, theta))


@with_gpu_form
def from_scores(scores: Floats, shifts: Floats, output: int, out: Floats) -> int:
    """As `predict`, from any function's scores, shaped (rows, scores), and a number to add to each."""
    if not (finite := np.isfinite(scores)).all():
        return int(finite.all(axis=1).argmin())
    return predict(scores, np.empty((0, len(scores)), np.uint32), *_unchanged(tuple(shifts.tolist())), output, out)


@lru_cache(maxsize=16)
def _unchanged(shifts: tuple[float, ...]) -> tuple[Layout, Floats]:
    """The linear model that only shifts its columns."""
    size, nothing = len(shifts), np.empty(0, np.int64)
    return (np.zeros(size), np.ones(size), nothing, nothing), np.column_stack([shifts, np.eye(size)])


@with_gpu_form
def loss_of_scores(scores: Floats, target: Codes, weight: Floats) -> tuple[float, float]:
    """The loss and total curvature. The scores, shaped (scores, rows), are replaced by the loss's derivatives."""
    return _loss_of_scores(scores, target, weight, np.empty((WORK_ROWS, scores.shape[1])))


@kernel((writes(types.float64, 2), TARGET, WEIGHT, writes(types.float64, 2)))
def _loss_of_scores(scores: Floats, target: Codes, weight: Floats, work: Floats) -> tuple[float, float]:
    return binary_loss(scores, target, weight) if scores.shape[0] == 1 else softmax_loss(scores, target, weight, work)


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


@helper
def _times_scale(dense: Floats, scale: Floats, out: Floats) -> None:
    out[0, 0] = dense[0, 0]
    for j in range(scale.size):
        out[0, 1 + j] = dense[0, 1 + j] * scale[j]


@helper
def _dense_parts(layout: Layout, theta: Floats, scratch: Floats) -> tuple[Floats, Floats]:
    """At the end of `scratch`: the coefficients of a tile's columns, and the first score's in the data's units."""
    n_scores, width = theta.shape[0], 1 + layout[1].size + layout[2].size
    dense = matrix_in(scratch, scratch.size - n_scores * width, n_scores, width)
    for k in range(n_scores):
        for j in range(width):
            dense[k, j] = theta[k, j]
    raw = matrix_in(scratch, scratch.size - (n_scores + 1) * width, 1, width)
    _times_scale(dense, layout[1], raw)
    return dense, raw


@helper
def _dense_scores(
    numbers: Floats, start: int, layout: Layout, dense: Floats, raw: Floats, tile: Floats, scores: Floats
) -> bool:
    """Whether the tile was filled. One score of complete rows needs none."""
    centre, _, gaps, _ = layout
    if dense.shape[0] == 1 and gaps.size == 0:
        scores_in_place(numbers, start, centre, raw, scores)
        if _first_not_finite(scores) < 0:
            return False
    fill_tile(numbers, start, layout, centre[:0], tile)
    if is_row_major(numbers):
        np.dot(dense, tile.T, scores)
    else:
        np.dot(dense, tile, scores)
    return True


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
    dense, raw = _dense_parts(layout, theta, scratch)
    n_scores, width = dense.shape
    gradient = matrix_in(sums, 0, n_scores, theta.shape[1])
    part = matrix_in(scratch, scratch.size - 2 * dense.size - width, n_scores, width)
    for start in range(0, numbers.shape[0], rows):
        count = min(rows, numbers.shape[0] - start)
        tile = tile_in(scratch, numbers, count, width)
        scores = matrix_in(scratch, rows * width, n_scores, count)
        filled = _dense_scores(numbers, start, layout, dense, raw, tile, scores)
        gather(codes, start, layout[3], theta, scores)
        if n_scores == 1:
            loss, curvature = binary_loss(scores, target[start:], weight[start:])
        else:
            work = matrix_in(scratch, rows * (width + n_scores), WORK_ROWS, count)
            loss, curvature = softmax_loss(scores, target[start:], weight[start:], work)
        sums[-2] += loss
        sums[-1] += curvature
        if not filled:
            gradient_in_place(numbers, start, layout[0], scores, part)
            _times_scale(part, layout[1], part)
        elif is_row_major(numbers):
            np.dot(scores, tile, part)
        else:
            np.dot(scores, tile.T, part)
        for k in range(n_scores):
            for j in range(width):
                gradient[k, j] += part[k, j]
        scatter(codes, start, layout[3], scores, gradient)


@kernel((NUMBERS, CODES, LAYOUT, _THETA, types.intp, writes(types.float64, 2), types.intp, _SCRATCH))
def _predict(
    numbers: Floats, codes: Codes, layout: Layout, theta: Floats, output: int, out: Floats, rows: int, scratch: Floats
) -> int:
    dense, raw = _dense_parts(layout, theta, scratch)
    n_scores, width = dense.shape
    n_classes = out.shape[1]
    for start in range(0, numbers.shape[0], rows):
        count = min(rows, numbers.shape[0] - start)
        scores = matrix_in(scratch, rows * width, n_classes, count)
        for i in range(count):
            scores[0, i] = 0.0  # A binary model's first class.
        free = matrix_in(scratch, rows * width + (n_classes - n_scores) * count, n_scores, count)
        _dense_scores(numbers, start, layout, dense, raw, tile_in(scratch, numbers, count, width), free)
        gather(codes, start, layout[3], theta, free)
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
