"""Derivatives by finite differences, for objectives that do not supply them and for checking those that do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from oddsmith.arrays import Floats
from oddsmith.optimize.objective import Solve

_NUDGE = 6e-6  # About the cube root of rounding, which balances the two errors of a central difference.
_FLATTEST = 1e-10


def slopes_of(function: Callable[[Floats], Any], point: Floats, coordinates: Any = None) -> Floats:
    """A row for each coordinate: the slope of what `function` returns, be it a value or a gradient."""

    def slope(coordinate: int) -> Any:
        up, down, nudge = point.copy(), point.copy(), _NUDGE * max(abs(point[coordinate]), 1.0)
        up[coordinate] += nudge
        down[coordinate] -= nudge
        return (function(up) - function(down)) / (up[coordinate] - down[coordinate])

    return np.array([slope(at) for at in (range(point.size) if coordinates is None else coordinates)])


def downhill_solver(hessian: Floats) -> Solve:
    """Solves against the Hessian or, where that curves downwards, against its absolute value."""
    hessian = (hessian + hessian.T) / 2
    factor, failed = dpotrf(hessian)
    if not failed and (factor.diagonal() ** 2 > _FLATTEST * hessian.diagonal()).all():
        return lambda gradient: dpotrs(factor, gradient)[0]
    curvatures, axes = np.linalg.eigh(hessian)
    curvatures = np.maximum(np.abs(curvatures), _FLATTEST * np.abs(curvatures).max() or 1.0)
    return lambda gradient: axes @ (gradient @ axes / curvatures)
