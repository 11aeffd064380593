"""Weighted Gaussians with their parameters settled: the components of a mixture, or the classes of a classifier."""

import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg.lapack import dtrtri

from oddsmith.arrays import NOTHING, Array, Floats, Indices
from oddsmith.data.block import Block, unusable_number
from oddsmith.data.schema import Schema
from oddsmith.devices import namespace
from oddsmith.errors import InputError
from oddsmith.kernels import gaussians as kernels
from oddsmith.kernels.gaps import HALF_LOG_TWO_PI
from oddsmith.kernels.normal_masses import normal_masses
from oddsmith.kernels.panels import padded
from oddsmith.kernels.threads import serial_blas

MOST_COVARIANCES = 1 << 26  # numbers, over all the matrices
_FAR_APART = 1e5  # A squared distance between means past which the linear form would lose digits.
_UNTHREADED_COLUMNS = 24
_NO_MATRICES = np.empty((0, 0, 0))
_NOT_LINEAR = NOTHING, np.empty((0, 0)), NOTHING


def check_size(n_matrices: int, n_columns: int, remedy: str) -> None:
    if n_matrices * n_columns**2 > MOST_COVARIANCES:
        raise InputError(
            f"{n_matrices:,} covariance matrices of {n_columns:,} columns are past the limit of "
            f"{MOST_COVARIANCES:,} numbers; {remedy}"
        )


def diagonals(covariances: Floats) -> Floats:
    return covariances if covariances.ndim == 2 else covariances.diagonal(0, 1, 2)


def inverse_triangles(roots: Array) -> Floats:
    """The inverses of lower-triangular matrices, with padded rows."""
    n_columns = roots.shape[1]
    inverses = np.zeros((len(roots), padded(n_columns), n_columns))
    for inverse, root in zip(inverses, roots, strict=True):
        inverse[:n_columns] = dtrtri(root.T)[0].T
    return inverses


