"""The optimisers, on an objective of the user's."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.errors import InputError
from oddsmith.kernels.blas import serial_blas
from oddsmith.optimize.differences import downhill_solver, slopes_of
from oddsmith.optimize.newton import plain_newton_steps
from oddsmith.optimize.objective import Evaluate, Problem, Solve
from oddsmith.optimize.optimizers import LBFGS, Descent, GradientDescent, Newton, Optimizer, checked
from oddsmith.optimize.step_search import StepSearch
from oddsmith.optimize.stopping import Result, Stop
from oddsmith.settings import whole_number

Function = Callable[[Floats], Any]
Batches = Callable[[int, np.random.Generator], Iterable[Function]]

_RUNAWAY, _BOTTOMLESS = 1e12, 1e100  # Falls, as multiples of the first value and slope.
_MOST_UNTHREADED = 1_000  # BLAS leaves a vector or matrix of this many numbers to one thread.


def minimize(
    objective: Function,
    start: Any,
    optimizer: Optimizer | None = None,
    *,
    hessian: Function | None = None,
    validation: Function | None = None,
    batches: Batches | None = None,
) -> Result:
    """Minimise `objective(point)`, which returns the value and its gradient, or the value alone.

    The default optimiser is `Newton` if `hessian(point)` is given, and otherwise `LBFGS`. `validation(point)` is the
    loss that `patience` watches. For minibatches, `batches(size, random)` yields the objectives of one pass.
    The result has the `point`, its `value`, why it stopped (`stop`), `n_steps` and the `history`.
    """
    optimizer = checked((LBFGS() if hessian is None else Newton()) if optimizer is None else optimizer)
    shape, problem = np.shape(start), problem_from(objective, start, batches)
    own_work, as_the_users = _threading(problem.start.size ** (2 if isinstance(optimizer, Newton) else 1))
    problem = _with_functions(problem, as_the_users)
    if hessian is not None:
        curvature = partial(_solver, as_the_users(hessian), shape)
        problem = problem._replace(newton_steps=partial(plain_newton_steps, problem.evaluate, curvature, problem.start))
    if validation is not None:
        problem = problem._replace(
            validation=as_the_users(lambda point: float(validation(point.reshape(shape).copy())))
        )
    with own_work:
        result = optimizer._run(problem)
    return result._replace(
        point=result.point.reshape(shape), stop=Stop.NO_MINIMUM if _runs_away(result) else result.stop
    )


def _threading(size: int) -> tuple[AbstractContextManager[None], Callable[[Function], Function]]:
    """A context for the optimiser's own sums, which threads must not change, and a way out for the user's functions."""
    if size <= _MOST_UNTHREADED:
        return nullcontext(), lambda function: function
    return serial_blas, lambda function: partial(serial_blas.outside, function)


def _with_functions(problem: Problem, wrap: Callable[[Function], Function]) -> Problem:
    batches = problem.batches
    return problem._replace(
        evaluate=wrap(problem.evaluate), batches=batches and (lambda size, random: map(wrap, batches(size, random)))
    )


def _solver(hessian: Function, shape: tuple[int, ...], point: Floats) -> Solve:
    matrix = np.asarray(hessian(point.reshape(shape).copy()), np.float64)
    if matrix.size != point.size**2 or not np.isfinite(matrix).all():
        raise InputError(f"the Hessian must be {point.size} by {point.size} finite numbers")
    return downhill_solver(matrix.reshape(point.size, -1))


def _runs_away(result: Result) -> bool:
    """Whether the value has fallen beyond all proportion, and falls as steeply as ever."""
    values, slopes = result.history.value, result.history.gradient_norm
    return bool(values[0] - values[-1] > _RUNAWAY * (abs(values[0]) + slopes[0]) and slopes[-1] >= slopes.max() / 2)


def search_step(
    objective: Function,
    start: Any,
    optimizer: Optimizer | None = None,
    steps: Sequence[float] | str = "auto",
    n_steps: int | None = None,
    *,
    batches: Batches | None = None,
) -> StepSearch:
    """Run `n_steps` at each of the step sizes `steps`. The result has the `best`, the `curves`, and `plot()`."""
    optimizer = GradientDescent() if optimizer is None else optimizer
    if not isinstance(optimizer, Descent):
        raise InputError(f"only GradientDescent() and Adam() have a step size, not {optimizer!r}")
    length = None if n_steps is None else whole_number("n_steps", n_steps)
    problem = problem_from(objective, start, batches)
    own_work, as_the_users = _threading(problem.start.size)
    with own_work:
        return optimizer._search(_with_functions(problem, as_the_users), steps, length)


def problem_from(objective: Function, start: Any, batches: Batches | None) -> Problem:
    first = np.array(start, np.float64)
    if not first.size or not np.isfinite(first).all():
        raise InputError("start must hold one finite number or more")
    flat = partial(_flattened, shape=first.shape)
    value, gradient = flat(objective)(first.ravel())
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        raise InputError("the objective, or its gradient, is not finite at the start")
    problem = Problem(flat(objective), first.ravel(), floor=value - _BOTTOMLESS * (abs(value) + np.abs(gradient).max()))
    if batches is None:
        return problem
    return problem._replace(batches=lambda size, random: map(flat, batches(size, random)))


def _flattened(objective: Function, shape: tuple[int, ...]) -> Evaluate:
    """Copies go both ways, since an objective may write to its argument or reuse its gradient's memory."""

    def call(point: Floats) -> Any:
        if (answer := objective(point.reshape(shape).copy())) is None:
            raise InputError("the objective must return a value, and it returned None")
        return answer

    def evaluate(point: Floats) -> tuple[float, Floats]:
        try:
            answer = call(point)
            value, gradient = answer if isinstance(answer, tuple | list) else (answer, slopes_of(call, point))
        except OverflowError:
            return np.inf, np.full(point.size, np.inf)
        value, flat = np.asarray(value), np.array(gradient, np.float64).ravel()
        if value.size != 1 or flat.size != point.size:
            raise InputError(f"the objective must return one value, and perhaps a gradient of shape {shape}")
        number = float(value.item())
        return number if math.isfinite(number) and np.isfinite(flat).all() else np.inf, flat

    return evaluate
