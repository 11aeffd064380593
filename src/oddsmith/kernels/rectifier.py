"""Rectified linear units. NumPy takes several times as long over them as over a layer's product."""

import numpy as np
from numba import types

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.kernels.jit import kernel, reads, with_gpu_form, writes
from oddsmith.kernels.memory import matrix_in, vector_in
from oddsmith.kernels.panels import STEP, write_products

_REALS = types.float32, types.float64


@with_gpu_form
@kernel(*[(writes(real), reads(real)) for real in _REALS])
def keep_where_positive(values: Array, gates: Array) -> None:
    """Zero the others, but for any that is not finite, so that divergence still shows."""
    for i in range(values.size):
        value = values[i]
        values[i] = value if gates[i] > 0 else value - value


@with_gpu_form
@kernel(*[(writes(real),) for real in _REALS])
def rectify(values: Array) -> None:
    for i in range(values.size):
        value = values[i]
        values[i] = value if value > 0 else value - value


@kernel(
    (reads(types.float64, 2), reads(types.float64), reads(types.int64), writes(types.float64), writes(types.float64, 2))
)
def rectified_scores(inputs: Floats, weights: Floats, units: Indices, scratch: Floats, out: Floats) -> None:
    """A ReLU network's scores, a few rows at a time, so that no layer leaves the cache. `scratch` starts as zeros.

    `inputs` and `out` are (units, rows). `weights` has each layer's as (padded outputs, inputs and a bias).
    """
    room, last = scratch.size // (2 * STEP + 1), units.size - 2
    for start in range(0, inputs.shape[1], STEP):
        count, first = min(STEP, inputs.shape[1] - start), 0
        below, above = matrix_in(scratch, 0, room, STEP), matrix_in(scratch, room * STEP, room, STEP)
        for j in range(inputs.shape[0]):
            for i in range(count):
                below[j, i] = inputs[j, np.uint64(start + i)]
        for depth in range(last + 1):
            fan_in, fan_out = units[depth], (units[depth + 1] + 3) // 4 * 4
            for i in range(STEP):
                below[fan_in, i] = 1.0
            no_centre, least = vector_in(scratch, 2 * room * STEP, fan_in + 1), 0.0 if depth < last else -np.inf
            write_products(below, STEP, no_centre, matrix_in(weights, first, fan_out, fan_in + 1), least, above)
            below, above, first = above, below, first + fan_out * (fan_in + 1)
        for k in range(out.shape[0]):
            for i in range(count):
                out[k, np.uint64(start + i)] = below[k, i]
