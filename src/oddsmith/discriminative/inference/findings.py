"""What a second look at the training rows shows of a fit: its likelihood, its uncertainty, and what is amiss."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import NOTHING, Floats
from oddsmith.discriminative.grams import mirrored


class Findings(NamedTuple):
    """Under sampling weights, `log_likelihood` and `covariance` are those of `n_rows`, the effective sample size."""

    log_likelihood: float
    n_rows: float
    ranges: Floats  # (3, numeric columns): a low value, the median and a high value; or empty
    masses: Floats = NOTHING  # A row for each point mass: its numeric column, and its value.
    covariance: Floats = NOTHING  # of the flattened coefficients; empty if there is none
    freedom: Floats = NOTHING  # For each feature, how many coefficients the rows determine.
    is_optimum: bool = False
    is_weighted: bool = False  # by sampling weights
    loose: Floats = NOTHING  # Changes of a score's coefficients on which the fit puts no limit.
    redundant: tuple[tuple[str, ...], ...] = ()  # Each term, followed by those that it is made of.
    separating: tuple[str, ...] | None = ()  # None if not looked for.
    separating_terms: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()  # Terms whose curvature is lost in rounding.

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {
            "covariance": self.covariance[np.tril_indices(len(self.covariance))] if self.covariance.size else NOTHING
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], n_numbers: int, shape: tuple[int, ...]) -> Self:
        found, size = cls(**state), math.prod(shape)
        covariance = found.covariance
        if covariance.size:
            if covariance.shape != (size * (size + 1) // 2,):
                raise ValueError("the covariance does not match the coefficients")
            covariance = np.zeros((size, size))
            covariance[np.tril_indices(size)] = found.covariance
            covariance = mirrored(covariance)
        expected = [
            (found.ranges, (3, n_numbers)),
            (found.masses, (len(found.masses), 2)),
            (found.freedom, shape[-1:]),
            (found.loose, (len(found.loose), shape[-1])),
        ]
        if any(array.size and array.shape != wanted for array, wanted in expected) or not all(found.redundant):
            raise ValueError("the findings do not match the columns")
        return found._replace(
            covariance=covariance,
            redundant=tuple(map(_names, found.redundant)),
            separating=None if found.separating is None else _names(found.separating),
            separating_terms=_names(found.separating_terms),
            unresolved=_names(found.unresolved),
        )


def _names(saved: Any) -> tuple[str, ...]:
    return tuple(map(str, saved))
