"""Two filters that turn a lattice of B-spline weights into a lower and an upper bound on a Gaussian sum.

Spreading a point and reading at a query each blur by a B-spline. A filter that is the Gaussian with both blurs
divided out restores the sum, except for aliasing. By Poisson's formula, an alias `a` multiplies frequency `w`
by (w / (w + 2 pi i a)) ** 8. Averaging along a line moved through the saddle point gives both the filter and the
aliases relative to the Gaussian itself, however far out in its tail. The bounds are the filter less and plus that
relative error. Every term is then positive, so the bounds multiply across columns and add over points.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from oddsmith.arrays import Floats
from oddsmith.kernels.splines import ORDER

LOG_SCALE = 200.0  # Filters are e**200 times too large, so that their tails do not underflow.
LOG_NEGLECTED = -880.0  # The most that a unit of weight beyond a filter's ends can add.
STEPS = tuple(0.5 * 2 ** (-rung / 8) for rung in range(22))  # in bandwidths

_REACH = 42.5
_ALIASES = np.array([-3, -2, -1, 1, 2, 3])
_MARGIN, _ROUNDING = 1.25, 1e-12
_TYPICAL_DISTANCE = 2.5


class Taps(NamedTuple):
    """Symmetric filters with an entry for each step."""

    lower: Floats
    upper: Floats


@cache
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = hermegauss(96)
    near = np.abs(nodes) < 8  # The others weigh nothing, but may lie on a pole.
    return nodes[near], weights[near] / weights[near].sum()


def _aliasing(distance: Floats, step: float) -> Floats:
    """The most that the two splines' aliases change one point's term by, relative to it."""
    nodes, weights = _quadrature()
    frequency = step * (distance[:, None, None] + 1j * nodes)
    aliases = (frequency / (frequency + 2j * math.pi * _ALIASES[:, None])) ** ORDER
    of_both = (aliases * weights) @ aliases.transpose(0, 2, 1)
    return 2 * np.abs(aliases @ weights).sum(axis=1) + np.abs(of_both).sum(axis=(1, 2))


@cache
def _typical_error(step: float) -> float:
    return _MARGIN * float(_aliasing(np.linspace(0, _TYPICAL_DISTANCE / _narrowing(step), 9), step).max())


def _narrowing(step: float) -> float:
    """The filter's variance. A pair's nodes are nearer each other than the pair is, by about this factor."""
    return 1 - ORDER * step**2 / 6


@cache
def widest_step(tolerance: float) -> float | None:
    """The coarsest lattice whose bounds are within `tolerance` for a query that has points near it."""
    return next((step for step in STEPS if _typical_error(step) <= tolerance), None)


@cache
def taps_for(step: float) -> Taps:
    nodes, weights = _quadrature()
    distance = step * np.arange(math.ceil(_REACH / step))
    half = step * (distance[:, None] + 1j * nodes) / 2
    unblurred = ((half / np.sinh(half)) ** (2 * ORDER) @ weights).real
    exact = np.exp(LOG_SCALE - distance**2 / 2) * unblurred
    error = _MARGIN * np.maximum.accumulate(_aliasing((distance + step) / _narrowing(step), step)) + _ROUNDING
    # Far out, aliases are as large as the term. Jensen's inequality gives an upper bound that always holds.
    loose = np.exp(LOG_SCALE - distance**2 / 2 + (1 - _narrowing(step)) / 2)
    lower, upper = np.where(error < 0.3, exact * (1 - error), 0.0), np.where(error < 0.3, exact * (1 + error), loose)
    return Taps(np.concatenate([lower[:0:-1], lower]), np.concatenate([upper[:0:-1], upper]))
