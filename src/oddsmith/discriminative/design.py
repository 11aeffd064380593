"""The features of a linear model: what each coefficient stands for, and in which units."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from oddsmith.arrays import NOTHING, Array, Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.column import NUMERIC_KINDS, Column, Kind
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.profile import Profile
from oddsmith.data.schema import Schema
from oddsmith.devices import beside, is_on_gpu, namespace
from oddsmith.kernels.gram import rows_a_tile, tiles_of


class Design:
    """Features in order: a one, standardised numbers, missing-value indicators, then a slot for each code.

    Coefficients, called theta, are (scores, features). Two classes have one score and more have one each.
    A feature is `active` if it varied in training; the others keep a coefficient of zero during a fit.
    If the numbers are derived, `origins` names the term that each belongs to. `fill` and `extra_cost` say how
    sparse they are, and the nanoseconds that a row takes to derive.
    """

    def __init__(
        self, schema: Schema, profile: Profile, fill: float = 1.0, origins: Sequence[str] = (), extra_cost: float = 0.0
    ) -> None:
        self.schema, self.profile, self.is_sparse, self._origins = schema, profile, fill < 1, origins
        self.n_classes = len(profile.class_weights)
        self.n_scores = 1 if self.n_classes == 2 else self.n_classes
        varies = profile.deviation > 0
        self.scale = np.divide(1.0, profile.deviation, out=np.zeros(len(varies)), where=varies)
        self.gaps = profile.missing.nonzero()[0]
        self.numbers = slice(1, 1 + len(varies))
        self.width = self.numbers.stop + len(self.gaps)
        starts = self.width + schema.code_starts
        self.offsets = starts[:-1]
        self.categories = [slice(start, stop) for start, stop in pairwise(starts.tolist())]
        self.n_features = int(starts[-1])
        self.layout = (profile.mean, self.scale, self.gaps, self.offsets)
        self.active = np.ones(self.n_features, bool)
        self.active[self.numbers] = varies
        self.active[self.width :] = profile.code_weights > 0
        self.reach = np.ones(self.n_features)  # About the largest value that each feature takes.
        self.reach[self.numbers] = profile.span * self.scale
        # Rough nanoseconds for one row's loss and gradient.
        dense_cost = self.width * (1.5 * fill * self.n_scores if self.is_sparse else 0.4 * (1 + self.n_scores / 10))
        self.row_cost = 2 + extra_cost + dense_cost + self.n_scores * (1.5 + len(self.offsets))

    def unit_penalty(self, standardize: bool) -> Floats:
        """Each feature's prior precision when C is 1. Indicators and levels have no units to remove."""
        penalty = np.ones(self.n_features)
        penalty[0] = 0.0
        if not standardize:
            penalty[self.numbers] = self.scale**2
        return penalty

    def class_shares_only(self) -> Floats:
        """The best theta that uses no column."""
        theta = np.zeros((self.n_scores, self.n_features))
        logs = np.log(self.profile.class_weights)
        theta[:, 0] = logs[1] - logs[0] if self.n_scores == 1 else logs - logs.mean()
        return theta

    def pinned(self, theta: Floats) -> Floats:
        """The same model with its first class, and each column's first level, as zero."""
        return self.against_levels(theta - theta[0] if self.n_scores > 1 else theta, self.references)

    def against_levels(self, theta: Floats, references: Sequence[int]) -> Floats:
        """The same model with one feature of each categorical column as zero."""
        theta = theta.copy()
        for slots, feature in zip(self.categories, references, strict=True):
            reference = theta[:, feature].copy()
            theta[:, self._level_order(slots)] -= reference[:, None]
            theta[:, 0] += reference
        return theta

    def with_neutral_codes(self, theta: Floats) -> Floats:
        """Give codes that training never saw the average training row's effect, which is no evidence."""
        theta = theta.copy()
        for slots in self.categories:
            shares, effects = self.means[slots], theta[:, slots]
            effects[:, shares == 0] = (effects * shares).sum(axis=1, keepdims=True)
        return theta

    @cached_property
    def total_weight(self) -> float:
        return float(self.profile.class_weights.sum())

    @cached_property
    def means(self) -> Floats:
        """Each feature's mean over the training rows."""
        counted = np.concatenate([self.profile.missing[self.gaps], self.profile.code_weights]) / self.total_weight
        return np.concatenate([[1.0], np.zeros(self.numbers.stop - 1), counted])

    @cached_property
    def deviations(self) -> Floats:
        """Each feature's standard deviation over the training rows."""
        deviations = np.sqrt(np.abs(self.means * (1 - self.means)))
        deviations[self.numbers] = self.active[self.numbers]
        return deviations

    @cached_property
    def references(self) -> list[int]:
        """Each categorical column's first level, against which the others are measured."""
        return [int(self._level_order(slots)[0]) for slots in self.categories]

    def rows(self, block: Block) -> Floats:
        """A few rows of the design matrix. A code that training never saw is the average of the others."""
        if not self.categories:
            return self.dense_rows(block)
        rows = namespace(block.numbers).zeros((len(block.numbers), self.n_features))
        rows[:, : self.width] = self.dense_rows(block)
        for codes, slots in zip(block.codes, self.categories, strict=True):
            known = beside(self.active[slots], codes)[codes]
            rows[np.flatnonzero(known), slots.start + codes[known]] = 1.0
            rows[np.flatnonzero(~known), slots] = beside(self.means[slots], rows)
        return rows

    def dense_rows(self, block: Block) -> Floats:
        """Those rows up to their levels."""
        if 0 < len(block.numbers) <= rows_a_tile(self.width) and not is_on_gpu(block.numbers):
            return next(tiles_of(block.numbers, self.layout, NOTHING, np.float64))[1].T
        return np.concatenate([tile.T.copy() for _, tile in tiles_of(block.numbers, self.layout, NOTHING, np.float64)])

    def in_data_units(self, theta: Floats) -> tuple[Floats, Floats]:
        """The intercepts, and the coefficients in the order of `terms`."""
        raw = theta.copy()
        raw[:, self.numbers] *= self.scale
        return raw[:, 0] - raw[:, self.numbers] @ self.profile.mean, raw[:, self.terms[0]]

    def _level_order(self, slots: slice) -> Array:
        """A column's active slots: its levels, then its missing value."""
        order = np.array([*range(slots.start + FIRST_LEVEL, slots.stop), slots.start + MISSING])
        return order[self.active[order]]

    @cached_property
    def terms(self) -> tuple[Indices, list[str], list[str]]:
        """Each reported coefficient's feature, column and name: the columns in order, then the indicators."""
        names = [column.name for column in self.schema.numeric]
        features, origins = list(range(1, self.width)), list(self._origins or names)
        origins += [origins[gap] for gap in self.gaps]
        names += [f"{names[gap]} is missing" for gap in self.gaps]
        # From the last, so that each column's levels go in after just the numbers that stand before it.
        for slots, (before, (name, _, levels, *_)) in zip(
            self.categories[::-1], self._placed_categories()[::-1], strict=True
        ):
            order = self._level_order(slots)
            codes = (order - slots.start).tolist()
            features[before:before], origins[before:before] = order.tolist(), [name] * len(codes)
            names[before:before] = [
                f"{name} is missing" if code == MISSING else f"{name}={levels[code - FIRST_LEVEL]}" for code in codes
            ]
        return np.array(features, int), origins, names

    def _placed_categories(self) -> list[tuple[int, Column]]:
        """Each categorical column, after how many numeric ones."""
        columns = self.schema.columns if self.categories else ()
        counts = accumulate(column.kind in NUMERIC_KINDS for column in columns)
        return [(count, column) for count, column in zip(counts, columns, strict=True) if column.kind is Kind.CATEGORY]
