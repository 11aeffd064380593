"""How an estimator's methods take a table in parts. It imports nothing of that until one is given."""

from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from typing import Any, cast

import numpy as np

from oddsmith.data.table import is_parted
from oddsmith.errors import InputError, SampleWarning, warn


def part_by_part[Method: Callable[..., Any]](method: Method) -> Method:
    """For a method that answers for each row. From Dask, the answer is lazy."""

    @wraps(method)
    def answer(self: Any, X: Any) -> Any:
        if not is_parted(X):
            return method(self, X)
        from oddsmith.data.parts.parted import parted

        self._require_fit()
        return parted(X).answers(partial(_call, copy(self), method.__name__))

    return cast(Method, answer)


def _call(model: Any, name: str, X: Any) -> Any:
    return getattr(model, name)(X)


def fitted_to_a_sample(model: Any, X: Any, y: Any, sample_weight: Any, by_class: bool) -> Any:
    """For a model that needs its rows in memory. It gets them all if they are few enough."""
    from oddsmith.data.labelled import named_columns
    from oddsmith.data.parts.parted import parted
    from oddsmith.data.parts.sample import error_bound, sample_of

    sample = sample_of(table := parted(X, y, sample_weight), by_class)
    if not sample.is_whole:
        bound = "" if by_class else f"; a column's cdf in it is within {error_bound(sample.size):.2g} of the whole's"
        warn(f"{type(model).__name__} needs its rows in memory, so it uses {sample.in_words()}{bound}", SampleWarning)
    try:
        X, y, weight = named_columns(*sample[:3], is_number=not by_class)
        return model.fit(X, y, reweighted(weight, sample.stands_for))
    except InputError as error:
        raise sample.placed(error, table) from None


def reweighted(weight: Any, stands_for: Any) -> Any:
    return weight if stands_for is None else stands_for * (1.0 if weight is None else np.asarray(weight, np.float64))


def mean_over_parts(
    X: Any, y: Any, sample_weight: Any, totals: Callable[[Any, Any, Any], tuple[float, float]]
) -> float:
    """`totals` gives a part's weighted sum, and its weight."""
    if is_parted(X):
        from oddsmith.data.parts.parted import parted

        sums = parted(X, y, sample_weight).stream(lambda _, part: totals(*part) if len(part.X) else (0.0, 0.0))
        total, weight = np.sum(list(sums), axis=0)
    else:
        total, weight = totals(X, y, sample_weight)
    if not weight:
        raise InputError("there are no rows to score")
    return float(total / weight)
