"""A source over the parts on a shelf. It picks the rows that one over the same table in memory would."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from typing import Any, NoReturn, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.gpu_source import source_for
from oddsmith.data.parts.shelf import Entry, Shelf
from oddsmith.data.parts.survey import PACKED
from oddsmith.data.schema import Features
from oddsmith.data.source import MemorySource, Source, joined

MATRIX, TARGET, WEIGHT = "matrix", "target", "weight"
GATHERED_CELLS = 1 << 23  # A sample of up to this many is brought into memory.
_RUNS_A_LOAD = 512


def features_in(entry: Entry, coded: Sequence[int]) -> Features:
    numbers = entry[MATRIX] if MATRIX in entry else entry[PACKED][1]
    return Features(len(entry[TARGET]), numbers, [entry[key] for key in coded])


class PartedSource:
    """No part is empty. A pickle holds none of them, so a function that refers to the source can go to a worker."""

    fill = 1.0

    def __init__(self, shelf: Shelf, sizes: Sequence[int], features: Callable[[Entry], Features], width: int) -> None:
        self._shelf, self._starts, self._features = shelf, np.cumsum([0, *sizes]), features
        self.n_rows, self._n_columns, self._width = int(self._starts[-1]), width, 0

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_shelf"}

    def _with(self, **changes: Any) -> Self:
        other = copy(self)
        vars(other).update(vars(self) | changes)
        return other

    def encoded_by(self, encode: Callable[[Features], Features]) -> Self:
        features = self._features
        return self._with(_features=lambda entry: encode(features(entry)))

    def _part(self, position: int, entry: Entry) -> MemorySource:
        part = source_for(self._features(entry), entry[TARGET], entry.get(WEIGHT))
        part = part.widened(self._width) if self._width else part
        part.first_row = int(self._starts[position])
        return part

    def fold[Total](
        self,
        add: Callable[[Total | None, Block], Total],
        merge: Callable[[Total, Total], Total],
        row_cost: float,
        total_bytes: int = 0,
    ) -> Total:
        return self._shelf.fold(lambda *part: self._part(*part).fold(add, merge, row_cost, total_bytes), merge)

    def map(self, fill: Callable[[Block, Floats], object], width: int, row_cost: float) -> NoReturn:
        raise TypeError("a table in parts is scored a part at a time")

    def sample(self, class_rates: Floats) -> Source:
        def choose(position: int, entry: Entry) -> tuple[Entry, int]:
            _, numbers, codes, target, weight = self._part(position, entry).sample(class_rates).whole()
            chosen = {MATRIX: numbers, TARGET: target, WEIGHT: weight} | dict(enumerate(codes))
            return dict.fromkeys(entry) | chosen, len(target)

        def features(entry: Entry) -> Features:
            return features_in(entry, sorted(key for key in entry if isinstance(key, int)))

        shelf, sizes = self._shelf.updated(choose)
        if sum(sizes) * self._n_columns <= GATHERED_CELLS:
            return _in_memory(
                shelf.each(lambda _, entry: MemorySource(features(entry), entry[TARGET], entry[WEIGHT]).whole())
            )
        return PartedSource(
            shelf.only(np.flatnonzero(sizes).tolist()), [*filter(None, sizes)], features, self._n_columns
        )

    def _divided(self, rows: Indices) -> list[Indices]:
        """Rising rows, as each part's own."""
        groups = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        return [group - start for group, start in zip(groups, self._starts, strict=False)]

    def take(self, rows: Indices) -> Block:
        groups = self._divided(rows)
        return joined(self._shelf.each(lambda position, entry: self._part(position, entry).take(groups[position])))

    def spread(self, class_rates: Floats, counted: bool, most: int) -> Indices:
        def count(position: int, entry: Entry) -> Array:
            weight = entry.get(WEIGHT)
            return np.bincount(entry[TARGET], weight if counted or weight is None else weight > 0, len(class_rates))

        counts = np.array(self._shelf.each(count), np.float64)
        before = np.cumsum(counts, axis=0) - counts

        def choose(position: int, entry: Entry) -> Indices:
            return self._starts[position] + self._part(position, entry).spread(
                class_rates, counted, most, before[position]
            )

        return np.concatenate(self._shelf.each(choose))[:most]

    def lessened(self, rows: Indices, amounts: Floats) -> Self:
        order = np.argsort(rows, kind="stable")
        groups = self._divided(rows[order])
        shares = np.split(amounts[order], np.cumsum([*map(len, groups)])[:-1])

        def lessen(position: int, entry: Entry) -> tuple[Entry, None]:
            weight = np.array(entry[WEIGHT]) if WEIGHT in entry else np.ones(len(entry[TARGET]))
            np.subtract.at(weight, groups[position], shares[position])
            return {WEIGHT: weight}, None

        return self._with(_shelf=self._shelf.updated(lessen)[0])

    def shuffled(self, batch_size: int, random: np.random.Generator) -> Iterator[Block]:
        """Each load has an even share of every part, so a sorted table mixes as well as any."""
        n_loads = -(-self.n_rows * (self._n_columns + 2) // GATHERED_CELLS)
        n_runs, sizes = max(_RUNS_A_LOAD // n_loads, 1), np.diff(self._starts)
        turns = random.permuted(np.tile(np.arange(n_loads), (len(sizes), 1)), axis=1)
        left_over: list[Block] = []
        for load in range(n_loads):

            def draw(position: int, entry: Entry, turn: Array = turns[:, load]) -> Block:
                runs = turn[position] + n_loads * np.arange(n_runs)
                ends = (runs + np.array([[0], [1]])) * sizes[position] // (n_loads * n_runs)
                return self._part(position, entry).take(np.concatenate([np.arange(*pair) for pair in ends.T]))

            blocks, left_over = [*left_over, *self._shelf.each(draw)], []
            for block in _in_memory(blocks).shuffled(batch_size, random):
                if load + 1 < n_loads and (extra := len(block.target) % batch_size):
                    *whole, rest = (
                        block.runs(len(block.target) - extra or extra) if len(block.target) > extra else [block]
                    )
                    left_over.append(rest.on_host())
                    yield from whole
                else:
                    yield block

    def split(self, share: float, most: int, random: np.random.Generator) -> tuple[Source, Source]:
        share, seed = min(share, most / self.n_rows), int(random.integers(2**63))

        def hold_out(position: int, entry: Entry) -> tuple[Entry, Block]:
            rest, held = self._part(position, entry).split(share, most, np.random.default_rng([seed, position]))
            return {WEIGHT: rest.weights()}, held.whole()

        shelf, held = self._shelf.updated(hold_out)
        return self._with(_shelf=shelf), _in_memory(held)

    def detached(self) -> Self:
        return self

    def widened(self, width: int) -> Self:
        return self._with(_width=width)

    def whole(self) -> Block:
        return joined(self._shelf.each(lambda *part: self._part(*part).whole()))


def _in_memory(blocks: Sequence[Block]) -> MemorySource:
    _, numbers, codes, target, weight = joined(blocks)
    return source_for(Features(len(target), numbers, list(codes)), target, weight)
