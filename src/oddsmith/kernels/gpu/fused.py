"""The fused CUDA kernels. This is the only file that knows Numba's CUDA target, and it uses no intrinsics.

Each is compiled for a width, so that its short loops unroll and its small arrays stay in registers. Threads write
partial sums for the caller to add up, so a result never depends on the order in which they run.
"""

import math
import threading
from functools import cache
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np
from numba import config, cuda

from oddsmith.arrays import Array

THREADS = 256
PAIR_THREADS, RUN = 128, 4
PRODUCT, GAUSSIAN, BOX, BALL = range(4)  # how a pair's log-height is found
LEVEL, TOTAL, SPREAD = range(3)
NO_LEVEL = -1e300
CELLS = 16  # of a tile, for each thread of the logistic kernel
SIDE, MOST_GAUSSIANS, MOMENT_ROWS = 4, 32, 64
MOMENTS = SIDE * SIDE + SIDE + 1

if not config.ENABLE_CUDASIM:  # numba-cuda 0.30 looks up `row_stack` as it loads, and NumPy 2.5 has removed that.
    with mock.patch.object(np, "row_stack", np.vstack, create=True):
        import_module("numba.cuda.np.arrayobj")

_inlined = cuda.jit(device=True)
_launching = threading.Lock()


def _compiled(function: Any, *settings: object, **options: Any) -> Any:
    function.__qualname__ = "_".join(map(str, [function.__name__, *settings]))  # Each has files of its own.
    try:
        return cuda.jit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no folder that it can write to.
        return cuda.jit(**options)(function)


def launch(kernel: Any, blocks: int | tuple[int, int], threads: int, stream: int, *arguments: Any) -> None:
    with _launching:  # Numba would warn that a small input leaves the GPU idle.
        warns, config.CUDA_LOW_OCCUPANCY_WARNINGS = getattr(config, "CUDA_LOW_OCCUPANCY_WARNINGS", 0), 0
        try:
            kernel[blocks, threads, cuda.external_stream(stream) if stream else 0](*arguments)
        finally:
            config.CUDA_LOW_OCCUPANCY_WARNINGS = warns


@_inlined
def _log_height(tile: Array, i: int, query: Array, units: Array, width: int, form: int) -> Any:
    """To base 2, with the point's weight. A product leaves out the query's own square."""
    total = tile[i, width]
    if form == PRODUCT:
        for j in range(width):
            total += query[j] * tile[i, j]
        return total
    squares = 0.0
    for j in range(width):
        offset = query[j] - tile[i, j]
        squares += (abs(offset) > units[j]) if form == BOX else (offset * units[j]) * (offset * units[j])
    if form == GAUSSIAN:
        return total - squares
    if squares >= 1.0:
        return -math.inf
    return total if form == BOX else total + units[width] * math.log2(1.0 - squares)


