"""Bandwidths of a Gaussian kernel for one column, chosen from its values."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.optimize import brentq

from oddsmith.density.distinct import Distinct
from oddsmith.density.rows import Rows, deviation
from oddsmith.density.spectrum import Spectrum
from oddsmith.density.ties import Ties

_ROOT_PI, _ROOT_TWO_PI = math.sqrt(math.pi), math.sqrt(2 * math.pi)
_LEAST_IN_RESOLUTIONS = 0.5  # Any narrower, and rounded values show as a comb.
_NARROWEST = 1e-9  # of the widest pilot
_SEARCH_STEP = 2**0.25
_PROBES = (np.arange(499) + 0.5) / 499


class Selector:
    """For a column between the bounds `low` and `high`. `textbook` takes ties as they come."""

    def __init__(self, rows: Rows, position: int, low: float, high: float, textbook: bool = False) -> None:
        column, n_rows = Distinct.of(rows.points[:, position], rows.weight), max(rows.size, 2.0)
        ties = Ties.of(column, rows)
        column, size = (column, n_rows) if textbook else (ties.column, ties.size)
        self._column, self.least_width = column, _LEAST_IN_RESOLUTIONS * ties.resolution
        spread = deviation(column.values, column.weight, n_rows, rows.low[position], rows.high[position])
        scale = min(spread, column.quartile_scale(n_rows))
        self._size = max(size, 1.5)
        self._unit = 1.24 * scale * self._size ** (-1 / 9)
        self._scale = scale / self._unit
        self._spectrum = Spectrum(column, self._unit, low, high)
        self._least = max(self.least_width / self._unit, _NARROWEST)
        # Terrell's bound: no density of this variance is best served by a wider kernel.
        self._most = max(1.144 * min(spread / self._unit, 4 * self._scale) * self._size**-0.2, self._least)

    def sheather_jones(self) -> float:
        """The solve-the-equation rule of Sheather and Jones (1991), with the constants that R uses."""
        size, scale, pair_mean = self._size, self._scale, self._spectrum.pair_mean
        curvature = pair_mean(1.24 * scale * size ** (-1 / 7), 4)
        pilot = 1.357 * (curvature / max(pair_mean(1.23 * scale * size ** (-1 / 9), 6), 1e-300)) ** (1 / 7)

        @cache
        def excess(width: float) -> float:
            roughness = pair_mean(max(pilot * width ** (5 / 7), _NARROWEST), 4) * size / (size - 1)
            return width - (2 * _ROOT_PI * size * max(roughness, 1e-300)) ** -0.2

        width = self._most
        if excess(width) <= 0:
            return width * self._unit
        while width > self._least and excess(max(width / 2, self._least)) > 0:
            width /= 2
        if width <= self._least:
            return self._least * self._unit
        return brentq(excess, max(width / 2, self._least), width, xtol=1e-7 * width) * self._unit

    def cross_validated(self) -> float:
        return self._unit * descend(self._squared_error, self._most, self._least, 30 * self._noise(self._most))

    def automatic(self) -> float:
        """Sheather and Jones's width, narrowed as far as cross-validation finds detail that it would smooth away.

        The first is steady but misses fine structure; the second finds it but is noisy. So each halving of the
        width must pay for itself, at the square of the halvings times the noise.
        """
        gap = self._usual_gap()
        least = self._least if gap < 3 * self.least_width else min(max(self._least, gap / self._unit), self._most)
        start = max(self.sheather_jones() / self._unit, least)
        noise = self._noise(start)

        def penalised(width: float) -> float:
            return self._squared_error(width) + noise * math.log2(width / start) ** 2

        return self._unit * descend(penalised, start, least, 6 * noise)

    def _usual_gap(self) -> float:
        """Nine rows in ten have another value this near. Squared error alone would fit a peak and ruin a long tail."""
        values, before = self._column.values, self._column.before
        at = np.searchsorted(before, _PROBES * before[-1]) - 1
        last = len(values) - 1
        gaps = np.minimum(
            np.where(at > 0, values[at] - values[at - 1], np.inf),
            np.where(at < last, values[np.minimum(at + 1, last)] - values[at], np.inf),
        )
        return float(np.sort(gaps)[int(0.9 * len(gaps))])

    def _squared_error(self, width: float) -> float:
        pair_mean, own = self._spectrum.pair_mean, 1 / self._size
        return squared_error(pair_mean(math.sqrt(2) * width), pair_mean(width), 1 / (_ROOT_TWO_PI * width), own)

    def _noise(self, width: float) -> float:
        """About the standard error of a difference in `_squared_error`, between this width and half of it."""
        return math.sqrt(self._spectrum.pair_mean(math.sqrt(2) * width) / width) / self._size


def squared_error(squared_estimate: float, at_rows: float, at_own_row: float, own_share: float) -> float:
    """Least-squares cross-validation: an unbiased estimate of the integrated squared error, less a constant.

    It takes the integral of the estimate's square, its mean at the rows, and what a row adds at its own place.
    """
    return squared_estimate - 2 * (at_rows - own_share * at_own_row) / (1 - own_share)


def descend(score: Callable[[float], float], most: float, least: float, patience: float) -> float:
    """The width of least score, looking down from `most` until a score is `patience` above the best."""
    scores = [score(most)]
    while (width := most / _SEARCH_STEP ** len(scores)) >= least and scores[-1] <= min(scores) + patience:
        scores.append(score(width))
    best = float(at := scores.index(min(scores)))
    if 0 < at < len(scores) - 1:  # The lowest point of the parabola through the best and its neighbours.
        before, after = scores[at - 1] - scores[at], scores[at + 1] - scores[at]
        best += (before - after) / (2 * (before + after))
    return float(most / _SEARCH_STEP**best)
