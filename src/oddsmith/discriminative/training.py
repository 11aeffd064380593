"""Fit a function that is not linear in its parameters: a neural network, or the user's own."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
from sklearn.base import clone

from oddsmith.arrays import Floats
from oddsmith.discriminative.functions.network import Network, NetworkLoss
from oddsmith.discriminative.rounds import AdamInRounds, Rounds
from oddsmith.discriminative.task import Fit, Task, problem_of
from oddsmith.errors import InputError
from oddsmith.optimize.optimizers import LBFGS, Optimizer
from oddsmith.optimize.stopping import Result
from oddsmith.settings import generator_of, whole_number

_LADDER = (0.01, 0.1, 1.0, 10.0, 100.0, 1_000.0)
_RUNG_STEPS, _ROWS_TO_JUDGE, _MOST_SPLITS = 200, 3_000, 5
_NETWORK_VARIANCE = 0.5
_NETWORK_STEP = 0.01
_MOST_ROUNDS = 1_000
_NEAR_BEST, _MOST_AVERAGED = 1.02, 10
_FULL_BATCH_STEPS = 10  # that count as one round of patience


def _penalise(task: Task, loss: NetworkLoss, variance: float) -> Floats | None:
    """Set the loss's Gaussian prior, and return the Laplace prior."""
    penalised = loss.network.penalised
    loss.penalty = penalised * ((1 - task.l1_ratio) / variance)
    return np.sqrt(penalised) * (task.l1_ratio / variance) if task.l1_ratio and variance < math.inf else None


def network_loss(task: Task, network: Network) -> NetworkLoss:
    if task.firth:
        raise InputError("firth=True needs a function that is linear in its coefficients: Linear, Polynomial or Spline")
    return NetworkLoss(network.prepared_once(task.source), network, network.penalised)


def fit_own(task: Task, loss: NetworkLoss) -> Fit:
    if not math.isfinite(loss.log_loss(loss.network.start)):
        raise InputError("the function's scores are not finite at the parameters that its init gives")
    variance = task.variance or _variance_by_validation(task, loss)
    optimizer = task.optimizer or LBFGS(improvement=1e-13)
    return Fit.of(*_run(task, loss, variance, optimizer), variance, task.optimizer)


def _variance_by_validation(task: Task, whole: NetworkLoss) -> float:
    """Up a ladder until held-out rows do worse. Each fit starts afresh, as a strong prior can leave it at a saddle."""
    task, best = task._replace(random_state=generator_of(task.random_state)), (math.inf, 1.0)
    n_splits = min(math.ceil(_ROWS_TO_JUDGE / (task.validation_fraction * task.n_rows)), _MOST_SPLITS)
    splits, optimizer = [task.split(whole) for _ in range(n_splits)], LBFGS(max_steps=_RUNG_STEPS, improvement=1e-7)
    if splits[0][1] is whole:
        return task.worth
    for variance in task.worth * np.array(_LADDER):
        error = 0.0
        for loss, held_out in splits:
            problem = problem_of(loss, None, loss.network.start, _penalise(task, loss, variance))
            error += held_out.log_loss(optimizer._run(problem).point)
        if error > 1.02 * best[0]:
            break
        best = min(best, (error, float(variance)))
    return best[1]


def fit_network(task: Task, loss: NetworkLoss, patience: int | None, held_out: NetworkLoss | None = None) -> Fit:
    """Unless rows are given as `held_out`, it holds out its own."""
    variance = task.variance or _NETWORK_VARIANCE * task.worth
    patience = None if patience is None else whole_number("patience", patience)
    optimizer = task.optimizer
    if optimizer is None:
        size = int(np.clip(2 ** round(math.log2(math.sqrt(loss.n_rows))), 64, 1024))
        optimizer = AdamInRounds(
            _NETWORK_STEP,
            batch_size=size,
            beta2=0.99,
            max_steps=_MOST_ROUNDS,
            patience=patience,
            random_state=task.random_state,
        )
    elif optimizer.patience is None and patience is not None:
        steps = patience if getattr(optimizer, "batch_size", None) else patience * _FULL_BATCH_STEPS
        optimizer = clone(optimizer).set_params(patience=steps)
    return Fit.of(
        *_run(task, loss, variance, optimizer, held_out, in_rounds=task.optimizer is None), variance, task.optimizer
    )


def _run(
    task: Task,
    loss: NetworkLoss,
    variance: float,
    optimizer: Optimizer,
    held_out: NetworkLoss | None = None,
    in_rounds: bool = False,
) -> tuple[Result, Floats]:
    l1 = _penalise(task, loss, variance)
    if optimizer.patience is not None and held_out is None:
        loss, held_out = task.split(loss)
    problem = problem_of(loss, held_out, loss.network.start, l1)
    if not in_rounds:
        result = optimizer._run(problem)
        return result, loss.network.finished(result.point)
    plateau = None if problem.validation is None else _Plateau(problem.validation)
    result = optimizer._run(problem._replace(batches=Rounds(loss), validation=plateau))
    return result, loss.network.finished(result.point if plateau is None else plateau.middle(result.point))


class _Plateau:
    """The validation loss, which remembers the latest points near its least. The very best is partly luck."""

    def __init__(self, validation: Callable[[Floats], float]) -> None:
        self._validation, self._least = validation, math.inf
        self._near: deque[tuple[float, Floats]] = deque(maxlen=_MOST_AVERAGED)

    def __call__(self, point: Floats) -> float:
        loss = self._validation(point)
        self._least = min(self._least, loss)
        if loss <= _NEAR_BEST * self._least:
            self._near.append((loss, point))
        return loss

    def middle(self, best: Floats) -> Floats:
        """Their mean, unless that is no longer near the best. Later ones weigh more, as early ones overshoot."""
        bar = _NEAR_BEST * self._least
        points = [point for loss, point in self._near if loss <= bar]
        mean = np.average(points, axis=0, weights=1.0 + np.arange(len(points)))
        return mean if self._validation(mean) <= bar else best
