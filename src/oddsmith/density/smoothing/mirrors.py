"""Bounds as mirrors: mass that a kernel puts beyond one is reflected back.

So the density at a query is the sum of the unbounded estimate over the query's mirror images, and likewise for the
probability of a box.
"""

import math

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.density.rows import Rows
from oddsmith.density.smoothing.shapes import Shape
from oddsmith.errors import InputError

MOST_IMAGES = 100_000
_LOG_NEGLIGIBLE = 40.0
_VALUES_AT_ONCE = 1 << 22


class Mirrors:
    """`width` is the kernel's extent along each column."""

    def __init__(self, low: Floats, high: Floats, rows: Rows, shape: Shape, width: Floats) -> None:
        self.low, self.high, self._rows, self._shape, self._width = low, high, rows, shape, width
        reaches = float(shape.reach(_LOG_NEGLIGIBLE)) * width / (high - low)
        sides = np.isfinite(low).astype(int) + np.isfinite(high)
        # How many times over an image may be mirrored, in each column.
        self._rings = np.where(sides == 2, np.floor(np.minimum(reaches, MOST_IMAGES)) + 2, sides).astype(int)
        near = np.maximum(sides, 2 * (self._rings - 1)) + 1.0
        if np.log(near).sum() > math.log(MOST_IMAGES):
            raise InputError(
                f"these bounds would mirror each query over {MOST_IMAGES:,} times. "
                "Bound fewer columns, or use a kernel whose width and tails are shorter than the bounds are apart"
            )
        self.log_count = float(np.log(sides * self._rings + 1.0).sum())
        self.queries_at_once = max(int(_VALUES_AT_ONCE / (near.prod() * len(low))), 1)

    def images(self, lower: Floats, upper: Floats, log_ratio: Floats) -> tuple[Indices, Floats, Floats]:
        """Mirror images of boxes, and the box that each is of.

        An image is left out if every point's kernel has fallen by `log_ratio` on the way to it.
        """
        reach = np.broadcast_to(self._shape.reach(log_ratio + self.log_count), len(lower))
        owners, n_boxes = np.arange(len(lower)), len(lower)
        for column in np.flatnonzero(self._rings).tolist():
            found = [(owners, lower, upper)]
            for wall, sign in ((self.low[column], -1), (self.high[column], 1)):
                if math.isfinite(wall):
                    found += self._beyond(wall, sign, column, reach, owners, lower, upper)
            owners, lower, upper = (np.concatenate(parts) for parts in zip(*found, strict=True))
        return owners[n_boxes:], lower[n_boxes:], upper[n_boxes:]

    def _beyond(
        self, wall: float, sign: int, column: int, reach: Floats, owners: Indices, lower: Floats, upper: Floats
    ) -> list[tuple[Indices, Floats, Floats]]:
        found, length = [], self.high[column] - self.low[column]
        for ring in range(1, self._rings[column] + 1):
            if ring % 2:
                mirror = wall + sign * (ring - 1) / 2 * length if ring > 1 else wall
                start, stop = mirror + (mirror - upper[:, column]), mirror + (mirror - lower[:, column])
            else:
                start, stop = lower[:, column] + sign * ring * length, upper[:, column] + sign * ring * length
            gap = np.maximum(start - self._rows.high[column], self._rows.low[column] - stop)
            near = gap <= reach[owners] * self._width[column] * (1 + 1e-9)
            if not near.any():
                break
            image = owners[near], lower[near], upper[near]
            image[1][:, column], image[2][:, column] = start[near], stop[near]
            found.append(image)
        return found

    def fold(self, points: Floats) -> Floats:
        """Reflect points until they are within the bounds."""
        for column, low, high in zip(points.T, self.low, self.high, strict=True):
            if math.isfinite(high - low):
                column[:] = low + np.abs((column - high) % (2 * (high - low)) - (high - low))
            elif math.isfinite(low):
                column[:] = low + np.abs(column - low)
            elif math.isfinite(high):
                column[:] = high - np.abs(high - column)
        return np.clip(points, self.low, self.high)
