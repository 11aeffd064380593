"""Write a tile of derived features: scaled numbers, curves, and products of features already there.

A tile is (rows, features). Features are written from left to right in whole lanes, and each run may spill over
the next, so a row has `SPARE` columns more than it uses.
"""

import numpy as np
from numba import types

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.elementary import reinterpret
from oddsmith.kernels.jit import NUMBERS, kernel, reads, scalar, with_gpu_form, writes
from oddsmith.kernels.lanes import WIDTH, greater, if_equal, if_less, lesser, load, peek, splat, store
from oddsmith.kernels.tiles import centred

SPARE = WIDTH
ROWS_AT_ONCE = 64
# A scratch array holds that many values, then their spans, then four weights for each.
_SPAN, _WEIGHTS, SCRATCH_FLOATS = ROWS_AT_ONCE, 2 * ROWS_AT_ONCE, 6 * ROWS_AT_ONCE
_TILE, _VECTOR, _MATRIX = writes(types.float64, 2), reads(types.float64), reads(types.float64, 2)


@with_gpu_form
@kernel((NUMBERS, _VECTOR, _VECTOR, _VECTOR, _TILE))
def write_scaled(numbers: Floats, mean: Floats, shift: Floats, scale: Floats, tile: Floats) -> float:
    """Each number less its mean, or 0 where missing; plus `shift`; times `scale`. Returns the largest in size."""
    largest = 0  # Positive floats order as their bits do, with NaN last.
    for i in range(numbers.shape[0]):
        for j in range(numbers.shape[1]):
            tile[i, j] = scaled = (centred(numbers[i, j], mean[j]) + shift[j]) * scale[j]
            largest = max(largest, reinterpret(abs(scaled)))
    return reinterpret(largest)


@with_gpu_form
@kernel((_TILE, reads(types.int64, 2)))
def write_products(tile: Floats, runs: Indices) -> None:
    """Each run is (factor, first, count, to): one feature times `count` others from `first` on, written at `to`."""
    n_rows, stride = tile.shape
    for start in range(0, n_rows * stride, ROWS_AT_ONCE * stride):
        stop = min(start + ROWS_AT_ONCE * stride, n_rows * stride)
        for run in range(runs.shape[0]):
            factor, first, count, to = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
            for row in range(start, stop, stride):
                times = peek(tile, row + factor)
                for at in range(row, row + count, WIDTH):
                    store(tile, at + to, load(tile, at + first) * times)


@scalar
def _locate(spans: Floats, first: int, n_spans: int, scratch: Floats, i: int) -> None:
    """For a lane of values: each one's span, and the weights of the four knots around it."""
    values, span = load(scratch, i), splat(0.0)
    knot, per_width = splat(peek(spans, first)), splat(peek(spans, first + 1))
    before, after = splat(peek(spans, first + 2)), splat(peek(spans, first + 3))
    for s in range(1, n_spans):
        at = first + 4 * s
        edge = peek(spans, at)
        span, knot = if_less(edge, values, float(s), span), if_less(edge, values, edge, knot)
        per_width = if_less(edge, values, peek(spans, at + 1), per_width)
        before, after = (
            if_less(edge, values, peek(spans, at + 2), before),
            if_less(edge, values, peek(spans, at + 3), after),
        )
    t = lesser(greater((values - knot) * per_width, 0.0), 1.0)
    rest = 1.0 - t
    left, right, rise = t * rest * rest * before, t * t * rest * after, t * t * (3.0 - 2.0 * t)
    store(scratch, _SPAN + i, span)
    store(scratch, _WEIGHTS + i, left)
    store(scratch, _WEIGHTS + ROWS_AT_ONCE + i, if_equal(values, values, 1.0 - rise + right, 0.0))
    store(scratch, _WEIGHTS + 2 * ROWS_AT_ONCE + i, rise + left)
    store(scratch, _WEIGHTS + 3 * ROWS_AT_ONCE + i, right)


@with_gpu_form
@kernel((NUMBERS, reads(types.float64, 3), reads(types.int64, 2), _MATRIX, _MATRIX, _TILE, writes(types.float64)))
def write_curves(
    numbers: Floats, spans: Floats, places: Indices, masses: Floats, heights: Floats, tile: Floats, scratch: Floats
) -> bool:
    """Catmull-Rom splines through `heights`, level past the knots and 0 where missing. False if a number is infinite.

    `spans[j, s]` holds a span's first knot, one over its width, and its share of the width of it and each neighbour.
    `places[j]` holds a column's count of spans, its first feature, and its counts of curves and of point masses.
    `heights` has a row for each knot, the end ones twice, and a column for each feature.
    """
    stride, step, finite = tile.shape[1], heights.shape[1], True
    for start in range(0, numbers.shape[0], ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, numbers.shape[0] - start)
        for j in range(numbers.shape[1]):
            n_spans, first, n_curves, n_masses = places[j, 0], places[j, 1], places[j, 2], places[j, 3]
            for i in range(count):
                scratch[i] = numbers[start + i, j]
                finite &= abs(scratch[i]) != np.inf
            for i in range(0, count, WIDTH):
                _locate(spans, 4 * j * spans.shape[1], n_spans, scratch, i)
            for i in range(count):
                span, left = np.int64(peek(scratch, _SPAN + i)), peek(scratch, _WEIGHTS + i)
                own, following = (
                    peek(scratch, _WEIGHTS + ROWS_AT_ONCE + i),
                    peek(scratch, _WEIGHTS + 2 * ROWS_AT_ONCE + i),
                )
                right = peek(scratch, _WEIGHTS + 3 * ROWS_AT_ONCE + i)
                to, below = (start + i) * stride + first, span * step + first
                for k in range(0, n_curves, WIDTH):
                    inner = load(heights, below + step + k) * own + load(heights, below + 2 * step + k) * following
                    outer = load(heights, below + k) * left + load(heights, below + 3 * step + k) * right
                    store(tile, to + k, inner - outer)
            for m in range(n_masses):
                for i in range(count):
                    tile[start + i, first + n_curves + m] = 1.0 if scratch[i] == masses[j, m] else 0.0
    return finite
