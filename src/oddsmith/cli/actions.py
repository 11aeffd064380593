"""The columns that `decide` adds, and what it says of them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, how_many
from oddsmith.cli.classified import Classified
from oddsmith.cli.console import about, note, working
from oddsmith.cli.costs import CostOptions, cost_of_rows
from oddsmith.cli.forecasts import SUMMARY, Question, answer
from oddsmith.cli.outcomes import Outcomes
from oddsmith.cli.scoring import Scoring
from oddsmith.decision.costs import decide
from oddsmith.decision.plan import Costs, Plan, make_plan
from oddsmith.decision.realised import Known, Rule, realised_amounts, realised_costs
from oddsmith.errors import InputError, counted, some
from oddsmith.report.wording import rules_grid
from oddsmith.tabulate import printable

if TYPE_CHECKING:
    from oddsmith.conditional.distribution import Distribution


def choose_actions(
    scoring: Scoring, classified: Classified, options: CostOptions, reasons: int | None, target: str | None
) -> None:
    costs, outcomes = classified.costs(options), Outcomes(scoring, target)
    plan = make_plan(classified.probabilities, costs, options.budget)
    scoring.added.append(pl.Series("action", costs.actions).gather(plan.action))
    if options.file is not None:
        scoring.added.append(pl.Series("expected_cost", plan.expected_cost, nan_to_null=True))
    scoring.added.append(pl.Series("expected_saving", plan.expected_saving, nan_to_null=True))
    classified.add_reasons(reasons, for_event=True)
    scoring.write()
    _describe(plan, costs, options, classified)
    rules, notes = [], outcomes.notes
    if outcomes.values is not None:
        known = Known.of(outcomes.values, classified.event, scoring.model.base_rate)
        priced = known.with_costs(costs, len(plan.action))
        if len(priced.rows):
            rules = realised_costs(costs, plan, priced, classified.chances, options.budget)
            notes = notes + known.notes(priced, classified.event, scoring.model.base_rate)
    _print_realised(rules, outcomes, notes, "Reviews" if costs.is_review else "Acted on")


def _describe(plan: Plan, costs: Costs, options: CostOptions, classified: Classified) -> None:
    acted, n_rows = plan.action > 0, len(plan.action)
    saving = f"an expected saving of {np.nansum(plan.expected_saving[acted]):,.2f} over"
    if options.file is None:
        note(
            f"Review {acted.sum():,} of {counted(n_rows, 'row')} for the event {classified.event_label}: "
            f"{saving} reviewing none."
        )
    else:
        counts = zip(costs.actions, np.bincount(plan.action, minlength=len(costs.actions)), strict=True)
        chosen = some([f"{action} {count:,}" for action, count in counts])
        note(printable(f"Of {counted(n_rows, 'row')}: {chosen}; {saving} always choosing {costs.actions[0]}."))
    if options.budget is not None and options.file is not None:
        note(printable(f"The budget counts every action but {costs.actions[0]}, which is taken as doing nothing."))
    if options.budget is not None and (left := plan.n_wanted - how_many(acted)):
        forgone = np.nansum(np.maximum(plan.expected_saving[~acted], 0))
        note(f"The budget leaves out {counted(left, 'row')}, on which {forgone:,.2f} more could be saved.")
    elif options.budget is not None and options.budget > acted.sum():
        note(f"The budget of {options.budget:,} is not used up, since no other row is worth its cost.")
    treatment = "goes to review" if options.file is None else f"never gets {printable(costs.actions[0])}"
    if options.budget is not None and (unknown := costs.unknown(n_rows)).any():
        treatment = f"is ranked as if it had the mean cost ({how_many(unknown & ~acted):,} miss the budget)"
    _warn_of_missing(options.values, f"{treatment}, with a blank expected_saving")


def amount_costs(scoring: Scoring, options: dict[str, str]) -> list[Floats]:
    """Of being over and of being under, for each row."""
    with about(scoring.source):
        costs = [cost_of_rows(scoring.source, scoring.numbers, given, option) for option, given in options.items()]
    return [np.broadcast_to(cost, len(scoring.source)) for cost in costs]


def cheapest_amounts(over: Floats, under: Floats) -> Question:
    unknown = np.isnan(over) | np.isnan(under)

    def choose(rows: "Distribution", part: slice) -> Floats:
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


def choose_amounts(scoring: Scoring, options: dict[str, str], target: str | None) -> None:
    rows = scoring.score("predict_distribution")
    (over, under), outcomes = amount_costs(scoring, options), Outcomes(scoring, target)
    with about(scoring.source), working("Deciding"):
        *summary, action, expected = answer(rows, [*SUMMARY, cheapest_amounts(over, under)])
    scoring.added += [*summary, action.cast(pl.Int64) if rows.support.step else action, expected]
    scoring.write()
    decided = counted(len(action) - action.null_count(), "row")
    note(f"Chose an amount for {decided}, at an expected cost of {expected.sum():,.2f} in all.")
    _warn_of_missing(dict(zip(options.values(), (over, under), strict=True)), "has a blank action and expected_cost")
    rules = [] if outcomes.values is None else realised_amounts(action.to_numpy(), outcomes.values, over, under)
    _print_realised(rules, outcomes, outcomes.notes, None)


def _print_realised(rules: list[Rule], outcomes: Outcomes, notes: list[str], acted_on: str | None) -> None:
    if rules:
        note(f"\n{rules_grid(rules, acted_on, f'Realised cost, by the column {outcomes.name!r}')}")
    for line in notes:
        note(printable(line))


def _warn_of_missing(costs: dict[str, Floats], treatment: str) -> None:
    for given, values in costs.items():
        if (unknown := np.flatnonzero(np.isnan(values))).size:
            note(
                f"warning: the cost {given!r} is missing in {counted(unknown.size, 'row')}, first in row "
                f"{unknown[0] + 1}. A row with no cost {treatment}."
            )
