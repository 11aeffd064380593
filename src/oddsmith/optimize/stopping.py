"""When to stop, and why. Every optimiser yields steps, and `follow` alone ends them."""

import math
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.linalg.blas import dnrm2

from oddsmith.arrays import Floats
from oddsmith.deadline import current_deadline
from oddsmith.optimize.objective import Solve, Step

if TYPE_CHECKING:
    from oddsmith.optimize.step_search import StepSearch

_MAX_DOUBTS = 40
_NEAR_ENOUGH = 1e-9  # A relative gap that counts as the minimum when rounding allows no further step.
_REAL_GAIN = 1e-3  # A smaller relative fall in the validation loss does not renew patience.


class Stop(StrEnum):
    CONVERGED = "converged"
    GRADIENT = "the gradient is small"
    IMPROVEMENT = "the improvement is small"
    VALIDATION = "the validation loss stopped falling"
    NO_MINIMUM = "no minimum exists"
    STALLED = "no step lowers the objective"
    STEP_LIMIT = "the step limit was reached"

    @property
    def is_success(self) -> bool:
        return self not in (Stop.NO_MINIMUM, Stop.STALLED, Stop.STEP_LIMIT)


class Rules(NamedTuple):
    """`tolerance` is relative, and tests the Newton decrement, which no change of units alters.

    With `leap`, the last move is taken on trust. `settled(point, move)` may deny that a move is short enough for
    the quadratic model to hold. A value under `floor` shows that the objective only approaches its lower bound.
    """

    tolerance: float = 0.0
    max_steps: int = 10_000
    floor: float = -math.inf
    settled: Callable[[Floats, Floats], bool] | None = None
    leap: bool = True
    weight: float = 1.0  # Divides values and gradients, for the history and the rules below.
    gradient_norm: float = -1.0
    improvement: float = -1.0
    window: int = 1  # The steps over which an improvement is measured.
    validation: Callable[[Floats], float] | None = None
    patience: float = math.inf


class History(NamedTuple):
    """An entry for the start, and one for each step. `validation` is empty if nothing was held out."""

    value: Floats
    gradient_norm: Floats
    validation: Floats


class Result(NamedTuple):
    point: Floats
    value: float
    stop: Stop
    n_steps: int
    history: History
    gap: float
    last_move: Floats
    solve: Solve  # The last Hessian, for a fit that carries on from here.
    search: StepSearch | None = None

    @property
    def converged(self) -> bool:
        return self.stop.is_success

    def __repr__(self) -> str:
        return (
            f"Result(point={self.point!r}, value={self.value:.10g}, stop={self.stop.value!r}, n_steps={self.n_steps})"
        )


class _Record:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._values: list[float] = []
        self._norms: list[float] = []
        self._held_out: list[float] = []
        self._least = self._mark = math.inf
        self._waited = 0
        self.best: Step | None = None

    def add(self, step: Step) -> Stop | None:
        rules = self._rules
        self._values.append(step.value / rules.weight)
        self._norms.append(dnrm2(step.gradient) / rules.weight)
        if rules.validation is not None and self._is_out_of_patience(step, rules.validation(step.point)):
            return Stop.VALIDATION
        if self._norms[-1] <= rules.gradient_norm:
            return Stop.GRADIENT
        if rules.improvement < 0 or len(self._values) <= rules.window:
            return None
        return Stop.IMPROVEMENT if np.ptp(self._values[-rules.window - 1 :]) <= rules.improvement else None

    def _is_out_of_patience(self, step: Step, loss: float) -> bool:
        self._held_out.append(loss)
        self._waited += 1
        if loss < self._least and self._rules.patience < math.inf:
            self._least, self.best = loss, step
        if loss + _REAL_GAIN * abs(loss) < self._mark:
            self._mark, self._waited = loss, 0
        return self._waited >= self._rules.patience

    def result(self, step: Step, stop: Stop, n_steps: int) -> Result:
        history = History(np.array(self._values), np.array(self._norms), np.array(self._held_out))
        step = self.best or step
        return Result(step.point, step.value, stop, n_steps, history, step.gap, step.direction, step.solve)


def follow(steps: Iterable[Step], rules: Rules) -> Result:
    """With `patience`, the point returned is the one whose validation loss was least."""
    record, stop, doubts, deadline = _Record(rules), Stop.STALLED, 0, current_deadline()
    for n_steps, step in enumerate(steps):
        deadline.check()
        reason = record.add(step)
        if reason is not None or step.value < rules.floor:
            return record.result(step, reason or Stop.NO_MINIMUM, n_steps)
        if (step.outlook if rules.leap else step.gap) <= rules.tolerance * abs(step.value):
            doubts += 1
            if rules.settled is None or doubts > _MAX_DOUBTS or rules.settled(step.point, step.direction):
                if rules.leap:
                    step = step._replace(
                        point=step.point + step.direction, value=step.value - step.gap, gap=step.outlook
                    )
                return record.result(step, Stop.CONVERGED, n_steps + rules.leap)
        if n_steps == rules.max_steps:
            stop = Stop.STEP_LIMIT
            break
    return record.result(step, Stop.CONVERGED if step.gap <= _NEAR_ENOUGH * abs(step.value) else stop, n_steps)
