"""Gather and scatter by category code, in place of products with a one-hot matrix."""

from typing import Any

import numpy as np
from numba import types

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.kernels.jit import CODES, TARGET, WEIGHT, helper, kernel, reads, with_gpu_form, writes

_FIRST_ROW: Any = np.int64(0)  # A literal would have the helpers compiled twice.


@helper
def gather(codes: Codes, start: int, offsets: Indices, theta: Floats, scores: Floats) -> None:
    """Add the coefficients of each row's codes to its scores."""
    for c in range(offsets.size):
        levels = codes[c, start:]
        for k in range(scores.shape[0]):
            effects = theta[k, offsets[c] :]
            for i in range(scores.shape[1]):
                scores[k, i] += effects[levels[i]]


@helper
def scatter(codes: Codes, start: int, offsets: Indices, values: Floats, out: Floats) -> None:
    """Add each row's values, shaped (scores, rows), to the slots of its codes."""
    for c in range(offsets.size):
        levels = codes[c, start:]
        for k in range(values.shape[0]):
            slots = out[k, offsets[c] :]
            for i in range(values.shape[1]):
                slots[levels[i]] += values[k, i]


@with_gpu_form
@kernel((CODES, reads(types.int64), reads(types.float64, 2), writes(types.float64, 2)))
def add_by_level(codes: Codes, offsets: Indices, values: Floats, out: Floats) -> None:
    scatter(codes, _FIRST_ROW, offsets, values, out)


@with_gpu_form
@kernel((CODES, reads(types.int64), reads(types.float64, 2), writes(types.float64, 2)))
def add_gathered(codes: Codes, offsets: Indices, table: Floats, scores: Floats) -> None:
    gather(codes, _FIRST_ROW, offsets, table, scores)


@with_gpu_form
@kernel((CODES, reads(types.int64), TARGET, WEIGHT, writes(types.float64, 2)))
def add_by_class(codes: Codes, offsets: Indices, target: Codes, weight: Floats, out: Floats) -> None:
    """Add each row's weight to the slots of its codes, in its class's row of `out`."""
    for c in range(offsets.size):
        for i in range(target.size):
            out[target[i], offsets[c] + codes[c, i]] += weight[i] if weight.size else 1.0
