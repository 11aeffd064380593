"""The unit of work: a run of encoded rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Codes, Floats, as_dense, is_sparse
from oddsmith.data.schema import Schema
from oddsmith.devices import gpu_tile_cells, is_on_gpu, namespace, to_host
from oddsmith.errors import InputError

_PART_CELLS = 1 << 19
_TILE_CELLS, _MOST_TILE_CELLS = 1 << 17, 1 << 21


class Block(NamedTuple):
    """Its arrays are all NumPy's, or all on the GPU, where the numbers may be float32."""

    first_row: int
    numbers: Floats  # (rows, numeric columns), NaN where missing; contiguous along one axis, or SparseRows
    codes: Codes  # (categorical columns, rows)
    target: Codes  # empty when predicting
    weight: Floats  # empty when every row counts once

    def parts(self, width: int) -> Iterator[Block]:
        """The block in runs short enough to hold `width` numbers for each row."""
        return self.runs(max((gpu_tile_cells() // 4 if is_on_gpu(self.numbers) else _PART_CELLS) // width, 1))

    def tile_rows(self, width: int) -> int:
        """Few enough to stay in cache and, where memory allows, enough for a matrix product to run at full speed."""
        if is_on_gpu(self.numbers):
            return max(gpu_tile_cells() // 4 // max(width, 1), 1)
        return max(_TILE_CELLS // max(width, 1), min(512, _MOST_TILE_CELLS // max(width, 1)), 1)

    def tiles(self, width: int) -> Iterator[Block]:
        return self.runs(self.tile_rows(width))

    def on_host(self) -> Block:
        if not is_on_gpu(self.numbers):
            return self
        return Block(self.first_row, np.asarray(to_host(self.numbers), np.float64), *map(to_host, self[2:]))

    def runs(self, n_rows: int) -> Iterator[Block]:
        if len(self.numbers) <= n_rows:
            yield self
            return
        for start in range(0, len(self.numbers), n_rows):
            rows = slice(start, start + n_rows)
            codes = namespace(self.codes).ascontiguousarray(self.codes[:, rows])
            yield Block(self.first_row + start, self.numbers[rows], codes, self.target[rows], self.weight[rows])


def unusable_number(schema: Schema, block: Block, start: int = 0, stop: int | None = None) -> InputError:
    """The error for rows whose arithmetic did not stay finite. It blames their largest number."""
    numbers: Any = to_host(block.numbers[start:stop])
    if is_sparse(numbers):
        start += numbers.row_of_largest()
        numbers = as_dense(block.numbers[start : start + 1])
    row, column = np.unravel_index(np.nanargmax(np.abs(numbers)), numbers.shape)
    value = numbers[row, column]
    problem = f"{value} is not a finite number" if np.isinf(value) else f"{value:g} is too large to work with"
    return InputError(problem, column=schema.numeric[column].name, row=block.first_row + start + int(row))
