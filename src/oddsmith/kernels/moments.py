"""Weighted moments of each column with missing values left out, and the weight of each code."""

import numpy as np
from numba import types

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.kernels.elementary import reinterpret
from oddsmith.kernels.jit import CODES, NUMBERS, TARGET, WEIGHT, helper, kernel, reads, scalar, with_gpu_form, writes
from oddsmith.kernels.lanes import greater
from oddsmith.kernels.memory import PREFETCH_COLUMNS, column_of, four_rows, is_row_major, prefetch
from oddsmith.kernels.tiles import centred

# Rows of a block's sums about a shift, which then become its moments in the same places.
SHIFT, MISSING, FIRST, SECOND, SPAN = range(5)
OBSERVED, MEAN, SQUARES = SHIFT, FIRST, SECOND
N_MOMENTS = 5
_BYTES_AHEAD = 1 << 15
_MOMENTS = writes(types.float64, 2)


@scalar
def _terms(value: float, shift: float, weight: float) -> tuple[float, float, float, float]:
    deviation = centred(value, shift)
    first = weight * deviation
    return 0.0 if value == value else weight, first, first * deviation, abs(deviation)


@scalar
def _weight_of(weight: Floats, row: int, n_rows: int) -> float:
    return 0.0 if row >= n_rows else weight[row] if weight.size else 1.0


@helper
def _add_rows(numbers: Floats, weight: Floats, sums: Floats) -> None:
    n_rows, n_columns = numbers.shape
    for i in range(0, n_rows, 4):
        if n_columns <= PREFETCH_COLUMNS:
            prefetch(numbers, i * numbers.strides[0] + _BYTES_AHEAD, 32 * n_columns)
        a, b, c, d = four_rows(numbers, i, n_rows - 1)
        by_a, by_b = _weight_of(weight, i, n_rows), _weight_of(weight, i + 1, n_rows)
        by_c, by_d = _weight_of(weight, i + 2, n_rows), _weight_of(weight, i + 3, n_rows)
        for j in range(n_columns):
            shift = sums[SHIFT, j]
            of_a, of_b = _terms(a[j], shift, by_a), _terms(b[j], shift, by_b)
            of_c, of_d = _terms(c[j], shift, by_c), _terms(d[j], shift, by_d)
            sums[MISSING, j] += of_a[0] + of_b[0] + of_c[0] + of_d[0]
            sums[FIRST, j] += of_a[1] + of_b[1] + of_c[1] + of_d[1]
            sums[SECOND, j] += of_a[2] + of_b[2] + of_c[2] + of_d[2]
            furthest = greater(greater(of_a[3], of_b[3]), greater(of_c[3], of_d[3]))
            sums[SPAN, j] = greater(sums[SPAN, j], furthest)


@helper
def _add_columns(numbers: Floats, weight: Floats, sums: Floats) -> None:
    weighted = weight.size > 0
    for j in range(numbers.shape[1]):
        column, shift = column_of(numbers, j, 0, numbers.shape[0]), sums[SHIFT, j]
        missing = first = second = 0.0
        span = 0  # Positive floats order as their bits do, and only an integer maximum vectorises.
        for i in range(column.size):
            terms = _terms(column[i], shift, weight[i] if weighted else 1.0)
            missing += terms[0]
            first += terms[1]
            second += terms[2]
            span = max(span, reinterpret(terms[3]))
        sums[MISSING, j], sums[FIRST, j], sums[SECOND, j] = missing, first, second
        sums[SPAN, j] = reinterpret(span)


@helper
def _block_sums(numbers: Floats, weight: Floats, sums: Floats) -> None:
    # The shift is one of the column's values, so a large offset costs no digits and a constant sums to zero.
    for j in range(numbers.shape[1]):
        sums[SHIFT, j] = np.nan
        sums[MISSING, j] = sums[FIRST, j] = sums[SECOND, j] = sums[SPAN, j] = 0.0
        for i in range(numbers.shape[0]):
            if numbers[i, j] == numbers[i, j] and (weight.size == 0 or weight[i] > 0.0):
                sums[SHIFT, j] = numbers[i, j]
                break
    if is_row_major(numbers):
        _add_rows(numbers, weight, sums)
    else:
        _add_columns(numbers, weight, sums)


@helper
def _to_moments(sums: Floats, total_weight: float) -> None:
    for j in range(sums.shape[1]):
        shift, observed = sums[SHIFT, j], total_weight - sums[MISSING, j]
        if shift == shift and observed > 0.0:
            offset = sums[FIRST, j] / observed
            sums[SQUARES, j] = abs(sums[SECOND, j] - offset * sums[FIRST, j])
            sums[OBSERVED, j], sums[MEAN, j] = observed, shift + offset
        else:
            sums[OBSERVED, j] = sums[MEAN, j] = sums[SQUARES, j] = sums[SPAN, j] = 0.0


@helper
def _merge(total: Floats, part: Floats) -> None:
    for j in range(total.shape[1]):
        total[MISSING, j] += part[MISSING, j]
        if part[OBSERVED, j] > 0.0:
            share = part[OBSERVED, j] / (total[OBSERVED, j] + part[OBSERVED, j])
            apart = part[MEAN, j] - total[MEAN, j]
            total[SQUARES, j] += part[SQUARES, j] + apart * share * total[OBSERVED, j] * apart
            between = abs(apart) if total[OBSERVED, j] > 0.0 else 0.0
            total[SPAN, j] = max(total[SPAN, j], part[SPAN, j], between)
            total[MEAN, j] += apart * share
            total[OBSERVED, j] += part[OBSERVED, j]


@kernel((_MOMENTS, _MOMENTS))
def merge_moments(total: Floats, part: Floats) -> None:
    _merge(total, part)


@kernel((_MOMENTS, _MOMENTS, types.float64))
def add_sums_about_shift(total: Floats, sums: Floats, total_weight: float) -> None:
    _to_moments(sums, total_weight)
    _merge(total, sums)


@helper
def _tally(codes: Codes, weight: Floats, out: Floats) -> None:
    for i in range(codes.size):
        out[codes[i]] += weight[i] if weight.size else 1.0


@with_gpu_form
@kernel((NUMBERS, CODES, TARGET, WEIGHT, reads(types.int64), _MOMENTS, writes(types.float64), _MOMENTS))
def add_profile(
    numbers: Floats,
    codes: Codes,
    target: Codes,
    weight: Floats,
    starts: Indices,
    moments: Floats,
    tallies: Floats,
    scratch: Floats,
) -> bool:
    """Add a block to `moments`, and to `tallies` of each code and then each class. False if a sum overflowed."""
    for c in range(codes.shape[0]):
        _tally(codes[c], weight, tallies[starts[c] :])
    _tally(target, weight, tallies[starts[-1] :])
    total_weight = 0.0 if weight.size else float(target.size)
    for i in range(weight.size):
        total_weight += weight[i]
    _block_sums(numbers, weight, scratch)
    _to_moments(scratch, total_weight)
    _merge(moments, scratch)
    finite = True
    for j in range(moments.shape[1]):
        finite &= moments[SQUARES, j] < np.inf
    return finite
