"""Which features are combinations of earlier ones, and so have no coefficient that the rows could determine."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.grams import mirrored, weighted_grams

_LEFT_OVER = 3e-12  # The share of a feature's squares that is unexplained, below which it is rounding.
_PLAINLY_LEFT_OVER = 1e-8
_TAKES_PART = 1e-5


class Dependence(NamedTuple):
    independent: Indices
    redundant: Indices
    null: Floats  # For each redundant feature, a change of coefficients that alters no training row's score.


def _is_definite(matrix: Floats, left_over: float) -> bool:
    factor, failed = dpotrf(matrix, lower=True)
    return not failed and bool((factor.diagonal() ** 2 > left_over * matrix.diagonal()).all())


def independent_of_earlier(matrix: Floats) -> Array:
    """A mask of the columns of a positive semi-definite matrix that add something to those before them."""
    if _is_definite(matrix, _LEFT_OVER):
        return np.ones(len(matrix), bool)
    rows, kept, rank = np.zeros_like(matrix), np.zeros(len(matrix), bool), 0
    for j in range(len(matrix)):
        rest = matrix[j, j:] - np.dot(rows[:rank, j], rows[:rank, j:])
        if rest[0] > _LEFT_OVER * matrix[j, j]:
            rows[rank, j:], kept[j], rank = rest / np.sqrt(rest[0]), True, rank + 1
    return kept


def dependence_in(source: Source, design: Design, hessian: Floats | None = None) -> Dependence:
    """Among the intercept and the reported terms, in their order, less each column's first level.

    A `hessian` in which they are all independent saves a pass over the rows.
    """
    order = np.array([0, *(feature for feature in design.terms[0].tolist() if feature not in design.references)])
    order = order[design.active[order]]
    if hessian is not None and _is_definite(hessian[np.ix_(order, order)], _PLAINLY_LEFT_OVER):
        return Dependence(order, order[:0], np.zeros((0, design.n_features)))
    zeros = np.zeros((design.n_scores, design.n_features))
    gram = mirrored(weighted_grams(source, design, zeros, lambda chances: [np.ones_like(chances[0])], 1, np.float64)[0])
    kept = independent_of_earlier(gram[np.ix_(order, order)])
    independent, redundant = order[kept], order[~kept]
    null = np.zeros((len(redundant), design.n_features))
    if redundant.size:
        parts = np.linalg.solve(gram[np.ix_(independent, independent)], gram[np.ix_(independent, redundant)]).T
        sizes = np.sqrt(gram.diagonal())
        null[:, independent] = np.where(
            np.abs(parts) * sizes[independent] > _TAKES_PART * sizes[redundant, None], -parts, 0
        )
        null[np.arange(len(redundant)), redundant] = 1.0
    return Dependence(independent, redundant, null)


def free_places(design: Design, features: Indices) -> Indices:
    """Where those features lie in the flattened coefficients, with a softmax's first class held at zero."""
    scores = np.arange(design.n_scores > 1, design.n_scores)
    return (scores[:, None] * design.n_features + features).ravel()
