"""Correct for training data in which the event is more common, or less, than in life."""

import math
from numbers import Real
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.decision.probabilities import read_probabilities
from oddsmith.errors import InputError


def check_rate(rate: Any, name: str = "the base rate") -> float:
    if not isinstance(rate, Real) or not 0 < float(rate) < 1:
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
    chances = read_probabilities(probabilities).copy()
    chances[:, event] *= math.exp(log_odds_shift(training_rate, base_rate))
    chances /= chances.sum(axis=1, keepdims=True)
    return chances[:, 1] if np.ndim(probabilities) == 1 else chances
