"""What every plot needs. Matplotlib is imported only when one is drawn."""

from typing import TYPE_CHECKING

import numpy as np

from oddsmith.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis


def shortened(label: str, longest: int = 24) -> str:
    return label if len(label) <= longest else label[: longest - 1] + "…"


def class_colours(count: int) -> Floats:
    from matplotlib import colormaps, colors

    if count <= 10:
        return np.array([colors.to_rgb(f"C{k}") for k in range(count)])
    return colormaps["turbo"](np.arange(count) * 0.618 % 0.9 + 0.05)[:, :3]


def show_dates(axis: "Axis", most_ticks: int | None = None) -> None:
    """Matplotlib too counts days since 1970."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    axis.axis_date()
    if most_ticks is not None:
        axis.set_major_locator(AutoDateLocator(minticks=2, maxticks=most_ticks))  # type: ignore[no-untyped-call]
    axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))  # type: ignore[no-untyped-call]


def new_axis_unless(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
