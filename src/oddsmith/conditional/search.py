"""Bandwidths by held-out likelihood: one for each axis, the target's own, and how much the other rows count."""

from typing import Self

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.conditional.axes import NUMBER, Axes
from oddsmith.conditional.batch import Batch
from oddsmith.conditional.curves import Curves
from oddsmith.conditional.neighbours import Neighbours
from oddsmith.conditional.problem import Problem
from oddsmith.decision.amounts import pinball_losses

# The settings, in the order of their derivatives. All but the power are logs.
PRIOR, WIDTH, POWER, REACH, PRECISIONS = range(5)
_FIRST_STEP, _LONGEST_STEP, _GROWTH, _CUT = 0.7, 1.5, 1.25, 0.45
_SETTLED = 0.3  # nats that the next step could gain, and as much again for each thousand rows held out
_PRICE = 1.0  # nats, for each factor of e by which an axis thins out the neighbours
_WORTH_AN_AXIS = 1.5  # nats, beyond the log of how many axes could have been lucky
_VAGUE = 0.004  # A kernel this flat over an axis's spread makes no difference.
_STALE = 1.5  # A change in the logs of precisions after which the tree is built again.
_PRICE_OF_A_TREND = 3.0  # nats
_REACH_STEP, _CLOSE_ROWS = 0.05, 20
_QUANTILES = np.array([0.15, 0.5, 0.85])


