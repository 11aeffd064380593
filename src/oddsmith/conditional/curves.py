"""The normal curves that all rows share, and how a row's weights on them become its mixture."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.conditional.batch import Mixtures
from oddsmith.conditional.trend import Trend


class Curves(NamedTuple):
    """Smoothing adds variance. To make up for it, centres keep only `reach` of their distance from a row's mean."""

    centres: Floats
    widths: Floats
    anchors: Floats  # the centres as they count in that mean, with the outlying ones held in
    reach: float

    def mixtures(self, shares: Floats, level: Floats, spread: Floats, trend: Trend | None) -> Mixtures:
        """`shares` are of the curves, and then of any point masses."""
        weights, masses = shares[:, : len(self.centres)], shares[:, len(self.centres) :]
        if self.reach < 1:
            mean = np.einsum("rc,c->r", weights, self.anchors)
            mean = mean / np.maximum(weights.sum(axis=1), 1e-300) if masses.size else mean
            level = level + spread * (1 - self.reach) * mean
        extent = np.array([-np.inf, np.inf]) if trend is None else trend.limits[-1]
        return Mixtures(weights, self.reach * self.centres[None], self.widths[None], level, spread, masses, extent)
