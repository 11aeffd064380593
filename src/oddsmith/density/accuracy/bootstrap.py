"""A density estimate's variance on real rows, by resampling them."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from oddsmith.arrays import Floats, brief
from oddsmith.data.schema import Features
from oddsmith.data.target import are_counts, read_weights
from oddsmith.density.accuracy.curves import axes_for, curve_of, quantity_of
from oddsmith.density.base import Density, warn_of_missing
from oddsmith.density.columns import Columns
from oddsmith.density.grids import grid_points
from oddsmith.density.rows import Rows
from oddsmith.errors import InputError, LeftOutWarning, muted
from oddsmith.settings import check_level, generator_of, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_KEPT_VALUES = 1 << 26


class Band(NamedTuple):
    """An estimate on a grid, with pointwise limits. They show its variance, and not its bias."""

    axes: tuple[Floats, ...]
    estimate: Floats
    lower: Floats
    upper: Floats
    level: float
    quantity: str
    columns: Columns

    def __repr__(self) -> str:
        return brief(self)

    @property
    def grid(self) -> Floats:
        return self.axes[0]

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """The estimate within its band; for two columns, the band's width."""
        from oddsmith.density.plots import plot_band

        return plot_band(self, ax, style)


def bootstrap_band(
    estimator: Any,
    X: Any,
    sample_weight: Any = None,
    level: float = 0.95,
    n_repeats: int = 200,
    grid: Any = None,
    random_state: Any = 0,
) -> Band:
    """Refit to resampled rows, and take percentiles at each point of a grid.

    A bandwidth or bins are chosen once, on `X`, since a resample's repeated rows would mislead a rule.
    """
    whole_number("n_repeats", n_repeats, 2)
    tail, quantity = (1 - check_level(level)) / 2, quantity_of(estimator)
    random, (columns, features) = generator_of(random_state), Columns.of(X)
    columns.require_numbers("a band")
    rows = Rows.of(features, read_weights(sample_weight, features.n_rows), columns.schema.names)
    if isinstance(estimator, Density):
        fitted = clone(estimator).fit(X, sample_weight=sample_weight)
        estimator = fitted._settled()
    else:
        warn_of_missing(rows.n_missing, features.n_rows)
        fitted = _fit(estimator, columns, rows.points, rows.weight)
    axes = axes_for(grid, columns, rows.points, rows.weight)
    points, shape = grid_points(axes), [len(axis) for axis in axes]
    if n_repeats * len(points) > _MOST_KEPT_VALUES:
        raise InputError(f"{n_repeats:,} repeats on a grid of {len(points):,} points are too many to hold")
    curves = np.empty((n_repeats, len(points)))
    with muted(LeftOutWarning):  # The first fit has said it.
        for curve in curves:
            weight = _resampled(rows, random)
            try:
                curve[:] = curve_of(
                    _fit(estimator, columns, rows.points[weight > 0], weight[weight > 0]), quantity, points
                )
            except InputError as error:
                raise InputError(f"there are too few rows to resample; in one resample, {error}") from None
    low, high = (limit.reshape(shape) for limit in np.quantile(curves, [tail, 1 - tail], axis=0))
    estimate = curve_of(fitted, quantity, points)
    return Band(axes, estimate.reshape(shape), low, high, level, quantity, columns)


def _resampled(rows: Rows, random: np.random.Generator) -> Floats:
    """Weights for one resample. A count is as many rows; a sampling weight goes with its row."""
    n_rows = len(rows.points)
    if rows.weight is not None and rows.are_counts:
        return random.multinomial(int(rows.total), rows.weight / rows.total).astype(np.float64)
    times = np.bincount(random.integers(n_rows, size=n_rows), minlength=n_rows)
    return times.astype(np.float64) * (1.0 if rows.weight is None else rows.weight)


def _fit(estimator: Any, columns: Columns, points: Floats, weight: Floats | None) -> Any:
    model = clone(estimator, safe=False)
    if isinstance(model, Density):
        return model._fit_encoded(columns, Features(len(points), points, []), weight)
    if weight is None or has_fit_parameter(model, "sample_weight"):
        return model.fit(points) if weight is None else model.fit(points, sample_weight=weight)
    if not are_counts(weight):
        raise InputError(f"{type(model).__name__} takes no weights")
    return model.fit(np.repeat(points, weight.astype(np.intp), axis=0))
