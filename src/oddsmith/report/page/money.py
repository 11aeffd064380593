"""The first section of a report on classes: what the decisions cost, and how much work they make."""

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.decision.plan import Costs, Plan, make_plan
from oddsmith.decision.realised import LEVEL, Known, realised_costs
from oddsmith.report.page.canvas import BLUE, GREY, ORANGE, Canvas, show_percentages
from oddsmith.report.page.parts import Headline, Picture, Section
from oddsmith.report.page.scored import Scored
from oddsmith.report.wording import money, percent, rules_grid, span
from oddsmith.tabulate import Grid

TITLE = "Money and workload"
_WORKLOADS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_COST_RATIOS = (2, 5, 10, 20, 50, 100, 1_000)
_POINTS = 400
_NO_OUTCOMES = "The file has no true outcomes, so these figures are what the model expects, and are not checked."


def money_section(scored: Scored, costs: Costs | None, budget: int | None, base_rate: float | None) -> Section:
    section = _unpriced(scored) if costs is None else _priced(scored, costs, budget)
    if scored.known is None:
        return section._replace(notes=[*section.notes, _NO_OUTCOMES])
    priced = scored.known if costs is None else scored.known.with_costs(costs, len(scored.probabilities))
    return section._replace(paragraphs=[*scored.known.notes(priced, scored.event, base_rate), *section.paragraphs])


def _priced(scored: Scored, costs: Costs, budget: int | None) -> Section:
    plan, n_rows = make_plan(scored.probabilities, costs, budget), len(scored.probabilities)
    acted, (idle, *_) = plan.action > 0, costs.actions
    verb, nothing = ("review", "reviewing nothing") if costs.is_review else ("act on", f"always choosing {idle}")
    workload = Headline(
        f"{acted.sum():,}", f"rows to {verb}, which is {percent(acted.mean())} of the file's {n_rows:,}"
    )
    paragraphs = ["Each row gets the action that is expected to cost least, from its chances and its costs."]
    if budget is not None:
        paragraphs.append(f"The budget allows {budget:,} rows, and {plan.n_wanted:,} are worth the cost.")
    counts = zip(costs.actions, np.bincount(plan.action, minlength=len(costs.actions)), strict=True)
    rows = [[action, f"{count:,}", percent(count / n_rows)] for action, count in counts]
    tables = [] if costs.is_review else [Grid([["Action", "Rows", "Share"], *rows], title="What to do")]
    known = scored.known and scored.known.with_costs(costs, n_rows)
    if known is None or not len(known.rows):
        expected = Headline(money(float(np.nansum(plan.expected_saving[acted]))), f"expected saving over {nothing}")
        charts = [_saving_curve(plan, costs, None, verb)] if np.isfinite(plan.expected_saving).any() else []
        return Section(TITLE, paragraphs, [expected, workload], charts + _workload_curve(scored), tables)
    chances = None if scored.event is None else scored.probabilities[:, scored.event]
    ours, doing_nothing, *_ = rules = realised_costs(costs, plan, known, chances, budget)
    largest = max(abs(ours.cost.value), abs(doing_nothing.cost.value))
    outcome = "saved over" if ours.saving.value >= 0 else "lost, compared with"
    headlines = [
        Headline(money(abs(ours.saving.value), largest), f"{outcome} {nothing}"),
        Headline(
            money(ours.cost.value, largest), f"is the cost, in place of {money(doing_nothing.cost.value, largest)}"
        ),
        workload,
    ]
    doubt = " That includes no saving at all." if ours.saving.lower <= 0 <= ours.saving.upper else ""
    paragraphs.append(
        f"With other rows like these, the saving would very likely be from {span(ours.saving, largest)}.{doubt}"
    )
    table = rules_grid(rules, "Reviews" if costs.is_review else "Acted on", "What each rule really cost", brief=True)
    notes = [f"The intervals are {LEVEL:.0%} bootstrap intervals."]
    notes[0] += " The best single threshold was chosen with hindsight, which flatters it." * (chances is not None)
    charts = [_saving_curve(plan, costs, known, verb), *_workload_curve(scored)]
    return Section(TITLE, paragraphs, headlines, charts, [table, *tables], notes)


def _thinned(count: int, also: int = 0) -> Array:
    """Places along a curve, which are closest where it starts."""
    return np.unique(np.append(np.linspace(0, 1, _POINTS) ** 2 * count, also).astype(int))


