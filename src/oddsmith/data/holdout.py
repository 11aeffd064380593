"""Which rows to hold out for validation."""

import numpy as np

from oddsmith.arrays import Codes, Floats
from oddsmith.data.target import are_counts


def held_out_weights(target: Codes, weight: Floats, share: float, random: np.random.Generator) -> Floats:
    """How much of each row's weight to hold out: `share` of each class, rounded down so that none is lost.

    A row that counts for several is divided as its copies would be. A row with a sampling weight goes whole.
    """
    counted = are_counts(weight)
    counts, held = weight if counted else np.sign(weight), np.zeros(len(weight))
    shuffled = random.permutation(len(weight))
    by_class = shuffled[np.argsort(target[shuffled].astype(np.uint16), kind="stable")]
    for rows in np.split(by_class, np.cumsum(np.bincount(target))[:-1]):
        held[rows] = np.diff(np.floor(share * np.cumsum(counts[rows])), prepend=0)
    return held if counted else held * weight
