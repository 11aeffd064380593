"""Probabilities that came from any model."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.devices import to_host
from oddsmith.errors import InputError
from oddsmith.kernels.chances import first_unsound
from oddsmith.kernels.strips import over_rows

_SUM_TOLERANCE = 2e-3  # Room for probabilities that were rounded for a file.


def as_floats(values: Any) -> Floats:
    """An array in which a masked value is NaN."""
    if type(values) is np.ndarray and values.dtype == np.float64 and values.flags.aligned:
        return values
    return (
        np.ma.filled(values.astype(np.float64), np.nan)
        if np.ma.isMA(values)
        else np.require(to_host(values), np.float64, ["A", "E"])
    )


def read_probabilities(probabilities: Any) -> Floats:
    """A checked (rows, classes) matrix. A 1-D array is the probability of the second of two classes."""
    chances = as_floats(probabilities)
    if chances.ndim == 1:
        chances = np.column_stack([1 - chances, chances])
    if chances.ndim != 2 or chances.shape[1] < 2:
        raise InputError(f"probabilities must be (rows, classes) or (rows,), but their shape is {chances.shape}")
    bad = over_rows(lambda rows: (first_unsound(chances[rows], _SUM_TOLERANCE), rows.start), *chances.shape)
    for row in (start + at for at, start in bad if at >= 0):
        if not (chances[row] >= 0).all():
            raise InputError(f"probabilities must be between 0 and 1, but are {chances[row].tolist()}", row=row)
        raise InputError(f"probabilities must sum to 1, but sum to {chances[row].sum():g}", row=row)
    return chances
