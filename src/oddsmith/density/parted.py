"""What a density takes from a table in parts."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block, unusable_number
from oddsmith.data.cells import Text, as_text
from oddsmith.data.parts.parted import parted
from oddsmith.data.parts.sample import error_bound, sample_rate
from oddsmith.data.parts.stored import Stored
from oddsmith.data.schema import Features
from oddsmith.data.source import Source
from oddsmith.data.table import Table
from oddsmith.density.columns import Columns, table_of
from oddsmith.density.distinct import distinct_rows
from oddsmith.density.exact import EXACT_WHOLE_NUMBERS
from oddsmith.density.rows import Rows
from oddsmith.errors import InputError, SampleWarning, warn

_SCREENED_ROWS = 100_000


def _tabled(exact: bool, data: Any) -> Table:
    """With `exact`, whole numbers that are too long for floats become labels."""
    table = table_of(data)[0]

    def cells(position: int, as_labels: bool) -> Any:
        found = table.cells(position, as_labels)
        if isinstance(found, np.ndarray) and found.dtype.kind in "iu" and np.abs(found).max() >= EXACT_WHOLE_NUMBERS:
            return Text((text := as_text(found)).codes, text.labels, declared=True)
        return found

    return table._replace(cells=cells, matrix=None) if exact else table


class PartedRows(NamedTuple):
    """`source` has every column as numbers."""

    columns: Columns
    source: Source
    counted: bool
    worth: float

    @classmethod
    def of(cls, X: Any, sample_weight: Any, exact: bool) -> Self:
        stored = Stored(parted(X, None, sample_weight), partial(_tabled, exact))
        if stored.schema.left_out:
            raise InputError("it has no values", column=stored.schema.left_out[0].name)
        columns = Columns(stored.schema, getattr(X, "ndim", 2) == 1, tuple(stored.singles))
        return cls(columns, stored.source(columns.as_numbers), stored.counted, stored.worth)

    def check_within(self, low: Floats, high: Floats) -> None:
        """Of the rows that have weight and no missing value."""
        columns = self.columns
        low, high = np.minimum(low, columns.as_stored(low)), np.maximum(high, columns.as_stored(high))

        def check(_: object, block: Block) -> bool:
            _, points, _, _, weight = block.on_host()
            try:
                if len(complete_rows(block)[0]):
                    rows = Rows.of(
                        Features(len(points), points, []), weight if weight.size else None, columns.schema.names
                    )
                    rows.check_within(low, high, columns.schema.names)
            except InputError as error:
                error.row = block.first_row + (error.row or 0)
                raise
            return True

        self.source.fold(check, max, 3.0 * columns.size)


def complete_rows(block: Block) -> tuple[Floats, Floats | None]:
    _, points, _, _, weight = block.on_host()
    kept = ~np.isnan(points).any(axis=1) & (weight > 0 if weight.size else True)
    return points if kept.all() else points[kept], weight[kept] if weight.size else None


class Extent(NamedTuple):
    """Of the rows that have weight and no missing value."""

    n_rows: int
    n_missing: int
    total: float
    low: Floats
    high: Floats

    @classmethod
    def of(cls, rows: PartedRows) -> Extent:
        schema = rows.columns.schema

        def merge(left: Extent, right: Extent) -> Extent:
            sums = left.n_rows + right.n_rows, left.n_missing + right.n_missing, left.total + right.total
            return Extent(*sums, np.minimum(left.low, right.low), np.maximum(left.high, right.high))

        def add(extent: Extent | None, block: Block) -> Extent:
            points, weight = complete_rows(block)
            n_rows = len(block.target) if weight is None else int(np.count_nonzero(block.weight))
            ends = points.min(axis=0, initial=np.inf), points.max(axis=0, initial=-np.inf)
            if len(points) and np.isinf(ends).any() and not schema.categorical:
                raise unusable_number(schema, block)
            own = Extent(len(points), n_rows - len(points), len(points) if weight is None else weight.sum(), *ends)
            return own if extent is None else merge(extent, own)

        if not (extent := rows.source.fold(add, merge, 3.0 * len(schema.columns))).n_rows:
            raise InputError("there are no rows to fit: each has a missing value (NaN) or no weight")
        return extent


class Summary(NamedTuple):
    """Rows in memory that stand for the table: all of them, the distinct ones with their counts, or a sample."""

    features: Features
    weight: Floats | None
    extent: Extent | None  # None if they are all the rows
    is_sample: bool

    @classmethod
    def of(cls, rows: PartedRows, takes_gaps: bool) -> Self:
        source, n_columns = rows.source, rows.columns.size
        rate = sample_rate(source.n_rows, n_columns)
        block = source.whole() if rate == 1 else source.take(np.concatenate([*_at_random(source.n_rows, rate)]))
        features, weight = Features(len(block.target), block.numbers, []), block.weight if block.weight.size else None
        if rate == 1:
            return cls(features, weight, None, False)
        extent, some = Extent.of(rows), block.numbers[:: 1 + features.n_rows // _SCREENED_ROWS]
        may_repeat = not takes_gaps and len(distinct_rows(some, None)[0]) < 0.9 * len(some)
        if may_repeat and (distinct := _distinct(source, features.n_rows // 2)):
            return cls(Features(len(distinct[0]), distinct[0], []), distinct[1], extent, False)
        return cls(features, weight, extent, True)

    def warn_of_sample(self, model_name: str, n_rows: int) -> None:
        shares = np.ones(self.features.n_rows) if self.weight is None else self.weight / self.weight.max()
        size = shares.sum() ** 2 / np.einsum("i,i", shares, shares)
        warn(
            f"{model_name} needs its rows in memory, so it uses a random sample of {self.features.n_rows:,} of the "
            f"{n_rows:,} rows; a column's cdf is within {error_bound(size):.2g} of the whole table's",
            SampleWarning,
        )


def _at_random(n_rows: int, rate: float) -> Iterator[Any]:
    """Each row with that chance, by the gaps between them."""
    random, last = np.random.default_rng(0), -1
    while last < n_rows:
        rows = last + np.cumsum(random.geometric(rate, 1 << 16))
        last = rows[-1]
        yield rows[rows < n_rows]


def _distinct(source: Source, most: int) -> tuple[Floats, ...]:
    """The distinct rows and their weights, or nothing if there are more than `most`."""

    def merge(left: tuple[Floats, ...], right: tuple[Floats, ...]) -> tuple[Floats, ...]:
        if not left or not right:
            return ()
        points, weight = (np.concatenate(pair) for pair in zip(left, right, strict=True))
        found = distinct_rows(points, weight) if len(points) else (points, weight)
        return found if len(found[0]) <= most else ()

    def add(total: tuple[Floats, ...] | None, block: Block) -> tuple[Floats, ...]:
        points, weight = complete_rows(block)
        own = points, np.ones(len(points)) if weight is None else weight
        return merge((points[:0], np.empty(0)) if total is None else total, own)

    return source.fold(add, merge, 100.0)
