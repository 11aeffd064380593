"""The weighted moments of several groups of rows, which QDA, LDA, naive Bayes and EM's M-step all start from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddsmith.arrays import NOTHING, Array, Codes, Floats
from oddsmith.data.block import Block
from oddsmith.data.profile import ROUNDING
from oddsmith.data.source import Source, add_in_place
from oddsmith.density.normal.gaussians import Gaussians, diagonals
from oddsmith.kernels import gaussians as kernels
from oddsmith.kernels.panels import padded

_LEAST_WEIGHT = 1e-300
_MOST_CANCELLED = 1e4
_ONLY_MEANS = np.empty((0, 0, 0)), np.empty((0, 0, 0)), NOTHING, NOTHING


@dataclass(eq=False)
class Moments:
    """Sums about a centre for each group, as `kernels.Sums` lists them. A run of groups may pool its products."""

    centres: Floats
    weights: Floats
    missing: Floats
    first: Floats
    second: Floats
    likelihoods: Floats

    @classmethod
    def zero(cls, centres: Floats, n_covariances: int, is_full: bool, n_mixtures: int = 1) -> Self:
        width = padded(centres.shape[1])
        second = np.zeros((n_covariances, max(width, 4) if is_full else 1, width))
        missing, first = np.zeros((2, *centres.shape))
        return cls(centres, np.zeros(len(centres)), missing, first, second, np.zeros(n_mixtures))

    @classmethod
    def of_classes(
        cls, source: Source, shape: tuple[int, int], n_covariances: int, is_full: bool, model: Gaussians | None = None
    ) -> Self:
        """With no model to fill the gaps, a missing value spoils the products of two columns, and nothing else."""

        def about(centres: Floats) -> Any:
            def add(total: Self | None, block: Block) -> Self:
                total = total or cls.zero(centres if model else centres.copy(), n_covariances, is_full)
                parts = model.model if model else (total.centres, *_ONLY_MEANS)
                return total._add(
                    block, block.target, parts, kernels.scratch_for(block.numbers.shape, 1, is_full, shape[0])
                )

            size = shape[1] ** (1 + is_full)
            return source.fold(add, cls._merge, 5 + shape[1] / 2 + size / 60, 8 * n_covariances * size)

        if model is not None:
            return about(model.means)
        moments = about(np.full(shape, kernels.NO_CENTRE))
        # A class's first row is its centre. If that is a light outlier, the products have lost their digits.
        return (
            about(moments.means) if (moments.squares > _MOST_CANCELLED * diagonals(moments.scatter)).any() else moments
        )

    @classmethod
    def of_mixtures(cls, source: Source, model: Gaussians, n_mixtures: int = 1) -> Self:
        """The E-step: each row counts towards each component by its responsibility."""

        def add(total: Self | None, block: Block) -> Self:
            total = total or cls.zero(model.means, len(model.covariances), model.is_full, n_mixtures)
            scratch = kernels.scratch_for(block.numbers.shape, len(model.means) // n_mixtures, model.is_full)
            return total._add(block, block.target[:0], parts, scratch)

        parts = model.model
        return source.fold(add, cls._merge, 2 * model.row_cost, model.covariances.nbytes)

    @property
    def _sums(self) -> kernels.Sums:
        return self.weights, self.missing, self.first, self.second, self.likelihoods

    def _add(self, block: Block, target: Codes, model: kernels.Model, scratch: kernels.Scratch) -> Self:
        kernels.add_sums(block.numbers, target, block.weight, model, self.centres, scratch, self._sums)
        return self

    def _merge(self, other: Self) -> Self:
        if other.centres is not self.centres:
            self.centres = np.where(self.centres == kernels.NO_CENTRE, other.centres, self.centres)
            other._move_to(self.centres)
        for total, part in zip(self._sums, other._sums, strict=True):
            add_in_place(total, part)
        return self

    def _move_to(self, centres: Floats) -> None:
        apart = np.where(self.centres == kernels.NO_CENTRE, 0, self.centres - centres)
        moved = self.first + (self.weights[:, None] - self.missing) * apart
        self._products[...] += self._outer(apart, moved) + self._outer(self.first, apart)
        self.first = moved

    @property
    def is_full(self) -> bool:
        return self.second.shape[1] > 1

    @property
    def _products(self) -> Floats:
        """`second` without its padding."""
        second, n_columns = self.second, self.centres.shape[1]
        return second[:, :n_columns, :n_columns] if self.is_full else second[:, 0, :n_columns]

    def _outer(self, left: Floats, right: Floats) -> Floats:
        shape = len(self.second), len(left) // len(self.second), left.shape[1]
        if self.is_full:
            return left.reshape(shape).transpose(0, 2, 1) @ right.reshape(shape)
        return (left * right).reshape(shape).sum(axis=1)

    def pooled(self, by_group: Floats) -> Floats:
        """Summed over the groups that share a covariance."""
        if len(by_group) == len(self.second):
            return by_group
        return by_group.reshape(len(self.second), len(by_group) // len(self.second), *by_group.shape[1:]).sum(axis=1)

    @cached_property
    def observed(self) -> Floats:
        """The weight of each group in each column, and next to nothing where it has no value."""
        observed = self.weights[:, None] - self.missing
        return np.where(observed > 1e-10 * self.missing + _LEAST_WEIGHT, observed, _LEAST_WEIGHT)

    @property
    def has_values(self) -> Array:
        return self.observed > _LEAST_WEIGHT

    @cached_property
    def _shifts(self) -> Floats:
        return self.first * self.has_values / self.observed

    @cached_property
    def means(self) -> Floats:
        return self.centres + self._shifts

    @cached_property
    def scatter(self) -> Floats:
        """Sums of products about the means: a matrix, or a row of squares, for each covariance."""
        scatter = self._products - self._outer(self._shifts, self.first)
        if not self.is_full:
            return np.maximum(scatter, 0)
        return np.where(np.tri(scatter.shape[1], dtype=bool), scatter, scatter.transpose(0, 2, 1))

    @property
    def squares(self) -> Floats:
        """Sums of squares about the centres."""
        return diagonals(self._products)

    @property
    def divisors(self) -> Floats:
        """The weight behind each entry of `scatter`, in a shape that broadcasts to it."""
        observed = self.pooled(self.observed)
        return observed[:, :1, None] if self.is_full else observed

    @property
    def covariances(self) -> Floats:
        """A variance that no value is behind is the column's pooled one."""
        if self.is_full or not self.missing.any():
            return self.scatter / self.divisors
        is_known = self.pooled(self.has_values) > 0
        scatter = self.scatter * is_known
        return np.where(is_known, scatter / self.divisors, scatter.sum(axis=0) / self.divisors.sum(axis=0))

    def overall(self) -> tuple[Floats, Floats]:
        """Each column's mean and standard deviation over all groups. A constant's is exactly zero."""
        observed, total = self.observed * self.has_values, self.observed.sum(axis=0)
        anchor = self.means[observed.argmax(axis=0), np.arange(len(total))]
        mean = anchor + (observed * (self.means - anchor)).sum(axis=0) / total
        squares = diagonals(self.scatter).sum(axis=0) + (observed * (self.means - mean) ** 2).sum(axis=0)
        deviation = np.sqrt(squares / total)
        return np.where(observed.any(axis=0), mean, 0), np.where(deviation <= ROUNDING * np.abs(mean), 0, deviation)
