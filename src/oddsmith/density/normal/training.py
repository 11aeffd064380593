"""The rows that a Gaussian or a mixture is fitted to, and what one pass shows of them."""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import NOTHING, Array, Floats, Indices, how_many
from oddsmith.data.block import Block
from oddsmith.data.profile import Profile, profile_of
from oddsmith.data.schema import Schema
from oddsmith.data.source import Source
from oddsmith.density.normal.gaussians import diagonals
from oddsmith.density.normal.moments import Moments
from oddsmith.devices import to_host
from oddsmith.errors import InputError, listed, warn

_OF_A_CONSTANT = 1e-3  # A standard deviation, as in scikit-learn.


class Training(NamedTuple):
    source: Source
    counted: bool
    total: float  # of the weights
    size: float  # how many rows' worth they are
    mean: Floats
    deviation: Floats  # above zero, even for a constant
    least: Floats  # a standard deviation that the rows are too few or too alike to go below, or 0
    has_gaps: bool
    n_used: int
    n_missing: int  # rows left out for having no value at all
    moments: Moments | None  # of these rows as one group, if they are known

    @classmethod
    def of(
        cls, schema: Schema, source: Source, counted: bool, worth: float, spare: Floats | None, moments: Moments | None
    ) -> Self:
        """`spare` has the width of any column in which the rows show no spread. `moments` may save a pass."""
        profile = _profile_if_plain(moments) or profile_of(source, schema, 1)
        n_rows, empty, amounts = _rows_with_weight(source, bool(profile.missing.all()))
        if len(empty) == n_rows:
            raise InputError("there are no rows to fit: each has a missing value (NaN) or no weight")
        if len(empty):
            profile, moments = profile_of(source := source.lessened(empty, amounts), schema, 1), None
        total, constant = float(profile.class_weights[0]), profile.deviation == 0
        size = total * worth
        if spare is None:
            least = constant * np.maximum(_OF_A_CONSTANT, 1e-9 * np.abs(profile.mean))
            _complain_of_constants(schema, constant, profile.missing >= (1 - 1e-12) * total)
        else:
            n_complete = size * np.prod(1 - profile.missing / total)  # about
            least = np.where(constant | (n_complete <= len(spare) + 1), spare, 0)
        deviation, has_gaps = np.maximum(profile.deviation, least), bool(profile.missing.any())
        counts = n_rows - len(empty), len(empty)
        return cls(source, counted, total, size, profile.mean, deviation, least, has_gaps, *counts, moments)

    @property
    def n_rows(self) -> float:
        """With counts expanded."""
        return self.total if self.counted else self.n_used


def _profile_if_plain(moments: Moments | None) -> Profile | None:
    if moments is None or moments.missing.any():
        return None
    mean, deviation = moments.means[0], np.sqrt(diagonals(moments.scatter)[0] / moments.weights)
    if not ((1e-8 * np.abs(mean) + 1e-100 < deviation) & (deviation < 1e100)).all():
        return None
    return Profile(mean, deviation, NOTHING, moments.missing[0], NOTHING, moments.weights)


def _complain_of_constants(schema: Schema, constant: Array, empty: Array) -> None:
    names = np.array(schema.names, object)
    for name in names[empty][:1]:
        raise InputError("it has no values", column=name)
    if constant.any():
        warn(f"no spread in {listed(names[constant])}, so the density there has a nominal width", UserWarning)


def _rows_with_weight(source: Source, may_be_empty: bool) -> tuple[int, Indices, Floats]:
    """How many there are; and those that have no value at all, with their weights."""
    Found = list[tuple[int, Indices, Floats]]

    def add(found: Found | None, block: Block) -> Found:
        weight, is_weighted = to_host(block.weight), block.weight.size > 0
        rows = to_host(np.flatnonzero(np.isnan(block.numbers).all(axis=1))) if may_be_empty else np.empty(0, np.int64)
        rows = rows[weight[rows] > 0] if is_weighted else rows
        n_rows = how_many(weight) if is_weighted else len(block.target)
        return [*(found or ()), (n_rows, block.first_row + rows, weight[rows] if is_weighted else np.ones(len(rows)))]

    counts, rows, amounts = zip(*source.fold(add, list.__iadd__, 1.0), strict=True)
    return sum(counts), np.concatenate(rows), np.concatenate(amounts)