@dataclass(eq=False)
class Gaussians:
    """`covariances` holds matrices, or rows of variances. Each serves an equal run of the means."""

    log_weights: Floats
    means: Floats
    covariances: Floats

    @property
    def is_full(self) -> bool:
        return self.covariances.ndim == 3

    @property
    def row_cost(self) -> float:
        """Rough nanoseconds to score a row."""
        count, n_columns = self.means.shape
        return 2 + count * (1 + n_columns / 20 + self.is_full * n_columns**2 / 60)

    def _serial(self) -> AbstractContextManager[None]:
        """A query may be the first to need the factors, and BLAS's threads would change their last bits."""
        return serial_blas if self.means.shape[1] > _UNTHREADED_COLUMNS else nullcontext()

    def for_each(self, by_covariance: Array) -> Array:
        """A value for each covariance, repeated for each Gaussian."""
        share = len(self.means) // len(self.covariances)
        return by_covariance if share == 1 else by_covariance.repeat(share, axis=0)

    @cached_property
    def roots(self) -> Array:
        """Cholesky factors, or standard deviations."""
        if not self.is_full:
            return np.sqrt(self.covariances)
        with self._serial():
            return np.linalg.cholesky(self.covariances)

    @cached_property
    def log_volumes(self) -> Floats:
        """Minus the log-density of each Gaussian at its mean."""
        return self.for_each(np.log(diagonals(self.roots)).sum(axis=1)) + self.means.shape[1] * HALF_LOG_TWO_PI

    @cached_property
    def _inverses(self) -> tuple[Floats, Floats]:
        if not self.is_full:
            return 1 / self.roots[:, None], _NO_MATRICES
        with self._serial():
            whiten = inverse_triangles(self.roots)
            return whiten, whiten.transpose(0, 2, 1) @ whiten

    @cached_property
    def model(self) -> kernels.Model:
        return self.means, *self._inverses, self.log_weights, self.log_weights - self.log_volumes

    @property
    def precision_diagonals(self) -> Floats:
        return self.for_each(diagonals(self.model[2]) if self.is_full else 1 / self.covariances)

    @cached_property
    def _linear(self) -> kernels.Linear:
        if len(self.covariances) > 1 or len(self.means) == 1 or not self.is_full:
            return _NOT_LINEAR
        centre, whiten = np.median(self.means, axis=0), self.model[1][0]
        whitened = np.zeros((padded(len(self.means)), len(whiten)))
        with serial_blas:
            whitened[: len(self.means)] = (self.means - centre) @ whiten.T
            slopes = whitened @ whiten
        squares = (whitened[: len(self.means)] ** 2).sum(axis=1)
        return (centre, slopes, self.model[4] - squares / 2) if squares.max() < _FAR_APART else _NOT_LINEAR

    def log_densities(self, numbers: Floats, relative: bool = False) -> tuple[Floats, bool]:
        """Of a block's numbers, weighted, as (Gaussians, rows); and whether no number was infinite.

        If `relative`, a row's may all be off by one amount.
        """
        out = namespace(numbers).empty((len(self.means), len(numbers)))
        scratch = kernels.scratch_for(numbers.shape, len(self.means), self.is_full)
        return out, not out.size or kernels.log_densities(numbers, self.model, self._linear, relative, scratch, out)

    def of_block(self, block: Block, schema: Schema, relative: bool, used: Indices | None = None) -> Floats:
        """As `log_densities`, perhaps of some columns, but an infinite number is an error that names its place."""
        logs, finite = self.log_densities(block.numbers if used is None else block.numbers[:, used], relative)
        if not finite:
            raise unusable_number(schema, block)
        return logs

    @property
    def parameters(self) -> tuple[Floats, Floats, Floats]:
        return self.log_weights, self.means, self.covariances

    def moved(self, means: Floats) -> Gaussians:
        """The same covariances about other means, with no weights."""
        other = Gaussians(np.zeros(len(means)), means, self.covariances)
        other.roots, other._inverses = self.roots, self._inverses
        return other

    @cached_property
    def unweighted(self) -> Gaussians:
        return self.moved(self.means)

    def heaviest_first(self) -> Gaussians:
        order = np.lexsort([self.means[:, 0], -self.log_weights.round(5)])
        return Gaussians(*(part[order] if len(part) == len(order) else part for part in self.parameters))

    def keep_columns(self, positions: list[int] | Indices) -> Gaussians:
        covariances = self.covariances.take(positions, 1)
        covariances = covariances.take(positions, 2) if self.is_full else covariances
        return Gaussians(self.log_weights, self.means.take(positions, 1), covariances)

    def matrix(self, k: int) -> Floats:
        """One Gaussian's covariance."""
        covariance = self.covariances[k * len(self.covariances) // len(self.means)]
        return covariance if self.is_full else np.diag(covariance)

    def draw(self, which: Indices, random: np.random.Generator) -> Floats:
        """A row from each of the Gaussians listed."""
        points = random.standard_normal((len(which), self.means.shape[1]))
        if not self.is_full:
            points *= self.for_each(self.roots).take(which, 0)
        elif len(self.roots) == 1:
            points = points.dot(self.roots[0].T)
        else:
            for k, root in enumerate(self.for_each(self.roots)):
                rows = (which == k).nonzero()[0]
                points[rows] = points.take(rows, 0).dot(root.T)
        return np.add(points, self.means.take(which, 0), out=points)

    @cached_property
    def _curves(self) -> tuple[Floats, Floats, Floats]:
        return np.exp(self.log_weights), self.means[:, 0], self.for_each(diagonals(self.roots))[:, 0]

    def masses(self, lower: Floats | None, upper: Floats | None) -> Floats:
        """Of intervals, if there is one column. None is no limit."""
        return np.minimum(masses := normal_masses(*self._curves, lower, upper), 1, out=masses)

    def to_state(self) -> dict[str, Any]:
        return {"log_weights": self.log_weights, "means": self.means, "covariances": self.covariances}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_columns: int) -> Self:
        gaussians = cls(**state)
        gaussians.check_shapes(max(len(gaussians.means), 1), n_columns)
        gaussians.check_definite()
        return gaussians

    def check_shapes(self, count: int, n_columns: int) -> None:
        """Kernels trust them."""
        if (self.log_weights.shape, self.means.shape) != ((count,), (count, n_columns)):
            raise ValueError("the means do not match the columns")
        if self.covariances.shape not in [(n, *[n_columns] * rank) for n in (1, count) for rank in (1, 2)]:
            raise ValueError("the covariances do not match the means")

    def check_definite(self) -> None:
        if (diagonals(self.covariances) <= 0).any() or not math.isfinite(self.log_volumes.sum()):
            raise ValueError("a covariance is not positive definite")
