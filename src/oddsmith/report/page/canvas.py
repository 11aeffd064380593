"""A small chart in the report's style, and axes that suit a column's values."""

import base64
import io
import math
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib import rc_context
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from oddsmith.arrays import Array, Floats
from oddsmith.data.column import Kind
from oddsmith.data.dates import spell_day
from oddsmith.data.seen import spread_rows
from oddsmith.report.page.parts import Picture

BLUE, ORANGE, GREY, PALE = "#1f6fb2", "#d9660f", "#7a8594", "#c5d9ec"
COLOURS = (BLUE, ORANGE, "#2b8a57", "#8b4fb0")
_SKEWED, _POINTS, _HOURS_SHOWN_DAYS = 8.0, 400, 4
_ROWS_DRAWN = 100_000
_LONG_LABELS = 11  # Past these log-odds, they are such as 99.999%.


class Canvas:
    """Its margins are fixed, since working them out would take longer than the drawing."""

    def __init__(self, across: str, up: str) -> None:
        self._figure, self.legend = Figure((4, 2.7)), list[tuple[str, str]]()
        self.ax = self._figure.add_axes((0.17, 0.17, 0.77, 0.8), xlabel=across, ylabel=up)
        self.ax.spines[["top", "right"]].set_visible(False)
        self.ax.spines[["left", "bottom"]].set_color(GREY)
        self.ax.tick_params(color=GREY, labelsize=9)
        self.ax.yaxis.set_label_coords(-0.165, 0.5)
        self.ax.xaxis.set_label_coords(0.5, -0.125)
        for axis in (self.ax.xaxis, self.ax.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda value, _: brief(value)))

    def line(self, across: Any, up: Any, colour: str = BLUE, label: str | None = None, **style: Any) -> None:
        self.ax.plot(across, up, color=colour, **style)
        if label is not None:
            self.legend.append((label, colour))

    def picture(self, title: str, caption: str = "") -> Picture:
        content = io.BytesIO()
        with rc_context({"svg.hashsalt": "oddsmith"}):  # With that and no date, equal reports are equal files.
            self._figure.savefig(content, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
        source = f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"
        return Picture(title, source, caption, self.legend)


def thinned(count: int, also: int = 0) -> Array:
    """Places along a curve, which are closest where it starts."""
    return np.unique(np.append(np.linspace(0, 1, _POINTS) ** 2 * count, also).astype(int))


def enough(values: Array) -> Array:
    """An even sample, past which more rows would not change a picture."""
    return values if len(values) <= _ROWS_DRAWN else values[spread_rows(len(values), _ROWS_DRAWN, None)]


def brief(value: float, digits: int = 4) -> str:
    for size, mark in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e3 * size:
            return f"{value / size:.{digits}g}{mark}"
    return f"{value:z.{digits}g}"


def show_percentages(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:z.6g}%"))


def show_log_odds(axis: Axis, low: float, high: float) -> None:
    """As percentages, on an axis from `low` to `high`."""
    rare = [10.0**-power for power in range(1, 7)]
    for chances in ([0.5, *rare], [0.5, 0.3, 0.03, 0.003, *rare], [0.5, 0.4, 0.3, 0.2, 0.05, 0.02, *rare]):
        places = np.unique(np.outer([1, -1], np.log(np.divide(chances, np.subtract(1, chances))))) + 0.0
        if len(places := places[(low <= places) & (places <= high)]) >= 3:
            break
    is_round, most = len(places) > 1, 6 if max(-low, high) < _LONG_LABELS else 4
    places = places[:: math.ceil(len(places) / most)] if is_round else np.linspace(low, high, 3)
    axis.set_ticks(places, [f"{100 / (1 + math.exp(-place)):.{6 if is_round else 2}g}%" for place in places])


class Scale(NamedTuple):
    """The usual range of a column, straight or, if it has a long tail, like a logarithm's."""

    low: float
    high: float
    unit: float  # below which it is straight, or 0 if it all is
    is_date: bool
    is_whole: bool

    @classmethod
    def of(cls, values: Floats, kind: Kind = Kind.NUMBER, tails: float = 0.005) -> Self:
        low, high = np.quantile(enough(values), [tails, 1 - tails], method="nearest").tolist()
        low, high = (low, high) if low < high else (float(values.min()), float(values.max()))
        typical = float(np.median(enough(values[values > 0]))) if low >= 0 and high > 0 else math.inf
        return cls(
            low,
            high,
            typical / 4 if high > _SKEWED * typical else 0.0,
            kind is Kind.DATE,
            bool((np.floor(values) == values).all()),
        )

    def place(self, values: Any) -> Floats:
        return np.arcsinh(np.divide(values, self.unit)) if self.unit else np.subtract(values, self.low)

    def spaced(self, count: int) -> Floats:
        places = np.linspace(self.place(self.low), self.place(self.high), count)
        return self.unit * np.sinh(places) if self.unit else places + self.low

    def show(self, axis: Axis) -> None:
        ticks: Any
        if self.is_date:
            ticks = self.spaced(9)[[1, 4, 7]]
            labels = list(map(spell_day, ticks))
            if self.high - self.low < _HOURS_SHOWN_DAYS and not self.is_whole:
                labels = [
                    f"{day[5:]} {tick % 1 * 24 // 1:02.0f}:{tick * 1440 % 60 // 1:02.0f}"
                    for day, tick in zip(labels, ticks, strict=True)
                ]
        elif self.unit:
            ticks = np.unique([float(f"{value:.1g}") for value in self.spaced(11)[[0, 3, 5, 7, 9]]])
            labels = list(map(brief, ticks))
        else:
            digits = 3 + int(math.log10(1 + abs(self.high) / (self.high - self.low or 1)))
            ticks = MaxNLocator(5 if digits < 5 else 3, steps=[1, 2, 5, 10], integer=self.is_whole).tick_values(
                self.low, self.high
            )
            ticks = ticks[(self.low <= ticks) & (ticks <= self.high)]
            labels = [brief(tick, max(digits, 4)) for tick in ticks]
        axis.set_ticks(self.place(ticks), labels)
