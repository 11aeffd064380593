"""The amount of least expected cost, given a distribution of the outcome for each row."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr

from oddsmith.arrays import Floats
from oddsmith.errors import InputError, listed

if TYPE_CHECKING:
    pass

Loss = Callable[[Floats, Floats], Any]
Choice = tuple[Floats, Floats, Floats]  # each row's amount, its expected cost, and those of any listed actions

_BEST_ANSWERS = {"squared": "mean", "absolute": "median", "zero_one": "mode"}
_SHARES = ndtr(np.sinh(np.linspace(-2.5, 2.5, 65)))  # from 7e-10 to as near 1, and closest in the middle
_NODES_A_SHARE, _CELLS = 8, 1 << 21
_ZOOMS, _WIDENINGS = 9, 40


def best_answer_for(loss: Any) -> str:
    """The name of the distribution's method that gives it."""
    if not isinstance(loss, str) or loss not in _BEST_ANSWERS:
        raise InputError(f"loss must be one of {listed(_BEST_ANSWERS)}, but is {loss!r}")
    return _BEST_ANSWERS[loss]
