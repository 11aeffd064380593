"""How the coefficients' uncertainty passes to rows' scores."""

import numpy as np
from scipy.special import ndtri

from oddsmith.arrays import Floats
from oddsmith.settings import number_in


def half_width(level: float) -> float:
    """Of a central normal interval, in standard deviations."""
    return float(ndtri((1 + number_in("level", level, "(0, 1)")) / 2))


def score_covariances(rows: Floats, covariance: Floats) -> Floats:
    """(rows, scores, scores), from rows of the design matrix and the covariance of the flattened coefficients."""
    n_rows, n_features = rows.shape
    n_scores = len(covariance) // n_features
    halves = [np.dot(rows, part).reshape(n_rows, n_scores, -1) for part in covariance.reshape(n_scores, n_features, -1)]
    return np.stack([np.vecdot(half, rows[:, None]) for half in halves], axis=1)
