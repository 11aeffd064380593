"""Which pairs of columns interact. A pair's surface is the products of a few factors from each column."""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from oddsmith.arrays import Floats, as_dense
from oddsmith.data.block import Block
from oddsmith.data.schema import Schema
from oddsmith.data.source import add_in_place
from oddsmith.devices import namespace, to_host
from oddsmith.discriminative.functions.derived import Derived
from oddsmith.discriminative.grams import own_curvatures, row_weighted
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.priors.smoothness import choose_smoothness
from oddsmith.discriminative.scoring import score_block
from oddsmith.discriminative.task import Task
from oddsmith.errors import InputError, no_such_column
from oddsmith.kernels.linear import PROBABILITIES

Pair = tuple[str, str]
Factors = dict[str, slice]  # Where each column's factors lie in a tile.

_MOST_LEVELS, _LEAST_SHARE = 8, 0.02
_MOST_SCREENED_CELLS = 8_000_000
_FALSE_DISCOVERIES = 0.1
_LEAST_FREEDOM = 0.25


def level_factors(shares: Floats) -> Floats:
    """For each code, a centred indicator of each of the commonest levels. A code that was never seen has zeros."""
    # Levels that tie for the last place are all left out, so that their names play no part.
    least = max(_LEAST_SHARE, np.sort(shares)[-_MOST_LEVELS - 1] if len(shares) > _MOST_LEVELS else 0.0)
    common = np.flatnonzero(shares > least * (1 + 1e-9))
    common = common[:1] if len(common) == np.count_nonzero(shares) == 2 else common
    return 2 * ((np.arange(len(shares))[:, None] == common) - shares[common]) * (shares > 0)[:, None]


def named_pairs(schema: Schema, wanted: Any) -> list[Pair]:
    used = [column.name for column in schema.columns if column not in schema.left_out]
    pairs = []
    for pair in [wanted] if isinstance(wanted, str) else wanted:
        if isinstance(pair, str) or np.ndim(pair) != 1 or len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"an interaction must be a pair of two different columns, but is {pair!r}")
        names = [schema.names[each] if each in range(len(schema.names)) else str(each) for each in pair]
        for name in names:
            if name not in used:
                raise no_such_column(name, used)
        first, second = sorted(names, key=used.index)
        pairs.append((first, second))
    return list(dict.fromkeys(pairs))


def strongest_pairs(task: Task, additive: Derived, factors: Factors, most: int) -> list[Pair]:
    """Those whose products go furthest to explain what the additive model leaves, by a score test."""
    names = [name for name, place in factors.items() if place.stop > place.start]
    if len(names) < 2:
        return []
    places = np.concatenate([np.arange(factors[name].start, factors[name].stop) for name in names])
    if task.design.n_scores * len(places) ** 2 > _MOST_SCREENED_CELLS:
        raise InputError(f"{len(names):,} columns are too many to search for interactions; name the pairs instead")
    slopes, variances, grams = _score_statistics(task, additive, places)
    # A slope's square is its variance under chance. A unit prior damps products that few rows inform.
    shrinkage = variances / (variances + 1.0)
    excess = (slopes**2 / (variances + 1.0) - shrinkage).sum(axis=0)
    starts = np.cumsum([0, *(factors[name].stop - factors[name].start for name in names[:-1])])
    excess, freedom = (
        np.add.reduceat(np.add.reduceat(each, starts), starts, axis=1) for each in (excess, (shrinkage**2).sum(axis=0))
    )
    first, second = np.triu_indices(len(names), 1)
    informed = freedom[first, second] > _LEAST_FREEDOM  # A constant column's products are all zero.
    first, second = first[informed], second[informed]
    excess, freedom = excess[first, second], freedom[first, second]
    # Overlapping factors make chance vary more than it would among independent ones.
    overlaps = np.array(
        [_overlap(grams[:, part, part].sum(axis=0)) for part in map(slice, starts, [*starts[1:], None], strict=False)]
    )
    overlap = overlaps[first] * overlaps[second]
    chances = chdtrc(freedom / overlap, np.maximum(freedom + excess, 0) / overlap)
    with np.errstate(divide="ignore"):
        order = np.lexsort([-(excess / overlap).round(6), np.log(chances).round(6)])
    chances = chances[order]
    found = np.flatnonzero(chances <= _FALSE_DISCOVERIES * np.arange(1, len(order) + 1) / len(order))
    chosen = np.sort(order[: min(most, found[-1] + 1 if found.size else 0)])
    return named_pairs(task.design.schema, [(names[first[at]], names[second[at]]) for at in chosen])


def _overlap(gram: Floats) -> float:
    """The mean, over factors, of their summed squared correlations: 1 if they are independent."""
    sizes = np.sqrt(gram.diagonal()) + 1e-100
    return max(float(np.sum((gram / sizes / sizes[:, None]) ** 2)) / len(gram), 1.0)


def _score_statistics(task: Task, additive: Derived, places: Any) -> Floats:
    """For each score and each two factors: the loss's slope along their product; its variance; and their overlap."""
    source = additive.expanded(task.source)
    design = additive.design(source)
    loss = Loss(source, design, additive.unit_penalty(design, task.standardize))
    theta = choose_smoothness(loss, additive.groups or [], task.worth, rough=True).start.reshape(loss.shape)
    shape = (3, design.n_scores, len(places), len(places))

    def add(sums: Floats | None, block: Block) -> Floats:
        sums = np.zeros(shape) if sums is None else sums
        for run in block.tiles(design.width):
            chances = score_block(design, theta, PROBABILITIES, additive.apply(run)).T
            errors = (chances - (run.target == namespace(chances).arange(design.n_classes)[:, None]))[
                -design.n_scores :
            ]
            factors = additive.tile(run._replace(numbers=as_dense(run.numbers)))[:, places]
            curvatures = own_curvatures(chances)
            parts = (factors, errors), (factors**2, curvatures), (factors, curvatures)
            for total, (columns, weights) in zip(sums, parts, strict=True):
                for matrix, weight in zip(total, row_weighted(weights, run), strict=True):
                    matrix += to_host(np.dot(columns.T * weight, columns))
        return sums

    cost = design.row_cost + design.n_scores * len(places) ** 2 / 15
    return task.worth * task.source.widened(design.width).fold(add, add_in_place, cost, 8 * int(np.prod(shape)))
