"""Where blocks come from. A model sees only `Source`, never the rows themselves."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, Self

import numpy as np

from oddsmith.arrays import NOTHING, Array, Codes, Floats, Indices, is_sparse
from oddsmith.data.block import Block
from oddsmith.data.gathering import stacked, taken_from_columns, taken_from_rows
from oddsmith.data.holdout import held_out_weights
from oddsmith.data.schema import Features
from oddsmith.deadline import current_deadline
from oddsmith.devices import beside, is_on_gpu, namespace, to_host
from oddsmith.kernels.sampling import choose_rows, progress_after, spread_rows
from oddsmith.kernels.threads import fold_in_order, map_in_order, serial_blas

_SMALLEST_BLOCK_BYTES, _LARGEST_BLOCK_BYTES = 1 << 20, 1 << 23
_KEPT_BYTES = 1 << 24  # A smaller input is converted once; a larger one block by block, on every pass.
_COPIED_BYTES = 1 << 20
_WORTH_THREADS_NS = 400_000
_UNTHREADED_NS = 5_000  # BLAS takes no threads for so little, and limiting it would take longer.
_NO_TARGET = np.empty(0, np.uint32)


def add_in_place(left: Floats, right: Floats) -> Floats:
    """The `merge` of totals that are plain sums."""
    return np.add(left, right, out=left)


class Source(Protocol):
    """`row_cost` is a rough time for one row, in nanoseconds. It affects speed and never a result."""

    n_rows: int
    fill: float  # The share of the numbers that are stored: 1, unless they are sparse.

    def fold[Total](
        self,
        add: Callable[[Total | None, Block], Total],
        merge: Callable[[Total, Total], Total],
        row_cost: float,
        total_bytes: int = 0,
    ) -> Total:
        """Add blocks to running totals, which begin as None, and merge those in a fixed order."""

    def map(self, fill: Callable[[Block, Floats], object], width: int, row_cost: float) -> Floats:
        """A matrix with a row for each row, of which `fill` writes one block's part."""

    def sample(self, class_rates: Floats) -> Source:
        """Rows chosen with the chance of their class's rate times their weight, reweighted to stand for all."""

    def take(self, rows: Indices) -> Block:
        """The rows listed in rising order, as one block in host memory."""

    def spread(self, class_rates: Floats, counted: bool, most: int) -> Indices:
        """As `evenly_spread`."""

    def lessened(self, rows: Indices, amounts: Floats) -> Source:
        """With those amounts taken from those rows' weights."""

    def whole(self) -> Block:
        """All the rows, as one block in host memory."""

    def shuffled(self, batch_size: int, random: np.random.Generator) -> Iterator[Block]:
        """Every row that has weight, in a random order, in blocks of a whole number of batches."""

    def split(self, share: float, most: int, random: np.random.Generator) -> tuple[Source, Source]:
        """Rows to train on, and a random share of each class, at most about `most` rows, to validate on."""

    def detached(self) -> Source:
        """The same rows, copied if they are few, so that a change to the caller's table does not reach them."""

    def widened(self, width: int) -> Source:
        """The same rows, cut into blocks as if they had `width` numbers each, for work that is that much heavier."""


