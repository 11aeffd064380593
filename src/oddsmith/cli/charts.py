"""Small charts made of characters."""

import sys
from collections.abc import Sequence

import numpy as np

from oddsmith.arrays import Floats

WIDTH = 60
_RISING, _SHADES, _BAR = " ▁▂▃▄▅▆▇█", " ·░▒▓█", "█"
_PLAIN = str.maketrans("▁▂▃▄▅▆▇█·░▒▓", "___==###.:+*")


def encodable(chart: list[str]) -> list[str]:
    """In ASCII, unless stdout takes Unicode."""
    return (
        chart if (sys.stdout.encoding or "").lower().startswith("utf") else [line.translate(_PLAIN) for line in chart]
    )


def columns(heights: Floats, n_lines: int) -> list[str]:
    """One column of blocks for each height. The tallest fills all the lines."""
    steps = len(_RISING) - 1
    levels = np.ceil(heights / (heights.max() or 1) * n_lines * steps - 0.05).astype(int)
    return ["".join(_RISING[step] for step in np.clip(levels - line * steps, 0, steps)) for line in range(n_lines)][
        ::-1
    ]


def shading(heights: Floats) -> list[str]:
    """`heights[i, j]` is at i across and j up."""
    levels = np.ceil(np.sqrt(heights / (heights.max() or 1)) * (len(_SHADES) - 1) - 0.3).astype(int)
    return ["".join(_SHADES[max(level, 0)] for level in line) for line in levels.T[::-1]]


def bar(share: float, largest: float) -> str:
    return _BAR * round(share / largest * WIDTH / 2)


def ruler(labels: Sequence[str]) -> str:
    """Labels for the left end, the middle and the right end."""
    left, middle, right = labels
    before = max((WIDTH - len(middle)) // 2 - len(left), 1)
    return f"{left}{' ' * before}{middle} ".ljust(WIDTH - len(right)) + right
