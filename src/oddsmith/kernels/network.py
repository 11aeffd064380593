"""Adam on minibatches of a ReLU network, in one call that holds no lock. `Layers` has the same steps as arrays.

NumPy would spend more time between these small products than in them, and networks in two threads would take turns.
Parameters and units are laid out as `Layers` has them. `units` counts the inputs and then each layer's outputs.
`starts` says where each layer's weights begin, and then the embeddings.
"""

import math
from typing import Any

import numpy as np
from numba import types

from oddsmith.arrays import Array, Codes, Floats, Indices
from oddsmith.kernels.jit import CODES, NUMBERS, TARGET, WEIGHT, helper, kernel, reads, writes
from oddsmith.kernels.likelihood import WORK_ROWS, binary_loss, softmax_loss
from oddsmith.kernels.memory import matrix_in

N_STATES = 7
POINT, GRADIENT, MEAN, SQUARE, PENALTY, POINT_SUM, GRADIENT_SUM = range(N_STATES)
N_SETTINGS = 6
STEP, BETA1, BETA2, EPSILON, SCALE, COUNT = range(N_SETTINGS)  # `SCALE` turns a batch's sum into a mean for a row.

_FIRST: Any = np.int64(0)  # A literal would have the helpers compiled twice.
_ZERO, _ONE = np.float32(0), np.float32(1)
_TINY = np.float32(1e-15)  # An idle unit's weights would decay into subnormal numbers, which are slow.


@helper
def _layer(seen: Array, depth: int, n_units: int, n_rows: int) -> Array:
    return matrix_in(seen[depth], _FIRST, n_units, n_rows)


@helper
def _read(numbers: Floats, codes: Codes, first: int, table: Array, size: int, inputs: Array) -> None:
    n_dense, n_rows = numbers.shape[1], inputs.shape[1]
    for j in range(n_dense):
        for i in range(n_rows):
            inputs[j, i] = numbers[first + i, j]
    for c in range(len(codes)):
        for i in range(n_rows):
            own = table[codes[c, first + i] * size :]
            for j in range(size):
                inputs[n_dense + c * size + j, i] = own[j]


@helper
def _forward(theta: Array, units: Indices, starts: Indices, n_rows: int, seen: Array) -> None:
    for depth in range(len(units) - 1):
        below, n_inputs = seen[depth], units[depth] * n_rows
        if depth:
            for at in range(n_inputs):
                below[at] = max(below[at], _ZERO)
        for i in range(n_rows):
            below[n_inputs + i] = _ONE
        weights = matrix_in(theta, starts[depth], units[depth] + 1, units[depth + 1])
        np.dot(
            weights.T, _layer(seen, depth, units[depth] + 1, n_rows), _layer(seen, depth + 1, units[depth + 1], n_rows)
        )


@helper
def _backward(state: Array, units: Indices, starts: Indices, n_rows: int, n_dense: int, seen: Array) -> None:
    """Each layer's slopes go into the second half of `seen`, where the top's are on entry.

    Of the inputs, only the embeddings get slopes.
    """
    half = len(units)
    for depth in range(half - 2, -1, -1):
        fan_in, fan_out, skipped = units[depth], units[depth + 1], 0 if depth else n_dense
        change = _layer(seen, half + depth + 1, fan_out, n_rows)
        np.dot(
            _layer(seen, depth, fan_in + 1, n_rows),
            change.T,
            matrix_in(state[GRADIENT], starts[depth], fan_in + 1, fan_out),
        )
        if fan_in > skipped:
            weights = matrix_in(state[POINT], starts[depth] + skipped * fan_out, fan_in - skipped, fan_out)
            np.dot(weights, change, _layer(seen, half + depth, fan_in - skipped, n_rows))
        slopes, gates = seen[half + depth], seen[depth]
        for at in range(fan_in * n_rows if depth else 0):
            slopes[at] = slopes[at] if gates[at] > _ZERO else _ZERO


@helper
def _move(state: Array, settings: Floats) -> None:
    """It leaves the gradient at zero, for the embeddings to be added to."""
    settings[COUNT] += 1
    unbiased = math.sqrt(1 - settings[BETA2] ** settings[COUNT])
    step = np.float32(settings[STEP] * unbiased / (1 - settings[BETA1] ** settings[COUNT]))
    beta1, beta2, epsilon = (
        np.float32(settings[BETA1]),
        np.float32(settings[BETA2]),
        np.float32(settings[EPSILON] * unbiased),
    )
    point, gradient, mean, square = state[POINT], state[GRADIENT], state[MEAN], state[SQUARE]
    penalty, point_sum, gradient_sum = state[PENALTY], state[POINT_SUM], state[GRADIENT_SUM]
    for at in range(point.size):
        slope = gradient[at] + penalty[at] * point[at]
        gradient[at] = slope if abs(slope) > _TINY else _ZERO
    for at in range(point.size):
        slope, kept = gradient[at], mean[at] if abs(mean[at]) > _TINY else _ZERO
        mean[at] = beta1 * kept + (_ONE - beta1) * slope
        square[at] = max(beta2 * square[at] + (_ONE - beta2) * slope * slope, _TINY * _TINY)
    for at in range(point.size):
        point[at] -= step * mean[at] / (np.sqrt(square[at]) + epsilon)
    for at in range(point.size):
        point_sum[at] += point[at]
        gradient_sum[at] += gradient[at]
        gradient[at] = _ZERO


_SINGLES, _INDICES = writes(types.float32, 2), reads(types.int64)


@kernel(
    (
        NUMBERS,
        CODES,
        TARGET,
        WEIGHT,
        types.intp,
        _INDICES,
        _INDICES,
        _SINGLES,
        writes(types.float64),
        _SINGLES,
        writes(types.float64),
    )
)
def train(
    numbers: Floats,
    codes: Codes,
    target: Codes,
    weight: Floats,
    batch_size: int,
    units: Indices,
    starts: Indices,
    state: Array,
    settings: Floats,
    seen: Array,
    scratch: Floats,
) -> float:
    """A step for each batch of the rows, and the sum of their losses.

    `seen` has two rows for each of `units`, each with room for a batch of the widest layer and one unit more.
    """
    n_dense, n_scores, top, loss = numbers.shape[1], units[-1], len(units) - 1, 0.0
    size = (units[0] - n_dense) // max(len(codes), 1)
    for first in range(0, len(numbers), batch_size):
        n_rows = min(batch_size, len(numbers) - first)
        _read(numbers, codes, first, state[POINT, starts[-1] :], size, _layer(seen, _FIRST, units[0], n_rows))
        _forward(state[POINT], units, starts, n_rows, seen)
        for at in range(n_scores * n_rows):
            scratch[at] = seen[top, at]
        scores = matrix_in(scratch, _FIRST, n_scores, n_rows)
        if n_scores == 1:
            loss += binary_loss(scores, target[first:], weight[first:])[0]
        else:
            work = matrix_in(scratch, n_scores * n_rows, _FIRST + WORK_ROWS, n_rows)
            loss += softmax_loss(scores, target[first:], weight[first:], work)[0]
        for at in range(n_scores * n_rows):
            slope = np.float32(scratch[at] * settings[SCALE])
            seen[-1, at] = slope if abs(slope) > _TINY else _ZERO
        _backward(state, units, starts, n_rows, n_dense, seen)
        embedded = seen[top + 1]
        for c in range(len(codes)):
            for i in range(n_rows):
                own = state[GRADIENT, starts[-1] + codes[c, first + i] * size :]
                for j in range(size):
                    own[j] += embedded[(c * size + j) * n_rows + i]
        _move(state, settings)
    return loss
