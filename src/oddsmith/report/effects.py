"""Each column's effect on a logistic model's score, as a panel for each column."""

import math
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from oddsmith.arrays import Floats
from oddsmith.data.column import Kind
from oddsmith.discriminative.classifier import ScoreClassifier
from oddsmith.discriminative.inference.effects import Effect
from oddsmith.drawing import class_colours, shortened, show_dates, with_fonts
from oddsmith.errors import InputError
from oddsmith.tabulate import printable

_MOST_PANELS, _MOST_LEVELS, _MOST_BANDS, _MOST_IN_A_LEGEND = 60, 12, 4, 30
_PANEL_INCHES = 3.3, 2.6
_DRAWN_MASSES = 1.0  # The furthest from the curve's middle, in its lengths.


def plot_effects(
    model: ScoreClassifier, columns: Sequence[str] | None = None, level: float = 0.95, figure: Figure | None = None
) -> Figure:
    """How the log-odds change along each column while the others stay typical, with an interval where there is one."""
    if not isinstance(model, ScoreClassifier):
        raise InputError(
            f"effects are those of a LogisticRegression or an AutoClassifier, not a {type(model).__name__}"
        )
    effects = model.effects(columns, level)[: _MOST_PANELS if columns is None else None]
    if not effects:
        raise InputError("the model uses no column, so there is no effect to plot")
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    across = min(len(effects), max(3, math.ceil(math.sqrt(len(effects)))), 6)
    down, classes = -(-len(effects) // across), model.classes_.tolist()
    figure.set_layout_engine("constrained")
    figure.set_size_inches(max(across, 2) * _PANEL_INCHES[0] + (len(classes) > 2), down * _PANEL_INCHES[1] + 0.6)
    colours = class_colours(effects[0].log_odds.shape[1])
    panels = figure.subplots(down, across, squeeze=False, sharey=True).ravel()
    for ax, effect in zip(panels, effects, strict=False):
        ax.axhline(0, color="0.8", lw=0.8, zorder=0)
        ax.set_title(shortened(printable(effect.column.name)), size="medium", parse_math=False)
        (_levels if effect.is_categorical else _curve)(ax, effect, colours)
    for ax in panels[len(effects) :]:
        ax.remove()
    low, high = (bound([bound(effect.log_odds) for effect in effects]) for bound in (np.min, np.max))
    panels[0].set_ylim(low - 0.25 * (high - low) - 0.1, high + 0.25 * (high - low) + 0.1)  # Bands may run off.
    event = " = ".join(shortened(printable(part)) for part in (model.target_name_, str(model.event_)) if part)
    outcome = event if len(classes) == 2 else "each class, against the mean of all,"
    bands = f", with {100 * level:.10g}% intervals" * (effects[0].lower is not None and len(colours) <= _MOST_BANDS)
    figure.suptitle(f"Change in the log-odds of {outcome} from a typical row{bands}", size="medium", parse_math=False)
    if 2 < len(classes) <= _MOST_IN_A_LEGEND:
        labels = [" " + shortened(printable(str(label))) for label in classes]
        legend = figure.legend(
            [Line2D([], [], color=colour) for colour in colours],
            labels,
            loc="outside right center",
            frameon=False,
            fontsize="small",
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return with_fonts(figure)


def _curve(ax: Axes, effect: Effect, colours: Floats) -> None:
    known, values = slice(effect.n_along), effect.values[: effect.n_along]
    # A sentinel would squeeze the curve into a corner, so it is only named.
    masses = np.abs(effect.values - values.mean()) <= _DRAWN_MASSES * np.ptp(values)
    masses[known] = False
    for k, colour in enumerate(colours):
        ax.plot(values, effect.log_odds[known, k], color=colour, lw=1.6 if len(colours) <= _MOST_BANDS else 0.8)
        if effect.lower is not None and effect.upper is not None and len(colours) <= _MOST_BANDS:
            ax.fill_between(values, effect.lower[known, k], effect.upper[known, k], color=colour, alpha=0.2, lw=0)
            ax.vlines(effect.values[masses], effect.lower[masses, k], effect.upper[masses, k], color=colour, lw=1)
        ax.scatter(effect.values[masses], effect.log_odds[masses, k], color=colour, s=16)
    if len(colours) == 1:
        ax.set_xlabel(fill(effect.apart(0), 40), size="small")
    ax.tick_params(axis="x", labelsize="small")
    if effect.column.kind is Kind.DATE:
        show_dates(ax.xaxis, most_ticks=6)
    elif effect.is_skewed:
        ax.set_xscale("asinh", linear_width=(unit := (values[1] - values[0]) * 15))
        ticks = {
            float(f"{unit * np.sinh(place):.1g}")
            for place in np.linspace(np.arcsinh(values[0] / unit), np.arcsinh(values[-1] / unit), 6)
        }
        ax.set_xticks(sorted(tick for tick in ticks if values[0] <= tick <= values[-1]))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        ax.minorticks_off()
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5))


def _levels(ax: Axes, effect: Effect, colours: Floats) -> None:
    shown: Any = np.arange(len(effect.values))
    if effect.shares is not None:
        shown = np.argsort(-effect.shares, kind="stable")[:_MOST_LEVELS]
        shown = shown[np.argsort(effect.log_odds[shown, -1], kind="stable")]
    for k, colour in enumerate(colours):
        places = np.arange(len(shown)) + 0.6 * (k + 0.5) / len(colours) - 0.3
        ax.plot(places, effect.log_odds[shown, k], "o", color=colour, ms=4 if len(colours) <= _MOST_BANDS else 2)
        if effect.lower is not None and effect.upper is not None and len(colours) <= _MOST_BANDS:
            ax.vlines(places, effect.lower[shown, k], effect.upper[shown, k], color=colour, lw=1)
    labels = [shortened(printable(effect.label(at)), 16) for at in shown]
    slant: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if len(labels) * max(map(len, labels)) > 30 else {}
    )
    ax.set_xticks(range(len(shown)), labels, size="small", parse_math=False, **slant)
    ax.set_xlim(-0.6, len(shown) - 0.4)
    if len(shown) < len(effect.values):
        ax.set_xlabel(f"the commonest {len(shown)} of {len(effect.values):,} levels", size="small")
