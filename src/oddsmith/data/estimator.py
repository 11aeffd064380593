"""What every model that is fitted to a table has in common."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from oddsmith.arrays import Array
from oddsmith.data.schema import Schema


class TableEstimator(BaseEstimator):
    schema_: Schema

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
