"""A user's own score function: any object with `init`, `forward` and `backward`."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats, as_dense
from oddsmith.data.block import Block, unusable_number
from oddsmith.devices import beside, namespace, to_host
from oddsmith.discriminative.functions.network import Network
from oddsmith.discriminative.task import Task
from oddsmith.errors import InputError
from oddsmith.settings import generator_of

METHODS = ("init", "forward", "backward")


class OwnFunction(Network):
    """It sees a plain matrix, a tile at a time, whose columns are those of a linear model's `coef_`."""

    row_cost = 0.0  # One thread, since the function may keep state between `forward` and `backward`.

    def __init__(self, function: Any, task: Task) -> None:
        self._function, self.inputs, self._standardize = function, task.design, task.standardize
        self.n_inputs = self.width = task.design.n_features
        first = function.init(len(task.design.terms[0]), task.design.n_scores, generator_of(task.random_state))
        self.shape, self.start = np.shape(first), np.array(first, np.float64).ravel()
        if not self.start.size or not np.isfinite(self.start).all():
            raise InputError("the function's init must return an array of one finite number or more")
        self.penalised = np.ones(self.start.size)
        if hasattr(function, "penalised"):
            self.penalised = self._like_theta("penalised", function.penalised(self._theta(self.start)))
            if not (np.isfinite(self.penalised) & (self.penalised >= 0)).all():
                raise InputError("the function's penalised must return finite numbers, 0 or more")

    def _theta(self, point: Floats) -> Floats:
        return point.reshape(self.shape).copy()

    def _like_theta(self, method: str, answer: Any) -> Floats:
        if np.shape(answer) != self.shape:
            raise InputError(f"the function's {method} must return theta's shape, {self.shape}, not {np.shape(answer)}")
        return np.asarray(to_host(answer), np.float64).ravel()

    def prepare(self, block: Block) -> Block:
        design = self.inputs
        rows = design.rows(block)
        if not np.isfinite(rows).all():
            raise unusable_number(design.schema, block)
        if not self._standardize:
            numbers = as_dense(block.numbers)
            rows[:, design.numbers] = np.where(np.isnan(numbers), beside(design.profile.mean, rows), numbers)
        return block._replace(numbers=rows.take(beside(design.terms[0], rows), axis=1))

    def forward(self, theta: Floats, block: Block) -> tuple[Floats, Any]:
        shape, xp = (len(block.numbers), self.inputs.n_scores), namespace(block.numbers)
        scores = xp.asarray(self._function.forward(xp.asarray(self._theta(theta)), block.numbers.copy()), np.float64)
        if scores.shape != shape and (scores.shape, 1) != (shape[:1], shape[1]):
            raise InputError(f"the function's forward must return shape {shape}, (rows, scores), not {scores.shape}")
        return xp.array(scores.reshape(shape).T, order="C"), (block.numbers, scores.shape)

    def backward(self, theta: Floats, memory: Any, slopes: Floats) -> Floats:
        (inputs, shape), theta = memory, beside(self._theta(theta), slopes)
        return self._like_theta("backward", self._function.backward(theta, inputs.copy(), slopes.T.reshape(shape)))

    def to_state(self) -> dict[str, Any]:
        raise InputError("a model file holds no code, so a model with a function of your own cannot be saved")
