"""From the `bandwidth` parameter to a factor: a width for each column, or a lower-triangular matrix."""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.rows import LARGEST_VALUE, Rows
from oddsmith.density.smoothing.shapes import Shape
from oddsmith.density.widths.joint import cross_validated, widened
from oddsmith.density.widths.selectors import Choice, select
from oddsmith.errors import InputError
from oddsmith.kernels.threads import map_in_order, serial_blas
from oddsmith.settings import choice

ADAPTIVE = "adaptive"
RULES = ("auto", "silverman", "scott", "sj", "cv", ADAPTIVE)
_FEWEST_ROWS = 1.001
_ROWS_FOR_THREADS = 20_000
_WIDEST = 1.15  # times the normal reference, which is about what likelihood prefers for normal data


def choose_factor(
    bandwidth: Any,
    rows: Rows,
    shape: Shape,
    bounds: tuple[Floats, Floats] | None,
    names: Sequence[str],
    spare: Floats | None,
) -> Floats:
    """`spare` has the width of any column in which the rows have no spread. Without it, that is an error."""
    if not isinstance(bandwidth, str):
        return factor_of(bandwidth, len(names))
    choice("bandwidth", bandwidth, RULES, "numbers")
    varied = [at for at in range(len(names)) if spare is None or (rows.has_spread(at) and rows.size >= _FEWEST_ROWS)]
    if spare is not None and len(varied) < len(names):
        factor = spare * shape.widths_per_gaussian()
        if varied:
            limits = None if bounds is None else (bounds[0][varied], bounds[1][varied])
            factor[varied] = choose_factor(
                bandwidth, rows.keep_columns(varied), shape, limits, [names[at] for at in varied], None
            )
        return factor
    for position, name in enumerate(names):
        if not rows.has_spread(position):
            cause = "there is only 1 sample" if len(rows.points) == 1 else "it is constant"
            raise InputError(f"{cause}, so no rule can choose a bandwidth; give one as a number", column=name)
    if rows.size < _FEWEST_ROWS:
        raise InputError("one row has nearly all the weight, so no rule can choose a bandwidth; give one as a number")
    if bandwidth in ("silverman", "scott", ADAPTIVE):
        deviations, n_columns = np.array([rows.deviation(position) for position in range(len(names))]), len(names)
        if bandwidth == ADAPTIVE:
            return deviations
        rate = (
            normal_reference(rows.size, n_columns) if bandwidth == "silverman" else rows.size ** (-1 / (n_columns + 4))
        )
        return deviations * (rate * shape.widths_per_gaussian())
    with serial_blas:
        return _from_values(bandwidth, rows, bounds) * shape.widths_per_gaussian()


def normal_reference(size: float, n_columns: int) -> float:
    """The best bandwidth for normal data, in standard deviations."""
    return float((4 / ((n_columns + 2) * size)) ** (1 / (n_columns + 4)))


def _from_values(rule: str, rows: Rows, bounds: tuple[Floats, Floats] | None) -> Floats:
    n_columns = rows.points.shape[1]

    def choose(position: int) -> Choice:
        low, high = (-math.inf, math.inf) if bounds is None else (bounds[0][position], bounds[1][position])
        return select("auto" if rule == "cv" and n_columns > 1 else rule, rows, position, low, high)

    widths, least, scales = np.array(map_in_order(choose, n_columns, len(rows.points) > _ROWS_FOR_THREADS)).T
    if n_columns == 1:
        return widths
    reference = normal_reference(rows.size, n_columns)
    widths = widths * (reference / normal_reference(rows.size, 1))
    if rule == "sj":
        return widths
    widths = widened(rows, widths, _WIDEST * reference * scales)
    return cross_validated(rows, widths, least, bounds) if rule == "cv" else widths


def factor_of(bandwidth: Any, n_columns: int) -> Floats:
    try:
        if np.asarray(bandwidth).dtype.kind == "m" or isinstance(bandwidth, timedelta):
            raise InputError("give a bandwidth as a plain number: days for dates, and seconds for durations")
        given = np.array(bandwidth, np.float64)
    except InputError:
        raise
    except TypeError, ValueError:
        given = np.empty(0)
    if given.shape not in ((), (n_columns,), (n_columns, n_columns)) or bandwidth is None:
        raise InputError(
            f"bandwidth must be a rule, a number, one for each of the {n_columns} columns, or a square matrix, "
            f"but is {bandwidth!r}"
        )
    widths = np.full(n_columns, given) if given.ndim < 2 else np.sqrt(np.maximum(given.diagonal(), 0))
    if not all(1 / LARGEST_VALUE < width < LARGEST_VALUE for width in widths.tolist()):
        raise InputError(f"a bandwidth must be finite and above zero, but is {given.tolist()}")
    if given.ndim < 2:
        return widths
    correlation = given / widths / widths[:, None]
    if not np.allclose(correlation, correlation.T, rtol=0, atol=1e-9) or np.linalg.eigvalsh(correlation)[0] < 1e-14:
        raise InputError("a bandwidth matrix must be symmetric and positive definite")
    return widths[:, None] * np.linalg.cholesky(correlation) if np.tril(given, -1).any() else widths
