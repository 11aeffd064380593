"""Log-densities of several Gaussians, and the weighted moments that fit them, in one pass over a block.

There are K means, and G covariances that each serve a run of K / G of them. Missing values are marginalised.
"""

import math
from typing import Any

import numpy as np
from numba import types

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.kernels.elementary import exp_nonpositive, log1p_nonnegative
from oddsmith.kernels.gaps import HALF_LOG_TWO_PI, fill_gaps, find_gaps, skip_gaps
from oddsmith.kernels.in_place import scores_in_place
from oddsmith.kernels.jit import NUMBERS, TARGET, WEIGHT, helper, kernel, reads, scalar, with_gpu_form, writes
from oddsmith.kernels.lanes import WIDTH, aligned_zeros, greater, if_less, load, root, splat, store, sum_of
from oddsmith.kernels.memory import borrowed, is_row_major, matrix_in, prefetch, vector_in
from oddsmith.kernels.panels import STEP, add_moments, fill_panel, padded, write_log_heights, write_products

_NEGLIGIBLE = -460.0  # The log of a share below which there would only be slow subnormal numbers.
_WORK_ROWS = 4
_ROWS_AHEAD = 24
NO_CENTRE = 1.2345e-300  # Stands until a class has a value in the column, which then becomes its centre.

# The means; the inverse Cholesky factors, with padded rows, or else one row of inverse deviations; the precisions, if
# not diagonal; the log of each Gaussian's weight; and the log of its weighted density at its mean.
Model = tuple[Floats, Floats, Floats, Floats, Floats]
_MODEL = types.Tuple(tuple(reads(types.float64, ndim) for ndim in (2, 3, 3, 1, 1)))
# Each Gaussian's weight; the weight that is missing in each column and not made up for; sums of deviations; sums of
# their products, padded, or else one row of squares; and the log-likelihood.
Sums = tuple[Floats, Floats, Floats, Floats, Floats]
_SUMS = types.Tuple(tuple(writes(types.float64, ndim) for ndim in (1, 2, 2, 3, 1)))
# Two panels; floats for each row and Gaussian; floats for the gaps of one row; the gaps; and lists of rows.
Scratch = tuple[Floats, Floats, Floats, Floats, Indices, Indices]
_SCRATCH = types.Tuple((*(writes(types.float64, ndim) for ndim in (2, 2, 1, 1)), *[writes(types.int64, 2)] * 2))
# With one covariance, each log-density is that of a Gaussian at a centre plus a linear function: the centre, the
# slopes with padded rows, and the intercepts. Otherwise these are empty.
Linear = tuple[Floats, Floats, Floats]
_LINEAR = types.Tuple(tuple(reads(types.float64, ndim) for ndim in (1, 2, 1)))


