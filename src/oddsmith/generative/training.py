"""A table as a generative classifier sees it: measurements, which get a density, and labels, which get a PMF."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.column import Column, Kind
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.profile import profile_of
from oddsmith.data.schema import Features, Schema
from oddsmith.data.source import Source, add_in_place
from oddsmith.density.normal.em import Form
from oddsmith.density.normal.gaussians import check_size
from oddsmith.density.normal.moments import Moments
from oddsmith.devices import to_host
from oddsmith.errors import InputError
from oddsmith.generative.by_value import chosen_by_value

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

    def __init__(self, layout: Layout, classes: Array, source: Source, counted: bool, form: Form) -> None:
        self.layout, self.classes, self.source, self.counted, self._form = layout, classes, source, counted, form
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
    def _rows_and_sizes(self) -> tuple[Floats, Floats]:
        totals = self.totals
        if self.counted:
            return totals, totals

        def add(sums: Floats | None, block: Block) -> Floats:
            target, weight = to_host(block.target), to_host(block.weight)
            own = [np.bincount(target, terms, len(totals)) for terms in (weight > 0, (weight / totals[target]) ** 2)]
            return np.add(own, 0.0 if sums is None else sums)

        n_rows, squares = self.source.fold(add, add_in_place, 5.0)
        return n_rows, 1 / squares

    @property
    def n_rows(self) -> Floats:
        """Of each class, with counts expanded."""
        return self._rows_and_sizes[0]

    @property
    def sizes(self) -> Floats:
        """How many rows' worth each class is: under sampling weights, its effective number."""
        return self._rows_and_sizes[1]

    @property
    def scale(self) -> Floats:
        """Each column's unit."""
        return np.where(self.deviation > 0, self.deviation, 1)

    def without(self, rows: Indices, amounts: Floats) -> Training:
        return Training(self.layout, self.classes, self.source.lessened(rows, amounts), self.counted, self._form)

    def most_taken(self, rates: Floats) -> int:
        return int(rates @ self.n_rows) + 2 * len(rates)

    def sample(self, rates: Floats) -> tuple[Indices, Block, Floats]:
        """That share of each class's rows, with each one's `own_weight`. A row stands once for each count taken."""
        chosen = None
        if rates.min() < 1:
            columns = self.mean, 1 / self.scale, self.layout.schema.code_starts
            chosen = chosen_by_value(self.source, *columns, rates, self.n_rows, self.counted)
        chosen = self.source.spread(rates, self.counted, self.most_taken(rates)) if chosen is None else chosen
        block = self.source.take(chosen)
        return chosen, block, self.own_weight(block.weight, len(chosen))

    def own_weight(self, weight: Floats, n_rows: int) -> Floats:
        """What leaving each row out takes away: one of its count, or all of its sampling weight."""
        return np.ones(n_rows) if self.counted else weight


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
