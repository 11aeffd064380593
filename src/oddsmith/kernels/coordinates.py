"""Coordinate descent on a quadratic with a penalty on absolute values."""

from numba import types

from oddsmith.arrays import Floats
from oddsmith.kernels.jit import kernel, reads, writes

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
