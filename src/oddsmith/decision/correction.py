"""Move any model's probabilities to another base rate."""

import math
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.decision.base_rate import log_odds_shift
from oddsmith.decision.probabilities import read_probabilities
from oddsmith.kernels.chances import reweigh
from oddsmith.kernels.strips import over_rows
from oddsmith.settings import whole_number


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
