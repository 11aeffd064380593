"""Checks on the settings that users give. `otherwise` names what else one may be, which the caller has ruled out."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from oddsmith.errors import InputError, listed


def _either(otherwise: str) -> str:
    return otherwise and f"{otherwise}, or "


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf, otherwise: str = "") -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or not least <= int(value) <= most:
        limits = f"{least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be {_either(otherwise)}a whole number, {limits}, but is {value!r}")
    return int(value)


def number_in(name: str, value: Any, interval: str, otherwise: str = "") -> float:
    """`interval` is written as in mathematics: "[0, 1)" holds 0 and not 1."""
    low, high = map(float, interval[1:-1].split(","))
    number = float(value) if isinstance(value, (float, int, Real)) and not isinstance(value, bool) else math.nan
    if not (low < number < high or (number, interval[0]) == (low, "[") or (number, interval[-1]) == (high, "]")):
        raise InputError(f"{name} must be {_either(otherwise)}a number in {interval}, but is {value!r}")
    return number


def check_level(level: Any) -> float:
    """Of an interval or a band."""
    return number_in("level", level, "(0, 1)")


def choice(name: str, value: Any, options: Iterable[str], otherwise: str = "") -> str:
    options = list(options)
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be {_either(otherwise)}one of {listed(options)}, but is {value!r}")
    return value


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, but is {value!r}")
    return bool(value)


def generator_of(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    try:
        return np.random.default_rng(random_state)
    except TypeError, ValueError:
        raise InputError(f"random_state must be a whole number or a generator, but is {random_state!r}") from None