class Search:
    """Climbs by the derivatives' signs alone, which is untroubled by the small jumps that the tree's samples cause."""

    likelihoods: Floats  # of each held-out row
    _tree: Neighbours
    _tree_for: Floats | None  # the logs of the precisions that shaped it

    def __init__(self, problem: Problem, axes: Axes, start: Search | None = None) -> None:
        self.problem, bins, size, n_axes = problem, problem.binned.bins, problem.rows.size, len(axes.columns)
        self._caps, some = axes.caps, problem.points[:: 1 + len(problem.points) // 2_000]
        # The mean squared difference between two rows, without the outliers'.
        apart = np.minimum(
            (some - np.roll(some, max(int(0.382 * len(some)), 1), axis=0)) ** 2, np.minimum(self._caps, 25)
        )
        self._spreads, thinning = np.maximum(apart.mean(axis=0), 0.02), max(np.log(size) / 2 - 1, 0.5) / max(n_axes, 1)
        precisions = np.where(axes.kinds == NUMBER, np.expm1(2 * min(thinning, 1.2)) / 2, thinning) / self._spreads
        width = np.log(0.8 * bins.spread) - np.log(size) / 6
        self._settings = np.array([0.5, width, 0.4, 0.0, *np.log(precisions)])
        self._steps = np.array([_FIRST_STEP, 0.3, 0.2, 0.04, *np.full(n_axes, _FIRST_STEP)])
        # A few rows could make any narrow curve look right.
        self._least = np.array([np.log(0.02), width - min(size / 10, 9), 0.0, 0.0, *np.full(n_axes, -np.inf)])
        self._most = np.array(
            [np.log(size + 1), width + 3, 1.0, 0.0, *np.where(axes.kinds == NUMBER, 22.0, np.log(30))]
        )
        self._log_step = np.log(0.6 * problem.outcome.support.step) if bins.is_lattice else -np.inf
        if start is not None:
            self._settings, self._steps = start._settings, self._steps / 2
        self._signs = np.zeros(len(self._settings))
        self.gains: Floats = np.zeros(n_axes) if start is None else start.gains  # of each axis, in nats a row
        self.use(np.ones(n_axes, bool) if start is None else start.active)

    def use(self, active: Array) -> None:
        self.active, self._tree_for = active, None
        self._queries = np.ascontiguousarray(self.problem.points[self.problem.asked][:, active])

    @property
    def precisions(self) -> Floats:
        return np.exp(self._settings[PRECISIONS:][self.active])

    @property
    def prior(self) -> Floats:
        return self.problem.binned.prior * np.exp(self._settings[PRIOR])

    @property
    def curves(self) -> Curves:
        return self.problem.binned.bins.curves(*self._settings[WIDTH:PRECISIONS])

    @property
    def score(self) -> float:
        """Less a price for the axes and any trend, since they were tuned on the same rows."""
        price = self.active.sum() + _PRICE_OF_A_TREND * (self.problem.binned.carried is not None)
        return float(self.problem.importance @ self.likelihoods - price)

    def _score(self, precisions: Floats, with_slopes: bool = False) -> Floats:
        """Score the held-out rows. Returns the derivatives of their sum."""
        problem, logs = self.problem, self._settings[PRECISIONS:][self.active]
        if self._tree_for is None or (self._tree.is_tree and np.ptp(logs - self._tree_for) > _STALE):
            points, caps = np.ascontiguousarray(problem.points[:, self.active]), self._caps[self.active]
            self._tree = Neighbours(points, problem.rows.weight, problem.row_bins, self.precisions, caps)
            self._tree_for = logs
        given = self._queries, precisions, self.prior, problem.cases, self.curves, problem.binned.bins
        scores, self._shares = self._tree.scores(*given, with_slopes)
        self.likelihoods = scores[:, 0] + problem.log_units
        return problem.importance @ scores[:, 1:]

    def _held_out(self) -> Batch:
        problem = self.problem
        return Batch(
            self.curves.mixtures(self._shares, problem.level, problem.spread, problem.binned.trend), problem.outcome
        )

    def quantile_losses(self) -> Floats:
        """Each held-out row's pinball loss."""
        y = self.problem.y
        return pinball_losses(self._held_out().quantile(np.tile(_QUANTILES, (len(y), 1))), _QUANTILES, y)

    def _excess_in_tails(self) -> float:
        """Zero if a held-out value's rank u in its distribution is uniform, by the mean of (2u - 1) ** 4."""
        batch, y = self._held_out(), self.problem.y[:, None]
        start, stop = 2 * batch.below(y)[:, 0] - 1, 2 * batch.at_most(y)[:, 0] - 1
        over_ties = sum(start**power * stop ** (4 - power) for power in range(5)) / 5
        return float(np.average(over_ties, weights=self.problem.importance)) - 1 / 5

    def calibrate(self) -> Self:
        """Likelihood leaves intervals a little wide where neighbours are few, so move the reach until they are not."""
        if self._settings[WIDTH] >= self._log_step:
            self._score(self.precisions)
            start, before, self._settings = self._settings[REACH], self._excess_in_tails(), self._settings.copy()
            self._settings[REACH] -= _REACH_STEP
            change = self._excess_in_tails() - before
            move = np.clip(before / change, -2, 2) * _REACH_STEP if change > 1e-3 else 0.0
            self._settings[REACH] = min(start + move, 0.0)
        return self

    def climb(self, most_steps: int) -> Self:
        for taken in range(1, most_steps + 1):
            slopes, sharpness = np.zeros(len(self._settings)), np.exp(self._settings[PRECISIONS:]) * self._spreads
            slopes[np.append(np.ones(PRECISIONS, bool), self.active)] = self._score(self.precisions, with_slopes=True)
            slopes[PRECISIONS:] -= self.active * _PRICE * sharpness / (1 + 2 * sharpness)
            # Curves that are narrower than a whole number's step must stay on their values.
            self._least[REACH] = (
                0.0 if self._settings[WIDTH] < self._log_step else -min(self.problem.rows.size / 200, 0.3)
            )
            slopes *= np.where(slopes > 0, self._settings < self._most, self._settings > self._least)
            signs = np.sign(slopes) * (np.abs(slopes) > 1e-6)
            turned = signs * self._signs
            steps = np.minimum(
                self._steps * np.where(turned < 0, _CUT, np.where(turned > 0, _GROWTH, 1)), _LONGEST_STEP
            )
            if np.abs(slopes) @ steps < _SETTLED * (1 + len(self._queries) / 1_000) or taken == most_steps:
                break
            self._steps, self._signs = steps, signs * (turned >= 0)
            self._settings = np.clip(self._settings + signs * steps, self._least, self._most)
            if (faded := self.active & (sharpness < _VAGUE) & (signs[PRECISIONS:] <= 0)).any():
                self.use(self.active & ~faded)
        return self

    def up_close(self, axis: int) -> Self:
        """Use one axis alone, with a handful of neighbours. From afar, fine detail such as a season looks level."""
        self._settings = self._settings.copy()
        self._settings[PRIOR], self._settings[PRECISIONS + axis] = 0.0, 2 * np.log(self.problem.rows.size / _CLOSE_ROWS)
        self._steps[WIDTH], self._steps[PRECISIONS:] = _FIRST_STEP, _FIRST_STEP
        self.use(np.arange(len(self.active)) == axis)
        self._score(self.precisions)
        return self

    def drop_idle_axes(self) -> bool:
        """Drop each axis whose gain might be luck, the flattest first. Returns whether any went."""
        precisions, best, importance = self.precisions, self.likelihoods, self.problem.importance
        for axis in np.argsort(precisions * self._spreads[self.active]):
            self._score(trial := np.where(np.arange(len(precisions)) == axis, 0.0, precisions))
            gain = importance @ (best - self.likelihoods)
            self.gains[np.flatnonzero(self.active)[axis]] = gain / importance.sum()
            if gain < _WORTH_AN_AXIS + np.log(len(self.active)):
                precisions, best = trial, self.likelihoods
        if precisions.all():
            return False
        kept = self.active.copy()
        kept[kept] = precisions > 0
        self.use(kept)
        self._steps[PRECISIONS:] = np.maximum(self._steps[PRECISIONS:], 0.2)
        return True
