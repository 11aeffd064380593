"""Correct for training data in which the event is more common, or less, than in life."""

import math
from numbers import Real
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.target import rows_per_weight
from oddsmith.decision.probabilities import read_probabilities
from oddsmith.errors import InputError
from oddsmith.kernels.chances import reweigh
from oddsmith.kernels.strips import over_rows
from oddsmith.settings import whole_number

_BY_CHANCE = 3.0  # standard errors


def check_rate(rate: Any, name: str = "the base rate") -> float:
    if not isinstance(rate, (float, Real)) or not 0 < float(rate) < 1:
        raise InputError(f"{name} must be a share between 0 and 1, such as 0.002, but is {rate!r}")
    return float(rate)


def log_odds_shift(training_rate: float, base_rate: float) -> float:
    """What to add to the event's score. It holds when rows were sampled by their class alone."""
    before, after = check_rate(training_rate, "the training rate"), check_rate(base_rate)
    return math.log(after / (1 - after)) - math.log(before / (1 - before))


def correct_base_rate(probabilities: Any, training_rate: float, base_rate: float, event: int = 1) -> Floats:
    """Any model's probabilities, moved from the event's share in training to its true share.

    `event` is the event's column. The result has the shape of `probabilities`.
    """
    chances = read_probabilities(probabilities)
    factors, out = np.ones(n_classes := chances.shape[1]), np.empty(chances.shape)
    factors[whole_number("event", event, -n_classes, n_classes - 1)] = math.exp(
        log_odds_shift(training_rate, base_rate)
    )
    over_rows(lambda rows: reweigh(chances[rows], factors, out[rows]), *chances.shape)
    return out[:, 1] if np.ndim(probabilities) == 1 else out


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
