"""Steps that use the gradient alone: gradient descent, with or without momentum, and Adam."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.blas import daxpy

from oddsmith.arrays import Floats
from oddsmith.errors import DivergenceError
from oddsmith.optimize.absolute import shrunk, with_l1
from oddsmith.optimize.objective import Evaluate, Problem, Step

_RUNAWAY = 1e8  # A value this many times the size of the first is not coming back.


class Update(Protocol):
    def move(self, point: Floats, gradient: Floats, step: float) -> Floats:
        """The next point, as a new array."""

    def restart(self) -> None:
        """Forget the momentum."""


class Pass(NamedTuple):
    """The last point; then the means of the points, which has less of the batches' noise, values and gradients."""

    last: Floats
    point: Floats
    value: float
    gradient: Floats


OnePass = Callable[[Floats, Update, float], Pass]  # from a point, with a step size


class Momentum:
    """Heavy-ball momentum, or Nesterov's, whose points are those at which it looks ahead."""

    def __init__(self, weight: float, momentum: float, nesterov: bool) -> None:
        self._weight, self._momentum, self._nesterov = weight, momentum, nesterov
        self._last: Floats | None = None

    def restart(self) -> None:
        self._last = None

    def move(self, point: Floats, gradient: Floats, step: float) -> Floats:
        last = point if self._last is None else self._last
        moved = point - (step / self._weight) * gradient
        if self._momentum and not self._nesterov:
            moved += self._momentum * (point - last)
        self._last = moved if self._nesterov else point
        return moved + self._momentum * (moved - last) if self._nesterov else moved


class AdamMoments:
    def __init__(self, problem: Problem, beta1: float, beta2: float, epsilon: float) -> None:
        self._weight, self._betas, self._epsilon = problem.weight, (beta1, beta2), epsilon
        self._mean, self._square, self._work = np.zeros((3, problem.start.size))
        self._count = 0

    def restart(self) -> None:
        self._mean[:] = 0.0

    def move(self, point: Floats, gradient: Floats, step: float) -> Floats:
        (beta1, beta2), work = self._betas, self._work
        self._count += 1
        np.multiply(gradient, 1 / self._weight, out=work)
        self._mean *= beta1
        daxpy(work, self._mean, a=1 - beta1)
        self._square *= beta2
        daxpy(np.square(work, out=work), self._square, a=1 - beta2)
        unbiased = math.sqrt(1 - beta2**self._count)
        np.sqrt(self._square, out=work)
        work += self._epsilon * unbiased
        return daxpy(self._mean / work, point.copy(), a=-step * unbiased / (1 - beta1**self._count))


class _InOrthant:
    """An update under a penalty on absolute values, which is linear while no sign changes.

    A coordinate stops at zero, and leaves it only if the whole objective's `gradient`, not a batch's, says so.
    """

    def __init__(self, update: Update, l1: Floats, point: Floats, gradient: Floats) -> None:
        self._update, self._unpenalised = update, l1 == 0
        self._signs = np.where(point == 0, -np.sign(shrunk(gradient, l1)), np.sign(point))
        self._push, self._free = l1 * self._signs, self._unpenalised | (self._signs != 0)

    def restart(self) -> None:
        self._update.restart()

    def move(self, point: Floats, gradient: Floats, step: float) -> Floats:
        moved = self._update.move(point, (gradient + self._push) * self._free, step)
        return np.where(self._unpenalised | (moved * self._signs > 0), moved, 0.0)


class Pace:
    """The step size: `step` times the schedule's factor, halved after every `plateau` steps with no new low."""

    def __init__(self, step: float, factor: Callable[[int], float], plateau: float) -> None:
        self.step, self._factor, self._plateau = step, factor, plateau
        self._share, self._least, self._waited = 1.0, math.inf, 0

    def after(self, number: int, value: float, update: Update) -> float:
        self._waited = 0 if value < self._least else self._waited + 1
        self._least = min(value, self._least)
        if self._waited >= self._plateau:
            self._share, self._least, self._waited = self._share / 2, value, 0
            update.restart()
        return self.step * self._share * self._factor(number)


def too_large(step: float, symptom: str) -> DivergenceError:
    return DivergenceError(f'the step {step:g} is too large: {symptom}. Try a tenth of it, or step="auto"')


def descent_steps(problem: Problem, update: Update, pace: Pace, one_pass: OnePass | None) -> Iterator[Step]:
    """One step for each update or, with `one_pass`, for each pass over the batches."""
    point = iterate = problem.start
    value, gradient = problem.evaluate(point)
    ceiling = value + _RUNAWAY * (abs(value) + np.abs(gradient).max())
    for number in count():
        if not (value <= ceiling and np.isfinite(gradient).all() and np.isfinite(point).all()):
            raise too_large(pace.step, f"the objective diverged at step {number:,}")
        step = Step(point, *with_l1(point, value, gradient, problem.l1))
        yield step
        size = pace.after(number, step.value, update)
        mover = update if problem.l1 is None else _InOrthant(update, problem.l1, iterate, gradient)
        try:
            if one_pass is None:
                point = iterate = mover.move(point, gradient, size)
            else:
                iterate, point, value, gradient = one_pass(iterate, mover, size)
            if one_pass is None or problem.validation is None:
                value, gradient = problem.evaluate(point)
        except OverflowError:
            value = math.inf


def pass_over(batches: Callable[[], Iterable[Evaluate]], point: Floats, update: Update, step: float) -> Pass:
    points, values, gradients, n_batches = np.zeros_like(point), 0.0, np.zeros_like(point), 0
    for evaluate in batches():
        value, gradient = evaluate(point)
        point = update.move(point, gradient, step)
        points += point
        gradients += gradient
        values, n_batches = values + value, n_batches + 1
        if not math.isfinite(value):
            break
    return Pass(point, points / n_batches, values / n_batches, gradients / n_batches)
