"""Fit a Gaussian KDE with a given bandwidth, and evaluate it on an even grid."""

from functools import partial

import numpy as np
from KDEpy import FFTKDE

import oddsmith as od
from benchmarks.harness import OURS, Row, timed
from benchmarks.kde_reference import log_density

_CHECKED = 30  # at the highest points, and as many at random


def _measure(n_rows, n_columns, size, matched):
    """Both sides get the same grid. `matched` loosens rtol to 1e-3, where the error is still far below KDEpy's."""
    random = np.random.default_rng(0)
    X, width = random.standard_normal((n_rows, n_columns)), n_rows ** (-1 / (n_columns + 4))
    rtol = 1e-3 if matched else 1e-6

    def ours():
        return od.KDE(width, rtol=rtol).fit(X).grid(size)

    axes, density = ours()
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, n_columns)

    def theirs():
        return FFTKDE(bw=width).fit(X).evaluate(points)

    checked = np.append(np.argsort(density.ravel())[-_CHECKED:], random.choice(len(points), _CHECKED))
    exact = np.exp(log_density(X, width, points[checked]))

    def accuracy(found):
        error, held = np.abs(found.ravel()[checked] - exact), exact > 1e-300
        return f"{error.max() / exact.max():.0e} of the peak; relative {(error[held] / exact[held]).max():.0e}"

    return [timed(OURS, ours, accuracy(density)), timed("KDEpy", theirs, accuracy(theirs()))]


def rows():
    for name, n_rows, n_columns, size, target in (
        ("10M x 1, 1,024", 10_000_000, 1, 1024, 4),
        ("1M x 2, 256", 1_000_000, 2, 256, 5),
        ("1M x 3, 64", 1_000_000, 3, 64, 10),
    ):
        yield Row(f"KDE grid, {name} a side, rtol 1e-3", partial(_measure, n_rows, n_columns, size, True), target)
        yield Row(f"KDE grid, {name} a side, default rtol", partial(_measure, n_rows, n_columns, size, False), target)
    yield Row("KDE grid, 1M x 2, 512 a side, default rtol", partial(_measure, 1_000_000, 2, 512, False))
    yield Row("KDE grid, 20k x 2, 128 a side, default rtol", partial(_measure, 20_000, 2, 128, False))
    yield Row("KDE grid, 1k x 1, 1,024 a side, default rtol", partial(_measure, 1_000, 1, 1024, False))
