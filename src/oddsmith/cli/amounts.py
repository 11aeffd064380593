"""The amounts that `decide` chooses for a model of a number, and what it says of them."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.cli.console import about, note
from oddsmith.cli.costs import Gaps, cost_of_rows, gaps_in, warn_of_gaps
from oddsmith.cli.forecasts import SUMMARY, Question, answer
from oddsmith.cli.outcomes import Outcomes
from oddsmith.cli.scoring import Scoring
from oddsmith.cli.streaming import Streaming
from oddsmith.decision.costs import decide
from oddsmith.decision.realised import realised_amounts
from oddsmith.errors import InputError, counted

if TYPE_CHECKING:
    from oddsmith.conditional.distribution import Distribution


def amount_costs(scoring: Scoring, options: dict[str, str]) -> list[Floats]:
    """Of being over and of being under, for each row."""
    with about(scoring.source):
        costs = [cost_of_rows(scoring.source, scoring.numbers, given, option) for option, given in options.items()]
    return [np.broadcast_to(cost, len(scoring.source)) for cost in costs]


def cheapest_amounts(over: Floats, under: Floats) -> Question:
    unknown = np.isnan(over) | np.isnan(under)

    def choose(rows: Distribution, part: slice) -> Floats:
        each: dict[str, Any] = {
            "over_cost": np.where(unknown[part], 1, over[part]),
            "under_cost": np.where(unknown[part], 1, under[part]),
        }
        try:
            return np.where(unknown[part], np.nan, decide(rows, **each)[:2])
        except InputError as error:
            raise InputError(
                f"one cost is nothing beside the other: {error.args[0]}", row=part.start + error.row
            ) from None

    return Question(["action", "expected_cost"], choose)


class _Chosen(NamedTuple):
    actions: pl.Series
    expected_cost: float
    over: Floats
    under: Floats


def _add_amounts(scoring: Scoring, options: dict[str, str]) -> _Chosen:
    rows = scoring.score("predict_distribution")
    over, under = amount_costs(scoring, options)
    with about(scoring.source), scoring.working("Deciding"):
        *summary, action, expected = answer(rows, [*SUMMARY, cheapest_amounts(over, under)])
    scoring.added += [*summary, action.cast(pl.Int64) if rows.support.step else action, expected]
    return _Chosen(action, float(expected.sum()), over, under)


def choose_amounts(scoring: Scoring, options: dict[str, str], target: str | None) -> None:
    def totals(chosen: _Chosen) -> tuple[int, float, Gaps]:
        costs = dict(zip(options.values(), chosen[2:], strict=True))
        return chosen.actions.count(), chosen.expected_cost, gaps_in(costs, len(chosen.actions))

    if (large := scoring.read()) is None:
        chosen, stands_for = _add_amounts(scoring, options), 1.0
        outcomes, parts = Outcomes(scoring, target), [totals(chosen)]
        scoring.write()
    else:
        streaming = Streaming(scoring, large, lambda part: ({}, totals(_add_amounts(part, options))))
        shelf, parts = streaming.shelved()
        chosen, stands_for = _add_amounts(streaming.sample, options), streaming.stands_for
        outcomes = Outcomes(streaming.sample, target)
        streaming.write(shelf, lambda entry: entry["added"])
    counts, costs, gaps = zip(*parts, strict=True)
    note(f"Chose an amount for {counted(sum(counts), 'row')}, at an expected cost of {sum(costs):,.2f} in all.")
    warn_of_gaps(gaps, "has a blank action and expected_cost")
    rules, unit_costs = [], (chosen.over * stands_for, chosen.under * stands_for)
    if outcomes.values is not None:
        rules = realised_amounts(chosen.actions.to_numpy(), outcomes.values, *unit_costs)
    outcomes.print_realised(rules, outcomes.notes, None, stands_for)
