"""The first section of a report on classes: what the decisions cost, and how much work they make."""

import numpy as np

from oddsmith.arrays import Floats, Indices, how_many
from oddsmith.decision.plan import Costs, Plan, make_plan
from oddsmith.decision.realised import LEVEL, Known, realised_costs
from oddsmith.errors import counted
from oddsmith.report.page.canvas import BLUE, GREY, ORANGE, Canvas, thinned
from oddsmith.report.page.parts import Headline, Picture, Section
from oddsmith.report.page.scored import Scored
from oddsmith.report.page.workload import TITLE, unpriced_section, workload_curve
from oddsmith.report.wording import likely_saving, money, percent, rules_grid
from oddsmith.tabulate import Grid

_NO_OUTCOMES = "The file has no true outcomes, so these figures are what the model expects, and are not checked."


def money_section(scored: Scored, costs: Costs | None, budget: int | None, base_rate: float | None) -> Section:
    section = unpriced_section(scored) if costs is None else _priced(scored, costs, budget)
    if scored.known is None:
        return section._replace(notes=[*section.notes, _NO_OUTCOMES])
    priced = scored.known if costs is None else scored.known.with_costs(costs, len(scored.probabilities))
    return section._replace(paragraphs=[*section.paragraphs, *scored.known.notes(priced, scored.event, base_rate)])


def _priced(scored: Scored, costs: Costs, budget: int | None) -> Section:
    plan, n_rows = make_plan(scored.probabilities, costs, budget), len(scored.probabilities)
    acted, (idle, *_) = plan.action > 0, costs.actions
    verb, nothing = ("review", "reviewing nothing") if costs.is_review else ("act on", f"always choosing {idle}")
    paragraphs = ["Each row gets the action that is expected to cost least, from its chances and its costs."]
    if budget is not None:
        paragraphs.append(f"The budget allows {counted(budget, 'row')}. With none, there would be {plan.n_wanted:,}.")
    if (unknown := costs.unknown(n_rows)).any() and scored.known is None:
        paragraphs.append(
            f"A cost is missing in {counted(unknown.sum(), 'row')}, of which {how_many(acted & unknown):,} are among "
            f"those to {verb}, since nothing shows that it is safe not to. No amount here includes them."
        )
    counts = zip(costs.actions, np.bincount(plan.action, minlength=len(costs.actions)), strict=True)
    rows = [[action, f"{count:,}", percent(count / n_rows)] for action, count in counts]
    tables = [] if costs.is_review else [Grid([["Action", "Rows", "Share"], *rows], title="What to do")]
    known = scored.known and scored.known.with_costs(costs, n_rows)
    if known is None or not len(known.rows):
        workload = _workload(how_many(acted), n_rows, verb)
        expected = Headline(money(float(np.nansum(plan.expected_saving[acted]))), f"expected saving over {nothing}")
        charts = [_saving_curve(plan, costs, None, verb)] if np.isfinite(plan.expected_saving).any() else []
        return Section(TITLE, paragraphs, [expected, workload], charts + workload_curve(scored), tables)
    chances = None if scored.event is None else scored.probabilities[:, scored.event]
    ours, doing_nothing, *_ = rules = realised_costs(costs, plan, known, chances, budget)
    largest = max(abs(ours.cost.value), abs(doing_nothing.cost.value))
    outcome = "saved over" if ours.saving.value >= 0 else "lost, compared with"
    headlines = [
        Headline(money(abs(ours.saving.value), largest), f"{outcome} {nothing}"),
        Headline(
            money(ours.cost.value, largest), f"is the cost, in place of {money(doing_nothing.cost.value, largest)}"
        ),
        _workload(ours.acted_on, known.weight.sum(), verb),
    ]
    paragraphs.append(likely_saving(ours.saving, largest, len(known.rows)))
    if len(known.rows) < n_rows or known.is_reweighted:
        basis = f"The figures are for the {counted(len(known.rows), 'row')} with an outcome and a cost"
        own = f"Of all the file's {n_rows:,} rows, {acted.sum():,} are to {verb}."
        paragraphs.insert(0, f"{basis}{', reweighted' * known.is_reweighted}. {own}")
    table = rules_grid(rules, "Reviews" if costs.is_review else "Acted on", "What each rule really cost", brief=True)
    notes = [f"The intervals are {LEVEL:.0%} bootstrap intervals."]
    notes[0] += " The best single threshold was chosen with hindsight, which flatters it." * (chances is not None)
    charts = [_saving_curve(plan, costs, known, verb), *workload_curve(scored)]
    return Section(TITLE, paragraphs, headlines, charts, [table, *tables], notes)


def _workload(count: float, total: float, verb: str) -> Headline:
    return Headline(f"{count:,.0f}", f"rows to {verb}, which is {percent(count / total)} of {total:,.0f}")


def _saving_curve(plan: Plan, costs: Costs, known: Known | None, verb: str) -> Picture:
    rows = np.flatnonzero(np.isfinite(plan.expected_saving)) if known is None else known.rows
    weight, n_acted = np.ones(len(rows)) if known is None else known.weight, how_many(plan.action[rows])
    savings = {"expected": plan.expected_saving[rows]}
    if known is not None:
        incurred = costs.incurred(rows, known.classes)
        savings["real"] = incurred[:, 0] - incurred[np.arange(len(rows)), plan.best_other[rows]]
    # Far past the best point there is only loss, which would flatten the rest.
    shown = thinned(min(max(4 * how_many(savings["expected"] > 0), 20), len(rows)), n_acted)
    order = _greatest_first(savings["expected"], shown[-1])
    canvas = Canvas(f"rows to {verb}, the most promising first", "saving")
    counts = np.cumsum(np.append(0, weight[order]))
    for (label, saving), colour in zip(savings.items(), (GREY if known else BLUE, BLUE), strict=False):
        totals = np.cumsum(np.append(0, (saving * weight)[order]))
        canvas.line(counts[shown], totals[shown], colour, f"{label} saving")
    canvas.line(counts[n_acted], totals[n_acted], ORANGE, "these decisions", marker="o")
    canvas.ax.axhline(0, color=GREY, lw=0.6)
    return canvas.picture("How the saving grows with the work")


def _greatest_first(values: Floats, count: int) -> Indices:
    """The places of at least so many values, with equals in their own order."""
    places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")]
