"""What the Hessians are made of: Gram matrices of the features, with rows weighted by their probabilities."""

from collections.abc import Callable, Iterable

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.data.source import Source, add_in_place
from oddsmith.devices import is_on_gpu
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.scoring import score_block
from oddsmith.kernels.gram import add_dense_gram, add_level_gram, dense_gram_cost
from oddsmith.kernels.linear import PROBABILITIES

JITTER = 1e-11  # Added to an approximate Hessian's diagonal, in proportion, so that collinear columns pass.


def row_weighted(values: Floats, block: Block) -> Floats:
    return values * block.weight if block.weight.size else values


def own_curvatures(chances: Floats) -> Floats:
    """p (1 - p) for each score and row, from probabilities shaped (classes, rows)."""
    own, rest = (chances[1:], chances[:1]) if len(chances) == 2 else (chances, np.maximum(1 - chances, 1e-16))
    return own * rest if is_on_gpu(own) else np.multiply(own, rest, order="C")


def grams_row_cost(design: Design, count: int) -> float:
    n_columns = len(design.offsets)
    levels = n_columns * (2 + 0.3 * design.width + 0.6 * n_columns)
    return design.row_cost + count * (dense_gram_cost(design.width) + levels)


def weighted_grams(
    source: Source, design: Design, theta: Floats, weigh: Callable[[Floats], Iterable[Floats]], count: int, real: type
) -> Floats:
    """The lower triangles of `count` matrices. `weigh` turns a block's probabilities into each one's row weights."""

    def add(grams: Floats | None, block: Block) -> Floats:
        grams = np.zeros((count, design.n_features, design.n_features)) if grams is None else grams
        for part in block.parts(design.n_classes):
            for gram, curvature in zip(grams, weigh(score_block(design, theta, PROBABILITIES, part).T), strict=True):
                weight = row_weighted(curvature, part)
                add_dense_gram(part.numbers, design.layout, weight, real, gram[: design.width, : design.width])
                if design.categories:
                    add_level_gram(part.numbers, part.codes, design.layout, weight, gram)
        return grams

    return source.fold(add, add_in_place, grams_row_cost(design, count), 8 * count * design.n_features**2)


def mirrored(lower: Floats) -> Floats:
    return np.tril(lower) + np.tril(lower, -1).swapaxes(-1, -2)


class ByClass:
    """The inverse of each class's own matrix plus `ridge`. The matrices are overwritten."""

    def __init__(self, matrices: Floats, ridge: Floats) -> None:
        diagonal = np.einsum("kjj->kj", matrices)
        diagonal += ridge
        self._units = 1 / np.sqrt(diagonal)
        matrices *= self._units[:, :, None]
        matrices *= self._units[:, None, :]
        self._inverse = np.linalg.inv(matrices)

    def solve(self, slopes: Floats) -> Floats:
        return self._units * np.matmul(self._inverse, (self._units * slopes)[:, :, None])[:, :, 0]

    @property
    def variances(self) -> Floats:
        return np.einsum("kjj->kj", self._inverse) * self._units**2
