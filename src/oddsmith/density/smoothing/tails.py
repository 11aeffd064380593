"""The cdf, survival function and quantiles of a kernel estimate in one column."""

from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.density.smoothing.smoother import Smoother

Probabilities = Callable[[Floats, Floats], Floats]  # of boxes, from their corners


def _beyond(probabilities: Probabilities, values: Floats, upper: Array | bool) -> Floats:
    ends = np.where(upper, values, -np.inf), np.where(upper, np.inf, values)
    shares, asked = np.zeros(len(values)), ends[0] < ends[1]
    shares[asked] = probabilities(ends[0][asked, None], ends[1][asked, None])
    return shares


def tail(smoother: Smoother, values: Floats, upper: bool) -> Floats:
    """Errors are relative to the smaller tail, and never make the answers run backwards."""
    order = np.argsort(-values if upper else values)
    values = values[order]
    from_above = values > smoother.centre[0]
    shares = _beyond(smoother.probabilities, values, from_above)
    misjudged = np.flatnonzero(shares > 0.9)  # The centre takes no account of weights.
    from_above[misjudged] = ~from_above[misjudged]
    shares[misjudged] = _beyond(smoother.probabilities, values[misjudged], from_above[misjudged])
    shares[order] = np.maximum.accumulate(np.where(from_above == upper, shares, 1 - shares))
    return shares


def invert(probabilities: Probabilities, shares: Floats, bracket: tuple[Floats, Floats], width: float) -> Floats:
    """Quantiles within a bracket, of a density whose finest detail has this width."""
    from scipy.optimize.elementwise import find_root

    def excess(points: Floats, shares: Floats) -> Floats:
        upper = shares > 0.5
        found = _beyond(probabilities, points, upper)
        gap = np.where(upper, 1 - shares - found, found - shares)
        return np.where(gap == 0, 1e-17 * shares, gap)  # On a level stretch, the search goes on to its start.

    return find_root(excess, bracket, args=(shares,), tolerances={"xatol": 1e-14 * width, "fatol": 0.0}).x


def quantiles(smoother: Smoother, shares: Floats) -> Floats:
    width, low, high = smoother.factor[0], smoother.rows.low[0], smoother.rows.high[0]
    (start, stop), (least, most) = smoother.shape.support(), smoother.bounds or (-np.inf, np.inf)
    if smoother.bounds is not None:  # A lopsided kernel's mirror image may reach further than it does.
        start, stop = min(start, -stop), max(stop, -start)
    values = np.clip(np.where(shares < 0.5, low + start * width, high + stop * width), least, most)
    inner = (shares > 0) & (shares < 1)
    if inner.any():
        reach = 1.01 * width * smoother.shape.reach(2 - np.log(np.minimum(shares, 1 - shares)[inner]))
        bracket = np.nextafter(low - reach, -np.inf), np.nextafter(high + reach, np.inf)
        bracket = np.maximum(bracket[0], least), np.minimum(bracket[1], most)
        values[inner] = invert(smoother.probabilities, shares[inner], bracket, width)
    return values
