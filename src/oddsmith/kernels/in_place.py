"""One score's products with the numbers where they lie. Such a pass is bound by memory, so a tile would slow it.

`dense` is (1, 1 + columns): the intercept, then slopes on the centred numbers. While a tile is worked on, the
next is prefetched, half by each direction, so that memory is never idle. A missing value gives a NaN score.
"""

from oddsmith.arrays import Floats
from oddsmith.kernels.jit import helper, scalar
from oddsmith.kernels.memory import PREFETCH_COLUMNS, column_of, four_rows, is_row_major, prefetch


@scalar
def _prefetch_two_rows(numbers: Floats, row: int) -> None:
    if numbers.shape[1] <= PREFETCH_COLUMNS:
        prefetch(numbers, row * numbers.strides[0], 16 * numbers.shape[1])


@scalar
def _prefetch_column(numbers: Floats, column: int, row: int, count: int) -> None:
    prefetch(numbers, column * numbers.strides[1] + 8 * row, 8 * count)


@helper
def scores_in_place(numbers: Floats, start: int, centre: Floats, dense: Floats, scores: Floats) -> None:
    count = scores.shape[1]
    if is_row_major(numbers):
        for i in range(0, count, 4):
            _prefetch_two_rows(numbers, start + count + i // 2)
            a, b, c, d = four_rows(numbers, start + i, start + count - 1)
            sum_a = sum_b = sum_c = sum_d = 0.0
            for j in range(a.size):
                slope, middle = dense[0, 1 + j], centre[j]
                sum_a += (a[j] - middle) * slope
                sum_b += (b[j] - middle) * slope
                sum_c += (c[j] - middle) * slope
                sum_d += (d[j] - middle) * slope
            scores[0, i] = dense[0, 0] + sum_a
            scores[0, min(i + 1, count - 1)] = dense[0, 0] + sum_b
            scores[0, min(i + 2, count - 1)] = dense[0, 0] + sum_c
            scores[0, min(i + 3, count - 1)] = dense[0, 0] + sum_d
        return
    for i in range(count):
        scores[0, i] = dense[0, 0]
    for j in range(numbers.shape[1]):
        _prefetch_column(numbers, j, start + count, count // 2)
        column, slope, middle = column_of(numbers, j, start, count), dense[0, 1 + j], centre[j]
        for i in range(count):
            scores[0, i] += (column[i] - middle) * slope


@helper
def gradient_in_place(numbers: Floats, start: int, centre: Floats, slopes: Floats, out: Floats) -> None:
    """Write the gradient against `dense`, from the loss's `slopes` against each row's score."""
    count = slopes.shape[1]
    total = 0.0
    for i in range(count):
        total += slopes[0, i]
    out[0, 0] = total
    if is_row_major(numbers):
        for j in range(numbers.shape[1]):
            out[0, 1 + j] = 0.0
        for i in range(0, count, 4):
            _prefetch_two_rows(numbers, start + count + (count + i) // 2)
            a, b, c, d = four_rows(numbers, start + i, start + count - 1)
            by_a = slopes[0, i]
            by_b = slopes[0, i + 1] if i + 1 < count else 0.0
            by_c = slopes[0, i + 2] if i + 2 < count else 0.0
            by_d = slopes[0, i + 3] if i + 3 < count else 0.0
            for j in range(a.size):
                middle = centre[j]
                out[0, 1 + j] += (
                    (a[j] - middle) * by_a + (b[j] - middle) * by_b + (c[j] - middle) * by_c + (d[j] - middle) * by_d
                )
        return
    for j in range(numbers.shape[1]):
        _prefetch_column(numbers, j, start + count + count // 2, count // 2)
        column, middle, total = column_of(numbers, j, start, count), centre[j], 0.0
        for i in range(count):
            total += (column[i] - middle) * slopes[0, i]
        out[0, 1 + j] = total
