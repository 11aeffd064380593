"""What every plot needs. Matplotlib is imported only when one is drawn."""

from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from oddsmith.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis


def with_fonts[Drawn: "Artist"](drawn: Drawn) -> Drawn:
    """Where the usual font lacks a script, such as Chinese, its text also gets an installed font that has it."""
    from matplotlib import font_manager, text

    for label in drawn.findobj(text.Text):
        if not label.get_text().isascii():
            usual = font_manager.get_font(font_manager.findfont(label.get_fontproperties()))
            lacking = [mark for mark in label.get_text() if not usual.get_char_index(ord(mark))]
            label.set_fontfamily([*label.get_fontfamily(), *filter(None, dict.fromkeys(map(_family_with, lacking)))])
    return drawn


def _family_with(mark: str) -> str | None:
    return next((family for family, marks in _installed_fonts() if ord(mark) in marks), None)


@cache
def _installed_fonts() -> list[tuple[str, set[int]]]:
    """Matplotlib's own list is made once, and misses a font that was installed since."""
    from matplotlib import font_manager, ft2font

    fonts: dict[str, set[int]] = {}
    for path in sorted(font_manager.findSystemFonts(), key=lambda path: ("regular" not in path.lower(), path)):
        with suppress(OSError, RuntimeError, NotImplementedError):
            font = ft2font.FT2Font(path)
            if font.scalable and font.family_name not in fonts and "last" not in font.family_name.lower():
                font_manager.fontManager.addfont(path)
                fonts[font.family_name] = set(font.get_charmap())
    return sorted(fonts.items(), key=lambda pair: "sans" not in pair[0].lower())


def shortened(label: str, longest: int = 24) -> str:
    return label if len(label) <= longest else label[: longest - 1] + "…"


def class_colours(count: int) -> Floats:
    from matplotlib import colormaps, colors

    if count <= 10:
        return np.array([colors.to_rgb(f"C{k}") for k in range(count)])
    return colormaps["turbo"](np.arange(count) * 0.618 % 0.9 + 0.05)[:, :3]


def show_dates(axis: Axis, most_ticks: int | None = None) -> None:
    """Matplotlib too counts days since 1970."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    axis.axis_date()
    if most_ticks is not None:
        axis.set_major_locator(AutoDateLocator(minticks=2, maxticks=most_ticks))  # type: ignore[no-untyped-call]
    axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))  # type: ignore[no-untyped-call]


def new_axis_unless(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
