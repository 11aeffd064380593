"""Grids: every combination of one value from each axis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.errors import InputError

MOST_GRID_POINTS = 1 << 24
_PACKET_SHAPES = ((8,), (2, 4), (2, 2, 2))


class Grid(NamedTuple):
    """`density[i, j]` is the density at `axes[0][i]`, `axes[1][j]`."""

    axes: tuple[Floats, ...]
    density: Floats


def check_grid_size(n_points: int) -> None:
    if n_points > MOST_GRID_POINTS:
        raise InputError(f"a grid of {n_points:,} points is past the limit of {MOST_GRID_POINTS:,}")


def grid_points(axes: Sequence[Floats]) -> Floats:
    points = np.empty((*map(len, axes), len(axes)))
    for column, axis in enumerate(np.ix_(*axes)):
        points[..., column] = axis
    return points.reshape(-1, len(axes))


def tiled_order(sizes: list[int]) -> Indices | None:
    """A grid's points in packets of neighbours. A packet at an edge is filled up with repeats."""
    if len(sizes) > len(_PACKET_SHAPES):
        return None
    order = np.zeros([1] * 2 * len(sizes), np.int64)
    for column, (size, side) in enumerate(zip(sizes, _PACKET_SHAPES[len(sizes) - 1], strict=True)):
        shape = [1] * order.ndim
        shape[column], shape[len(sizes) + column] = -1, side
        order = order * size + np.minimum(np.arange(-(-size // side) * side), size - 1).reshape(shape)
    return order.ravel()
