"""The target's values in bins, each of which becomes one normal curve. Every row then shares the same curves."""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.conditional.curves import Curves
from oddsmith.conditional.marks import fences, spread_marks
from oddsmith.density.distinct import Distinct
from oddsmith.kernels.lanes import in_whole_lanes

_FEWEST, _MOST, _MOST_OUTLIERS = 24, 160, 64
_SEAMLESS = 0.65  # Curves that are this wide for their spacing add up with no ripple.
_N_GUARDS, _GUARD_ROWS, _WIDER, _RARER = 3, 0.2, 5.0, 1e4  # Each guard is so much wider and rarer than the last.


def _edges(column: Distinct, count: int, low: float, high: float) -> tuple[Floats, Indices]:
    """Bins whose widths go as the density to the power -1/2, and where each value would fall among them."""
    values = column.values
    at, ranks = spread_marks(column, max(min(int(len(values) ** 0.45), 64), 2) + 1)
    marks = np.clip(values[at], low, high)
    progress = np.append(0, np.cumsum(np.sqrt(np.diff(marks) / (high - low) * np.diff(ranks))))
    edges = np.interp(np.linspace(0, progress[-1], count + 1), progress, marks)
    return edges, np.clip(np.searchsorted(edges, values, "right") - 1, 0, count - 1)


def _first_values(values: Floats, found: Indices, low: float, high: float) -> Indices:
    """Where each bin begins. Values beyond the fences are kept from the others, and if they are few from each other."""
    side = (values > high).astype(int) - (values < low)
    alone = (side != 0) & (np.count_nonzero(side) <= _MOST_OUTLIERS)
    return np.flatnonzero((np.diff(found + side, prepend=-2) > 0) | alone)


class Bins(NamedTuple):
    """The last ones are guards: they hold no row, and are wide enough that no new value is all but impossible."""

    of_rows: Codes
    centres: Floats
    anchors: Floats
    least_widths: Floats
    stretch: Floats  # the log of how sparse the values are there
    weights: Floats  # for the prior, which does not spread an absurd value to every row
    spread: float
    is_lattice: bool  # Whether a curve may be as narrow as one whole number.
    n_filled: int

    @classmethod
    def of(cls, values: Floats, weight: Floats, least_width: float, is_lattice: bool) -> Self:
        if not len(values):
            values, weight = np.zeros(1), np.zeros(1) + 1e-300
        column, size = Distinct.of(values, weight), weight.sum()
        (low, high), distinct = fences(column), column.values
        count = in_whole_lanes(int(np.clip(4 * np.sqrt(size), _FEWEST, _MOST))) - _N_GUARDS
        found: Indices = np.zeros(1, np.int64)
        least_width = max(least_width, 1e-9 * (high - low))
        spread, spacing = least_width, np.full(1, least_width)
        if high > low:
            spread = max(column.quartile_scale(max(size, 2)), least_width)
            edges, found = _edges(column, count, low, high)
            spacing = np.maximum(np.diff(edges)[found], 1e-9 * spread)
        one_each = is_lattice and len(distinct) <= count
        firsts = np.arange(len(distinct)) if one_each else _first_values(distinct, found, low, high)
        totals = np.add.reduceat(column.weight, firsts)
        spacing = spacing[firsts]
        lengths = np.diff(firsts, append=len(distinct))
        begins, ends = distinct[firsts], distinct[firsts + lengths - 1]
        centres = begins + np.add.reduceat(column.weight * (distinct - begins.repeat(lengths)), firsts) / totals
        least = np.maximum(_SEAMLESS * np.maximum(ends - begins, 0 if is_lattice else spacing), least_width)
        first, middle, last = centres[np.searchsorted(np.cumsum(totals), size * np.array([0.01, 0.5, 0.99]))]
        guards = np.minimum(np.arange(in_whole_lanes(len(firsts) + _N_GUARDS) - len(firsts)), _N_GUARDS - 1)
        centres = np.append(centres, np.full(len(guards), middle))
        return cls(
            (np.searchsorted(begins, values, "right") - 1).astype(np.uint32),
            centres,
            np.clip(centres, first, last),
            np.append(least, np.maximum((high - low) / 2 * _WIDER**guards, least_width)),
            np.append(np.log(spacing) - totals @ np.log(spacing) / size, 0 * guards),
            np.append(totals * (ends >= low) * (begins <= high), _GUARD_ROWS * (high > low) * _RARER**-guards),
            spread,
            is_lattice,
            len(firsts),
        )

    def curves(self, log_width: float, power: float, log_reach: float) -> Curves:
        """Widths follow the bins' own to some power."""
        free = np.exp(log_width + power * self.stretch)
        free[self.n_filled :] = 0.0
        return Curves(self.centres, np.hypot(free, self.least_widths), self.anchors, float(np.exp(log_reach)))
