"""The rows that a density is fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.cells import label_of
from oddsmith.data.schema import Features
from oddsmith.data.target import are_counts, rows_per_weight
from oddsmith.density.distinct import drawn_by_weight
from oddsmith.errors import InputError
from oddsmith.kernels.columns import TILE, widen_extents
from oddsmith.kernels.threads import map_slices

_CELLS_A_STRIP = 1 << 18  # Small enough to be in cache still when it is scanned.
_STRIPS_A_TASK = 4
LARGEST_VALUE = 1e300  # so that differences are finite


@dataclass(eq=False)
class Rows:
    """Rows with finite values and positive weights. `kept` marks them among those given, unless that is all."""

    points: Floats
    weight: Floats | None
    low: Floats
    high: Floats
    kept: Array | None = None
    n_missing: int = 0

    @classmethod
    def of(cls, features: Features, weight: Floats | None, names: Sequence[str], copy: bool = True) -> Self:
        """Rows with a missing value or no weight are left out. An infinite value is an error."""
        points, extents, finite = _scan(features, copy)
        if finite and (weight is None or weight.all()):
            rows = cls(points, weight if weight is None or not copy else weight.copy(), extents[0], extents[1])
        else:
            counted = np.ones(len(points), bool) if weight is None else weight > 0
            for row, column in np.argwhere(np.isinf(points) & counted[:, None])[:1].tolist():
                raise InputError(f"{points[row, column]} is not a finite number", column=names[column], row=row)
            kept = counted & ~np.isnan(points).any(axis=1)
            if not kept.any():
                raise InputError("there are no rows to fit: each has a missing value (NaN) or no weight")
            rest = Features(int(kept.sum()), points[kept], [])
            rows = cls.of(rest, None if weight is None else weight[kept], names, copy=False)
            rows = replace(rows, kept=kept, n_missing=int(counted.sum()) - rest.n_rows)
        for name, low, high in zip(names, rows.low.tolist(), rows.high.tolist(), strict=True):
            if max(-low, high) > LARGEST_VALUE:
                raise InputError(f"its values are past the limit of {LARGEST_VALUE:g}", column=name)
        return rows

    @cached_property
    def total(self) -> float:
        return len(self.points) if self.weight is None else float(self.weight.sum())

    @cached_property
    def size(self) -> float:
        """The number of rows, with counts expanded; under sampling weights, the effective number."""
        return self.total * rows_per_weight(self.weight)

    @cached_property
    def are_counts(self) -> bool:
        return are_counts(self.weight)

    def check_within(self, low: Floats, high: Floats, names: Sequence[str]) -> None:
        if ((self.low < low) | (self.high > high)).any():
            row, column = np.argwhere((self.points < low) | (self.points > high))[0].tolist()
            value, least, most = (
                label_of(float(number)) for number in (self.points[row, column], low[column], high[column])
            )
            problem = f"{value} is outside the bounds {least} and {most}"
            raise InputError(problem, column=names[column], row=self.given_row(row))

    def given_row(self, row: int) -> int:
        return row if self.kept is None else int(np.flatnonzero(self.kept)[row])

    def keep_columns(self, positions: list[int]) -> Rows:
        points = np.ascontiguousarray(self.points[:, positions])
        return replace(self, points=points, low=self.low[positions], high=self.high[positions])

    def deviation(self, column: int) -> float:
        return deviation(self.points[:, column], self.weight, self.size, self.low[column], self.high[column])

    def centre(self) -> Floats:
        """A point among the bulk of the rows, whatever the outliers."""
        return np.median(self.points[:: 1 + len(self.points) // 500], axis=0)

    def has_spread(self, column: int) -> bool:
        return has_spread(float(self.low[column]), float(self.high[column]))

    @cached_property
    def _running(self) -> Floats | None:
        return None if self.weight is None else np.cumsum(self.weight)

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        if self._running is None:
            return self.points.take(random.integers(len(self.points), size=count), 0)
        return self.points.take(drawn_by_weight(self._running, count, random), 0)

    def to_state(self) -> dict[str, Any]:
        return {"points": self.points, "weight": self.weight, "kept": self.kept}

    @classmethod
    def from_state(cls, state: dict[str, Any], names: Sequence[str]) -> Self:
        points, weight, kept = state["points"], state["weight"], state["kept"]
        # Kernels trust these shapes.
        if points.shape[1:] != (len(names),) or not len(points) or (kept is not None and kept.sum() != len(points)):
            raise ValueError("the rows do not match the columns")
        if weight is not None and (weight.shape != points.shape[:1] or weight.min() <= 0):
            raise ValueError("the weights do not match the rows")
        rows = cls.of(Features(len(points), points, []), weight, names, copy=False)
        return replace(rows, kept=None if kept is None else kept > 0)


def has_spread(low: float, high: float) -> bool:
    """False if the values are equal, or differ only as 0.3 and 0.1 + 0.2 do."""
    return high - low > max(5e-16 * max(-low, high), 1 / LARGEST_VALUE)


def deviation(values: Floats, weight: Floats | None, size: float, low: float, high: float) -> float:
    """The standard deviation of values from `low` to `high`, with one less than `size` as the divisor."""
    if low == high or size <= 1:
        return 0.0
    total = len(values) if weight is None else weight.sum()
    scaled = (values - low) / (high - low)  # Squares of these neither overflow nor underflow.
    scaled -= (scaled.sum() if weight is None else np.einsum("i,i", scaled, weight)) / total
    squares = np.einsum("i,i", scaled, scaled if weight is None else scaled * weight)
    return float((high - low) * math.sqrt(squares / total / (1 - 1 / size)))


def canonical_order(
    points: Floats, scale: Floats, codes: Sequence[Array] | Array = (), groups: Array | None = None
) -> Indices:
    """An order of rows, by any group first, that depends on neither their given order nor their units (`scale`)."""
    # Unrelated irrational factors leave only equal rows tied.
    factors = np.random.default_rng(0).uniform(1, 2, len(scale) + len(codes))
    offsets = np.fmax(points - np.fmin.reduce(points, axis=0), -0.618 * scale)  # A gap comes before any value.
    keys = np.einsum("ij,j", offsets, factors[: len(scale)] / scale)
    for column, factor in zip(codes, factors[len(scale) :], strict=True):
        keys += factor * column
    order = np.argsort(keys)
    return order if groups is None else order[np.argsort(groups[order].astype(np.uint16), kind="stable")]


def _scan(features: Features, copy: bool) -> tuple[Floats, Floats, bool]:
    """The rows as one matrix, which is row-major if it is a copy; its extents; and whether it is all finite."""
    given = features.numbers
    if isinstance(given, list) and len(given) == 1 and isinstance(given[0], np.ndarray):
        given = given[0][:, None]
    n_columns = len(given) if isinstance(given, list) else given.shape[1]
    if copy or isinstance(given, list) or given.dtype != np.float64 or not given.flags.aligned:
        points = np.empty((features.n_rows, n_columns))
    else:
        points = given
    strip = max(_CELLS_A_STRIP // n_columns, 1)

    def scan(part: slice) -> tuple[Floats, bool]:
        extents, finite = np.empty((2, n_columns)), True
        extents[0], extents[1] = np.inf, -np.inf
        for start in range(part.start, part.stop, strip):
            rows = slice(start, min(start + strip, part.stop))
            if isinstance(given, list):
                for position, column in enumerate(given):
                    points[rows, position] = column[rows]
            elif points is not given:
                points[rows] = given[rows]
            finite &= widen_extents(points[rows], extents, np.empty(TILE))
        return extents, finite

    parts = map_slices(scan, len(points), strip * _STRIPS_A_TASK)
    extents, finite = parts[0]
    for other, also_finite in parts[1:]:
        extents[0], extents[1] = np.minimum(extents[0], other[0]), np.maximum(extents[1], other[1])
        finite &= also_finite
    return points, extents, finite
