"""The amount of least expected cost, given a distribution of the outcome for each row."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.decision.any_loss import Loss, Outcomes
from oddsmith.decision.probabilities import as_floats
from oddsmith.errors import InputError, listed

if TYPE_CHECKING:
    from oddsmith.conditional.distribution import Distribution

_BEST_ANSWERS = {"squared": "mean", "absolute": "median", "zero_one": "mode"}
_MOST_ACTIONS = 10_000


class _Stakes(NamedTuple):
    best: Callable[[], Floats]
    costs_of: Callable[[Floats], Floats]  # a matrix of amounts, with a row for each row


def best_answer_for(loss: Any) -> str:
    """The name of the distribution's method that gives it."""
    if not isinstance(loss, str) or loss not in _BEST_ANSWERS:
        raise InputError(f"loss must be one of {listed(_BEST_ANSWERS)}, but is {loss!r}")
    return _BEST_ANSWERS[loss]


def pinball_losses(quantiles: Floats, shares: Floats, outcomes: Floats) -> Floats:
    """Each row's mean over its `quantiles` of the cost that each is the best amount for."""
    errors = outcomes[:, None] - quantiles
    return (errors * (shares - (errors < 0))).mean(axis=1)


def _linear_costs(rows: Distribution, over: Any, under: Any, amounts: Floats) -> Floats:
    excess = rows.excess(amounts)
    return over * excess + under * np.maximum(excess - (amounts - rows.mean()[:, None]), 0)


def _linear(rows: Distribution, over: Floats, under: Floats) -> _Stakes:
    total = over / 2 + under / 2
    shares = np.divide(under / 2, total, out=np.full(total.shape, 0.5), where=total > 0)
    return _Stakes(lambda: rows.quantile(shares)[:, 0], partial(_linear_costs, rows, over, under))


def _of_loss(rows: Distribution, loss: str | Loss) -> _Stakes:
    if callable(loss):
        outcomes = Outcomes.of(rows, loss)
        return _Stakes(outcomes.best, outcomes.costs_of)
    costs: dict[str, Callable[[Floats], Floats]] = {
        "squared": lambda amounts: rows.var()[:, None] + (amounts - rows.mean()[:, None]) ** 2,
        "absolute": partial(_linear_costs, rows, 1.0, 1.0),
        "zero_one": lambda amounts: 1 - rows.pmf(amounts),
    }
    return _Stakes(getattr(rows, best_answer_for(loss)), costs[loss])


def read_numbers(given: Any, name: str) -> Floats:
    try:
        return as_floats(given)
    except TypeError, ValueError:
        raise InputError(f"{name} must be a number or an array of numbers, but is {given!r:.80}") from None


def _unit_costs(given: Any, name: str, n_rows: int) -> Floats:
    costs = read_numbers(given, name)
    if costs.shape not in ((), (n_rows,)):
        raise InputError(f"{name} has shape {costs.shape}, but there are {n_rows:,} rows")
    if (bad := ~((costs >= 0) & (costs < np.inf))).any():
        found = "missing" if np.isnan(value := costs.flat[bad.argmax()]) else f"{value:g}"
        problem = f"{name} must be a finite number, 0 or more, but is {found}"
        raise InputError(problem, row=int(bad.argmax()) if costs.ndim else None)
    return np.broadcast_to(costs, n_rows)[:, None]


def choose_amounts(
    rows: Distribution, loss: Any, over_cost: Any, under_cost: Any, actions: Any
) -> tuple[Floats, Floats, Floats]:
    """Each row's amount, its expected cost, and the expected costs of the `actions`, if any are listed."""
    if (over_cost is None, under_cost is None) != (loss is not None, loss is not None):
        raise InputError("give a distribution either a loss, or both over_cost and under_cost")
    if loss is None:
        over, under = _unit_costs(over_cost, "over_cost", len(rows)), _unit_costs(under_cost, "under_cost", len(rows))
    elif not callable(loss) and not isinstance(loss, str):
        raise InputError("a distribution's cost is a loss's name or a function of (action, outcome), and not a matrix")
    choices = np.empty(0) if actions is None else read_numbers(actions, "actions")
    if actions is not None and not (
        choices.ndim == 1 and 0 < len(choices) <= _MOST_ACTIONS and np.isfinite(choices).all()
    ):
        raise InputError(f"actions must be a list of 1 to {_MOST_ACTIONS:,} finite numbers")
    amounts, expected, action_costs = np.empty(len(rows)), np.empty(len(rows)), np.empty((len(rows), len(choices)))
    at_once = min(rows.rows_at_once, Outcomes.ROWS_AT_ONCE) if callable(loss) else rows.rows_at_once
    for start in range(0, len(rows), at_once):
        some = rows[(part := slice(start, start + at_once))]._on_host()
        stakes = _linear(some, over[part], under[part]) if loss is None else _of_loss(some, loss)
        if actions is None:
            amounts[part] = stakes.best()
            if (endless := np.isinf(amounts[part])).any():
                problem = "the cost keeps falling as the amount moves one way, so none is best"
                raise InputError(problem, row=start + int(endless.argmax()))
            expected[part] = stakes.costs_of(amounts[part, None])[:, 0]
        else:
            costs = action_costs[part] = stakes.costs_of(np.broadcast_to(choices, (len(some), len(choices))))
            amounts[part], expected[part] = choices[costs.argmin(axis=1)], costs.min(axis=1)
    if (stuck := np.isinf(expected)).any():
        raise InputError("every action has an infinite expected cost", row=int(stuck.argmax()))
    return amounts, expected, action_costs
