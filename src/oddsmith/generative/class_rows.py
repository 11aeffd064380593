"""Each class's rows in memory: densities fitted to them, and fitted again with some held out."""

import math
from functools import cached_property

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.data.schema import Features, Schema
from oddsmith.data.source import evenly_spread
from oddsmith.density.columns import Columns
from oddsmith.density.kde import KDE
from oddsmith.density.normal.em import Form
from oddsmith.density.normal.gaussians import Gaussians, check_size
from oddsmith.density.rows import canonical_order
from oddsmith.density.smoothing.smoother import Smoother
from oddsmith.errors import InputError
from oddsmith.generative.class_densities import AnyDensity, marginal_logs
from oddsmith.generative.gaps import imputed
from oddsmith.generative.shrinkage import shrink
from oddsmith.generative.training import HeldOut, Training

_FOLDS = 5


class ClassRows:
    """Rows of positive weight, by class and then in an order that depends on their values alone.

    `numbers` has the gaps, and `points` has them imputed if the density cannot take them.
    """

    def __init__(self, training: Training, takes_gaps: bool) -> None:
        self.training, schema, block = training, training.layout.schema, training.source.whole()
        self.scale = np.where(training.deviation > 0, training.deviation, 1)
        order = canonical_order(block.numbers, self.scale, block.codes)
        order = order if training.weight is None else order[training.weight[order] > 0]
        order = order[np.argsort(block.target[order].astype(np.uint16), kind="stable")]
        self.numbers, self._codes, self.target = block.numbers[order], block.codes[:, order], block.target[order]
        self.weight = None if training.weight is None else training.weight[order]
        self.starts = np.searchsorted(self.target, np.arange(len(training.classes) + 1))
        self._columns, self._classes = (
            Columns(Schema(schema.numeric, schema.named), False),
            range(len(training.classes)),
        )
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
        return chosen, np.ones(len(chosen)) if training.counted or self.weight is None else self.weight[chosen]

    def fit(self, density: AnyDensity, k: int, weight: Floats | None = None) -> AnyDensity:
        """`weight` stands in for the rows' own."""
        rows, weight = self._members(k), self.weight if weight is None else weight
        rows = rows if weight is None else rows[weight[rows] > 0]
        # A constant column gets the same width in every class, so that it is no evidence.
        density._spare_widths = self.scale / np.where(
            self.training.deviation > 0, math.sqrt(self.training.sizes[k] + 1), 1
        )
        try:
            features = Features(len(rows), self.points[rows], [])
            return density._fit_encoded(self._columns, features, None if weight is None else weight[rows])
        except InputError as error:
            problem = f"{error.args[0]} (in class {self.training.classes.tolist()[k]!r})"
            raise InputError(problem, column=error.column) from None

    def hold_out(self, densities: list[AnyDensity], rates: Floats) -> HeldOut:
        chosen, own = self.spread(rates)
        logs = np.zeros((len(self._classes), len(chosen)))
        for k, density in enumerate(densities):
            if isinstance(density, KDE) and isinstance(density._estimate, Smoother):
                logs[k] = self._one_at_a_time(density, k, chosen)
            else:
                logs[k] = self._by_folds(density, k, chosen, own, math.ceil(_FOLDS * rates.max()))
        return HeldOut(self._codes[:, chosen], self.target[chosen], own, logs)

    def _one_at_a_time(self, density: KDE, k: int, chosen: Indices) -> Floats:
        members, logs = self._members(k), np.empty(len(chosen))
        counts = len(members) if self.weight is None or not self.training.counted else self.weight[members].sum()
        mine = (self.target[chosen] == k) & self.usable[chosen] & (counts > 1)
        own = np.searchsorted(members, chosen[mine])

        def without_own(marginal: KDE, queries: Floats, rows: Indices) -> Floats:
            return marginal._smoother.leave_one_out(own[rows])

        logs[~mine] = marginal_logs(density, self.numbers[chosen[~mine]])
        logs[mine] = marginal_logs(density, self.numbers[chosen[mine]], without_own)
        return logs

    def _by_folds(self, density: AnyDensity, k: int, chosen: Indices, own: Floats, n_folds: int) -> Floats:
        logs, members = np.empty(len(chosen)), self._members(k)
        for fold in range(min(n_folds, len(chosen))):
            held, weight = (
                slice(fold, None, n_folds),
                np.ones(len(self.target)) if self.weight is None else self.weight.copy(),
            )
            np.subtract.at(weight, chosen[held], own[held])
            left = self._left(members, weight)
            refitted = self.fit(density._settled(), k, weight) if left.min() > 1 else density
            logs[held] = marginal_logs(refitted, self.numbers[chosen[held]])
        return logs

    def _left(self, members: Indices, weight: Floats) -> Floats:
        """How many rows still have a value in each column."""
        counts = weight[members] if self.training.counted else np.sign(weight[members])
        return counts @ (self.points[members] == self.points[members])


def _values(column: Floats) -> Floats:
    return np.unique(column[column == column]) if (column == column).any() else np.zeros(1)
