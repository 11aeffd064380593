"""Questions about a mixture of normal curves for each row. The curves are folded back at any bounds.

For a whole-number target, the mixture is that of a value before rounding, and its bounds lie on halves.
"""

import math

import numpy as np
from numba import types

from oddsmith.arrays import Floats
from oddsmith.kernels.bells import CENTRE, INVERSE, NEAR, REACH, RUN, density_at, log_density_at, moments, tail_sums
from oddsmith.kernels.jit import helper, kernel, scalar, writes
from oddsmith.kernels.lanes import WIDTH, any_less, floor, greater, least_of, lesser, load, peek, splat, store, sum_of
from oddsmith.kernels.memory import borrowed
from oddsmith.kernels.tree import POINTS, VECTOR

# The last three are expectations: of y - value, of its square, and of value - y where that is positive.
LOG_DENSITY, AT_MOST, ABOVE, QUANTILE, MODE, OFFSET, SQUARE, EXCESS = range(8)
_WIDEST = 2.0  # times the distance between the bounds, at which a folded curve is level
MOST_IMAGES = 2 * (int(NEAR * _WIDEST) + 2) + 1
_MODE_STARTS = 48
_CONTENDER = 0.75  # of the highest density found at a start


@scalar
def _put(parts: Floats, end: int, weight: float, centre: float, inverse: float) -> int:
    store(parts, end, weight)
    store(parts, end + CENTRE, centre)
    store(parts, end + INVERSE, inverse)
    return end + RUN


