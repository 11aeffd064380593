"""A sample that depends on the rows' values, and not on their order or their units."""

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.source import Source
from oddsmith.devices import beside, namespace, to_host
from oddsmith.kernels.linear import SCORES, predict

_TURNS = 1_000.0  # of the unit interval, along one standard deviation
_MOST_COPIES = 3.0  # of a chosen row, on average


def chosen_by_value(
    source: Source, mean: Floats, scale: Floats, code_starts: Indices, rates: Floats, n_rows: Floats, counted: bool
) -> Indices | None:
    """The rows for which the fraction of a steep linear function is under their class's rate.

    Equal rows are all taken or all left. None if there are so many of those that the sample is not a fair one.
    """
    layout = mean, scale, np.empty(0, np.int64), 1 + len(mean) + code_starts[:-1]
    slopes = _TURNS * np.random.default_rng(0).uniform(1, 2, (1, 1 + len(mean) + code_starts[-1]))
    most = 2 * float(rates @ n_rows) + 100
    Found = list[Array] | None  # Rows of a position, a class, a fraction and a count; or None, if too many.

    def merge(left: tuple[Found], right: tuple[Found]) -> tuple[Found]:
        found = None if left[0] is None or right[0] is None else left[0] + right[0]
        return (None if found is None or sum(map(len, found)) > most else found,)

    def add(total: tuple[Found] | None, block: Block) -> tuple[Found]:
        scores = namespace(block.numbers).zeros((len(block.target), 1))
        predict(block.numbers, block.codes, layout, slopes, SCORES, scores)
        fractions = scores[:, 0] - np.floor(scores[:, 0])
        rows = np.flatnonzero(fractions < float(rates.max()))
        rows = rows[fractions[rows] < beside(rates, rows)[block.target[rows]]]
        counts = to_host(block.weight[rows]) if block.weight.size else np.ones(len(rows))
        facts = [block.first_row + to_host(rows), to_host(block.target[rows]), to_host(fractions[rows])]
        own = np.column_stack([*facts, counts if counted else np.sign(counts)])[counts > 0]
        return merge(total or ([],), ([own],))

    if (found := source.fold(add, merge, 5 + 0.3 * len(mean))[0]) is None:
        return None
    rows, target, fractions, counts = np.concatenate(found).T
    for k in np.flatnonzero(rates < 1):
        copies = np.bincount(np.unique(fractions[target == k].round(9), return_inverse=True)[1], counts[target == k])
        variance, expected = float(copies @ copies), rates[k] * n_rows[k]
        if variance > _MOST_COPIES * expected or abs(copies.sum() - expected) > 4 * np.sqrt(variance):
            return None
    return np.repeat(rows.astype(np.int64), counts.astype(np.int64))
