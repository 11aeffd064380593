"""The optimisers that users choose between. They hold settings and no state, so one can serve many fits."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from oddsmith.arrays import Floats
from oddsmith.errors import DivergenceError, InputError, listed
from oddsmith.optimize.descent import AdamMoments, Momentum, Pace, Update, descent_steps, pass_over, too_large
from oddsmith.optimize.differences import downhill_solver, slopes_of
from oddsmith.optimize.lbfgs import lbfgs_steps
from oddsmith.optimize.newton import plain_newton_steps
from oddsmith.optimize.objective import Problem, Solve, Step
from oddsmith.optimize.step_search import StepSearch, Trials
from oddsmith.optimize.stopping import Result, Rules, Stop, follow
from oddsmith.settings import flag, generator_of, is_auto, number_in, whole_number

_MAX_DIFFERENCED = 2_000
_STEPS, _PASSES = 10_000, 1_000
_ROUNDING = 1e-15
_SCHEDULES: dict[str, Callable[[int, int], float]] = {
    "constant": lambda number, limit: 1.0,
    "plateau": lambda number, limit: 1.0,
    "inverse": lambda number, limit: 1 / (1 + number / 100),
    "inverse_sqrt": lambda number, limit: 1 / math.sqrt(1 + number),
    "cosine": lambda number, limit: (1 + math.cos(math.pi * number / limit)) / 2,
}


@dataclass(kw_only=True, eq=False, repr=False)
class Optimizer(BaseEstimator):
    """The four stopping rules. Whichever is met first ends the run; None turns a rule off, or keeps its default."""

    max_steps: int | None = None
    gradient_norm: float | None = None
    improvement: float | None = None
    patience: int | None = None

    def _steps(self, problem: Problem) -> Iterator[Step]:
        raise NotImplementedError

    def _defaults(self) -> Rules:
        return Rules(_ROUNDING, _STEPS)

    def _rules(self, problem: Problem) -> Rules:
        given: dict[str, Any] = {}
        for name in ("max_steps", "patience"):
            if (count := getattr(self, name)) is not None:
                given[name] = whole_number(name, count)
        for name in ("gradient_norm", "improvement"):
            if (size := getattr(self, name)) is not None:
                given[name] = number_in(name, size, "[0, inf)") or -1.0
        if self.patience is not None and problem.validation is None:
            raise InputError("patience stops on a validation loss, so minimize needs `validation`")
        given |= {"weight": problem.weight, "validation": problem.validation, "floor": problem.floor}
        return self._defaults()._replace(leap=False, **given)

    def _run(self, problem: Problem) -> Result:
        with np.errstate(over="ignore", invalid="ignore"):  # A line search steps back from such points.
            result = follow(self._steps(problem), self._rules(problem))
        # No gap is small beside a minimum of zero, so there the fall from the start is the measure.
        fall = (result.history.value[0] - result.history.value[-1]) * problem.weight
        has_arrived = result.stop is Stop.STALLED and result.gap <= _ROUNDING * fall
        return result._replace(stop=Stop.CONVERGED) if has_arrived else result


@dataclass(eq=False, repr=False)
class Newton(Optimizer):
    """Newton's method with a line search, and the whole Hessian at every step."""

    def _steps(self, problem: Problem) -> Iterator[Step]:
        if problem.newton_steps is not None:
            return problem.newton_steps()
        if problem.l1 is not None or problem.start.size > _MAX_DIFFERENCED:
            raise InputError(
                f"with no Hessian at hand, Newton takes at most {_MAX_DIFFERENCED:,} parameters and no l1_ratio, "
                f"and here there are {problem.start.size:,}; use LBFGS"
            )

        def curvature(point: Floats) -> Solve:
            return downhill_solver(slopes_of(lambda nudged: problem.evaluate(nudged)[1], point))

        return plain_newton_steps(problem.evaluate, curvature, problem.start)


@dataclass(eq=False, repr=False)
class LBFGS(Optimizer):
    """Limited-memory BFGS with a line search. It needs gradients alone, and no step size."""

    def _steps(self, problem: Problem) -> Iterator[Step]:
        return lbfgs_steps(problem.evaluate, problem.start, problem.l1)


