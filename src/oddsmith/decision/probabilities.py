"""Probabilities that came from any model."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.devices import to_host
from oddsmith.errors import InputError

_SUM_TOLERANCE = 2e-3  # Room for probabilities that were rounded for a file.


def as_floats(values: Any) -> Floats:
    """An array in which a masked value is NaN."""
    return (
        np.ma.filled(values.astype(np.float64), np.nan)
        if np.ma.isMA(values)
        else np.asarray(to_host(values), np.float64)
    )


def read_probabilities(probabilities: Any) -> Floats:
    """A checked (rows, classes) matrix. A 1-D array is the probability of the second of two classes."""
    chances = as_floats(probabilities)
    if chances.ndim == 1:
        chances = np.column_stack([1 - chances, chances])
    if chances.ndim != 2 or chances.shape[1] < 2:
        raise InputError(f"probabilities must be (rows, classes) or (rows,), but their shape is {chances.shape}")
    if chances.size and not chances.min() >= 0:
        row = int((chances >= 0).all(axis=1).argmin())
        raise InputError(f"probabilities must be between 0 and 1, but are {chances[row].tolist()}", row=row)
    totals = chances @ np.ones(chances.shape[1])
    if (off := np.abs(totals - 1) > _SUM_TOLERANCE).any():
        row = int(off.argmax())
        raise InputError(f"probabilities must sum to 1, but sum to {totals[row]:g}", row=row)
    return chances
