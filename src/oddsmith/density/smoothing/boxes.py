"""The weight that a kernel estimate in several columns gives to boxes."""

from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from oddsmith.arrays import Floats
from oddsmith.density.boxes import sum_over_parts
from oddsmith.density.smoothing.shapes import Shape

_VALUES_A_TASK = 1 << 16
_NEGLIGIBLE = 1e-13
_NODES_IN_TWO, _NODES_IN_MORE = 96, 2048


def box_weights(
    points: Floats, weight: Floats | None, shape: Shape, factor: Floats, lower: Floats, upper: Floats
) -> Floats:
    """`factor` is lower triangular, and takes the shape's offsets to the data's."""
    width = np.hypot.reduce(factor, axis=1)
    separable = shape.is_product and not np.tril(factor, -1).any()

    def masses_of(boxes: slice, rows: slice) -> Floats:
        low, high = lower[boxes, None] - points[rows], upper[boxes, None] - points[rows]
        with np.errstate(over="ignore"):
            by_column = shape.mass(low / width, high / width)
        masses = by_column.prod(axis=-1)
        if not separable:
            # The product is still right for a round shape that at most one column's limits cut.
            cut = (by_column < 1 - _NEGLIGIBLE).sum(axis=-1) > 1
            hard = cut & (by_column.min(axis=-1) > 0) if shape.is_round else np.ones(masses.shape, bool)
            masses[hard] = _integrate(shape, factor, low[hard], high[hard])
        return masses

    return sum_over_parts(masses_of, len(lower), points.shape, weight, shape.is_thread_safe)


@cache
def _nodes(n_dimensions: int) -> tuple[Floats, Floats]:
    """Points of the unit cube, and their weights."""
    if n_dimensions > 1:
        from scipy.stats import qmc

        return qmc.Sobol(n_dimensions, rng=0).random(_NODES_IN_MORE), np.full(_NODES_IN_MORE, 1 / _NODES_IN_MORE)
    nodes, weights = leggauss(_NODES_IN_TWO)
    return (nodes[:, None] + 1) / 2, weights / 2


def _integrate(shape: Shape, factor: Floats, lower: Floats, upper: Floats) -> Floats:
    """Genz's method: draw each coordinate within its limits given those before, and multiply the chances."""
    nodes, node_weights = _nodes(len(factor) - 1)
    masses, share = np.empty(len(lower)), max(_VALUES_A_TASK // nodes.size, 1)
    for first in range(0, len(lower), share):
        low, high = lower[first : first + share, None], upper[first : first + share, None]
        chance, radius = np.ones((2, len(low), 1))
        drawn: list[Floats] = []
        for column, row in enumerate(factor):
            rest = shape.given(column)
            centre, scale = sum(row[at] * offsets for at, offsets in enumerate(drawn)), row[column] * radius
            with np.errstate(over="ignore"):
                start, stop = (low[..., column] - centre) / scale, (high[..., column] - centre) / scale
            inside = rest.mass(start, stop)
            chance = chance * inside
            if column < nodes.shape[1]:
                offsets = rest.quantile(np.clip(rest.below(start) + inside * nodes[:, column], 1e-300, 1 - 1e-16))
                drawn.append(offsets * radius)
                radius = radius * np.sqrt(np.maximum(1 - offsets**2, 1e-30)) if shape.is_ball else radius
        masses[first : first + share] = chance.dot(node_weights)
    return masses
