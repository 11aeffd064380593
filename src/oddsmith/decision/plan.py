"""Named actions and their costs, of which some may be missing; and what to do with each row."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.decision.budget import Cutoff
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

    def with_idle_first(self, usual_class: int) -> Costs:
        """To do nothing is the action that costs least for the usual class and, of equals, most for others."""
        totals = np.nansum(self.matrix, axis=0)
        idle = int(np.lexsort([-totals.sum(axis=1), totals[:, usual_class]])[0])
        return self.in_order((self.actions[idle], *self.actions[:idle], *self.actions[idle + 1 :]))

    def in_order(self, actions: tuple[str, ...]) -> Costs:
        return Costs(actions, self.matrix[:, [*map(self.actions.index, actions)]])

    def sums(self) -> Floats:
        """The total of each cost over the rows that have it, and how many do."""
        return np.array([np.nansum(self.matrix, axis=0), (~np.isnan(self.matrix)).sum(axis=0)])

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


class Options(NamedTuple):
    """What each row is expected to cost if nothing is done, and under its best other action."""

    idle: Floats
    acting: Floats
    best_other: Array
    unknown: Array  # the rows that lack a cost

    @classmethod
    def of(cls, probabilities: Floats, costs: Costs, means: Floats | None = None) -> Self:
        """For a missing cost, the mean of the other rows' stands in. `means` has those, if these rows are not all."""
        matrix, unknown = costs.matrix, costs.unknown(len(probabilities))
        if unknown.any():
            matrix = np.where(np.isnan(matrix), mean_costs([costs.sums()]) if means is None else means, matrix)
        expected = decide(probabilities, matrix if len(matrix) > 1 else matrix[0]).action_costs
        best_other = 1 + expected[:, 1:].argmin(axis=1)
        return cls(expected[:, 0], np.take_along_axis(expected, best_other[:, None], 1)[:, 0], best_other, unknown)

    @property
    def wanted(self) -> Array:
        """A row that lacks a cost is acted on, since nothing shows that passing it is safe."""
        return (self.acting < self.idle) | self.unknown

    def savings_wanted(self) -> Floats:
        return (self.idle - self.acting)[self.wanted]

    def plan(self, cutoff: Cutoff | None) -> Plan:
        (idle, acting, best_other, unknown), wanted = self, self.wanted
        chosen = wanted if cutoff is None else cutoff(idle - acting, wanted)
        cost, saving = (np.where(unknown, np.nan, each) for each in (np.where(chosen, acting, idle), idle - acting))
        return Plan(best_other * chosen, cost, saving, best_other, how_many(wanted))


def mean_costs(sums: Iterable[Floats]) -> Floats:
    """From each part's `Costs.sums`."""
    totals, counts = np.sum(list(sums), axis=0)
    return totals / np.maximum(counts, 1)


def make_plan(probabilities: Floats, costs: Costs, budget: int | None = None) -> Plan:
    options = Options.of(probabilities, costs)
    return options.plan(None if budget is None else Cutoff([options.savings_wanted()], budget))
