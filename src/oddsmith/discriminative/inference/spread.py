"""How the coefficients' uncertainty passes to rows' scores."""

import numpy as np
from scipy.special import ndtri

from oddsmith.arrays import Array, Floats
from oddsmith.settings import check_level

_MOVED = 1e-4


def half_width(level: float) -> float:
    """Of a central normal interval, in standard deviations."""
    return float(ndtri((1 + check_level(level)) / 2))


def undetermined(rows: Floats, loose: Floats, reach: Floats) -> Array:
    """Which rows of the design matrix, or other sums of coefficients, move along a direction that nothing limits."""
    if not loose.size:
        return np.zeros(len(rows), bool)
    sizes = np.abs(rows / np.maximum(reach, 1.0)).max(axis=1)
    return np.abs(rows @ loose.T).max(axis=1) > _MOVED * sizes


def score_covariances(rows: Floats, covariance: Floats) -> Floats:
    """(rows, scores, scores), from rows of the design matrix and the covariance of the flattened coefficients."""
    n_rows, n_features = rows.shape
    n_scores = len(covariance) // n_features
    if n_scores == 1:
        return np.einsum("ij,ij->i", np.dot(rows, covariance), rows)[:, None, None]
    halves = [np.dot(rows, part).reshape(n_rows, n_scores, -1) for part in covariance.reshape(n_scores, n_features, -1)]
    return np.stack([np.einsum("ikj,ij->ik", half, rows) for half in halves], axis=1)
