"""The kernels of a KDE, each in some number of columns, with a bandwidth of 1.

They are called shapes here, since a kernel is a compiled loop elsewhere in this package.
"""

import math
from abc import ABC, abstractmethod
from functools import cache

import numpy as np
from scipy import special

from oddsmith.arrays import Floats
from oddsmith.density.smoothing.all_pairs import AllPairs
from oddsmith.density.smoothing.sums import CompactSums, GaussianSums, Sums
from oddsmith.density.tree import Tree
from oddsmith.kernels.compact import WINDOW


class Shape(ABC):
    is_product = True  # of the same function of each column
    is_round = False  # Turning it changes nothing.
    is_ball = False  # One coordinate limits the others.
    is_thread_safe = True

    def __init__(self, n_columns: int) -> None:
        self.n_columns = n_columns

    @abstractmethod
    def log_volume(self) -> float:
        """The log of the integral of the height."""

    @abstractmethod
    def log_height(self, offsets: Floats) -> Floats:
        """At offsets from the centre, whose last axis is the columns."""

    @abstractmethod
    def sums(self, points: Floats, weight: Floats | None, width: Floats, tolerance: float) -> Sums: ...

    @abstractmethod
    def reach(self, log_ratio: Floats | float) -> Floats | float:
        """How far out along a column both the height and the mass beyond have fallen by this much."""

    @abstractmethod
    def variance_and_log_roughness(self) -> tuple[float, float]:
        """Of the normalised shape: one column's variance, and the log of the integral of its square."""

    @abstractmethod
    def below(self, offsets: Floats) -> Floats:
        """One column's cdf."""

    @abstractmethod
    def quantile(self, shares: Floats) -> Floats:
        """One column's quantiles."""

    @abstractmethod
    def marginal(self, n_columns: int) -> Shape:
        """The shape of some of the columns."""

    def support(self) -> tuple[float, float]:
        """One column's least and greatest offset."""
        reach = float(self.reach(math.inf))
        return -reach, reach

    def given(self, n_known: int) -> Shape:
        """The shape of the other columns, up to its scale, once some are known."""
        return self

    def mass(self, lower: Floats, upper: Floats) -> Floats:
        """One column's mass in intervals. Those in the upper tail are mirrored, to keep their digits."""
        mirrored = lower > 0
        return self.below(np.where(mirrored, -lower, upper)) - self.below(np.where(mirrored, -upper, lower))

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        return self.quantile(random.random((count, self.n_columns)))

    def widths_per_gaussian(self) -> float:
        """The bandwidth that smooths as a Gaussian's bandwidth of 1 does, to first order in the error."""
        variance, log_roughness = self.variance_and_log_roughness()
        of_gaussian = Gaussian(self.n_columns).variance_and_log_roughness()[1]
        return math.exp((log_roughness - of_gaussian - 2 * math.log(variance)) / (self.n_columns + 4))


class Gaussian(Shape):
    is_round = True

    def log_volume(self) -> float:
        return self.n_columns * math.log(2 * math.pi) / 2

    def log_height(self, offsets: Floats) -> Floats:
        return -(offsets**2).sum(axis=-1) / 2

    def sums(self, points: Floats, weight: Floats | None, width: Floats, tolerance: float) -> Sums:
        return GaussianSums(points, weight, width, tolerance)

    def reach(self, log_ratio: Floats | float) -> Floats | float:
        return np.sqrt(2 * np.maximum(log_ratio, 0))

    def variance_and_log_roughness(self) -> tuple[float, float]:
        return 1.0, -self.n_columns * math.log(4 * math.pi) / 2

    def below(self, offsets: Floats) -> Floats:
        return special.ndtr(offsets)

    def quantile(self, shares: Floats) -> Floats:
        return special.ndtri(shares)

    def marginal(self, n_columns: int) -> Shape:
        return Gaussian(n_columns)

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        return random.standard_normal((count, self.n_columns))


