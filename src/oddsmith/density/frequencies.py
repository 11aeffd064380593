"""How often each row occurs, blended by smoothing with an even spread over all that is possible."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.cells import Text, label_of
from oddsmith.data.column import Kind
from oddsmith.data.schema import Schema
from oddsmith.data.spelling import level_key
from oddsmith.density.boxes import sum_over_parts
from oddsmith.density.columns import Columns
from oddsmith.density.distinct import Distinct, at_most
from oddsmith.density.rows import Rows
from oddsmith.density.tally import Tally
from oddsmith.errors import InputError


def _by_column(support: Any, n_columns: int) -> list[list[Any]]:
    try:
        each = [list(values) for values in ([support] if n_columns == 1 else support) if not isinstance(values, str)]
    except TypeError:
        each = []
    if len(each) != n_columns or not all(each):
        raise InputError("support must list the possible values; for several columns, it is a list for each")
    return each


def with_levels_of(support: Any, columns: Columns) -> Columns:
    """The columns, with the labels that are possible but were not seen added to their levels."""
    if support is None:
        return columns
    widened = []
    for column, values in zip(columns.schema.columns, _by_column(support, columns.size), strict=True):
        seen = set(map(level_key, column.levels))
        possible = Text(np.arange(len(values)), list(map(label_of, values))).spellings()
        others = [label for key, label in possible.items() if key not in seen]
        widened.append(
            column._replace(levels=(*column.levels, *sorted(others))) if column.kind is Kind.CATEGORY else column
        )
    return columns._replace(schema=Schema(widened, columns.schema.named))


def read_support(support: Any, columns: Columns, rows: Rows) -> list[Floats] | None:
    if support is None:
        return None
    found = []
    for position, values in enumerate(_by_column(support, columns.size)):
        name, alone = columns.schema.names[position], columns.keep([position])
        found.append(np.unique(alone.as_stored(alone.queries(values, "support")[0])))
        if not np.isfinite(found[-1]).all():
            raise InputError("its support has a missing or infinite value", column=name)
        for row in np.flatnonzero(~np.isin(rows.points[:, position], found[-1]))[:1].tolist():
            value = label_of(columns.values(position, rows.points[row : row + 1, position])[0])
            raise InputError(f"{value} is not in the support", column=name, row=rows.given_row(row))
    return found


class Frequencies:
    def __init__(self, rows: Rows, smoothing: float, support: list[Floats] | None) -> None:
        self._rows, self.smoothing, self.given_support = rows, smoothing, support

    @cached_property
    def columns(self) -> list[Distinct]:
        return [Distinct.of(column, self._rows.weight) for column in self._rows.points.T]

    @property
    def support(self) -> list[Floats]:
        return self.given_support or [column.values for column in self.columns]

    @cached_property
    def _log_shares(self) -> tuple[float, float]:
        """Of the rows, and of the even spread. Sampling weights are first scaled to their effective size."""
        if not self.smoothing:
            return 0.0, -math.inf
        observed, added = math.log(self._rows.size), math.log(self.smoothing) + self._log_combinations
        both = float(np.logaddexp(observed, added))
        return observed - both, added - both

    @property
    def _log_combinations(self) -> float:
        return sum(math.log(len(values)) for values in self.support)

    def _cells(self, points: Floats) -> tuple[Indices, Array]:
        """Each value's position in its column's support, and which rows have one in every column."""
        cells, possible = np.empty(points.shape, np.int64), np.ones(len(points), bool)
        for column, values in enumerate(self.support):
            cells[:, column] = np.maximum(at_most(values, points[:, column]) - 1, 0)
            possible &= values[cells[:, column]] == points[:, column]
        return cells, possible

    @cached_property
    def _tally(self) -> Tally:
        sizes, points, weight = [len(values) for values in self.support], self._rows.points, self._rows.weight
        if len(sizes) == 1:
            return Tally(self._cells(self.columns[0].values[:, None])[0], self.columns[0].weight, sizes)
        return Tally.of(self._cells(points)[0], weight, sizes)

    def listed(self) -> Floats:
        """The distinct rows; for one column, its support."""
        if len(self.support) == 1:
            return self.support[0][:, None].copy()
        return np.stack([values[at] for values, at in zip(self.support, self._tally.cells.T, strict=True)], axis=1)

    @property
    def counts(self) -> Floats:
        """The weight of each row that `listed` gives."""
        return self._tally.dense if len(self.support) == 1 else self._tally.weight

    def _observed_pmf(self, queries: Floats) -> tuple[Floats, Array]:
        cells, possible = self._cells(queries)
        return np.where(possible, self._tally.weight_at(cells) / self._tally.total, 0.0), possible

    def pmf(self, queries: Floats) -> Floats:
        return np.exp(self.log_pmf(queries)) if self.smoothing else self._observed_pmf(queries)[0]

    def log_pmf(self, queries: Floats) -> Floats:
        (shares, possible), (of_rows, of_spread) = self._observed_pmf(queries), self._log_shares
        with np.errstate(divide="ignore"):
            return np.logaddexp(
                np.log(shares) + of_rows, np.where(possible, of_spread - self._log_combinations, -np.inf)
            )

    def observed_between(self, lower: Floats, upper: Floats) -> Floats:
        """The share of the rows with lower < x <= upper."""
        points = self._rows.points
        if points.shape[1] == 1:
            column = self.columns[0]
            start, stop = (at_most(column.values, ends[:, 0]) for ends in (lower, upper))
            return np.minimum(column.weight_between(start, stop) / column.before[-1], 1)

        def inside(boxes: slice, rows: slice) -> Array:
            return ((lower[boxes, None] < points[rows]) & (points[rows] <= upper[boxes, None])).min(axis=-1)

        return np.minimum(sum_over_parts(inside, len(lower), points.shape, self._rows.weight) / self._rows.total, 1)

    def smoothed(self, observed: Floats, lower: Floats | None, upper: Floats | None) -> Floats:
        """The probabilities of boxes, given the shares of the rows in them."""
        if not self.smoothing:
            return observed
        even = np.ones(len(observed))
        for column, values in enumerate(self.support):
            start = 0 if lower is None else at_most(values, lower[:, column])
            even *= ((len(values) if upper is None else at_most(values, upper[:, column])) - start) / len(values)
        return observed + (even - observed) * math.exp(self._log_shares[1])

    @cached_property
    def steps(self) -> tuple[Floats, Floats]:
        """The values of one column at which its cdf rises, and the cdf there."""
        column = self.columns[0]
        if not self.smoothing:
            return column.values, column.before[1:] / column.before[-1]
        values = self.support[0]
        return values, self.smoothed(column.tail(values, upper=False), None, values[:, None])

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        points = self._rows.draw(count, random)
        if self.smoothing:
            spread = np.flatnonzero(random.random(count) < math.exp(self._log_shares[1]))
            for column, values in enumerate(self.support):
                points[spread, column] = random.choice(values, len(spread))
        return points
