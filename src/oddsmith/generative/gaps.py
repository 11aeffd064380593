"""Missing values, for densities that cannot take them."""

import numpy as np
from scipy.special import ndtri

from oddsmith.arrays import Array, Floats
from oddsmith.density.patterns import patterns
from oddsmith.density.rows import canonical_order


def conditional_means(points: Floats, known: Array, mean: Floats, covariance: Floats) -> Floats:
    """Of the other columns given the `known` ones, under a Gaussian."""
    slopes = np.linalg.solve(covariance[np.ix_(known, known)], covariance[np.ix_(known, ~known)])
    return mean[~known] + (points[:, known] - mean[known]) @ slopes


def imputed(points: Floats, mean: Floats, covariance: Floats, donors: list[Floats]) -> Floats:
    """Each gap drawn from the Gaussian given the rest of its row, then moved to the nearest of its column's donors.

    A draw keeps the spread that a mean would lose, and a donor keeps bounds and whole numbers. Equal rows get equal
    draws, which depend on neither the rows' order nor their units.
    """
    points, deviations = points.copy(), np.sqrt(covariance.diagonal())
    gaps, order = np.isnan(points), canonical_order(points, deviations)
    marked = np.where(gaps, np.inf, points)[order]
    ranks = np.empty(len(points), np.intp)
    ranks[order] = np.append(0, np.cumsum((marked[1:] != marked[:-1]).any(axis=1)))
    uniforms = np.random.default_rng(0).random((ranks.max() + 1, len(mean)))[ranks]
    draws = ndtri(uniforms.clip(1e-9)) @ np.linalg.cholesky(covariance).T
    for known, rows in patterns(points == points):
        if not known.all():
            found = conditional_means(points[rows] - draws[rows], known, mean, covariance)
            points[np.ix_(rows, ~known)] = found + draws[np.ix_(rows, ~known)]
    for values, missing, sorted_donors in zip(points.T, gaps.T, donors, strict=True):
        values[missing] = sorted_donors[np.searchsorted((sorted_donors[1:] + sorted_donors[:-1]) / 2, values[missing])]
    return points
