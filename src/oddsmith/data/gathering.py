"""Copy some rows of columns, or of a matrix, in the order that their memory favours."""

import numpy as np

from oddsmith.arrays import Array
from oddsmith.kernels.threads import map_in_order

_WORTH_THREADS_CELLS = 400_000


def stacked(columns: list[Array], rows: slice, dtype: type) -> Array:
    out: Array = np.empty((len(columns), rows.stop - rows.start), dtype)
    for position, column in enumerate(columns):
        out[position] = column[rows]
    return out


def taken_from_columns(columns: list[Array], rows: Array) -> Array:
    out = np.empty((len(columns), len(rows)), np.result_type(np.float32, *{column.dtype for column in columns}))

    def take(position: int) -> None:
        out[position] = columns[position][rows]

    map_in_order(take, len(columns), parallel=out.size > _WORTH_THREADS_CELLS)
    return out


def taken_from_rows(matrix: Array, rows: Array) -> Array:
    out = np.empty((len(rows), matrix.shape[1]), matrix.dtype)
    n_parts = 1 + min(out.size // _WORTH_THREADS_CELLS, 63)
    parts = list(zip(np.array_split(rows, n_parts), np.array_split(out, n_parts), strict=True))
    # With the default mode, `take` writes to a buffer first.
    map_in_order(lambda at: matrix.take(parts[at][0], 0, parts[at][1], "clip"), len(parts), parallel=True)
    return out
