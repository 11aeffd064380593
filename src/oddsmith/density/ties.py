"""What a column's ties mean for a rule that chooses how much to smooth.

Ties pull any such rule towards zero. Those that rounding explains are real rows, and only put a floor under the
width. A repeated row says nothing new, and nor does a spike such as a mass of zeros.
"""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.distinct import Distinct
from oddsmith.density.rows import Rows

_NEIGHBOURS = 5  # on each side
TALLEST_PEAK = 4  # times the heaviest neighbour
_STEP_SLACK = 0.0777  # Sixtieths written to three places are 0.016 or 0.017 apart.
_EXPLAINED, _MOSTLY = 0.4, 0.8  # Values were rounded if that explains this many ties, or this many are a step apart.


class Ties(NamedTuple):
    """`column` has its spikes cut down, and is worth `size` rows. `resolution` is the rounding step, or 0."""

    column: Distinct
    size: float
    resolution: float

    @classmethod
    def of(cls, column: Distinct, rows: Rows) -> Self:
        values, size = column.values, rows.size
        if len(values) < 2 or len(values) >= (rows.total if rows.are_counts else len(rows.points)):
            return cls(column, size, 0.0)
        nearby = heaviest_neighbour(column.weight)
        weight = np.minimum(column.weight, TALLEST_PEAK * nearby)
        shares, own = weight / weight.sum(), column.before[-1] / (size * weight.sum())
        # Where values were rounded, as many pairs tie by chance as lie one step apart.
        heavy = np.flatnonzero(weight * TALLEST_PEAK >= np.minimum(nearby, weight.max()))
        heavy = heavy if len(heavy) > 1 else np.arange(len(values))
        pairs = np.minimum(shares[heavy[1:]], shares[heavy[:-1]])
        step = float(np.quantile(np.diff(values[heavy]), 0.5, weights=pairs, method="inverted_cdf"))
        start, stop = np.searchsorted(values, [values + step * (1 + slack) for slack in (-_STEP_SLACK, _STEP_SLACK)])
        before = np.append(0, np.cumsum(shares))
        by_rounding, tied = np.einsum("i,i", shares, before[stop] - before[start]), np.einsum("i,i", shares, shares)
        in_step = np.zeros(len(values), bool)
        in_step[stop > start] = in_step[start[stop > start]] = True
        if by_rounding <= _EXPLAINED * (tied - own) and shares[in_step].sum() < _MOSTLY:
            step = by_rounding = 0.0
        return cls(Distinct(values, weight), 1 / float(max(tied - by_rounding, own)), step)


def heaviest_neighbour(weight: Floats) -> Floats:
    heaviest = np.zeros(len(weight))
    for apart in range(1, _NEIGHBOURS + 1):
        np.maximum(heaviest[apart:], weight[:-apart], out=heaviest[apart:])
        np.maximum(heaviest[:-apart], weight[apart:], out=heaviest[:-apart])
    return heaviest
