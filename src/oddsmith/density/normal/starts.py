"""Where EM starts. Several starts run side by side on a sample, and the most promising goes on."""

import math
from typing import Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.schema import Features
from oddsmith.data.source import MemorySource
from oddsmith.density.normal.em import Form, maximise
from oddsmith.density.normal.floors import Spreads
from oddsmith.density.normal.gaussians import Gaussians, diagonals
from oddsmith.density.normal.moments import Moments
from oddsmith.density.normal.swaps import swaps
from oddsmith.density.normal.training import Training
from oddsmith.density.rows import Rows, canonical_order

_HARD = 1e-4  # A variance so small that each row goes to its nearest centre.
_MOST_LLOYD_STEPS, _MOST_SHORT_STEPS, _STEPS_TO_CATCH_UP = 8, 25, 20
_ALIKE = 1e-5  # Starts this near in mean log-likelihood have found the same thing.
_SLOWED = 1e-3  # a step's gain in the mean log-likelihood
_WORTH_A_SWAP = 5e-3
_SETTLED = 3e-3  # the mean squared move of a row's centre, in standard deviations
_THIN_ROWS = 3


class Sample:
    """Rows on which to compare starts. `size` is how many rows' worth they are."""

    def __init__(self, rows: Rows, spreads: Spreads, form: Form) -> None:
        self.form, self.spreads, self.size, self.total = form, spreads, rows.size, rows.total
        self.floor = spreads.least**2
        order = canonical_order(rows.points, spreads.deviation)
        self._centre = _medians(rows.points[order][:: 1 + len(order) // 200])
        points, self._weight = rows.points[order], None if rows.weight is None else rows.weight[order]
        self._offsets = np.nan_to_num(points - self._centre)
        self.source = MemorySource(Features(len(points), points, []), np.zeros(len(points), np.uint32), self._weight)

    @classmethod
    def of(cls, training: Training, most: int, form: Form) -> Self:
        source, fallback, rate = training.source, training.deviation, np.array([min(most / training.n_rows, 1)])
        block = source.take(source.spread(rate, training.counted, most + 1))
        unknown = np.full(len(fallback), np.inf)
        rows = Rows(block.numbers, None if training.counted else block.weight, -unknown, unknown)
        spreads = Spreads.of(rows, fallback)
        spreads = spreads._replace(least=np.maximum(spreads.least, training.least))
        return cls(rows, spreads.as_one() if form is Form.SPHERICAL else spreads, form)

    def best_start(self, n_components: int, n_starts: int, random: np.random.Generator) -> Gaussians:
        if n_components == 1 or n_starts == 1:
            return self._clusters(n_components, 1, random)
        model, score = self._race(self._clusters(n_components, n_starts, random), n_starts)
        for _ in range(n_components // 2):
            if (rivals := swaps(model, self.form, self.floor, self.size)) is None:
                break
            rival, rival_score = self._race(rivals, len(rivals.means) // n_components, score)
            if rival_score < score + _WORTH_A_SWAP:
                break
            model, score = rival, rival_score
        return model

    def _race(self, model: Gaussians, n_mixtures: int, to_beat: float = -math.inf) -> tuple[Gaussians, float]:
        """Plain EM on several mixtures, dropping those that repeat another or cannot catch up. Returns the best."""
        last, step = np.full(n_mixtures, -np.inf), 0
        while True:
            moments, step = Moments.of_mixtures(self.source, model, len(last)), step + 1
            values = moments.likelihoods / self.total
            gains, scores = values - last, values - self.undeserved(model, len(last), self.size)
            leader = int((scores >= scores.max() - _ALIKE).argmax())
            racing = scores + _STEPS_TO_CATCH_UP * gains > max(scores[leader], to_beat)
            racing &= ~np.tril(np.abs(scores - scores[:, None]) < _ALIKE, -1).any(axis=1)
            goes_on = step < _MOST_SHORT_STEPS and (gains[racing] > _SLOWED).any()
            racing &= goes_on
            racing[leader] = True
            model, last = _keep(maximise(moments, self.form, self.floor), racing), values[racing]
            if not goes_on:
                return model, scores[leader]

    def undeserved(self, model: Gaussians, n_mixtures: int, size: float) -> Floats:
        """What each mixture's mean log-likelihood owes to rounding, and to components of too few rows."""
        shares, n_columns = np.exp(model.log_weights), len(self.floor)
        gains = np.zeros(len(shares))
        if self.spreads.step.any():  # The loss if each value were spread over its rounding step.
            gains += model.precision_diagonals @ (self.spreads.step**2 / 24)
        if self.form is not Form.TIED:
            wide = np.log(self.spreads.scale).sum() + n_columns * math.log(2 * math.pi * math.e) / 2
            gains += self._thin(model, size) * np.maximum(wide - model.log_volumes, 0)
        return (shares * gains).reshape(n_mixtures, -1).sum(axis=1)

    def _thin(self, model: Gaussians, size: float) -> Array:
        """Which components have too few rows to show their spread."""
        return np.exp(model.log_weights) * size < _THIN_ROWS + len(self.floor) * self.form.is_full + 0.5

    def widened(self, model: Gaussians) -> Gaussians:
        """For a fit to more rows, in which a thin component may find others like its own."""
        if self.form is Form.TIED or not (thin := self._thin(model, self.size)).any():
            return model
        added = np.outer(thin, np.exp(model.log_weights) @ diagonals(model.covariances))
        added = added[:, None] * np.eye(len(self.floor)) if model.is_full else added
        return Gaussians(model.log_weights, model.means, model.covariances + added)

    def _clusters(self, n_components: int, n_starts: int, random: np.random.Generator) -> Gaussians:
        """k-means in standardised columns. Starts take turns at the standard deviation and a robust scale."""
        scales = np.array([self.spreads.deviation, self.spreads.scale])[np.arange(n_starts) % 2]
        means = self._centre + self._offsets[self._seeds(n_components, scales, random).ravel()]
        equal, narrow = np.zeros(len(means)), _HARD * scales**2
        for _ in range(_MOST_LLOYD_STEPS):
            moments = Moments.of_mixtures(self.source, Gaussians(equal, means, narrow), n_starts)
            moved, means = ((moments.means - means) / self.spreads.deviation) ** 2, moments.means
            if (moments.weights @ moved).sum() < _SETTLED * n_starts * self.total:
                break
        # One diagonal covariance gives every component a share of the rows around it, however few are its own.
        variances = np.maximum(moments.covariances, self.floor)
        weights = moments.weights / self.total + 1 / (self.size * n_components)
        variances = variances if self.form is Form.TIED else variances.repeat(n_components, axis=0)
        if self.form is Form.SPHERICAL:
            variances[:] = variances.mean(axis=1, keepdims=True)
        covariances = variances[:, None] * np.eye(len(self.floor)) if self.form.is_full else variances
        return Gaussians(np.log(weights / (1 + 1 / self.size)), means, covariances)

    def _seeds(self, count: int, scales: Floats, random: np.random.Generator) -> Indices:
        """Greedy k-means++ (Arthur and Vassilvitskii 2007), for each row of `scales`."""
        offsets, metrics, starts = self._offsets, scales**-2, np.arange(len(scales))
        weight = np.ones(len(offsets)) if self._weight is None else self._weight
        norms = (metrics @ (offsets**2).T)[:, None]
        nearest, seeds = np.full((len(scales), len(offsets)), np.inf), []
        for found in range(count):
            chances = np.cumsum(
                (nearest + 1e-300) * weight if found else np.broadcast_to(weight, nearest.shape), axis=1
            )
            places = random.random((len(scales), 2 + int(math.log(count)) if found else 1)) * chances[:, -1:]
            trials = np.array([row[:-1].searchsorted(some, "right") for row, some in zip(chances, places, strict=True)])
            scaled = offsets[trials] * metrics[:, None]
            squares = (-2 * scaled.reshape(-1, scaled.shape[2]) @ offsets.T).reshape(*trials.shape, -1)
            squares += norms
            squares += (scaled * offsets[trials]).sum(axis=2, keepdims=True)
            np.minimum(squares, nearest[:, None], out=squares)
            costs = squares @ weight
            best = (costs <= costs.min(axis=1, keepdims=True) + 1e-6 * np.abs(costs) + 1e-9).argmax(axis=1)
            nearest = np.maximum(squares[starts, best], 0)
            seeds.append(trials[starts, best])
        return np.transpose(seeds)


def _keep(model: Gaussians, mixtures: Array) -> Gaussians:
    return Gaussians(*(part[mixtures.repeat(len(part) // len(mixtures))] for part in model.parameters))


def _medians(points: Floats) -> Floats:
    middles = (points == points).sum(axis=0) // 2
    return np.nan_to_num(np.sort(points, axis=0)[middles, np.arange(len(middles))])
