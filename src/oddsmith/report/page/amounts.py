"""The sections of a report on a number: cost, coverage and fan plots."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.data.column import Column
from oddsmith.decision.realised import realised_amounts
from oddsmith.report.page.canvas import BLUE, GREY, ORANGE, PALE, Canvas, Scale, show_percentages
from oddsmith.report.page.parts import Headline, Picture, Section
from oddsmith.report.wording import FEW_ROWS, likely_saving, money, percent, rules_grid
from oddsmith.selection.metrics import even_bins
from oddsmith.tabulate import Grid

LEVELS = np.array([0.2, 0.5, 0.8, 0.9, 0.95, 0.99])
SHARES = np.concatenate([(1 - LEVELS[::-1]) / 2, [0.5], (1 + LEVELS) / 2]).round(12)
_HALF, _MOST = 1, 3  # Where 50% and 90% are among the levels.
_MOST_DOTS, _BINS, _ROWS_A_BIN = 400, 24, 10
_BY_CHANCE, _SLIGHT = 3.0, 0.02


class Forecasts(NamedTuple):
    name: str
    quantiles: Floats  # (rows, SHARES)
    outcomes: Floats | None  # NaN where not known
    is_stepped: bool

    @property
    def median(self) -> Floats:
        return self.quantiles[:, len(LEVELS)]

    def interval(self, at: int) -> Floats:
        return self.quantiles[:, [len(LEVELS) - 1 - at, len(LEVELS) + 1 + at]].T

    def checked(self) -> tuple[Forecasts, Floats]:
        """The rows that have an outcome, and those outcomes."""
        assert self.outcomes is not None
        known = np.isfinite(self.outcomes)
        return self._replace(quantiles=self.quantiles[known]), self.outcomes[known]


class Amounts(NamedTuple):
    action: Floats
    expected_cost: Floats
    over_cost: Floats
    under_cost: Floats


def cost_section(forecasts: Forecasts, amounts: Amounts | None) -> Section:
    width = float(np.median(np.diff(forecasts.interval(_MOST), axis=0)))
    headlines, tables = [Headline(money(width), "is the usual width of a 90% interval")], []
    paragraphs = ["No costs were given. For money, make the report with --over-cost and --under-cost."]
    if forecasts.outcomes is not None:
        rows, outcomes = forecasts.checked()
        ours, plain = (float(np.abs(outcomes - guess).mean()) for guess in (rows.median, np.median(outcomes)))
        meaning = f"is the median's mean error, where one guess for all rows has {money(plain)}"
        headlines.insert(0, Headline(money(ours), meaning))
    if amounts is not None:
        paragraphs = [
            "Each row gets the amount that is expected to cost least, from the costs of being over and under."
        ]
        action, expected, *costs = amounts
        outcomes = np.full(len(action), np.nan) if forecasts.outcomes is None else forecasts.outcomes
        if rules := realised_amounts(action, outcomes, *costs):
            saving, largest = rules[0].saving, rules[1].cost.value
            outcome = "saved over" if saving.value >= 0 else "lost, compared with"
            headlines[:0] = [
                Headline(money(abs(saving.value), largest), f"{outcome} the best single amount for all rows"),
                Headline(
                    money(rules[0].cost.value, largest),
                    f"is the cost, where {money(np.nansum(expected), largest)} was expected",
                ),
            ]
            paragraphs.append(likely_saving(saving, largest, how_many(np.isfinite(action + outcomes))))
            tables.append(rules_grid(rules, None, "What each rule really cost", brief=True))
        else:
            headlines.insert(0, Headline(money(float(np.nansum(expected))), "is the expected cost"))
        if unpriced := how_many(np.isnan(action)):
            paragraphs.append(f"The costs leave out {unpriced:,} of the rows, for which a cost is missing.")
    return Section("Money and accuracy", paragraphs, headlines, (), tables)


def coverage_section(forecasts: Forecasts) -> Section:
    rows, outcomes = forecasts.checked()
    table = [["Interval", "Covered", "Fell below", "Fell above", "Usual width"]]
    covered = []
    is_narrow = False
    is_wide = False
    widest = float(np.median(np.diff(rows.interval(len(LEVELS) - 1), axis=0)))
    for at, level in enumerate(LEVELS):
        lower, upper = rows.interval(at)
        below, above = np.mean(outcomes < lower), np.mean(outcomes > upper)
        covered.append(1 - below - above)
        slack = max(_BY_CHANCE * np.sqrt(level * (1 - level) / len(outcomes)), _SLIGHT)
        is_narrow |= covered[-1] < level - slack
        # An outcome on an end is covered, so ties there give more than the level with no fault in the model.
        is_wide |= np.mean((lower < outcomes) & (outcomes < upper)) > level + slack
        table.append(
            [*map(percent, (level, covered[-1], below, above)), money(float(np.median(upper - lower)), widest)]
        )
    verdict = "Some are too narrow, so allow more room." if is_narrow else "Some are wider than they need be."
    verdict = verdict if is_narrow or is_wide else "They hold what they promise."
    verdict = verdict if len(outcomes) >= FEW_ROWS else "There are too few rows to judge by."
    text = (
        f"A 90% interval should hold the outcome 9 times in 10. Here it does in {percent(covered[_MOST])} of the "
        f"rows. {verdict}"
    )
    canvas = Canvas("what an interval promises", "what it covered")
    canvas.line([0, 1], [0, 1], GREY, "perfect", lw=0.8, ls="--")
    canvas.line(LEVELS, covered, label="the model", marker="o")
    show_percentages(canvas.ax.xaxis, canvas.ax.yaxis)
    notes = ["The target moves in steps, and an interval includes its ends, so it may cover more."] * rows.is_stepped
    charts = [canvas.picture("What was promised, and what was covered")]
    return Section("Coverage: can the intervals be trusted?", [text], (), charts, [Grid(table, 0)], notes)


def fan_section(forecasts: Forecasts, numbers: list[tuple[Column, Floats]]) -> Section:
    ranks = np.argsort(np.argsort(forecasts.median, kind="stable")) / max(len(forecasts.median) - 1, 1)
    canvas = _fan(forecasts, ranks, np.ones(len(ranks), bool), "rows, from the lowest median to the highest")
    show_percentages(canvas.ax.xaxis)
    charts: list[Picture] = [canvas.picture(f"{forecasts.name}, in all the rows")]
    for column, values in numbers:
        if np.isfinite(values).any():
            scale = Scale.of(values[np.isfinite(values)], column.kind)
            canvas = _fan(forecasts, scale.place(values), (scale.low <= values) & (values <= scale.high), "")
            scale.show(canvas.ax.xaxis)
            charts.append(canvas.picture(f"{forecasts.name}, by {column.name}"))
    text = "The bands are where the model expects the rows at each place to fall. The dots are outcomes of those rows."
    return Section(
        "Fan plots", [text if forecasts.outcomes is not None else text.partition(" The dots")[0]], (), charts
    )


def _fan(forecasts: Forecasts, places: Floats, shown: Array, across: str) -> Canvas:
    rows, canvas = np.flatnonzero(shown), Canvas(across, "")
    bins = even_bins(places[rows], np.ones(len(rows)), int(np.clip(len(rows) // _ROWS_A_BIN, min(len(rows), 4), _BINS)))
    members = [rows[bins == each] for each in np.unique(bins)]
    middles = [np.median(places[some]) for some in members]
    usual = forecasts._replace(quantiles=np.array([_pooled(forecasts.quantiles[some]) for some in members]))
    for at, colour in ((_MOST, PALE), (_HALF, "#8db6dc")):
        canvas.ax.fill_between(middles, *usual.interval(at), color=colour)
        canvas.legend.append((f"{percent(LEVELS[at])} interval", colour))
    canvas.line(middles, usual.median, BLUE, "median")
    if forecasts.outcomes is not None:
        dots = np.random.default_rng(0).permutation(rows[np.isfinite(forecasts.outcomes[rows])])[:_MOST_DOTS]
        low, high = usual.interval(_MOST)[0].min(), usual.interval(_MOST)[1].max()
        near = np.clip(
            forecasts.outcomes[dots], *((1.5 * low - high / 2, 1.5 * high - low / 2) if low < high else (None, None))
        )
        canvas.line(places[dots], near, ORANGE, "outcome", marker=".", ls="", ms=3, alpha=0.6)
    return canvas


def _pooled(quantiles: Floats) -> Floats:
    """The quantiles of the rows' distributions taken together, each as straight between the quantiles known."""
    drawn = (np.arange(100) + 0.5) / 100
    return np.quantile([np.interp(drawn, SHARES, row) for row in quantiles[:: 1 + len(quantiles) // 100]], SHARES)
