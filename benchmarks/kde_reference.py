"""A kernel density estimate by its definition, in float64, one query at a time."""

import numpy as np
from scipy.special import gammaln, logsumexp


def log_kernel(name, offsets):
    n_columns, squares = offsets.shape[1], (offsets**2).sum(axis=1)
    if name == "gaussian":
        return -squares / 2 - n_columns / 2 * np.log(2 * np.pi)
    with np.errstate(divide="ignore"):
        if name == "box":
            return np.log((np.abs(offsets) <= 0.5).all(axis=1).astype(float))
        log_ball = n_columns / 2 * np.log(np.pi) - gammaln(n_columns / 2 + 1)
        return np.log(np.maximum(1 - squares, 0) * (n_columns + 2) / 2) - log_ball


def log_density(points, width, queries, kernel="gaussian", weight=None):
    points, queries = (np.reshape(rows, (len(rows), -1)) for rows in (points, queries))
    width = np.broadcast_to(width, points.shape[1])
    with np.errstate(divide="ignore"):
        log_shares = np.log(1 / len(points) if weight is None else weight / np.sum(weight))
        logs = [logsumexp(log_kernel(kernel, (query - points) / width) + log_shares) for query in queries]
    return np.array(logs) - np.log(width).sum()
