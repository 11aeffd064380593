"""Columns that give the target away.

Sort the rows by one column. If it settles the target, neighbours agree. One less their disagreement over that of
random pairs estimates the share of the target's variation that the column explains, whatever the link's shape.
"""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, how_many, is_sparse
from oddsmith.data.encoded import Encoded
from oddsmith.kernels.threads import map_in_order
from oddsmith.selection.copies import Cases

_OF_CLASSES, _OF_A_NUMBER = 0.8, 0.98  # A size often explains 90% of a price, and that is no leak.
_FEWEST_PAIRS, _MOST_ROWS, _FEWEST_ODD = 19, 20_000, 5


class Leak(NamedTuple):
    column: str
    explained: float

    def __str__(self) -> str:
        return (
            f"{self.column!r} gives the target away: alone, it explains {self.explained:.0%} of its variation. "
            "Leave it out, unless it is really known before the outcome is."
        )


def find_leaks(table: Encoded, target: Array, cases: Cases, group_of: Array | None = None) -> list[Leak]:
    """`target` is class codes, or floats. Neighbours in one group are not compared, since no fold parts them."""
    if is_sparse(table.features.numbers):
        return []
    is_number = target.dtype.kind == "f"
    rows = _sample(np.zeros(len(target), int) if is_number else target, cases.counts)
    _, places, sizes = np.unique(target[rows], return_inverse=True, return_counts=True)
    values = (np.cumsum(sizes) - (sizes - 1) / 2)[places] if is_number else places  # A number goes by its rank.
    if len(rows) - sizes.max() < _FEWEST_ODD:
        return []
    by_chance = 2 * values.var() if is_number else 1 - np.sum((sizes / len(rows)) ** 2)
    features = table.at(rows).features
    columns = features.columns + features.codes

    def explained(position: int) -> float:
        order = np.argsort(columns[position], kind="stable")
        steps = np.diff(values[order].astype(float))
        if group_of is not None:
            steps = steps[np.diff(group_of[rows[order]]) != 0]
        if len(steps) < max(_FEWEST_PAIRS, 0 if is_number else 4 * len(sizes)):
            return 0.0
        # Even a copy of the classes changes once between each two.
        disagreement = np.sum(steps**2) if is_number else max(how_many(steps) - len(sizes) + 1, 0)
        return float(1 - disagreement / len(steps) / by_chance)

    names = [column.name for column in table.schema.numeric + table.schema.categorical]
    found = map(Leak, names, map_in_order(explained, len(columns), parallel=len(rows) > 5_000), strict=False)
    least = _OF_A_NUMBER if is_number else _OF_CLASSES
    return sorted((leak for leak in found if leak.explained >= least), key=lambda leak: -leak.explained)


def _sample(target: Array, counts: Floats) -> Array:
    """Rows in a random order, so that ties are. A row stands once for each case, and a rare class keeps its rows."""
    random = np.random.default_rng(0)
    if counts.sum() > _MOST_ROWS:
        totals = np.bincount(target, counts)
        rates = np.maximum(_MOST_ROWS / totals.sum(), 100 / np.maximum(totals, 100))
        counts = np.floor(counts * rates[target] + random.random(len(counts)))
    return random.permutation(np.repeat(np.arange(len(counts)), counts.astype(int)))
