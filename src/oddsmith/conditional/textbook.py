"""The kernel model with bandwidths that the user gave, or that a rule of thumb gives: the plain ratio of two KDEs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.conditional.axes import GAP, Axes
from oddsmith.conditional.curves import Curves
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.kernel_model import SHARPEST, KernelModel
from oddsmith.conditional.support import Support
from oddsmith.conditional.trend import fit_trend
from oddsmith.data.schema import Features
from oddsmith.density.rows import Rows
from oddsmith.density.smoothing.shapes import Gaussian
from oddsmith.density.widths.rules import choose_factor, factor_of
from oddsmith.errors import InputError
from oddsmith.kernels.lanes import in_whole_lanes

_APART = 0.01  # A width at which any two levels are as good as infinitely far apart.
_FURTHEST = 1e9  # spreads from the rows, past which distances would lose the digits that tell rows apart


def widths_by_rule(
    rule: str, columns: Floats, y: Floats, weight: Floats | None, n_levels: Indices, names: Sequence[str]
) -> Floats:
    """For each column and then the target, from the joint density of the numbers. Categories must match."""
    numeric = np.append(n_levels == 0, True)
    joint, names = [*columns[n_levels == 0], y], np.array(names, object)[numeric].tolist()
    rows, widths = Rows.of(Features(len(y), joint, []), weight, names), np.full(len(numeric), _APART)
    widths[numeric] = choose_factor(rule, rows, Gaussian(len(joint)), None, names, None)
    return widths


def widths_given(bandwidth: Any, positions: list[int], n_given: int) -> Floats:
    """Of the table's columns at `positions`, and then of the target."""
    if np.ndim(np.array(bandwidth, object)) > 0 and np.shape(np.array(bandwidth, object)) != (n_given + 1,):
        raise InputError(f"bandwidth must be a rule, a number, or one for each of the {n_given} columns and then y")
    endless = np.equal(np.array(bandwidth, object), np.inf) & (np.arange(n_given + 1) < n_given)
    widths = factor_of(np.where(endless, 1.0, bandwidth) if endless.any() else bandwidth, n_given + 1)
    return np.where(endless, np.inf, widths)[[*positions, -1]]


def textbook_model(rows: Examples, widths: Floats, with_trend: bool, support: Support) -> KernelModel:
    axes = Axes.of(rows, _FURTHEST)
    axes = axes.keep(np.isfinite(widths[axes.columns]))
    precisions = (
        np.clip(axes.scales / np.where(axes.kinds == GAP, _APART, widths[axes.columns]), 1e-100, SHARPEST**0.5) ** 2 / 2
    )
    carried = fit_trend(rows, np.arange(len(rows)), support) if with_trend else None
    values, width = rows.y, widths[-1]
    if carried is not None:
        values, width = (values - carried.level) / carried.spread, width / np.median(carried.spread)
    centres, row_bins = np.unique(values, return_inverse=True)
    centres = np.pad(centres, (0, in_whole_lanes(len(centres)) - len(centres)), "edge")
    prior, major = np.zeros(len(centres)), np.isin(range(len(rows.columns)), [] if carried is None else carried.major)
    curves, trend = Curves(centres, prior + width, centres, 1.0), None if carried is None else carried.trend
    return KernelModel(rows, axes, precisions, row_bins.astype(np.uint32), prior, curves, major, trend)
