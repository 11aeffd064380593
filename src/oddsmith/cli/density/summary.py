"""What `density` prints."""

from pathlib import Path
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.cli import charts
from oddsmith.cli.console import Facts
from oddsmith.cli.density.answers import Answers
from oddsmith.cli.density.command import Method
from oddsmith.cli.density.estimates import Estimates, Group
from oddsmith.cli.density.values import spell
from oddsmith.data.column import LABEL_KINDS, Kind
from oddsmith.density.base import Density
from oddsmith.density.distinct import Distinct
from oddsmith.density.empirical import Empirical
from oddsmith.density.grids import grid_points
from oddsmith.density.histogram import Histogram
from oddsmith.density.kde import KDE
from oddsmith.density.view import View, view_of
from oddsmith.errors import counted

_LINES, _LINES_OF_A_GROUP, _LINES_OF_A_MAP = 8, 3, 14
_VALUES_SHOWN = 15
_SPIKE, _SPILL = 0.2, 0.002  # shares that are worth a note
_POINTS_A_CHARACTER = 5


def summary(estimates: Estimates, asked: Answers, written: list[Path]) -> Facts:
    """With no question asked, each group gets statistics and a chart too."""
    view = None
    if not asked and estimates.method is not Method.PMF:
        lows, highs, cuts = zip(*(view_of(model) for _, model in estimates.fitted), strict=True)
        view = View(np.min(lows, axis=0), np.max(highs, axis=0), any(cuts))
    blocks, replies = [], zip(*(values for _, values in asked), strict=True)
    for group in estimates.groups:
        facts = [] if estimates.by is None else [(estimates.by, str(group.label))]
        facts.append(("Rows", _rows(group, estimates.n_unweighted if estimates.by is None else 0)))
        if group.model is None:
            facts.append(("No estimate", group.problem))
        else:
            facts.append(("Method", _method(estimates, group.model)))
            facts += _components(estimates, group.model) if estimates.method is Method.MIXTURE else []
            facts += [("Note", hint) for hint in _hints(estimates, group)]
            if asked:
                facts += zip((question for question, _ in asked), next(replies), strict=True)
            else:
                facts += [*_statistics(estimates, group), *_chart(estimates, group.model, view)]
        blocks.append(facts)
    ending = [("Wrote", str(path)) for path in written]
    ending[:0] = [("Sample", estimates.sample)] * bool(estimates.sample)
    if estimates.by is not None and estimates.n_unweighted:
        ending.insert(0, ("Skipped", f"{counted(estimates.n_unweighted, 'row')} of zero weight"))
    return [fact for facts in filter(None, [*blocks, ending]) for fact in (*facts, ("", ""))][:-1]


def _rows(group: Group, n_unweighted: int) -> str:
    reasons = {"for a missing value": group.n_missing, "of zero weight": n_unweighted}
    n_used = 0 if group.rows is None else len(group.rows.points)
    parts = [f"{n_used if group.model is None else group.model.n_observed_:,} used"]
    parts += [f"{count:,} skipped {reason}" for reason, count in reasons.items() if count]
    if isinstance(group.model, Histogram) and group.model.outside_:
        parts.append(f"of those used, {group.model.outside_:,.10g} outside the bins and not counted")
    return ", ".join(parts)


def _components(estimates: Estimates, mixture: Any) -> Facts:
    columns, facts = estimates.columns, []
    for weight, mean, covariance in zip(mixture.weights_, mixture.means_, mixture.covariances_, strict=True):
        deviations = np.sqrt(covariance.diagonal())
        centre = " and ".join(spell(columns, at, mean[at], deviations[at] / 10) for at in range(columns.size))
        fact = f"mean {centre}, standard deviation {_lengths(estimates, deviations)}"
        fact += f", correlation {covariance[0, 1] / deviations.prod():.2f}" if columns.size > 1 else ""
        facts.append((f"  {100 * weight:.3g}%", fact))
    return facts


def _lengths(estimates: Estimates, lengths: Floats) -> str:
    units = [" days" * (column.kind is Kind.DATE) for column in estimates.columns.schema.columns]
    return " and ".join(f"{length:.4g}{unit}" for length, unit in zip(lengths, units, strict=True))


def _method(estimates: Estimates, model: Any) -> str:
    if estimates.method is Method.MIXTURE:
        ending = ", chosen by BIC" * (estimates.settings.components is None) + "; not converged" * (
            not model.converged_
        )
        return f"mixture of {counted(model.n_components_, 'Gaussian')}{ending}"
    if isinstance(model, KDE):
        return f"kde, {model.kernel} kernel, bandwidth {_lengths(estimates, model.bandwidth_)}"
    if isinstance(model, Histogram):
        sizes = [len(edges) - 1 for edges in model.edges_]
        return "histogram, " + "".join(f"{size:,} x " for size in sizes[:-1]) + counted(sizes[-1], "bin")
    return estimates.method.value


