"""Where a column's curve may bend: knots that follow its values, whatever their tails and ties."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, as_dense
from oddsmith.data.block import Block
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.kernels.threads import map_in_order

MOST_MASSES = 3
ROUGH_ROWS = 8_000  # Enough to scale a column by, or to find its usual range.
_SAMPLED_ROWS, _SAMPLED_CELLS, _FEWEST_SAMPLED = 50_000, 4_000_000, 200
_MASS_SHARE, _MASS_ROWS, _MASS_OVER_NEIGHBOURS = 0.02, 10, 4.0
_MOST_SHARE = 0.1  # of the knots, for one repeated value or one empty stretch
_STRAIGHT_DEVIATIONS = 4.0, 30.0  # The least and the most.
_NORMAL_IQR = 1.349
_WORTH_THREADS_CELLS = 100_000


class Values(NamedTuple):
    """A column's distinct values in order, and the share of the observed weight that each has."""

    values: Floats
    shares: Floats

    def quantiles(self, levels: Floats) -> Floats:
        """Values that occur."""
        return self.values[np.minimum(np.searchsorted(np.cumsum(self.shares), levels), len(self.values) - 1)]


def values_of(source: Source, design: Design, most_rows: int = _SAMPLED_ROWS) -> list[Values]:
    """For each numeric column, from a sample if the rows are many."""
    size = max(min(most_rows, _SAMPLED_CELLS // design.width), _FEWEST_SAMPLED)
    if source.n_rows > size:
        source = source.sample(np.full(design.n_classes, size / design.total_weight))

    def collect(blocks: list[Block] | None, block: Block) -> list[Block]:
        return [*(blocks or []), block.on_host()]

    blocks = source.fold(collect, list.__add__, 0.0)
    columns = np.concatenate([as_dense(block.numbers).T for block in blocks], axis=1)
    weight = np.concatenate([block.weight for block in blocks])
    uneven = weight if weight.size and np.ptp(weight) else None
    found = map_in_order(lambda j: _distinct(columns[j], uneven), len(columns), columns.size > _WORTH_THREADS_CELLS)
    return [_varied(values, *moments) for values, *moments in zip(found, *design.profile[:3], strict=True)]


def _varied(column: Values, mean: float, deviation: float, span: float) -> Values:
    """If the sample missed all the rows in which a column differs, one value stands for them."""
    if len(column.values) > 1 or not deviation:
        return column
    share, side = min((deviation / span) ** 2, 0.5), 1 if mean > column.values[0] else -1
    return Values((column.values[0] + np.array([0, side * span]))[::side], np.array([1 - share, share])[::side])


def _distinct(column: Floats, weight: Floats | None) -> Values:
    if weight is None:
        values, totals = np.unique(column[column == column], return_counts=True)
    else:
        present = (column == column) & (weight > 0)
        values, places = np.unique(column[present], return_inverse=True)
        totals = np.bincount(places, weight[present])
    return Values(values, totals / totals.sum()) if values.size else Values(np.zeros(1), np.ones(1))


class Knots(NamedTuple):
    at: Floats
    position: Floats  # Rises from 0 to 1: half by rank, and half by distance with the tails drawn in.
    trend: Floats  # The value itself, standardised, but only its logarithm far out.
    unit: float  # of the trend, where it is straight
    weights: Floats  # The share of the rows near each knot.
    masses: Floats  # Values so common that they deserve a coefficient of their own.


def knots_of(column: Values, most: int, n_rows: float) -> Knots:
    values, shares = column
    if len(values) == 1:
        return Knots(values, np.zeros(1), np.zeros(1), 1.0, shares, values[:0])
    capped = np.minimum(shares, _MOST_SHARE)
    ranks = (np.cumsum(capped) - capped / 2) / capped.sum()
    low, middle, high = np.interp([0.25, 0.5, 0.75], ranks, values)
    spread = (high - low) / _NORMAL_IQR or values[-1] - values[0]
    stretches = np.diff(np.arcsinh((values - middle) / (2 * spread)))
    distance = np.cumsum(np.append(0, np.minimum(stretches, _MOST_SHARE * min(stretches.sum(), 6.0))))
    position = ((ranks - ranks[0]) / (ranks[-1] - ranks[0]) + distance / distance[-1]) / 2
    at = values if len(values) <= most else np.unique(np.interp(np.linspace(0, 1, most), position, values))
    place = np.interp(values, at, np.arange(len(at)))
    below = np.minimum(place.astype(int), len(at) - 2)
    upper = shares * (place - below)
    weights: Array = np.bincount(below, shares - upper, len(at)) + np.bincount(below + 1, upper, len(at))
    bulk = np.abs(np.interp([0.001, 0.999], ranks, values) - middle).max() / spread
    trend = _tamed((at - middle) / spread, np.clip(bulk, *_STRAIGHT_DEVIATIONS))
    trend -= weights @ trend
    deviation = float(np.sqrt(weights @ trend**2))
    masses = masses_of(column, n_rows, _MASS_SHARE) if len(values) > most // 2 else values[:0]
    return Knots(at, np.interp(at, values, position), trend / deviation, spread * deviation, weights, masses)


def _tamed(deviations: Floats, reach: float) -> Floats:
    straight = np.clip(deviations, -reach, reach)
    return straight + np.sign(deviations) * np.log1p(np.abs(deviations - straight))


def masses_of(column: Values, n_rows: float, least_share: float) -> Floats:
    """The values that are far commoner than their neighbours."""
    values, shares = column
    padded = np.concatenate([[0], shares, [0]])
    least = np.maximum(
        _MASS_OVER_NEIGHBOURS * np.maximum(padded[:-2], padded[2:]), max(least_share, _MASS_ROWS / n_rows)
    )
    found = np.flatnonzero(shares > least * (1 + 1e-9))
    return values[np.sort(found[np.argsort(-shares[found], kind="stable")[:MOST_MASSES]])]
