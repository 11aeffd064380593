"""How far a density estimator is from a known truth, over many samples."""

import copy
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.base import clone

from oddsmith.arrays import Floats
from oddsmith.density.accuracy.curves import axes_for, curve_of, quantity_of
from oddsmith.density.base import MOST_VALUES, Density
from oddsmith.density.columns import Columns
from oddsmith.density.empirical import Empirical
from oddsmith.density.grids import grid_points
from oddsmith.errors import InputError, LeftOutWarning, muted
from oddsmith.settings import generator_of, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PILOT_ROWS = 20_000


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


def bias_variance(
    estimator: Any, truth: Any, n_samples: int, n_repeats: int = 200, grid: Any = None, random_state: Any = 0
) -> BiasVariance:
    """Fit `estimator` to `n_repeats` samples of `n_samples` rows from `truth`, and compare it with the truth.

    `estimator` is anything with `fit` and `score_samples`. `truth` is a SciPy distribution or a fitted density.
    `grid` is a size, or for each column a range or rising values; by default it covers all but far tails.
    """
    whole_number("n_samples", n_samples, 1)
    whole_number("n_repeats", n_repeats, 2)
    random, quantity = generator_of(random_state), quantity_of(estimator)
    draw = _sampler(truth, random)
    pilot = draw(_PILOT_ROWS)
    if n_samples * pilot.shape[1] > MOST_VALUES:
        raise InputError(f"n_samples is past the limit of {MOST_VALUES // pilot.shape[1]:,}")
    columns = truth._columns if isinstance(truth, Density) else Columns.of(pilot)[0]
    axes = axes_for(grid, columns, pilot, None)
    points, shape = grid_points(axes), [len(axis) for axis in axes]
    if isinstance(truth, Empirical) and quantity != "cdf":
        raise InputError("an Empirical has no density, so it can be the truth only for another Empirical")
    true_values = curve_of(truth, quantity, points)
    if not np.isfinite(true_values).all():
        raise InputError("the true density is infinite on the grid; give a grid that avoids that place")
    mean, squares = np.zeros(len(points)), np.zeros(len(points))
    with muted(LeftOutWarning):  # A fixed range is part of the estimator under study.
        for repeat in range(1, n_repeats + 1):
            change = curve_of(clone(estimator, safe=False).fit(draw(n_samples)), quantity, points) - mean
            mean += change / repeat
            squares += change**2 * (1 - 1 / repeat)
    return BiasVariance(
        axes, true_values.reshape(shape), mean.reshape(shape), (squares / n_repeats).reshape(shape), quantity, columns
    )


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
