"""Bandwidths of a Gaussian kernel for one column, chosen from its values."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from oddsmith.density.bins import Axis, Bins
from oddsmith.density.distinct import Distinct
from oddsmith.density.rows import Rows, deviation
from oddsmith.density.ties import Ties
from oddsmith.density.widths.spectrum import Spectrum

_ROOT_PI, _ROOT_TWO_PI = math.sqrt(math.pi), math.sqrt(2 * math.pi)
_LEAST_IN_RESOLUTIONS = 0.5  # Any narrower, and rounded values show as a comb.
_NARROWEST = 1e-9  # of the widest pilot
_SEARCH_STEP = 2**0.25
_ROWS_TO_COARSEN, _CELLS, _LEAST_IN_CELLS = 100_000, 1 << 15, 4
_TIES_IN_SAMPLE = 8  # It would have 128 if every row stood twice.
_SPIKE_NARROWING = 0.75
_COMPANY = 4  # Narrowing stops while nine rows in ten still have sqrt(N) / 4 rows within a width.
_PROBES = (np.arange(499) + 0.5) / 499


class Choice(NamedTuple):
    width: float
    least_width: float  # that the column's rounding allows
    scale: float  # a standard deviation that outliers do not sway


def select(rule: str, rows: Rows, position: int, low: float, high: float) -> Choice:
    """Choose by "auto", "sj" or "cv", for a column with these bounds."""
    method = {"auto": Selector.automatic, "sj": Selector.sheather_jones, "cv": Selector.cross_validated}[rule]
    if coarse := _coarsened(rows, position):
        selector = Selector(Ties(coarse[0], rows.size, 0.0), rows.size, low, high)
        if (width := method(selector)) > _LEAST_IN_CELLS * coarse[1]:
            return Choice(width, 0.0, selector.scale)
    column = Distinct.of(rows.points[:, position], rows.weight)
    ties = Ties.of(column, rows)
    kept, least = float(ties.column.weight.sum() / column.weight.sum()), _LEAST_IN_RESOLUTIONS * ties.resolution
    if rule == "sj":  # As in the textbook, a repeated row counts in full.
        selector = Selector(ties._replace(size=rows.size * kept), rows.size * kept, low, high)
        return Choice(selector.sheather_jones(), least, selector.scale)
    selector = Selector(ties, rows.size * kept, low, high)
    # The more of the weight is in spikes, the more probability a wide kernel would smear from them.
    return Choice(max(method(selector) * kept**_SPIKE_NARROWING, least), least, selector.scale)


def _coarsened(rows: Rows, position: int) -> tuple[Distinct, float] | None:
    """Many values with next to no ties, moved to the middles of tiny cells without a sort; and the cells' size."""
    values = rows.points[:, position]
    if len(values) < _ROWS_TO_COARSEN or (rows.weight is not None and rows.are_counts):
        return None
    chosen = np.sort(np.random.default_rng(0).integers(len(values), size=16 * math.isqrt(len(values))))
    sample = np.sort(values[chosen[np.diff(chosen, prepend=-1) > 0]])
    start, stop = sample[len(sample) // 200], sample[-1 - len(sample) // 200]
    cell = (stop - start) / _CELLS
    if np.count_nonzero(sample[1:] == sample[:-1]) > _TIES_IN_SAMPLE or cell < 1e-13 * max(-start, stop, 1e-280):
        return None
    axis, outside = Axis.evenly(start, stop, _CELLS), np.flatnonzero((values < start) | (values > stop))
    tally = Bins([axis]).count(values[:, None], rows.weight).tally
    weight = np.ones(len(outside)) if rows.weight is None else rows.weight[outside]
    middles = axis.edges[tally.cells[:, 0]] + cell / 2
    return Distinct.of(np.append(middles, values[outside]), np.append(tally.weight, weight)), cell


class Selector:
    def __init__(self, ties: Ties, n_rows: float, low: float, high: float) -> None:
        column, size, n_rows = ties.column, ties.size, max(n_rows, 2.0)
        self._column, self._resolution, (usual_gap, self._wide_gap) = column, ties.resolution, _gaps(column)
        spread = deviation(column.values, column.weight, n_rows, column.values[0], column.values[-1])
        self.scale = scale = min(spread, column.quartile_scale(n_rows))
        self._size = max(size, 1.5)
        self._unit = 1.24 * scale * self._size ** (-1 / 9)
        self._scale = scale / self._unit
        self._spectrum = Spectrum(column, self._unit, low, high)
        self._least = max(_LEAST_IN_RESOLUTIONS * max(ties.resolution, usual_gap) / self._unit, _NARROWEST)
        # Terrell's bound: no density of this variance is best served by a wider kernel.
        self._most = max(1.144 * min(spread / self._unit, 4 * self._scale) * n_rows**-0.2, self._least)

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
        from scipy.optimize import brentq

        return brentq(excess, max(width / 2, self._least), width, xtol=1e-7 * width) * self._unit

    def cross_validated(self) -> float:
        return self._unit * descend(self._squared_error, self._most, self._least, 30 * self._noise(self._most))

    def automatic(self) -> float:
        """Sheather and Jones's width, narrowed as far as cross-validation finds detail that it would smooth away.

        The first is steady but misses fine structure; the second finds it but is noisy. So each halving of the
        width must pay for itself, at the square of the halvings times the noise.
        """
        gap = self._wide_gap  # Squared error alone would fit a sharp peak, and make a comb of a long tail.
        least = (
            self._least
            if gap < math.sqrt(2) * self._resolution
            else min(max(self._least, gap / self._unit), self._most)
        )
        start = max(self.sheather_jones() / self._unit, least)
        noise = self._noise(start)

        def penalised(width: float) -> float:
            return self._squared_error(width) + noise * math.log2(width / start) ** 2

        least = max(least, _company_radius(self._column, 1 / (_COMPANY * math.sqrt(self._size))) / self._unit)
        return self._unit * descend(penalised, start, least, 6 * noise)

    def _squared_error(self, width: float) -> float:
        pair_mean, own = self._spectrum.pair_mean, 1 / self._size
        return squared_error(pair_mean(math.sqrt(2) * width), pair_mean(width), 1 / (_ROOT_TWO_PI * width), own)

    def _noise(self, width: float) -> float:
        """About the standard error of a difference in `_squared_error`, between this width and half of it."""
        return math.sqrt(self._spectrum.pair_mean(math.sqrt(2) * width) / width) / self._size


def _gaps(column: Distinct) -> tuple[float, float]:
    """How near another value is for half of the rows, and for nine in ten."""
    values, last = column.values, len(column.values) - 1
    at = np.searchsorted(column.before, _PROBES * column.before[-1]) - 1
    below = np.where(at > 0, values[at] - values[at - 1], np.inf)
    gaps = np.sort(np.minimum(below, np.where(at < last, values[np.minimum(at + 1, last)] - values[at], np.inf)))
    return float(gaps[len(gaps) // 2]), float(gaps[int(0.9 * len(gaps))])


def _company_radius(column: Distinct, share: float) -> float:
    """For nine rows in ten, this share of the weight is within the radius."""
    centres = np.clip(_PROBES, share / 2, 1 - share / 2) + np.array([[-share / 2], [share / 2]])
    start, stop = np.interp(centres * column.before[-1], column.before[1:] - column.weight / 2, column.values)
    return float(np.sort(stop - start)[int(0.9 * len(_PROBES))]) / 2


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