def scratch_for(shape: tuple[int, ...], n_gaussians: int, is_full: bool, n_lists: int = 1) -> Scratch:
    n_rows, n_columns = shape
    rows = min(256 if n_columns <= 16 else 128 if n_columns <= 1024 or is_full else 16, -(-n_rows // STEP) * STEP)
    stride, width = rows + WIDTH, padded(n_columns)  # Columns a power of two apart would share cache sets.
    floats = aligned_zeros(2 * width * stride + (padded(n_gaussians) + _WORK_ROWS + 2) * rows)
    panels = floats[: 2 * width * stride].reshape(2, width, stride)
    work = np.empty(n_columns * (2 + n_columns * is_full))
    gaps, lists = np.empty((rows, n_columns + 1), np.int64), np.zeros((n_lists, rows + 1), np.int64)
    return panels[0], panels[1], floats[panels.size :], work, gaps, lists


@scalar
def _spare(scratch: Scratch, which: int) -> Floats:
    """The first two vectors of floats. Those for the Gaussians follow."""
    return vector_in(scratch[2], which * scratch[4].shape[0], scratch[4].shape[0])


@scalar
def _weight_of(weight: Floats, row: int) -> float:
    return weight[np.uint64(row)] if weight.size else 1.0


@helper
def _list_rows(numbers: Floats, target: Codes, weight: Floats, position: int, lists: Indices) -> tuple[int, int]:
    """List the next panel's rows: a run or, if there is a target, rows of one class. A list starts with its length.

    Returns the position to go on from, and which list is ready, or -1.
    """
    n_rows, most = numbers.shape[0], lists.shape[1] - 1
    if target.size == 0:
        lists[0, 0] = min(most, n_rows - position)
        for i in range(most):
            lists[0, 1 + i] = position + i
        return position + most, 0 if position < n_rows else -1
    row_bytes = min(8 * numbers.shape[1] * int(is_row_major(numbers)), 1024)
    for i in range(position, n_rows):
        if _weight_of(weight, i) > 0.0:
            prefetch(numbers, (i + _ROWS_AHEAD) * numbers.strides[0], row_bytes)
            k = int(target[np.uint64(i)])
            lists[k, 0] += 1
            lists[k, np.uint64(lists[k, 0])] = i
            if lists[k, 0] == most:
                return i + 1, k
    for k in range(max(position - n_rows, 0), lists.shape[0]):
        if lists[k, 0]:
            return n_rows + k + 1, k
    return position, -1


@helper
def _load(numbers: Floats, listed: Indices, is_run: bool, scratch: Scratch) -> tuple[int, bool, bool]:
    """Fill the panel, repeating the last row. Returns its size, and whether it is plain, and has no infinity."""
    count, rows = listed[0], listed[1:]
    size = (count + STEP - 1) // STEP * STEP
    for i in range(count, size):
        rows[i] = rows[count - 1]
    if fill_panel(numbers, rows, size, is_run and size == count, scratch[0]):
        return size, True, True
    return size, False, find_gaps(scratch[0], size, numbers.shape[1], scratch[4])


@helper
def _score(model: Model, k: int, size: int, plain: bool, scratch: Scratch, out: Floats) -> None:
    means, whiten, precision, log_weights, peaks = model
    panel, _, _, work, gaps, _ = scratch
    g, left_out, none = k * whiten.shape[0] // peaks.size, _spare(scratch, 0), vector_in(work, 0, 0)
    if not plain and precision.size:
        fill_gaps(panel, size, gaps, means[k], precision[g], left_out, none, panel, work)
    elif not plain:
        for j in range(means.shape[1]):
            work[j] = HALF_LOG_TWO_PI - math.log(whiten[g, 0, j])
        skip_gaps(panel, size, gaps, means[k], work, left_out, none)
    write_log_heights(panel, size, means[k], whiten[g], peaks[k], out)
    for i in range(0 if plain else size):
        out[i] = log_weights[k] if gaps[i, 0] == means.shape[1] else out[i] + left_out[i]


@helper
def _add(model: Model, k: int, size: int, plain: bool, scratch: Scratch, sums: Sums) -> None:
    """Add the panel to a Gaussian's sums, with the roots of the weights in the second spare vector."""
    panel, scaled, _, work, gaps, _ = scratch
    (weights, missing, first, second, _), centres, precision = sums, model[0], model[2]
    g, roots = k * second.shape[0] // weights.size, _spare(scratch, 1)
    if not plain and precision.size:
        fill_gaps(panel, size, gaps, centres[k], precision[g], _spare(scratch, 0), roots, second[g], work)
    elif not plain:
        skip_gaps(panel, size, gaps, centres[k], missing[k], _spare(scratch, 0), roots)
    add_moments(panel, size, centres[k], roots, scaled, first[k], second[g])


@helper
def _share_out(logs: Floats, work: Floats) -> float:
    """The log-likelihood of rows whose weights are the first row of `work`.

    Afterwards `logs` times the second row of `work` is the root of each weighted responsibility, which is what the
    products need; taking it inside the exponential saves a square root for each component.
    """
    (n_components, size), total = logs.shape, 0.0
    for i in range(0, size, WIDTH):
        top, squares = splat(-np.inf), splat(0.0)
        for k in range(n_components):
            top = greater(load(logs, k * size + i), top)
        for k in range(n_components):
            behind = load(logs, k * size + i) - top
            share = if_less(behind, _NEGLIGIBLE, 0.0, exp_nonpositive(0.5 * behind))
            store(logs, k * size + i, share)
            squares += share * share
        store(work, 2 * size + i, top)
        store(work, 3 * size + i, squares)
    for i in range(size):
        total += work[0, i] * (work[2, i] + log1p_nonnegative(work[3, i] - 1.0))
        work[1, i] = math.sqrt(work[0, i] / work[3, i])
    return total


@helper
def _by_one_line(numbers: Floats, start: int, count: int, linear: Linear, scratch: Scratch, out: Floats) -> bool:
    """Two Gaussians with one covariance differ by a line, which needs no panel. False if a row is not plain."""
    (centre, slopes, intercepts), line = linear, matrix_in(scratch[3], 0, 1, 1 + numbers.shape[1])
    line[0, 0], zeros = intercepts[1] - intercepts[0], 0.0
    for j in range(centre.size):
        line[0, 1 + j] = slopes[1, j] - slopes[0, j]
    first, second = vector_in(out, start, count), matrix_in(out, out.shape[1] + start, 1, count)
    scores_in_place(numbers, start, centre, line, second)
    for i in range(count):
        first[i] = 0.0
        zeros += second[0, i] * 0.0
    return zeros == 0.0


@with_gpu_form
@kernel((NUMBERS, _MODEL, _LINEAR, types.boolean, _SCRATCH, writes(types.float64, 2)))
def log_densities(numbers: Floats, model: Model, linear: Linear, relative: bool, scratch: Scratch, out: Floats) -> bool:
    """Fill `out`, which is (Gaussians, rows). If `relative`, a row's may all be off by one amount.

    False if a value is infinite.
    """
    (centre, slopes, intercepts), model, scratch = borrowed(linear), borrowed(model), borrowed(scratch)
    rows, listed, finite = scratch[4].shape[0], scratch[5][0], True
    logs, common = vector_in(scratch[2], 2 * rows, scratch[2].size - 2 * rows), _spare(scratch, 1)
    for start in range(0, numbers.shape[0], rows):
        listed[0] = count = min(rows, numbers.shape[0] - start)
        if relative and slopes.size and out.shape[0] == 2 and _by_one_line(numbers, start, count, linear, scratch, out):
            continue
        for i in range(count):
            listed[1 + i] = start + i
        size, plain, also_finite = _load(numbers, listed, count > 0, scratch)  # `True` would compile it again.
        finite &= also_finite
        if plain and slopes.size:
            write_products(scratch[0], size, centre, slopes, -np.inf, logs)
            if not relative:
                write_log_heights(scratch[0], size, centre, model[1][0], 0.0, common)
        for k in range(out.shape[0]):
            row = vector_in(out, k * out.shape[1] + start, count)
            if plain and slopes.size:
                products, intercept = vector_in(logs, k * size, count), intercepts[k]
                for i in range(count):
                    row[i] = products[i] + intercept + (0.0 if relative else common[i])
            else:
                _score(model, k, size, plain, scratch, logs)
                for i in range(count):
                    row[i] = logs[i]
    return finite


@with_gpu_form
@kernel((NUMBERS, TARGET, WEIGHT, _MODEL, writes(types.float64, 2), _SCRATCH, _SUMS))
def add_sums(
    numbers: Floats, target: Codes, weight: Floats, model: Model, centres: Floats, scratch: Scratch, sums: Sums
) -> None:
    """Add each Gaussian's sums about its mean. `centres` is the model's means, to write to.

    A row counts towards its class if there is a target; the model may then be nothing but its means. If not, it
    counts by its responsibilities, in as many mixtures, end to end, as there are log-likelihoods.
    """
    model, scratch, sums = borrowed(model), borrowed(scratch), borrowed(sums)
    panel, rows, lists, likelihoods, roots = scratch[0], scratch[4].shape[0], scratch[5], sums[4], _spare(scratch, 1)
    n_components, is_scored = 1 if target.size else centres.shape[0] // likelihoods.size, model[4].size > 0
    position: Any = np.int64(0)  # A literal would have the helper compiled twice.
    while True:
        position, ready = _list_rows(numbers, target, weight, position, lists)
        if ready < 0:
            return
        listed = lists[ready]
        count, (size, plain, _) = listed[0], _load(numbers, listed, target.size == 0, scratch)
        work = matrix_in(scratch[2], 2 * rows, _WORK_ROWS, size)
        logs = matrix_in(scratch[2], (2 + _WORK_ROWS) * rows, n_components, size)
        for j in range(0 if is_scored else centres.shape[1]):
            for i in range(count):
                if centres[ready, j] != NO_CENTRE:
                    break
                centres[ready, j] = panel[j, i] if panel[j, i] == panel[j, i] else NO_CENTRE
        total = 0.0
        for i in range(size):
            work[0, i] = _weight_of(weight, listed[1 + i]) if i < count else 0.0
            total += work[0, i]
        if not is_scored:
            sums[0][ready] += total
            for i in range(0, size, WIDTH):
                store(roots, i, root(load(work, i)))
            _add(model, ready, size, plain, scratch, sums)
        for mixture in range(likelihoods.size if is_scored else 0):
            first = ready + mixture * n_components
            for k in range(n_components):
                _score(model, first + k, size, plain, scratch, logs[k])
            likelihoods[mixture] += _share_out(logs, work)
            for k in range(n_components):
                squares = splat(0.0)
                for i in range(0, size, WIDTH):
                    share = load(logs, k * size + i) * load(work, size + i)
                    store(roots, i, share)
                    squares += share * share
                sums[0][first + k] += sum_of(squares)
                _add(model, first + k, size, plain, scratch, sums)
        listed[0] = 0
