"""How far a density estimator is off: against a known truth, or by resampling real data."""

import copy
import inspect
import math
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from oddsmith.arrays import Floats, brief
from oddsmith.data.schema import Features
from oddsmith.data.target import are_counts, read_weights
from oddsmith.density.base import MOST_VALUES, Density, warn_of_missing
from oddsmith.density.columns import Columns
from oddsmith.density.distinct import Distinct
from oddsmith.density.empirical import Empirical
from oddsmith.density.grids import check_grid_size, grid_points
from oddsmith.density.rows import Rows
from oddsmith.density.view import within_fences
from oddsmith.errors import InputError, LeftOutWarning, muted
from oddsmith.settings import check_level, generator_of, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_SIZES = {1: 1001, 2: 101, 3: 31}
_PILOT_ROWS = 20_000
_MOST_KEPT_VALUES = 1 << 26


class BiasVariance(NamedTuple):
    """Curves on a grid, with an axis a column. `quantity` is "density", or "cdf" for `Empirical`."""

    axes: tuple[Floats, ...]
    truth: Floats
    mean: Floats
    variance: Floats
    quantity: str
    columns: Columns

    @property
    def grid(self) -> Floats:
        """The points of the first column."""
        return self.axes[0]

    @property
    def bias(self) -> Floats:
        return self.mean - self.truth

    @property
    def squared_error(self) -> Floats:
        return self.bias**2 + self.variance

    @property
    def integrated_squared_bias(self) -> float:
        return self._integral(self.bias**2)

    @property
    def integrated_variance(self) -> float:
        return self._integral(self.variance)

    @property
    def integrated_squared_error(self) -> float:
        """The mean integrated squared error, or MISE."""
        return self._integral(self.squared_error)

    def _integral(self, values: Any) -> float:
        for axis in reversed(self.axes):
            values = np.trapezoid(values, axis)
        return float(values)

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """The truth, the mean estimate and its spread; for two columns, the squared error."""
        from oddsmith.density.plots import plot_bias_variance

        return plot_bias_variance(self, ax, style)

    def __repr__(self) -> str:
        return (
            f"BiasVariance(integrated_squared_bias={self.integrated_squared_bias:.4g}, integrated_variance="
            f"{self.integrated_variance:.4g}, integrated_squared_error={self.integrated_squared_error:.4g})"
        )


class Band(NamedTuple):
    """An estimate on a grid, with pointwise limits. They show its variance, and not its bias."""

    axes: tuple[Floats, ...]
    estimate: Floats
    lower: Floats
    upper: Floats
    level: float
    quantity: str
    columns: Columns

    __repr__ = brief

    @property
    def grid(self) -> Floats:
        return self.axes[0]

    def plot(self, ax: Axes | None = None, **style: Any) -> Axes:
        """The estimate within its band; for two columns, the band's width."""
        from oddsmith.density.plots import plot_band

        return plot_band(self, ax, style)


