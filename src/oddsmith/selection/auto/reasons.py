"""Reasons for a score that is no sum: walk from a typical row to this one, changing a column at a time.

A column's contribution is the mean of its steps on two walks, in opposite orders. That is its Shapley value wherever
columns interact only in pairs, and in every case the contributions add up to the score.
"""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.data.encoded import Encoded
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
    extended = blend.ties.schema
    typical = np.append(ranges_of(blend)[1], np.full(len(extended.categorical), UNSEEN))
    places = {column.name: [place] for place, column in enumerate(schema.numeric + schema.categorical)}
    for place, name in enumerate(blend.ties.names, count):  # A number's exact value changes with it.
        places[name].append(place)
    parts = [places[name] for name in schema.names]

    def scores(cells: Floats) -> Floats:
        codes = list(cells[:, n_numbers:].T.astype(np.uint32))
        return blend.scores(Encoded(extended, Features(len(cells), cells[:, :n_numbers], codes)))

    baseline = scores(typical[None])[0]

    def fill(block: Block, out: Floats) -> None:
        if not len(out):
            return
        own, cells = blend.scores_of(block), np.column_stack([block.numbers, *blend.extended(block).features.codes])
        steps = out.reshape(len(out), n_scores, count)
        differs = np.reshape([(cells[:, part] != typical[part]).any(axis=1) for part in parts], (count, len(out))).T
        steps[:] = 0.0
        for walk in (range(count), reversed(range(count))):
            now, before, left = np.tile(typical, (len(out), 1)), np.tile(baseline, (len(out), 1)), differs.sum(axis=1)
            for term in walk:
                rows = np.flatnonzero(differs[:, term])
                now[:, parts[term]] = cells[:, parts[term]]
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
