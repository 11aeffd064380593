"""From the `bandwidth` parameter to a factor: a width for each column, or a lower-triangular matrix."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.distinct import distinct_rows
from oddsmith.density.rows import LARGEST_VALUE, Rows
from oddsmith.density.selectors import Selector, descend, squared_error
from oddsmith.density.shapes import Gaussian, Shape
from oddsmith.density.smoother import Smoother
from oddsmith.errors import InputError, listed
from oddsmith.kernels.threads import map_in_order

ADAPTIVE = "adaptive"
RULES = ("auto", "silverman", "scott", "sj", "cv", ADAPTIVE)
_ROWS_FOR_THREADS = 20_000
_ROWS_TO_VALIDATE = 5_000


def choose_factor(
    bandwidth: Any, rows: Rows, shape: Shape, bounds: tuple[Floats, Floats] | None, names: Sequence[str]
) -> Floats:
    if not isinstance(bandwidth, str):
        return factor_of(bandwidth, len(names))
    if bandwidth not in RULES:
        raise InputError(f"there is no bandwidth rule {bandwidth!r}; the rules are {listed(RULES)}")
    for position, name in enumerate(names):
        if not rows.has_spread(position):
            cause = "there is only 1 sample" if len(rows.points) == 1 else "it is constant"
            raise InputError(f"{cause}, so no rule can choose a bandwidth; give one as a number", column=name)
    if bandwidth in ("silverman", "scott", ADAPTIVE):
        deviations, n_columns = np.array([rows.deviation(position) for position in range(len(names))]), len(names)
        if bandwidth == ADAPTIVE:
            return deviations
        rate = (
            _normal_reference(rows.size, n_columns) if bandwidth == "silverman" else rows.size ** (-1 / (n_columns + 4))
        )
        return deviations * (rate * shape.widths_per_gaussian())
    return _from_values(bandwidth, rows, bounds) * shape.widths_per_gaussian()


def _normal_reference(size: float, n_columns: int) -> float:
    """The best bandwidth for normal data, in standard deviations."""
    return float((4 / ((n_columns + 2) * size)) ** (1 / (n_columns + 4)))


def _from_values(rule: str, rows: Rows, bounds: tuple[Floats, Floats] | None) -> Floats:
    n_columns = rows.points.shape[1]

    def choose(position: int) -> tuple[float, float]:
        low, high = (-math.inf, math.inf) if bounds is None else (bounds[0][position], bounds[1][position])
        selector = Selector(rows, position, low, high, textbook=rule == "sj")
        select = {"sj": selector.sheather_jones, "cv": selector.cross_validated, "auto": selector.automatic}
        return select["auto" if rule == "cv" and n_columns > 1 else rule](), selector.least_width

    widths, least = np.array(map_in_order(choose, n_columns, parallel=len(rows.points) > _ROWS_FOR_THREADS)).T
    widths = widths * (_normal_reference(rows.size, n_columns) / _normal_reference(rows.size, 1))
    return _validated(rows, widths, least, bounds) if rule == "cv" and n_columns > 1 else widths


def _validated(rows: Rows, widths: Floats, least: Floats, bounds: tuple[Floats, Floats] | None) -> Floats:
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


def factor_of(bandwidth: Any, n_columns: int) -> Floats:
    try:
        given = np.array(bandwidth, np.float64)
    except (TypeError, ValueError):
        given = np.empty(0)
    if given.shape not in ((), (n_columns,), (n_columns, n_columns)) or bandwidth is None:
        raise InputError(
            f"bandwidth must be a rule, a number, one for each of the {n_columns} columns, or a square matrix; "
            f"it is {bandwidth!r}"
        )
    widths = np.full(n_columns, given) if given.ndim < 2 else np.sqrt(np.maximum(given.diagonal(), 0))
    if not all(1 / LARGEST_VALUE < width < LARGEST_VALUE for width in widths.tolist()):
        raise InputError(f"a bandwidth must be finite and above zero, but it is {given.tolist()}")
    if given.ndim < 2:
        return widths
    correlation = given / widths / widths[:, None]
    if not np.allclose(correlation, correlation.T, rtol=0, atol=1e-9) or np.linalg.eigvalsh(correlation)[0] < 1e-14:
        raise InputError("a bandwidth matrix must be symmetric and positive definite")
    return widths[:, None] * np.linalg.cholesky(correlation) if np.tril(given, -1).any() else widths
