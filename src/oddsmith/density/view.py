"""The range that a picture of a density should show, so that one outlier does not flatten the rest."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.base import Density
from oddsmith.density.distinct import Distinct
from oddsmith.density.empirical import Empirical
from oddsmith.density.histogram import Histogram
from oddsmith.density.kde import KDE

_MIDDLE = (0.05, 0.95)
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
    assert isinstance(model, KDE | Empirical)
    rows = model._rows
    low, high = np.array([within_fences(Distinct.of(column, rows.weight)) for column in rows.points.T]).T
    is_cut = bool((low > rows.low).any() or (high < rows.high).any())
    if isinstance(model, KDE):
        return View(*model._covering(low, high), is_cut)
    margin = np.where(high > low, (high - low) / 20, np.maximum(0.5, 1e-9 * np.abs(high)))
    return View(low - margin, high + margin, is_cut)


def within_fences(column: Distinct) -> tuple[float, float]:
    values = column.values
    start, stop = values[np.searchsorted(column.before[1:], np.multiply(_MIDDLE, column.before[-1]))]
    margin = _FENCES_OUT * (stop - start) or np.inf
    within = values[(values >= start - margin) & (values <= stop + margin)]
    return within[0], within[-1]
