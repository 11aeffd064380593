"""The rows that a Gaussian or a mixture is fitted to, and what one pass shows of them."""

import warnings
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.gpu_source import source_for
from oddsmith.data.profile import profile_of
from oddsmith.data.schema import Features, Schema
from oddsmith.data.source import MemorySource
from oddsmith.data.target import are_counts, rows_per_weight
from oddsmith.devices import namespace, to_host
from oddsmith.errors import InputError, listed

_OF_A_CONSTANT = 1e-3  # A standard deviation, as in scikit-learn.


class Training(NamedTuple):
    source: MemorySource
    weight: Floats | None
    counted: bool
    total: float  # of the weights
    size: float  # how many rows' worth they are
    mean: Floats
    deviation: Floats  # above zero, even for a constant
    least: Floats  # a standard deviation that the rows are too few or too alike to go below, or 0
    has_gaps: bool
    n_missing: int = 0  # rows left out for having no value at all

    @classmethod
    def of(cls, schema: Schema, features: Features, weight: Floats | None, spare: Floats | None) -> Self:
        """`spare` has the width of any column in which the rows show no spread."""
        source = source_for(features, namespace(features.numbers).zeros(features.n_rows, np.uint32), weight)
        profile, weighted = profile_of(source, schema, 1), np.ones(1, bool) if weight is None else weight > 0
        known = np.ones(1, bool)
        if profile.missing.all():
            known = to_host(reduce(np.logical_or, (~np.isnan(column) for column in features.columns)))
        if not (kept := known & weighted).all():
            if not kept.any():
                raise InputError("there are no rows to fit: each has a missing value (NaN) or no weight")
            others = source.features_at(np.flatnonzero(kept))
            rest = cls.of(schema, others, None if weight is None else weight[kept], spare)
            return rest._replace(n_missing=int(np.count_nonzero(weighted & ~known)))
        total, constant = float(profile.class_weights[0]), profile.deviation == 0
        size = total * rows_per_weight(weight)
        if spare is None:
            least = constant * np.maximum(_OF_A_CONSTANT, 1e-9 * np.abs(profile.mean))
            _complain_of_constants(schema, constant, profile.missing >= (1 - 1e-12) * total)
        else:
            n_complete = size * np.prod(1 - profile.missing / total)  # about
            least = np.where(constant | (n_complete <= len(spare) + 1), spare, 0)
        deviation, has_gaps = np.maximum(profile.deviation, least), bool(profile.missing.any())
        return cls(source, weight, are_counts(weight), total, size, profile.mean, deviation, least, has_gaps)

    @property
    def n_rows(self) -> float:
        """With counts expanded."""
        return self.total if self.counted else self.source.n_rows


def _complain_of_constants(schema: Schema, constant: Array, empty: Array) -> None:
    names = np.array(schema.names, object)
    for name in names[empty][:1]:
        raise InputError("it has no values", column=name)
    if constant.any():
        warnings.warn(f"no spread in {listed(names[constant])}, so the density there has a nominal width", stacklevel=6)