@cache
def pair_kernel(width: int, form: int, real: Any, short: Any, each: int) -> Any:
    """A running log-sum-exp of each query's heights, for `each` queries a thread.

    Exponents are in the precision `real`. Their powers, and sums of `RUN` of those, are in `short`. A sum is relative
    to a level, which moves only when a tile adds too much to it. The spread sums each term times its exponent's size.
    """
    size = max(min(PAIR_THREADS, 4_096 // (width + 2)) // RUN, 1) * RUN
    stride, limit, is_mixed = width + 2 - width % 2, 2.0 * size, real is not short

    def sum_pairs(points: Array, first: int, queries: Array, own: Array, scales: Array, state: Array) -> None:
        tile = cuda.shared.array((size, stride), real)  # The simulator tells shared arrays apart by their lines.
        units = cuda.shared.array(stride, np.float64)
        query, levels = cuda.local.array((each, width), real), cuda.local.array(each, real)
        totals, spreads = cuda.local.array(each, np.float64), cuda.local.array(each, np.float64)
        found, moved = cuda.local.array(each, real), cuda.local.array(each, short)
        thread, share, last = cuda.threadIdx.x, cuda.blockIdx.y, queries.shape[0] - 1
        row = cuda.blockIdx.x * PAIR_THREADS * each + thread
        for j in range(thread, width + 1, PAIR_THREADS):
            units[j] = scales[j]
        for q in range(each):
            at = min(row + q * PAIR_THREADS, last)
            levels[q], totals[q], spreads[q] = (
                state[LEVEL, share, at],
                state[TOTAL, share, at],
                state[SPREAD, share, at],
            )
            for j in range(width):
                query[q, j] = queries[at, j]
        for start in range(share * size, points.shape[0], cuda.gridDim.y * size):
            count = min(size, points.shape[0] - start)
            cuda.syncthreads()
            for cell in range(thread, count * (width + 1), PAIR_THREADS):
                down, across = np.uint32(cell) // np.uint32(width + 1), np.uint32(cell) % np.uint32(width + 1)
                tile[down, across] = points[start + down, across]
            cuda.syncthreads()
            for q in range(each):
                found[q], moved[q] = 0.0, 0.0
            for group in range(size // RUN if count == size else 0):
                for q in range(each):
                    part = short(-0.0)
                    for k in range(RUN):
                        exponent = short(_log_height(tile, group * RUN + k, query[q], units, width, form) - levels[q])
                        height = math.exp2(exponent)
                        part += height
                        if is_mixed:
                            moved[q] += height * abs(exponent)
                    found[q] += part
            for q in range(each):
                left_out = own[min(row + q * PAIR_THREADS, last)] - first - start if own.size else -1
                if found[q] <= limit and count == size and not 0 <= left_out < size:
                    totals[q] += found[q]
                    spreads[q] += moved[q]
                    continue
                top = levels[q]
                for i in range(count):
                    if i != left_out:
                        top = max(top, real(_log_height(tile, i, query[q], units, width, form)))
                if top > levels[q] and totals[q] > 0.0:
                    rescale = math.exp2(np.float64(levels[q]) - np.float64(top))
                    totals[q], spreads[q] = totals[q] * rescale, spreads[q] * rescale
                levels[q] = top
                for i in range(count):
                    if i != left_out:
                        exponent = short(_log_height(tile, i, query[q], units, width, form) - top)
                        height = math.exp2(exponent)
                        totals[q] += height
                        spreads[q] += height * abs(exponent)
        for q in range(each):
            at = row + q * PAIR_THREADS
            if at <= last:
                state[LEVEL, share, at], state[TOTAL, share, at], state[SPREAD, share, at] = (
                    levels[q],
                    totals[q],
                    spreads[q],
                )

    return _compiled(sum_pairs, width, form, real.__name__, short.__name__, each, fastmath={"contract", "afn"})


@cache
def profile_kernel() -> Any:
    """For each column and each run of rows: the missing weight, two sums about `shift`, and the furthest value."""

    def sum_columns(numbers: Array, weight: Array, shift: Array, by_row: bool, out: Array) -> None:
        (n_rows, n_columns), n_runs, thread = numbers.shape, out.shape[2], cuda.grid(1)
        if thread >= n_runs * n_columns:
            return
        run, j = (thread // n_columns, thread % n_columns) if by_row else (thread % n_runs, thread // n_runs)
        values, middle = cuda.local.array(8, np.float64), shift[j]
        missing = first = second = span = 0.0
        for start in range(run, n_rows, 8 * n_runs):
            for k in range(8):
                values[k] = numbers[start + k * n_runs, j] if start + k * n_runs < n_rows else middle
            for k in range(8):
                w = weight[min(start + k * n_runs, n_rows - 1)] if weight.size else 1.0
                deviation = values[k] - middle if values[k] == values[k] else 0.0
                missing += 0.0 if values[k] == values[k] or start + k * n_runs >= n_rows else w
                first += w * deviation
                second += w * deviation * deviation
                span = max(span, abs(deviation))
        out[0, j, run], out[1, j, run], out[2, j, run], out[3, j, run] = missing, first, second, span

    return _compiled(sum_columns)


@cache
def logistic_kernel(width: int) -> Any:
    """One read of the numbers gives the loss of two classes and its gradient. `width` is a power of two.

    `line` has the numbers' centres, then their slopes, then the intercept. `others`, if not empty, has the rest of each
    row's score, and is replaced by the loss's derivative. `out` gets each thread's slope along its column, and its
    sums of the derivatives, the loss and the curvature.
    """
    step = THREADS // width
    size, stride = CELLS * step, width + 1

    def sum_losses(numbers: Array, target: Array, weight: Array, line: Array, others: Array, out: Array) -> None:
        terms = cuda.shared.array((size, stride), np.float64)
        errors = cuda.shared.array(size, np.float64)
        values, (n_rows, n_columns), thread = cuda.local.array(CELLS, np.float64), numbers.shape, cuda.threadIdx.x
        group, lane = np.uint32(thread) // np.uint32(width), np.uint32(thread) % np.uint32(width)
        j = min(np.int64(lane), n_columns - 1)
        centre, slope = line[j], line[n_columns + j] if lane < n_columns else 0.0
        gradient = total = loss = curvature = 0.0
        for start in range(cuda.blockIdx.x * size, n_rows, cuda.gridDim.x * size):
            for k in range(CELLS):
                values[k] = numbers[np.uint64(min(start + k * step + group, n_rows - 1)), np.uint64(j)]
            for k in range(CELLS):
                values[k] = values[k] - centre if values[k] == values[k] else 0.0
                terms[k * step + group, lane] = values[k] * slope
            cuda.syncthreads()
            for i in range(thread, size, THREADS):
                error, row = 0.0, start + i
                if row < n_rows:
                    score = others[row] if others.size else line[2 * n_columns]
                    w, sign = weight[row] if weight.size else 1.0, 1.0 if target[row] else -1.0
                    for c in range(width):
                        score += terms[i, c]
                    margin = sign * score
                    odds = math.exp(-abs(margin))
                    likelier = 1.0 / (1.0 + odds)
                    error = -sign * w * (odds * likelier if margin > 0.0 else likelier)
                    loss += w * (math.log1p(odds) + (0.0 if margin > 0.0 else -margin))
                    curvature += w * odds * likelier * likelier
                    total += error
                    if others.size:
                        others[row] = error
                errors[i] = error
            cuda.syncthreads()
            for k in range(CELLS):
                gradient += values[k] * errors[k * step + group]
        block = cuda.blockIdx.x
        out[block, 0, thread], out[block, 1, thread] = gradient, total
        out[block, 2, thread], out[block, 3, thread] = loss, curvature

    return _compiled(sum_losses, width)


@_inlined
def _add_squares(factor: Array, offsets: Array, sums: Array, squares: Array, width: int, each: int, band: int) -> None:
    depth = width >> 2
    for a in range(band * depth, (band + 1) * depth):
        for r in range(each):
            sums[r] = -0.0
        for b in range((band + 1) * depth):
            for r in range(each):
                sums[r] += factor[a * width + b] * offsets[r, b]
        for r in range(each):
            squares[r] += sums[r] * sums[r]


@cache
def heights_kernel(width: int, each: int) -> Any:
    """Log-densities as (Gaussians, rows), for `each` rows a thread.

    Each Gaussian's row of `table` has its inverse Cholesky factor, then its mean, then its log-density there.
    """
    size = width * width + width + 1

    def write_heights(numbers: Array, table: Array, out: Array) -> None:
        gaussian = cuda.shared.array(size, np.float64)
        whitened, squares = cuda.local.array(each, np.float64), cuda.local.array(each, np.float64)
        values, offsets = cuda.local.array((each, width), np.float64), cuda.local.array((each, width), np.float64)
        (n_rows, n_columns), thread = numbers.shape, cuda.threadIdx.x
        row = cuda.blockIdx.x * PAIR_THREADS * each + thread
        for r in range(each):
            for j in range(width):
                values[r, j] = numbers[min(row + r * PAIR_THREADS, n_rows - 1), j] if j < n_columns else 0.0
        for k in range(table.shape[0]):
            cuda.syncthreads()
            for cell in range(thread, size, PAIR_THREADS):
                gaussian[cell] = table[k, cell]
            cuda.syncthreads()
            for r in range(each):
                squares[r] = 0.0
                for j in range(width):
                    offsets[r, j] = values[r, j] - gaussian[width * width + j]
            # The compiler unrolls no triangle, so the factor goes as four bands.
            _add_squares(gaussian, offsets, whitened, squares, width, each, 0)
            _add_squares(gaussian, offsets, whitened, squares, width, each, 1)
            _add_squares(gaussian, offsets, whitened, squares, width, each, 2)
            _add_squares(gaussian, offsets, whitened, squares, width, each, 3)
            for r in range(each):
                if row + r * PAIR_THREADS < n_rows:
                    out[k, row + r * PAIR_THREADS] = gaussian[size - 1] - 0.5 * squares[r]

    return _compiled(write_heights, width, each)


@cache
def moments_kernel(width: int) -> Any:
    """Weighted sums about each Gaussian's centre. `shares` is (Gaussians, rows).

    A thread has a square of one Gaussian's products, the sums down its side, and the weight. Its row of `jobs` gives
    that Gaussian's place among the block's, the square's corner, and its first row in a tile; it takes every `step`th.
    """
    stride = MOMENT_ROWS + 1

    def sum_moments(numbers: Array, shares: Array, centres: Array, jobs: Array, step: int, out: Array) -> None:
        tile = cuda.shared.array((MOMENT_ROWS, width), np.float64)
        weights = cuda.shared.array((MOST_GAUSSIANS, stride), np.float64)
        sums, middle = cuda.local.array(MOMENTS, np.float64), cuda.local.array((2, SIDE), np.float64)
        (n_rows, n_columns), thread, n_threads = numbers.shape, cuda.threadIdx.x, cuda.blockDim.x
        place, down, across, first_row = jobs[thread, 0], jobs[thread, 1], jobs[thread, 2], jobs[thread, 3]
        n_here = jobs[n_threads - 1, 0] + 1
        first, last = cuda.blockIdx.y * n_here, shares.shape[0] - 1
        for a in range(SIDE):
            middle[0, a] = centres[min(first + place, last), down * SIDE + a]
            middle[1, a] = centres[min(first + place, last), across * SIDE + a]
        for m in range(MOMENTS):
            sums[m] = 0.0
        for start in range(cuda.blockIdx.x * MOMENT_ROWS, n_rows, cuda.gridDim.x * MOMENT_ROWS):
            count = min(MOMENT_ROWS, n_rows - start)
            cuda.syncthreads()
            for cell in range(thread, count * width, n_threads):
                i, j = np.uint32(cell) // np.uint32(width), np.uint32(cell) % np.uint32(width)
                tile[i, j] = numbers[np.uint64(start + i), j] if j < n_columns else 0.0
            for cell in range(thread, n_here * MOMENT_ROWS, n_threads):
                k, i = np.uint32(cell) // np.uint32(MOMENT_ROWS), np.uint32(cell) % np.uint32(MOMENT_ROWS)
                weights[k, i] = shares[np.uint64(min(first + k, last)), np.uint64(min(start + i, n_rows - 1))]
            cuda.syncthreads()
            at = np.uint32(first_row)
            while at < count:
                w = weights[np.uint32(place), at]
                sums[MOMENTS - 1] += w
                for a in range(SIDE):
                    left = w * (tile[at, np.uint32(np.uint32(down) * SIDE + a)] - middle[0, a])
                    sums[SIDE * SIDE + a] += left
                    for b in range(SIDE):
                        sums[a * SIDE + b] += left * (tile[at, np.uint32(np.uint32(across) * SIDE + b)] - middle[1, b])
                at = np.uint32(at + step)
        for m in range(MOMENTS):
            out[cuda.blockIdx.x, cuda.blockIdx.y, m, thread] = sums[m]

    return _compiled(sum_moments, width)
