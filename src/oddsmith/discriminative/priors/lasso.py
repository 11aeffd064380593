"""Fit a linear model under a Laplace or elastic-net prior.

Proximal Newton runs on the columns in use and the most promising others, and a pass over all columns then shows
whether any was wrongly left out. If those in play are too many for their Hessian, L-BFGS takes over.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats, Indices, is_sparse
from oddsmith.data.block import Block
from oddsmith.data.mapped import GATHERED_CELLS, MappedSource
from oddsmith.data.schema import Schema
from oddsmith.data.source import Source
from oddsmith.devices import beside
from oddsmith.discriminative.block_hessian import BlockHessian
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.exact_hessian import MAX_PARAMETERS, information
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.priors.proximal import ProximalNewton
from oddsmith.kernels.gram import dense_gram_cost
from oddsmith.optimize.absolute import with_l1
from oddsmith.optimize.lbfgs import lbfgs_steps
from oddsmith.optimize.objective import Step
from oddsmith.optimize.stopping import Result, Rules, Stop, follow

_ALL_COLUMNS = 100  # Up to here, picking columns out saves nothing.
_FIRST_COLUMNS = 30
_AFFORDABLE_PASSES, _HESSIANS_A_FIT = 25.0, 3
_STEP_NS = 1e5  # Python's share of one step.
_ROUGH, _ROUNDING = 1e-3, 1e-15


class Part:
    """The loss as a function of the coefficients of the features `kept`, with all others at zero."""

    def __init__(self, loss: Loss, kept: Array, always_newton: bool = False) -> None:
        self.kept, self.places, self._whole = kept, np.tile(kept, loss.shape[0]).nonzero()[0], loss
        self._own, is_cheaper = loss, True
        if not kept.all():
            design, columns = loss.design, kept[loss.design.numbers].nonzero()[0]
            schema = Schema([*(design.schema.numeric[j] for j in columns), *design.schema.categorical], True)
            picked = MappedSource(loss.source, partial(_some_columns, columns), len(columns))
            is_small = picked.n_rows * (len(columns) + len(schema.categorical)) <= GATHERED_CELLS
            source: Source = picked.gathered() if is_small else picked
            self._own = Loss(source, Design(schema, design.profile.of_columns(columns)), loss.penalty[kept])
            is_cheaper = is_small and self._own.design.row_cost < design.row_cost
        # These do not refer to the part, so that its rows are freed as soon as it is dropped.
        evaluate = self._own.evaluate if is_cheaper else partial(_through, loss, self.places)
        price = 0.0 if always_newton else _price(loss, kept, self._own if is_cheaper else loss)
        self._newton = ProximalNewton(evaluate, partial(_curvature, self._own), price)

    def steps(self, point: Floats, l1: Floats) -> Iterator[Step]:
        """From a point of the whole loss. The steps' own points hold only the coefficients kept."""
        (value, gradient), places = self._whole.evaluate(point), self.places
        self._own.penalty = self._whole.penalty[self.kept]
        ridge = np.concatenate([self._own.penalty] * self._own.shape[0])
        return self._newton.steps(point[places], value, gradient[places], ridge, l1[places])

    def fit(self, point: Floats, l1: Floats, rules: Rules) -> Result:
        return follow(self.steps(point, l1), rules._replace(settled=self._own.settled))


def _spread(point: Floats, places: Indices, size: int) -> Floats:
    whole = np.zeros(size)
    whole[places] = point
    return whole


def _through(loss: Loss, places: Indices, point: Floats) -> tuple[float, Floats]:
    value, gradient = loss.evaluate(_spread(point, places, loss.size))
    return value, gradient[places]


def _curvature(loss: Loss, point: Floats) -> Floats:
    return information(loss.source, loss.design, point.reshape(loss.shape))


def _price(loss: Loss, kept: Array, passed: Loss) -> float:
    """What the Hessian of the features `kept` costs, in steps that evaluate `passed`."""
    design, n_rows, size = loss.design, loss.source.n_rows, loss.shape[0] * int(kept.sum())
    work = math.comb(design.n_classes, 2) * dense_gram_cost(int(kept[: design.width].sum())) + 20 * size**2 / n_rows
    return math.inf if size > MAX_PARAMETERS else 1 + work / (passed.design.row_cost + _STEP_NS / n_rows)


def _some_columns(columns: Indices, block: Block) -> Block:
    numbers: Any = block.numbers
    if is_sparse(numbers):
        picked = numbers.matrix[:, columns].toarray()
    else:  # `take` is faster, but would first copy any other layout whole.
        picked = numbers.take(beside(columns, numbers), axis=1) if numbers.flags.c_contiguous else numbers[:, columns]
    return block._replace(numbers=picked.astype(np.float64, copy=False))


