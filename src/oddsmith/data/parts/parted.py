"""A table that is read a part at a time, here or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Indices
from oddsmith.data.parts.shelf import Entry, Shelf
from oddsmith.data.table import is_scan
from oddsmith.errors import InputError


class Part(NamedTuple):
    """Some rows in memory, as the arguments of a fit."""

    X: Any
    y: Any = None
    weight: Any = None


class Parted(ABC):
    """What is given each part is also given its position."""

    n_columns: int

    @abstractmethod
    def with_labels(self, y: Any, sample_weight: Any) -> Parted:
        """Either may be None, a column's name, or a value for each row."""

    @abstractmethod
    def stream[Result](self, visit: Callable[[int, Part], Result]) -> Iterator[Result]: ...

    @abstractmethod
    def shelved[Result](self, visit: Callable[[int, Part], tuple[Entry, Result]]) -> tuple[Shelf, list[Result]]: ...

    @abstractmethod
    def sizes(self) -> list[int]:
        """Each part's rows, or a few more. It reads as little as it can."""

    @abstractmethod
    def joined(self, pieces: Sequence[Any], rows: Sequence[Indices]) -> Any:
        """One `X` of those rows of each part, as `rows_of` gave them."""

    @abstractmethod
    def answers(self, answer: Callable[[Any], Any]) -> Any:
        """One array of every part's answers."""

    def differ_in_type(self, pieces: Sequence[Any]) -> list[str]:
        """The columns that reading has given another type in some of those pieces."""
        return []

    def keep_as_text(self, names: Collection[str]) -> bool:
        """Stop taking these columns for numbers where they look so, as 1.10 may be a code. True if that is a change."""
        return False

    def placed(self, error: InputError, position: int, row: int) -> InputError:
        """The error of a part's row, with the place by which the user knows that row."""
        error.row = sum(self.sizes()[:position]) + row
        return error

    def placed_among(self, rows: Sequence[Indices | range], error: InputError, row: int) -> InputError:
        """As `placed`, where `row` counts through those `rows` of each part in turn."""
        ends = np.cumsum([*map(len, rows)])
        position = int(np.searchsorted(ends, row, "right"))
        return self.placed(error, position, int(rows[position][row - ends[position]]))


def cut_alike(values: Any, sizes: Callable[[], Sequence[int]], name: str) -> Sequence[Any] | None:
    """Values in memory, as a piece for each part. None for a column's name or a single value."""
    if values is None or not np.ndim(values):
        return None
    ends = np.cumsum([0, *sizes()]).tolist()
    if len(values) != ends[-1]:
        raise InputError(f"{name} has {len(values):,} values, but there are {ends[-1]:,} rows")
    values = getattr(values, "iloc", values)
    return [values[start:stop] for start, stop in pairwise(ends)]


def rows_of(data: Any, rows: Indices) -> Any:
    """Of a part's `X`, `y` or weights."""
    if data is None or isinstance(data, str | float | int):
        return data
    if is_scan(data):
        return data.frame if len(rows) == len(data) else data.frame[rows]
    return data.iloc[rows] if hasattr(data, "iloc") else np.asarray(data)[rows]


def parted(X: Any, y: Any = None, sample_weight: Any = None) -> Parted:
    if not isinstance(X, Parted):
        from oddsmith.data.parts.dask_table import DaskTable

        X = DaskTable(X)
    return X if y is None and sample_weight is None else X.with_labels(y, sample_weight)
