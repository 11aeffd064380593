"""Newton's method that pays for a new Hessian only when that saves evaluations.

Between Hessians, limited-memory BFGS corrects the last one. Gradients are always exact, so a stale,
sampled or partial Hessian changes the path and not where it ends.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from oddsmith.arrays import Floats
from oddsmith.optimize.line_search import backtrack
from oddsmith.optimize.objective import Curvature, Evaluate, Objective, Solve, Step, opening_choice
from oddsmith.optimize.secants import Secants
from oddsmith.optimize.stopping import Result, Rules, follow

_AFFORDABLE_AT_START = 8.0
_BEST_RATE = 0.01  # No step is trusted in advance to shrink the gap by more.


class _Budget:
    """Buys a Hessian once evaluations have cost as much, if it should save more than its price."""

    def __init__(self, curvatures: Sequence[Curvature]) -> None:
        self._options = list(curvatures)
        self._due = [option.cost for option in curvatures]
        self._spent = 0

    def opening(self) -> Curvature:
        return self._buy(opening_choice(self._options, _AFFORDABLE_AT_START))

    def best(self) -> Curvature:
        return self._buy(len(self._options) - 1)

    def after(self, evaluations: int, remaining: float) -> Curvature | None:
        self._spent += evaluations
        for position in reversed(range(len(self._options))):
            if self._spent >= self._due[position] and remaining > self._options[position].cost + 2:
                return self._buy(position)
        return None

    def _buy(self, position: int) -> Curvature:
        del self._options[:position], self._due[:position]
        option = self._options[0]
        # Renewing an approximation cannot cure its own error, so its waits grow.
        self._due[0] = (self._spent + option.cost) * (1 if option.exact else 4)
        return option


def _steps_to(target: float, gap: float, rate: float) -> float:
    if gap <= target:
        return 0.0
    return math.log(target / gap) / math.log(rate) if 0 < rate < 1 and target > 0 else math.inf


def newton_steps(objective: Objective, point: Floats, tolerance: float, solve: Solve | None) -> Iterator[Step]:
    """Steps from `point`, until no step lowers the value. `solve` is a Hessian to begin with."""
    value, gradient = objective.evaluate(point)
    curvatures = objective.curvatures
    budget, secants = _Budget(curvatures), Secants(point.size, curvatures[0].memory)
    renewal = None if solve else budget.opening()
    exact = curvatures[0].exact
    last_gap, trials = 0.0, 0
    while True:
        if renewal is None:
            assert solve is not None
            direction = secants.descend(gradient, solve, rescale=not exact)
            gap = -0.5 * float(gradient.dot(direction))
            if trials:
                rate = 1.0 if trials > 1 else gap / last_gap
                renewal = budget.after(trials, _steps_to(tolerance * abs(value), gap, rate) - 1)
        if renewal is not None:
            solve, exact = renewal.build(point), renewal.exact
            if exact:
                secants.clear()
            direction = secants.descend(gradient, solve, rescale=not exact)
            gap = -0.5 * float(gradient.dot(direction))
        assert solve is not None
        rate = max(gap / last_gap, _BEST_RATE) if gap < last_gap and trials == 1 else 1.0
        # A gap that rounding has made negative is as uncertain as it is large.
        yield Step(point, value, gradient, direction, abs(gap), abs(gap) * rate, solve)
        landing = backtrack(objective.evaluate, point, value, direction, -2 * gap) if gap > 0 else None
        if landing is None:
            if renewal is not None and not trials:
                return
            secants.clear()
            renewal, trials = budget.best(), 0
            continue
        secants.add(landing.point - point, landing.gradient - gradient)
        point, value, gradient, trials = landing
        last_gap, renewal = gap, None


def converge(objective: Objective, start: Floats, rules: Rules, solve: Solve | None = None) -> Result:
    return follow(newton_steps(objective, start, rules.tolerance, solve), rules)


def plain_newton_steps(evaluate: Evaluate, curvature: Callable[[Floats], Solve], point: Floats) -> Iterator[Step]:
    """The textbook method, with a new Hessian at every step."""
    value, gradient = evaluate(point)
    while True:
        solve = curvature(point)
        direction = -solve(gradient)
        gap = -0.5 * float(gradient.dot(direction))
        yield Step(point, value, gradient, direction, abs(gap), abs(gap), solve)
        if gap <= 0 or (landing := backtrack(evaluate, point, value, direction, -2 * gap)) is None:
            return
        point, value, gradient, _ = landing
