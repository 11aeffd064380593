"""An approximate Hessian whose size is linear in the numbers of classes and levels.

It ignores how classes interact, and how a categorical column interacts with any other. What it keeps is
what would make a fit crawl: correlated numbers (pooled over the classes), every feature's overlap with the
intercept, and the direction in which a column's levels all move together, which only the prior holds.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.data.source import Source, add_in_place
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.grams import JITTER, ByClass, own_curvatures, row_weighted
from oddsmith.discriminative.scoring import score_block
from oddsmith.kernels.gram import add_dense_gram, add_power_sums, dense_gram_cost
from oddsmith.kernels.levels import add_by_level
from oddsmith.kernels.linear import PROBABILITIES
from oddsmith.optimize.objective import Solve

_MAX_DENSE_CELLS = 2_000_000
_DENSE_PASSES = 10


def keeps_correlations(source: Source, design: Design) -> bool:
    """If not, numbers too get only their diagonal."""
    if design.is_sparse and dense_gram_cost(design.width) > _DENSE_PASSES * design.row_cost:
        return False
    return design.n_scores * design.width**2 <= _MAX_DENSE_CELLS and design.width <= source.n_rows


def block_row_cost(source: Source, design: Design) -> float:
    dense = dense_gram_cost(design.width) if keeps_correlations(source, design) else design.width * source.fill
    return 2 * design.row_cost + dense + 4 * design.n_scores


class BlockHessian:
    def __init__(self, source: Source, design: Design, theta: Floats, diagonal: bool = False) -> None:
        self._design = design
        # With more columns than rows, their curvature is packed into as many directions as there are rows.
        self._crowding = max(1.0, source.fill * design.width / source.n_rows)
        self._correlated = correlated = not diagonal and keeps_correlations(source, design)
        n_scores, width = design.n_scores, design.width
        size = theta.size + width * (width if correlated else n_scores)

        def parts(totals: Floats) -> tuple[Floats, Floats]:
            """Each class's sums of every feature; then the pooled Gram matrix, or else each class's squares."""
            return totals[: theta.size].reshape(theta.shape), totals[theta.size :].reshape(-1, width)

        def add(totals: Floats | None, block: Block) -> Floats:
            totals = np.zeros(size) if totals is None else totals
            sums, squares = parts(totals)
            for part in block.parts(design.n_classes):
                weights = row_weighted(own_curvatures(score_block(design, theta, PROBABILITIES, part).T), part)
                add_power_sums(part.numbers, design.layout, weights, sums[:, :width], None if correlated else squares)
                add_by_level(part.codes, design.offsets, weights, sums)
                if correlated:
                    add_dense_gram(part.numbers, design.layout, weights.sum(axis=0), np.float64, squares)
            return totals

        totals = source.fold(add, add_in_place, block_row_cost(source, design), 8 * size)
        self._weighted_sums, self._squares = parts(totals)

    def diagonal(self) -> Floats:
        """Of a Hessian made with `diagonal`."""
        return np.hstack([np.abs(self._squares), self._weighted_sums[:, self._design.width :]])

    def variances(self, penalty: Floats) -> Floats:
        """Roughly, the diagonal of the inverse."""
        width, sums = self._design.width, self._weighted_sums
        ridge, means = self._ridge(penalty), sums[:, 1:width] / (sums[:, :1] + 1e-300)
        variances, curvature = 1 / (np.abs(sums) + ridge), self._curvature_of_numbers(ridge[:, 1:width], means)
        variances[:, 1:width] = ByClass(curvature, ridge[:, 1:width]).variances if self._correlated else 1 / curvature
        return variances

    def _ridge(self, penalty: Floats) -> Floats:
        total = self._weighted_sums[:, :1] + 1e-300
        return np.where(self._design.active, penalty + 1e-20 * total, total)

    def solver(self, penalty: Floats) -> Solve:
        design, width = self._design, self._design.width
        total = self._weighted_sums[:, :1] + 1e-300
        means = self._weighted_sums[:, 1:] / total
        ridge = self._ridge(penalty)
        curvature = self._curvature_of_numbers(ridge[:, 1:width], means[:, : width - 1])
        solve_numbers = ByClass(curvature, ridge[:, 1:width]).solve if self._correlated else lambda x: x / curvature
        solve_levels = self._levels_solver(ridge[:, width:])

        def solve(gradient: Floats) -> Floats:
            slopes = gradient.reshape(design.n_scores, -1)
            step, centred = np.empty_like(slopes), means * -slopes[:, :1]
            centred += slopes[:, 1:]
            step[:, 1:width] = solve_numbers(centred[:, : width - 1])
            if design.categories:
                step[:, width:] = solve_levels(centred[:, width - 1 :])
            step[:, 0] = slopes[:, 0] / total[:, 0] - np.vecdot(means, step[:, 1:])
            if design.n_scores > 1:
                step -= step.mean(axis=0)
            return step.ravel()

        return solve

    def _curvature_of_numbers(self, ridge: Floats, means: Floats) -> Floats:
        """Once centred: a matrix a class, without the ridge; or else a diagonal a class, with it."""
        totals, sums = self._weighted_sums[:, 0], self._weighted_sums[:, 1 : self._design.width]
        if not self._correlated:
            squares = self._squares[:, 1:]
            return self._crowding * np.abs(squares - sums * means) + JITTER * np.abs(squares) + ridge
        gram = self._squares[1:, 1:]
        pooled = gram - sums.T @ means + JITTER * np.diag(gram.diagonal())
        return np.multiply.outer(totals / (totals.sum() + 1e-300), pooled)

    def _levels_solver(self, ridge: Floats) -> Solve:
        """Once centred, a column's block is a diagonal less one outer product: Sherman and Morrison invert it."""
        design = self._design
        own = self._weighted_sums[:, design.width :]
        starts, sizes = design.offsets - design.width, np.diff(design.schema.code_starts)
        inverse = 1 / (own + ridge)
        shares = own * inverse
        slack = np.add.reduceat(shares * ridge + JITTER * own, starts, axis=1) + 1e-300

        def solve(slopes: Floats) -> Floats:
            together = np.add.reduceat(shares * slopes, starts, axis=1) / slack
            return inverse * slopes + shares * np.repeat(together, sizes, axis=1)

        return solve
