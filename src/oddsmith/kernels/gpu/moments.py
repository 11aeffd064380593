"""Weighted moments of each column, and the weight of each code."""

import cupy as xp
import numpy as np

from oddsmith.arrays import Array, Codes, Floats, Indices
from oddsmith.kernels.gpu import fused
from oddsmith.kernels.gpu.parts import BLOCKS, launch, totals_by
from oddsmith.kernels.moments import MISSING, SHIFT, SQUARES, add_sums_about_shift

_FIRST_ROWS, _ROWS_A_THREAD = 16, 64


def add_profile(
    numbers: Array,
    codes: Codes,
    target: Codes,
    weight: Floats,
    starts: Indices,
    moments: Floats,
    tallies: Floats,
    scratch: Floats,
) -> bool:
    for column, start, stop in zip([*codes, target], starts, [*starts[1:], len(tallies)], strict=True):
        counts = xp.asnumpy(totals_by(column, weight if weight.size else None, int(stop - start)))
        tallies[start:stop] += counts
    if numbers.size:
        scratch[SHIFT] = _first_values(numbers, weight)
        scratch[MISSING:] = _sums_about(numbers, weight, scratch[SHIFT])
        add_sums_about_shift(moments, scratch, float(counts.sum()))
    return bool(np.isfinite(moments[SQUARES]).all())


def _first_values(numbers: Array, weight: Floats) -> Floats:
    """Each column's first that has weight, or NaN."""
    head = xp.asnumpy(numbers[:_FIRST_ROWS]).astype(np.float64)
    if weight.size:
        head[xp.asnumpy(weight[:_FIRST_ROWS]) == 0] = np.nan
    values = head[np.isnan(head).argmin(axis=0), np.arange(head.shape[1])]
    for j in np.flatnonzero(np.isnan(values)).tolist():
        column = xp.where(weight > 0, numbers[:, j], np.nan) if weight.size else numbers[:, j]
        values[j] = float(column[xp.isnan(column).argmin()])
    return values


def _sums_about(numbers: Array, weight: Floats, shift: Floats) -> Floats:
    n_rows, n_columns = numbers.shape
    n_runs = max(min(n_rows // _ROWS_A_THREAD, BLOCKS * fused.THREADS // n_columns), 1)
    out, by_row = xp.empty((4, n_columns, n_runs)), abs(numbers.strides[1]) <= abs(numbers.strides[0])
    blocks, threads = -(-n_runs * n_columns // fused.THREADS), min(n_runs * n_columns, fused.THREADS)
    launch(fused.profile_kernel(), blocks, threads, numbers, weight, xp.asarray(np.nan_to_num(shift)), by_row, out)
    return xp.asnumpy(xp.concatenate([out[:3].sum(axis=2), out[3:].max(axis=2)]))
