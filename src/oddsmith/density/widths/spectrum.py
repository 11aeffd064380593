"""Sums over all pairs of one column's values, of a Gaussian or its derivatives, from a cosine transform.

They serve to choose bandwidths, so a few digits are enough. The transform mirrors the values at both ends, which is
just what a bound asks for; where there is none, the end is put out of reach.
"""

import math

import numpy as np
from scipy import fft

from oddsmith.arrays import Floats
from oddsmith.density.distinct import Distinct

_WIDEST_IN_STEPS = 320
_WIDTHS_A_LEVEL = 32  # Narrower Gaussians get a finer binning of their own.
_REACH = 7.0
_MOST_STEPS = 1 << 16


class Spectrum:
    """Lengths are in units of `widest`, the widest Gaussian that is likely to be asked for."""

    def __init__(self, column: Distinct, widest: float, low: float, high: float) -> None:
        with np.errstate(over="ignore"):
            self._gaps = np.diff(column.values, prepend=low, append=high) / widest
        self._shares = column.weight / column.before[-1]
        self._levels: dict[int, tuple[Floats, Floats]] = {}

    def pair_mean(self, width: float, order: int = 0) -> float:
        """The mean over all pairs of a normal density's even derivative, signed so as to be positive."""
        return self._at_level(math.floor(-math.log(width) / math.log(_WIDTHS_A_LEVEL)), width, order)

    def _at_level(self, level: int, width: float, order: int) -> float:
        if level not in self._levels:
            widest = float(_WIDTHS_A_LEVEL) ** -level
            self._levels[level] = self._transform(widest)
            if level > 0:  # Values that were folded onto others add a constant, which the coarser level reveals.
                self._levels[level][1][0] += self._at_level(level - 1, widest, 0) - self._at_level(level, widest, 0)
        squares, power = self._levels[level]
        count = int(9 / (width * math.sqrt(squares[1]))) + 2
        squares, power = squares[:count], power[:count]
        return float(np.exp(squares * (-width * width / 2)).dot(power * squares ** (order // 2) if order else power))

    def _transform(self, widest: float) -> tuple[Floats, Floats]:
        """Squared frequencies, and the power at each."""
        # Closing a gap that no Gaussian spans changes no sum, and keeps outliers from stretching the bins.
        positions = np.cumsum(np.minimum(self._gaps, _REACH * widest))
        length, step = float(positions[-1]), widest / _WIDEST_IN_STEPS
        n_steps = fft.next_fast_len(math.ceil(min(length / step, _MOST_STEPS)) + 1, real=True)
        if length > n_steps * step:  # What does not fit folds back over the rest.
            length = n_steps * step
            positions = np.abs((positions + length) % (2 * length) - length)
        positions = positions[:-1] * (n_steps / length)
        whole = positions.astype(np.intp)
        to_next = np.bincount(whole, (positions - whole) * self._shares, n_steps + 2)
        binned = np.bincount(whole, self._shares, n_steps + 2) - to_next
        binned[1:] += to_next[:-1]
        turns = np.arange(n_steps // 3 + 2) / (2 * n_steps)
        cosines = fft.rfft(binned[: n_steps + 1], 2 * n_steps).real[: len(turns)] / np.sinc(turns) ** 2
        power = cosines**2 * (2 / length)
        power[0] /= 2
        return (turns * (2 * math.pi * n_steps / length)) ** 2, power
