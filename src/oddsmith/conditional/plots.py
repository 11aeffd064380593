"""Pictures of predicted distributions."""

from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.drawing import new_axis_unless, shortened, with_fonts
from oddsmith.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from oddsmith.conditional.distribution import Distribution

_MOST_CURVES, _MOST_IN_A_FAN, _N_POINTS, _MOST_STEMS = 10, 400, 400, 40


def plot_distribution(rows: Distribution, ax: Axes | None, style: dict[str, Any]) -> Axes:
    if not len(rows):
        raise InputError("there are no rows to draw")
    ax = new_axis_unless(ax)
    (_draw_curves if len(rows) <= _MOST_CURVES else _draw_fan)(rows, ax, style)
    return with_fonts(ax)


def _draw_curves(rows: Distribution, ax: Axes, style: dict[str, Any]) -> None:
    step, masses = rows.support.step, rows.point_masses
    for at, (low, high) in enumerate(rows.quantile([0.002, 0.995])):
        row, values = rows[at], np.linspace(low, high, _N_POINTS)
        values = np.unique(np.rint(values / step) * step) if step else values[~np.isin(values, masses)]
        marks: dict[str, Any] = {"marker": "o", "markersize": 4} if step and len(values) <= _MOST_STEMS else {}
        (line,) = ax.plot(values, row.pdf([values])[0], **dict[str, Any](label=f"row {at}") | marks | style)
        for value, chance in zip(masses, row.pmf([masses])[0], strict=True) if not step else ():
            if chance >= 0.005:  # A probability has no place on the density's axis, so it goes by the picture's height.
                where = ax.get_xaxis_transform()
                ax.plot([value] * 2, [0, chance], color=line.get_color(), marker="o", markevery=[1], transform=where)
                ax.annotate(f"{chance:.0%}", (value, chance), (6, 0), where, "offset points", color=line.get_color())
    ax.set_xlabel(shortened(rows.name, 60), parse_math=False)
    ax.set_ylabel("probability" if step else "density")
    ax.set_ylim(bottom=0)
    if len(rows) > 1:
        ax.legend(frameon=False)


def _draw_fan(rows: Distribution, ax: Axes, style: dict[str, Any]) -> None:
    chosen = np.unique(np.linspace(0, len(rows) - 1, _MOST_IN_A_FAN).astype(int))
    quantiles = rows[chosen].quantile([0.05, 0.25, 0.5, 0.75, 0.95])
    quantiles = quantiles[np.argsort(quantiles[:, 2], kind="stable")].T
    places = np.linspace(0, 100, len(chosen))
    (line,) = ax.plot(places, quantiles[2], **dict[str, Any](label="median") | style)
    for inset, label, alpha in ((1, "50% interval", 0.35), (0, "90% interval", 0.15)):
        ends = quantiles[inset], quantiles[-1 - inset]
        ax.fill_between(places, *ends, step="mid", color=line.get_color(), alpha=alpha, linewidth=0, label=label)
    ax.set_xlabel("rows in order of their median, %")
    ax.set_ylabel(shortened(rows.name, 60), parse_math=False)
    ax.legend(frameon=False)