class MemorySource:
    """Blocks of a table in memory. How it is cut depends on its shape alone, not on the number of threads."""

    first_row = 0  # of a larger table, if this is a part of one

    def __init__(
        self, features: Features, target: Codes | None = None, weight: Floats | None = None, width: int = 0
    ) -> None:
        self.n_rows, self._numbers, self._codes = self._features = features
        self._target = _NO_TARGET if target is None else target
        self._weight = NOTHING if weight is None else weight
        n_numbers = len(self._numbers) if isinstance(self._numbers, list) else self._numbers.shape[1]
        numbers: Any = self._numbers
        self.fill = min(numbers.n_stored / max(self.n_rows * n_numbers, 1), 0.99) if is_sparse(numbers) else 1.0
        self._bytes = int(self.n_rows * (8 * n_numbers * self.fill + 4 * len(self._codes) + 8))
        self._work_bytes, self._n_blocks = max(self._bytes, 8 * width * self.n_rows), 1
        self._kept: dict[int, Block] = {}
        self._cut(numbers, n_numbers)

    def _cut(self, numbers: Any, n_numbers: int) -> None:
        # A sparse block costs a pass over the coefficients, however few numbers it stores.
        smallest = max(_SMALLEST_BLOCK_BYTES, 400 * n_numbers * (self.fill < 1))
        if self._work_bytes > min(smallest, _LARGEST_BLOCK_BYTES // 2):
            block_bytes = max(min(self._work_bytes // 16, _LARGEST_BLOCK_BYTES), smallest)
            self._n_blocks = min(-(-self._work_bytes // (2 * block_bytes)) * 2, -(-self.n_rows // 32))
        in_place = not isinstance(numbers, list) and _is_ready(numbers) and not self._codes
        self._keeps_blocks = self._target.size > 0 and (in_place or self._bytes <= _KEPT_BYTES)

    def _rows(self, index: int) -> slice:
        return slice(self.n_rows * index // self._n_blocks, self.n_rows * (index + 1) // self._n_blocks)

    def _encoded(self, rows: slice) -> Block:
        if isinstance(self._numbers, list):
            numbers = stacked(self._numbers, rows, np.float64).T
        elif not _is_ready(numbers := self._numbers[rows]):
            numbers = numbers.astype(np.float64)
        codes = stacked(self._codes, rows, np.uint32)
        return Block(self.first_row + rows.start, numbers, codes, self._target[rows], self._weight[rows])

    def _block(self, index: int) -> Block:
        if (block := self._kept.get(index)) is None:
            block = self._encoded(self._rows(index))
            if self._keeps_blocks:
                self._kept[index] = block
        return block

    def _worth_threads(self, row_cost: float) -> bool:
        return self.n_rows * row_cost > _WORTH_THREADS_NS

    def fold[Total](
        self,
        add: Callable[[Total | None, Block], Total],
        merge: Callable[[Total, Total], Total],
        row_cost: float,
        total_bytes: int = 0,
    ) -> Total:
        if self._n_blocks == 1:
            return add(None, self._block(0))
        # A large total is shared by a run of blocks, since making and merging it costs time and memory.
        n_runs = min(self._n_blocks, max(2, self._work_bytes // (32 * total_bytes + 1) // 2 * 2))

        def run(index: int) -> Total:
            first, stop = self._n_blocks * index // n_runs, self._n_blocks * (index + 1) // n_runs
            total = add(None, self._block(first))
            for following in range(first + 1, stop):
                current_deadline().check()
                total = add(total, self._block(following))
            return total

        return fold_in_order(run, n_runs, merge, self._worth_threads(row_cost))

    def map(self, fill: Callable[[Block, Floats], object], width: int, row_cost: float) -> Floats:
        out = np.empty((self.n_rows, width))
        if self._n_blocks == 1 and (self.n_rows == 1 or 0 < self.n_rows * row_cost < _UNTHREADED_NS):
            fill(self._block(0), out)
            return out
        with serial_blas:
            parallel = self._worth_threads(row_cost)
            map_in_order(lambda index: fill(self._block(index), out[self._rows(index)]), self._n_blocks, parallel)
        return out

    def sample(self, class_rates: Floats) -> Self:
        def choose(index: int) -> Array:
            rows = self._rows(index)
            chosen = namespace(self._target).empty(rows.stop - rows.start, np.int64)
            count = choose_rows(
                self._target[rows], self._weight[rows], self.first_row + rows.start, class_rates, chosen
            )
            return rows.start + chosen[:count]

        chosen = np.concatenate([choose(index) for index in range(self._n_blocks)])
        target = self._target[chosen]
        weight = np.maximum(self._weight[chosen] if self._weight.size else 1.0, beside(1 / class_rates, target)[target])
        return type(self)(self.features_at(chosen), target, weight)

    def take(self, rows: Indices) -> Block:
        return self._at(rows, self._weight).whole()

    def _at(self, rows: Array, weight: Floats) -> Self:
        target = self._target[rows] if self._target.size else None
        return type(self)(self.features_at(rows), target, weight[rows] if weight.size else None)

    def weights(self) -> Floats:
        return np.array(to_host(self._weight)) if self._weight.size else np.ones(self.n_rows)

    def spread(self, class_rates: Floats, counted: bool, most: int, before: Floats | None = None) -> Indices:
        weight = to_host(self._weight) if self._weight.size else None
        return evenly_spread(to_host(self._target), weight, counted, class_rates, most, before)

    def lessened(self, rows: Indices, amounts: Floats) -> Self:
        np.subtract.at(weight := self.weights(), rows, amounts)
        return type(self)(self._features, self._target, weight)

    def shuffled(self, batch_size: int, random: np.random.Generator) -> Iterator[Block]:
        weight = to_host(self._weight)
        order = random.permutation(weight.nonzero()[0] if weight.size else np.arange(self.n_rows))
        step = batch_size * max(_SMALLEST_BLOCK_BYTES * self.n_rows // (self._bytes * batch_size), 1)
        for start in range(0, len(order), step):
            part = self._at(order[start : start + step], weight)
            yield part._encoded(slice(0, part.n_rows))

    def split(self, share: float, most: int, random: np.random.Generator) -> tuple[Self, Self]:
        weight = self.weights()
        held = held_out_weights(to_host(self._target), weight, min(share, most / self.n_rows), random)
        rest = type(self)(self._features, self._target, weight - held)
        return rest, self._at(held.nonzero()[0], held)

    def detached(self) -> Self:
        if self._bytes > _COPIED_BYTES:
            return type(self)(self._features, self._target, self._weight)
        numbers = self._numbers
        numbers = [np.array(column) for column in numbers] if isinstance(numbers, list) else numbers.copy()
        return type(self)(Features(self.n_rows, numbers, self._codes), self._target.copy(), self._weight.copy())

    def widened(self, width: int) -> Self:
        return type(self)(self._features, self._target if self._target.size else None, self._weight, width)

    def whole(self) -> Block:
        return self._encoded(slice(0, self.n_rows))

    def features_at(self, chosen: Array) -> Features:
        numbers: Array | list[Array]
        if isinstance(self._numbers, list):
            numbers = taken_from_columns(self._numbers, chosen).T
        elif is_sparse(self._numbers) or is_on_gpu(self._numbers):
            numbers = self._numbers[chosen]
        elif self._numbers.flags.c_contiguous:
            numbers = taken_from_rows(self._numbers, chosen)
        elif abs(self._numbers.strides[0]) < abs(self._numbers.strides[1]):
            numbers = taken_from_columns(list(self._numbers.T), chosen).T
        else:
            numbers = self._numbers[chosen]
        return Features(len(chosen), numbers, [codes[chosen] for codes in self._codes])


def evenly_spread(
    target: Codes, weight: Floats | None, counted: bool, class_rates: Floats, most: int, before: Floats | None = None
) -> Indices:
    """An even share of each class's rows, at most `most` in all. If `counted`, a row may stand several times.

    `before` is each class's count in earlier rows.
    """
    progress = np.zeros((3, len(class_rates))) if before is None else progress_after(before, 1 / class_rates)
    counts, chosen = NOTHING if weight is None else weight if counted else np.sign(weight), np.empty(most, np.int64)
    return chosen[: spread_rows(target, counts, 1 / class_rates, progress, chosen)]


def joined(blocks: Sequence[Block]) -> Block:
    _, numbers, codes, target, weight = zip(*map(Block.on_host, blocks), strict=True)
    return Block(0, np.concatenate(numbers), np.hstack(codes), np.concatenate(target), np.concatenate(weight))


def _is_ready(numbers: Array) -> bool:
    """Whether kernels can read the matrix where it lies."""
    if is_sparse(numbers):
        return True
    contiguous = numbers.strides[0] == 8 or (numbers.strides[1] == 8 and numbers.shape[1] > 1)
    return contiguous and numbers.dtype == np.float64 and numbers.flags.aligned
