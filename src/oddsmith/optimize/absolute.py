"""A penalty on absolute values, which has no gradient at zero."""

import numpy as np

from oddsmith.arrays import Floats


def shrunk(values: Floats, amounts: Floats) -> Floats:
    """Each value moved towards zero by its amount, and no further."""
    return values - np.minimum(np.maximum(values, -amounts), amounts)


def with_l1(point: Floats, value: float, gradient: Floats, l1: Floats | None) -> tuple[float, Floats]:
    """The penalised value, and its slope of steepest descent, which vanishes only at a minimum."""
    if l1 is None:
        return value, gradient
    push = l1 * np.sign(point)
    return value + float(push.dot(point)), shrunk(gradient + push, l1 - np.abs(push))
