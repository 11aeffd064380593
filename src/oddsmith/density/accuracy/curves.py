"""Any estimator as a curve on a grid."""

import math
from numbers import Integral
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.base import Density
from oddsmith.density.columns import Columns
from oddsmith.density.distinct import Distinct
from oddsmith.density.empirical import Empirical
from oddsmith.density.grids import check_grid_size
from oddsmith.density.view import within_fences
from oddsmith.errors import InputError
from oddsmith.kernels.threads import serial_blas
from oddsmith.settings import whole_number

_GRID_SIZES = {1: 1001, 2: 101, 3: 31}


def quantity_of(estimator: Any) -> str:
    return "cdf" if isinstance(estimator, Empirical) else "density"


def curve_of(model: Any, quantity: str, points: Floats) -> Floats:
    if isinstance(model, Density):
        with serial_blas:
            return np.ravel((model._cdf if quantity == "cdf" else model._pdf)(points))
    if quantity == "density" and hasattr(model, "score_samples"):
        return np.exp(model.score_samples(points))
    if not hasattr(model, method := "cdf" if quantity == "cdf" else "pdf"):
        raise InputError(f"a {type(model).__name__} has no {method} to compare")
    return np.ravel(getattr(model, method)(points if points.shape[1] > 1 else points[:, 0]))


def axes_for(grid: Any, columns: Columns, points: Floats, weight: Floats | None) -> tuple[Floats, ...]:
    size = int(grid) if isinstance(grid, Integral) else _GRID_SIZES.get(columns.size, 11)
    if grid is None or isinstance(grid, Integral):
        whole_number("a grid's size", size, 2)
        low, high = np.array([within_fences(Distinct.of(column, weight)) for column in points.T]).T
        margin = np.where(high > low, (high - low) / 8, 0.5)
        axes = list(np.transpose([low - margin, high + margin]))
    else:
        each = list(grid) if np.iterable(grid) and np.ndim(next(iter(grid), 0)) else [grid]
        axes = [columns.keep([at]).queries(axis, "grid")[0][:, 0] for at, axis in enumerate(each[: columns.size])]
        rising = all(len(axis) > 1 and np.isfinite(axis).all() and (np.diff(axis) > 0).all() for axis in axes)
        if len(each) != columns.size or not rising:
            raise InputError(
                f"a grid must be a size, or for each of the {columns.size} columns a range or rising values"
            )
    check_grid_size(math.prod(size if len(axis) == 2 else len(axis) for axis in axes))
    return tuple(np.linspace(axis[0], axis[1], size) if len(axis) == 2 else axis.copy() for axis in axes)
