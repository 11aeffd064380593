"""Intervals on predicted probabilities."""

import numpy as np
from scipy.special import expit

from oddsmith.arrays import Floats, Interval
from oddsmith.data.block import Block
from oddsmith.data.source import Source
from oddsmith.discriminative.exact_hessian import MAX_PARAMETERS
from oddsmith.discriminative.inference.spread import half_width, score_covariances, undetermined
from oddsmith.discriminative.models import LinearModel
from oddsmith.discriminative.scoring import score_block
from oddsmith.errors import InputError, listed
from oddsmith.kernels.linear import SCORES


def why_no_errors(model: LinearModel) -> str | None:
    if model.findings is None:
        return "the model holds no record of them; fit it again"
    if model.fit.theta.size > MAX_PARAMETERS:
        return f"the model has {model.fit.theta.size:,} coefficients, which is past the limit of {MAX_PARAMETERS:,}"
    if unresolved := model.findings.unresolved:
        return f"rounding hides what the rows say of {listed(unresolved)}; look for far values, such as 999999999"
    return None if model.findings.covariance.size else "no maximum-likelihood fit exists; use firth=True or a finite C"


def probability_intervals(model: LinearModel, shifts: Floats, source: Source, level: float) -> Interval:
    reach, design, theta = half_width(level), model.design, model.shifted(shifts)
    if (reason := why_no_errors(model)) is not None:
        raise InputError(f"there are no intervals, because {reason}")
    assert model.findings is not None
    covariance, loose = model.findings.covariance, model.findings.loose

    def fill(block: Block, out: Floats) -> None:
        for part in block.parts(design.n_scores * theta.size) if len(out) else ():
            scores, rows = score_block(design, theta, SCORES, part), design.rows(part)
            bounds = _bounds(scores, score_covariances(rows, covariance), reach)
            bounds[undetermined(rows, loose, design.reach)] = [[0.0], [1.0]]
            out[part.first_row - block.first_row :][: len(scores)] = bounds.reshape(len(scores), -1)

    both = model.expansion.expanded(source).map(fill, 2 * design.n_classes, 100 + theta.size**2 / 20)
    return Interval(*map(np.ascontiguousarray, np.split(both, 2, axis=1)))


def _bounds(scores: Floats, spread: Floats, reach: float) -> Floats:
    """(rows, 2, classes). Each class's log-odds against all the others is taken as normal, so bounds stay in (0, 1)."""
    n_rows, n_classes = scores.shape
    bounds = np.empty((n_rows, 2, n_classes))
    for k in range(n_classes):
        others = np.where(np.arange(n_classes) == k, -np.inf, scores)
        top = others.max(axis=1, keepdims=True)
        shares = np.exp(others - top)
        total = shares.sum(axis=1, keepdims=True)
        slopes = ((np.arange(n_classes) == k) - shares / total)[:, -spread.shape[1] :]
        deviation = np.sqrt(np.abs(np.einsum("ik,ikl,il->i", slopes, spread, slopes)))
        bounds[:, :, k] = expit(scores[:, [k]] - top - np.log(total) + np.outer(deviation, [-reach, reach]))
    return bounds
