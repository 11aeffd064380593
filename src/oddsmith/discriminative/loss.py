"""The negative log-posterior of a linear model, as an objective over flattened coefficients."""

from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.data.source import Source
from oddsmith.discriminative.block_hessian import BlockHessian, block_row_cost, keeps_correlations
from oddsmith.discriminative.class_hessian import MAX_CLASS_CELLS, ClassHessian
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.exact_hessian import MAX_PARAMETERS, ExactHessian
from oddsmith.discriminative.grams import grams_row_cost
from oddsmith.discriminative.row_loss import RowLoss
from oddsmith.kernels.linear import add_loss
from oddsmith.optimize.objective import MEMORY, Curvature, Solve

Hessian = ExactHessian | ClassHessian | BlockHessian

_CALL_NS = 20_000  # Python's share of one pass.
_FEW_ROWS = 50
_SPARSE_MEMORY = 7  # More secants cost as much as a sparse pass, and save few.


class Loss(RowLoss):
    """`penalty` is each feature's prior precision, and may be changed between fits."""

    def __init__(self, source: Source, design: Design, penalty: Floats) -> None:
        super().__init__(source, (design.n_scores, design.n_features), penalty, design.row_cost)
        self.design = design
        self.hessian: Hessian | None = None  # The latest, perhaps a sample's.

    @property
    def curvatures(self) -> list[Curvature]:
        source, design = self.source, self.design
        one_pass = source.n_rows * design.row_cost + _CALL_NS + 50 * self.size
        correlated = keeps_correlations(source, design)
        options, memory = [], _SPARSE_MEMORY if design.is_sparse and not correlated else MEMORY

        def offer(kind: type[Hessian], row_cost: float, calls: float, algebra: float) -> None:
            time = source.n_rows * row_cost + calls * _CALL_NS + algebra
            options.append(Curvature(partial(self._build, kind), time / one_pass, kind is ExactHessian, memory))

        n_scores, n_features = self.shape
        if n_scores > 1 or design.categories or not correlated or self.size > MAX_PARAMETERS:
            offer(BlockHessian, block_row_cost(source, design), 6, correlated * n_scores * design.width**3 / 10)
        if n_scores > 4 and n_scores * n_features**2 <= MAX_CLASS_CELLS:
            offer(ClassHessian, 1.5 * grams_row_cost(design, n_scores), 4 + 2 * n_scores, n_scores * n_features**3 / 10)
        if self.size <= MAX_PARAMETERS:
            n_pairs = design.n_classes * (design.n_classes - 1) // 2
            algebra = self.size**3 / 100 + 3 * self.size**2
            offer(ExactHessian, grams_row_cost(design, n_pairs), 0.5 + 2 * n_pairs, algebra)
        return options

    def _build(self, kind: type[Hessian], point: Floats) -> Solve:
        return self.renew(kind, point).solver(self.penalty)

    def renew(self, kind: type[Hessian], point: Floats) -> Hessian:
        self.hessian = None  # Free it before the next is made.
        self.hessian = kind(self.source, self.design, point.reshape(self.shape))
        return self.hessian

    def settled(self, point: Floats, move: Floats) -> bool:
        """False while a move still shifts some outlying row's score.

        One value such as 999999999 gives its column so much curvature that the gap looks closed, until that
        row is fitted so well that it drops out and the other rows can be heard.
        """
        numbers = self.design.numbers
        size, change = (np.abs(point.reshape(self.shape)[:, numbers]), np.abs(move.reshape(self.shape)[:, numbers]))
        return bool(((change - 1e-3 * size) * self.design.reach[numbers]).max(initial=0) < 0.01)

    def measure(self, point: Floats) -> tuple[float, Floats, float]:
        """The value, the gradient, and the total curvature: the sum of p (1 - p) over rows and scores."""
        sums = self.sums(point)
        return *self.with_prior(point, sums), float(sums[-1])

    def _add(self, point: Floats, sums: Floats, block: Block) -> None:
        theta = point.reshape(self.shape)
        add_loss(block.numbers, block.codes, block.target, block.weight, self.design.layout, theta, sums)

    def over(self, source: Source) -> Loss:
        return Loss(source, self.design, self.penalty)

    @property
    def tolerance(self) -> float:
        """The relative gap to leave. A small problem is finished almost to rounding, which costs it little."""
        if self.source.n_rows <= _FEW_ROWS:
            return 1e-20
        work = self.source.n_rows * self.design.row_cost + 250 * self.size * self.design.is_sparse
        return min(max(1e-23 * work**2, 1e-20 if self.size <= 256 else 1e-13), 1e-10)
