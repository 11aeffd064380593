"""A user's own density, made to look like one of ours."""

from copy import copy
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

    def _as_marginal_of(self, whole: Self, positions: list[int]) -> Self:
        if not hasattr(whole.estimator, "marginal"):
            return self._fit_encoded(None, Features(len(whole._points), whole._points[:, positions], []), whole._weight)
        self.estimator = whole.estimator.marginal(positions)
        return self

    def _logpdf(self, queries: Floats) -> Floats:
        logs = np.asarray(_scorer(self.estimator)(queries.copy()), np.float64).ravel()
        if len(logs) != len(queries) or np.isnan(logs).any():
            raise InputError(f"{self._name} must give one log-density for each row, and none NaN")
        return logs

    def _draw(self, count: int, random: np.random.Generator) -> Floats:
        if not hasattr(self.estimator, "sample"):
            raise InputError(f"{self._name} has no sample method")
        estimator, seed = copy(self.estimator), int(random.integers(2**31))
        if "random_state" in signature(estimator.sample).parameters:
            drawn = estimator.sample(count, random_state=seed)
        else:
            estimator.random_state = seed  # As scikit-learn's mixtures take it.
            drawn = estimator.sample(count)
        return np.reshape(drawn[0] if isinstance(drawn, tuple) else drawn, (count, -1))


def _scorer(estimator: Any) -> Any:
    return getattr(estimator, "score_samples", None) or getattr(estimator, "logpdf", None)
