"""Fit a linear model under a Laplace or elastic-net prior.

While the coefficients in play are few, each step minimises the quadratic model with its penalty, by coordinate descent
on their Hessian, which BFGS keeps current from step to step and from fit to fit. Otherwise L-BFGS takes over.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv

from oddsmith.arrays import NOTHING, Array, Floats, Indices, is_sparse
from oddsmith.data.block import Block
from oddsmith.data.mapped import MappedSource
from oddsmith.data.schema import Schema
from oddsmith.discriminative.block_hessian import BlockHessian
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.exact_hessian import MAX_PARAMETERS, information
from oddsmith.discriminative.loss import Loss
from oddsmith.kernels.coordinates import sweep
from oddsmith.kernels.gram import dense_gram_cost
from oddsmith.optimize.absolute import with_l1
from oddsmith.optimize.lbfgs import lbfgs_steps
from oddsmith.optimize.line_search import backtrack
from oddsmith.optimize.objective import Step
from oddsmith.optimize.stopping import Result, Rules, Stop, follow

_ALL_COLUMNS = 100  # Up to here, picking columns out saves nothing.
_FIRST_COLUMNS = 30
_AFFORDABLE_PASSES = 25.0
_GOOD_RATE = 0.02
_SWEEPS, _ROUNDS, _SOLVED = 40, 50, 1e-8
_ROUNDING = 1e-15


class Lasso:
    """Set `loss.penalty` and `l1`, which is flat like the point, before each fit."""

    l1: Floats

    def __init__(self, loss: Loss, always_newton: bool = False) -> None:
        self.loss, self._always_newton = loss, always_newton
        self._kept: Array = np.ones(loss.design.n_features, bool)  # The features that the Hessian is of.
        self._places: Indices | None = None
        self._hessian, self._age, self._price = NOTHING, 0, 0.0

    def _penalised(self, point: Floats) -> tuple[float, Floats]:
        return with_l1(point, *self.loss.evaluate(point), self.l1)

    def fit(self, start: Floats, tolerance: float) -> Result:
        rules = Rules(max(tolerance, _ROUNDING), weight=self.loss.design.total_weight, settled=self.loss.settled)
        result = follow(self.newton_steps(start), rules)
        if result.stop is Stop.CONVERGED:
            return result
        theta = result.point.reshape(self.loss.shape)
        diagonal = BlockHessian(self.loss.source, self.loss.design, theta, diagonal=True).diagonal() + self.loss.penalty
        inverse = (self.loss.design.active / (diagonal + 1e-12 * diagonal[:, :1] + 1e-300)).ravel()
        steps = lbfgs_steps(self.loss.evaluate, result.point, self.l1, lambda gradient: gradient * inverse)
        return follow(steps, rules._replace(leap=False, settled=None))

    def newton_steps(self, point: Floats) -> Iterator[Step]:
        """They end early, with an unknown gap, if the Hessian grows too dear."""
        last_gap, rate = 0.0, 0.0
        while True:
            (value, slope), gradient = self._penalised(point), self.loss.evaluate(point)[1]
            is_poor = self._always_newton or (rate > _GOOD_RATE and self._age >= self._price)
            if not self._prepare(point, gradient, slope, is_poor):
                yield Step(point, value, slope)
                return
            places, direction = self._places, np.zeros_like(point)
            direction[places], gap = self._model_step(point[places], gradient[places])
            rate = gap / last_gap if last_gap else 0.0
            is_whole = np.count_nonzero(slope[places]) == np.count_nonzero(slope)
            known = abs(gap) if is_whole else np.inf
            yield Step(point, value, slope, direction, known, known * (min(max(rate, 0.01), 1.0) if last_gap else 1.0))
            landing = backtrack(self._penalised, point, value, direction, -gap) if gap > 0 else None
            if landing is None:
                if not self._age:
                    return
                self._places, last_gap = None, 0.0
                continue
            move = (landing.point - point)[places]
            self._learn(move, (self.loss.evaluate(landing.point)[1] - gradient)[places] - self._ridge() * move)
            point, last_gap, rate = landing.point, gap, max(rate, landing.trials - 1)
            self._age += landing.trials

    def _ridge(self) -> Floats:
        return np.broadcast_to(self.loss.penalty, self.loss.shape).ravel()[self._places]

    def _prepare(self, point: Floats, gradient: Floats, slope: Floats, is_poor: bool) -> bool:
        """Have a Hessian for the columns in use and the most promising others. False if that costs too much."""
        design, shape, n_rows = self.loss.design, self.loss.shape, self.loss.source.n_rows
        used, wanting = (np.any(each.reshape(shape)[:, design.numbers], axis=0) for each in (point, slope))
        if self._places is not None and not is_poor and self._kept[design.numbers][used | wanting].all():
            return True
        self._kept[design.numbers] = self._promising(used, wanting, gradient)
        self._kept[1 + design.gaps] = True  # Their indicators are made from them.
        n_pairs, size = math.comb(design.n_classes, 2), shape[0] * int(self._kept.sum())
        work = n_pairs * dense_gram_cost(int(self._kept[: design.width].sum())) + 20 * size**2 / n_rows
        self._price = 1 + work / (design.row_cost + 1e5 / n_rows)
        if size > MAX_PARAMETERS or (self._price > _AFFORDABLE_PASSES and not self._always_newton):
            self._places = None
            return False
        self._build(point.reshape(shape))
        return True

    def _promising(self, used: Any, wanting: Any, gradient: Floats) -> Array:
        n_used, n_wanting, chosen = int(used.sum()), int((wanting & ~used).sum()), np.ones(len(used), bool)
        count = n_used + min(max(2 * n_wanting, n_used // 4, _FIRST_COLUMNS), max(n_used, _FIRST_COLUMNS))
        if self.loss.design.is_sparse:  # Columns are dear to pick out, so it is done once or not at all.
            count = max(count, n_used + n_wanting)
        if len(used) > max(_ALL_COLUMNS, count):
            slopes, bars = (each.reshape(self.loss.shape)[:, self.loss.design.numbers] for each in (gradient, self.l1))
            pressure = np.divide(np.abs(slopes).max(axis=0), bars[0], out=np.zeros(len(used)), where=bars[0] > 0)
            chosen[np.argpartition(np.where(used, -np.inf, -pressure), count)[count:]] = False
        return chosen

    def _build(self, theta: Floats) -> None:
        source, design = self.loss.source, self.loss.design
        if not self._kept.all():
            columns = self._kept[design.numbers].nonzero()[0]
            source = MappedSource(source, lambda block: _some_columns(block, columns), len(columns))
            schema = Schema([*(design.schema.numeric[j] for j in columns), *design.schema.categorical], True)
            design = Design(schema, design.profile.of_columns(columns))
        self._hessian = information(source, design, np.ascontiguousarray(theta[:, self._kept]))
        self._places, self._age = np.tile(self._kept, len(theta)).nonzero()[0], 0

    def _learn(self, move: Floats, change: Floats) -> None:
        expected = np.dot(self._hessian, move)
        bent, foreseen = move.dot(change), move.dot(expected)
        # A move along which the rows barely bend says nothing that rounding has not drowned.
        if min(bent, foreseen) > 1e-8 * self._hessian.diagonal().dot(move**2):
            self._hessian += np.dot(
                np.column_stack([change / bent, -expected / foreseen]), np.array([change, expected])
            )

    def _model_step(self, point: Floats, gradient: Floats) -> tuple[Floats, float]:
        """The move to the model's minimum, and how much lower that is."""
        hessian, l1 = self._hessian.copy(), self.l1[self._places]
        diagonal = np.einsum("jj->j", hessian)
        diagonal += 1e-13 * diagonal + self._ridge() + 1e-30 * diagonal[0] + 1e-300
        moved, slopes = point.copy(), gradient.copy()
        for _ in range(_ROUNDS):
            if sweep(hessian, l1, moved, slopes, _SWEEPS, _SOLVED) or _jump(hessian, l1, moved, slopes):
                break
        move = moved - point
        signs = np.sign(moved)
        change = np.where(signs == np.sign(point), signs * move, np.abs(moved) - np.abs(point))
        return move, -float(move.dot(gradient + slopes) / 2 + l1.dot(change))


def _jump(hessian: Floats, l1: Floats, point: Floats, gradient: Floats) -> bool:
    """Where sweeps crawl, solve for the coefficients in use and go as far as their signs hold. True at the minimum."""
    free = np.flatnonzero((point != 0) | (l1 == 0))
    _, move, failed = dposv(hessian[np.ix_(free, free)], -(gradient + l1 * np.sign(point))[free])
    if failed:
        return False
    crossing = (point[free] * (point[free] + move) < 0) & (l1[free] > 0)
    reach = np.where(crossing, -point[free] / np.where(crossing, move, 1.0), 1.0)
    move = np.where(crossing & (reach == reach.min()), -point[free], reach.min() * move)
    point[free] += move
    gradient += np.dot(move, hessian[free])
    return not crossing.any() and bool((np.abs(gradient) <= l1)[(point == 0) & (l1 > 0)].all())


def _some_columns(block: Block, columns: Indices) -> Block:
    numbers: Any = block.numbers
    picked = numbers.matrix[:, columns].toarray() if is_sparse(numbers) else numbers[:, columns]
    return block._replace(numbers=np.asarray(picked, np.float64))
