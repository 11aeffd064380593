"""An evenly spread, repeatable choice of rows."""

import numpy as np
from numba import types

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.kernels.jit import TARGET, WEIGHT, kernel, reads, writes

# Multiples of the golden ratio fall evenly in [0, 1) whatever period the rows have.
_GOLDEN_FRACTION = np.uint64(0x9E3779B97F4A7C15)


@kernel((TARGET, WEIGHT, types.intp, reads(types.float64), writes(types.int64)))
def choose_rows(target: Codes, weight: Floats, first_row: int, class_rates: Floats, out: Indices) -> int:
    """Choose each row with the chance of its class's rate times its weight. Returns how many fill `out`."""
    count = 0
    for i in range(target.size):
        uniform = np.int64((np.uint64(first_row + i) * _GOLDEN_FRACTION) >> np.uint64(11)) * 2.0**-53
        out[count] = i
        count += int(uniform < class_rates[target[i]] * (weight[i] if weight.size else 1.0))
    return count
