"""What a fit is asked to do, and what it gives back."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from oddsmith.arrays import NOTHING, Floats
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.row_loss import RowLoss
from oddsmith.errors import InputError, warn
from oddsmith.optimize.objective import Problem
from oddsmith.optimize.optimizers import Optimizer
from oddsmith.optimize.step_search import StepSearch
from oddsmith.optimize.stopping import History, Result, Stop
from oddsmith.settings import generator_of

MAX_COEFFICIENTS = 10_000_000
_MOST_HELD_OUT = 20_000


class Task(NamedTuple):
    """`design` is of the table's own columns. `worth` is the rows that one unit of weight counts as."""

    source: Source
    design: Design
    worth: float
    variance: float | None  # None is "auto".
    l1_ratio: float
    standardize: bool
    firth: bool
    optimizer: Optimizer | None
    validation_fraction: float
    random_state: Any

    @property
    def n_rows(self) -> float:
        """The effective sample size."""
        return self.worth * self.design.total_weight

    def split[AnyLoss: RowLoss](self, loss: AnyLoss) -> tuple[AnyLoss, AnyLoss]:
        """The loss on rows to train on, and on rows held out. If the classes can spare none, both are all rows."""
        rest, held = loss.source.split(self.validation_fraction, _MOST_HELD_OUT, generator_of(self.random_state))
        return (loss.over(rest), loss.over(held)) if held.n_rows else (loss, loss)


def problem_of(loss: RowLoss, held_out: RowLoss | None, start: Floats, l1: Floats | None) -> Problem:
    validation = None if held_out is None else lambda point: held_out.log_loss(point) / held_out.total_weight
    return Problem(loss.evaluate, start, loss.total_weight, l1, None, loss.batches, validation)


def check_size(n_coefficients: int, what: str) -> None:
    if n_coefficients > MAX_COEFFICIENTS:
        raise InputError(f"{what} is past the limit of {MAX_COEFFICIENTS:,} coefficients")


class Fit(NamedTuple):
    theta: Floats
    variance: float
    objective: float
    stop: Stop
    n_steps: int
    history: History = History(NOTHING, NOTHING, NOTHING)
    search: StepSearch | None = None

    @classmethod
    def of(cls, result: Result, theta: Floats, variance: float, optimizer: Optimizer | None) -> Self:
        """Warns if the fit fell short, unless that was at a step count which the user chose."""
        chosen = result.stop is Stop.STEP_LIMIT and optimizer is not None and optimizer.max_steps is not None
        if optimizer is not None and result.history.value[-1] > 1.01 * result.history.value[0] and not result.converged:
            warn("the fit ended worse than it began, so its step is too large", ConvergenceWarning)
        elif not (result.converged or chosen or result.stop is Stop.NO_MINIMUM):
            excess = f"is about {result.gap:.1g} too high" if np.isfinite(result.gap) else "may be too high"
            message = (
                f"the fit stopped short of the optimum after {result.n_steps:,} steps, because {result.stop}; its "
                f"objective, {result.value:.6g}, {excess}. A smaller C is easier to fit"
            )
            warn(message, ConvergenceWarning)
        return cls(theta, variance, result.value, result.stop, result.n_steps, result.history, result.search)

    def to_state(self) -> dict[str, Any]:
        state = self._asdict() | {"variance": repr(self.variance), "stop": self.stop.name}
        del state["search"]
        return state | {"history": self.history._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        ending = Stop[state["stop"]], int(state["n_steps"])
        fit = cls(state["theta"], float(state["variance"]), float(state["objective"]), *ending)
        return fit._replace(history=History(**state["history"])) if "history" in state else fit
