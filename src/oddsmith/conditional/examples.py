"""The training rows, each once and in an order of their own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.cells import LARGEST
from oddsmith.conditional.copies import Merged
from oddsmith.data.target import are_counts
from oddsmith.density.distinct import Distinct
from oddsmith.density.rows import canonical_order

_ROUGH_ROWS = 20_000
_GAPS_TO_LEARN_FROM, _SHARE_OF_GAPS = 30, 0.1


@dataclass(eq=False)
class Examples:
    """Weights add up to how many rows' worth of evidence there is. `own` is the part to leave out with a row."""

    columns: Floats
    n_levels: Indices  # 0 for a numeric column
    y: Floats
    weight: Floats
    own: Floats

    @classmethod
    def of(cls, columns: Floats, n_levels: Indices, y: Floats, weight: Floats | None, step: float) -> Self:
        """`step` is what the target is rounded to, or 0."""
        ranges = np.fmax.reduce(columns, axis=1) - np.fmin.reduce(columns, axis=1)
        order = canonical_order(columns.T, np.where(ranges > 1 / LARGEST, ranges, 1.0))
        counted, weight = are_counts(weight), np.ones(len(y)) if weight is None else weight[order]
        weight = weight if counted else weight / weight.max()
        columns, y, weight, own = Merged.of(columns.take(order, 1), n_levels > 0, y[order], weight, counted, step)
        unit = weight.sum() / np.einsum("i,i", weight / weight.max(), own) / weight.max()
        return cls(columns, n_levels, y, weight * unit, own * unit)

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def size(self) -> float:
        return float(self.weight.sum())

    @property
    def given_weights(self) -> Floats | None:
        """Counts if the rows are in proportion to any, as an estimator that does not hold rows out wants them."""
        counts = self.weight / self.own.min()
        if not np.allclose(counts, np.rint(counts), rtol=1e-12, atol=0):
            return self.weight
        return np.rint(counts) if counts.max() > 1.5 else None

    @cached_property
    def values(self) -> list[Distinct | None]:
        """Each numeric column's distinct values, from a sample if the rows are many. None if it has no two."""
        found: list[Distinct | None] = []
        rough = self.sample(_ROUGH_ROWS)[1]
        for at, n_levels in enumerate(self.n_levels):
            values = None
            for rows in () if n_levels else (rough, self):
                known = rows.columns[at] == rows.columns[at]
                if values is None and known.any() and np.ptp(present := rows.columns[at][known]):
                    values = Distinct.of(present, rows.weight[known])
            found.append(values)
        return found

    @cached_property
    def has_gaps(self) -> Array:
        return np.array([np.isnan(column).any() for column in self.columns], bool)

    @cached_property
    def knows_gaps(self) -> Array:
        """For each column, whether enough rows lack it to show what that means."""
        enough = min(_GAPS_TO_LEARN_FROM, max(_SHARE_OF_GAPS * self.size, _GAPS_TO_LEARN_FROM / 3))
        return np.array([self.weight[np.isnan(column)].sum() >= enough for column in self.columns], bool)

    @cached_property
    def level_weights(self) -> list[Array]:
        """For each categorical column: the weight of each level, and then that of the gaps."""
        return [
            np.bincount(np.fmin(column, n_levels).astype(np.intp), self.weight, n_levels + 1)
            if n_levels
            else np.empty(0)
            for column, n_levels in zip(self.columns, self.n_levels, strict=True)
        ]

    def unknown(self, queries: Floats) -> Array:
        """Which cells these rows say nothing about: new levels, and gaps of a kind that they hardly have."""
        unknown = np.isnan(queries) & ~self.knows_gaps[:, None]
        for at in np.flatnonzero(self.n_levels):
            absent = np.append(self.level_weights[at][:-1] == 0, [False, True])
            unknown[at] |= absent[np.fmin(queries[at], self.n_levels[at]).astype(np.intp)]
        return unknown

    def at(self, rows: Indices) -> Examples:
        return Examples(self.columns.take(rows, 1), self.n_levels, self.y[rows], self.weight[rows], self.own[rows])

    def keep_columns(self, kept: Array) -> Examples:
        return replace(self, columns=self.columns[kept], n_levels=self.n_levels[kept])

    def sample(self, most: int) -> tuple[Indices, Examples]:
        """Evenly spread rows, heavy ones for certain. They count as a table of that many rows would."""
        if len(self) <= most:
            return np.arange(len(self)), self
        stride = self.size / most
        chances = np.minimum(self.weight / stride, 1)
        rows = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.618), prepend=0))
        some = self.at(rows)
        unit = 1 / chances[rows]
        unit *= np.einsum("i,i", unit, some.weight) / np.einsum("i,i", unit * some.weight, unit * some.own)
        return rows, replace(some, weight=some.weight * unit, own=some.own * unit)

    def to_state(self) -> dict[str, Any]:
        gaps = np.isnan(self.columns)
        cells = {"columns": np.where(gaps, 0, self.columns), "gaps": np.flatnonzero(gaps)}
        return cells | {"y": self.y, "weight": self.weight, "own": self.own}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_levels: Indices) -> Self:
        rows = cls(state["columns"].copy(), n_levels, state["y"], state["weight"], state["own"])
        if rows.columns.shape != (len(n_levels), len(rows)) or not rows.y.shape == rows.weight.shape == rows.own.shape:
            raise ValueError("the rows do not match the columns")
        codes = rows.columns[n_levels > 0]
        if rows.y.ndim > 1 or rows.own.min() <= 0 or rows.weight.min() <= 0 or (codes < 0).any():
            raise ValueError("a row's weight or level is impossible")
        rows.columns.reshape(-1)[state["gaps"].astype(np.intp)] = np.nan
        return rows
