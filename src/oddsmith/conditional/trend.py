"""How the target's level and spread change from row to row. A neighbour's value is carried along both to the query."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.additive import Smoother, rows_to_fit
from oddsmith.conditional.basis import Basis
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.marks import fences, median
from oddsmith.conditional.support import Support
from oddsmith.density.distinct import Distinct

_MARGIN = 0.5  # of the target's range: how far beyond it a value may be carried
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
    limits: Floats  # the least and the most: of each sum of curves, of a level, and of a value that is carried

    @property
    def used(self) -> list[int]:
        return self.basis.columns_of(np.abs(self.level) + np.abs(self.log_spread))

    def in_units(self, level: Floats, log_spread: Floats) -> tuple[Floats, Floats]:
        spread = np.exp(np.clip(log_spread, *self.limits[1]))
        if self.origin is None:
            return np.clip(level, *self.limits[2]), spread
        above = np.exp(np.clip(level, *self.limits[0]))
        return np.clip(self.origin + above, *self.limits[2]), above * spread

    def at(self, columns: Floats, unknown: Array | None = None) -> tuple[Floats, Floats]:
        """Each row's level and spread."""
        places = self.basis.places(columns, unknown)
        return self.in_units(self.basis.total(places, self.level), self.basis.total(places, self.log_spread))

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"basis": self.basis.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_levels: Indices) -> Self:
        basis, origin = Basis.from_state(state["basis"], n_levels), state["origin"]
        trend = cls(
            basis, state["level"], state["log_spread"], origin if origin is None else float(origin), state["limits"]
        )
        if (trend.level.shape, trend.log_spread.shape, trend.limits.shape) != ((basis.size,), (basis.size,), (4, 2)):
            raise ValueError("the trend does not match the columns")
        return trend


class Carried(NamedTuple):
    """A trend, and its level and spread at each training row as if that row had been left out."""

    trend: Trend
    level: Floats
    spread: Floats
    major: list[int]  # the columns that it leans on too much to do without


def _log_origin(smoother: Smoother, y: Floats, weight: Floats, column: Distinct) -> float | None:
    """Where a log should start from, by Box and Cox's likelihood, if effects multiply."""
    least = y.min()
    unit = (median(column) - least) or np.average(y - least, weights=weight)
    logs = [np.log((y - least) / unit + offset) for offset in _LOG_OFFSETS]
    errors = smoother.rough_errors([(y - least) / unit, *logs])
    losses = np.log(errors) / 2 + [-_WORTH_A_LOG - 3 / weight.sum(), *(weight @ each / weight.sum() for each in logs)]
    return None if not (best := losses.argmin()) else float(least - unit * _LOG_OFFSETS[best - 1])


def _log_sizes(errors: Floats, weight: Floats, least: float) -> Floats:
    """A response for the spread, in which neither a tiny error nor a huge one counts for much."""
    sizes = np.abs(errors) + least
    return np.log(sizes + 0.3 * np.exp(weight @ np.log(sizes) / weight.sum()))


class _Draft(NamedTuple):
    """A first fit of the level, with even weights."""

    origin: float | None
    response: Floats
    errors: Floats
    loss: float  # in the target's own units, and little swayed by outliers


def _drafts(even: Smoother, rows: Examples) -> Iterator[_Draft]:
    """With far values held in or not, since the columns may explain them; and with a log, if that looks better."""
    column = Distinct.of(rows.y, rows.weight)
    slight = 0.01 * column.quartile_scale(max(rows.size, 2))
    for limits in dict.fromkeys([fences(column), (column.values[0], column.values[-1])]):
        y = np.clip(rows.y, *limits)
        for origin in dict.fromkeys([_log_origin(even, y, rows.weight, column), None]):
            response = y if origin is None else np.log(y - origin)
            fitted = even.fit(response).held_out
            missed = rows.y - (fitted if origin is None else origin + np.exp(np.minimum(fitted, response.max())))
            yield _Draft(origin, response, response - fitted, float(rows.weight @ np.log(np.abs(missed) + slight)))


def fit_trend(rows: Examples, usable: Indices, support: Support) -> Carried | None:
    """From the `usable` rows. None if no column has an effect of its own."""
    chosen, some = rows_to_fit(rows if len(usable) == len(rows) else rows.at(usable))
    if len(some) < 2 or not np.ptp(some.y) or not (basis := Basis.of(some)).terms:
        return None
    places = basis.places(some.columns)
    even = Smoother(basis, places, some.weight, some.own)
    origin, response, errors, _ = min(_drafts(even, some), key=lambda draft: draft.loss)
    least = 1e-7 * np.ptp(response)
    spread = np.exp(even.fit(_log_sizes(errors, some.weight, least)).held_out)
    # Again, now with more weight where the spread is small and less on outliers.
    trust = 1 / (spread + 0.3 * np.median(spread)) ** 2 / np.maximum(np.abs(errors) / (_HUBER * spread), 1)
    trust *= some.size / (some.weight @ trust)
    level = Smoother(basis, places, some.weight * trust, some.own * trust).fit(response)
    log_spread = even.fit(_log_sizes(response - level.held_out, some.weight, least))
    sums = [basis.total(places, fit.heights) for fit in (level, log_spread)]
    extent = np.array([rows.y.min(), rows.y.max()]) + _MARGIN * np.ptp(rows.y) * np.array([-1, 1])
    limits = np.array([*((each.min() - 0.7, each.max() + 0.7) for each in sums), np.clip(extent, *support[:2]), extent])
    trend, major = Trend(basis, level.heights, log_spread.heights, origin, limits), []
    if not trend.used:
        return None
    for term, own_places in zip(basis.terms, places[1:, None], strict=True):
        shifts, stretches = (basis.total(own_places, fit.heights) for fit in (level, log_spread))
        if some.weight @ (shifts**2 * np.exp(-2 * sums[1]) / 2 + stretches**2) > _MINOR * some.size:
            major.append(term.column)
    carried = trend.at(rows.columns) if len(some) < len(rows) else (np.empty(len(rows)), np.empty(len(rows)))
    for part, held_out in zip(carried, trend.in_units(level.held_out, log_spread.held_out), strict=True):
        part[usable[chosen]] = held_out
    return Carried(trend, *carried, major)
