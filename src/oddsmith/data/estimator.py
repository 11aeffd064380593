"""What every model that is fitted to a table has in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from oddsmith.arrays import Array
from oddsmith.data.in_parts import mean_over_parts
from oddsmith.data.labelled import named_columns
from oddsmith.data.schema import Schema
from oddsmith.data.table import is_parted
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
        from sklearn.metrics import accuracy_score

        def totals(X: Any, y: Any, weight: Any) -> tuple[float, float]:
            X, y, weight = named_columns(X, y, weight)
            weight = np.broadcast_to(1.0 if weight is None else np.asarray(weight), len(y))
            return float(weight @ (np.ravel(y) == self.predict(X))), float(weight.sum())

        if is_parted(X):
            return mean_over_parts(X, y, sample_weight, totals)
        X, y, sample_weight = named_columns(X, y, sample_weight)
        return accuracy_score(to_host(y), to_host(self.predict(X)), sample_weight=to_host(sample_weight))
