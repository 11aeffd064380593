"""The same choice of rows as the CPU makes."""

import cupy as xp
import numpy as np

from oddsmith.arrays import Codes, Floats, Indices
from oddsmith.kernels.sampling import GOLDEN_FRACTION


def choose_rows(target: Codes, weight: Floats, first_row: int, class_rates: Floats, out: Indices) -> int:
    positions = xp.arange(first_row, first_row + len(target), dtype=xp.uint64)
    uniform = ((positions * GOLDEN_FRACTION) >> np.uint64(11)) * 2.0**-53
    rates = xp.asarray(class_rates)[target]
    chosen = xp.flatnonzero(uniform < (rates * weight if weight.size else rates))
    out[: len(chosen)] = chosen
    return len(chosen)
