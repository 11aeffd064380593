"""The components of a Gaussian mixture, given a row's numbers."""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.density.normal.gaussians import Gaussians
from oddsmith.density.patterns import patterns

_FURTHEST = 1e6  # standard deviations


class Components(NamedTuple):
    """Each is (rows, components)."""

    log_weights: Floats
    centres: Floats
    widths: Floats

    @classmethod
    def given(cls, joint: Gaussians, columns: Floats) -> Self:
        """The target is the mixture's last column. A gap in the others is integrated out."""
        (count, size), n_rows = joint.means.shape, columns.shape[1]
        matrices = np.array([joint.matrix(k) for k in range(count)])
        reach = _FURTHEST * np.sqrt(matrices.diagonal(0, 1, 2).max(axis=0))
        points = np.vstack([columns, np.full(n_rows, np.nan)]).T
        points = np.clip(points, joint.means.min(axis=0) - reach, joint.means.max(axis=0) + reach)
        centres, widths = np.empty((2, n_rows, count))
        for pattern, rows in patterns(points == points):
            known = np.flatnonzero(pattern)
            at = np.append(known, size - 1)
            roots = np.linalg.cholesky(matrices[:, at[:, None], at])
            slopes = np.linalg.solve(roots[:, :-1, :-1].transpose(0, 2, 1), roots[:, -1, :-1, None])[..., 0]
            heaviest = joint.means[0, known]
            offsets = np.einsum("rj,kj->rk", points[np.ix_(rows, known)] - heaviest, slopes)
            centres[rows] = (
                offsets + joint.means[:, -1] - np.einsum("kj,kj->k", joint.means[:, known] - heaviest, slopes)
            )
            widths[rows] = roots[:, -1, -1]
        return cls(joint.log_densities(points)[0].T, centres, widths)
