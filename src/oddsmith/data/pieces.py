"""A long numeric column that lies in several arrays, as it does in a frame read from a file."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any

import numpy as np

from oddsmith.arrays import Array


class Pieces:
    """Enough of an array for a source to cut blocks from, without the copy that joining the pieces would be."""

    def __init__(self, pieces: list[Array]) -> None:
        self.pieces = pieces
        self._starts = list(accumulate(map(len, pieces), initial=0))
        self.dtype = pieces[0].dtype

    def __len__(self) -> int:
        return self._starts[-1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.concatenate(self.pieces, dtype=dtype)

    def __getitem__(self, rows: slice | Array) -> Array:
        """A run of rows, or rows by their numbers."""
        starts = self._starts
        if not isinstance(rows, slice) and (rows[1:] < rows[:-1]).any():
            rising, places = np.unique(rows, return_inverse=True)
            return self[rising][places]
        if isinstance(rows, slice):
            touched = range(bisect_right(starts, rows.start) - 1, bisect_left(starts, rows.stop))
            parts = [self.pieces[at][max(rows.start - starts[at], 0) : rows.stop - starts[at]] for at in touched]
        else:
            groups = np.split(rows, np.searchsorted(rows, starts[1:-1]))
            parts = [piece[group - start] for piece, group, start in zip(self.pieces, groups, starts, strict=False)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