def _hints(estimates: Estimates, group: Group) -> list[str]:
    """Where smoothing misleads: at a value that many rows share, and below zero if no row can be there."""
    if estimates.columns.size > 1 or group.rows is None or group.model is None or isinstance(group.model, Empirical):
        return []
    hints, distinct = [], Distinct.of(group.rows.points[:, 0], group.rows.weight)
    commonest = int(distinct.weight.argmax())
    if (share := distinct.weight[commonest] / group.rows.total) > _SPIKE and group.rows.size >= 20:
        value = spell(estimates.columns, 0, distinct.values[commonest])
        hints.append(f"{share:.0%} of the rows are exactly {value}; near it, --method ecdf gives truer probabilities")
    if not isinstance(group.model, Histogram) and estimates.settings.lower is None and group.rows.low[0] >= 0:
        share, remedy = group.model.cdf(0.0), "--lower 0" if isinstance(group.model, KDE) else "--method kde --lower 0"
        if share >= _SPILL:
            hints.append(f"the estimate puts {share:.1%} below 0, which {remedy} prevents")
    return hints


def _statistics(estimates: Estimates, group: Group) -> Facts:
    assert group.rows is not None
    rows, facts = group.rows, []
    for position, column in enumerate(estimates.columns.schema.columns):
        if column.kind in LABEL_KINDS:
            continue
        distinct, deviation = Distinct.of(rows.points[:, position], rows.weight), rows.deviation(position)
        mean = rows.low[position] + np.average(distinct.values - rows.low[position], weights=distinct.weight)
        quartiles = distinct.interpolated([0, 0.25, 0.5, 0.75, 1], rows.size)
        scale = (quartiles[3] - quartiles[1] or deviation) / 10
        least, lower, median, upper, most, centre = (
            spell(estimates.columns, position, value, scale) for value in (*quartiles, mean)
        )
        unit = " days" * (column.kind is Kind.DATE)
        facts.append((column.name, f"mean {centre}, standard deviation {deviation:.4g}{unit}"))
        facts.append(("", f"from {least} to {most}, quartiles {lower}, {median}, {upper}"))
    return facts


def _chart(estimates: Estimates, model: Density, view: View | None) -> Facts:
    if view is None:
        assert isinstance(model, Empirical)
        return _listing(estimates, model)
    counts = (charts.WIDTH, _LINES_OF_A_MAP)[: estimates.columns.size]
    edges = [np.linspace(low, high, count + 1) for low, high, count in zip(view.low, view.high, counts, strict=True)]
    if isinstance(model, Empirical):
        heights = model.cdf(grid_points([ends[1:] for ends in edges])).reshape(counts)
    elif len(edges) == 1:
        heights = model.box_probability(edges[0][:-1], edges[0][1:])
    else:
        fine = [np.linspace(ends[0], ends[-1], 2 * _POINTS_A_CHARACTER * (len(ends) - 1) + 1)[1::2] for ends in edges]
        heights = model.pdf(grid_points(fine)).reshape(counts[0], _POINTS_A_CHARACTER, counts[1], -1).mean(axis=(1, 3))
    names = estimates.columns.schema.names

    def ticks(position: int) -> list[str]:
        low, high = view.low[position], view.high[position]
        return [spell(estimates.columns, position, value, high - low) for value in (low, (low + high) / 2, high)]

    if len(edges) == 1:
        lines = charts.columns(heights, _LINES if estimates.by is None else _LINES_OF_A_GROUP)
        sides = [""] * len(lines)
    else:
        lines, (bottom, _, top) = charts.shading(heights), ticks(1)
        sides = [f"{names[1]} {top}", *[""] * (len(lines) - 2), f"{names[1]} {bottom}"]
    facts = [*zip(sides, charts.encodable(lines), strict=True), ("", charts.ruler(ticks(0)))]
    caption = [names[0]] * (len(edges) > 1) + ["far outliers are not shown"] * view.is_cut
    return facts + ([("", "; ".join(caption).center(charts.WIDTH))] if caption else [])


def _listing(estimates: Estimates, model: Empirical) -> Facts:
    points = model._frequencies.listed()
    shares = model.probabilities_
    order = np.argsort(-shares, kind="stable")[:_VALUES_SHOWN]
    order = order if estimates.columns.schema.categorical or len(points) > _VALUES_SHOWN else np.sort(order)
    bars = charts.encodable([charts.bar(shares[row], shares.max()) for row in order])
    facts = [
        (
            "  " + ", ".join(spell(estimates.columns, at, value) for at, value in enumerate(points[row])),
            f"{shares[row]:<10.4g}{bar}",
        )
        for row, bar in zip(order, bars, strict=True)
    ]
    rest = [(f"  {len(points) - len(order):,} more", f"{1 - shares[order].sum():.4g}")] * (len(points) > len(order))
    return [(", ".join(estimates.columns.schema.names), "probability"), *facts, *rest]
