"""Sums over every pair of a box and a row, a few at a time."""

from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.kernels.threads import map_slices, serial_blas

_VALUES_A_TASK = 1 << 16


def sum_over_parts(
    shares: Callable[[slice, slice], Array],
    n_boxes: int,
    shape: tuple[int, ...],
    weight: Floats | None,
    parallel: bool = True,
) -> Floats:
    """Each box's weight, given the share that some boxes have of some rows of a matrix of this `shape`."""
    n_rows, n_columns = shape
    rows_at_once, boxes_at_once = max(_VALUES_A_TASK // n_columns, 1), max(_VALUES_A_TASK // (n_rows * n_columns), 1)

    def add(boxes: slice) -> Floats:
        totals = []
        for first in range(0, n_rows, rows_at_once):
            part = shares(boxes, slice(first, first + rows_at_once))
            totals.append(part.sum(axis=1) if weight is None else part.dot(weight[first : first + rows_at_once]))
        return np.sum(totals, axis=0, dtype=np.float64)

    with serial_blas:
        return np.concatenate(map_slices(add, n_boxes, boxes_at_once, parallel))
