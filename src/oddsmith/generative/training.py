"""A table as a generative classifier sees it: measurements, which get a density, and labels, which get a PMF."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.column import Column, Kind
from oddsmith.data.gpu_source import source_for
from oddsmith.data.labelled import Labelled
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.profile import profile_of
from oddsmith.data.schema import Features, Schema
from oddsmith.data.source import evenly_spread
from oddsmith.data.target import are_counts
from oddsmith.density.normal.em import Form
from oddsmith.density.normal.gaussians import check_size
from oddsmith.density.normal.moments import Moments
from oddsmith.errors import InputError

_LARGEST_DEVIATION = 1e140


class Layout:
    """`schema` is the given one with its booleans as categories."""

    def __init__(self, given: Schema) -> None:
        self.given = self.schema = given
        self._has_booleans = any(column.kind is Kind.BOOLEAN for column in given.numeric)
        if self._has_booleans:
            columns = [
                Column(column.name, Kind.CATEGORY, ("false", "true")) if column.kind is Kind.BOOLEAN else column
                for column in given.columns
            ]
            self.schema = Schema(columns, given.named)

    def encode(self, features: Features) -> Features:
        if not self._has_booleans:
            return features
        columns = self.given.numeric + self.given.categorical
        values = dict(zip((column.name for column in columns), features.columns + features.codes, strict=True))
        for column in self.given.numeric:
            if column.kind is Kind.BOOLEAN:
                truth = np.asarray(values[column.name])
                values[column.name] = np.where(truth != truth, MISSING, FIRST_LEVEL + (truth > 0.5)).astype(np.uint8)
        numbers, codes = (
            [values[column.name] for column in part] for part in (self.schema.numeric, self.schema.categorical)
        )
        return Features(features.n_rows, numbers, codes)


class Training:
    """`moments` are each class's, in the given form. `mean` and `deviation` are over all classes."""

    def __init__(self, table: Labelled, form: Form) -> None:
        self._table, self._form = table, form
        self.classes, self.target, self.weight = table.classes, table.target, table.weight
        self.layout, self.counted = Layout(table.schema), are_counts(table.weight)
        self.source = source_for(self.layout.encode(table.features), table.target, table.weight)
        shape = len(self.classes), len(self.layout.schema.numeric)
        check_size(form.is_full * form.n_covariances(shape[0]), shape[1], "use NaiveBayes, or fewer columns")
        with np.errstate(all="ignore"):
            self.moments = moments = Moments.of_classes(self.source, shape, form.n_covariances(shape[0]), form.is_full)
            self.totals, self.has_gaps = moments.weights, bool(moments.missing.any())
            self.mean, self.deviation = moments.overall()
        if not np.isfinite(self.totals.sum()):
            raise InputError("the weights are too large to add up", column="sample_weight")
        if not ((self.deviation > 0) & (self.deviation < _LARGEST_DEVIATION)).all():
            profile_of(self.source, self.layout.schema, shape[0])  # It names a number that is out of range.
            for position in np.flatnonzero(~(self.deviation < _LARGEST_DEVIATION))[:1]:
                raise InputError(
                    "its numbers are too large to work with", column=self.layout.schema.numeric[position].name
                )

    @cached_property
    def n_rows(self) -> Array:
        """Of each class, with counts expanded."""
        if self.weight is None or self.counted:
            return self.totals
        return np.bincount(self.target, self.weight > 0, len(self.classes))

    @cached_property
    def sizes(self) -> Floats:
        """How many rows' worth each class is: under sampling weights, its effective number."""
        if self.weight is None or self.counted:
            return self.totals
        return 1 / np.bincount(self.target, (self.weight / self.totals[self.target]) ** 2, len(self.classes))

    @property
    def scale(self) -> Floats:
        """Each column's unit."""
        return np.where(self.deviation > 0, self.deviation, 1)

    def reweighted(self, weight: Floats) -> "Training":
        return Training(self._table._replace(weight=weight), self._form)

    def evenly_spread(self, rates: Floats, order: Indices | slice = slice(None)) -> Indices:
        """An even share of each class's rows, as positions in `order`. A row stands once for each count taken."""
        weight, most = None if self.weight is None else self.weight[order], int(rates @ self.n_rows) + 2 * len(rates)
        return evenly_spread(self.target[order], weight, self.counted, rates, most)

    def own_weight(self, rows: Indices) -> Floats:
        """What leaving each of these rows out takes away: one of its count, or all of its sampling weight."""
        return np.ones(len(rows)) if self.counted or self.weight is None else self.weight[rows]


class HeldOut(NamedTuple):
    """Rows, each with the weight that was left out, and their log-densities under fits without them."""

    codes: Array
    target: Array
    weight: Floats
    logs: Floats  # (classes, rows)


class Measurements(Protocol):
    """A density over the numeric columns for each class."""

    row_cost: float

    def log_densities(self, block: Block, relative: bool) -> Floats:
        """As (classes, rows), with missing values marginalised. If `relative`, a row's may be off by one amount."""

    def draw(self, which: Indices, random: np.random.Generator) -> Floats:
        """A row from each class listed."""

    def to_state(self) -> dict[str, object]: ...
