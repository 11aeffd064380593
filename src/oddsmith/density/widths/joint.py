"""Widths for several columns together, starting from those that each column would choose alone."""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.distinct import distinct_rows
from oddsmith.density.rows import Rows
from oddsmith.density.smoothing.shapes import Gaussian
from oddsmith.density.smoothing.smoother import Smoother
from oddsmith.density.smoothing.sums import GaussianSums
from oddsmith.density.widths.selectors import descend, squared_error

_ROWS_TO_VALIDATE, _ROWS_FOR_LIKELIHOOD = 5_000, 1_500
_GOLDEN = (math.sqrt(5) - 1) / 2
_TRIMMED = 0.02
_WIDENING = 1.3


def widened(rows: Rows, narrow: Floats, wide: Floats) -> Floats:
    """Go from `narrow` towards `wide` while leave-one-out likelihood improves, with the worst rows left aside.

    One column alone has rows enough to show detail, such as a sharp edge, that is only noise among several.
    """
    points, weight, growth = rows.points, rows.weight, 1.0
    if rows.size > _ROWS_FOR_LIKELIHOOD:
        # An even spread along the weights picks the same rows whether they are counted or repeated.
        places = np.arange(_ROWS_FOR_LIKELIHOOD) * _GOLDEN % 1 * rows.total
        chosen = places.astype(np.intp) if weight is None else np.searchsorted(np.cumsum(weight)[:-1], places, "right")
        points, weight, growth = points[chosen], None, (rows.size / _ROWS_FOR_LIKELIHOOD) ** (1 / (len(narrow) + 4))
    points, weight = distinct_rows(points, weight)
    shares, own = weight / weight.sum(), np.arange(len(points))

    def likelihood(widths: Floats) -> float:
        logs = GaussianSums(points, shares, widths * growth, 1e-6).log_sums(points, None, own)
        order = np.argsort(logs)
        kept = np.clip(np.cumsum(shares[order]) - _TRIMMED, 0, shares[order])
        return float(np.maximum(logs[order], -1e12).dot(kept) / kept.sum() - np.log(widths).sum())

    ratios = np.maximum(wide / narrow, 1)
    n_steps = math.ceil(math.log(ratios.max(), _WIDENING)) if len(points) > 1 else 0
    best, highest = narrow, likelihood(narrow) if n_steps else 0.0
    for step in range(1, n_steps + 1):
        if (found := likelihood(widths := narrow * ratios ** (step / n_steps))) <= highest:
            break
        best, highest = widths, found
    return best


def cross_validated(rows: Rows, widths: Floats, least: Floats, bounds: tuple[Floats, Floats] | None) -> Floats:
    """The multiple of `widths` that cross-validation prefers. A row is left out with all its copies."""
    (points, weight), shape = distinct_rows(rows.points, rows.weight), Gaussian(len(widths))
    distinct = Rows(points, weight, rows.low, rows.high)
    asked = np.random.default_rng(0).permutation(len(points))[:_ROWS_TO_VALIDATE]
    shares = weight[asked] / weight[asked].sum()
    own = float(shares.dot(weight[asked]) / weight.sum())

    def mean_density(factor: Floats) -> float:
        """Relative to a kernel's peak at `widths`, so that it neither overflows nor underflows."""
        logs = Smoother(distinct, shape, factor, bounds, 1e-5).log_density(points[asked])
        return float(np.exp(logs + np.log(widths).sum() + shape.log_volume()).dot(shares))

    def score(multiple: float) -> float:
        factor = np.maximum(widths * multiple, least)
        return squared_error(mean_density(math.sqrt(2) * factor), mean_density(factor), (widths / factor).prod(), own)

    return np.maximum(widths * descend(score, 4.0, 1e-3, abs(score(1.0)) / 10), least)
