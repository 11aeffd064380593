"""Coordinate descent and active-set steps on a quadratic with a penalty on absolute values."""

import math

import numpy as np
from numba import types

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.jit import helper, kernel, reads, writes

_READ, _WRITTEN = reads(types.float64), writes(types.float64)


@kernel((reads(types.float64, 2), _READ, _READ, _WRITTEN, _WRITTEN, types.intp, types.float64))
def sweep(
    hessian: Floats, ridge: Floats, l1: Floats, point: Floats, gradient: Floats, most: int, tolerance: float
) -> bool:
    """Update `point` and the quadratic's `gradient` there. True once a sweep gains under `tolerance` of the total."""
    total = 0.0
    for _ in range(most):
        gain = 0.0
        for j in range(point.size):
            curvature = hessian[j, j] + ridge[j]
            pull = curvature * point[j] - gradient[j]
            moved = (pull - min(max(pull, -l1[j]), l1[j])) / curvature if abs(pull) > l1[j] else 0.0
            change = moved - point[j]
            if change != 0.0:
                point[j] = moved
                gain += curvature * change * change
                for other in range(point.size):
                    gradient[other] += change * hessian[j, other]
                gradient[j] += change * ridge[j]
        total += gain
        if gain <= tolerance * total:
            return True
    return False


@kernel((_READ,) * 5)
def gain_of_move(l1: Floats, point: Floats, gradient: Floats, moved: Floats, moved_gradient: Floats) -> float:
    """How much lower the penalised quadratic is at `moved`. Terms that cancel are joined before they are summed."""
    rise = 0.0
    for j in range(point.size):
        move, slope = moved[j] - point[j], (gradient[j] + moved_gradient[j]) / 2
        if moved[j] * point[j] > 0:
            rise += move * (slope + (l1[j] if point[j] > 0 else -l1[j]))
        else:
            rise += move * slope + l1[j] * (abs(moved[j]) - abs(point[j]))
    return -rise


@helper
def _solve(root: Floats, size: int, vector: Floats) -> None:
    for i in range(size):
        vector[i] /= root[i, i]
        solved = vector[i]
        for j in range(np.uint64(i + 1), np.uint64(size)):
            vector[j] -= solved * root[i, j]
    for i in range(size - 1, -1, -1):
        known = 0.0
        for j in range(np.uint64(i + 1), np.uint64(size)):
            known += root[i, j] * vector[j]
        vector[i] = (vector[i] - known) / root[i, i]


@helper
def _drop(root: Floats, size: int, column: int) -> None:
    """Remove a column from the factor, and rotate its rows until it is triangular again."""
    for i in range(size):
        for j in range(np.uint64(max(column, i - 1)), np.uint64(size - 1)):
            root[i, j] = root[i, j + np.uint64(1)]
    for i in range(column, size - 1):
        length = math.hypot(root[i, i], root[i + 1, i])
        cosine, sine = root[i, i] / length, root[i + 1, i] / length
        for j in range(np.uint64(i), np.uint64(size - 1)):
            upper, lower = root[i, j], root[i + 1, j]
            root[i, j], root[i + 1, j] = cosine * upper + sine * lower, cosine * lower - sine * upper


@kernel((writes(types.float64, 2), writes(types.int64), _WRITTEN, _READ, _WRITTEN, _WRITTEN))
def slide(root: Floats, free: Indices, slopes: Floats, l1: Floats, point: Floats, move: Floats) -> None:
    """Go towards the minimum over the `free` coordinates, leaving at zero each one that gets there on the way.

    `root` is the upper Cholesky factor of their Hessian, and `slopes` their penalised gradient. Both are used up.
    """
    for size in range(free.size, 0, -1):
        for at in range(size):
            move[at] = -slopes[at]
        _solve(root, size, move)
        reach, first = 1.0, -1
        for at in range(size):
            j = free[at]
            if l1[j] > 0 and point[j] * (point[j] + reach * move[at]) < 0:
                reach, first = -point[j] / move[at], at
        for at in range(size):
            point[free[at]] += reach * move[at]
            slopes[at] *= 1 - reach
        if first < 0:
            return
        point[free[first]] = 0.0
        for at in range(first, size - 1):
            free[at], slopes[at] = free[at + 1], slopes[at + 1]
        _drop(root, size, first)
