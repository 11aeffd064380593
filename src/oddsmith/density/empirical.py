"""The empirical distribution: probabilities of events, the PMF and the ECDF."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import betaincinv
from sklearn.base import clone

from oddsmith.arrays import Array, Floats, Interval
from oddsmith.data.schema import Features
from oddsmith.density.base import Density
from oddsmith.density.columns import Columns
from oddsmith.density.counting import weight_at_most
from oddsmith.density.frequencies import Frequencies, read_support, with_levels_of
from oddsmith.density.rows import Rows
from oddsmith.errors import InputError
from oddsmith.settings import check_level, number_in


class Estimate(float):
    """A probability, which is a float, with a confidence interval from `lower` to `upper`."""

    lower: float
    upper: float

    @classmethod
    def _of_share(cls, share: float, size: float, level: float) -> Self:
        """With Clopper and Pearson's interval, which covers at least as often as it says."""
        estimate, tail = cls(share), (1 - check_level(level)) / 2
        hits, misses = share * size, (1 - share) * size
        estimate.lower = float(betaincinv(hits, misses + 1, tail)) if hits > 0 else 0.0
        estimate.upper = float(betaincinv(hits + 1, misses, 1 - tail)) if misses > 0 else 1.0
        return estimate

    @property
    def interval(self) -> tuple[float, float]:
        return self.lower, self.upper


