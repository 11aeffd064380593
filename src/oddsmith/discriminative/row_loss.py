"""What the losses of all score functions share: a sum over rows, a Gaussian prior, and minibatches."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from operator import add
from typing import Any, Self

import numpy as np

from oddsmith.arrays import NOTHING, Floats
from oddsmith.data.block import Block
from oddsmith.data.source import Source, add_in_place
from oddsmith.optimize.objective import Evaluate


class RowLoss(ABC):
    """Sums are laid out as the gradient, then the loss, then the total curvature."""

    def __init__(self, source: Source, shape: tuple[int, int], penalty: Floats, row_cost: float) -> None:
        self.source, self.shape, self.penalty, self._row_cost = source, shape, penalty, row_cost
        self.size = shape[0] * shape[1]
        self.last_point = self._sums = NOTHING

    def __getstate__(self) -> dict[str, Any]:
        """What a pass on a cluster sends to the workers."""
        return vars(self) | {"source": None, "hessian": None, "last_point": NOTHING, "_sums": NOTHING}

    @abstractmethod
    def _add(self, point: Floats, sums: Floats, block: Block) -> None: ...

    @abstractmethod
    def over(self, source: Source) -> Self:
        """The same function and prior, on other rows."""

    def sums(self, point: Floats) -> Floats:
        """They owe nothing to the prior, so a search that changes it goes on without another pass."""

        def add_block(sums: Floats | None, block: Block) -> Floats:
            sums = np.zeros(self.size + 2) if sums is None else sums
            self._add(point, sums, block)
            return sums

        if point is not self.last_point:
            self._sums, self.last_point = (
                self.source.fold(add_block, add_in_place, self._row_cost, 8 * self.size),
                point,
            )
        return self._sums

    def log_loss(self, point: Floats) -> float:
        """The weighted sum over rows, without the prior."""
        return float(self.sums(point)[-2])

    def with_prior(self, point: Floats, sums: Floats) -> tuple[float, Floats]:
        pull = (self.penalty * point.reshape(self.shape)).ravel()
        return float(sums[-2] + 0.5 * pull.dot(point)), sums[:-2] + pull

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        return self.with_prior(point, self.sums(point))

    @cached_property
    def _counts(self) -> Floats:
        def count(total: Floats | None, block: Block) -> Floats:
            weight = block.weight
            counts = (np.count_nonzero(weight), weight.sum()) if weight.size else (len(block.target),) * 2
            own = np.array([float(each) for each in counts])
            return own if total is None else total + own

        return self.source.fold(count, add, 1.0)

    @property
    def n_rows(self) -> int:
        """Those that have weight."""
        return int(self._counts[0])

    @property
    def total_weight(self) -> float:
        return float(self._counts[1])

    def batches(self, size: int, random: np.random.Generator) -> Iterator[Evaluate]:
        """One pass, in a random order. The mean of the batches' objectives is the whole objective."""
        n_batches = -(-self.n_rows // size)
        for block in self.source.shuffled(size, random):
            for batch in block.runs(size):
                yield partial(self._estimate, batch, n_batches)

    def _add_batch(self, point: Floats, sums: Floats, batch: Block) -> None:
        self._add(point, sums, batch)

    def _estimate(self, batch: Block, n_batches: int, point: Floats) -> tuple[float, Floats]:
        sums = np.zeros(self.size + 2)
        self._add_batch(point, sums, batch)
        sums *= n_batches
        return self.with_prior(point, sums)
