"""Seeded rows of the kinds that trouble density estimators."""

import numpy as np
from scipy.special import ndtri

TRAVEL = [55, 68, 75, 50, 72, 84, 65, 58, 74, 66]


def normal_quantiles(count):
    return ndtri((np.arange(count) + 0.5) / count)


def _clustered(random, shape):
    centres = random.normal(0, 300, (5, shape[1]))
    return centres[random.integers(5, size=shape[0])] + random.standard_normal(shape)


def _with_outliers(random, shape):
    rows = random.standard_normal(shape)
    rows[:3] *= 1e12
    return rows


KINDS = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "clustered": _clustered,
    "heavy-tailed": lambda random, shape: random.standard_cauchy(shape),
    "tied": lambda random, shape: np.round(2 * random.standard_normal(shape)),
    "timestamps": lambda random, shape: 1.7e9 + 4 * random.random(shape),
    "outliers": _with_outliers,
}


def any_weights(random, count):
    """None, counts, sampling weights, or weights that span thirty orders of magnitude."""
    choices = None, random.integers(1, 5, count), random.lognormal(0, 2, count), 10 ** random.uniform(-30, 0, count)
    return choices[random.integers(4)]
