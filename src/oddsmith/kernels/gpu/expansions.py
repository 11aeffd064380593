"""Write a tile of derived features: scaled numbers, curves, and products of features already there."""

import cupy as xp
import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.kernels.gpu.gram import standardised


def write_scaled(numbers: Array, mean: Floats, shift: Floats, scale: Floats, tile: Floats) -> float:
    if not numbers.size:
        return 0.0
    mean, scale, offset = xp.asarray(np.array([mean, scale, shift * scale]))
    tile[:, : len(mean)] = scaled = standardised(numbers, mean, scale) + offset
    return float(xp.abs(scaled).max())


def write_products(tile: Floats, runs: Indices) -> None:
    for factor, first, count, to in runs.tolist():
        tile[:, to : to + count] = tile[:, first : first + count] * tile[:, factor, None]


def write_curves(
    numbers: Array, spans: Floats, places: Indices, masses: Floats, heights: Floats, tile: Floats, scratch: Floats
) -> bool:
    """Every column at once, so that the number of launches does not grow with the columns."""
    if not numbers.size:
        return True
    n_spans, firsts, n_curves, n_masses = places.T
    values, columns = numbers.astype(xp.float64, copy=False), np.arange(len(places))
    edges = xp.asarray(np.where(np.arange(spans.shape[1]) < n_spans[:, None], spans[:, :, 0], np.inf).T)
    span = xp.zeros(values.shape, xp.int32)
    for edge in edges[1 : n_spans.max()]:
        span += edge < values
    knot, per_width, before, after = xp.asarray(np.moveaxis(spans, 2, 0))[:, xp.asarray(columns), span]
    known = values == values
    t = xp.where(known, xp.clip((values - knot) * per_width, 0.0, 1.0), 0.0)
    left, right, rise = t * (1 - t) ** 2 * before, t * t * (1 - t) * after, t * t * (3 - 2 * t)
    weights = -left, xp.where(known, 1 - rise + right, 0.0), rise + left, -right
    owners, features = (xp.asarray(part) for part in _features(firsts, n_curves))
    table, below = xp.asarray(heights), span[:, owners]
    tile[:, features] = sum(table[step:][below, features] * weight[:, owners] for step, weight in enumerate(weights))
    if n_masses.any():
        owners, features = _features(firsts + n_curves, n_masses)
        points = masses[owners, features - (firsts + n_curves)[owners]]
        tile[:, xp.asarray(features)] = values[:, xp.asarray(owners)] == xp.asarray(points)
    return not xp.isinf(values).any()


def _features(firsts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """For runs of features, one for each column: each feature's column, and its place in the tile."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (firsts + counts - np.cumsum(counts))[owners]
