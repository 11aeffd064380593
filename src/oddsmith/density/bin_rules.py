"""From the `bins` and `range` parameters to each column's edges."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.bins import Axis, Bins
from oddsmith.density.columns import Columns
from oddsmith.density.distinct import NORMAL_QUARTILES_APART, Distinct, distinct_rows
from oddsmith.density.rows import LARGEST_VALUE, Rows
from oddsmith.density.ties import Ties
from oddsmith.density.widths.selectors import squared_error
from oddsmith.errors import InputError, listed

RULES = ("sqrt", "sturges", "scott", "fd", "cv")
MOST_BINS, MOST_BINS_BY_RULE = 10_000_000, 100_000
_SPREAD = 8
_FEWEST_ULPS = 4  # across a bin
_CANDIDATES_APART, _MOST_CANDIDATE = 1.04, 8  # the second in multiples of Freedman and Diaconis's count

Request = str | int | Floats


def read_requests(bins: Any, columns: Columns) -> list[Request]:
    """A rule, a count or edges for each column."""
    listing = isinstance(bins, list | tuple | range) or (hasattr(bins, "__array__") and np.ndim(bins) > 0)
    each = list(bins) if listing and len(bins) == columns.size else [bins] * columns.size
    return [_request(item, columns, position) for position, item in enumerate(each)]


def _request(item: Any, columns: Columns, position: int) -> Request:
    column = columns.schema.names[position] if columns.size > 1 else None
    if isinstance(item, str):
        if item not in RULES:
            raise InputError(f"bins must be a count, edges, or one of {listed(RULES)}, but is {item!r}", column=column)
        return item
    if isinstance(item, Integral):
        if not 1 <= int(item) <= MOST_BINS:
            raise InputError(f"the number of bins must be from 1 to {MOST_BINS:,}, but is {item:,}", column=column)
        return int(item)
    try:
        edges, shape = columns.keep([position]).queries(item, "bins")
        edges = edges.reshape(shape).copy()
    except TypeError, ValueError:
        edges = np.empty(0)
    if edges.ndim != 1 or len(edges) < 2:
        raise InputError(f"bins must be a rule, a whole number or a list of edges, but is {item!r}", column=column)
    if not (np.abs(edges) < LARGEST_VALUE).all() or not (np.diff(edges) > 1 / LARGEST_VALUE).all():
        raise InputError("the edges of bins must be finite, and each above the last", column=column)
    return edges


def needs_rows(requests: Sequence[Request], low: Floats, high: Floats) -> bool:
    return any(
        isinstance(request, str) or (isinstance(request, int) and math.isinf(most - least))
        for request, least, most in zip(requests, low, high, strict=True)
    )


def make_bins(requests: Sequence[Request], low: Floats, high: Floats, rows: Rows | None, columns: Columns) -> Bins:
    """An infinite end of the range is taken from the rows."""
    axes, names = [], columns.schema.names
    for position, (request, least, most) in enumerate(zip(requests, low.tolist(), high.tolist(), strict=True)):
        if isinstance(request, np.ndarray):
            axes.append(Axis(request, False))
            continue
        if rows is not None:
            least, most = _range(rows, position, least, most, names[position])
        finest = (most - least) / max(_FEWEST_ULPS * math.ulp(max(-least, most)), 1 / LARGEST_VALUE)
        if isinstance(request, str):
            assert rows is not None
            request = max(1, int(min(_count_by_rule(request, rows, position, most - least), finest)))
        elif request > max(finest, 1) or math.isinf(finest):
            problem = f"{request:,} bins from {least!r} to {most!r} are too narrow or too wide for floats to tell apart"
            raise InputError(problem, column=names[position])
        axes.append(Axis.evenly(least, most, request))
    validated = [position for position, request in enumerate(requests) if isinstance(request, str) and request == "cv"]
    return Bins(
        _cross_validated(axes, validated, rows).axes if validated and rows is not None else axes, columns.singles
    )


def _range(rows: Rows, position: int, low: float, high: float, name: str) -> tuple[float, float]:
    least, most = float(rows.low[position]), float(rows.high[position])
    if low > most or high < least:
        raise InputError(f"no row is within the range: the values run from {least:g} to {most:g}", column=name)
    margin = max(0.5, 1e-9 * abs(most))
    if not rows.has_spread(position):
        least, most = least - margin, most + margin
    if math.isinf(low):
        low = least if least < high else high - margin
    return low, high if math.isfinite(high) else most if most > low else low + margin


def _count_by_rule(rule: str, rows: Rows, position: int, span: float) -> float:
    """For "cv", the most to try."""
    size, n_columns = rows.size, rows.points.shape[1]
    if not rows.has_spread(position):
        return 1
    if rule == "sqrt":  # As many bins along a column as rows in a cell.
        count = size ** (1 / (n_columns + 1))
    elif rule == "sturges":
        count = math.log2(size) + 1
    else:
        if rule == "scott":
            constant = 2 * (3 * math.pi ** (n_columns / 2)) ** (1 / (n_columns + 2))
            scale = constant * rows.deviation(position) * math.sqrt(1 - 1 / size)
        else:
            column = Distinct.of(rows.points[:, position], rows.weight)
            scale = 2 * NORMAL_QUARTILES_APART * column.quartile_scale(size)
        count = (1 - 1e-5) * span / max(scale * size ** (-1 / (n_columns + 2)), span / MOST_BINS)
        if rule == "cv":
            count = min(_MOST_CANDIDATE * count, span / max(Ties.of(column, rows).resolution, span / MOST_BINS) + 1)
    return math.ceil(min(count - 1e-9, max(size, 100), MOST_BINS_BY_RULE))


def _cross_validated(finest: list[Axis], positions: list[int], rows: Rows) -> Bins:
    """Thin the columns' bins by the common factor of least squared error. A row is left out with its copies."""
    points, weight, own = rows.points, rows.weight, 1 / rows.size
    if len(finest) > 1:
        points, weight = distinct_rows(points, weight)
        own = float(((weight / weight.sum()) ** 2).sum())
    else:
        column, size, resolution = Ties.of(Distinct.of(points[:, 0], weight), rows)
        # Spread over their rounding step, values give no credit to bins that hold one more of them than the next.
        offsets = resolution * np.linspace(-0.5, 0.5, 2 * _SPREAD + 1)[1::2] if resolution else np.zeros(1)
        points = np.clip(column.values[:, None] + offsets, rows.low, rows.high).reshape(-1, 1)
        weight, own = np.repeat(column.weight, len(offsets)), 1 / size

    def thinned(counts: tuple[int, ...]) -> Bins:
        axes = list(finest)
        for position, count in zip(positions, counts, strict=True):
            axes[position] = Axis.evenly(axes[position].edges[0], axes[position].edges[-1], count)
        return Bins(axes)

    def error(counts: tuple[int, ...]) -> float:
        bins = thinned(counts)
        tally = bins.count(points, weight).tally
        if not tally.total or own > 1 - 1e-9:
            return 0.0
        shares = tally.weight / tally.total
        heights = np.exp(sum(math.log(np.ptp(axis.edges)) for axis in finest) - bins.log_volumes(tally.cells))
        squared = float((shares * shares).dot(heights))
        return squared_error(squared, squared, float(shares.dot(heights)), own)

    most = np.array([finest[position].size for position in positions])
    factors = _CANDIDATES_APART ** np.arange(math.ceil(math.log(most.max(), _CANDIDATES_APART)) + 1)
    return thinned(min(sorted({tuple(np.ceil(most / factor).astype(int).tolist()) for factor in factors}), key=error))
