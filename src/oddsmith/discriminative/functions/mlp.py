"""A neural network of fully connected layers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator

from oddsmith.arrays import Array, Floats, as_dense
from oddsmith.data.block import Block
from oddsmith.devices import beside, is_using_gpu, namespace, to_host
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.functions.curves import ColumnCurves, Curves
from oddsmith.discriminative.functions.derived import check_width
from oddsmith.discriminative.functions.knots import ROUGH_ROWS, Knots, knots_of, values_of
from oddsmith.discriminative.functions.network import Network
from oddsmith.discriminative.task import Task, check_size
from oddsmith.kernels.expansions import SPARE
from oddsmith.kernels.lanes import aligned_zeros
from oddsmith.kernels.levels import add_by_level
from oddsmith.kernels.panels import STEP
from oddsmith.kernels.rectifier import keep_where_positive, rectified_scores, rectify
from oddsmith.settings import choice, generator_of, whole_number

_ACTIVATIONS = ("relu", "tanh")
_KNOTS, _MOST_SHARE = 25, 0.1
_LIGHT_TAILS = 0.9, 0.96  # Correlations of a number with its normal score.
_MOST_UNITS = 10_000
_WEIGHTS_IN_CACHE = 30_000  # With more, BLAS scores sooner.
_AT_THE_START = np.zeros(1, np.int64)


@dataclass(eq=False, repr=False)
class MLP(BaseEstimator):
    """Hidden layers of the sizes in `hidden`, on robustly scaled numbers and `embedding` numbers for each level.

    Training stops once the log loss of held-out rows has not fallen for `patience` rounds. None trains on every row
    until the optimiser stops. `ramps` gives each number that many more inputs, each of which rises over one stretch
    of its values; they help where the score has steps or several bends.
    """

    hidden: int | Sequence[int] = (128,)
    activation: str = "relu"
    embedding: int = 8
    patience: int | None = 5
    ramps: int = 0

    def _network(self, task: Task) -> Layers:
        inputs, ramps = task.design, whole_number("ramps", self.ramps, least=0, most=_KNOTS - 1)
        check_width(inputs.width - 1 + ramps * len(inputs.schema.numeric), "the network's input", "use Linear")
        columns = [
            _scaling(knots_of(column, _KNOTS, task.n_rows), ramps)
            for column in values_of(task.source, inputs, ROUGH_ROWS)
        ]
        layers = Layers(inputs, columns, self.hidden, self.activation, self.embedding)
        layers.draw_start(generator_of(task.random_state))
        return layers

    def _restored(self, inputs: Design, state: dict[str, Any]) -> Layers:
        columns = Curves.columns_from(inputs.schema, state["curves"])
        return Layers(inputs, columns, state["hidden"], state["activation"], state["embedding"])


def _scaling(knots: Knots, ramps: int) -> ColumnCurves:
    """The number itself if its tails are light, and otherwise its normal score. Either is standardised."""
    shares = np.minimum(knots.weights, _MOST_SHARE) + 1e-9
    scores = _standardised(ndtri(np.clip((np.cumsum(shares) - shares / 2) / shares.sum(), 1e-4, 1 - 1e-4)), knots)
    lightness = np.interp(knots.weights @ (knots.trend * scores), _LIGHT_TAILS, (0, 1))
    heights = _standardised(lightness * knots.trend + (1 - lightness) * scores, knots)
    count = min(ramps, len(knots.at) - 1)
    rises = np.clip(count * knots.position[:, None] - np.arange(count if count > 1 else 0), 0, 1)
    return ColumnCurves(knots.at, np.column_stack([heights, rises - knots.weights @ rises]), knots.masses)


def _standardised(heights: Floats, knots: Knots) -> Floats:
    centred = heights - knots.weights @ heights
    return centred / (math.sqrt(knots.weights @ centred**2) or 1.0)


class Layers(Network):
    """The parameters are each layer's weights as (inputs, outputs), each with its biases as a last row; then the
    embeddings, as (codes, dimensions). The inputs are the scaled numbers, missing-value indicators, and embeddings.
    """

    batch_precision = np.float32

    def __init__(
        self, inputs: Design, columns: list[ColumnCurves], hidden: Any, activation: str, embedding: int
    ) -> None:
        choice("activation", activation, _ACTIVATIONS)
        sizes = hidden if np.ndim(hidden) == 1 else [hidden]
        self.hidden = [whole_number("a hidden layer's size", size, most=_MOST_UNITS) for size in sizes]
        self.inputs, self._curves, self._activation = inputs, Curves(inputs.schema, columns), activation
        self._embedding = whole_number("embedding", embedding, most=_MOST_UNITS)
        self._n_dense, self._n_codes = int(self._curves.starts[-1]) + len(inputs.gaps), inputs.n_features - inputs.width
        self._first_codes = (inputs.offsets - inputs.width).astype(np.uint32)[:, None]
        units = [self._n_dense + self._embedding * len(inputs.offsets), *self.hidden, inputs.n_scores]
        self._shapes = [
            *((fan_in + 1, fan_out) for fan_in, fan_out in pairwise(units)),
            (self._n_codes, self._embedding),
        ]
        self._ends = np.cumsum([0, *(rows * columns for rows, columns in self._shapes)]).tolist()
        self._places = [(slice(*ends), shape) for ends, shape in zip(pairwise(self._ends), self._shapes, strict=True)]
        check_size(self._ends[-1], f"a network of {self._ends[-1]:,} weights")
        self.start, self.penalised = np.zeros(self._ends[-1]), np.ones(self._ends[-1])
        for weights in self._parts(self.penalised)[:-1]:
            weights[-1] = 0.0
        self.n_inputs = self._n_dense + len(inputs.offsets)
        self.width, self.row_cost = sum(units), 20 + self._ends[-2] / 6
        if activation == "relu":
            self.rectified_layout = np.array(units, np.int64), np.array(self._ends[:-1], np.int64)

    def _parts(self, theta: Array) -> list[Array]:
        return [theta[place].reshape(shape) for place, shape in self._places]

    def draw_start(self, random: np.random.Generator) -> None:
        """LeCun's scaling, but small at the top, so that the first scores are nearly the class shares'."""
        *layers, table = self._parts(self.start)
        for weights in layers:
            weights[:-1] = random.normal(0, math.sqrt(1 / max(len(weights) - 1, 1)), weights[:-1].shape)
        if self._activation == "tanh":  # Without biases the network is an odd function, and slow to learn others.
            layers[0][-1] = random.normal(size=layers[0].shape[1])
        layers[-1] *= 0.1
        layers[-1][-1] = self.inputs.class_shares_only()[:, 0]
        table[:] = random.normal(0, 0.1, table.shape) * self.inputs.active[self.inputs.width :, None]

    def finished(self, theta: Floats) -> Floats:
        """A code that training never saw gets the average embedding."""
        theta, width = theta.copy(), self.inputs.width
        table = self._parts(theta)[-1]
        table[:] = self.inputs.with_neutral_codes(np.hstack([np.zeros((self._embedding, width)), table.T]))[:, width:].T
        return theta

    def prepare(self, block: Block) -> Block:
        block, gaps = block._replace(numbers=as_dense(block.numbers)), self.inputs.gaps
        tile = namespace(block.numbers).empty((len(block.numbers), self._n_dense + SPARE))
        self._curves.write(block, tile)
        tile[:, self._n_dense - len(gaps) : self._n_dense] = np.isnan(block.numbers[:, gaps])
        return block._replace(numbers=tile[:, : self._n_dense], codes=block.codes + beside(self._first_codes, tile))

    def _inputs(self, table: Array, block: Block) -> Array:
        """Like every layer's, they are (units, rows), with a last row of ones for the biases."""
        inputs = namespace(table).empty((self._shapes[0][0], len(block.numbers)), table.dtype)
        inputs[: self._n_dense], inputs[-1] = block.numbers.T, 1.0
        if self._n_codes:
            embedded = inputs[self._n_dense : -1].reshape(len(block.codes), self._embedding, len(block.numbers))
            embedded[:] = table.take(block.codes, axis=0).transpose(0, 2, 1)
        return inputs

    def scoring(self, theta: Floats) -> Callable[[Block], Floats]:
        if self.rectified_layout is None or self._ends[-2] > _WEIGHTS_IN_CACHE or is_using_gpu():
            return super().scoring(theta)
        (*layers, table), units = self._parts(theta), self.rectified_layout[0]
        spare = [np.zeros((-weights.shape[1] % 4, len(weights))) for weights in layers]
        flat = np.concatenate([part for pair in zip(layers, spare, strict=True) for part in (pair[0].T, pair[1])], None)

        def scores(block: Block) -> Floats:
            out = np.empty((self.inputs.n_scores, len(block.numbers)))
            scratch = aligned_zeros((max(units) + 4) * (2 * STEP + 1))
            rectified_scores(self._inputs(table, block)[:-1], flat, units, scratch, out)
            return out

        return scores

    def forward(self, theta: Array, block: Block) -> tuple[Floats, Any]:
        (*layers, table), n_rows = self._parts(beside(theta, block.numbers)), len(block.numbers)
        seen = [
            self._inputs(table, block),
            *(namespace(table).empty((len(each), n_rows), theta.dtype) for each in layers[1:]),
        ]
        for weights, (below, above) in zip(layers, pairwise(seen), strict=False):
            units, above[-1] = np.dot(weights.T, below, out=above[:-1]), 1.0
            if self._activation == "relu":
                rectify(units.ravel())
            else:
                np.tanh(units, out=units)
        return np.dot(layers[-1].T, seen[-1]).astype(np.float64), (layers, seen, block.codes)

    def backward(self, theta: Array, memory: Any, slopes: Floats) -> Floats:
        (layers, seen, codes), gradient = memory, namespace(slopes).empty(theta.size, theta.dtype)
        (*parts, table), change = self._parts(gradient), slopes.astype(theta.dtype)
        for depth in reversed(range(len(layers))):
            np.dot(seen[depth], change.T, out=parts[depth])
            if depth:
                change, units = np.dot(layers[depth][:-1], change), seen[depth][:-1]
                if self._activation == "relu":
                    keep_where_positive(change.ravel(), units.ravel())
                else:
                    change *= 1 - units**2
        if self._n_codes:
            by_column = np.dot(layers[0][self._n_dense : -1], change).reshape(len(codes), self._embedding, -1)
            sums = np.zeros(table.shape[::-1])
            flat = (
                namespace(slopes)
                .array(by_column.transpose(1, 0, 2), np.float64, order="C")
                .reshape(self._embedding, -1)
            )
            add_by_level(codes.reshape(1, -1), _AT_THE_START, flat, sums)
            table[:] = beside(sums.T, table)
        return to_host(gradient)

    def to_state(self) -> dict[str, Any]:
        settings = {"hidden": self.hidden, "activation": self._activation, "embedding": self._embedding}
        return settings | {"curves": self._curves.to_state()}
