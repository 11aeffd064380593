"""The actions that `decide` chooses for a model of classes, and what it says of them."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddsmith.arrays import Array, how_many
from oddsmith.cli.classified import Classified
from oddsmith.cli.console import about, note
from oddsmith.cli.costs import CostOptions, Gaps, gaps_in, warn_of_gaps
from oddsmith.cli.outcomes import Outcomes
from oddsmith.cli.scoring import Scoring
from oddsmith.cli.streaming import Streaming
from oddsmith.data.files.large import LargeScan
from oddsmith.data.parts.shelf import Entry
from oddsmith.decision.budget import Cutoff
from oddsmith.decision.plan import Costs, Options, Plan, make_plan, mean_costs
from oddsmith.decision.realised import Known, realised_costs
from oddsmith.errors import counted, some
from oddsmith.tabulate import printable

Classify = Callable[[Scoring], Classified]


class _Tally(NamedTuple):
    """Sums over the rows of a plan."""

    counts: Array  # of each action
    n_wanted: int
    saving: float
    forgone: float  # by the rows that the budget leaves out
    n_unknown: int  # rows that lack a cost
    n_unknown_left: int

    @classmethod
    def of(cls, plan: Plan, costs: Costs) -> _Tally:
        acted, unknown = plan.action > 0, costs.unknown(len(plan.action))
        savings = np.nansum(plan.expected_saving[acted]), np.nansum(np.maximum(plan.expected_saving[~acted], 0))
        counts = np.bincount(plan.action, minlength=len(costs.actions))
        return cls(counts, plan.n_wanted, *savings, how_many(unknown), how_many(unknown & ~acted))


def _columns(plan: Plan, costs: Costs, options: CostOptions) -> list[pl.Series]:
    columns = [pl.Series("action", costs.actions).gather(plan.action)]
    if options.file is not None:
        columns.append(pl.Series("expected_cost", plan.expected_cost, nan_to_null=True))
    return [*columns, pl.Series("expected_saving", plan.expected_saving, nan_to_null=True)]


def choose_actions(
    scoring: Scoring, classify: Classify, options: CostOptions, reasons: int | None, target: str | None
) -> None:
    if (large := scoring.read()) is not None:
        _choose_in_parts(scoring, large, classify, options, reasons, target)
        return
    classified = classify(scoring)
    costs, outcomes = classified.costs(options), Outcomes(scoring, target)
    plan = make_plan(classified.probabilities, costs, options.budget)
    scoring.added += _columns(plan, costs, options)
    classified.add_reasons(reasons, for_event=True)
    scoring.write()
    _describe(_Tally.of(plan, costs), costs, options, classified, [gaps_in(options.values, len(plan.action))])
    _print_realised(classified, costs, plan, options.budget, outcomes)


def _choose_in_parts(
    scoring: Scoring,
    table: LargeScan,
    classify: Classify,
    options: CostOptions,
    reasons: int | None,
    target: str | None,
) -> None:
    """One pass scores the rows, a second finds where the budget runs out, and a third writes."""

    def score(part: Scoring) -> tuple[dict[str, Any], Any]:
        classified, own = classify(part), copy(options)
        costs, n_before = classified.costs(own), len(part.added)
        classified.add_reasons(reasons, for_event=True)
        kept = {"probabilities": classified.probabilities, "costs": costs, "n_before": n_before}
        return kept, (costs.in_order(tuple(sorted(costs.actions))).sums(), gaps_in(own.values, len(part.source)))

    if target is not None:
        with about(table):
            table.find(target)
    shelf, results = (streaming := Streaming(scoring, table, score)).shelved()
    classified = classify(streaming.sample)
    sampled_costs = classified.costs(options)
    overall = Costs(tuple(sorted(sampled_costs.actions)), mean_costs(sums for sums, _ in results)[None])
    overall = options.with_idle_first(overall, scoring.model.class_weights_, classified.event)
    cutoff, tallies = None, []

    def options_of(entry: Entry) -> tuple[Options, Costs]:
        costs = entry["costs"].in_order(overall.actions)
        return Options.of(entry["probabilities"], costs, overall.matrix[0]), costs

    def columns(entry: Entry) -> list[pl.Series]:
        (choices, costs), added, n_before = options_of(entry), entry["added"], entry["n_before"]
        tallies.append(_Tally.of(plan := choices.plan(cutoff), costs))
        return [*added[:n_before], *_columns(plan, costs, options), *added[n_before:]]

    if options.budget is not None:
        cutoff = Cutoff(shelf.stream(lambda _, entry: options_of(entry)[0].savings_wanted()), options.budget)
    streaming.write(shelf, columns)
    tally = _Tally._make(map(sum, zip(*tallies, strict=True)))
    _describe(tally, overall, options, classified, [gaps for _, gaps in results])
    costs, budget = (
        sampled_costs.in_order(overall.actions),
        options.budget and round(options.budget / streaming.stands_for),
    )
    plan, outcomes = make_plan(classified.probabilities, costs, budget), Outcomes(streaming.sample, target)
    _print_realised(classified, costs, plan, budget, outcomes, streaming.stands_for)


def _print_realised(
    classified: Classified, costs: Costs, plan: Plan, budget: int | None, outcomes: Outcomes, stands_for: float = 1.0
) -> None:
    rules, notes, base_rate = [], outcomes.notes, classified.scoring.model.base_rate
    if outcomes.values is not None:
        known = Known.of(outcomes.values, classified.event, base_rate)
        priced = known.with_costs(costs, len(plan.action))
        if len(priced.rows):
            scaled = priced._replace(weight=priced.weight * stands_for)
            rules = realised_costs(costs, plan, scaled, classified.chances, budget)
            notes = notes + known.notes(priced, classified.event, base_rate)
    outcomes.print_realised(rules, notes, "Reviews" if costs.is_review else "Acted on", stands_for)


def _describe(tally: _Tally, costs: Costs, options: CostOptions, classified: Classified, gaps: list[Gaps]) -> None:
    n_rows, n_acted = int(tally.counts.sum()), int(tally.counts[1:].sum())
    saving = f"an expected saving of {tally.saving:,.2f} over"
    if options.file is None:
        note(
            f"Review {n_acted:,} of {counted(n_rows, 'row')} for the event {classified.event_label}: "
            f"{saving} reviewing none."
        )
    else:
        chosen = some([f"{action} {count:,}" for action, count in zip(costs.actions, tally.counts, strict=True)])
        note(printable(f"Of {counted(n_rows, 'row')}: {chosen}; {saving} always choosing {costs.actions[0]}."))
    if options.budget is not None and options.file is not None:
        note(printable(f"The budget counts every action but {costs.actions[0]}, which is taken as doing nothing."))
    if options.budget is not None and (left := tally.n_wanted - n_acted):
        note(f"The budget leaves out {counted(left, 'row')}, on which {tally.forgone:,.2f} more could be saved.")
    elif options.budget is not None and options.budget > n_acted:
        note(f"The budget of {options.budget:,} is not used up, since no other row is worth its cost.")
    treatment = "goes to review" if options.file is None else f"never gets {printable(costs.actions[0])}"
    if options.budget is not None and tally.n_unknown:
        treatment = f"is ranked as if it had the mean cost ({tally.n_unknown_left:,} miss the budget)"
    warn_of_gaps(gaps, f"{treatment}, with a blank expected_saving")
