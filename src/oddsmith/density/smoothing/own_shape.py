"""A user's kernel: a function of one offset, integrated numerically and multiplied across columns."""

import copy
import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Legendre

from oddsmith.arrays import Floats
from oddsmith.density.smoothing.shapes import Shape
from oddsmith.density.smoothing.sums import PlainSums, Sums
from oddsmith.errors import InputError

# Lobatto's rule has nodes at a panel's ends, so a jump cannot hide beside one.
_NODES = np.concatenate([[-1.0], Legendre.basis(7).deriv().roots().real, [1.0]])
_NODE_WEIGHTS = 2 / (56 * Legendre.basis(7)(_NODES) ** 2)
_OUTWARDS = 2 ** np.arange(-20, 60, 0.125)
_MOST_HALVINGS, _MOST_PANELS = 60, 200_000
_ACCURACY = 1e-13


class OwnShape(Shape):
    is_thread_safe = False

    def __init__(self, n_columns: int, function: Callable[[Floats], Floats]) -> None:
        super().__init__(n_columns)
        self._function, self._peak = function, 1.0
        edges = np.concatenate([-_OUTWARDS[::-1], [0], _OUTWARDS])
        self._peak = float(self._height(edges).max())
        if not self._peak > 0:
            raise InputError("the kernel is zero everywhere")
        for _ in range(_MOST_HALVINGS):
            middles, masses = (edges[:-1] + edges[1:]) / 2, self._integrals(edges[:-1], edges[1:])
            change = self._integrals(edges[:-1], middles) + self._integrals(middles, edges[1:]) - masses
            rough = np.abs(change) > _ACCURACY * masses.sum()
            if not rough.any() or len(edges) > _MOST_PANELS:
                break
            edges = np.unique(np.concatenate([edges, middles[rough]]))
        self._edges, masses = edges, self._integrals(edges[:-1], edges[1:])
        self._area = float(masses.sum())
        if masses[0] + masses[-1] > _ACCURACY * self._area:
            raise InputError("the kernel must have a finite integral, but its tails do not fall fast enough")
        self._before = np.append(0, np.cumsum(masses)) / self._area
        self._onwards = np.append(np.cumsum(masses[::-1])[::-1], 0) / self._area

    def _height(self, offsets: Floats) -> Floats:
        with np.errstate(all="ignore"):
            heights = np.asarray(self._function(offsets.ravel()), np.float64)
        if heights.shape != (offsets.size,):
            raise InputError("the kernel must take an array of offsets along one column, and give a height for each")
        heights = np.where(np.isnan(heights) & (np.abs(offsets.ravel()) > 100), 0, heights)  # as in inf / inf
        for at in np.flatnonzero(~((heights >= 0) & (heights < np.inf)))[:1]:
            raise InputError(f"the kernel must be finite and 0 or more, but is {heights[at]:g} at {offsets.flat[at]:g}")
        return heights.reshape(offsets.shape) / self._peak

    def _integrals(self, lower: Floats, upper: Floats, of: Callable[[Floats], Floats] | None = None) -> Floats:
        half = (upper - lower) / 2
        return (of or self._height)((lower + half)[..., None] + half[..., None] * _NODES) @ _NODE_WEIGHTS * half

    def _panels(self, offsets: Floats) -> tuple[Floats, np.ndarray]:
        offsets = np.clip(offsets, self._edges[0], self._edges[-1])
        return offsets, np.searchsorted(self._edges[1:-1], offsets, "right")

    def below(self, offsets: Floats) -> Floats:
        offsets, panels = self._panels(offsets)
        return self._before[panels] + self._integrals(self._edges[panels], offsets) / self._area

    def _above(self, offsets: Floats) -> Floats:
        offsets, panels = self._panels(offsets)
        return self._onwards[panels + 1] + self._integrals(offsets, self._edges[panels + 1]) / self._area

    def mass(self, lower: Floats, upper: Floats) -> Floats:
        masses, high = np.empty(lower.shape), lower > 0
        masses[high] = self._above(lower[high]) - self._above(upper[high])
        masses[~high] = self.below(upper[~high]) - self.below(lower[~high])
        return np.maximum(masses, 0)

    def quantile(self, shares: Floats) -> Floats:
        from scipy.optimize.elementwise import find_root

        panels = np.searchsorted(self._before[1:-1], shares, "right")
        bracket = self._edges[panels], self._edges[panels + 1]
        found = find_root(lambda offsets, shares: self.below(offsets) - shares, bracket, args=(shares,))
        return np.where(found.success, found.x, bracket[0])

    def log_volume(self) -> float:
        return self.n_columns * math.log(self._area)

    def log_height(self, offsets: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self._height(offsets)).sum(axis=-1)

    def sums(self, points: Floats, weight: Floats | None, width: Floats, tolerance: float) -> Sums:
        return PlainSums(points, weight, width, self.log_height)

    def reach(self, log_ratio: Floats | float) -> Floats | float:
        share = np.exp(-np.maximum(log_ratio, 1.0))
        first = np.searchsorted(self._before, share, "right") - 1
        last = np.searchsorted(-self._onwards, -share, "left")
        return np.maximum(np.abs(self._edges[first]), np.abs(self._edges[last]))

    def support(self) -> tuple[float, float]:
        return self._edges[np.argmax(self._before > 0) - 1], self._edges[np.argmin(self._onwards > 0)]

    def variance_and_log_roughness(self) -> tuple[float, float]:
        panels = self._edges[:-1], self._edges[1:]
        moments = self._integrals(*panels, lambda offsets: offsets**2 * self._height(offsets)) / self._area
        if moments[0] + moments[-1] > 1e-6 * moments.sum():
            raise InputError("a rule cannot choose a bandwidth for a kernel with no finite variance; give a number")
        roughness = self._integrals(*panels, lambda offsets: self._height(offsets) ** 2).sum() / self._area**2
        return float(moments.sum()), self.n_columns * math.log(roughness)

    def marginal(self, n_columns: int) -> Shape:
        shape = copy.copy(self)
        shape.n_columns = n_columns
        return shape