@helper
def _add_images(parts: Floats, end: int, low: float, high: float) -> int:
    length, n_originals = high - low, end
    for at in range(0, n_originals, RUN):
        weight, centre, inverse = load(parts, at), load(parts, at + CENTRE), load(parts, at + INVERSE)
        if length < np.inf:
            inverse, turns = greater(inverse, 1 / (_WIDEST * length)), floor((centre - low) / (2 * length) + 0.5)
            centre -= turns * (2 * length)
        if low > -np.inf:
            centre = greater(centre, 2 * low - centre)
        elif high < np.inf:
            centre = lesser(centre, 2 * high - centre)
        _put(parts, at, weight, centre, inverse)
        for wall, side in ((low, -1.0), (high, 1.0)):
            image, mirror, reach = centre, wall, REACH
            for _ in range(MOST_IMAGES // 2):
                image = 2 * mirror - image
                if not any_less((image - wall) * inverse * side, reach):
                    break
                end, mirror, reach = _put(parts, end, weight, image, inverse), mirror + side * length, NEAR
    return end


@helper
def _centre_at(parts: Floats, end: int, share: float) -> float:
    """The centre of the curve at which the running weight passes `share`: a first guess, if centres are in order."""
    at = 0
    while at + RUN < end and sum_of(load(parts, at)) < share:
        share, at = share - sum_of(load(parts, at)), at + RUN
    last = at + WIDTH - 1
    while at < last and peek(parts, at) < share:
        share, at = share - peek(parts, at), at + 1
    return peek(parts, at + CENTRE)


@helper
def _extent(parts: Floats, end: int) -> tuple[float, float, float]:
    """Where the curves begin and end, and the least width."""
    least = most = finest = splat(np.inf)
    for at in range(0, end, RUN):
        centre, width = load(parts, at + CENTRE), 1.0 / load(parts, at + INVERSE)
        least, most = lesser(least, centre - width * REACH), lesser(most, 0.0 - centre - width * REACH)
        finest = lesser(finest, width)
    return least_of(least), -least_of(most), least_of(finest)


@helper
def _quantile(
    parts: Floats, end: int, share: float, guess: float, low: float, high: float, extent: tuple[float, float, float]
) -> float:
    """Halley's method on the log of the nearer tail, kept within a shrinking bracket."""
    if not 0 < share < 1:
        return low if share <= 0 else high
    side, edge, wanted = (1.0, low, share) if share <= 0.5 else (-1.0, high, 1 - share)
    start, stop, finest = max(low, extent[0]), min(high, extent[1]), extent[2]
    value, longest = min(max(guess, start), stop), np.inf
    for _ in range(2_200):
        mass, density, slope = tail_sums(parts, end, edge, value, side)
        if (mass < wanted) == (side > 0):
            start = value
        else:
            stop = value
        step = -math.log(mass / wanted) * mass / density
        step /= min(max(1 + step * (slope / density - density / mass) / 2, 0.5), 2.0)
        moved = value + side * step
        if start <= moved <= stop and abs(step) < 1e-4 * min(finest, mass / density):
            return moved
        if not (start < moved < stop and abs(step) < longest):
            moved, step = start / 2 + stop / 2, stop - start
        if not start < moved < stop or stop - start < 1e-15 * finest:
            break
        value, longest = moved, 0.75 * abs(step)
    return stop


@helper
def _height(parts: Floats, end: int, value: float, whole: bool) -> float:
    return tail_sums(parts, end, value - 0.5, value + 0.5, 1.0)[0] if whole else density_at(parts, end, value)


@helper
def _climb(
    parts: Floats, end: int, value: float, step: float, low: float, high: float, whole: bool
) -> tuple[float, float]:
    """The height and place of the peak above `value`, by steps that halve and then a parabola."""
    least = 1.0 if whole else step / 600
    height = _height(parts, end, value, whole)
    while True:
        before, after = max(value - step, low), min(value + step, high)
        left, right = _height(parts, end, before, whole), _height(parts, end, after, whole)
        if max(left, right) > height * (1 + 1e-12):
            value, height = (before, left) if left >= right else (after, right)
        elif step > least:
            step = math.ceil(step / 2) if whole else step / 4
        else:
            bend = 2 * height - left - right
            inside = not whole and low < before and after < high and bend > 0
            return height, value + min(max((right - left) / (2 * bend), -1.0), 1.0) * step if inside else value


@helper
def _mode(parts: Floats, end: int, n_originals: int, low: float, high: float, whole: bool, starts: Floats) -> float:
    """Climb from the highest of some centres, which are taken evenly along the sum of the curves' heights."""
    total, finest = 0.0, _extent(parts, n_originals)[2]
    for at in range(0, n_originals, RUN):
        total += sum_of(load(parts, at) * load(parts, at + INVERSE))
    by_cell = whole and finest < 1.5
    low, high = (low + 0.5, high - 0.5) if whole else (low, high)
    count, running, highest = 0, 0.5, 0.0
    for run in range(0, n_originals, RUN):
        for at in range(run, run + WIDTH):
            running += _MODE_STARTS * peek(parts, at) * peek(parts, at + INVERSE) / total
            if (running >= 1 or (n_originals <= 3 * _MODE_STARTS and peek(parts, at) > 0)) and count < 3 * _MODE_STARTS:
                value, width = min(max(peek(parts, at + CENTRE), low), high), 1 / peek(parts, at + INVERSE)
                starts[count], starts[count + 1] = (np.rint(value), np.ceil(width)) if by_cell else (value, width)
                starts[count + 2] = _height(parts, end, starts[count], by_cell)
                running, count, highest = running % 1, count + 3, max(highest, starts[count + 2])
    best, mode = -1.0, np.nan
    for at in range(0, count, 3):
        value, width, height = starts[at], starts[at + 1], starts[at + 2]
        outdone = height < _CONTENDER * highest
        for other in range(0, count, 3):
            higher = starts[other + 2] > height or (starts[other + 2] == height and other < at)
            outdone |= higher and abs(starts[other] - value) <= min(width, starts[other + 1])
        if not outdone:
            height, value = _climb(parts, end, value, width, low, high, by_cell)
            if whole and not by_cell:
                height, value = _climb(parts, end, np.rint(value), 1.0, low, high, whole)
            if height > best * (1 + 1e-9):
                best, mode = height, value
    return mode


@kernel(
    (
        types.intp,
        POINTS,
        POINTS,
        POINTS,
        VECTOR,
        VECTOR,
        VECTOR,
        types.float64,
        types.float64,
        types.boolean,
        POINTS,
        writes(types.float64),
        writes(types.float64, 2),
    )
)
def answer(
    question: int,
    weights: Floats,
    centres: Floats,
    inverse_widths: Floats,
    shift: Floats,
    scale: Floats,
    limits: Floats,
    low: float,
    high: float,
    whole: bool,
    values: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """Fill `out`, which has the shape of `values`. A row's curves are scaled, shifted, and held within `limits`.

    Their number is a multiple of eight. `centres` and `inverse_widths` may have one row, for all.
    """
    starts, parts = borrowed((scratch[: 3 * _MODE_STARTS], scratch[3 * _MODE_STARTS :]))
    count, (least, most) = weights.shape[1], limits
    for row in range(len(weights)):
        end, own = 0, row * count * (len(centres) > 1)
        for at in range(0, count, WIDTH):
            weight = load(weights, row * count + at)
            if any_less(0.0, weight):
                centre = greater(lesser(load(centres, own + at) * scale[row] + shift[row], most), least)
                inverse = greater(load(inverse_widths, own + at) * (1 / scale[row]), 1 / (most - least))
                end = _put(parts, end, weight, centre, inverse)
        n_originals = end
        if low > -np.inf or high < np.inf:
            end = _add_images(parts, end, low, high)
        extent = _extent(parts, n_originals) if question == QUANTILE else (0.0, 0.0, 0.0)
        for k in range(values.shape[1]):
            value = found = values[row, k]
            edge = min(max(np.floor(value) + 0.5 if whole else value, low), high)
            if value != value or not end:
                found = np.nan
            elif question == LOG_DENSITY:
                value = np.floor(value + 0.5) if whole else value
                mass = _height(parts, end, value, whole) if whole else 0.0
                found = math.log(mass) if mass > 1e-280 else log_density_at(parts, end, value)
                found = found if low <= value <= high else -np.inf
            elif question in (AT_MOST, ABOVE):
                start, stop, side = (low, high, 1.0) if question == AT_MOST else (high, low, -1.0)
                found = 1.0 if edge == stop else min(tail_sums(parts, end, start, edge, side)[0], 1.0)
            elif question == QUANTILE:
                found = _quantile(parts, end, value, _centre_at(parts, n_originals, value), low, high, extent)
                found = max(np.ceil(found - 0.5), low + 0.5) if whole else found
            elif question == MODE:
                found = _mode(parts, end, n_originals, low, high, whole, starts)
            else:
                first, second = moments(parts, end, low, edge if question == EXCESS else high, value, whole)
                found = first if question == OFFSET else second if question == SQUARE else max(-first, 0.0)
            out[row, k] = found


def scratch_size(count: int, n_bounds: int) -> int:
    return 3 * _MODE_STARTS + 3 * count * (1, 2, MOST_IMAGES)[n_bounds]
