"""Named actions and their costs, of which some may be missing; and what to do with each row."""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.decision.budget import greatest
from oddsmith.decision.costs import decide

REVIEW_ACTIONS = ("pass", "review")


class Costs(NamedTuple):
    """`matrix` is (rows, actions, classes), with one row if all share it. The first action is to do nothing."""

    actions: tuple[str, ...]
    matrix: Floats  # NaN where a cost is missing

    @classmethod
    def of_review(cls, miss_cost: Floats, review_cost: Floats, event: int, n_classes: int) -> Self:
        """Pay a fee to review a row, or pass it and lose the miss cost if it is the event."""
        matrix = np.zeros((max(len(miss_cost), len(review_cost)), 2, n_classes))
        matrix[:, 0, event], matrix[:, 1] = miss_cost, review_cost[:, None]
        return cls(REVIEW_ACTIONS, matrix)

    def with_idle_first(self, usual_class: int) -> "Costs":
        """To do nothing is the action that costs least for the usual class and, of equals, most for others."""
        totals = np.nansum(self.matrix, axis=0)
        idle = int(np.lexsort([-totals.sum(axis=1), totals[:, usual_class]])[0])
        order = [idle, *(action for action in range(len(self.actions)) if action != idle)]
        return Costs(tuple(self.actions[action] for action in order), self.matrix[:, order])

    @property
    def is_review(self) -> bool:
        return self.actions == REVIEW_ACTIONS

    def unknown(self, n_rows: int) -> Array:
        """A mask of the rows that lack a cost."""
        return np.broadcast_to(np.isnan(np.einsum("rac->r", self.matrix)), n_rows)

    def incurred(self, rows: Array, classes: Array) -> Floats:
        """What each action costs these rows, given their true classes."""
        return self.matrix[rows if len(self.matrix) > 1 else 0, :, classes]


class Plan(NamedTuple):
    """The costs are NaN in a row that lacks one."""

    action: Array
    expected_cost: Floats
    expected_saving: Floats  # of the best other action, over doing nothing
    best_other: Array
    n_wanted: int  # The rows that would get an action if there were no budget.


def make_plan(probabilities: Floats, costs: Costs, budget: int | None = None) -> Plan:
    """A row that lacks a cost is acted on, since nothing shows that passing it is safe.

    To choose its action, and its place in a budget, the mean of the other rows' costs stands in.
    """
    matrix, unknown = costs.matrix, costs.unknown(len(probabilities))
    if unknown.any():
        missing = np.isnan(matrix)
        matrix = np.where(missing, np.nansum(matrix, axis=0) / np.maximum((~missing).sum(axis=0), 1), matrix)
    expected = decide(probabilities, matrix if len(matrix) > 1 else matrix[0]).action_costs
    best_other = 1 + expected[:, 1:].argmin(axis=1)
    idle, acting = expected[:, 0], np.take_along_axis(expected, best_other[:, None], 1)[:, 0]
    chosen = wanted = (acting < idle) | unknown
    if budget is not None:
        chosen = greatest(idle - acting, wanted, budget)
    cost, saving = (np.where(unknown, np.nan, each) for each in (np.where(chosen, acting, idle), idle - acting))
    return Plan(best_other * chosen, cost, saving, best_other, how_many(wanted))
