"""The distributions of some rows, worked out: normal curves within the target's support, and any point masses."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.conditional.outcome import Outcome
from oddsmith.kernels import forecasts as kernels
from oddsmith.kernels.lanes import aligned_zeros


class Mixtures(NamedTuple):
    """A row's curves are scaled and then shifted. `centres` and `widths` may have one row, for all."""

    weights: Floats
    centres: Floats
    widths: Floats
    shift: Floats
    scale: Floats
    masses: Floats  # With the weights, they add up to 1.
    extent: Floats | None  # No centre ends up beyond it, and no curve wider. None is the support.


class Batch:
    """Every question takes and gives a matrix with a row for each row."""

    def __init__(self, mixtures: Mixtures, outcome: Outcome) -> None:
        weights, centres, widths, shift, scale, self._masses, extent = mixtures
        self._points, self._support, self._smooth = outcome.masses, outcome.support, np.ones((len(weights), 1))
        if self._points.size:
            self._smooth = weights.sum(axis=1, keepdims=True)
            weights = np.where(self._smooth > 0, weights / np.maximum(self._smooth, 1e-300), 1 / weights.shape[1])
        self._unit = unit = outcome.support.step or 1.0
        low, high = (wall / unit for wall in outcome.support.walls)
        self._curves = weights, centres, 1 / widths, shift / unit, scale / unit
        self._limits = np.array([low, high]) if extent is None else extent / unit, low, high, bool(outcome.support.step)
        self._scratch = kernels.scratch_size(weights.shape[1], int(low > -np.inf) + int(high < np.inf))

    def _ask(self, question: int, values: Floats) -> Floats:
        out, scratch = np.empty(values.shape), aligned_zeros(self._scratch)
        kernels.answer(question, *self._curves, *self._limits, np.ascontiguousarray(values), scratch, out)
        return out

    def _of_points(self, terms: Array) -> Floats:
        return np.einsum("rkp,rp->rk", terms, self._masses)

    def _expect(self, question: int, values: Floats, terms: Array, power: int = 0) -> Floats:
        smooth = self._ask(question, values / self._unit) * self._unit**power
        return smooth * self._smooth + self._of_points(terms) if self._points.size else smooth

    def at_most(self, values: Floats) -> Floats:
        return np.minimum(self._expect(kernels.AT_MOST, values, self._points <= values[..., None]), 1)

    def above(self, values: Floats) -> Floats:
        return np.minimum(self._expect(kernels.ABOVE, values, self._points > values[..., None]), 1)

    def below(self, values: Floats) -> Floats:
        if self._support.step:
            return self.at_most((np.ceil(values / self._unit) - 1) * self._unit)
        return np.minimum(self._expect(kernels.AT_MOST, values, self._points < values[..., None]), 1)

    def log_density(self, values: Floats) -> Floats:
        logs = self._ask(kernels.LOG_DENSITY, values / self._unit)
        if not self._points.size:
            return logs
        with np.errstate(divide="ignore", invalid="ignore"):
            nearest = np.floor(values / self._unit + 0.5) * self._unit if self._support.step else values
            logs, of_points = logs + np.log(self._smooth), np.log(self._of_points(self._points == nearest[..., None]))
            return (
                np.logaddexp(logs, of_points) if self._support.step else np.where(of_points > -np.inf, of_points, logs)
            )

    def chance_of(self, values: Floats) -> Floats:
        """Of exactly each value."""
        chances = self._of_points(self._points == values[..., None])
        if self._support.step:
            with np.errstate(invalid="ignore"):
                chances = np.exp(self.log_density(values)) * (values % self._unit == 0)
        return np.where(np.isnan(values), np.nan, chances)

    def excess(self, values: Floats) -> Floats:
        """How far each value is above the outcome on average, where being under it counts as nothing."""
        return self._expect(kernels.EXCESS, values, np.maximum(values[..., None] - self._points, 0), 1)

    def _offset(self, values: Floats) -> Floats:
        return self._expect(kernels.OFFSET, values, self._points - values[..., None], 1)

    def mean(self) -> Floats:
        return np.clip(self._offset(np.zeros_like(self._smooth)), *self._support[:2])

    def variance(self) -> Floats:
        mean = self.mean()
        return np.maximum(self._expect(kernels.SQUARE, mean, (self._points - mean[..., None]) ** 2, 2), 0)

    def quantile(self, shares: Floats) -> Floats:
        if not self._points.size:
            return self._ask(kernels.QUANTILE, shares) * self._unit
        points = np.broadcast_to(self._points, self._masses.shape)
        passed = shares[..., None] > np.minimum(self.at_most(points), 1)[:, None]
        passed[..., -1] &= self._smooth > 0  # The masses may add up to a shade under 1.
        rest = (shares - self._of_points(passed)) / np.maximum(self._smooth, 1e-300)
        smooth = np.where(self._smooth > 0, self._ask(kernels.QUANTILE, np.clip(rest, 0, 1)) * self._unit, np.inf)
        fences, count = np.concatenate([[-np.inf], self._points, [np.inf]]), passed.sum(axis=2)
        return np.where(np.isnan(shares), np.nan, np.clip(smooth, fences[count], fences[count + 1]))

    def mode(self) -> Floats:
        """A point mass is compared with the curves' peak by the chance of a value within a tenth of their spread."""
        peak = self._ask(kernels.MODE, self._smooth) * self._unit
        if not self._points.size:
            return peak
        candidates = np.hstack([np.broadcast_to(self._points, self._masses.shape), peak])
        if self._support.step:
            chances = self.chance_of(candidates)
        else:
            spread = np.diff(self._ask(kernels.QUANTILE, np.tile([0.25, 0.75], (len(peak), 1))))
            chances = np.hstack(
                [self._masses, self._smooth * np.exp(self._ask(kernels.LOG_DENSITY, peak)) * spread / 10]
            )
        return np.take_along_axis(candidates, chances.argmax(axis=1)[:, None], 1)
