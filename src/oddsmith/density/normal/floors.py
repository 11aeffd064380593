"""How narrow a component may be. Without a floor, one on a tied value has an infinite likelihood."""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.distinct import Distinct
from oddsmith.density.rows import Rows, deviation, has_spread
from oddsmith.density.ties import Ties

_IN_STEPS = 0.5  # Any narrower, and rounded values show as a comb.
_MOST_IN_DEVIATIONS = 0.6
_LEAST_IN_SCALES = 1e-6
_SPIKE_SHARE, _SPIKE_IN_SCALES, _RUN_SHARE = 0.02, 0.1, 0.05


class Spreads(NamedTuple):
    """For each column, in its own units."""

    deviation: Floats
    scale: Floats  # a standard deviation that outliers do not sway
    step: Floats  # to which it was rounded, or 0
    least: Floats  # standard deviation of a component

    @classmethod
    def of(cls, rows: Rows, fallback: Floats) -> Self:
        """`rows` may have missing values. A column in which they have no spread goes by its `fallback` deviation."""
        return cls(
            *np.array([_spreads(column, rows, other) for column, other in zip(rows.points.T, fallback, strict=True)]).T
        )

    def as_one(self) -> Spreads:
        """For spherical components, whose columns share a unit."""
        deviation, scale = (np.full(len(part), np.sqrt(np.mean(part**2))) for part in self[:2])
        return Spreads(deviation, scale, self.step, np.full(len(scale), np.sqrt(np.mean(self.least**2))))


def _spreads(values: Floats, rows: Rows, fallback: float) -> tuple[float, float, float, float]:
    if (gaps := np.isnan(values)).any():
        if gaps.all():
            return fallback, fallback, 0.0, fallback
        rows = Rows(values[~gaps, None], None if rows.weight is None else rows.weight[~gaps], rows.low, rows.high)
        values = rows.points[:, 0]
    column = Distinct.of(values, rows.weight)
    low, high = column.values[0], column.values[-1]
    if not has_spread(low, high):
        return fallback, fallback, 0.0, fallback
    size, ties = max(rows.size, 2.0), Ties.of(column, rows)
    spread = deviation(column.values, column.weight, np.inf, low, high)
    scale = min(spread, column.quartile_scale(size))
    gaps = np.diff(column.values)
    least = _IN_STEPS * ties.resolution or np.partition(gaps, len(gaps) // 10)[len(gaps) // 10]
    if ties.column.weight.sum() < (1 - _SPIKE_SHARE) * column.weight.sum():
        # The second is smaller where the other values lie in clusters, which the floor must not blur.
        run = max(int(_RUN_SHARE * len(gaps)), 1)
        local = np.quantile(column.values[run:] - column.values[:-run], 0.25)
        least = max(least, min(_SPIKE_IN_SCALES * min(spread, ties.column.quartile_scale(size)), local))
    return spread, scale, ties.resolution, min(max(least, _LEAST_IN_SCALES * scale), _MOST_IN_DEVIATIONS * spread)
