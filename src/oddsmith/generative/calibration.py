"""Which rows a classifier is calibrated on, and what each stands for."""

from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.generative.curves import fit_curves
from oddsmith.generative.levels import Levels
from oddsmith.generative.training import HeldOut, Training
from oddsmith.kernels.posterior import Curves

Holder = Callable[[Floats], HeldOut]  # From the share of each class's rows to hold out.

_ALL_ROWS, _SAMPLED_ROWS, _RARE_ROWS = 40_000, 12_000, 500
_MOST_SCORES, _LEAST_ROWS = 300_000, 1_000
_MOST_CELLS = 4_000_000


def _sampling_rates(training: Training) -> Floats:
    """The share of each class's rows to calibrate on."""
    n_rows, n_classes = training.n_rows, len(training.classes)
    total = float(n_rows.sum())
    wanted = total if total <= _ALL_ROWS else _SAMPLED_ROWS
    if n_classes == 2:  # The rare class's probability is decided by the few common rows that resemble it.
        affordable = max(total / 8, _MOST_CELLS / (1 + len(training.layout.schema.columns)))
        wanted = max(wanted, min(total * _RARE_ROWS / n_rows.min(), affordable, _MOST_CELLS))
    wanted = min(wanted, max(_MOST_SCORES / n_classes, _LEAST_ROWS)) if n_classes > 2 else wanted
    return np.minimum(np.maximum(wanted / total, min(wanted, _SAMPLED_ROWS) / (2 * n_classes * n_rows)), 1)


def calibrate(training: Training, levels: Levels, hold_out: Holder) -> Curves:
    rates, totals = _sampling_rates(training), training.totals
    codes, target, weight, logs = hold_out(rates)
    levels.add_held_out(logs, codes, target, weight * (training.sizes / totals)[target])
    taken = np.bincount(target, weight, len(totals))
    # Each class's rows stand for its whole share. A class of one row has nothing to be held out from.
    stands_for = (
        np.divide(totals, taken, out=np.zeros(len(totals)), where=taken > 0) * training.sizes.sum() / totals.sum()
    )
    return fit_curves(logs, target, weight * (stands_for * (training.n_rows > 1))[target], totals / totals.sum())
