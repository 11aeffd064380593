"""Sums over one row's mixture of normal curves in one dimension.

`parts[:end]` holds the curves, eight at a time: a run of lanes each for their weights, centres and inverse widths.
"""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.kernels.elementary import exp_nonpositive, normal_tail_ratio
from oddsmith.kernels.jit import helper, scalar
from oddsmith.kernels.lanes import (
    WIDTH,
    Lanes,
    any_less,
    floor,
    greater,
    if_less,
    least_of,
    lesser,
    load,
    splat,
    sum_of,
)

CENTRE, INVERSE, RUN = WIDTH, 2 * WIDTH, 3 * WIDTH
PEAK = 1 / math.sqrt(2 * math.pi)
REACH = 38.0  # Widths, past which a curve underflows.
NEAR = 8.5  # Widths, past which it is lost in rounding.
_SMOOTH_WIDTH = 2.0  # Rounding a wider curve to whole numbers moves its moments by less than 1e-4 beyond first order.


@scalar
def offset(value: Lanes, centre: Lanes, inverse: Lanes) -> Lanes:
    """In widths, and finite."""
    return greater(lesser((value - centre) * inverse, 40.0), -40.0)


@scalar
def bell(z: Lanes) -> Lanes:
    return exp_nonpositive(z * z * -0.5)


@scalar
def _tail(z: Lanes, height: Lanes) -> Lanes:
    return height * normal_tail_ratio(greater(z, 0.0 - z))


@scalar
def mass_from_tails(start: Lanes, stop: Lanes, first: Lanes, second: Lanes) -> Lanes:
    """Of a standard normal, given its smaller tail at both ends. It keeps its digits in either tail."""
    return if_less(0.0, start, first - second, if_less(stop, 0.0, second - first, 1.0 - first - second))


@scalar
def mass_between(start: Lanes, stop: Lanes, at_start: Lanes, at_stop: Lanes) -> Lanes:
    """Given its `bell` at both ends."""
    return mass_from_tails(start, stop, _tail(start, at_start), _tail(stop, at_stop))


@helper
def tail_sums(parts: Floats, end: int, edge: float, value: float, side: float) -> tuple[float, float, float]:
    """The mass from `edge` up to `value`, and there the density and its slope. A `side` of -1 turns the axis round."""
    mass = density = slope = splat(0.0)
    for at in range(0, end, RUN):
        weight, centre, inverse = load(parts, at), load(parts, at + CENTRE), load(parts, at + INVERSE)
        z, start = offset(value, centre, inverse * side), offset(edge, centre, inverse * side)
        height = bell(z)
        if any_less(-REACH, start):
            mass += weight * mass_between(start, z, bell(start), height)
        else:
            tail = _tail(z, height)
            mass += weight * if_less(z, 0.0, tail, 1.0 - tail)
        height *= weight * inverse
        density, slope = density + height, slope - height * z * inverse
    return max(sum_of(mass), 0.0), PEAK * sum_of(density), PEAK * sum_of(slope)


@helper
def density_at(parts: Floats, end: int, value: float) -> float:
    total = splat(0.0)
    for at in range(0, end, RUN):
        inverse = load(parts, at + INVERSE)
        total += load(parts, at) * inverse * bell((value - load(parts, at + CENTRE)) * inverse)
    return PEAK * sum_of(total)


@helper
def log_density_at(parts: Floats, end: int, value: float) -> float:
    """Where the density underflows, it is summed relative to the nearest curve."""
    density = density_at(parts, end, value)
    if density > 1e-280:
        return math.log(density)
    nearest, total = splat(np.inf), splat(0.0)
    for at in range(0, end, RUN):
        z = (value - load(parts, at + CENTRE)) * load(parts, at + INVERSE)
        nearest = if_less(0.0, load(parts, at), lesser(z * z, nearest), nearest)
    level = least_of(nearest)
    if level == np.inf:
        return -np.inf
    for at in range(0, end, RUN):
        inverse = load(parts, at + INVERSE)
        z = (value - load(parts, at + CENTRE)) * inverse
        total += load(parts, at) * inverse * exp_nonpositive(lesser(level - z * z, 0.0) * 0.5)
    return math.log(PEAK * sum_of(total)) - level / 2


@scalar
def _rounded_moments(centre: Lanes, inverse: Lanes, low: float, high: float, about: float) -> tuple[Lanes, Lanes]:
    first = second = splat(0.0)
    reach = NEAR / inverse
    value = floor(greater(centre - reach, low) + 0.5)
    start = offset(value - 0.5, centre, inverse)
    at_start = bell(start)
    for _ in range(int(2 * min(-least_of(0.0 - reach), NEAR * _SMOOTH_WIDTH)) + 2):
        stop = offset(value + 0.5, centre, inverse)
        at_stop = bell(stop)
        moment = if_less(value, high, mass_between(start, stop, at_start, at_stop), 0.0) * (value - about)
        first, second = first + moment, second + moment * (value - about)
        value, start, at_start = value + 1.0, stop, at_stop
    return first, second


@helper
def moments(parts: Floats, end: int, low: float, high: float, about: float, whole: bool) -> tuple[float, float]:
    """The integrals of (y - about) and of its square from `low` to `high`. If `whole`, y is rounded first."""
    firsts = seconds = splat(0.0)
    below, above = (low - about if low > -np.inf else 0.0), (high - about if high < np.inf else 0.0)
    for at in range(0, end, RUN):
        centre, inverse = load(parts, at + CENTRE), load(parts, at + INVERSE)
        start = offset(low, centre, inverse)
        stop = offset(high, centre, inverse)
        width = 1.0 / inverse
        apart = centre - about
        mass, at_start, at_stop = splat(1.0), splat(0.0), splat(0.0)
        if any_less(-REACH, start) or any_less(stop, REACH):
            at_start, at_stop = bell(start), bell(stop)
            mass = mass_between(start, stop, at_start, at_stop)
            at_start, at_stop = at_start * PEAK, at_stop * PEAK
        first = apart * mass + width * (at_start - at_stop)
        second = (apart * apart + width * width) * mass + width * (
            (apart + below) * at_start - (apart + above) * at_stop
        )
        if whole:  # By Euler and Maclaurin's formula, or for a narrow curve cell by cell.
            first += (at_start - at_stop) * inverse * (1 / 12)
            second += mass * (1 / 12) + (at_start * below - at_stop * above) * inverse * (1 / 6)
            if any_less(width, _SMOOTH_WIDTH):
                of_cells = _rounded_moments(centre, inverse, low, high, about)
                first = if_less(width, _SMOOTH_WIDTH, of_cells[0], first)
                second = if_less(width, _SMOOTH_WIDTH, of_cells[1], second)
        firsts, seconds = firsts + load(parts, at) * first, seconds + load(parts, at) * second
    return sum_of(firsts), sum_of(seconds)
