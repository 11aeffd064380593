"""A classifier's priors, from the training shares, given shares and a base rate."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.target import find_class
from oddsmith.decision.event import find_event
from oddsmith.errors import InputError, listed


def settle_priors(
    classes: Array, totals: Floats, given: Any, positive: Any, base_rate: float | None
) -> tuple[Floats, int | None]:
    """The priors, and the event's position."""
    priors, event = _read_priors(given, classes, totals), find_event(classes, totals, positive, base_rate)
    if base_rate is not None:
        priors[event] = 0
        if not priors.any():
            raise InputError("a base rate needs another class with a prior above zero")
        priors *= (1 - base_rate) / priors.sum()
        priors[event] = base_rate
    return priors, event


def _read_priors(given: Any, classes: Array, totals: Floats) -> Floats:
    if given is None:
        return totals / totals.sum()
    shares = given
    if isinstance(given, Mapping) or hasattr(given, "to_dict"):
        by_position = {find_class(classes, label): share for label, share in given.items()}
        shares = [by_position.get(position, np.nan) for position in range(len(classes))]
    try:
        priors = np.array(shares, np.float64)
    except TypeError, ValueError:
        priors = np.empty(0)
    if priors.shape != classes.shape or not (priors.min() >= 0 and abs(priors.sum() - 1) < 1e-3):
        raise InputError(
            f"priors must be a share for each of {listed(classes.tolist())}, adding up to 1, but are {given!r}"
        )
    return priors / priors.sum()
