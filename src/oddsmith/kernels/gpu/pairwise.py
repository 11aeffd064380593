"""Kernel sums over every pair of a point and a query, in the least precision that keeps each within its tolerance.

Exponents are to base 2. A Gaussian's is quickest as a product, `2 q.x - x.x - q.q`, but that loses digits as the
points lie further from their centre. So each query's error is bounded afterwards, and one that fails is summed again.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import cupy as xp
import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.devices import beside, fits_on_gpu, gpu_tile_cells, namespace
from oddsmith.errors import InputError
from oddsmith.kernels.gpu import fused
from oddsmith.kernels.gpu.fused import BALL, BOX, GAUSSIAN, PAIR_THREADS, PRODUCT, RUN
from oddsmith.kernels.gpu.parts import BLOCKS, launch, row_slices

MOST_COLUMNS = 768
_FORMS = {"gaussian": GAUSSIAN, "box": BOX, "ball": BALL}
_LN2, _SINGLE = math.log(2), 2.0**-24
_POWER_ERROR = 2.0**-22  # CUDA's exp2f is within two units in the last place.
_NEGLIGIBLE = 30  # The terms that are this many halvings below the sum, all together.
_FURTHEST = 1e15  # Squares stay finite in single precision.
_WORK_A_LAUNCH = 1 << 41  # pairs times columns; under a second, so that Ctrl-C gets in
_POINTS_A_SHARE = 512


class Precision(NamedTuple):
    """`real` is for exponents and `short` for their powers. `fixed` is the error that no query can go under."""

    real: Any
    short: Any
    fixed: float


_BY_PRODUCTS = (
    Precision(np.float32, np.float32, _POWER_ERROR + (RUN + PAIR_THREADS) * _SINGLE),
    Precision(np.float64, np.float32, _POWER_ERROR + (RUN - 1) * _SINGLE + 2e-9),
)
_EXACT = Precision(np.float64, np.float64, 0.0)


def _padded(n_columns: int) -> int:
    """1, 2, 3, 4, 6, 8, 12 and so on, so that few kernels are compiled."""
    power = 1 << (n_columns - 1).bit_length()
    return power * 3 // 4 if n_columns <= power * 3 // 4 else power


class PairSums:
    """`units` are the inverse widths of a Gaussian or a ball, or half a box's sides. The points stay in host memory,
    with a copy on the GPU if there is room; if not, they stream through it.
    """

    def __init__(self, points: Floats, weight: Floats | None, form: str, units: Floats, power: float = 0.0) -> None:
        if points.shape[1] > MOST_COLUMNS:
            raise InputError(f"{points.shape[1]:,} columns are past the limit of {MOST_COLUMNS} for a KDE on the GPU")
        self._points, self._form, self._width = points, _FORMS[form], _padded(points.shape[1])
        self._units = units / math.sqrt(_LN2) if self._form == GAUSSIAN else units
        self._scales = np.concatenate([self._units, np.zeros(self._width - len(units)), [power]])
        self._log_unit = 0.0 if weight is None else math.log2(weight.max())
        self._weight = weight
        self._centre = np.median(points[:: 1 + len(points) // 500], axis=0)
        self._kept: dict[Precision, list[tuple[int, Array]]] = {}

    def log_sums(self, queries: Floats, own: Indices | None, tolerance: float) -> Floats:
        """They lie where the queries do."""
        out = namespace(queries).empty(len(queries))
        for rows in row_slices(len(queries), self._width + 4):
            left_out = xp.empty(0, xp.int64) if own is None else xp.asarray(own[rows], xp.int64)
            logs = self._log_sums(xp.asarray(queries[rows], xp.float64), left_out, tolerance)
            out[rows] = beside((logs + self._log_unit) * _LN2, out)
        return out

    def _log_sums(self, queries: Floats, own: Indices, tolerance: float) -> Floats:
        logs, is_left = xp.empty(len(queries)), xp.ones(len(queries), bool)
        quick = [each for each in _BY_PRODUCTS if self._form == GAUSSIAN and 1.1 * each.fixed < tolerance]
        if quick:
            centred = self._centred(queries)
            squares = xp.square(centred) @ xp.ones(queries.shape[1])
        for precision in quick:
            rows = xp.flatnonzero(is_left & (self._bound(precision, squares, _NEGLIGIBLE) < tolerance))
            if len(rows):
                found, spread = self._sum(2 * centred[rows], own[rows] if own.size else own, precision)
                logs[rows] = found = found - squares[rows]
                depth = xp.maximum(_NEGLIGIBLE + math.log2(len(self._points)) - found, 0.0)
                error = self._bound(precision, squares[rows], depth) + spread * (_LN2 * _SINGLE)
                is_left[rows] = ~(error < 0.99 * tolerance)
        if len(rows := xp.flatnonzero(is_left)):
            logs[rows] = self._sum(queries[rows], own[rows] if own.size else own, _EXACT)[0]
        return logs

    def _centred(self, points: Floats) -> Floats:
        return xp.clip((points - xp.asarray(self._centre)) * xp.asarray(self._units), -_FURTHEST, _FURTHEST)

    def _bound(self, precision: Precision, squares: Floats, depth: Floats | float) -> Floats:
        """The relative error of a sum in which only exponents above `-depth` count. No partial sum passes `size`."""
        length = xp.sqrt(squares)
        reach = length + depth**0.5
        size = reach * (reach + 2 * length) + depth
        roundings = (self._width + 4) * float(np.finfo(precision.real).eps) / 2 + (self._width + 4) * 2.0**-52
        return precision.fixed + size * (_LN2 * roundings)

    def _tables(self, precision: Precision) -> Iterator[tuple[int, Array]]:
        """Runs of points, each with its first row. A last column has the point's own part of the exponent."""
        n_points, n_columns = self._points.shape
        for rows in row_slices(n_points, self._width + 1):
            points = xp.asarray(self._points[rows])
            table = xp.zeros((len(points), self._width + 1))
            table[:, :n_columns] = points = points if precision is _EXACT else self._centred(points)
            if self._weight is not None:
                table[:, -1] = xp.log2(xp.asarray(self._weight[rows])) - self._log_unit
            if precision is not _EXACT:
                table[:, -1] -= xp.square(points) @ xp.ones(n_columns)
            yield rows.start, table.astype(precision.real, copy=False)

    def _sum(self, queries: Floats, own: Indices, precision: Precision) -> tuple[Floats, Floats]:
        """The logs of the sums; and the mean size of the exponents that were rounded to a shorter float."""
        if precision not in self._kept and fits_on_gpu(8 * len(self._points) * (self._width + 1)):
            self._kept[precision] = list(self._tables(precision))
        (real, short, _), (n_queries, n_columns) = precision, queries.shape
        each = int(np.clip((16 if precision is _EXACT else 32) // self._width, 1, 2 if precision is _EXACT else 4))
        kernel = fused.pair_kernel(self._width, self._form if precision is _EXACT else PRODUCT, real, short, each)
        asked, scales = xp.zeros((n_queries, self._width), real), xp.asarray(self._scales)
        asked[:, :n_columns] = queries
        blocks = -(-n_queries // (each * PAIR_THREADS))
        n_shares = min(-(-2 * BLOCKS // blocks), len(self._points) // _POINTS_A_SHARE, gpu_tile_cells() // n_queries)
        state = xp.zeros((3, max(n_shares, 1), n_queries))
        state[fused.LEVEL] = fused.NO_LEVEL
        step = max(_WORK_A_LAUNCH // (n_queries * (self._width + 4)) // PAIR_THREADS, 1) * PAIR_THREADS
        for first, table in self._kept.get(precision) or self._tables(precision):
            for start in range(0, len(table), step):
                some = table[start : start + step]
                launch(kernel, (blocks, state.shape[1]), PAIR_THREADS, some, first + start, asked, own, scales, state)
                xp.cuda.get_current_stream().synchronize()
        levels, totals, spreads = state
        top = xp.maximum(levels.max(axis=0), fused.NO_LEVEL)
        rescale = xp.exp2(levels - top)
        total = (totals * rescale).sum(axis=0)
        return top + xp.log2(total), (spreads * rescale).sum(axis=0) / total if real is not short else 0.0 * top
