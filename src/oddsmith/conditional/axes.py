"""The space in which rows are near or far."""

from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.marks import median

NUMBER, LEVEL, GAP = range(3)


class Axes(NamedTuple):
    """Any two levels are 1 apart. A gap in a number sits at its median, and has an axis of its own."""

    columns: Indices
    kinds: Indices
    centres: Floats  # for a category, the code of its gaps
    scales: Floats
    lows: Floats  # A query beyond these is taken to be at them.
    highs: Floats

    @classmethod
    def of(cls, rows: Examples, margin: float = 0.0) -> Self:
        axes = []
        for at in range(len(rows.columns)):
            if np.count_nonzero(rows.level_weights[at]) > 1:
                axes.append((at, LEVEL, rows.n_levels[at], 1.0, -1.0, rows.n_levels[at]))
            elif (values := rows.values[at]) is not None:
                scale = values.quartile_scale(max(values.before[-1], 2.0))
                ends = (
                    np.fmin.reduce(rows.columns[at]) - margin * scale,
                    np.fmax.reduce(rows.columns[at]) + margin * scale,
                )
                axes.append((at, NUMBER, median(values), scale, *ends))
            if rows.has_gaps[at] and not rows.n_levels[at]:
                axes.append((at, GAP, 0.0, 1.0, 0.0, 1.0))
        return cls.from_table(np.array(axes).reshape(-1, len(cls._fields)))

    @classmethod
    def from_table(cls, table: Floats) -> Self:
        columns, kinds, *others = np.ascontiguousarray(table.T)
        return cls(columns.astype(np.int64), kinds.astype(np.int64), *others)

    def as_table(self) -> Floats:
        return np.column_stack(self).astype(np.float64)

    def keep(self, kept: Array) -> Axes:
        return Axes._make(part[kept] for part in self)

    @property
    def caps(self) -> Floats:
        """The most that a squared difference counts for."""
        return np.where(self.kinds == NUMBER, 1e200, 1.0)

    def coordinates(self, columns: Floats, unknown: Any = None) -> Floats:
        """As (rows, axes), with NaN for an `unknown` cell."""
        points = np.empty((columns.shape[1], len(self.columns)))
        for out, at, kind, centre, scale, low, high in zip(points.T, *self, strict=True):
            gaps = np.isnan(columns[at])
            if kind == NUMBER:
                out[:] = np.where(gaps, 0.0, (np.minimum(np.maximum(columns[at], low), high) - centre) / scale)
            else:
                out[:] = gaps if kind == GAP else np.where(gaps, centre, columns[at])
            if unknown is not None:
                out[unknown[at]] = np.nan
        return points
