"""The action of least expected cost."""

from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.decision.amounts import choose_amounts
from oddsmith.decision.budget import greatest
from oddsmith.decision.probabilities import as_floats, read_probabilities
from oddsmith.errors import InputError, counted
from oddsmith.kernels.chances import choose_cheapest
from oddsmith.kernels.strips import over_rows
from oddsmith.settings import whole_number


class Decision(NamedTuple):
    """For each row: the action's position or amount, its expected cost, and that of every action listed."""

    action: Array
    expected_cost: Floats
    action_costs: Floats


def decide(
    probabilities: Any,
    cost: Any = None,
    *,
    budget: int | None = None,
    over_cost: Any = None,
    under_cost: Any = None,
    actions: Any = None,
) -> Decision:
    """Choose for each row the action with the least expected cost. A tie goes to the earlier action.

    `probabilities` is (rows, classes), from any model; a 1-D array gives each row's probability of the second
    of two classes. `cost` is (actions, classes), or (rows, actions, classes) for a matrix a row. An infinite
    cost forbids an action wherever its class is possible. A missing cost is an error. With a `budget`, all rows get
    the first action but for at most that many, which are those that another action saves most on.

    `probabilities` may also be a `Distribution`, and the action is then an amount. Give `over_cost` and
    `under_cost`, for each unit by which it is above or below the outcome. Or give as `cost` the name of a loss, or
    a function of arrays of actions and of outcomes. `actions` lists the only amounts that may be chosen.
    """
    if hasattr(probabilities, "excess") and hasattr(probabilities, "rows_at_once"):
        if budget is not None:
            raise InputError("a budget is for class probabilities, and this is the distribution of a number")
        return Decision(*choose_amounts(probabilities, cost, over_cost, under_cost, actions))
    if cost is None or callable(cost) or not (over_cost is under_cost is actions is None):
        raise InputError("class probabilities need a cost matrix; other costs need a model's predict_distribution(X)")
    chances = read_probabilities(probabilities)
    costs = read_costs(cost, *chances.shape)
    decision = _cheapest(chances, costs)
    return decision if budget is None else _within_budget(decision, whole_number("budget", budget, least=0))


def _cheapest(chances: Floats, costs: Floats) -> Decision:
    n_rows = len(chances)
    action, least, expected = np.empty(n_rows, np.int64), np.empty(n_rows), np.empty((n_rows, costs.shape[-2]))

    def choose(rows: slice) -> bool:
        matrices = costs[None] if costs.ndim == 2 else costs[rows]
        return choose_cheapest(chances[rows], matrices, action[rows], least[rows], expected[rows])

    if not (all(over_rows(choose, n_rows, costs.shape[-2] * costs.shape[-1])) and n_rows):
        refuse_missing(costs)
        for row in np.flatnonzero(~(least < np.inf))[:1].tolist():
            raise InputError("every action has an infinite expected cost", row=row)
    return Decision(action, least, expected)


def _within_budget(decision: Decision, budget: int) -> Decision:
    action, least, expected = decision
    wanted = (action > 0).nonzero()[0]
    if len(wanted) > budget:
        unspent = expected[:, 0].take(wanted)
        savings = unspent - least.take(wanted)
        if (forced := how_many(savings == np.inf)) > budget:
            raise InputError(f"the first action is forbidden in {counted(forced, 'row')}, which is past the budget")
        passed = (~greatest(savings, np.ones(len(wanted), bool), budget)).nonzero()[0]
        rows = wanted.take(passed)
        action[rows], least[rows] = 0, unspent.take(passed)
    return decision


def read_costs(cost: Any, n_rows: int, n_classes: int) -> Floats:
    try:
        costs = as_floats(cost)
    except (TypeError, ValueError) as error:
        raise InputError(f"cost must be an array of numbers with none missing: {error}") from None
    fits = costs.ndim == 2 or (costs.ndim == 3 and len(costs) == n_rows)
    if not fits or costs.shape[-1] != n_classes or costs.shape[-2] == 0:
        raise InputError(
            f"cost has shape {costs.shape}, but these probabilities need "
            f"(actions, {n_classes}) or ({n_rows}, actions, {n_classes})"
        )
    return costs


def refuse_missing(costs: Floats) -> None:
    for found, problem in ((np.isnan(costs), "missing (NaN)"), (costs == -np.inf, "minus infinity")):
        if found.any():
            *row, action, outcome = map(int, np.unravel_index(found.argmax(), found.shape))
            others = f"; {found.any(axis=(1, 2)).sum():,} rows have such a cost" if row else ""
            message = f"the cost of action {action} for class {outcome} is {problem}{others}"
            raise InputError(message, row=row[0] if row else None)
