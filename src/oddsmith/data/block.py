"""The unit of work: a run of encoded rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Codes, Floats
from oddsmith.data.schema import Schema
from oddsmith.errors import InputError

_PART_CELLS = 1 << 19


class Block(NamedTuple):
    first_row: int
    numbers: Floats  # (rows, numeric columns), NaN where missing; contiguous along one axis or the other
    codes: Codes  # (categorical columns, rows)
    target: Codes  # empty when predicting
    weight: Floats  # empty when every row counts once

    def parts(self, width: int) -> Iterator["Block"]:
        """The block in runs short enough to hold `width` numbers for each row."""
        step = _PART_CELLS // width
        if len(self.numbers) <= step:
            yield self
            return
        for start in range(0, len(self.numbers), step):
            rows = slice(start, start + step)
            codes = np.ascontiguousarray(self.codes[:, rows])
            yield Block(self.first_row + start, self.numbers[rows], codes, self.target[rows], self.weight[rows])


def unusable_number(schema: Schema, block: Block, start: int = 0, stop: int | None = None) -> InputError:
    """The error for rows whose arithmetic did not stay finite. It blames their largest number."""
    numbers = block.numbers[start:stop]
    row, column = np.unravel_index(np.nanargmax(np.abs(numbers)), numbers.shape)
    value = numbers[row, column]
    problem = f"{value} is not a finite number" if np.isinf(value) else f"{value:g} is too large to work with"
    return InputError(problem, column=schema.numeric[column].name, row=block.first_row + start + int(row))
