"""The columns' effects on any model: change one column in a sample of rows, and average how the answer moves.

A number's curve is its accumulated local effect, and a level's bar its partial dependence.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.data.column import Column, Kind
from oddsmith.data.encoded import Encoded
from oddsmith.data.levels import FIRST_LEVEL, MISSING, UNSEEN
from oddsmith.data.schema import Features
from oddsmith.report.page.canvas import GREY, Canvas, Scale, brief, enough
from oddsmith.report.page.parts import Bar, Bars, Picture, Section
from oddsmith.report.wording import percent

TITLE = "The columns' effects"
_SAMPLED_ROWS, _AVERAGED_ROWS, _POINTS = 500, 100, 25
_SORTED_ROWS, _STEPPING_ROWS = 50_000, 40
_MOST_COLUMNS, _MOST_LISTED, _MOST_DRAWN, _MOST_LEVELS = 500, 12, 8, 10
_MOST_NUMBERS = 5
_SLIGHT = 0.02  # of the strongest column's
_BLANK = "(blank)"


class Subject(NamedTuple):
    """`answer` gives a column for each of `outcomes`: log-odds or, if not `is_odds`, amounts."""

    answer: Callable[[Encoded], Floats]
    outcomes: list[str]
    is_odds: bool


class Influence:
    """`strongest` holds the columns that matter, in order."""

    def __init__(self, subject: Subject, table: Encoded, weight: Floats) -> None:
        self._subject, self._table, self._weight = subject, table, weight
        self._columns = table.schema.numeric + table.schema.categorical
        random = np.random.default_rng(0)
        rows = random.choice(len(weight), _SAMPLED_ROWS, p=weight / weight.sum())
        self._sample = [np.asarray(each) for each in _cells(table.at(rows).features)]
        self._sizes = np.zeros(len(self._columns))
        if 0 < len(self._columns) <= _MOST_COLUMNS:
            answers = self._answers(self._sample)
            for at, cells in enumerate(self._sample):
                moved = self._answers([*self._sample[:at], np.roll(cells, 1), *self._sample[at + 1 :]])
                self._sizes[at] = np.sqrt(np.mean((moved - answers) ** 2))
        self._order = [at for at in np.argsort(-self._sizes, kind="stable").tolist() if self._sizes[at] > 1e-9]
        self.strongest = [self._columns[at] for at in self._order if self._sizes[at] >= _SLIGHT * self._sizes.max()]

    def strongest_numbers(self) -> list[tuple[Column, Floats]]:
        """Those to draw along, with their values."""
        schema, features = self._table
        columns = [each for each in self.strongest if each.kind in (Kind.NUMBER, Kind.DATE)][:_MOST_NUMBERS]
        return [(each, np.asarray(features.columns[schema.numeric.index(each)], np.float64)) for each in columns]

    def _answers(self, cells: list[Array]) -> Floats:
        count = len(self._table.schema.numeric)
        return self._subject.answer(Encoded(self._table.schema, Features(len(cells[0]), cells[:count], cells[count:])))

    def section(self) -> Section:
        if len(self._columns) > _MOST_COLUMNS:
            return Section(TITLE, [f"They are not worked out for over {_MOST_COLUMNS} columns."])
        if not self.strongest:
            return Section(TITLE, ["No column changes the model's answer among these rows."])
        shares, listed = self._sizes / self._sizes.sum(), self._order[:_MOST_LISTED]
        bars = [Bar(self._columns[at].name, percent(shares[at]), 0, shares[at] / shares.max()) for at in listed]
        overview = Bars("Which matter most", bars, "How far the answer moves when a column's values are shuffled.")
        unit = "Twice the odds is ×2, and half is ×0.5." if self._subject.is_odds else "It is in the target's units."  # noqa: RUF001
        text = (
            "Each chart shows how the model's answer changes from its usual one when that column changes and the "
            f"others do not. {unit} The charts show what the model has learned, and not what causes what."
        )
        charts = [self._effect(at) for at in self._order[: min(len(self.strongest), _MOST_DRAWN)]]
        return Section(TITLE, [text], (), [overview, *filter(None, charts)])

    def _most_moved(self, changes: Floats) -> tuple[Floats, str]:
        """Those of the outcome that moves most, and words for it if there are several."""
        k, outcomes = int(np.ptp(changes, axis=0).argmax()), self._subject.outcomes
        return changes[:, k], f"For {outcomes[k]}. " if len(outcomes) > 1 else ""

    def _if_set_to(self, at: int, values: Array) -> Floats:
        sample = [cells[:_AVERAGED_ROWS] for cells in self._sample]
        cells = [np.tile(each, len(values) + 1) for each in sample]
        cells[at] = np.append(sample[at], values.repeat(_AVERAGED_ROWS))
        means = self._answers(cells).reshape(len(values) + 1, _AVERAGED_ROWS, -1).mean(axis=1)
        return means[1:] - means[0]

    def _accumulated(self, at: int, column: Floats, values: Floats) -> Floats:
        """Each step between two values is taken by the rows that lie nearest, so that no row becomes absurd."""
        random, known = np.random.default_rng(0), np.flatnonzero(column == column)
        known = random.permutation(enough(known))[:_SORTED_ROWS]
        known = known[np.argsort(column[known], kind="stable")]
        first, last = np.searchsorted(column[known], values[:-1]), np.searchsorted(column[known], values[1:], "right")
        spare = np.maximum(_STEPPING_ROWS - (last - first), 0) // 2
        first, last = np.maximum(first - spare, 0), np.minimum(last + spare, len(known))
        rows = known[np.linspace(first, last - 1, _STEPPING_ROWS, axis=1).round().astype(int)].ravel()
        cells = [np.tile(each, 2) for each in _cells(self._table.at(rows).features)]
        cells[at] = np.append(values[:-1], values[1:]).repeat(_STEPPING_ROWS)
        below, above = self._answers(cells).reshape(2, len(values) - 1, _STEPPING_ROWS, -1).mean(axis=2)
        heights = np.cumsum(np.pad(above - below, ((1, 0), (0, 0))), axis=0)
        usual = [np.average(np.interp(column[known], values, each), weights=self._weight[known]) for each in heights.T]
        return heights - usual

    def _spelt(self, change: float) -> str:
        if not self._subject.is_odds:
            return ("+" if change > 0 else "") + brief(float(f"{change:.3g}"))
        return f"\N{MULTIPLICATION SIGN}{brief(float(f'{np.exp(change):.2g}'))}"

    def _effect(self, at: int) -> Picture | Bars | None:
        column, cells = self._columns[at], np.asarray(_cells(self._table.features)[at])
        if column.kind is Kind.BOOLEAN:
            cells = np.where(cells != cells, MISSING, FIRST_LEVEL + (cells > 0.5))
            return self._levels(at, column._replace(levels=("false", "true")), cells)
        if column.kind is Kind.CATEGORY:
            return self._levels(at, column, cells)
        present = (cells := cells.astype(np.float64))[cells == cells]
        if not present.size or not np.ptp(present):
            return None
        scale = Scale.of(present, column.kind, tails=0.01)
        # Values that occur, since a model may treat those apart.
        occurring = np.unique(np.append(enough(present), [scale.low, scale.high]))
        values = np.unique(occurring[np.searchsorted((occurring[:-1] + occurring[1:]) / 2, scale.spaced(_POINTS))])
        has_gaps, along = len(present) < len(cells), self._accumulated(at, cells, values)
        changes, outcome = self._most_moved(np.vstack([along, self._if_set_to(at, np.array([np.nan] * has_gaps))]))
        canvas = Canvas("", "change in the odds" if self._subject.is_odds else "change in the median")
        canvas.ax.axhline(0, color=GREY, lw=0.6)
        canvas.line(scale.place(values), changes[: len(values)], marker="o" * (len(values) < 8))
        scale.show(canvas.ax.xaxis)
        if self._subject.is_odds:
            ticks = _odds_ticks(*canvas.ax.get_ylim())
            canvas.ax.set_yticks(ticks, list(map(self._spelt, ticks)))
        caption = outcome + f"If it is blank: {self._spelt(changes[-1])}." * has_gaps
        return canvas.picture(column.name, caption)

    def _levels(self, at: int, column: Column, codes: Array) -> Bars:
        counts = np.bincount(codes, self._weight)
        shown = np.argsort(-counts, kind="stable")[: min(how_many(counts), _MOST_LEVELS)]
        values = np.array([np.nan, np.nan, 0, 1])[shown] if column.kind is Kind.BOOLEAN else shown
        changes, outcome = self._most_moved(self._if_set_to(at, values))
        names = {UNSEEN: "(not seen in training)", MISSING: _BLANK} | dict(enumerate(column.levels, FIRST_LEVEL))
        low = min(changes.min(), 0)
        width = max(changes.max(), 0) - low or 1
        bars = [
            Bar(names[code], self._spelt(change), (min(change, 0) - low) / width, abs(change) / width)
            for change, code in sorted(zip(changes.tolist(), shown.tolist(), strict=True), reverse=True)
        ]
        some = f"The commonest {len(shown)} of {how_many(counts):,} values."
        return Bars(column.name, bars, outcome + some * (len(shown) < how_many(counts)))


def _cells(features: Features) -> list[Array]:
    return features.columns + features.codes


def _odds_ticks(low: float, high: float) -> Floats:
    """The logs of round factors."""
    for factors in ([1e2, 1e4, 1e6], [10, 1e2, 1e3], [2, 5, 10, 20], [1.4, 2, 3.3], [1.1, 1.25, 1.5], [1.02, 1.05]):
        ticks = np.unique(np.outer([-1, 1], np.log([1, *factors]))) + 0.0
        if len(ticks := ticks[(low <= ticks) & (ticks <= high)]) >= 3:
            break
    return ticks
