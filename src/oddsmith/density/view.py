"""The range that a picture of a density should show, so that one outlier does not flatten the rest."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.base import Density
from oddsmith.density.distinct import Distinct
from oddsmith.density.empirical import Empirical
from oddsmith.density.histogram import Histogram
from oddsmith.density.independent import Independent
from oddsmith.density.kde import KDE

_MIDDLE = (0.05, 0.95)
_TAIL = 2e-4
_FENCES_OUT = 1.5  # times the middle's length


class View(NamedTuple):
    low: Floats
    high: Floats
    is_cut: bool


def view_of(model: Density) -> View:
    if isinstance(model, Histogram):
        return View(
            np.array([edges[0] for edges in model.edges_]), np.array([edges[-1] for edges in model.edges_]), False
        )
    if isinstance(model, Independent):
        lows, highs, cuts = zip(*map(view_of, model._parts), strict=True)
        return View(np.concatenate(lows), np.concatenate(highs), any(cuts))
    if not isinstance(model, KDE | Empirical):
        return _by_quantiles(model)
    rows = model._rows
    low, high = np.array([within_fences(Distinct.of(column, rows.weight)) for column in rows.points.T]).T
    is_cut = bool((low > rows.low).any() or (high < rows.high).any())
    if isinstance(model, KDE):
        return View(*model._covering(low, high), is_cut)
    margin = np.where(high > low, (high - low) / 20, np.maximum(0.5, 1e-9 * np.abs(high)))
    return View(low - margin, high + margin, is_cut)


def _by_quantiles(model: Density) -> View:
    shares = np.array([_TAIL, *_MIDDLE, 1 - _TAIL])
    least, start, stop, most = np.transpose(
        [model.marginal(at)._quantile(shares) for at in range(model.n_features_in_)]
    )
    low, high = (
        np.maximum(least, start - _FENCES_OUT * (stop - start)),
        np.minimum(most, stop + _FENCES_OUT * (stop - start)),
    )
    return View(low, high, bool((low > least).any() or (high < most).any()))


def within_fences(column: Distinct) -> tuple[float, float]:
    values = column.values
    start, stop = values[np.searchsorted(column.before[1:], np.multiply(_MIDDLE, column.before[-1]))]
    margin = _FENCES_OUT * (stop - start) or np.inf
    within = values[(values >= start - margin) & (values <= stop + margin)]
    return within[0], within[-1]
