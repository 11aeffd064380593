"""`exp`, `log1p` and the normal tail as polynomials, because calls to the C library's do not vectorise."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from oddsmith.kernels.jit import scalar
from oddsmith.kernels.lanes import Lanes, if_less, low_bits_as_exponent

# ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.4286068203094173e-06
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52 + 1023  # Adding it leaves the nearest whole number, as an exponent field, in the low bits.
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_SMALLEST_ARGUMENT = -708.0
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
QUICK_EXP_ERROR = 1.1e-7
_QUICK_EXP_SERIES = tuple(
    Chebyshev.interpolate(np.exp, 5, [-0.347, 0.347]).convert(kind=Polynomial).coef[::-1].tolist()
)
_ATANH_SERIES = tuple(2 / power for power in range(21, 1, -2))
_TAIL_PIVOT = 4.0


def _tail_shape(u: Any) -> Any:
    """A smooth function on [-1, 1), from which the whole normal tail follows."""
    z = _TAIL_PIVOT * (1 + u) / (1 - u)
    return erfcx(z / math.sqrt(2)) * (z + _TAIL_PIVOT) / 2


_TAIL_SERIES, _PRECISE_TAIL_SERIES = (
    tuple(Chebyshev.interpolate(_tail_shape, degree, [-1, 0.82]).convert(kind=Polynomial).coef[::-1].tolist())
    for degree in (16, 20)
)


@intrinsic
def reinterpret(typing_context: Any, value: Any) -> Any:
    """A float's bits as an integer, or the reverse."""
    result = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(value), generate


@scalar
def _polynomial(x: Lanes, leading: float, others: tuple[float, ...]) -> Lanes:
    series = x * leading + others[0]
    for coefficient in others[1:]:
        series = series * x + coefficient
    return series


@scalar
def _exp(x: Lanes, leading: float, others: tuple[float, ...]) -> Lanes:
    shifted = x * _LOG2_E + _ROUNDER
    exponent = shifted - _ROUNDER
    rest = (x - exponent * _LN2_HIGH) - exponent * _LN2_LOW
    return if_less(x, _SMALLEST_ARGUMENT, 0.0, _polynomial(rest, leading, others) * low_bits_as_exponent(shifted))


@scalar
def exp_nonpositive(x: Lanes) -> Lanes:
    """exp(x) of a float or lanes, for x <= 0, within 2 ulps. Results too small for a normal float are 0."""
    return _exp(x, _EXP_SERIES[0], _EXP_SERIES[1:])


@scalar
def quick_exp(x: Lanes) -> Lanes:
    """exp(x) for x <= 700, within a relative `QUICK_EXP_ERROR`."""
    return _exp(x, _QUICK_EXP_SERIES[0], _QUICK_EXP_SERIES[1:])


@scalar
def exp_at_least(x: Lanes) -> Lanes:
    """A power of two from exp(x) to twice that, for x from -700 to 700."""
    return low_bits_as_exponent((x * _LOG2_E + 0.501) + _ROUNDER)


@scalar
def _tail_ratio(z: Lanes, leading: float, others: tuple[float, ...]) -> Lanes:
    inverse = 1.0 / (z + _TAIL_PIVOT)
    return _polynomial((z - _TAIL_PIVOT) * inverse, leading, others) * inverse


@scalar
def normal_tail_ratio(z: Lanes) -> Lanes:
    """The standard normal's mass above z, over exp(-z**2 / 2). For z from 0 to 40, within a relative 1e-12."""
    return _tail_ratio(z, _TAIL_SERIES[0], _TAIL_SERIES[1:])


@scalar
def precise_tail_ratio(z: Lanes) -> Lanes:
    """The same, within a relative 1e-14."""
    return _tail_ratio(z, _PRECISE_TAIL_SERIES[0], _PRECISE_TAIL_SERIES[1:])


@scalar
def log1p_nonnegative(x: float) -> float:
    """log(1 + x) for finite x >= 0, within 3 ulps."""
    exponent = (reinterpret(1.0 + x) - _ROOT_HALF_BITS) >> 52
    inverse_power = reinterpret((1023 - exponent) << 52)
    # (1 + x) / 2**exponent - 1, without rounding 1 + x.
    rest = x * inverse_power + (inverse_power - 1.0)
    ratio = rest / (2.0 + rest)
    square = ratio * ratio
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return exponent * _LN2_HIGH + (rest - ratio * (rest - square * series) + exponent * _LN2_LOW)
