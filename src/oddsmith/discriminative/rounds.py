"""A network's default training: Adam in rounds of minibatches, after each of which the held-out loss is measured."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.devices import is_using_gpu
from oddsmith.discriminative.functions.network import NetworkLoss
from oddsmith.kernels import network as compiled
from oddsmith.kernels.likelihood import WORK_ROWS
from oddsmith.optimize.descent import AdamMoments, Pace, Pass, Update, descent_steps
from oddsmith.optimize.objective import Evaluate, Problem, Step
from oddsmith.optimize.optimizers import Adam
from oddsmith.settings import generator_of

_BATCHES_A_ROUND = (10, 100)
_MANY_ROWS, _OPENING_ROWS = 5_000, 1_024


def _batches_a_round(loss: NetworkLoss, size: int) -> int:
    """A pass, but several passes if the rows are few and part of one if they are many."""
    return int(np.clip(loss.n_rows // size, *_BATCHES_A_ROUND))


class Rounds:
    """A loss's batches, a round at a time."""

    def __init__(self, loss: NetworkLoss) -> None:
        self.loss = loss
        self._batches: Iterator[Evaluate] | None = None

    def __call__(self, size: int, random: np.random.Generator) -> Iterator[Evaluate]:
        if self._batches is None:
            self._batches = chain.from_iterable(self.loss.batches(size, random) for _ in count())
        return islice(self._batches, _batches_a_round(self.loss, size))


@dataclass(kw_only=True, eq=False, repr=False)
class AdamInRounds(Adam):
    """The same steps as `Adam` takes, by one kernel where that can take them."""

    def _paced(self, problem: Problem, pace: Pace) -> Iterator[Step]:
        assert isinstance(problem.batches, Rounds)
        loss = problem.batches.loss
        if problem.validation is not None and loss.n_rows > _MANY_ROWS:
            problem = problem._replace(evaluate=partial(_opening, loss, problem.validation))
        if problem.l1 is not None or loss.network.rectified_layout is None or is_using_gpu():
            return super()._paced(problem, pace)
        training = _Compiled(loss, self, problem)
        return descent_steps(problem, training, pace, training.one_round)


def _opening(loss: NetworkLoss, validation: Callable[[Floats], float], point: Floats) -> tuple[float, Floats]:
    """Only the history wants the objective at the start, and that is not worth a pass over many rows."""
    gradient = next(loss.batches(_OPENING_ROWS, np.random.default_rng(0)))(point)[1]
    return validation(point) * loss.total_weight + np.dot(loss.penalty * point, point) / 2, gradient


class _Compiled(AdamMoments):
    """The point and Adam's moments are kept in single precision, whose rounding the batches' noise dwarfs."""

    def __init__(self, loss: NetworkLoss, adam: Adam, problem: Problem) -> None:
        super().__init__(problem, adam.beta1, adam.beta2, adam.epsilon)
        start = problem.start
        assert adam.batch_size is not None and loss.network.rectified_layout is not None
        self._loss, self._size, random = loss, adam.batch_size, generator_of(adam.random_state)
        self._layout = units, _ = loss.network.rectified_layout
        self._blocks = chain.from_iterable(loss.source.shuffled(self._size, random) for _ in count())
        self._left_over: list[Block] = []
        self._state = np.zeros((compiled.N_STATES, len(start)), np.float32)
        self._state[compiled.POINT], self._state[compiled.PENALTY] = start, loss.penalty / loss.total_weight
        self._n_batches = -(-loss.n_rows // self._size)
        self._settings = np.array([0, adam.beta1, adam.beta2, adam.epsilon, self._n_batches / loss.total_weight, 0])
        self._seen = np.empty((2 * len(units), (units.max() + 1) * self._size), np.float32)
        self._scratch = np.empty((units[-1] + WORK_ROWS) * self._size)

    def restart(self) -> None:
        self._state[compiled.MEAN] = 0

    def one_round(self, point: Floats, update: Update, step: float) -> Pass:
        state, wanted, log_loss = self._state, _batches_a_round(self._loss, self._size), 0.0
        state[compiled.POINT_SUM :], self._settings[compiled.STEP], left = 0, step, wanted
        while left:
            block = self._left_over.pop() if self._left_over else next(self._blocks)
            block, *rest = block.runs(left * self._size)
            self._left_over += reversed(rest)
            log_loss += compiled.train(
                *block[1:], self._size, *self._layout, state, self._settings, self._seen, self._scratch
            )
            left -= -(-len(block.target) // self._size)
        mean, gradient = state[compiled.POINT_SUM :].astype(np.float64) / wanted
        value = log_loss * self._n_batches / wanted + np.dot(self._loss.penalty * mean, mean) / 2
        return Pass(state[compiled.POINT].astype(np.float64), mean, float(value), gradient * self._loss.total_weight)
