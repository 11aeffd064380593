"""A Gaussian for each class."""

from typing import Any, Self

import numpy as np
from scipy.linalg.lapack import dpstrf

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.schema import Schema
from oddsmith.density.normal.em import at_least
from oddsmith.density.normal.gaussians import Gaussians, diagonals
from oddsmith.devices import namespace
from oddsmith.generative.gaps import conditional_means
from oddsmith.generative.shrinkage import FLOOR, Shrunk
from oddsmith.generative.training import Training

_DEPENDENT = 1e-12  # of a column's variance, left unexplained by the others


class ClassGaussians:
    """`used` lists the columns that are evidence. The others are constant, or follow from those."""

    def __init__(self, schema: Schema, means: Floats, covariances: Floats, used: Indices) -> None:
        self._schema, self.used = schema, used
        self.whole = Gaussians(np.zeros(len(means)), means, covariances)
        self.gaussians = self.whole if len(used) == means.shape[1] else self.whole.keep_columns(used)
        self.row_cost = self.gaussians.row_cost

    @classmethod
    def of(cls, training: Training, shrunk: Shrunk) -> tuple[Self, Array]:
        """The model, and which covariances had no shrinkage to keep them from being singular."""
        means, covariances, varied = shrunk.means, shrunk.covariances, training.deviation > 0
        used = np.flatnonzero(varied)
        if covariances.ndim == 3 and len(used) > 1 and shrunk.shares.min() < _DEPENDENT:
            used = _independent(means, covariances, shrunk.variances, used)
        cells: Any = (slice(None), *np.ix_(*[used] * (covariances.ndim - 1))) if len(used) < len(varied) else ...
        covariances = covariances * varied if not varied.all() else covariances
        singular: Any = np.zeros(len(covariances), bool)
        if len(used):
            floored = at_least(covariances[cells], FLOOR * shrunk.variances[used])
            singular = (diagonals(floored) > diagonals(covariances[cells])).any(axis=1)
            covariances[cells] = floored
        return cls(training.layout.schema, means, covariances, used), singular

    def evidence(self, numbers: Floats) -> Floats:
        return numbers if self.gaussians is self.whole else numbers[:, self.used]

    def log_densities(self, block: Block, relative: bool) -> Floats:
        if not len(self.used):
            return namespace(block.numbers).zeros((len(self.whole.means), len(block.numbers)))
        return self.gaussians.of_block(
            block, self._schema, relative, None if self.gaussians is self.whole else self.used
        )

    def draw(self, which: Indices, random: np.random.Generator) -> Floats:
        points, known = self.whole.means[which], np.isin(np.arange(self.whole.means.shape[1]), self.used)
        if known.any():
            points[:, known] = self.gaussians.draw(which, random)
        for k in range(len(self.whole.means) if self.whole.is_full and not known.all() else 0):
            rows = np.ix_(which == k, ~known)
            points[rows] = conditional_means(points[which == k], known, self.whole.means[k], self.whole.matrix(k))
        return points

    def to_state(self) -> dict[str, Any]:
        return {"means": self.whole.means, "covariances": self.whole.covariances, "used": self.used.tolist()}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, n_classes: int) -> Self:
        used = np.array([at for at in range(len(schema.numeric)) if at in state["used"]], np.int64)
        model = cls(schema, state["means"], state["covariances"], used)
        model.whole.check_shapes(n_classes, len(schema.numeric))
        model.gaussians.check_definite()
        return model


def _independent(means: Floats, covariances: Floats, variances: Floats, varied: Indices) -> Indices:
    """Columns that the others do not determine, whether within classes or between them."""
    scale = np.sqrt(variances[varied])
    apart = (means - means[0])[:, varied] / scale
    apart /= 1 + np.abs(apart).max(axis=1, keepdims=True)
    products = covariances.mean(axis=0)[np.ix_(varied, varied)] / scale / scale[:, None] + apart.T @ apart
    # Pivots go by the diagonal, so a slight slope on it keeps the earlier of two equals.
    weights = (1 - 1e-6 * np.arange(len(scale)) / len(scale)) / np.sqrt(products.diagonal())
    _, pivots, rank, _ = dpstrf(products * weights * weights[:, None], _DEPENDENT)
    return varied[np.sort(pivots[:rank] - 1)]
