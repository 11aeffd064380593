"""Class densities: where each class's rows lie, by the model's chance and along the columns that matter."""

import numpy as np
from scipy.special import logit

from oddsmith.arrays import Array, Floats
from oddsmith.data.column import Column
from oddsmith.decision.realised import Known
from oddsmith.report.page.canvas import COLOURS, Canvas, Scale, enough, show_log_odds, show_percentages
from oddsmith.report.page.parts import Picture, Section
from oddsmith.report.page.scored import Scored
from oddsmith.selection.metrics import claims

_EXTREME = 1e-6

Groups = list[tuple[str, Array]]  # Each one's label, and enough of its rows, or of their values.


def densities_section(scored: Scored, known: Known, numbers: list[tuple[Column, Floats]]) -> Section:
    chances, happened = claims(scored.probabilities.take(known.rows, axis=0), known.classes, scored.event)
    counts = np.bincount(known.classes, minlength=len(scored.labels))
    commonest = np.argsort(-counts, kind="stable")[: len(COLOURS)]
    groups = by_class = [_group(scored.labels[k], known.classes == k) for k in commonest]
    if scored.event is None:
        groups, title = (
            [_group("right", happened), _group("wrong", ~happened)],
            "The chance given to the likeliest class",
        )
    else:
        other = scored.labels[1 - scored.event] if len(counts) == 2 else "any other"
        groups = by_class = [_group(other, ~happened), _group(scored.events, happened)]
        title = f"The chance given to {scored.events}"
    log_odds = logit(np.clip(chances, _EXTREME, 1 - _EXTREME))
    low, high = log_odds.min() - 0.01, log_odds.max() + 0.01
    groups = [(label, log_odds[rows]) for label, rows in groups]
    canvas = _histograms(groups, np.linspace(low, high, _n_bins(groups) + 1))
    show_log_odds(canvas.ax.xaxis, low, high)
    charts = [canvas.picture(title)]
    for column, values in numbers:
        charts += _along(column, values[known.rows], by_class)
    text = (
        "Each outline shows where one class's rows lie, as shares of that class, so a rare class is as visible as a "
        "common one. The less the outlines overlap, the better the classes can be told apart."
    )
    notes = [f"Only the {len(COLOURS)} commonest classes are drawn."] * (
        scored.event is None and len(counts) > len(COLOURS)
    )
    return Section("Class densities: how the classes differ", [text], (), charts, (), notes)


def _group(label: str, is_in_it: Array) -> tuple[str, Array]:
    return label, enough(np.flatnonzero(is_in_it))


def _n_bins(groups: Groups) -> int:
    return int(np.clip(2 * np.sqrt(min(len(rows) or np.inf for _, rows in groups)), 8, 30))


def _along(column: Column, values: Floats, groups: Groups) -> list[Picture]:
    present = np.isfinite(values)
    if not present.any() or not np.ptp(values[present]):
        return []
    groups = [(label, values[rows[present[rows]]]) for label, rows in groups]
    ranges = [Scale.of(own, column.kind) for _, own in groups if len(own)]
    scale = Scale.of(values[present], column.kind)
    scale = scale._replace(
        low=min(each.low for each in [scale, *ranges]), high=max(each.high for each in [scale, *ranges])
    )
    edges = scale.spaced(_n_bins(groups) + 1)
    if not scale.unit and scale.is_whole:  # Bins of uneven counts of whole numbers would be a comb.
        width = np.ceil(edges[1] - edges[0])
        edges = np.arange(scale.low - 0.5, scale.high + width, width)
    canvas = _histograms([(label, scale.place(own)) for label, own in groups], scale.place(edges))
    scale.show(canvas.ax.xaxis)
    return [canvas.picture(column.name)]


def _histograms(groups: Groups, edges: Floats) -> Canvas:
    """A row beyond the edges counts in the nearest bin."""
    canvas = Canvas("", "share of the class")
    for (label, places), colour in zip(groups, COLOURS, strict=False):
        if len(places):
            shares = np.bincount(np.searchsorted(edges[1:-1], places, "right"), minlength=len(edges) - 1) / len(places)
            outline = edges.repeat(2), np.pad(shares.repeat(2), 1)
            canvas.line(*outline, colour, label, lw=1.3)
            canvas.ax.fill(*outline, color=colour, alpha=0.3 / len(groups), lw=0)
    canvas.ax.set_ylim(bottom=0)
    show_percentages(canvas.ax.yaxis)
    return canvas
