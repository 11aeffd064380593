"""What every density offers, and the checks on what goes in."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import DensityMixin, clone

from oddsmith.arrays import Array, Floats
from oddsmith.data.column import Kind
from oddsmith.data.estimator import TableEstimator
from oddsmith.data.in_parts import mean_over_parts, part_by_part
from oddsmith.data.schema import Features, Schema
from oddsmith.data.table import is_parted
from oddsmith.data.target import read_weights
from oddsmith.density.columns import Columns
from oddsmith.density.saved import parameters_from, plain_parameters
from oddsmith.devices import as_answer_to, is_on_gpu, to_host
from oddsmith.errors import InputError, LeftOutWarning, warn
from oddsmith.kernels.strips import drawn_in_strips, in_strips
from oddsmith.settings import generator_of, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from oddsmith.density.parted import PartedRows, Summary

MOST_VALUES = 1 << 28  # in a sample


class Density(DensityMixin, TableEstimator, ABC):
    """An estimate of p(x).

    A 1-D array is one column. Queries are matched to columns as in any oddsmith model, and a single point gives
    a single number. A query with a missing value gives NaN.

    Attributes
    ----------
    n_observed_, n_missing_
        How many rows were used, and how many were left out for a missing value.
    schema_
        Each column's name and kind.
    """

    _is_discrete = False  # Whether it matters that two values are exactly equal.
    _marginal_is_settled = False  # Whether a marginal's parameters become this fit's choices.
    _takes_gaps = False  # Whether `_fit` uses rows with some values missing, and `_logpdf` marginalises those.
    _spare_widths: Floats | None = None  # From a classifier: each column's width, if a class shows no spread in it.
    _is_thread_safe = True  # False if it calls a function of the user's.
    _columns: Columns
    n_features_in_: int
    n_observed_: int
    n_missing_: int

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Whole-number weights equal repeated rows. `y` is for scikit-learn's sake, and is not used."""
        with self._running(X):
            if is_parted(X):
                from oddsmith.density.parted import PartedRows

                rows = PartedRows.of(X, sample_weight, self._is_discrete)
                rows, n_rows = rows._replace(columns=self._widened(rows.columns)), rows.source.n_rows
                self._adopt_columns(rows.columns, *self._fit_parts(rows))
            else:
                columns, features = Columns.of(X, exact=self._is_discrete)
                self._fit_encoded(
                    self._widened(columns), features, read_weights(sample_weight, n_rows := features.n_rows)
                )
        if y is not None:
            warn("a density has no y, so it was not used; give weights as sample_weight=", UserWarning)
        warn_of_missing(self.n_missing_, n_rows)
        return self

    def _fit_encoded(self, columns: Columns, features: Features, weight: Floats | None) -> Self:
        if weight is not None and float(weight.max()) * features.n_rows == math.inf:
            raise InputError("the weights are too large to add up", column="sample_weight")
        return self._adopt_columns(columns, *self._fit(columns, features, weight))

    def _fit_parts(self, rows: PartedRows) -> tuple[int, int]:
        """As `_fit`. A density that has no need of its rows in memory overrides this."""
        from oddsmith.density.parted import Summary

        summary = Summary.of(rows, self._takes_gaps)
        counts = self._fit_sample(rows, summary) if summary.is_sample else self._fit(rows.columns, *summary[:2])
        return counts if summary.extent is None or self._takes_gaps else summary.extent[:2]

    def _fit_sample(self, rows: PartedRows, summary: Summary) -> tuple[int, int]:
        summary.warn_of_sample(type(self).__name__, rows.source.n_rows)
        return self._fit(rows.columns, summary.features, summary.weight)

    def _adopt_columns(self, columns: Columns, n_observed: int, n_missing: int) -> Self:
        self._columns, self.schema_, self.n_features_in_ = columns, columns.schema, columns.size
        self.n_observed_, self.n_missing_ = n_observed, n_missing
        return self

    def _fitted(self) -> Columns:
        self._require_fit()
        return self._columns

    def _answer(self, X: Any, answer: Callable[[Floats], Floats], at_infinity: float | None = None) -> Any:
        with self._running(X):
            queries, shape = self._fitted().queries(X, type(self).__name__)
            values = self._answers(self._as_compared(queries), answer, at_infinity)
        return as_answer_to(X, values.reshape(shape)[()])

    @staticmethod
    def _answers(queries: Floats, answer: Callable[[Floats], Floats], at_infinity: float | None) -> Floats:
        if len(queries) and np.isfinite(queries).all():
            return answer(queries)
        queries = to_host(queries)
        missing = np.isnan(queries).any(axis=1)
        asked = ~missing if at_infinity is None else np.isfinite(queries).all(axis=1)
        values = np.where(missing, np.nan, at_infinity or 0.0)
        if asked.any():
            values[asked] = answer(queries[asked])
        return values

    @part_by_part
    def logpdf(self, X: Any) -> Any:
        """The log of `pdf`, finite even where that is too small to hold."""
        return self._answer(X, self._logpdf, -np.inf)

    @part_by_part
    def pdf(self, X: Any) -> Any:
        """The density at each query."""
        return self._answer(X, self._pdf, 0.0)

    @part_by_part
    def score_samples(self, X: Any) -> Floats:
        """`logpdf`, always as a vector."""
        return self.logpdf(X).reshape(-1)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of `logpdf` over the rows that have no missing value."""

        def totals(X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
            logs = to_host(self.score_samples(X))
            weight = read_weights(sample_weight, len(logs), may_be_zero=True) if len(logs) else None
            weight = np.ones(len(logs)) if weight is None else weight
            counted = ~np.isnan(logs) & (weight > 0)
            return float((logs[counted] * weight[counted]).sum()), float(weight[counted].sum())

        return mean_over_parts(X, None, sample_weight, totals)

    @part_by_part
    def cdf(self, X: Any) -> Any:
        """The probability of being at most the query, in every column."""
        self._fitted().require_numbers("a cdf")
        return self._answer(X, lambda queries: self._cdf(to_host(queries)))

    @part_by_part
    def sf(self, X: Any) -> Any:
        """The probability of being above the query, in every column. It keeps its digits where 1 - cdf cannot."""
        self._fitted().require_numbers("a survival function")
        return self._answer(X, lambda queries: self._sf(to_host(queries)))

    def box_probability(self, lower: Any = None, upper: Any = None) -> Any:
        """The probability that lower < x <= upper in every column. Give one box or many; None is no limit."""
        columns = self._fitted()
        columns.require_numbers("a box")
        (low, of_low), (high, of_high) = (
            columns.corners(*corner, type(self).__name__) for corner in ((lower, -np.inf), (upper, np.inf))
        )
        if of_low != of_high and () not in (of_low, of_high):
            raise InputError(f"lower has {len(low):,} corners, but upper has {len(high):,}")
        low, high = np.broadcast_arrays(self._as_compared(low), self._as_compared(high))
        values = np.where((np.isnan(low) | np.isnan(high)).any(axis=1), np.nan, self._some_probabilities(low, high))
        return values.reshape(of_low or of_high)[()]

    def quantile(self, p: Any) -> Any:
        """The least value at which the cdf reaches `p`, in one column."""
        columns = self._fitted()
        columns.require_numbers("a quantile")
        if columns.size > 1:
            raise InputError(f"a quantile needs one column, not {columns.size}; take a marginal first")
        shares = np.asarray(to_host(p), np.float64)
        check_shares(shares)
        values, asked = np.full(shares.shape, np.nan), ~np.isnan(shares)
        if asked.any():
            values[asked] = self._quantile(shares[asked])
        return (columns.values(0, values) if self.schema_.columns[0].kind is Kind.DATE else values)[()]

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Random rows: a vector if the fitted data was one, and otherwise a matrix."""
        columns = self._fitted()
        count, random = sample_size(n_samples, columns.size), generator_of(random_state)
        return columns.rows(drawn_in_strips(self._draw, count, columns.size, random, self._is_thread_safe))

    def marginal(self, columns: Any) -> Self:
        """The density of one column or several, given by name or position, with the others integrated out."""
        positions = self._fitted().positions(columns)
        other = clone(self)._as_marginal_of(self, positions)
        return other.set_params(**other._settled().get_params()) if self._marginal_is_settled else other

    def _as_marginal_of(self, whole: Self, positions: list[int]) -> Self:
        self._adopt_columns(whole._columns.keep(positions), whole.n_observed_, whole.n_missing_)
        self._become_marginal(whole, positions)
        return self

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """Draw one or two columns on a Matplotlib axis, or on a new one. `style` goes to Matplotlib."""
        from oddsmith.density.plots import plot_density

        return plot_density(self, ax, style)

    def _to_state(self) -> dict[str, Any]:
        columns = self._fitted()
        return {
            "parameters": plain_parameters(self),
            "schema": columns.schema.to_state(),
            "flat": columns.flat,
            "float32": columns.singles,
            "n_observed": self.n_observed_,
            "n_missing": self.n_missing_,
            "fit": self._fit_state(),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        columns = Columns(Schema.from_state(state["schema"]), bool(state["flat"]))
        columns = columns._replace(singles=tuple(at for at in range(columns.size) if at in state["float32"]))
        if not columns.size or columns.schema.left_out or (columns.flat and columns.size > 1):
            raise ValueError("the columns are not a density's")
        model = cls(**parameters_from(state["parameters"]))
        model._adopt_columns(columns, int(state["n_observed"]), int(state["n_missing"]))._restore(state["fit"])
        return model

    def _as_compared(self, queries: Floats) -> Floats:
        return self._columns.as_stored(queries) if self._is_discrete else queries

    def _widened(self, columns: Columns) -> Columns:
        """The columns, with any levels that the parameters add to the data's."""
        return columns

    def _pdf(self, queries: Floats) -> Floats:
        logs = self._logpdf(queries)
        return np.exp(logs) if is_on_gpu(logs) else in_strips(lambda rows: np.exp(logs[rows]), len(logs))

    def _cdf(self, queries: Floats) -> Floats:
        return self._some_probabilities(np.full(queries.shape, -np.inf), queries)

    def _sf(self, queries: Floats) -> Floats:
        return self._some_probabilities(queries, np.full(queries.shape, np.inf))

    def _some_probabilities(self, lower: Floats, upper: Floats) -> Floats:
        """Of boxes that may be empty."""
        values, asked = np.zeros(len(lower)), (lower < upper).all(axis=1)
        if asked.any():
            values[asked] = self._probabilities(lower[asked], upper[asked])
        return values

    @abstractmethod
    def _fit(self, columns: Columns, features: Features, weight: Floats | None) -> tuple[int, int]:
        """Fit, changing nothing on failure. Returns how many rows were used, and how many had a missing value."""

    @abstractmethod
    def _logpdf(self, queries: Floats) -> Floats: ...

    @abstractmethod
    def _probabilities(self, lower: Floats, upper: Floats) -> Floats: ...

    @abstractmethod
    def _quantile(self, shares: Floats) -> Floats: ...

    @abstractmethod
    def _draw(self, count: int, random: np.random.Generator) -> Floats: ...

    @abstractmethod
    def _become_marginal(self, whole: Self, positions: list[int]) -> None: ...

    @abstractmethod
    def _settled(self) -> Self:
        """An unfitted copy that makes no choice of its own: it has this fit's bandwidth or bins."""

    @abstractmethod
    def _fit_state(self) -> dict[str, Any]: ...

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None: ...


def warn_of_missing(n_missing: int, n_rows: int) -> None:
    if n_missing:
        warn(f"left out {n_missing:,} of {n_rows:,} rows for a missing value", LeftOutWarning)


def check_shares(shares: Floats) -> None:
    for outside in shares[(shares < 0) | (shares > 1)][:1]:
        raise InputError(f"a quantile's p must be from 0 to 1, but is {outside:g}")


def sample_size(n_samples: Any, n_columns: int) -> int:
    return whole_number("n_samples", n_samples, 0, MOST_VALUES // n_columns)
