"""How the target's level and spread change from row to row. A neighbour's value is carried along both to the query."""

from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.additive import Smoother
from oddsmith.conditional.basis import Basis
from oddsmith.conditional.examples import Examples, fences
from oddsmith.density.distinct import Distinct

_MOST_ROWS, _FEWEST_ROWS, _MOST_PRODUCTS = 250_000, 10_000, 4e7
_LOG_OFFSETS = (0.02, 0.06, 0.16, 0.5, 1.5, 5.0)  # below the least value, in units of its distance from the median
_WORTH_A_LOG = 0.03  # nats a row
_HUBER = 2.5  # typical errors, past which a row weighs less
_MINOR = 0.05  # of the variance that is left


class Trend(NamedTuple):
    """With an `origin`, the curves add up to the log of the level above it, and the spread is relative to that."""

    basis: Basis
    level: Floats
    log_spread: Floats
    origin: float | None
    limits: Floats  # the least and the most of each sum of curves
    major: Array  # for each column, whether the trend leans on it too much to do without

    @property
    def used(self) -> list[int]:
        return self.basis.columns_of(np.abs(self.level) + np.abs(self.log_spread))

    def in_units(self, level: Floats, log_spread: Floats) -> tuple[Floats, Floats]:
        spread = np.exp(np.clip(log_spread, *self.limits[1]))
        if self.origin is None:
            return level, spread
        above = np.exp(np.clip(level, *self.limits[0]))
        return self.origin + above, above * spread

    def at(self, columns: Floats, unknown: Array | None = None) -> tuple[Floats, Floats]:
        """Each row's level and spread."""
        places = self.basis.places(columns, unknown)
        return self.in_units(self.basis.total(places, self.level), self.basis.total(places, self.log_spread))

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"basis": self.basis.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_levels: Indices) -> Self:
        origin, basis = (
            None if state["origin"] is None else float(state["origin"]),
            Basis.from_state(state["basis"], n_levels),
        )
        trend = cls(basis, state["level"], state["log_spread"], origin, state["limits"], state["major"] > 0)
        shapes = trend.level.shape, trend.log_spread.shape, trend.limits.shape, trend.major.shape
        if shapes != ((basis.size,), (basis.size,), (2, 2), n_levels.shape) or not basis.terms:
            raise ValueError("the trend does not match the columns")
        return trend


class Carried(NamedTuple):
    """A trend, and its level and spread at each training row as if that row had been left out."""

    trend: Trend
    level: Floats
    spread: Floats


def _log_origin(smoother: Smoother, y: Floats, weight: Floats, column: Distinct) -> float | None:
    """Where a log should start from, by Box and Cox's likelihood, if effects multiply."""
    median = column.values[np.searchsorted(column.before, column.before[-1] / 2) - 1]
    least = y.min()
    unit = (median - least) or np.average(y - least, weights=weight)
    logs = [np.log((y - least) / unit + offset) for offset in _LOG_OFFSETS]
    errors = smoother.rough_errors([(y - least) / unit, *logs])
    losses = np.log(errors) / 2 + [-_WORTH_A_LOG - 3 / weight.sum(), *(weight @ each / weight.sum() for each in logs)]
    return None if not (best := losses.argmin()) else float(least - unit * _LOG_OFFSETS[best - 1])


def _log_sizes(errors: Floats, weight: Floats, least: float) -> Floats:
    """A response for the spread, in which neither a tiny error nor a huge one counts for much."""
    sizes = np.abs(errors) + least
    return np.log(sizes + 0.3 * np.exp(weight @ np.log(sizes) / weight.sum()))


def fit_trend(rows: Examples, usable: Indices) -> Carried | None:
    """From the `usable` rows. None if no column has an effect of its own."""
    most = int(np.clip(_MOST_PRODUCTS / (1 + len(rows.columns)) ** 2, _FEWEST_ROWS, _MOST_ROWS))
    chosen, some = (rows if len(usable) == len(rows) else rows.at(usable)).sample(most)
    if len(some) < 2 or not np.ptp(some.y) or not (basis := Basis.of(some)).terms:
        return None
    places, column = basis.places(some.columns), Distinct.of(some.y, some.weight)
    even, y = Smoother(basis, places, some.weight, some.own), np.clip(some.y, *fences(column))
    origin = _log_origin(even, y, some.weight, column)
    response = y if origin is None else np.log(y - origin)
    least = 1e-7 * np.ptp(response)
    errors = response - even.fit(response).held_out
    spread = np.exp(even.fit(_log_sizes(errors, some.weight, least)).held_out)
    # Again, now with more weight where the spread is small and less on outliers.
    trust = 1 / (spread + 0.3 * np.median(spread)) ** 2 / np.maximum(np.abs(errors) / (_HUBER * spread), 1)
    trust *= some.size / (some.weight @ trust)
    level = Smoother(basis, places, some.weight * trust, some.own * trust).fit(response)
    errors = response - level.held_out
    log_spread = even.fit(_log_sizes(errors, some.weight, least))
    sums = np.array([basis.total(places, level.heights), basis.total(places, log_spread.heights)])
    limits = np.column_stack([sums.min(axis=1) - 0.7, sums.max(axis=1) + 0.7])
    major = np.zeros(len(rows.columns), bool)
    for term, own_places in zip(basis.terms, places[1:, None], strict=True):
        shifts, stretches = (basis.total(own_places, fit.heights) for fit in (level, log_spread))
        major[term.column] = some.weight @ (shifts**2 * np.exp(-2 * sums[1]) / 2 + stretches**2) > _MINOR * some.size
    trend = Trend(basis, level.heights, log_spread.heights, origin, limits, major)
    if not trend.used:
        return None
    carried = trend.at(rows.columns) if len(some) < len(rows) else (np.empty(len(rows)), np.empty(len(rows)))
    for part, held_out in zip(carried, trend.in_units(level.held_out, log_spread.held_out), strict=True):
        part[usable[chosen]] = held_out
    return Carried(trend, *carried)
