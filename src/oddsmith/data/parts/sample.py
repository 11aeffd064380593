"""A random sample of a table in parts, for a model that needs its rows in memory."""

import math
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.data.cells import Text
from oddsmith.data.parts.parted import Part, Parted, rows_of
from oddsmith.data.table import is_scan
from oddsmith.data.target import MAX_CLASSES, PLAINLY_CLASSES, factorize_labels
from oddsmith.errors import InputError

MOST_CELLS = 10_000_000
_FEWEST_ROWS, _MOST_ROWS = 1_000, 2_000_000
_FOR_RARE_CLASSES = 0.4  # of the sample


class Sample(NamedTuple):
    """`stands_for` is how many of the table's rows each one is, relative to a common row; None if all are alike."""

    X: Any
    y: Any
    weight: Any
    stands_for: Floats | None
    n_rows: int  # of the whole table
    rows: list[Indices]  # in each part

    @property
    def size(self) -> int:
        return sum(map(len, self.rows))

    @property
    def is_whole(self) -> bool:
        return self.size == self.n_rows

    def in_words(self) -> str:
        rare = ", with more of any rare class, reweighted" * (self.stands_for is not None)
        return f"a random sample of {self.size:,} of the {self.n_rows:,} rows{rare}"

    def placed(self, error: InputError, table: Parted) -> InputError:
        if error.row is None or error.file is not None:
            return error
        return table.placed_among(self.rows, error, error.row)


def error_bound(size: float) -> float:
    """With 99% confidence, a sample's ECDF of one column is everywhere this near the table's (Massart's bound)."""
    return math.sqrt(math.log(2 / 0.01) / (2 * size))


def sample_rate(n_rows: int, n_columns: int, most_cells: int | None = None) -> float:
    most = np.clip((most_cells or MOST_CELLS) // max(n_columns, 1), _FEWEST_ROWS, _MOST_ROWS)
    return min(float(most) / max(n_rows, 1), 1.0)


def drawn(position: int, chances: Floats | float, n_rows: int) -> Indices:
    return np.flatnonzero(np.random.default_rng([20, position]).random(n_rows) < chances)


def _chances(part: Part, rate: float) -> Floats | float:
    """A class that would have few rows gets more, unless the target has too many values to be classes."""
    cells = part.y
    if isinstance(cells, str):
        cells = part.X.cells(cells, part.X.series(cells).dtype == str) if is_scan(part.X) else part.X[cells]
    codes = cells.codes + 1 if isinstance(cells, Text) else factorize_labels(np.ravel(cells))[0]
    counts = np.bincount(codes)
    n_classes = np.count_nonzero(counts)
    if n_classes > MAX_CLASSES or (n_classes > PLAINLY_CLASSES and np.count_nonzero(counts == 1) > n_classes / 10):
        return rate
    quota = _FOR_RARE_CLASSES * rate * len(codes) / n_classes
    return np.clip(quota / np.maximum(counts, 1), rate, 1)[codes]


def sample_of(table: Parted, by_class: bool, whole: bool = False) -> Sample:
    """All the rows, if they are few enough or if asked."""
    rate = 1.0 if whole else sample_rate(sum(table.sizes()), table.n_columns)

    def draw(position: int, part: Part) -> tuple[Any, ...]:
        n_rows = len(part.X)
        chances = _chances(part, rate) if by_class and rate < 1 and n_rows else rate
        rows = drawn(position, chances, n_rows)
        return *(rows_of(each, rows) for each in part), rate / np.broadcast_to(chances, n_rows)[rows], n_rows, rows

    X, y, weight, stands_for, sizes, rows = zip(*table.stream(draw), strict=True)
    if table.keep_as_text(table.differ_in_type(X)):
        return sample_of(table, by_class, whole)
    relative = np.concatenate(stands_for)
    labels = (_joined(each) for each in (y, weight))
    return Sample(table.joined(X, rows), *labels, None if (relative == 1).all() else relative, sum(sizes), list(rows))  # type: ignore[call-arg]


def _joined(pieces: tuple[Any, ...]) -> Any:
    if not np.ndim(pieces[0]):
        return pieces[0]
    values = np.concatenate([np.asarray(piece) for piece in pieces if len(piece)] or pieces)
    return type(pieces[0])(values, name=pieces[0].name) if hasattr(pieces[0], "iloc") and values.ndim == 1 else values
