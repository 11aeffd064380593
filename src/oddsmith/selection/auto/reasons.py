"""Reasons for a score that is no sum: walk from a typical row to this one, changing a column at a time.

A column's contribution is the mean of its steps on two walks, in opposite orders. That is its Shapley value wherever
columns interact only in pairs, and in every case the contributions add up to the score.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.data.levels import UNSEEN
from oddsmith.data.schema import Features
from oddsmith.data.source import Source
from oddsmith.discriminative.inference.effects import ranges_of
from oddsmith.discriminative.inference.reasons import Reasons, check_reason_count
from oddsmith.selection.auto.blend import ROW_COST, WIDTH, Blend


def reasons_of(blend: Blend, shifts: Floats, sign: float, source: Source) -> Reasons:
    """The typical row has the medians, and levels that give no evidence."""
    schema, n_scores = blend.inputs.schema, blend.inputs.n_scores
    n_numbers, count = len(schema.numeric), len(schema.columns)
    check_reason_count(source.n_rows, n_scores * count)
    typical = np.append(ranges_of(blend)[1], np.full(len(schema.categorical), UNSEEN))
    places = {column.name: place for place, column in enumerate(schema.numeric + schema.categorical)}
    order = [places[name] for name in schema.names]

    def scores(cells: Floats) -> Floats:
        return blend.scores(Features(len(cells), cells[:, :n_numbers], list(cells[:, n_numbers:].T.astype(np.uint32))))

    baseline = scores(typical[None])[0]

    def fill(block: Block, out: Floats) -> None:
        if not len(out):
            return
        own, cells = blend.scores_of(block), np.hstack([block.numbers, block.codes.T])
        steps, differs = out.reshape(len(out), n_scores, count), cells != typical
        steps[:] = 0.0
        for walk in (range(count), reversed(range(count))):
            now, before, left = np.tile(typical, (len(out), 1)), np.tile(baseline, (len(out), 1)), differs.sum(axis=1)
            for term in walk:
                rows = np.flatnonzero(differs[:, order[term]])
                now[rows, order[term]] = cells[rows, order[term]]
                left[rows] -= 1
                after, on_the_way = own[rows], left[rows] > 0
                if on_the_way.any():
                    after[on_the_way] = scores(now[rows[on_the_way]])
                steps[rows, :, term] += sign * (after - before[rows]) / 2
                before[rows] = after

    found = source.widened(WIDTH * 4).map(fill, n_scores * count, 2 * count * ROW_COST)
    names, start = np.array(schema.names, object), sign * (baseline + shifts)
    if n_scores == 1:
        return Reasons(names, float(start[0]), found)
    return Reasons(names, start, found.reshape(source.n_rows, n_scores, count))
