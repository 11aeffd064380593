"""What one pass over the training rows shows: each column's moments, and the weight of each level and class."""

from typing import Any, NamedTuple, cast

import numpy as np

from oddsmith.arrays import Floats, Indices, is_sparse
from oddsmith.data.block import Block, unusable_number
from oddsmith.data.schema import Schema
from oddsmith.data.source import Source, add_in_place
from oddsmith.errors import InputError
from oddsmith.kernels.moments import N_MOMENTS, add_profile, merge_moments

ROUNDING = 2 * np.finfo(float).eps
_SMALLEST_UNIT = 1e-140  # Squares of smaller deviations underflow.


class Profile(NamedTuple):
    mean: Floats
    deviation: Floats  # with missing values at the mean; 0 for a constant column
    span: Floats  # about how far apart the furthest values are
    missing: Floats  # weight of the rows without a value
    code_weights: Floats  # laid out by `Schema.code_starts`
    class_weights: Floats

    def of_columns(self, numeric: Indices) -> Profile:
        mean, deviation, span, missing = (part[numeric] for part in self[:4])
        return Profile(mean, deviation, span, missing, self.code_weights, self.class_weights)

    def check(self, schema: Schema, n_classes: int) -> None:
        """Refuse a profile, read from a file, that no fit on this schema could have made."""
        sizes = [len(schema.numeric)] * 4 + [int(schema.code_starts[-1]), n_classes]
        if [part.shape for part in self] != [(size,) for size in sizes] or n_classes < 2:
            raise ValueError("the profile does not match the columns")
        if (np.add.reduceat(self.code_weights, schema.code_starts[:-1]) <= 0).any():
            raise ValueError("a categorical column has no rows")


def profile_of(source: Source, schema: Schema, n_classes: int) -> Profile:
    starts = schema.code_starts
    n_numbers, n_codes = len(schema.numeric), int(starts[-1])
    Totals = tuple[Floats, Floats]

    def add(totals: Totals | None, block: Block) -> Totals:
        moments, weights = totals or (np.zeros((N_MOMENTS, n_numbers)), np.zeros(n_codes + n_classes))
        _, numbers, codes, target, weight = block
        if is_sparse(numbers):
            weights += np.bincount(target, weight if weight.size else None, n_classes)
            finite = cast(Any, numbers).add_moments(weight, moments)
        else:
            finite = add_profile(numbers, codes, target, weight, starts, moments, weights, np.empty_like(moments))
        if not finite:
            raise unusable_number(schema, block)
        return moments, weights

    def merge(left: Totals, right: Totals) -> Totals:
        merge_moments(left[0], right[0])
        return left[0], add_in_place(left[1], right[1])

    row_cost = 1 + 0.4 * n_numbers + len(schema.categorical)
    (_, missing, mean, squares, span), weights = source.fold(add, merge, row_cost, 8 * n_codes)
    class_weights = weights[n_codes:]
    deviation = np.sqrt(squares / class_weights.sum())
    constant = deviation <= ROUNDING * np.abs(mean)
    if constant.any():
        if (tiny := np.flatnonzero(constant & (mean != 0) & (np.abs(mean) < _SMALLEST_UNIT))).size:
            raise InputError("its numbers are too small to work with", column=schema.numeric[tiny[0]].name)
        deviation[constant] = 0.0
    return Profile(mean, deviation, span, missing, weights[:n_codes], class_weights)