def bias_variance(
    estimator: Any, truth: Any, n_samples: int, n_repeats: int = 200, grid: Any = None, random_state: Any = 0
) -> BiasVariance:
    """Fit `estimator` to `n_repeats` samples of `n_samples` rows from `truth`, and compare it with the truth.

    `estimator` is anything with `fit` and `score_samples`. `truth` is a SciPy distribution or a fitted density.
    `grid` is a size, or for each column a range or rising values; by default it covers all but far tails.
    """
    whole_number("n_samples", n_samples, 1)
    whole_number("n_repeats", n_repeats, 2)
    random, quantity = generator_of(random_state), _quantity(estimator)
    draw = _sampler(truth, random)
    pilot = draw(_PILOT_ROWS)
    if n_samples * pilot.shape[1] > MOST_VALUES:
        raise InputError(f"n_samples is past the limit of {MOST_VALUES // pilot.shape[1]:,}")
    columns = truth._columns if isinstance(truth, Density) else Columns.of(pilot)[0]
    axes = _axes(grid, columns, pilot, None)
    points, shape = grid_points(axes), [len(axis) for axis in axes]
    if isinstance(truth, Empirical) and quantity != "cdf":
        raise InputError("an Empirical has no density, so it can be the truth only for another Empirical")
    true_values = _curve(truth, quantity, points)
    if not np.isfinite(true_values).all():
        raise InputError("the true density is infinite on the grid; give a grid that avoids that place")
    mean, squares = np.zeros(len(points)), np.zeros(len(points))
    with muted(LeftOutWarning):  # A fixed range is part of the estimator under study.
        for repeat in range(1, n_repeats + 1):
            change = _curve(clone(estimator, safe=False).fit(draw(n_samples)), quantity, points) - mean
            mean += change / repeat
            squares += change**2 * (1 - 1 / repeat)
    return BiasVariance(
        axes, true_values.reshape(shape), mean.reshape(shape), (squares / n_repeats).reshape(shape), quantity, columns
    )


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
    tail, quantity = (1 - check_level(level)) / 2, _quantity(estimator)
    random, (columns, features) = generator_of(random_state), Columns.of(X)
    columns.require_numbers("a band")
    rows = Rows.of(features, read_weights(sample_weight, features.n_rows), columns.schema.names)
    if isinstance(estimator, Density):
        fitted = clone(estimator).fit(X, sample_weight=sample_weight)
        estimator = fitted._settled()
    else:
        warn_of_missing(rows.n_missing, features.n_rows)
        fitted = _fit(estimator, columns, rows.points, rows.weight)
    axes = _axes(grid, columns, rows.points, rows.weight)
    points, shape = grid_points(axes), [len(axis) for axis in axes]
    if n_repeats * len(points) > _MOST_KEPT_VALUES:
        raise InputError(f"{n_repeats:,} repeats on a grid of {len(points):,} points are too many to hold")
    curves = np.empty((n_repeats, len(points)))
    with muted(LeftOutWarning):  # The first fit has said it.
        for curve in curves:
            weight = _resampled(rows, random)
            try:
                curve[:] = _curve(
                    _fit(estimator, columns, rows.points[weight > 0], weight[weight > 0]), quantity, points
                )
            except InputError as error:
                raise InputError(f"there are too few rows to resample; in one resample, {error}") from None
    low, high = (limit.reshape(shape) for limit in np.quantile(curves, [tail, 1 - tail], axis=0))
    estimate = _curve(fitted, quantity, points)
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


def _quantity(estimator: Any) -> str:
    return "cdf" if isinstance(estimator, Empirical) else "density"


def _sampler(truth: Any, random: np.random.Generator) -> Callable[[int], Floats]:
    def draw(count: int) -> Any:
        if isinstance(truth, Density):
            truth._fitted().require_numbers("a truth")
            return truth._draw(count, random)
        if hasattr(truth, "rvs"):
            return truth.rvs(size=count, random_state=random)
        if hasattr(truth, "icdf"):  # SciPy's newer distributions
            return truth.sample(count, rng=random)
        if hasattr(truth, "sample") and hasattr(truth, "score_samples"):  # scikit-learn's
            seed = {"random_state": int(random.integers(2**31))}
            if "random_state" in inspect.signature(truth.sample).parameters:
                return truth.sample(count, **seed)
            return copy.copy(truth).set_params(**seed).sample(count)[0]  # A mixture adds the components.
        raise InputError(f"the truth must be a SciPy distribution or a fitted density, not a {type(truth).__name__}")

    return lambda count: np.asarray(draw(count), np.float64).reshape(count, -1)


def _curve(model: Any, quantity: str, points: Floats) -> Floats:
    if isinstance(model, Density):
        return np.ravel((model._cdf if quantity == "cdf" else model._pdf)(points))
    if quantity == "density" and hasattr(model, "score_samples"):
        return np.exp(model.score_samples(points))
    if not hasattr(model, method := "cdf" if quantity == "cdf" else "pdf"):
        raise InputError(f"a {type(model).__name__} has no {method} to compare")
    return np.ravel(getattr(model, method)(points if points.shape[1] > 1 else points[:, 0]))


def _axes(grid: Any, columns: Columns, points: Floats, weight: Floats | None) -> tuple[Floats, ...]:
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