class Lasso:
    """Set `loss.penalty` and `l1`, which is flat like the point, before each fit."""

    l1: Floats

    def __init__(self, loss: Loss) -> None:
        self.loss, self._is_narrow = loss, len(loss.design.scale) <= _ALL_COLUMNS
        self._part: Part | None = None
        self._budget, self._refused = _AFFORDABLE_PASSES, math.inf  # The most to pay for a Hessian; the last price.

    def _affordable(self, kept: Array) -> Part | None:
        price = _price(self.loss, kept, self.loss)
        self._refused = price if price > self._budget else math.inf
        return Part(self.loss, kept) if price <= self._budget and price < math.inf else None

    def fit(self, start: Floats, tolerance: float) -> Result:
        rules = Rules(max(tolerance, _ROUNDING), weight=self.loss.design.total_weight, leap=False)
        if self._is_narrow and self._part is None:
            self._part = self._affordable(np.ones(self.loss.shape[1], bool))
        if not self._is_narrow:
            result = follow(self._rounds(start, rules), rules)
        elif self._part is not None:
            result = self._part.fit(start, self.l1, rules._replace(leap=True))
        else:
            return self._without_hessian(start, rules)
        return result if result.stop is Stop.CONVERGED else self._without_hessian(result.point, rules)

    def _without_hessian(self, start: Floats, rules: Rules) -> Result:
        """On correlated columns L-BFGS crawls. Once it has cost a few Hessians, they are bought after all."""
        if self._refused == math.inf:
            return self._by_lbfgs(start, rules)
        result = self._by_lbfgs(start, rules._replace(max_steps=int(_HESSIANS_A_FIT * self._refused)))
        if result.stop is not Stop.STEP_LIMIT:
            return result
        self._budget = math.inf
        return self.fit(result.point, rules.tolerance)

    def _by_lbfgs(self, start: Floats, rules: Rules) -> Result:
        theta = start.reshape(self.loss.shape)
        diagonal = BlockHessian(self.loss.source, self.loss.design, theta, diagonal=True).diagonal() + self.loss.penalty
        inverse = (self.loss.design.active / (diagonal + 1e-12 * diagonal[:, :1] + 1e-300)).ravel()
        return follow(lbfgs_steps(self.loss.evaluate, start, self.l1, lambda gradient: gradient * inverse), rules)

    def _rounds(self, point: Floats, rules: Rules) -> Iterator[Step]:
        """A step for each fit to some of the columns. They end early, with an unknown gap, if that grows too dear."""
        loss, numbers, before, is_solved, has_failed = self.loss, self.loss.design.numbers, math.inf, False, False
        while True:
            smooth, gradient = loss.evaluate(point)
            value, slope = with_l1(point, smooth, gradient, self.l1)
            used, wanting = (each.reshape(loss.shape)[:, numbers].any(axis=0) for each in (point, slope))
            is_whole = self._part is not None and self._part.kept[numbers][used | wanting].all()
            # Columns that tie with one in use may always seem wanting, and gain nothing.
            gap = math.inf if not is_solved else 0.0 if is_whole else abs(before - value)
            yield Step(point, value, slope, gap=gap)
            if not (is_whole or has_failed):
                self._part = None  # Free it before the next is made.
                self._part = self._affordable(self._promising(used, wanting, gradient))
            if self._part is None or has_failed:
                return
            is_rough = not self._part.kept[numbers][wanting].all() and before - value > _ROUGH * value
            tolerance = max(_ROUGH * is_rough, rules.tolerance)
            result = self._part.fit(point, self.l1, rules._replace(tolerance=tolerance, leap=True))
            point, before = _spread(result.point, self._part.places, loss.size), value
            has_failed = result.stop is not Stop.CONVERGED
            is_solved = not (is_rough or has_failed)

    def _promising(self, used: Any, wanting: Any, gradient: Floats) -> Array:
        design, n_used, n_wanting = self.loss.design, int(used.sum()), int((wanting & ~used).sum())
        count = n_used + min(max(2 * n_wanting, n_used // 4, _FIRST_COLUMNS), max(n_used, _FIRST_COLUMNS))
        if design.is_sparse:  # Columns are dear to pick out, so it is done once or not at all.
            count = max(count, n_used + n_wanting)
        kept = np.ones(design.n_features, bool)
        if count < len(used):
            slopes, bars = (each.reshape(self.loss.shape)[:, design.numbers] for each in (gradient, self.l1))
            pressure = np.divide(np.abs(slopes).max(axis=0), bars[0], out=np.zeros(len(used)), where=bars[0] > 0)
            kept[1 + np.argpartition(np.where(used, -np.inf, -pressure), count)[count:]] = False
        kept[1 + design.gaps] = True  # Their indicators are made from them.
        return kept
