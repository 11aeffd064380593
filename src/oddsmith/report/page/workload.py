"""What reviewing the likeliest rows finds, whatever the costs."""

import numpy as np

from oddsmith.arrays import Floats, how_many
from oddsmith.report.page.canvas import GREY, Canvas, show_percentages, thinned
from oddsmith.report.page.parts import Headline, Picture, Section
from oddsmith.report.page.scored import Scored
from oddsmith.report.wording import percent
from oddsmith.tabulate import Grid

TITLE = "Money and workload"
_WORKLOADS = (0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_COST_RATIOS = (2, 5, 10, 20, 50, 100, 1_000)


def _found(scored: Scored) -> tuple[Floats, Floats, Floats]:
    """From the likeliest row down: each one's chance, and the running weight of rows and of events, or of mistakes."""
    ranking = scored.ranking
    return ranking.scores, np.append(0, ranking.events + ranking.others), np.append(0, ranking.events)


def _sought(scored: Scored) -> str:
    return "mistakes" if scored.event is None else "events"


def workload_curve(scored: Scored) -> list[Picture]:
    return _curve(scored, *_found(scored)[1:])


def _curve(scored: Scored, rows: Floats, events: Floats) -> list[Picture]:
    if not events[-1]:
        return []
    canvas, shown = Canvas("share of rows reviewed", f"share of {_sought(scored)} found"), thinned(len(rows) - 1)
    order = "the least sure first" if scored.event is None else "the likeliest first"
    canvas.line(rows[shown] / rows[-1], events[shown] / events[-1], label=order)
    canvas.line([0, 1], [0, 1], GREY, "at random", lw=0.8, ls="--")
    show_percentages(canvas.ax.xaxis, canvas.ax.yaxis)
    return [canvas.picture("How much a review finds")]


def unpriced_section(scored: Scored) -> Section:
    chances, rows, events = _found(scored)
    sought, total = _sought(scored), events[-1]
    what = f"have {scored.events} (the event)" if scored.event is not None else "get a likeliest class that is wrong"
    basis = (
        "rows are expected to" if scored.known is None else "reweighted rows" if scored.known.is_reweighted else "rows"
    )
    headlines = [Headline(f"{total:,.0f}", f"of {rows[-1]:,.0f} {basis} {what}, which is {percent(total / rows[-1])}")]
    paragraphs = [
        "No costs were given, so savings are in terms of one review's cost. For money, make the report with "
        "--miss-cost and --review-cost, or with --costs."
    ]
    if not total:
        return Section(TITLE, paragraphs, headlines)
    reviews = rows[-1] * np.array([share for share in _WORKLOADS if share * rows[-1] >= 1] or [1.0])
    finds = np.interp(reviews, rows, events)
    pick = min(int(np.searchsorted(reviews, total)), len(reviews) - 1)
    verb = "should be" if scored.known is None else "are"
    meaning = f"of them {verb} found by reviewing {percent(reviews[pick] / rows[-1])} of the rows"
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
    return Section(TITLE, paragraphs, headlines, _curve(scored, rows, events), tables)
