"""Automatic bandwidths: the time to choose one."""

from functools import partial

import numpy as np
from KDEpy import FFTKDE

import oddsmith as od
from benchmarks.harness import OURS, Row, timed


def _measure(n_rows, rule, rounded=False):
    """KDEpy's improved Sheather-Jones is the one peer that looks at more than the standard deviation."""
    values = np.random.default_rng(0).gamma(3, size=n_rows)
    values = values.round(2) if rounded else values
    ours, theirs = lambda: od.KDE(rule).fit(values).bandwidth_[0], lambda: FFTKDE(bw="ISJ").fit(values).bw
    return [timed(OURS, ours, f"width {ours():.3g}"), timed("KDEpy, ISJ", theirs, f"width {theirs():.3g}")]


def rows():
    for rule in ("auto", "sj", "cv"):
        yield Row(f'Bandwidth, "{rule}", 1M rows', partial(_measure, 1_000_000, rule))
    yield Row('Bandwidth, "auto", 1M rounded rows', partial(_measure, 1_000_000, "auto", rounded=True))
    yield Row('Bandwidth, "auto", 100 rows', partial(_measure, 100, "auto"))
