"""Choose a step size by running a few steps at several sizes, and comparing the curves."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.drawing import new_axis_unless
from oddsmith.errors import DivergenceError
from oddsmith.optimize.objective import Step

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RUNGS = 40  # Each way, at two rungs a decade.
_ROUNDING = 1e-12

Merit = tuple[int, float]


class StepSearch(NamedTuple):
    """Each step size tried, in rising order, with the objective along its trial. A diverged trial is cut short."""

    best: float
    curves: dict[float, Floats]

    def __repr__(self) -> str:
        return f"StepSearch(best={self.best:g}, tried={list(self.curves)})"

    def plot(self, ax: Axes | None = None) -> Axes:
        ax = new_axis_unless(ax)
        for step, curve in self.curves.items():
            chosen = step == self.best
            ax.plot(curve, label=f"{step:g}" + " (chosen)" * chosen, lw=3 if chosen else 1.2, zorder=2 + chosen)
        # A curve that runs away would flatten the others.
        first, least = self.curves[self.best][0], min(curve.min() for curve in self.curves.values())
        if first > least:
            ax.set_ylim(least - 0.05 * (first - least), first + 0.6 * (first - least))
        ax.set(xlabel="steps taken", ylabel="objective")
        ax.legend(title="step size", loc="upper left", bbox_to_anchor=(1, 1))
        return ax


class Trials:
    """`steady` prefers any curve that never rises, as plain gradient descent's should not."""

    def __init__(self, steps_at: Callable[[float], Iterator[Step]], weight: float, length: int, steady: bool) -> None:
        self._steps_at, self._weight, self._length, self._steady = steps_at, weight, length, steady
        self._curves: dict[float, Floats] = {}

    def _merit(self, size: float) -> Merit:
        """Less is better: first whether it failed or wavered, then the worst value of its last third."""
        if size not in self._curves:
            values: list[float] = []
            with contextlib.suppress(DivergenceError):
                values.extend(step.value / self._weight for step in islice(self._steps_at(size), self._length + 1))
            self._curves[size] = np.array(values)
        curve = self._curves[size]
        late, noise = curve[-max(self._length // 3, 1) :].max(), _ROUNDING * np.abs(curve[:1]).sum()
        if len(curve) <= self._length or late > curve[0] + noise:
            return 2, size
        return int(self._steady and bool((np.diff(curve) > noise).any())), float(late)

    def among(self, sizes: Sequence[float]) -> StepSearch:
        best = min(sizes, key=self._merit)
        if self._merit(best)[0] == 2:
            raise DivergenceError(f"every step tried is too large, down to {min(sizes):g}: the objective rose")
        return StepSearch(best, dict(sorted(self._curves.items())))

    def around(self, size: float) -> StepSearch:
        """Walk the ladder 1, 3, 10, 30 and so on, from near `size`, until two rungs each way are no better."""
        first = best = round(2 * math.log10(size))
        tried = {first: self._merit(_rung(first))}
        for way in (1, -1):
            rung = first
            # Going up, a step too small to change the value is no guide; going down, nor is one that fails.
            while abs(rung - first) < _RUNGS and self._is_worth_going_on(tried, rung, best, way):
                rung += way
                tried[rung] = self._merit(_rung(rung))
                best = min(tried, key=lambda other: (tried[other], abs(other - first)))
        return self.among([_rung(rung) for rung in sorted(tried, key=lambda other: abs(other - first))])

    def _is_worth_going_on(self, tried: dict[int, Merit], rung: int, best: int, way: int) -> bool:
        if way > 0 and tried[rung][0] == 2:
            return False
        return way * (rung - best) < 2 or (way > 0 and tried[rung] == tried[best]) or (way < 0 and tried[best][0] > 0)


def _rung(position: int) -> float:
    return float(f"{1 + 2 * (position % 2)}e{position // 2}")
