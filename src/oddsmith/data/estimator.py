"""What every model that is fitted to a table has in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from oddsmith.arrays import Array, how_many
from oddsmith.data.in_parts import mean_over_parts
from oddsmith.data.labelled import named_columns
from oddsmith.data.schema import Schema
from oddsmith.data.target import are_right, as_target, read_weights
from oddsmith.devices import running_on, to_host


class TableEstimator(BaseEstimator):
    schema_: Schema
    device = "cpu"  # It is a parameter of those that can run on a GPU.

    def _running(self, X: Any = None) -> running_on:
        return running_on(self.device, X if "device" in vars(self) else None, getattr(self, "density", None))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _require_fit(self) -> None:
        if "schema_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @property
    def feature_names_in_(self) -> Array:
        self._require_fit()
        if not self.schema_.named:
            raise AttributeError("the model was fitted without column names")
        return np.array(self.schema_.names, object)


class TableClassifier(ClassifierMixin, TableEstimator):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose likeliest class is right."""

        def totals(X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
            X, y, sample_weight = named_columns(X, y, sample_weight)
            predicted = to_host(self.predict(X))
            name, labels = as_target(to_host(y), len(predicted))
            weight = read_weights(sample_weight, len(labels), may_be_zero=True) if len(labels) else None
            is_right = are_right(labels, predicted, weight, name)
            if weight is None:
                return how_many(is_right), len(labels)
            return float(np.einsum("i,i", weight, is_right)), float(weight.sum())

        return mean_over_parts(X, y, sample_weight, totals)
