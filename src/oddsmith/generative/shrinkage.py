"""Class covariances from moments, drawn towards simpler ones by a few rows' worth."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.normal.em import Form, accelerated, at_least
from oddsmith.density.normal.gaussians import Gaussians, diagonals
from oddsmith.density.normal.moments import Moments
from oddsmith.errors import InputError
from oddsmith.generative.training import Training
from oddsmith.optimize.fixed_point import Limits

FLOOR = 1e-18  # of the pooled variance
_FLOOR_WITH_GAPS = 1e-10
_LIMITS = Limits(1e-12, 500)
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


def read_shrinkage(shrinkage: Any) -> float | None:
    if isinstance(shrinkage, str) and shrinkage == "auto":
        return None
    if not isinstance(shrinkage, Real) or not 0 <= float(shrinkage) <= 1:
        raise InputError(f'shrinkage must be "auto" or a number from 0 to 1, but is {shrinkage!r}')
    return float(shrinkage)


def shrink(training: Training, form: Form, share: float | None, ddof: int) -> Shrunk:
    """`share` is how much to borrow, or None to go by the number of rows."""
    moments, n_columns = training.moments, len(training.mean)
    observed, worth = moments.observed, (training.sizes / training.totals)[:, None]
    means, squares = np.where(observed > 1e-299, moments.means, training.mean), diagonals(moments.scatter)
    variances = squares.sum(axis=0) / observed.sum(axis=0)
    # With no spread within classes, the spread between them gives the unit.
    others = np.where(training.deviation > 0, training.deviation**2 / training.sizes.sum(), 1.0)
    variances = np.where((variances > 1e-28 * training.deviation**2) & (training.deviation > 0), variances, others)
    strength = 1 + n_columns / 2 if form.is_full else 2.0
    if training.has_gaps and form.is_full:
        start = (squares + variances / moments.pooled(worth)) / (moments.pooled(observed) + 1 / moments.pooled(worth))
        rows = moments.pooled(training.totals) / moments.pooled(training.sizes) * (strength if share != 0 else 0)
        moments = _completed(training, means, start, variances, rows)
        means = moments.means
    weights = moments.weights[:, None] if form.is_full else observed
    divisors, sizes = weights - ddof / worth, weights * worth
    pooled_divisor, pooled_size = np.maximum(divisors, 0).sum(axis=0), sizes.sum(axis=0)
    to_diagonal = strength / (strength + pooled_size) if form.is_full else np.zeros(1)
    if share == 0 or (share is not None and form is Form.TIED):
        to_diagonal = np.full(1, share)
    pooled_rate = (1 - to_diagonal) * _inverse(pooled_divisor, pooled_size / weights.sum(axis=0))
    pool = variances
    if form.is_full:
        pool = pooled_rate * moments.scatter.sum(axis=0) + np.diag(to_diagonal * variances)
    if form is Form.TIED:
        return Shrunk(means, pool[None], np.zeros((1, 1)), pooled_rate[None], to_diagonal[None], observed, variances)
    if share is None:
        borrowed = strength * _likeness(squares, observed * variances, training.sizes)
        shares = np.where(divisors * worth > 1e-9, borrowed / (borrowed + sizes), 1)
    else:
        shares = np.where(divisors * worth > 1e-9, share, 1)
    own_rate, spread = (1 - shares) * _inverse(divisors, worth), (..., None) if form.is_full else (...,)
    covariances = own_rate[spread] * moments.scatter + shares[spread] * pool
    return Shrunk(means, covariances, own_rate, shares * pooled_rate, shares, observed, variances)


def _inverse(divisors: Floats, worth: Floats) -> Floats:
    """Zero where `ddof` leaves no rows."""
    return np.where(divisors * worth > 1e-9, 1 / np.maximum(divisors, 1e-300), 0)


def _likeness(squares: Floats, expected: Floats, sizes: Floats) -> Floats:
    """1, or less for a class that is plainly narrower than the pool, which would swamp it."""
    varied = squares > 1e-28 * expected
    logs = np.log(np.where(varied, squares / np.maximum(expected, 1e-300), 1)).sum(axis=1) / np.maximum(
        varied.sum(axis=1), 1
    )
    return np.minimum(_NARROWER * np.exp(logs * (sizes - 1) / (sizes + 3)), 1)[:, None]


def _completed(training: Training, means: Floats, start: Floats, variances: Floats, prior_rows: Floats) -> Moments:
    """The moments that EM expects of the complete rows, under a prior of `prior_rows` with diagonal covariance."""
    floor, total = _FLOOR_WITH_GAPS * variances, training.totals.sum()
    log_shares, prior = np.log(training.totals / total), prior_rows[:, None, None]

    def expected(model: Gaussians) -> Moments:
        return Moments.of_classes(training.source, model.means.shape, len(start), True, model)

    def step(model: Gaussians) -> tuple[float, Gaussians]:
        moments, count = expected(model), len(start)
        penalties = model.log_volumes[:count] + model.precision_diagonals[:count] @ variances / 2
        covariances = (moments.scatter + prior * np.diag(variances)) / (moments.divisors + prior)
        value = (moments.likelihoods[0] - prior_rows @ penalties) / total
        return value, Gaussians(log_shares, moments.means, at_least(covariances, floor))

    model = Gaussians(log_shares, means, np.maximum(start, floor)[:, None] * np.eye(len(floor)))
    return expected(accelerated(step, model, floor, _LIMITS).model)
