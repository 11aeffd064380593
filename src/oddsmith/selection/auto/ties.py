"""Numbers whose exact values matter, as a price list's or a tax code's do. Each also becomes a categorical column."""

from typing import Any, Self

import numpy as np
from scipy.special import chdtrc

from oddsmith.arrays import Array, Codes, Floats, how_many
from oddsmith.data.column import Column, Kind
from oddsmith.data.encoded import Encoded
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.schema import Features, Schema
from oddsmith.data.table import unused_name
from oddsmith.kernels.threads import map_in_order

_FEWEST_VALUES, _MOST_VALUES, _FEWEST_ROWS = 20, 250, 3
_MOST_COLUMNS, _MOST_CELLS, _MOST_ROWS = 3, 1_500, 100_000
_BY_CHANCE, _LEAST_EXCESS = 1e-6, 1.5


class Ties:
    """`values` holds, for the position of each such numeric column, those that are levels."""

    def __init__(self, given: Schema, values: dict[int, Floats]) -> None:
        self.values, columns = values, list(given.columns)
        self.names = [given.numeric[position].name for position in values]
        for name, levels in zip(self.names, values.values(), strict=True):
            free = unused_name(f"{name} exactly", [column.name for column in columns])
            columns.append(Column(free, Kind.CATEGORY, tuple(map(str, range(len(levels))))))
        self.schema = Schema(columns, given.named) if values else given

    @classmethod
    def found_in(cls, table: Encoded, target: Codes, counts: Floats) -> Self:
        rows = np.flatnonzero(counts)
        rows = rows[:: 1 + len(rows) // _MOST_ROWS]
        columns, target, weight = table.features.columns, target[rows], counts[rows]
        found = map_in_order(lambda at: _jaggedness(columns[at][rows], target, weight), len(columns), len(rows) > 5_000)
        chosen, room = {}, _MOST_CELLS // int(target.max() + 1)
        for at in sorted(range(len(found)), key=lambda at: -found[at][0])[:_MOST_COLUMNS]:
            if found[at][0] and len(values := found[at][1]) <= room:
                chosen[at], room = values, room - len(values)
        return cls(table.schema, dict(sorted(chosen.items())))

    def added_to(self, features: Features) -> Encoded:
        """The other values, which are rare, share a level."""
        codes = list(features.codes)
        for position, values in self.values.items():
            cells = np.asarray(features.columns[position])
            places = np.minimum(np.searchsorted((values[:-1] + values[1:]) / 2, cells), len(values) - 1)
            # 4.99 is the same price in single precision.
            slack = np.minimum(np.finfo(np.float32).eps * np.abs(values), np.diff(values).min(initial=np.inf) / 4)
            codes.append(
                np.where(np.abs(values[places] - cells) <= slack[places], FIRST_LEVEL + places, MISSING).astype(
                    np.uint8
                )
            )
        return Encoded(self.schema, features._replace(codes=codes))

    def to_state(self) -> dict[str, Floats]:
        return {str(position): values for position, values in self.values.items()}

    @classmethod
    def from_state(cls, given: Schema, state: dict[str, Any]) -> Self:
        if any(values.ndim != 1 or not 0 < len(values) <= _MOST_VALUES for values in state.values()):
            raise ValueError("a column's repeated values are not a short list")
        return cls(given, {int(position): values for position, values in state.items()})


def _jaggedness(cells: Array, target: Codes, weight: Floats) -> tuple[float, Floats]:
    """How far the classes' shares at each repeated value lie from the mean of its neighbours', beyond chance."""
    values, places = np.unique(cells, return_inverse=True)
    sizes, n_classes = np.bincount(places, weight) * (values == values), int(target.max()) + 1
    kept = np.sort(np.argsort(-sizes, kind="stable")[: min(how_many(sizes >= _FEWEST_ROWS), _MOST_VALUES)])
    if len(kept) < _FEWEST_VALUES:
        return 0.0, values[:0]
    counts = np.array([np.bincount(places, weight * (target == k))[kept] for k in range(n_classes)])
    sizes = sizes[kept]
    shares, overall = counts / sizes, counts.sum(axis=1, keepdims=True) / sizes.sum()
    bends = shares[:, 1:-1] - (shares[:, :-2] + shares[:, 2:]) / 2
    # A few rows of the overall shares keep a rare class's one row from looking like a finding.
    around = (counts[:, :-2] + counts[:, 1:-1] + counts[:, 2:] + 10 * overall) / (
        sizes[:-2] + sizes[1:-1] + sizes[2:] + 10
    )
    noise = 1 / sizes[1:-1] + (1 / sizes[:-2] + 1 / sizes[2:]) / 4
    statistic, freedom = np.sum(bends**2 / (around * noise + noise**2)), (n_classes - 1) * len(noise)
    # Neighbouring bends overlap, which doubles the statistic's variance.
    is_real = statistic > _LEAST_EXCESS * freedom and chdtrc(freedom / 2, statistic / 2) < _BY_CHANCE
    return float(statistic - freedom) * is_real, values[kept].astype(np.float64)
