"""Held-out predictions by refitting, for models that cannot leave one row out exactly."""

import math
from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.rows import canonical_order
from oddsmith.generative.training import HeldOut, Measurements, Training

_FOLDS = 5


def by_folds(training: Training, refit: Callable[[Training], Measurements], rates: Floats) -> HeldOut:
    """Each fold is about a fifth of the rows at most, so a small sample of many rows needs only one.

    Rows are dealt to folds by class and value, a copy at a time, so neither their order nor counting them matters.
    """
    chosen, block, own = training.sample(rates)
    order = canonical_order(block.numbers, training.scale, block.codes, block.target)
    order = order[training.n_rows[block.target[order]] > 1]
    chosen, own, n_folds = chosen[order], own[order], math.ceil(_FOLDS * rates.max())
    logs = np.zeros((len(training.classes), len(chosen)))
    for fold in range(min(n_folds, len(chosen))):
        held = slice(fold, None, n_folds)
        try:
            model = refit(training.without(chosen[held], own[held]))
        except ValueError:  # The whole table fitted, so a class is just too small to spare a row.
            own[held] = 0
        else:
            logs[:, held] = model.log_densities(block._replace(numbers=block.numbers[order[held]]), relative=True)
    return HeldOut(block.codes[:, order], block.target[order], own, logs)
