"""What a fit records of each column's values, for `drift` to check new rows against."""

from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.block import Block
from oddsmith.data.column import Kind, Seen
from oddsmith.data.levels import MISSING
from oddsmith.data.schema import Features, Schema
from oddsmith.data.source import MemorySource

SAMPLED_ROWS, MORE_ROWS, _ENOUGH_SIZES, _FEWEST_SIZES = 500, 20_000, 100, 10
_GOLDEN = (5**0.5 - 1) / 2
_SHARES = np.array([[0.1], [0.5], [0.9]])
_LEAST_REACH, _MOST_REACH = 2.0, 5.0
_DAYS_AHEAD, _ROUNDING = 366, 1e-6

Totals = tuple[Floats, Floats, Floats]  # least values, greatest values, and blank rows with the codes' after them


def with_values_seen(schema: Schema, features: Features, weight: Floats | None) -> Schema:
    """An array's columns have no names by which to report them, so fits of arrays are spared this pass."""
    if not schema.named:
        return schema
    used = None if weight is None or weight.all() else weight.nonzero()[0]
    n_rows = features.n_rows if used is None else len(used)
    return with_extremes_seen(schema, extremes_of(features, None if used is None else weight), n_rows, features, used)


def extremes_of(features: Features, weight: Floats | None) -> Totals:
    return MemorySource(features, None, weight).fold(_add, merged_extremes, 1 + 0.5 * len(features.columns))


def with_extremes_seen(schema: Schema, extremes: Totals, n_rows: int, features: Features, used: Array | None) -> Schema:
    """`features` may be an even sample of the rows."""
    (low, high, blank), sample = extremes, sample_of(features, SAMPLED_ROWS, used)[0]
    with np.errstate(all="ignore"):  # An infinite value is for the fit to refuse.
        fences, sizes = _fences(schema, low, high, _quantiles(sample)), _sizes(features, sample, used)
        zeros = np.nan_to_num((sample == 0).sum(axis=0) / (sample == sample).sum(axis=0))
    numbers = zip(*(part.T.tolist() for part in (np.array([low, high]), fences, sizes, zeros)), strict=True)
    is_ranged: Any = np.isfinite(fences).all(axis=0).tolist()
    columns = schema.numeric + schema.categorical
    seen = {column.name: Seen(float(n_rows), count) for column, count in zip(columns, blank.tolist(), strict=True)}
    for column, has_range, (extent, ends, usual, share) in zip(schema.numeric, is_ranged, numbers, strict=True):
        if has_range:
            has_sizes = column.kind is Kind.NUMBER and usual[0] > 0
            seen[column.name] = Seen(
                *seen[column.name][:2], tuple(extent), tuple(ends), tuple(usual) * has_sizes, share
            )
    return Schema([column._replace(seen=seen.get(column.name)) for column in schema.columns], named=True)


def _add(totals: Totals | None, block: Block) -> Totals:
    numbers, codes = block.numbers, block.codes
    if block.weight.size:
        numbers, codes = numbers[block.weight > 0], codes[:, block.weight > 0]
    low, blank = numbers.min(axis=0, initial=np.inf), np.zeros(numbers.shape[1])
    for at in np.flatnonzero(np.isnan(low)):
        low[at], blank[at] = np.fmin.reduce(numbers[:, at], initial=np.inf), np.count_nonzero(np.isnan(numbers[:, at]))
    high = np.fmax.reduce(numbers, axis=0, initial=-np.inf)
    own: Totals = low, high, np.append(blank, [np.count_nonzero(column == MISSING) for column in codes])
    return own if totals is None else merged_extremes(totals, own)


def merged_extremes(left: Totals, right: Totals) -> Totals:
    return np.minimum(left[0], right[0]), np.maximum(left[1], right[1]), left[2] + right[2]


def sample_of(features: Features, count: int, among: Array | None = None) -> tuple[Floats, list[Array]]:
    """The numbers and the codes of at most so many rows, evenly spread."""
    rows = spread_rows(features.n_rows, count, among)
    numbers = features.numbers
    matrix = np.array([column[rows] for column in numbers], float).T if isinstance(numbers, list) else numbers[rows]
    return np.asarray(matrix, np.float64).reshape(len(rows), -1), [codes[rows] for codes in features.codes]


def spread_rows(n_rows: int, count: int, among: Array | None) -> Array:
    """Even steps could fall in with a pattern in the rows, such as the days of the week."""
    n_rows = n_rows if among is None else len(among)
    rows = np.arange(min(count, n_rows))
    if n_rows > count:
        rows = ((rows + rows * _GOLDEN % 1) * (n_rows / count)).astype(np.intp)
    return rows if among is None else among[rows]


def _sizes(features: Features, sample: Floats, used: Array | None) -> Floats:
    """A column that is mostly zero or blank needs more rows, and one with only a few other values has no usual size."""
    sizes, counts = size_quantiles(sample), (np.abs(sample) > 0).sum(axis=0)
    if len(sample) == SAMPLED_ROWS and len(sparse := np.flatnonzero(counts < _ENOUGH_SIZES)):
        rows, columns = spread_rows(features.n_rows, MORE_ROWS, used), features.columns
        for at in sparse:
            values = np.abs(columns[at][rows].astype(np.float64))
            values = values[values > 0]
            sizes[:, at], counts[at] = size_quantiles(values[:, None])[:, 0] if len(values) else np.nan, len(values)
    return np.where(counts >= min(_FEWEST_SIZES, len(sample) / 2), sizes, np.nan)


def _quantiles(sample: Floats) -> Floats:
    """At `_SHARES` of each column's values, without its NaNs."""
    ordered = np.array(sample.T, order="C")
    ordered.sort()
    return ordered[np.arange(len(ordered)), (_SHARES * (ordered == ordered).sum(axis=1)).astype(np.intp)]


def size_quantiles(sample: Floats) -> Floats:
    return _quantiles(np.where(sample == 0, np.nan, np.abs(sample)))


def _fences(schema: Schema, low: Floats, high: Floats, quantiles: Floats) -> Floats:
    """A long tail will soon set new records, so its fence stands further out. And time goes on."""
    middle = np.where(np.isnan(quantiles[1]), (low + high) / 2, quantiles[1])
    reach = np.array([low, high]) - middle
    times = np.fmin(np.fmax(np.abs(reach / (quantiles[::2] - middle)), _LEAST_REACH), _MOST_REACH)
    is_date = np.array([column.kind is Kind.DATE for column in schema.numeric], bool)
    bulk = np.where(quantiles[2] > quantiles[0], quantiles[2] - quantiles[0], high - low)
    least = np.where(
        is_date,
        np.maximum(2 * (high - low), _DAYS_AHEAD),
        np.maximum(bulk / 2, _ROUNDING * np.abs(middle) * (low == high)),
    )
    margins = np.maximum(np.abs(reach) * (times - 1), least)
    return np.array([low - margins[0], high + margins[1]])
