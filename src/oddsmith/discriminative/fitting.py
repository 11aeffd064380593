"""Fit a linear model to a source."""

import math
import warnings
from typing import NamedTuple

from sklearn.exceptions import ConvergenceWarning

from oddsmith.arrays import Floats
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.evidence import choose_prior
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.separation import SeparationWarning, maximise_likelihood, separating_columns
from oddsmith.discriminative.warm_start import warm_start
from oddsmith.errors import InputError, listed
from oddsmith.optimize.minimize import Stop, minimize

MAX_COEFFICIENTS = 10_000_000


class Fit(NamedTuple):
    theta: Floats
    variance: float
    objective: float
    stop: Stop
    n_steps: int


def fit_linear(source: Source, design: Design, variance: float | None, standardize: bool, worth: float) -> Fit:
    """Minimise the loss under a prior of this variance, or of the one that the data suggest if None."""
    unit_penalty = design.unit_penalty(standardize)
    loss = Loss(source, design, unit_penalty / (variance or 1.0))
    if loss.size > MAX_COEFFICIENTS:
        raise InputError(
            f"{design.n_classes:,} classes by {design.n_features:,} columns and levels "
            f"is past the limit of {MAX_COEFFICIENTS:,} coefficients"
        )
    if variance is None:
        variance, start, solve = choose_prior(loss, unit_penalty, worth)
    else:
        start, solve = warm_start(loss)
    unpenalised = variance == math.inf
    if unpenalised:
        result = maximise_likelihood(loss, start, _tolerance(loss), solve)
    else:
        result = minimize(loss, start, _tolerance(loss), solve, settled=loss.settled)
    if result.stop is Stop.NO_MINIMUM:
        columns = listed(separating_columns(loss, result.last_move))
        message = (
            f"no maximum-likelihood fit exists: the classes are separated by {columns}, so coefficients "
            'grow without limit and those returned are arbitrary. A finite C, or C="auto", always has a fit'
        )
        warnings.warn(message, SeparationWarning, stacklevel=3)
    elif result.stop is not Stop.CONVERGED:
        message = (
            f"the fit stopped short of the optimum after {result.n_steps:,} steps, because {result.stop}; its "
            f"objective, {result.value:.6g}, is about {result.gap:.1g} too high. A smaller C is easier to fit"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    theta = result.point.reshape(loss.shape)
    return Fit(design.pinned(theta) if unpenalised else theta, variance, result.value, result.stop, result.n_steps)


def _tolerance(loss: Loss) -> float:
    """The relative gap to leave. A small problem is finished almost to rounding, which costs it little."""
    work = loss.source.n_rows * loss.design.row_cost
    tightest = 1e-20 if loss.size <= 256 else 1e-13
    return min(max(1e-23 * work**2, tightest), 1e-10)
