"""Standardised tiles and their Gram matrices, always in double precision."""

from collections.abc import Iterator

import cupy as xp
import numpy as np

from oddsmith.arrays import Array, Codes, Floats
from oddsmith.kernels.gpu.levels import add_by_level
from oddsmith.kernels.gpu.parts import row_slices, summed_products, totals_by
from oddsmith.kernels.tiles import Layout


@xp.fuse()
def standardised(numbers: Array, centre: Floats, scale: Floats) -> Floats:
    return xp.where(numbers == numbers, numbers - centre, 0.0) * scale


def tile_of(numbers: Array, layout: Layout) -> Floats:
    """As (rows, columns)."""
    centre, scale, gaps, _ = layout
    tile = xp.empty((len(numbers), 1 + len(centre) + len(gaps)))
    tile[:, 0] = 1.0
    if len(centre):
        tile[:, 1 : 1 + len(centre)] = standardised(numbers, *xp.asarray(np.array([centre, scale])))
    if len(gaps):
        tile[:, 1 + len(centre) :] = xp.isnan(numbers[:, xp.asarray(gaps)])
    return tile


def tiles_of(numbers: Array, layout: Layout, factor: Floats, real: type) -> Iterator[tuple[int, Floats]]:
    for rows in row_slices(len(numbers), 1 + numbers.shape[1] + len(layout[2])):
        tile = tile_of(numbers[rows], layout)
        if factor.size:
            tile *= factor[rows, None]
        yield rows.start, tile.T


def add_dense_gram(numbers: Array, layout: Layout, weight: Floats, real: type, out: Floats) -> None:
    for _, columns in tiles_of(numbers, layout, xp.sqrt(weight), real):
        out += xp.asnumpy(summed_products(columns.T, columns.T))


def add_power_sums(numbers: Array, layout: Layout, weights: Floats, first: Floats, second: Floats | None) -> None:
    for start, columns in tiles_of(numbers, layout, np.empty(0), np.float64):
        part = weights[:, start : start + columns.shape[1]].T
        first += xp.asnumpy(summed_products(part, columns.T))
        if second is not None:
            second += xp.asnumpy(summed_products(part, columns.T**2))


def add_level_gram(numbers: Array, codes: Codes, layout: Layout, weight: Floats, out: Floats) -> None:
    offsets = layout[3]
    for start, columns in tiles_of(numbers, layout, weight, np.float64):
        add_by_level(codes[:, start : start + columns.shape[1]], offsets, columns, out[:, : len(columns)].T)
    places = [slice(*ends) for ends in zip(offsets.tolist(), [*offsets[1:].tolist(), len(out)], strict=True)]
    for c, rows in enumerate(places):
        for other, across in enumerate(places[: c + 1]):
            part = out[rows, across]
            cells = codes[c].astype(xp.int64) * part.shape[1] + codes[other]
            part += xp.asnumpy(totals_by(cells, weight, part.size)).reshape(part.shape)