@dataclass(eq=False, repr=False)
class Descent(Optimizer):
    step: float | str | Sequence[float] = "auto"
    _: KW_ONLY
    schedule: str | Callable[[int], float] = "auto"
    batch_size: int | None = None
    random_state: Any = 0

    _USUAL_STEP: ClassVar[float]

    def _update(self, problem: Problem) -> Update:
        raise NotImplementedError

    def _is_steady(self) -> bool:
        """Whether the value falls at every step, unless the step is too large."""
        return False

    def _trial_steps(self) -> int:
        return 30

    def _defaults(self) -> Rules:
        if self.batch_size is not None:
            return Rules(max_steps=_PASSES, gradient_norm=1e-7, improvement=1e-6, window=10)
        return Rules(max_steps=_STEPS, gradient_norm=1e-7, window=1 if self._is_steady() else 10)

    def _pace(self, step: float, limit: int) -> Pace:
        if callable(own := self.schedule):
            return Pace(step, lambda number: number_in("the schedule's factor", own(number), "[0, inf)"), math.inf)
        schedule = self.schedule
        if schedule == "auto":
            schedule = "plateau" if self.batch_size is not None or isinstance(self.step, str) else "constant"
        if not isinstance(schedule, str) or schedule not in _SCHEDULES:
            raise InputError(f"schedule must be a function or one of {listed(['auto', *_SCHEDULES])}, not {schedule!r}")
        plateau = math.inf if schedule != "plateau" else 10 if self.batch_size is None else 3
        return Pace(step, lambda number: _SCHEDULES[schedule](number, limit), plateau)

    def _paced(self, problem: Problem, pace: Pace) -> Iterator[Step]:
        one_pass = None
        if self.batch_size is not None:
            if problem.batches is None:
                raise InputError("batch_size needs an objective that is a sum over rows, or minimize's `batches`")
            size = whole_number("batch_size", self.batch_size)
            one_pass = partial(pass_over, partial(problem.batches, size, generator_of(self.random_state)))
        return descent_steps(problem, self._update(problem), pace, one_pass)

    def _search(self, problem: Problem, sizes: Any, length: int | None = None) -> StepSearch:
        def steps_at(size: float) -> Iterator[Step]:
            return self._paced(problem, Pace(size, lambda number: 1.0, math.inf))

        length = length or (self._trial_steps() if self.batch_size is None else 3)
        trials = Trials(steps_at, problem.weight, length, self._is_steady())
        with np.errstate(all="ignore"):
            if is_auto(sizes):
                return trials.around(self._USUAL_STEP)
            if np.ndim(sizes) != 1 or not len(sizes):
                raise InputError(f'step must be a positive number, a list of them or "auto", but is {sizes!r}')
            return trials.among([number_in("step", size, "(0, inf)") for size in sizes])

    def _run(self, problem: Problem) -> Result:
        rules = self._rules(problem)
        if not isinstance(self.step, str) and np.ndim(self.step) == 0:
            return self._run_at(problem, number_in("step", self.step, "(0, inf)"), rules)
        search = self._search(problem, self.step)
        while True:  # A step may suit a short trial and still fail later.
            try:
                return self._run_at(problem, search.best, rules)._replace(search=search)
            except DivergenceError:
                if not (smaller := [size for size in search.curves if size < search.best]):
                    raise
                search = search._replace(best=max(smaller))

    def _run_at(self, problem: Problem, step: float, rules: Rules) -> Result:
        with np.errstate(all="ignore"):
            result = follow(self._paced(problem, self._pace(step, rules.max_steps)), rules)
        first, late = result.history.value[0], result.history.value[-max(result.n_steps // 4, 3) :]
        # It may swing about the minimum, but not keep climbing, nor stay far above where it began.
        climbs = self.batch_size is None and late[-1] > first + 1e-9 * abs(first) and (np.diff(late) > 0).all()
        if climbs or late.min() > first + abs(first):
            raise too_large(step, f"in {result.n_steps:,} steps the objective rose from {first:.4g} to {late[-1]:.4g}")
        return result


@dataclass(eq=False, repr=False)
class GradientDescent(Descent):
    """point <- point - step * gradient, with optional momentum, a schedule and minibatches.

    `step` is a number, a list to choose from by short trials, or "auto" to search for one.
    """

    momentum: float = 0.0
    _: KW_ONLY
    nesterov: bool = False

    _USUAL_STEP = 1.0

    def _update(self, problem: Problem) -> Update:
        momentum, nesterov = number_in("momentum", self.momentum, "[0, 1)"), flag("nesterov", self.nesterov)
        if nesterov and not momentum:
            raise InputError("nesterov=True needs a momentum above 0, such as 0.9")
        return Momentum(problem.weight, momentum, nesterov)

    def _is_steady(self) -> bool:
        return not self.momentum and self.batch_size is None

    def _trial_steps(self) -> int:
        """Enough for momentum's first swings to die down."""
        return int(min(max(30, 10 / (1 - number_in("momentum", self.momentum, "[0, 1)"))), 300))


@dataclass(kw_only=True, eq=False, repr=False)
class Adam(Descent):
    """Steps of about `step` in each coordinate, by running means of the gradient and of its square."""

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    _USUAL_STEP = 0.03

    def _update(self, problem: Problem) -> Update:
        beta1, beta2 = (number_in(name, getattr(self, name), "[0, 1)") for name in ("beta1", "beta2"))
        return AdamMoments(problem, beta1, beta2, number_in("epsilon", self.epsilon, "(0, inf)"))


def checked(optimizer: Any) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise InputError(f"optimizer must be Newton(), LBFGS(), GradientDescent() or Adam(), but is {optimizer!r}")
    return optimizer
