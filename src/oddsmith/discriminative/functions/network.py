"""A score function that is not linear in its parameters, and its loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from oddsmith.arrays import Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.mapped import GATHERED_CELLS, MappedSource
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.row_loss import RowLoss
from oddsmith.kernels.linear import loss_of_scores


class Network(ABC):
    """A function bound to a table's columns. Its parameters are one flat array."""

    inputs: Design
    start: Floats
    penalised: Floats  # Each parameter's prior precision when C is 1.
    n_inputs: int  # The numbers and codes in a prepared row.
    width: int  # The most numbers that one row needs at a time.
    row_cost: float
    batch_precision: type = float  # A minibatch's own noise may dwarf the rounding of a shorter float.
    rectified_layout: tuple[Indices, Indices] | None = None  # `units` and `starts`, if `kernels.network` can train it

    @abstractmethod
    def prepare(self, block: Block) -> Block:
        """The inputs as `forward` takes them."""

    @abstractmethod
    def forward(self, theta: Floats, block: Block) -> tuple[Floats, Any]:
        """A new array of scores, shaped (scores, rows), and whatever `backward` needs."""

    @abstractmethod
    def backward(self, theta: Floats, memory: Any, slopes: Floats) -> Floats:
        """The gradient, from the loss's slopes against the scores."""

    def scoring(self, theta: Floats) -> Callable[[Block], Floats]:
        """What gives a prepared block's scores, where no gradient is wanted."""
        return lambda block: self.forward(theta, block)[0]

    def prepared(self, source: Source) -> Source:
        return MappedSource(source, self.prepare, self.width)

    def prepared_once(self, source: Source) -> Source:
        """For many passes."""
        if source.n_rows * self.n_inputs > GATHERED_CELLS:
            return self.prepared(source)
        rows = MappedSource(source, self.prepare, self.n_inputs).gathered()
        return MappedSource(rows, lambda block: block, self.width)

    def finished(self, theta: Floats) -> Floats:
        """The parameters to score with."""
        return theta

    def to_state(self) -> dict[str, Any]:
        return {}


class NetworkLoss(RowLoss):
    """`source` is already prepared."""

    def __init__(self, source: Source, network: Network, penalty: Floats) -> None:
        super().__init__(source, (1, network.start.size), penalty, network.row_cost)
        self.network = network

    def over(self, source: Source) -> NetworkLoss:
        return NetworkLoss(source, self.network, self.penalty)

    def _add(self, point: Floats, sums: Floats, block: Block) -> None:
        scores, memory = self.network.forward(point, block)
        sums[-2] += loss_of_scores(scores, block.target, block.weight)[0]
        sums[:-2] += self.network.backward(point, memory, scores)

    def _add_batch(self, point: Floats, sums: Floats, batch: Block) -> None:
        self._add(point.astype(self.network.batch_precision), sums, batch)

    def log_loss(self, point: Floats) -> float:
        scores_of = self.network.scoring(point)

        def add(total: float | None, block: Block) -> float:
            return (total or 0.0) + loss_of_scores(scores_of(block), block.target, block.weight)[0]

        return self.source.fold(add, float.__add__, self.network.row_cost / 3)
