"""A textbook estimate's density as the ratio of two KDEs, whose trees and lattices need not visit every row."""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.conditional.axes import NUMBER
from oddsmith.conditional.kernel_model import KernelModel
from oddsmith.density.smoothing.sums import GaussianSums

_FEWEST_PAIRS = 200_000
_FAR = 1e4  # Logs of sums that are this far below zero have too few digits left for their difference.


class Ratio:
    def __init__(self, model: KernelModel, rtol: float) -> None:
        rows, self._axes, self._width = model.rows, model.axes, model.curves.widths[0]
        points, widths = model.axes.coordinates(rows.columns), np.sqrt(0.5 / model.precisions)
        self._n_rows, weight = len(rows), rows.weight if np.ptp(rows.weight) else None
        self._marginal = GaussianSums(points, weight, widths, 0.49 * rtol)
        self._joint = GaussianSums(
            np.column_stack([points, rows.y]), weight, np.append(widths, self._width), 0.49 * rtol
        )

    @staticmethod
    def fits(model: KernelModel) -> bool:
        return model.trend is None and len(model.axes.kinds) > 0 and bool((model.axes.kinds == NUMBER).all())

    def log_densities(self, queries: Floats, y: Floats) -> Floats:
        """NaN for each query that this is not the way for."""
        logs, points = np.full(len(y), np.nan), self._axes.coordinates(queries, np.isnan(queries))
        whole = np.flatnonzero(np.isfinite(points).all(axis=1) & (np.abs(y) < 1e150))
        if len(whole) * self._n_rows >= _FEWEST_PAIRS:
            joint = self._joint.log_sums(np.column_stack([points[whole], y[whole]]))
            found = joint - self._marginal.log_sums(points[whole]) - math.log(self._width * math.sqrt(2 * math.pi))
            logs[whole] = np.where(joint > -_FAR, found, np.nan)
        return logs
