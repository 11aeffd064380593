"""What decisions really cost, once the outcomes are known, beside simpler rules."""

from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.decision.base_rate import weights_at_base_rate
from oddsmith.decision.plan import Costs, Plan
from oddsmith.errors import counted

LEVEL = 0.95
_RESAMPLES, _MOST_BUCKETS = 2_000, 1_000


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float


class Rule(NamedTuple):
    name: str
    acted_on: float  # NaN for amounts
    cost: Estimate
    saving: Estimate  # over the second rule, which is to do nothing


class Known(NamedTuple):
    """The rows whose classes are known, and how many rows each stands for."""

    rows: Array
    classes: Array
    weight: Floats

    @classmethod
    def of(cls, classes: Array, event: int | None, base_rate: float | None) -> Known:
        """A class below zero is not known."""
        rows = np.flatnonzero(classes >= 0)
        return cls(rows, classes[rows], weights_at_base_rate(classes[rows] == event, base_rate))

    @property
    def is_reweighted(self) -> bool:
        return bool((self.weight != 1).any())

    def with_costs(self, costs: Costs, n_rows: int) -> Known:
        """Without the rows that lack a cost."""
        priced = ~costs.unknown(n_rows)[self.rows]
        return Known(self.rows[priced], self.classes[priced], self.weight[priced])

    def notes(self, priced: Known, event: int | None, base_rate: float | None) -> list[str]:
        notes = []
        if unpriced := len(self.rows) - len(priced.rows):
            events = how_many(self.classes == event) - how_many(priced.classes == event)
            among = f", with {counted(events, 'event')} among them" * (event is not None)
            notes.append(f"The costs leave out {counted(unpriced, 'row')} for which a cost is missing{among}.")
        if base_rate is not None and (most := self.weight.max()) > 1:
            side = "event" if self.classes[self.weight.argmax()] == event else "row that is not an event"
            notes.append(
                f"Figures are reweighted to the base rate of {base_rate:g}: each {side} counts {most:,.4g} times."
            )
        elif base_rate is not None and 0 < how_many(self.classes == event) < len(self.rows):
            notes.append(
                f"These rows' share of events agrees with the base rate of {base_rate:g}, so none is reweighted."
            )
        elif base_rate is not None:
            notes.append("These rows lack events or lack others, so they cannot be reweighted to the base rate.")
        return notes


def realised_costs(costs: Costs, plan: Plan, known: Known, chances: Floats | None, budget: int | None) -> list[Rule]:
    """The plan; each action taken always; and, given the event's `chances`, the best threshold on them."""
    incurred, n_rows = costs.incurred(known.rows, known.classes) * known.weight[:, None], len(known.rows)
    always = [f"always {action}" for action in costs.actions]
    rules = {"these decisions": plan.action[known.rows]}
    for action, name in enumerate(["review nothing", "review everything"] if costs.is_review else always):
        rules[name] = np.full(n_rows, action)
    if chances is not None:
        threshold, action = _best_threshold(chances, known.rows, incurred, budget)
        verb = "" if len(costs.actions) == 2 else f", to {costs.actions[action]}"
        rules[f"best single threshold{_spelt(threshold, chances)}{verb}"] = action * (chances[known.rows] >= threshold)
    by_row = np.array([np.take_along_axis(incurred, actions[:, None], 1)[:, 0] for actions in rules.values()])
    return _rules(list(rules), [known.weight[actions > 0].sum() for actions in rules.values()], by_row)


def _spelt(threshold: float, chances: Floats) -> str:
    """Rounded down, with as many digits as keep the same rows."""
    if threshold > 1:
        return " (none pays)"
    below = chances.max(where=chances < threshold, initial=-1)
    roundings = (Context(digits, ROUND_FLOOR).create_decimal(threshold) for digits in range(2, 18))
    return f" ({float(next((each for each in roundings if each > below), threshold))})"


def _best_threshold(chances: Floats, rows: Array, incurred: Floats, budget: int | None) -> tuple[float, int]:
    """With hindsight: the least chance at which to act, and the action. The budget counts unlabelled rows too."""
    order = np.argsort(-chances[rows])
    ordered = chances[rows[order]]
    can_end = np.append(ordered[:-1] > ordered[1:], True)
    if budget is not None and budget < len(chances):
        can_end &= ordered > -np.partition(-chances, budget)[budget]
    savings = np.cumsum(incurred[order, :1] - incurred[order, 1:], axis=0) * can_end[:, None]
    last, action = np.unravel_index(savings.argmax(), savings.shape)
    return float(ordered[last]) if savings[last, action] > 0 else np.inf, int(action) + 1


def realised_amounts(actions: Floats, outcomes: Floats, over_cost: Floats, under_cost: Floats) -> list[Rule]:
    """The amounts chosen, and the one amount for all rows that would have been cheapest."""
    if not (known := np.isfinite(actions + outcomes)).any():
        return []
    actions, outcomes, over_cost, under_cost = (each[known] for each in (actions, outcomes, over_cost, under_cost))
    order = np.argsort(outcomes)
    turning = np.searchsorted(np.cumsum((over_cost + under_cost)[order]), under_cost.sum())
    single = outcomes[order[min(int(turning), len(order) - 1)]]
    errors = np.array([actions - outcomes, single - outcomes])
    by_row = np.where(errors > 0, over_cost, -under_cost) * errors
    return _rules(["these amounts", f"best single amount ({single:,.6g})"], [np.nan] * 2, by_row)


def _rules(names: list[str], acted_on: list[float], by_row: Floats) -> list[Rule]:
    resampled, totals = _resampled_totals(by_row), by_row.sum(axis=1)

    def estimates(values: Floats, draws: Floats) -> list[Estimate]:
        ends = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1)
        return list(map(Estimate._make, np.column_stack([values, *ends]).tolist()))

    costs, savings = estimates(totals, resampled), estimates(totals[1] - totals, resampled[1] - resampled)
    return list(map(Rule, names, acted_on, costs, savings, strict=False))


def _resampled_totals(by_row: Floats) -> Floats:
    """A paired bootstrap. Many rows are first added up in random buckets, which leaves the totals' spread as it is."""
    random, n_rows = np.random.default_rng(0), by_row.shape[1]
    if n_rows > _MOST_BUCKETS:
        bucket, means = random.integers(_MOST_BUCKETS, size=n_rows), by_row.mean(axis=1, keepdims=True)
        sums = np.array([np.bincount(bucket, row, _MOST_BUCKETS) for row in by_row - means])
        by_row = sums + means * n_rows / _MOST_BUCKETS
    drawn = random.integers(by_row.shape[1], size=(_RESAMPLES, by_row.shape[1]), dtype=np.int16)
    return np.array([row.take(drawn).sum(axis=1) for row in by_row])
