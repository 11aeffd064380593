"""An evenly spread, repeatable choice of rows."""

import numpy as np
from numba import types

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.kernels.jit import TARGET, WEIGHT, kernel, reads, scalar, with_gpu_form, writes

# Multiples of the golden ratio fall evenly in [0, 1) whatever period the rows have.
GOLDEN_FRACTION = np.uint64(0x9E3779B97F4A7C15)


@scalar
def _uniform(position: int) -> float:
    return np.int64((np.uint64(position) * GOLDEN_FRACTION) >> np.uint64(11)) * 2.0**-53


@with_gpu_form
@kernel((TARGET, WEIGHT, types.intp, reads(types.float64), writes(types.int64)))
def choose_rows(target: Codes, weight: Floats, first_row: int, class_rates: Floats, out: Indices) -> int:
    """Choose each row with the chance of its class's rate times its weight. Returns how many fill `out`."""
    count = 0
    for i in range(target.size):
        out[count] = i
        count += int(_uniform(first_row + i) < class_rates[target[i]] * (weight[i] if weight.size else 1.0))
    return count


@kernel((TARGET, WEIGHT, reads(types.float64), writes(types.float64, 2), writes(types.int64)))
def spread_rows(target: Codes, counts: Floats, class_strides: Floats, progress: Floats, out: Indices) -> int:
    """Take one row from each stride along a class's running count. Returns how many fill `out`.

    So the same rows are taken whether they are counted or repeated. `progress` starts as zeros, (3, classes).
    """
    taken = 0
    for i in range(target.size):
        k = target[i]
        progress[0, k] += counts[i] if counts.size else 1.0
        while progress[1, k] < progress[0, k] and taken < out.size:
            out[taken] = i
            taken += 1
            progress[2, k] += 1
            progress[1, k] = (progress[2, k] + 0.999 * _uniform(int(progress[2, k]))) * class_strides[k]
    return taken


def progress_after(counts: Floats, class_strides: Floats) -> Floats:
    """What `spread_rows` leaves in `progress`, once it has passed those counts of each class."""

    def marks(taken: Floats) -> Floats:
        uniform = ((taken.astype(np.uint64) * GOLDEN_FRACTION) >> np.uint64(11)) * 2.0**-53
        return (taken + 0.999 * uniform) * class_strides

    taken = np.floor(counts / class_strides)
    taken += marks(taken) < counts
    return np.array([counts, marks(taken), taken])
