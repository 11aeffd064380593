"""A user's own density, made to look like one of ours."""

from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from oddsmith.arrays import Floats
from oddsmith.data.schema import Features
from oddsmith.data.target import are_counts
from oddsmith.density.base import MOST_VALUES
from oddsmith.density.columns import Columns
from oddsmith.errors import InputError


class OwnDensity:
    """`estimator` has `fit`, and `score_samples` or `logpdf`. Each gets a matrix with no missing values."""

    _takes_gaps = False
    _spare_widths: Floats | None = None

    def __init__(self, estimator: Any) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "fit") or not _scorer(estimator):
            raise InputError(f"density must be such as KDE(), or have fit and score_samples, but is {estimator!r}")
        self._template, self._name = estimator, type(estimator).__name__

    def _settled(self) -> "OwnDensity":
        return OwnDensity(self._template)

    def _fit_encoded(self, columns: Columns | None, features: Features, weight: Floats | None) -> Self:
        self.estimator, points = clone(self._template, safe=False), np.array(features.numbers)
        self._points, self._weight = points.copy(), weight
        if weight is None or (weight == 1).all():
            self.estimator.fit(points)
        elif has_fit_parameter(self.estimator, "sample_weight"):
            self.estimator.fit(points, sample_weight=weight.copy())
        elif are_counts(weight) and weight.sum() * points.shape[1] <= MOST_VALUES:
            self.estimator.fit(points.repeat(weight.astype(np.intp), axis=0))
        else:
            raise InputError(f"these weights cannot be made repeats, and {self._name}.fit takes no sample_weight")
        return self

    def marginal(self, positions: list[int]) -> "OwnDensity":
        other = self._settled()
        if not hasattr(self.estimator, "marginal"):
            return other._fit_encoded(None, Features(len(self._points), self._points[:, positions], []), self._weight)
        other.estimator = self.estimator.marginal(positions)
        return other

    def _logpdf(self, queries: Floats) -> Floats:
        logs = np.asarray(_scorer(self.estimator)(queries.copy()), np.float64).ravel()
        if len(logs) != len(queries) or np.isnan(logs).any():
            raise InputError(f"{self._name} must give one log-density for each row, and none NaN")
        return logs

    def _draw(self, count: int, random: np.random.Generator) -> Floats:
        if not hasattr(self.estimator, "sample"):
            raise InputError(f"{self._name} has no sample method")
        seeded = "random_state" in signature(self.estimator.sample).parameters
        drawn = self.estimator.sample(count, **({"random_state": int(random.integers(2**31))} if seeded else {}))
        return np.reshape(drawn[0] if isinstance(drawn, tuple) else drawn, (count, -1))


def _scorer(estimator: Any) -> Any:
    return getattr(estimator, "score_samples", None) or getattr(estimator, "logpdf", None)
