"""Coordinate descent on a quadratic with a penalty on absolute values."""

from numba import types

from oddsmith.arrays import Floats
from oddsmith.kernels.jit import kernel, reads, writes

_VECTOR = writes(types.float64)


@kernel((reads(types.float64, 2), reads(types.float64), _VECTOR, _VECTOR, types.intp, types.float64))
def sweep(hessian: Floats, l1: Floats, point: Floats, gradient: Floats, most: int, tolerance: float) -> bool:
    """Update `point` and the quadratic's `gradient` there. True once a sweep gains under `tolerance` of the total."""
    total = 0.0
    for _ in range(most):
        gain = 0.0
        for j in range(point.size):
            pull = hessian[j, j] * point[j] - gradient[j]
            moved = (pull - min(max(pull, -l1[j]), l1[j])) / hessian[j, j] if abs(pull) > l1[j] else 0.0
            change = moved - point[j]
            if change != 0.0:
                point[j] = moved
                gain += hessian[j, j] * change * change
                for other in range(point.size):
                    gradient[other] += change * hessian[j, other]
        total += gain
        if gain <= tolerance * total:
            return True
    return False
