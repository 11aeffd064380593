"""The weights of a blend, from its members' held-out log-probabilities.

A class's score is a weighted sum of how far each member moves its log-probability from the class's share, plus an
offset. The weights are not negative. Their sum is a temperature, so one fit both blends and calibrates.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from oddsmith.arrays import Array, Floats

_SURE = 12.0  # A log-probability below minus this counts only by its logarithm.
# Prior precisions: of each weight about their mean, of their sum about 1, and of an offset about the class's share.
_OF_A_WEIGHT, _OF_THE_SUM, _OF_AN_OFFSET = 4.0, 4.0, 25.0
_HOPE = 1.5  # The log loss by which a member's held-out predictions flatter it, as some choices saw those rows.
_TOLERANCES = {"gtol": 0.01, "ftol": 1e-9, "maxiter": 100}
_LEAST_SHARE = 0.03
_LEAST_GAIN, _LEAST_RELATIVE_GAIN = 2.0, 0.002


def evidence(log_probabilities: Floats, log_shares: Floats) -> Floats:
    """A member that is sure beyond reason, as a straight line is far from the data, must not outvote the rest."""
    excess = np.minimum(np.maximum(-_SURE - log_probabilities, 0), 1e300)
    return np.maximum(log_probabilities, -_SURE) - np.log1p(excess) - log_shares


class Pool(NamedTuple):
    weights: Floats
    offsets: Floats
    loss: float  # summed over the rows


def fit_pool(evidences: Floats, target: Array, weight: Floats, log_shares: Floats, costly: Array) -> Pool:
    """`evidences` is (members, rows, classes). A slight weight is dropped, as is a `costly` slight gain."""

    def pool_of(kept: Array) -> Pool:
        found, weights = _best_pool(evidences[kept], target, weight, log_shares), np.zeros(len(kept))
        weights[kept] = found.weights
        return found._replace(weights=weights)

    pool = pool_of(np.ones(len(evidences), bool))
    kept = pool.weights > _LEAST_SHARE * pool.weights.sum()
    pool = pool if kept.all() or not kept.any() else pool_of(kept)
    if (kept & costly).any() and (kept & ~costly).any():
        cheaper = pool_of(kept & ~costly)
        return cheaper if cheaper.loss - pool.loss < max(_LEAST_GAIN, _LEAST_RELATIVE_GAIN * pool.loss) else pool
    return pool


def _best_pool(evidences: Floats, target: Array, weight: Floats, log_shares: Floats) -> Pool:
    from scipy.optimize import minimize  # It is slow to import, and predictions have no need of it.

    count, rows = len(evidences), np.arange(len(target))
    flat = evidences.reshape(count, -1)

    def of_rows(point: Floats) -> tuple[float, Floats]:
        logs = log_softmax(
            np.dot(point[:count], flat).reshape(evidences.shape[1:]) + log_shares + point[count:], axis=1
        )
        slopes = np.exp(logs)
        slopes[rows, target] -= 1
        slopes *= weight[:, None]
        gradient = np.append(np.dot(flat, slopes.ravel()), slopes.sum(axis=0))
        return -float(np.dot(weight, logs[rows, target])), gradient

    def evaluate(point: Floats) -> tuple[float, Floats]:
        (loss, slopes), weights, offsets = of_rows(point), point[:count], point[count:]
        excess = weights.sum() - 1
        penalty = (
            _OF_A_WEIGHT * np.sum((weights - weights.mean()) ** 2)
            + _OF_THE_SUM * excess**2
            + _OF_AN_OFFSET * offsets @ offsets
        )
        pull = np.append(_OF_A_WEIGHT * (weights - weights.mean()) + _OF_THE_SUM * excess, _OF_AN_OFFSET * offsets)
        pull[:count] += _HOPE
        return float(loss + penalty / 2 + _HOPE * weights.sum()), slopes + pull

    start = np.append(np.full(count, 1 / count), np.zeros(len(log_shares)))
    bounds = [(0, None)] * count + [(None, None)] * len(log_shares)
    point = minimize(evaluate, start, jac=True, method="L-BFGS-B", bounds=bounds, options=_TOLERANCES).x
    return Pool(point[:count], log_shares + point[count:], float(of_rows(point)[0]))
