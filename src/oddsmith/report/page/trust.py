"""How far a classifier's probabilities can be trusted: calibration, and precision and recall."""

import math

import numpy as np
from scipy.special import logit

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.decision.realised import Known
from oddsmith.report.page.canvas import BLUE, GREY, Canvas, show_log_odds, show_percentages
from oddsmith.report.page.parts import Picture, Section
from oddsmith.report.page.scored import Scored
from oddsmith.report.wording import FEW_ROWS, percent
from oddsmith.selection import metrics
from oddsmith.tabulate import Grid

_MOST_BINS, _ROWS_A_BIN = 10, 8  # of the rarer outcome
_Z, _SURE_Z = 1.96, 3.0
_RECALLS, _MOST_CLASSES = (0.25, 0.5, 0.75, 0.9, 0.99), 50
_EXTREME = 1e-6


def calibration_section(scored: Scored, known: Known) -> Section:
    chances, happened = metrics.claims(scored.probabilities.take(known.rows, axis=0), known.classes, scored.event)
    weight, rarer = known.weight, min(how_many(happened), how_many(~happened))
    # Bins hold equal shares of the outcomes' variance, or a rare event would fall into just one.
    variance = chances * (1 - chances) + 1e-12
    n_bins = int(np.clip(rarer // _ROWS_A_BIN, 2, _MOST_BINS))
    bins = np.unique(metrics.even_bins(chances, weight * variance, n_bins), return_inverse=True)[1]
    sizes, said, seen = (np.bincount(bins, weight * each) for each in (1, chances, happened))
    lower, upper = _share_intervals(bins, happened, weight, _Z)
    surely_lower, surely_upper = _share_intervals(bins, happened, weight, _SURE_Z)
    n_off = how_many((said / sizes < surely_lower) | (said / sizes > surely_upper))
    what = f"rows to have {scored.events}" if scored.event is not None else "of its likeliest classes to be right"
    verdict = "No group is further off than chance explains."
    if n_off:
        verdict = f"In {n_off} of the {len(sizes)} groups the gap is more than chance explains, so take care."
    elif len(chances) < FEW_ROWS:
        verdict = "There are too few rows to judge by."
    paragraphs = [
        "A probability can be trusted if, of the rows given 20%, about 20% turn out so. Here the rows are grouped by "
        "what the model said.",
        f"{'Among the reweighted rows, it' if known.is_reweighted else 'It'} expected {said.sum():,.0f} {what}, and "
        f"the outcome was {seen.sum():,.0f}. {verdict}",
    ]
    rows = [
        [percent(expected / size), percent(count / size), f"{percent(low)} to {percent(high)}", f"{size:,.0f}"]
        for size, expected, count, low, high in zip(sizes, said, seen, lower, upper, strict=True)
    ]
    table = Grid([["The model said", "What happened", "95% interval", "Rows"], *rows], text_columns=0)
    picture = _reliability(said / sizes, seen / sizes, lower, upper)
    return Section("Calibration: can the probabilities be trusted?", paragraphs, (), [picture], [table])


def _share_intervals(bins: Array, happened: Array, weight: Floats, z: float) -> Floats:
    """Wilson's, on the rows as they are. Rows of one outcome may stand for several, which shifts the odds."""
    count, events = np.bincount(bins), np.bincount(bins, happened)
    reach = z * np.sqrt(events * (count - events) / count + z**2 / 4)
    ends = np.clip((events + z**2 / 2 + np.outer([-1, 1], reach)) / (count + z**2), 0, 1).round(12)
    of_event, of_other = (weight[side].mean() if side.any() else 1.0 for side in (happened, ~happened))
    return ends * of_event / (ends * of_event + (1 - ends) * of_other)


def _reliability(said: Floats, seen: Floats, lower: Floats, upper: Floats) -> Picture:
    canvas, said = Canvas("what the model said", "what happened"), logit(np.clip(said, _EXTREME, 1 - _EXTREME))
    with np.errstate(divide="ignore"):
        seen, lower, upper = logit([seen, lower, upper])
    finite = np.concatenate([said, seen[np.isfinite(seen)]])
    low, high = finite.min() - 0.6, finite.max() + 0.6
    canvas.line([low, high], [low, high], GREY, "perfect", lw=0.8, ls="--")
    canvas.ax.vlines(said, np.maximum(lower, low), np.minimum(upper, high), color=BLUE, lw=1)
    canvas.line(
        said, np.clip(seen, low, high), label="a group, with its 95% interval", marker="o", ls="", clip_on=False
    )
    canvas.ax.set(xlim=(low, high), ylim=(low, high))
    for axis in (canvas.ax.xaxis, canvas.ax.yaxis):
        show_log_odds(axis, low, high)
    return canvas.picture("What was said, and what happened", "The nearer the dots are to the line, the better.")


def precision_section(scored: Scored, known: Known) -> Section:
    title = "Precision and recall"
    by_class = [_by_class(scored, known)] if len(scored.labels) > 2 else []
    if scored.event is None:
        meaning = (
            "Precision is the share of the rows given a class that really have it. Recall is the share of a class's "
            "rows that were given it."
        )
        return Section(title, [meaning], tables=by_class)
    ranking = scored.ranking
    if not ranking.has_both:
        return Section(
            title, [f"These need both rows that have {scored.events} and rows that do not."], tables=by_class
        )
    paragraphs = [
        "Flag every row whose chance is above some threshold. Precision is the share of the flagged rows that are "
        "events, and recall is the share of all events that are flagged. A lower threshold buys recall with precision.",
        f"Of one event and one other row, the model gives the event the higher chance {percent(ranking.auc)} of the "
        f"time (the AUC). Its average precision is {percent(ranking.average_precision)}, where guessing has "
        f"{percent(ranking.precision[-1])}.",
    ]
    recall, precision = ranking.recall, ranking.precision
    rows = [
        [
            percent(ranking.scores[at]),
            f"{ranking.events[at] + ranking.others[at]:,.0f}",
            *map(percent, (precision[at], recall[at])),
        ]
        for at in np.unique(np.searchsorted(recall, _RECALLS))
    ]
    canvas, shown = Canvas("recall", "precision"), np.unique(np.searchsorted(recall, np.linspace(1e-9, 1 - 1e-9, 400)))
    canvas.line(np.append(0, recall[shown]), precision[[shown[0], *shown]], label="the model", drawstyle="steps-pre")
    canvas.line([0, 1], [precision[-1]] * 2, GREY, "guessing", lw=0.8, ls="--")
    canvas.ax.set(xlim=(0, 1), ylim=(0, 1.03))
    show_percentages(canvas.ax.xaxis, canvas.ax.yaxis)
    table = Grid([["Threshold", "Rows flagged", "Precision", "Recall"], *rows], text_columns=0)
    return Section(title, paragraphs, (), [canvas.picture("Precision at each recall")], [table, *by_class])


def _by_class(scored: Scored, known: Known) -> Grid:
    chosen, count = scored.probabilities.argmax(axis=1)[known.rows], len(scored.labels)
    real, given = (np.bincount(each, known.weight, count) for each in (known.classes, chosen))
    right = np.bincount(chosen, known.weight * (chosen == known.classes), count)
    rows = [
        [scored.labels[k], f"{real[k]:,.0f}", *(percent(right[k] / n if n else math.nan) for n in (given[k], real[k]))]
        for k in np.sort(np.argsort(-real, kind="stable")[:_MOST_CLASSES])
    ]
    some = f", for the {_MOST_CLASSES} commonest" * (count > _MOST_CLASSES)
    return Grid([["Class", "Rows", "Precision", "Recall"], *rows], title=f"If each row gets its likeliest class{some}")
