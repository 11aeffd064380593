"""A source whose blocks lie on the GPU."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Codes, Floats, is_sparse
from oddsmith.data.block import Block
from oddsmith.data.gathering import stacked
from oddsmith.data.schema import Features
from oddsmith.data.source import MemorySource
from oddsmith.deadline import current_deadline
from oddsmith.devices import (
    beside,
    cupy,
    fits_on_gpu,
    gpu_tile_cells,
    is_on_gpu,
    is_using_gpu,
    namespace,
    to_gpu,
    to_host,
)
from oddsmith.errors import InputError

_READ_AS_THEY_ARE = np.dtype(np.float32), np.dtype(np.float64)


class GpuSource(MemorySource):
    """A row-major matrix of floats on the GPU is one block, where it lies. Any other table is copied a block at a
    time. A fit keeps as many of those blocks as there is room for, and the rest stream through on every pass.
    """

    def __init__(
        self, features: Features, target: Codes | None = None, weight: Floats | None = None, width: int = 0
    ) -> None:
        if is_sparse(features.numbers):
            raise InputError("the GPU takes no sparse matrix; pass X.toarray(), or use the cpu device")
        super().__init__(features, beside(target, features.numbers), beside(weight, features.numbers))

    def _cut(self, numbers: Any, n_numbers: int) -> None:
        self._in_place = is_on_gpu(numbers) and numbers.dtype in _READ_AS_THEY_ARE and numbers.flags.c_contiguous
        if not self._in_place:
            self._n_blocks = max(min(-(-self._bytes // (8 * gpu_tile_cells())), self.n_rows), 1)

    def _encoded(self, rows: slice) -> Block:
        given = self._numbers
        numbers = stacked(given, rows, np.float64).T if isinstance(given, list) else given[rows]
        numbers = to_gpu(numbers if numbers.dtype in _READ_AS_THEY_ARE else numbers.astype(np.float64))
        others = stacked(self._codes, rows, np.uint32), self._target[rows], self._weight[rows]
        return Block(self.first_row + rows.start, cupy().ascontiguousarray(numbers), *map(to_gpu, others))

    def _block(self, index: int) -> Block:
        current_deadline().check()
        if (block := self._kept.get(index)) is None:
            block = self._encoded(self._rows(index))
            if self._target.size and (self._in_place or fits_on_gpu(0)):
                self._kept[index] = block
        return block

    def _worth_threads(self, row_cost: float) -> bool:
        return False

    def map(self, fill: Callable[[Block, Floats], object], width: int, row_cost: float) -> Floats:
        """The matrix lies where the table does."""
        out = namespace(self._numbers).empty((self.n_rows, width))
        for index in range(self._n_blocks if self.n_rows else 0):
            block = self._block(index)
            for part in [block] if is_on_gpu(out) else block.parts(width):
                rows = out[part.first_row :][: len(part.numbers)]
                fill(part, found := rows if is_on_gpu(out) else cupy().empty(rows.shape))
                if found is not rows:
                    found.get(out=rows)
        return out

    def widened(self, width: int) -> Self:
        return self

    def whole(self) -> Block:
        features = self._features._replace(numbers=to_host(self._numbers))
        return MemorySource(features, to_host(self._target), to_host(self._weight)).whole()


def source_for(features: Features, target: Codes | None = None, weight: Floats | None = None) -> MemorySource:
    """On the device where work now runs."""
    return (GpuSource if is_using_gpu() else MemorySource)(features, target, weight)
