"""Class covariances from moments, drawn towards simpler ones by a few rows' worth."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.normal.em import Form, accelerated, at_least
from oddsmith.density.normal.gaussians import Gaussians, diagonals
from oddsmith.density.normal.moments import Moments
from oddsmith.generative.training import Training
from oddsmith.optimize.fixed_point import Limits

FLOOR = 1e-18  # of the pooled variance
_FLOOR_WITH_GAPS = 1e-10
_LIMITS = Limits(1e-12, 500)
_NO_ROWS, _NO_SPREAD = 1e-9, 1e-28
_NARROWER = 4.0  # A class this many times narrower than the pool, in variance, starts to borrow less from it.


class Shrunk(NamedTuple):
    """covariance = own_rate * the class's scatter + pooled_rate * all classes' scatter + a diagonal.

    The rates have a row for each covariance, and a column for each column if the covariances are diagonal.
    """

    means: Floats
    covariances: Floats
    own_rate: Floats
    pooled_rate: Floats
    shares: Floats  # of each covariance that is borrowed
    observed: Floats  # each class's weight in each column
    variances: Floats  # within classes, pooled, and above zero


def shrink(training: Training, form: Form, share: float | None, ddof: int) -> Shrunk:
    """`share` is how much to borrow, or None to go by the number of rows."""
    moments, variances = training.moments, _pooled_variances(training)
    means, observed = np.where(moments.has_values, moments.means, training.mean), moments.observed
    strength = 1 + len(variances) / 2 if form.is_full else 2.0  # in rows
    if training.has_gaps and form.is_full:
        moments = _completed(training, means, variances, 0 if share == 0 else strength)
        means = moments.means
    worth, weights = (training.sizes / training.totals)[:, None], moments.weights[:, None] if form.is_full else observed
    divisors, sizes = weights - ddof / worth, weights * worth
    pool, pooled_rate, to_diagonal = variances, np.zeros(1), np.zeros(1)
    if form.is_full:
        is_given = share == 0 or (share is not None and form is Form.TIED)
        to_diagonal = np.full(1, share if is_given else strength / (strength + sizes.sum()))
        pooled_rate = (1 - to_diagonal) * _inverse(
            np.maximum(divisors, 0).sum(axis=0), sizes.sum(axis=0) / weights.sum()
        )
        pool = pooled_rate * moments.scatter.sum(axis=0) + np.diag(to_diagonal * variances)
    if form is Form.TIED:
        return Shrunk(means, pool[None], np.zeros((1, 1)), pooled_rate[None], to_diagonal[None], observed, variances)
    borrowed = strength * _likeness(diagonals(training.moments.scatter), observed * variances, training.sizes)
    shares = np.where(divisors * worth > _NO_ROWS, borrowed / (borrowed + sizes) if share is None else share, 1)
    own_rate, as_matrices = (1 - shares) * _inverse(divisors, worth), (..., None) if form.is_full else (...,)
    covariances = own_rate[as_matrices] * moments.scatter + shares[as_matrices] * pool
    return Shrunk(means, covariances, own_rate, shares * pooled_rate, shares, observed, variances)


def _pooled_variances(training: Training) -> Floats:
    """With no spread within classes, the spread between them gives the unit."""
    moments, overall = training.moments, training.deviation**2
    within = diagonals(moments.scatter).sum(axis=0) / moments.observed.sum(axis=0)
    return np.where(overall > 0, np.where(within > _NO_SPREAD * overall, within, overall / training.sizes.sum()), 1)


def _inverse(divisors: Floats, worth: Floats) -> Floats:
    """Zero where `ddof` leaves no rows."""
    return np.where(divisors * worth > _NO_ROWS, 1 / np.maximum(divisors, 1e-300), 0)


def _likeness(squares: Floats, expected: Floats, sizes: Floats) -> Floats:
    """1, or less for a class that is plainly narrower than the pool, which would swamp it."""
    varied = squares > _NO_SPREAD * expected
    ratios = np.where(varied, squares / np.maximum(expected, 1e-300), 1)
    logs = np.log(ratios).sum(axis=1) / np.maximum(varied.sum(axis=1), 1)
    return np.minimum(_NARROWER * np.exp(logs * (sizes - 1) / (sizes + 3)), 1)[:, None]


def _completed(training: Training, means: Floats, variances: Floats, strength: float) -> Moments:
    """The moments that EM expects of complete rows, under a prior of `strength` rows with these variances."""
    seen, floor, total = training.moments, _FLOOR_WITH_GAPS * variances, training.totals.sum()
    one_row = (seen.pooled(training.totals) / seen.pooled(training.sizes))[:, None]
    start = (diagonals(seen.scatter) + one_row * variances) / (seen.pooled(seen.observed) + one_row)
    log_shares, prior = np.log(training.totals / total), strength * one_row[:, None]

    def expected(model: Gaussians) -> Moments:
        return Moments.of_classes(training.source, model.means.shape, len(start), True, model)

    def step(model: Gaussians) -> tuple[float, Gaussians]:
        moments, count = expected(model), len(start)
        penalties = model.log_volumes[:count] + model.precision_diagonals[:count] @ variances / 2
        covariances = (moments.scatter + prior * np.diag(variances)) / (moments.divisors + prior)
        value = (moments.likelihoods[0] - prior.ravel() @ penalties) / total
        return value, Gaussians(log_shares, moments.means, at_least(covariances, floor))

    model = Gaussians(log_shares, means, np.maximum(start, floor)[:, None] * np.eye(len(floor)))
    return expected(accelerated(step, model, floor, _LIMITS).model)
