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
from oddsmith.kernels.linear import PROBABILITIES, SCORES, from_scores

_SURE = 1_000.0  # Log-odds past which a probability is 0 or 1.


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
        for part in block.tiles(design.n_scores * theta.size) if len(out) else ():
            scores, rows = score_block(design, theta, SCORES, part), design.rows(part)
            spread, here = score_covariances(rows, covariance), slice(part.first_row, part.first_row + len(rows))
            (_two_classes if design.n_scores == 1 else _several)(scores, spread, reach, lower[here], upper[here])
            if loose.size:
                unknown = undetermined(rows, loose, design.reach)
                lower[here][unknown], upper[here][unknown] = 0.0, 1.0

    lower, upper = np.empty((source.n_rows, design.n_classes)), np.empty((source.n_rows, design.n_classes))
    model.expansion.expanded(source).map(fill, 0, 30 + theta.size**2 / 20)
    return Interval(lower, upper)


def _two_classes(scores: Floats, spread: Floats, reach: float, lower: Floats, upper: Floats) -> None:
    margin = reach * np.sqrt(np.abs(spread[:, 0]))
    for out, ends in ((lower, scores[:, 1:] - margin), (upper, scores[:, 1:] + margin)):
        from_scores(np.clip(ends, -_SURE, _SURE, out=ends), np.zeros(1), PROBABILITIES, out)
    lower[:, 0], upper[:, 0] = upper[:, 0].copy(), lower[:, 0].copy()


def _several(scores: Floats, spread: Floats, reach: float, lower: Floats, upper: Floats) -> None:
    """Each class's log-odds against all the others is taken as normal, so bounds stay in (0, 1)."""
    n_classes = scores.shape[1]
    for k in range(n_classes):
        others = np.where(np.arange(n_classes) == k, -np.inf, scores)
        top = others.max(axis=1, keepdims=True)
        shares = np.exp(others - top)
        total = shares.sum(axis=1, keepdims=True)
        slopes = (np.arange(n_classes) == k) - shares / total
        margin = reach * np.sqrt(np.abs(np.einsum("ik,ikl,il->i", slopes, spread, slopes)))
        log_odds = scores[:, k] - top[:, 0] - np.log(total[:, 0])
        lower[:, k], upper[:, k] = expit(log_odds - margin), expit(log_odds + margin)
