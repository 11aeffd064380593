"""The features of a linear model: what each coefficient stands for, and in which units."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.profile import Profile
from oddsmith.data.schema import NUMERIC_KINDS, Kind, Schema


class Design:
    """Features in order: a one, standardised numbers, missing-value indicators, then a slot for each code.

    Coefficients, called theta, are (scores, features). Two classes have one score and more have one each.
    A feature is `active` if it varied in training; the others keep a coefficient of zero during a fit.
    """

    def __init__(self, schema: Schema, profile: Profile) -> None:
        self.schema, self.profile = schema, profile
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
        dense_cost = 0.4 * self.width * (1 + self.n_scores / 10)
        self.row_cost = 2 + dense_cost + self.n_scores * (1.5 + len(self.offsets))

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
        theta = theta - theta[0] if self.n_scores > 1 else theta.copy()
        for slots in self.categories:
            used = self._level_order(slots)
            reference = theta[:, used[0]].copy()
            theta[:, used] -= reference[:, None]
            theta[:, 0] += reference
        return theta

    def with_neutral_codes(self, theta: Floats) -> Floats:
        """Give codes that training never saw the average training row's effect, which is no evidence."""
        theta = theta.copy()
        for slots in self.categories:
            weights = self.profile.code_weights[slots.start - self.width : slots.stop - self.width]
            effects = theta[:, slots]
            effects[:, weights == 0] = (effects * weights).sum(axis=1, keepdims=True) / weights.sum()
        return theta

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
        numbers, categories = iter(range(1, self.numbers.stop)), iter(self.categories)
        terms: list[tuple[int, str, str]] = []
        for name, kind, levels in self.schema.columns:
            if kind is Kind.CATEGORY:
                slots = next(categories)
                for slot in self._level_order(slots).tolist():
                    code = slot - slots.start
                    label = " is missing" if code == MISSING else f"={levels[code - FIRST_LEVEL]}"
                    terms.append((slot, name, name + label))
            elif kind in NUMERIC_KINDS:
                terms.append((next(numbers), name, name))
        for feature, gap in enumerate(self.gaps.tolist(), self.numbers.stop):
            name = self.schema.numeric[gap].name
            terms.append((feature, name, f"{name} is missing"))
        return (np.array([term[0] for term in terms], int), [term[1] for term in terms], [term[2] for term in terms])
