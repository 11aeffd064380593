"""The mass that weighted normal curves in one dimension give to intervals, with all its digits in both tails."""

import numpy as np
from numba import types

from oddsmith.arrays import NOTHING, Floats
from oddsmith.kernels.bells import REACH, bell, mass_from_tails, offset
from oddsmith.kernels.elementary import precise_tail_ratio
from oddsmith.kernels.jit import kernel, reads, scalar, writes
from oddsmith.kernels.lanes import WIDTH, Lanes, any_less, greater, if_equal, load, peek, splat, store
from oddsmith.kernels.threads import map_slices

_PAIRS_A_TASK = 1 << 16


def normal_masses(
    weights: Floats, centres: Floats, widths: Floats, lower: Floats | None, upper: Floats | None
) -> Floats:
    """Of each interval. An end may be None, for no limit."""
    count = len(lower if upper is None else upper)  # type: ignore[arg-type]
    size = max(count, WIDTH)
    start, stop = (
        NOTHING if ends is None else np.ascontiguousarray(ends) if count == size else np.resize(ends, size)
        for ends in (lower, upper)
    )
    curves, out = (weights, np.ascontiguousarray(centres), 1 / widths), np.empty(size)
    share = max(_PAIRS_A_TASK // len(weights), WIDTH)
    map_slices(lambda rows: _add_up(*curves, start, stop, rows.start, rows.stop, out), size, share // WIDTH * WIDTH)
    return out[:count]


@scalar
def _tail(z: Lanes) -> Lanes:
    size = greater(z, 0.0 - z)
    if not any_less(size, REACH):
        return splat(0.0)
    return if_equal(z, 0.0, 0.5, bell(z) * precise_tail_ratio(size))


@kernel((*[reads(types.float64)] * 5, types.intp, types.intp, writes(types.float64)))
def _add_up(
    weights: Floats, centres: Floats, inverses: Floats, lower: Floats, upper: Floats, first: int, end: int, out: Floats
) -> None:
    for row in range(first, end, WIDTH):
        at, total = min(row, out.size - WIDTH), splat(0.0)  # The last lanes may repeat some intervals.
        low = load(lower, at) if lower.size else splat(-np.inf)
        high = load(upper, at) if upper.size else splat(np.inf)
        for k in range(weights.size):
            start, stop = (
                offset(low, peek(centres, k), peek(inverses, k)),
                offset(high, peek(centres, k), peek(inverses, k)),
            )
            total += mass_from_tails(start, stop, _tail(start), _tail(stop)) * peek(weights, k)
        store(out, at, greater(total, 0.0))
