"""The rows as the bandwidth search needs them: each one's place among the others, and its value's bin."""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.conditional.bins import Bins
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.outcome import Outcome
from oddsmith.conditional.trend import Carried, Trend
from oddsmith.kernels import neighbours as kernels

_SURPRISE = 1e-6  # No row counts as less likely than this, so that an outlier decides nothing.
_NARROWEST = 0.07  # of a whole number's step


class Binned(NamedTuple):
    """Values less their level and over their spread, in bins. The point masses' bins follow the curves'."""

    carried: Carried | None
    bins: Bins
    row_bins: Codes
    prior: Floats  # each bin's share of the weight

    @classmethod
    def of(cls, rows: Examples, outcome: Outcome, smooth: Indices, carried: Carried | None) -> Self:
        step, values, unit = outcome.support.step, rows.y[smooth], 1.0
        if carried is not None:
            values, unit = (values - carried.level[smooth]) / carried.spread[smooth], np.median(carried.spread)
        typical = np.median(np.abs(rows.y))
        least = max(_NARROWEST * step, outcome.resolution / 2, 1e-15 * typical, 1e-150)
        bins = Bins.of(values, rows.weight[smooth], least / unit, bool(step) and carried is None)
        n_curves = len(bins.centres)
        row_bins = (n_curves + np.searchsorted(outcome.masses, rows.y)).astype(np.uint32)
        row_bins[smooth] = bins.of_rows
        prior = np.bincount(row_bins, rows.weight, n_curves + len(outcome.masses))
        prior[:n_curves] = bins.weights
        return cls(carried, bins, row_bins, prior / prior.sum())

    @property
    def trend(self) -> Trend | None:
        return None if self.carried is None else self.carried.trend


class Problem(NamedTuple):
    rows: Examples
    points: Floats
    row_bins: Codes
    binned: Binned
    outcome: Outcome
    asked: Indices  # the rows that are held out, one at a time
    importance: Floats
    y: Floats
    level: Floats
    spread: Floats
    cases: Floats  # see `held_out_scores`
    log_units: Floats  # what turns the log-likelihood of a case into that of its target

    @classmethod
    def of(
        cls,
        everything: Examples,
        points: Floats,
        binned: Binned,
        outcome: Outcome,
        most_rows: int,
        most_asked: int,
        unit: float,
    ) -> Self:
        """`unit` is the target's own spread."""
        chosen, rows = everything.sample(most_rows)
        asked, held = rows.sample(most_asked)
        at, carried, (low, high) = chosen[asked], binned.carried, outcome.support.walls
        level, spread = (
            (np.zeros(len(at)), np.ones(len(at))) if carried is None else (carried.level[at], carried.spread[at])
        )
        cases, is_smooth = np.empty((len(at), kernels.N_FACTS)), binned.row_bins[at] < len(binned.bins.centres)
        cases[:, kernels.ROW], cases[:, kernels.KEPT] = asked, np.maximum(1 - held.own / held.weight, 0)
        cases[:, kernels.BIN] = binned.row_bins[at]
        cases[:, kernels.OWN_PRIOR] = np.minimum(everything.own[at] / (everything.size + 1), 0.99)
        for fact, value in enumerate((held.y, 2 * low - held.y, 2 * high - held.y), kernels.VALUE):
            cases[:, fact] = (value - level) / spread
        half = outcome.support.step / (2 * spread)
        cases[:, kernels.HALF_STEP] = half * (half > 1e-2 * binned.bins.least_widths.min())
        cases[:, kernels.FLOOR] = _SURPRISE * np.where(is_smooth, spread / unit, 1)
        points = points if rows is everything else points[chosen]
        facts = asked, held.weight, held.y, level, spread, cases, -np.log(spread) * is_smooth
        return cls(rows, points, binned.row_bins[chosen], binned, outcome, *facts)
