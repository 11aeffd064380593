"""A block's numbers as compressed sparse rows, and the passes that a linear model makes over them.

Centring would fill the matrix, so it is applied to the coefficients and the sums instead.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numba import types
from scipy import sparse

from oddsmith.arrays import Array, Codes, Floats, Indices
from oddsmith.errors import InputError
from oddsmith.kernels.jit import WEIGHT, kernel, reads, scalar, writes
from oddsmith.kernels.lanes import WIDTH, load, splat, store
from oddsmith.kernels.linear import loss_of_scores
from oddsmith.kernels.memory import vector_in
from oddsmith.kernels.moments import MEAN, MISSING, N_MOMENTS, OBSERVED, SPAN, SQUARES, merge_moments
from oddsmith.kernels.tiles import Layout

_IN_CACHE = 1 << 16  # stored numbers
_FAR_FROM_ZERO = 1e4  # A mean of more deviations would lose digits unless subtracted first.
_ROWS = [(reads(types.int64), reads(types.uint32), reads(real)) for real in (types.float64, types.float32)]
_READ, _WRITTEN, _LANE = reads(types.float64, 2), writes(types.float64, 2), writes(types.float64)


class SparseRows:
    """Row i stores `values[starts[i]:starts[i + 1]]`, in no order but with no column twice. A slice is a view."""

    def __init__(self, starts: Indices, columns: Codes, values: Array, n_columns: int, has_gaps: bool) -> None:
        self._rows, self._has_gaps = (starts, columns, values), has_gaps
        self.shape, self.n_stored = (len(starts) - 1, n_columns), int(starts[-1] - starts[0])
        self._tidied: tuple[Layout, tuple[SparseRows, Floats, Floats] | None] | None = None

    @classmethod
    def of(cls, matrix: Any) -> Self:
        matrix = matrix.tocsr()
        starts = matrix.indptr.astype(np.int64)
        columns = np.ascontiguousarray(matrix.indices, np.int32).view(np.uint32)
        values = np.ascontiguousarray(matrix.data, np.float32 if matrix.dtype == np.float32 else np.float64)
        # Kernels trust these.
        in_order = starts[0] == 0 and (np.diff(starts) >= 0).all() and starts[-1] <= min(len(columns), len(values))
        if (
            not in_order
            or len(starts) != matrix.shape[0] + 1
            or (starts[-1] and columns[: starts[-1]].max() >= matrix.shape[1])
        ):
            raise InputError("the sparse matrix is damaged: its indices point outside it")
        if not matrix.has_canonical_format and _has_repeats(starts, columns, np.full(matrix.shape[1], -1)):
            (summed := matrix.astype(values.dtype)).sum_duplicates()
            return cls.of(summed)
        return cls(starts, columns, values, matrix.shape[1], bool(np.isnan(values.min(initial=0))))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> SparseRows:
        if not isinstance(rows, slice):
            return SparseRows.of(self.matrix[rows])
        first, stop, _ = rows.indices(len(self))
        return SparseRows(self._rows[0][first : stop + 1], *self._rows[1:], self.shape[1], self._has_gaps)

    @property
    def matrix(self) -> Any:
        starts, columns, values = self._rows
        stored = slice(starts[0], starts[-1])
        index = np.int32 if self.n_stored < 2**31 else np.int64
        return sparse.csr_array(
            (values[stored], columns[stored].view(np.int32), (starts - starts[0]).astype(index)), self.shape
        )

    def copy(self) -> SparseRows:
        return SparseRows.of(self.matrix.copy())

    def toarray(self) -> Floats:
        return self.matrix.toarray().astype(np.float64, copy=False)

    def row_of_largest(self) -> int:
        starts, _, values = self._rows
        return int(
            np.searchsorted(starts, starts[0] + np.nanargmax(np.abs(values[starts[0] : starts[-1]])), "right") - 1
        )

    def add_moments(self, weight: Floats, moments: Floats) -> bool:
        """Merge the rows' moments into `moments`. False if they are not finite."""
        weight = weight if weight.size else np.ones(len(self))
        total, sums = weight.sum(), np.zeros((self.shape[1], 4))
        _add_deviations(*self._rows, weight, np.zeros(self.shape[1]), sums)
        own = np.zeros((N_MOMENTS, self.shape[1]))
        own[MISSING], own[OBSERVED] = sums[:, 0], total - sums[:, 0]
        np.divide(sums[:, 2], own[OBSERVED], out=own[MEAN], where=own[OBSERVED] > 0)
        sums[:] = 0.0
        _add_deviations(*self._rows, weight, own[MEAN], sums)
        zeros = own[OBSERVED] - sums[:, 1]
        zeros[zeros <= 1e-12 * total] = 0.0  # The two sums of weights differ by rounding.
        with np.errstate(all="ignore"):
            correction = np.where(own[OBSERVED] > 0, (sums[:, 2] - zeros * own[MEAN]) / own[OBSERVED], 0.0)
            own[SQUARES] = np.maximum(sums[:, 3] + zeros * own[MEAN] ** 2 - correction**2 * own[OBSERVED], 0.0)
            own[MEAN] += correction
            own[SPAN] = np.sqrt(own[SQUARES] / weight[weight > 0].min(initial=np.inf))
        merge_moments(moments, own)
        return bool(np.isfinite(own).all())

    def _plain(self, layout: Layout) -> tuple[SparseRows, Floats, Floats]:
        """Rows whose features are just their numbers, less a centre and times a scale; and those two."""
        if self._tidied is None or self._tidied[0] is not layout:
            self._tidied = layout, self._tidy(layout)
        return self._tidied[1] or (self, *layout[:2])

    def _tidy(self, layout: Layout) -> tuple[SparseRows, Floats, Floats] | None:
        centre, scale, gaps, _ = layout
        far = np.flatnonzero(np.abs(centre) * scale > _FAR_FROM_ZERO)
        if not (self._has_gaps or gaps.size or far.size):
            return None
        matrix = self.matrix.astype(np.float64)
        absent = np.isnan(matrix.data)
        indicators = sparse.csr_array((absent * 1.0, matrix.indices, matrix.indptr), self.shape)[:, gaps]
        matrix.data[absent] = centre[matrix.indices[absent]]
        moved = np.zeros(len(centre))
        moved[far] = centre[far]
        matrix = matrix - sparse.csr_array(np.ones((len(self), 1))) @ sparse.csr_array(moved[None])
        rows = SparseRows.of(sparse.hstack([matrix, indicators]))
        return rows, np.append(centre - moved, 0.0 * gaps), np.append(scale, np.ones(len(gaps)))

    def _runs(self, n_scores: int) -> Iterator[slice]:
        step = max(_IN_CACHE * len(self) // max(self.n_stored, n_scores * len(self), 1), 1)
        return (slice(start, min(start + step, len(self))) for start in range(0, len(self), step))

    def _scores(self, rows: slice, slopes: Floats, intercepts: Floats) -> Floats:
        scores = np.empty((len(intercepts), rows.stop - rows.start))
        _write_products(self._rows[0][rows.start :], *self._rows[1:], slopes, intercepts, scores, np.empty(WIDTH))
        return scores

    def scores(self, layout: Layout, theta: Floats) -> Floats:
        rows, centre, scale = self._plain(layout)
        return rows._scores(slice(0, len(rows)), *_uncentred(theta, centre, scale))

    def _add_sums(self, rows: slice, weights: Floats, squared: bool, sums: Floats) -> None:
        _add_products(self._rows[0][rows.start :], *self._rows[1:], weights, squared, sums, np.empty(WIDTH))

    def add_loss(self, target: Codes, weight: Floats, layout: Layout, theta: Floats, sums: Floats) -> None:
        rows, centre, scale = self._plain(layout)
        (slopes, intercepts), totals = _uncentred(theta, centre, scale), np.zeros(len(theta))
        products = _by_column(len(centre), len(theta))
        for run in rows._runs(len(theta)):
            scores = rows._scores(run, slopes, intercepts)
            sums[-2:] += loss_of_scores(scores, target[run], weight[run])
            rows._add_sums(run, scores, False, products)
            totals += scores.sum(axis=1)
        _add_centred(products, totals, centre, scale, sums[:-2].reshape(theta.shape))

    def add_power_sums(self, layout: Layout, weights: Floats, first: Floats, second: Floats | None) -> None:
        rows, centre, scale = self._plain(layout)
        totals, sums = weights.sum(axis=1, keepdims=True), _by_column(len(centre), len(weights))
        rows._add_sums(slice(0, None), weights, False, sums)
        first += np.hstack([totals, (sums.T - totals * centre) * scale])
        if second is not None:
            rows._add_sums(slice(0, None), weights, True, squares := _by_column(*sums.shape))
            second += np.hstack([totals, (squares.T - (2 * sums.T - totals * centre) * centre) * scale**2])


def _by_column(n_columns: int, n_scores: int) -> Floats:
    """Zeros, with room after them for the lanes that start in the last row."""
    return np.zeros(n_columns * n_scores + WIDTH)[:-WIDTH].reshape(n_columns, n_scores)


def _uncentred(theta: Floats, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """The slopes, as (columns, scores), and the intercepts of the numbers as they are stored."""
    slopes = np.multiply(theta[:, 1:].T, scale[:, None], out=_by_column(len(scale), len(theta)))
    return slopes, theta[:, 0] - np.dot(centre, slopes)


@kernel((_READ, *[reads(types.float64)] * 3, _WRITTEN))
def _add_centred(products: Floats, totals: Floats, centre: Floats, scale: Floats, gradient: Floats) -> None:
    for k in range(totals.size):
        gradient[k, 0] += totals[k]
        for j in range(centre.size):
            gradient[k, 1 + j] += (products[j, k] - totals[k] * centre[j]) * scale[j]


@kernel((*_ROWS[0][:2], writes(types.int64)))
def _has_repeats(starts: Indices, columns: Codes, last_row: Indices) -> bool:
    for i in range(starts.size - 1):
        for column in columns[starts[i] : starts[i + 1]]:
            if last_row[column] == i:
                return True
            last_row[column] = i
    return False


@kernel(*[(*rows, WEIGHT, reads(types.float64), _WRITTEN) for rows in _ROWS])
def _add_deviations(
    starts: Indices, columns: Codes, values: Array, weight: Floats, centre: Floats, sums: Floats
) -> None:
    """Add for each column the weight that is missing, then that stored times its deviation's powers 0, 1 and 2."""
    for i in range(weight.size):
        w = weight[i]
        for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            j = columns[at]
            deviation = values[at] - centre[j]
            if values[at] == values[at]:
                sums[j, 1] += w
                sums[j, 2] += w * deviation
                sums[j, 3] += w * deviation * deviation
            else:
                sums[j, 0] += w


@scalar
def _product(columns: Codes, values: Array, first: Any, stop: Any, slopes: Floats) -> float:
    """Two plain sums, since the vector gathers that a compiler would choose are slower."""
    even = odd = 0.0
    one = np.uint64(1)
    at = first
    while at + one < stop:
        even += values[at] * slopes[columns[at]]
        odd += values[at + one] * slopes[columns[at + one]]
        at += one + one
    return even + odd + (values[at] * slopes[columns[at]] if at < stop else 0.0)


@kernel(*[(*rows, _READ, reads(types.float64), _WRITTEN, _LANE) for rows in _ROWS])
def _write_products(
    starts: Indices, columns: Codes, values: Array, slopes: Floats, intercepts: Floats, scores: Floats, lane: Floats
) -> None:
    n_scores, flat = scores.shape[0], vector_in(slopes, 0, slopes.size)
    for i in range(scores.shape[1]):
        first, stop = np.uint64(starts[i]), np.uint64(starts[i + 1])
        if n_scores == 1:
            scores[0, i] = intercepts[0] + _product(columns, values, first, stop, flat)
            continue
        for k in range(0, n_scores, WIDTH):
            total = splat(0.0)
            for at in range(first, stop):
                total += load(slopes, np.int64(columns[at]) * n_scores + k) * np.float64(values[at])
            store(lane, 0, total)
            for part in range(min(WIDTH, n_scores - k)):
                scores[k + part, i] = intercepts[k + part] + lane[part]


@kernel(*[(*rows, _READ, types.boolean, _WRITTEN, _LANE) for rows in _ROWS])
def _add_products(
    starts: Indices, columns: Codes, values: Array, weights: Floats, squared: bool, sums: Floats, lane: Floats
) -> None:
    n_scores, flat = weights.shape[0], vector_in(sums, 0, sums.size)
    for i in range(weights.shape[1]):
        first, stop = np.uint64(starts[i]), np.uint64(starts[i + 1])
        if n_scores == 1:
            w = weights[0, i]
            for at in range(first, stop):
                flat[columns[at]] += w * values[at] * (values[at] if squared else 1.0)
            continue
        for k in range(0, n_scores, WIDTH):
            for part in range(WIDTH):  # Zeros leave the next column's sums as they are.
                lane[part] = weights[k + part, i] if k + part < n_scores else 0.0
            times = load(lane, 0)
            for at in range(first, stop):
                place, value = np.int64(columns[at]) * n_scores + k, np.float64(values[at])
                store(sums, place, load(sums, place) + times * (value * value if squared else value))
