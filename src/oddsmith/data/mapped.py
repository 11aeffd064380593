"""A source whose numbers are derived from another's, a tile at a time. Tiles are kept only if they are few."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.gpu_source import GpuSource
from oddsmith.data.schema import Features
from oddsmith.data.source import MemorySource, Source, joined
from oddsmith.devices import is_on_gpu

_KEPT_CELLS = 1 << 19
GATHERED_CELLS = 3_000_000  # The most that are worth holding, to derive them only once.


class MappedSource:
    """Another source's rows, with `apply` done to a tile of them at a time. The results are `width` wide."""

    fill = 1.0

    def __init__(self, source: Source, apply: Callable[[Block], Block], width: int) -> None:
        self._source, self._apply, self._width, self.n_rows = source.widened(width), apply, width, source.n_rows
        self._kept: dict[int, Block] | None = {} if self.n_rows * width <= _KEPT_CELLS else None

    def _of(self, source: Source) -> MappedSource:
        return MappedSource(source, self._apply, self._width)

    def _tile(self, run: Block) -> Block:
        if self._kept is None:
            return self._apply(run)
        if run.first_row not in self._kept:
            self._kept[run.first_row] = self._apply(run)
        return self._kept[run.first_row]

    def fold[Total](
        self,
        add: Callable[[Total | None, Block], Total],
        merge: Callable[[Total, Total], Total],
        row_cost: float,
        total_bytes: int = 0,
    ) -> Total:
        def add_tiles(total: Any, block: Block) -> Total:
            for run in block.tiles(self._width):
                total = add(total, self._tile(run))
            return total

        return self._source.fold(add_tiles, merge, row_cost, total_bytes)

    def map(self, fill: Callable[[Block, Floats], object], width: int, row_cost: float) -> Floats:
        def fill_tiles(block: Block, out: Floats) -> None:
            for run in block.tiles(self._width) if len(out) else ():
                fill(self._apply(run), out[run.first_row - block.first_row :][: len(run.numbers)])

        return self._source.map(fill_tiles, width, row_cost)

    def gathered(self) -> MemorySource:
        """The same rows, derived once and held in memory."""
        tiles: list[Block] = self.fold(lambda tiles, tile: [*(tiles or ()), tile], list.__iadd__, self._width)
        _, numbers, codes, target, weight = joined(tiles)
        kind = GpuSource if is_on_gpu(tiles[0].numbers) else MemorySource
        return kind(Features(self.n_rows, numbers, list(codes)), target, weight)

    def sample(self, class_rates: Floats) -> MappedSource:
        return self._of(self._source.sample(class_rates))

    def take(self, rows: Indices) -> Block:
        return self._apply(self._source.take(rows))

    def spread(self, class_rates: Floats, counted: bool, most: int) -> Indices:
        return self._source.spread(class_rates, counted, most)

    def lessened(self, rows: Indices, amounts: Floats) -> MappedSource:
        return self._of(self._source.lessened(rows, amounts))

    def whole(self) -> Block:
        return self._apply(self._source.whole())

    def shuffled(self, batch_size: int, random: np.random.Generator) -> Iterator[Block]:
        for block in self._source.shuffled(batch_size, random):
            yield from map(self._apply, block.runs(batch_size * max(block.tile_rows(self._width) // batch_size, 1)))

    def split(self, share: float, most: int, random: np.random.Generator) -> tuple[MappedSource, MappedSource]:
        rest, held = self._source.split(share, most, random)
        return self._of(rest), self._of(held)

    def detached(self) -> MappedSource:
        return self._of(self._source.detached())

    def widened(self, width: int) -> MappedSource:
        return self