def _saving_curve(plan: Plan, costs: Costs, known: Known | None, verb: str) -> Picture:
    rows = np.flatnonzero(np.isfinite(plan.expected_saving)) if known is None else known.rows
    order = np.argsort(-plan.expected_saving[rows], kind="stable")
    weight, n_acted = np.ones(len(rows)) if known is None else known.weight, how_many(plan.action[rows])
    savings = {"expected": plan.expected_saving[rows]}
    if known is not None:
        incurred = costs.incurred(rows, known.classes)
        savings["real"] = incurred[:, 0] - incurred[np.arange(len(rows)), plan.best_other[rows]]
    # Far past the best point there is only loss, which would flatten the rest.
    shown = _thinned(min(max(4 * how_many(savings["expected"] > 0), 20), len(rows)), n_acted)
    canvas, counts = (
        Canvas(f"rows to {verb}, the most promising first", "saving"),
        np.cumsum(np.append(0, weight[order])),
    )
    for (label, saving), colour in zip(savings.items(), (GREY if known else BLUE, BLUE), strict=False):
        totals = np.cumsum(np.append(0, (saving * weight)[order]))
        canvas.line(counts[shown], totals[shown], colour, f"{label} saving")
    canvas.line(counts[n_acted], totals[n_acted], ORANGE, "these decisions", marker="o")
    canvas.ax.axhline(0, color=GREY, lw=0.6)
    return canvas.picture("How the saving grows with the work")


def _found(scored: Scored) -> tuple[Floats, Floats, Floats]:
    """From the likeliest row down: each one's chance, and the running weight of rows and of events, or of mistakes."""
    probabilities, known, event = scored.probabilities, scored.known, scored.event
    probabilities, weight = (
        (probabilities, np.ones(len(probabilities))) if known is None else (probabilities[known.rows], known.weight)
    )
    found = chances = 1 - probabilities.max(axis=1) if event is None else probabilities[:, event]
    if known is not None:
        found = known.classes != probabilities.argmax(axis=1) if event is None else known.classes == event
    # Rows of equal chance are in no order, so they share their events.
    distinct, places = np.unique(-chances, return_inverse=True)
    rows, events = (np.cumsum(np.append(0, np.bincount(places, each))) for each in (weight, weight * found))
    return -distinct, rows, events


def _sought(scored: Scored) -> str:
    return "mistakes" if scored.event is None else "events"


def _workload_curve(scored: Scored) -> list[Picture]:
    _, rows, events = _found(scored)
    if not events[-1]:
        return []
    canvas, shown = Canvas("share of rows reviewed", f"share of {_sought(scored)} found"), _thinned(len(rows) - 1)
    order = "the least sure first" if scored.event is None else "the likeliest first"
    canvas.line(rows[shown] / rows[-1], events[shown] / events[-1], label=order)
    canvas.line([0, 1], [0, 1], GREY, "at random", lw=0.8, ls="--")
    show_percentages(canvas.ax.xaxis, canvas.ax.yaxis)
    return [canvas.picture("How much a review finds")]


def _unpriced(scored: Scored) -> Section:
    chances, rows, events = _found(scored)
    sought, total = _sought(scored), events[-1]
    what = f"have {scored.events} (the event)" if scored.event is not None else "get a likeliest class that is wrong"
    headlines = [Headline(f"{total:,.0f}", f"of {rows[-1]:,.0f} rows {what}, which is {percent(total / rows[-1])}")]
    paragraphs = [
        "No costs were given, so savings are in terms of one review's cost. For money, make the report with "
        "--miss-cost and --review-cost, or with --costs."
    ]
    if not total:
        return Section(TITLE, paragraphs, headlines)
    reviews = rows[-1] * np.array([share for share in _WORKLOADS if share * rows[-1] >= 1] or [1.0])
    finds = np.interp(reviews, rows, events)
    pick = min(int(np.searchsorted(reviews, total)), len(reviews) - 1)
    meaning = f"of them are found by reviewing {percent(reviews[pick] / rows[-1])} of the rows"
    headlines.append(Headline(percent(finds[pick] / total), meaning))
    by_workload = [
        [percent(count / rows[-1]), f"{count:,.0f}", percent(found / total), percent(found / count)]
        for count, found in zip(reviews, finds, strict=True)
    ]
    by_ratio = []
    for ratio in _COST_RATIOS:
        count, found = (each[how_many(chances * ratio > 1)] for each in (rows, events))
        saving = ratio * found - count
        by_ratio.append([f"{ratio:,} reviews", f"{count:,.0f}", percent(found / total), f"{saving:z,.0f} reviews"])
    share_found = f"Share of {sought} found"
    tables = [
        Grid([["If a miss costs", "Rows to review", share_found, "Saving"], *by_ratio], title="What is worth doing"),
        Grid(
            [["Share reviewed", "Rows", share_found, "Reviews that find one"], *by_workload],
            title="What each workload finds",
        ),
    ]
    return Section(TITLE, paragraphs, headlines, _workload_curve(scored), tables)