class Empirical(Density):
    """Each row's share of the weight, at that row. Columns may hold numbers or labels, and `pdf` is the PMF.

    Parameters
    ----------
    smoothing : float
        A count added to every possible value, or to every combination of the columns' possible values.
    support : values, or a list of values for each column
        What is possible. By default it is the values that each column was seen to take.

    Attributes
    ----------
    values_, probabilities_
        The distinct rows in order, and the PMF at each. For one column, every possible value.
    """

    _is_discrete = True
    _rows: Rows
    _frequencies: Frequencies

    def __init__(self, smoothing: float = 0.0, support: Any = None) -> None:
        self.smoothing = smoothing
        self.support = support

    def _widened(self, columns: Columns) -> Columns:
        return with_levels_of(self.support, columns)

    def _fit(self, columns: Columns, features: Features, weight: Floats | None) -> tuple[int, int]:
        rows = Rows.of(features, weight, columns.schema.names)
        self._adopt(rows, self.smoothing, read_support(self.support, columns, rows))
        return len(rows.points), rows.n_missing

    def _adopt(self, rows: Rows, smoothing: float, support: list[Floats] | None) -> None:
        self._rows, self._frequencies = rows, Frequencies(rows, number_in("smoothing", smoothing, "[0, inf)"), support)

    def probability(self, event: Callable[[Any], Any], level: float = 0.95) -> Estimate:
        """The share of the rows in an event, with no smoothing.

        `event` takes all the rows, and gives True or False for each. It gets a vector, a matrix or, if the
        columns have names, a record array.
        """
        columns, points = self._fitted(), self._rows.points.copy()
        if not callable(event):
            raise InputError("an event is a function of the rows, such as lambda x: x < 60")
        if columns.schema.named and not columns.flat:
            fields = [columns.values(position, column) for position, column in enumerate(points.T)]
            layout = [(name, field.dtype) for name, field in zip(columns.schema.names, fields, strict=True)]
            inside = np.asarray(event(np.rec.fromarrays(fields, layout)))
        else:
            inside = np.asarray(event(columns.rows(points)))
        if inside.dtype != bool or inside.shape not in ((len(points),), (len(points), 1)):
            raise InputError(
                f"an event must give True or False for each of {len(points):,} rows, "
                f"but it gave {inside.dtype} of shape {inside.shape}"
            )
        weight = self._rows.weight
        hits = np.count_nonzero(inside) if weight is None else weight[inside.ravel()].sum()
        return Estimate._of_share(min(hits / self._rows.total, 1.0), self._rows.size, level)

    def pmf(self, X: Any) -> Any:
        """The probability of exactly each query."""
        return self.pdf(X)

    def cdf_band(self, X: Any, level: float = 0.95) -> Interval:
        """Limits that hold the true cdf of one column at all values at once, by Dvoretzky, Kiefer and Wolfowitz."""
        if self._fitted().size > 1:
            raise InputError(f"a band needs one column, not {self._columns.size}; take a marginal first")
        self._columns.require_numbers("a band")
        shares = self._answer(X, self._observed_cdf)
        margin = math.sqrt(math.log(2 / (1 - check_level(level))) / (2 * self._rows.size))
        return Interval(np.maximum(shares - margin, 0), np.minimum(shares + margin, 1))

    @property
    def values_(self) -> Array:
        return self._fitted().rows(self._frequencies.listed())

    @property
    def probabilities_(self) -> Floats:
        self._fitted()
        return self._pdf(self._frequencies.listed())

    def _pdf(self, queries: Floats) -> Floats:
        return self._frequencies.pmf(queries)

    def _logpdf(self, queries: Floats) -> Floats:
        return self._frequencies.log_pmf(queries)

    def _observed_cdf(self, queries: Floats) -> Floats:
        if queries.shape[1] > 1:
            return np.minimum(weight_at_most(self._rows.points, self._rows.weight, queries) / self._rows.total, 1)
        return self._frequencies.columns[0].tail(queries[:, 0], upper=False)

    def _cdf(self, queries: Floats) -> Floats:
        return self._frequencies.smoothed(self._observed_cdf(queries), None, queries)

    def _sf(self, queries: Floats) -> Floats:
        if queries.shape[1] == 1:
            above = self._frequencies.columns[0].tail(queries[:, 0], upper=True)
        else:
            weight = weight_at_most(-self._rows.points, self._rows.weight, np.nextafter(-queries, -np.inf))
            above = np.minimum(weight / self._rows.total, 1)
        return self._frequencies.smoothed(above, queries, None)

    def _probabilities(self, lower: Floats, upper: Floats) -> Floats:
        return self._frequencies.smoothed(self._frequencies.observed_between(lower, upper), lower, upper)

    def _quantile(self, shares: Floats) -> Floats:
        values, reached = self._frequencies.steps
        return values[reached[:-1].searchsorted(shares * (1 - 1e-15))]

    def _draw(self, count: int, random: np.random.Generator) -> Floats:
        return self._frequencies.draw(count, random)

    def _become_marginal(self, whole: Self, positions: list[int]) -> None:
        support = whole._frequencies.support
        hidden = math.prod(float(len(values)) for at, values in enumerate(support) if at not in positions)
        smoothing = whole._frequencies.smoothing and min(whole._frequencies.smoothing * hidden, 1e300)
        self._adopt(whole._rows.keep_columns(positions), smoothing, [support[position] for position in positions])
        self.smoothing = smoothing
        if whole.support is not None and len(support) > 1:
            self.support = (
                [whole.support[at] for at in positions] if len(positions) > 1 else whole.support[positions[0]]
            )

    def _settled(self) -> Self:
        support = self._frequencies.support
        return clone(self).set_params(support=support[0] if len(support) == 1 else support)

    def _fit_state(self) -> dict[str, Any]:
        given = self._frequencies.given_support
        support = None if given is None else {str(position): values for position, values in enumerate(given)}
        return {"rows": self._rows.to_state(), "smoothing": self._frequencies.smoothing, "support": support}

    def _restore(self, state: dict[str, Any]) -> None:
        rows, saved = Rows.from_state(state["rows"], self._columns.schema.names), state["support"]
        support = None if saved is None else [np.unique(saved[str(at)]) for at in range(self._columns.size)]
        if support and not all(
            np.isin(column, values).all() for column, values in zip(rows.points.T, support, strict=True)
        ):
            raise ValueError("the rows are not within the support")
        self._adopt(rows, state["smoothing"], support)
