"""Rows, grouped by which of their cells are there."""

from collections.abc import Iterator

import numpy as np

from oddsmith.arrays import Array, Indices


def patterns(known: Array) -> Iterator[tuple[Array, Indices]]:
    """Each distinct row of a mask, with the rows that equal it."""
    if (known == known[:1]).all():
        yield from [(known[0], np.arange(len(known)))] if len(known) else []
        return
    packed = np.packbits(known, axis=1)
    order = np.lexsort(packed.T)
    for rows in np.split(order, np.flatnonzero((packed[order[1:]] != packed[order[:-1]]).any(axis=1)) + 1):
        yield known[rows[0]], rows
