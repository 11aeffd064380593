"""Each class's rows in memory, and densities fitted to them."""

import math
from functools import cached_property

import numpy as np

from oddsmith.arrays import NOTHING, Floats, Indices
from oddsmith.data.schema import Features, Schema
from oddsmith.data.source import evenly_spread
from oddsmith.density.columns import Columns
from oddsmith.density.normal.em import Form
from oddsmith.density.normal.gaussians import Gaussians, check_size
from oddsmith.density.rows import canonical_order
from oddsmith.density.smoothing.smoother import Smoother
from oddsmith.errors import InputError
from oddsmith.generative.class_densities import AnyDensity, ClassDensities
from oddsmith.generative.gaps import imputed
from oddsmith.generative.shrinkage import shrink
from oddsmith.generative.training import HeldOut, Training


class ClassRows:
    """Rows of positive weight, by class and then in an order that depends on their values alone.

    `numbers` has the gaps, and `points` has them imputed if the density cannot take them.
    """

    def __init__(self, training: Training, takes_gaps: bool) -> None:
        self.training, schema, block = training, training.layout.schema, training.source.whole()
        order = canonical_order(block.numbers, training.scale, block.codes, block.target)
        self._order = order = order[block.weight[order] > 0] if block.weight.size else order
        self.numbers, self._codes, self.target = block.numbers[order], block.codes[:, order], block.target[order]
        self.weight = block.weight[order] if block.weight.size else None
        self.starts = np.searchsorted(self.target, np.arange(len(training.classes) + 1))
        self._columns = Columns(Schema(schema.numeric, schema.named), False)
        self._classes = range(len(training.classes))
        self.points, self.usable = self.numbers, np.ones(len(order), bool)
        if training.has_gaps:
            self._fill_gaps(takes_gaps)

    def _members(self, k: int) -> Indices:
        return self.starts[k] + np.flatnonzero(self.usable[self.starts[k] : self.starts[k + 1]])

    @cached_property
    def _gaussians(self) -> Gaussians:
        check_size(len(self._classes), self._columns.size, "too many to impute from, so use Independent()")
        shrunk = shrink(self.training, Form.FULL, None, 0)
        return Gaussians(np.zeros(len(shrunk.means)), shrunk.means, shrunk.covariances)

    def _fill_gaps(self, takes_gaps: bool) -> None:
        known, self.points = self.numbers == self.numbers, self.numbers.copy()
        self.usable = known.any(axis=1)
        self.usable |= ~np.logical_or.reduceat(self.usable, self.starts[:-1])[self.target]
        for k in self._classes:
            rows = self._members(k)
            if not known[rows].all() and not (takes_gaps and known[rows].any(axis=0).all()):
                donors = [
                    _values(column[rows]) if has[rows].any() else _values(column)
                    for column, has in zip(self.numbers.T, known.T, strict=True)
                ]
                self.points[rows] = imputed(
                    self.numbers[rows], self._gaussians.means[k], self._gaussians.matrix(k), donors
                )

    def spread(self, rates: Floats) -> tuple[Indices, Floats]:
        """An even share of each class's rows, a row once for each count taken; and the weight that each takes."""
        training = self.training
        chosen = evenly_spread(self.target, self.weight, training.counted, rates, training.most_taken(rates))
        return chosen, training.own_weight(NOTHING if self.weight is None else self.weight[chosen], len(chosen))

    def fit(self, densities: list[AnyDensity]) -> ClassDensities:
        """Fit each density to its class."""
        training = self.training
        for k, density in enumerate(densities):
            rows, spreads = self._members(k), training.deviation / math.sqrt(training.sizes[k] + 1)
            density._spare_widths = np.where(spreads > 0, spreads, 1)  # So a constant column is no evidence.
            features = Features(len(rows), self.points[rows], [])
            weight = None if self.weight is None else self.weight[rows]
            try:
                density._fit_encoded(self._columns, features, weight)
            except InputError as error:
                problem = f"{error.args[0]} (in class {training.classes.tolist()[k]!r})"
                row = None if error.row is None else int(self._order[rows[error.row]])
                raise InputError(problem, column=error.column, row=row) from None
        return ClassDensities(training.layout.schema, densities, len(training.classes))

    def leave_one_out(self, smoothers: list[Smoother], rates: Floats) -> HeldOut:
        """Under KDEs of rows that have no gaps."""
        chosen, own = self.spread(rates)
        logs = np.zeros((len(self._classes), len(chosen)))
        for k, smoother in enumerate(smoothers):
            mine = (self.target[chosen] == k) & (self.training.n_rows[k] > 1)
            logs[k, ~mine] = smoother.log_density(self.points[chosen[~mine]])
            logs[k, mine] = smoother.leave_one_out(chosen[mine] - self.starts[k])
        return HeldOut(self._codes[:, chosen], self.target[chosen], own, logs)


def _values(column: Floats) -> Floats:
    return np.unique(column[column == column]) if (column == column).any() else np.zeros(1)