class Box(Shape):
    """A cube of side 1, with its faces."""

    def log_volume(self) -> float:
        return 0.0

    def log_height(self, offsets: Floats) -> Floats:
        return np.where(np.abs(offsets).max(axis=-1) <= 0.5, 0.0, -np.inf)

    def sums(self, points: Floats, weight: Floats | None, width: Floats, tolerance: float) -> Sums:
        pairs = AllPairs(points, weight, "box", width / 2)
        return CompactSums(Tree(points, weight, 1 / width), np.append(-width / 2, width / 2), WINDOW, pairs)

    def reach(self, log_ratio: Floats | float) -> float:
        return 0.5

    def variance_and_log_roughness(self) -> tuple[float, float]:
        return 1 / 12, 0.0

    def below(self, offsets: Floats) -> Floats:
        return np.clip(offsets + 0.5, 0, 1)

    def quantile(self, shares: Floats) -> Floats:
        return shares - 0.5

    def marginal(self, n_columns: int) -> Shape:
        return Box(n_columns)


class Ball(Shape):
    """(1 - r**2) ** power within a radius of 1. Epanechnikov's has a power of 1; each hidden column adds a half."""

    is_product, is_round, is_ball = False, True, True

    def __init__(self, n_columns: int, n_hidden: int = 0) -> None:
        super().__init__(n_columns)
        self.n_hidden, self._power = n_hidden, 1 + n_hidden / 2
        self._beta = self._power + (n_columns + 1) / 2  # One column is a beta(b, b) variable on (-1, 1).

    def _log_integral(self, power: float) -> float:
        half = self.n_columns / 2
        return half * math.log(math.pi) + math.lgamma(power + 1) - math.lgamma(power + 1 + half)

    def log_volume(self) -> float:
        return self._log_integral(self._power)

    def log_height(self, offsets: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self._power * np.log(np.maximum(1 - (offsets**2).sum(axis=-1), 0))

    def sums(self, points: Floats, weight: Floats | None, width: Floats, tolerance: float) -> Sums:
        pairs = AllPairs(points, weight, "ball", 1 / width, self._power)
        return CompactSums(Tree(points, weight, 1 / width), 1 / width, self.n_hidden, pairs)

    def reach(self, log_ratio: Floats | float) -> float:
        return 1.0

    def variance_and_log_roughness(self) -> tuple[float, float]:
        return 1 / (2 * self._beta + 1), self._log_integral(2 * self._power) - 2 * self.log_volume()

    def below(self, offsets: Floats) -> Floats:
        along = (np.clip(offsets, -1, 1) + 1) / 2
        return along * along * (3 - 2 * along) if self._beta == 2 else special.betainc(self._beta, self._beta, along)

    def quantile(self, shares: Floats) -> Floats:
        """From a table, good to about 1e-6. Only numerical integrals need it, and they need it quickly."""
        return np.interp(shares, *_ball_table(self._beta))

    def marginal(self, n_columns: int) -> Shape:
        return Ball(n_columns, self.n_hidden + self.n_columns - n_columns)

    def given(self, n_known: int) -> Shape:
        return Ball(self.n_columns - n_known, self.n_hidden)

    def draw(self, count: int, random: np.random.Generator) -> Floats:
        # It is the shadow of a sphere with four more dimensions, and one for each hidden column.
        normal = random.standard_normal((count, self.n_columns))
        squares = (normal**2).sum(axis=1) + random.chisquare(4 + self.n_hidden, count)
        return normal / np.sqrt(squares)[:, None]


@cache
def _ball_table(beta: float) -> tuple[Floats, Floats]:
    along = np.linspace(0, 1, 4_097)
    return special.betainc(beta, beta, along), 2 * along - 1


SHAPES: dict[str, type[Shape]] = {"gaussian": Gaussian, "box": Box, "epanechnikov": Ball}
