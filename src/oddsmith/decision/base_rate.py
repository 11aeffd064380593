"""Correct for training data in which the event is more common, or less, than in life."""

import math
from numbers import Real
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.target import rows_per_weight
from oddsmith.errors import InputError

_BY_CHANCE = 3.0  # standard errors


def check_rate(rate: Any, name: str = "the base rate") -> float:
    if not isinstance(rate, (float, Real)) or not 0 < float(rate) < 1:
        raise InputError(f"{name} must be a share between 0 and 1, such as 0.002, but is {rate!r}")
    return float(rate)


def log_odds_shift(training_rate: float, base_rate: float) -> float:
    """What to add to the event's score. It holds when rows were sampled by their class alone."""
    before, after = check_rate(training_rate, "the training rate"), check_rate(base_rate)
    return math.log(after / (1 - after)) - math.log(before / (1 - before))


def weights_at_base_rate(is_event: Array, base_rate: float | None, weight: Floats | None = None) -> Floats:
    """How many rows each stands for, if they were sampled by class. The side that sampling favoured counts once.

    Rows whose share of events is within chance of the base rate were not sampled so, and all count once.
    """
    if base_rate is None or is_event.all() or not is_event.any():
        return np.ones(len(is_event))
    share = float(np.average(is_event, weights=weight))
    n_rows = len(is_event) if weight is None else rows_per_weight(weight) * weight.sum()
    # On this scale a share's standard error does not depend on it, however rare the event.
    if 2 * abs(math.asin(math.sqrt(share)) - math.asin(math.sqrt(base_rate))) * math.sqrt(n_rows) < _BY_CHANCE:
        return np.ones(len(is_event))
    ratio = math.exp(log_odds_shift(share, base_rate))
    return np.where(is_event, max(ratio, 1.0), max(1 / ratio, 1.0))
