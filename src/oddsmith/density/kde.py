"""Kernel density estimation."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone

from oddsmith.arrays import Floats
from oddsmith.data.schema import Features
from oddsmith.density.base import Density
from oddsmith.density.columns import Columns
from oddsmith.density.grids import Grid, check_grid_size, grid_points
from oddsmith.density.rows import Rows
from oddsmith.density.smoothing.adaptive import AdaptiveBox
from oddsmith.density.smoothing.own_shape import OwnShape
from oddsmith.density.smoothing.shapes import SHAPES, Ball, Shape
from oddsmith.density.smoothing.smoother import Smoother
from oddsmith.density.smoothing.tails import quantiles, tail
from oddsmith.density.widths.rules import ADAPTIVE, choose_factor, factor_of
from oddsmith.devices import to_host
from oddsmith.errors import InputError
from oddsmith.settings import choice, number_in

if TYPE_CHECKING:
    from oddsmith.density.parted import PartedRows, Summary

_GRID_SIZES = {1: 1024, 2: 256, 3: 64}
_LOG_MARGIN = 8.0  # A grid ends where the kernel has fallen by this much: four bandwidths of a Gaussian.
Bounds = tuple[Floats, Floats] | None


class KDE(Density):
    """A kernel density estimate that is within `rtol` of the exact sum at every query, however far out.

    Parameters
    ----------
    bandwidth : a rule, a number, one for each column, or a matrix
        The Gaussian's standard deviation, the box's side, or the Epanechnikov kernel's radius. A matrix is in
        squared units, like a covariance. The rules are "auto", "silverman", "scott", "sj" and "cv". With the box
        kernel, "adaptive" takes at each query the smallest cube that holds sqrt(N) rows.
    kernel : "gaussian", "box", "epanechnikov" or a function
        A function takes an array of offsets along one column. It is normalised, and multiplied across columns.
    bounds : (low, high), or a pair for each column
        Limits that the data cannot pass. None is no limit. Mass beyond one is reflected back.
    rtol : float
        The relative error allowed. 0 is exact to rounding.
    device : "cpu" or "cuda"
        Where the work runs. An array that is already on the GPU is used there, whichever this is.

    Attributes
    ----------
    bandwidth_, bandwidth_matrix_
        The bandwidth along each column, and as a matrix in squared units.
    """

    _marginal_is_settled = True
    _estimate: Smoother | AdaptiveBox
    _rtol: float
    bandwidth_: Floats

    def __init__(
        self,
        bandwidth: Any = "auto",
        kernel: str | Callable[[Floats], Floats] = "gaussian",
        bounds: Any = None,
        rtol: float = 1e-6,
        *,
        device: str = "cpu",
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.bounds = bounds
        self.rtol = rtol
        self.device = device

    def _fit(self, columns: Columns, features: Features, weight: Floats | None) -> tuple[int, int]:
        columns.require_numbers("a KDE")
        shape, bounds = self._shape(columns.size), None
        adaptive = isinstance(self.bandwidth, str) and self.bandwidth == ADAPTIVE
        if adaptive and self.kernel != "box":
            raise InputError('bandwidth="adaptive" is a box of varying size, so it needs kernel="box"')
        rows = Rows.of(features._replace(numbers=to_host(features.numbers)), weight, columns.schema.names)
        if self.bounds is not None:
            low, high = columns.limits(self.bounds, "bounds")
            bounds = np.minimum(low, columns.as_stored(low)), np.maximum(high, columns.as_stored(high))
            rows.check_within(*bounds, columns.schema.names)
        factor = choose_factor(self.bandwidth, rows, shape, bounds, columns.schema.names, self._spare_widths)
        self._adopt(rows, None if adaptive else shape, factor, bounds, self.rtol)
        return len(rows.points), rows.n_missing

    def _fit_sample(self, rows: PartedRows, summary: Summary) -> tuple[int, int]:
        assert summary.extent is not None
        low, high = rows.columns.limits(self.bounds, "bounds")
        if ((summary.extent.low < low) | (summary.extent.high > high)).any():
            rows.check_within(low, high)
        return super()._fit_sample(rows, summary)

    def _shape(self, n_columns: int) -> Shape:
        if callable(self.kernel):
            return OwnShape(n_columns, self.kernel)
        return SHAPES[choice("kernel", self.kernel, SHAPES, "a function")](n_columns)

    def _adopt(self, rows: Rows, shape: Shape | None, factor: Floats, bounds: Bounds, rtol: float) -> None:
        rtol = number_in("rtol", rtol, "[0, 1)")
        bounds = None if bounds is None or np.isinf(bounds).all() else bounds
        self._estimate = (
            AdaptiveBox(rows, factor, bounds) if shape is None else Smoother(rows, shape, factor, bounds, rtol)
        )
        self._rtol, self._is_thread_safe = rtol, shape is None or shape.is_thread_safe
        self.bandwidth_ = factor.copy() if factor.ndim == 1 else np.hypot.reduce(factor, axis=1)

    @property
    def bandwidth_matrix_(self) -> Floats:
        self._fitted()
        factor = self._estimate.factor
        return np.diag(factor**2) if factor.ndim == 1 else factor @ factor.T

    @property
    def _rows(self) -> Rows:
        return self._estimate.rows

    @property
    def _bounds(self) -> Bounds:
        return self._estimate.bounds

    @property
    def _smoother(self) -> Smoother:
        if not isinstance(self._estimate, Smoother):
            raise InputError("the adaptive box does not integrate to 1, so it gives no probabilities or samples")
        return self._estimate

    def leave_one_out(self) -> Floats:
        """Each fitted row's log-density under the other rows: the lower, the more of an anomaly.

        A row that the fit left out gets NaN.
        """
        self._fitted()
        rows = self._rows
        if (rows.total if rows.are_counts else len(rows.points)) < 2:
            raise InputError("leaving one row out needs two rows or more")
        with self._running():
            logs = self._estimate.leave_one_out()
        if rows.kept is None:
            return logs
        scores = np.full(len(rows.kept), np.nan)
        scores[rows.kept] = logs
        return scores

    def grid(self, size: Any = None, range: Any = None) -> Grid:
        """The density on an even grid of `size` points a column, as accurate as `pdf`.

        `range` is a (low, high) pair or one for each column. By default the grid covers the data and a margin.
        """
        axes = self._grid_axes(size, range)
        smoother = self._estimate if isinstance(self._estimate, Smoother) else None
        with self._running():
            heights = smoother.density_on(axes) if smoother else self._pdf(grid_points(axes))
        return Grid(axes, heights.reshape([len(axis) for axis in axes]))

    def _grid_axes(self, size: Any, limits: Any) -> tuple[Floats, ...]:
        columns = self._fitted()
        sizes = np.atleast_1d(_GRID_SIZES.get(columns.size, 16) if size is None else size).tolist()
        sizes = sizes * columns.size if len(sizes) == 1 else sizes
        if len(sizes) != columns.size or not all(isinstance(count, Integral) and int(count) > 1 for count in sizes):
            raise InputError(f"a grid's size must be a whole number above 1, or one for each column; it is {size!r}")
        check_grid_size(math.prod(sizes))
        low, high = columns.limits(limits, "range")
        least, most = self._covering(self._rows.low, self._rows.high)
        low, high = np.where(np.isinf(low), least, low), np.where(np.isinf(high), most, high)
        if not (low <= high).all():
            raise InputError("the range begins beyond the data; give both of its ends")
        return tuple(np.linspace(*ends) for ends in zip(low, high, sizes, strict=True))

    def _covering(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A range with room for the kernels of the rows at its ends."""
        margin = self.bandwidth_ / 2
        if isinstance(self._estimate, Smoother):
            shape = self._estimate.shape
            margin = self._estimate.extent * min(shape.reach(_LOG_MARGIN), 8 * shape.reach(2.0))
        least, most = self._bounds or (-np.inf, np.inf)
        return np.maximum(low - margin, least), np.minimum(high + margin, most)

    def _logpdf(self, queries: Floats) -> Floats:
        return self._estimate.log_density(queries)

    def _probabilities(self, lower: Floats, upper: Floats) -> Floats:
        return self._smoother.probabilities(lower, upper)

    def _cdf(self, queries: Floats) -> Floats:
        return super()._cdf(queries) if queries.shape[1] > 1 else tail(self._smoother, queries[:, 0], upper=False)

    def _sf(self, queries: Floats) -> Floats:
        return super()._sf(queries) if queries.shape[1] > 1 else tail(self._smoother, queries[:, 0], upper=True)

    def _quantile(self, shares: Floats) -> Floats:
        return quantiles(self._smoother, shares)

    def _draw(self, count: int, random: np.random.Generator) -> Floats:
        return self._smoother.draw(count, random)

    def _become_marginal(self, whole: Self, positions: list[int]) -> None:
        smoother = whole._smoother
        factor = smoother.factor[positions]
        if factor.ndim > 1:
            if not smoother.shape.is_round:
                raise InputError("with a bandwidth matrix, only the Gaussian and Epanechnikov kernels have marginals")
            factor = factor_of(factor @ factor.T, len(positions))
        bounds = None if whole._bounds is None else (whole._bounds[0][positions], whole._bounds[1][positions])
        shape = smoother.shape.marginal(len(positions))
        self._adopt(smoother.rows.keep_columns(positions), shape, factor, bounds, whole._rtol)

    def _settled(self) -> Self:
        if not isinstance(self._estimate, Smoother):
            return clone(self)
        bandwidth = self.bandwidth_.copy() if self._estimate.factor.ndim == 1 else self.bandwidth_matrix_
        return clone(self).set_params(bandwidth=bandwidth, bounds=self._pairs_of_bounds())

    def _pairs_of_bounds(self) -> list[list[float | None]] | None:
        if self._bounds is None:
            return None
        return [[end if math.isfinite(end) else None for end in pair] for pair in np.transpose(self._bounds).tolist()]

    def _fit_state(self) -> dict[str, Any]:
        shape = self._estimate.shape if isinstance(self._estimate, Smoother) else None
        names = {kind: name for name, kind in SHAPES.items()}
        return {
            "rows": self._rows.to_state(),
            "kernel": ADAPTIVE if shape is None else names[type(shape)],
            "hidden_columns": shape.n_hidden if isinstance(shape, Ball) else 0,
            "factor": self._estimate.factor,
            "bounds": self._pairs_of_bounds(),
            "rtol": self._rtol,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        columns, factor, n_hidden = self._columns, state["factor"], int(state["hidden_columns"])
        if not 0 <= n_hidden < 10_000:
            raise ValueError("the kernel's hidden columns are out of range")
        shape = None
        if state["kernel"] != ADAPTIVE:
            shape = SHAPES[state["kernel"]](columns.size + n_hidden).marginal(columns.size)
        shapes = [(columns.size,)] + [(columns.size, columns.size)] * (shape is not None and columns.size > 1)
        if factor.shape not in shapes or (factor if factor.ndim == 1 else factor.diagonal()).min() < 1e-300:
            raise ValueError("the bandwidth does not match the columns")
        rows, bounds = Rows.from_state(state["rows"], columns.schema.names), columns.limits(state["bounds"], "bounds")
        self._adopt(rows, shape, factor, bounds, state["rtol"])
