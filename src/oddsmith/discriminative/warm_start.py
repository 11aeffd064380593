"""A start and a first Hessian from a sample, so that a large fit needs only a few passes over all rows."""

import math

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.profile import profile_of
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.loss import Loss
from oddsmith.optimize.newton import converge
from oddsmith.optimize.objective import Solve, opening_choice
from oddsmith.optimize.stopping import Rules

_WORTH_SAMPLING_NS = 200_000
_ROWS_A_PARAMETER = 15
_HESSIAN_PASSES = 3.0  # The most that the sample's Hessian may cost, in passes over all rows.


def warm_start(loss: Loss) -> tuple[Floats, Solve | None]:
    source, design = loss.source, loss.design
    # A sample of m rows costs m, and each later pass shrinks the gap by about parameters / m.
    size = min(math.sqrt(50 * source.n_rows * loss.size), source.n_rows / 6)
    if size < _ROWS_A_PARAMETER * loss.size or source.n_rows * design.row_cost < _WORTH_SAMPLING_NS:
        return design.class_shares_only().ravel(), None
    class_weights = design.profile.class_weights
    sample = source.sample(_class_rates(class_weights, source.n_rows, size))
    # A faint prior keeps the fit finite where the sample happens to be separable.
    faint = 0.05 * class_weights.sum() / size * design.unit_penalty(standardize=True)
    sampled = Loss(sample, design, np.maximum(loss.penalty, faint))
    start, solve = warm_start(sampled)
    point = converge(sampled, start, Rules(0.01 * loss.size / size, max_steps=50), solve).point
    if not _stands_for_all(sample, design):
        # Outliers that the sample never saw can make its fit worse than none.
        shares_only = -class_weights.dot(np.log(class_weights / class_weights.sum()))
        return (point if loss.evaluate(point)[0] < shares_only else design.class_shares_only().ravel()), None
    sampled.penalty = loss.penalty
    options = sampled.curvatures
    solve = options[opening_choice(options, _HESSIAN_PASSES * source.n_rows / sample.n_rows)].build(point)
    loss.hessian = sampled.hessian
    return point, solve


def _class_rates(class_weights: Floats, n_rows: int, size: float) -> Floats:
    """Chances per unit of weight that share the sample evenly, and keep a rare class whole."""
    ordered = np.sort(class_weights * (n_rows / class_weights.sum()))
    before = np.cumsum(ordered) - ordered
    quota = ((size - before) / np.arange(len(ordered), 0, -1)).max()
    return quota / class_weights


def _stands_for_all(sample: Source, design: Design) -> bool:
    """False where the sample missed or overstates something: a rare level, a sparse column, a heavy tail."""
    seen, whole = (
        np.concatenate([profile.deviation**2, profile.missing, profile.code_weights])
        for profile in (profile_of(sample, design.schema, design.n_classes), design.profile)
    )
    return bool(((seen >= whole / 2) & (seen <= 2 * whole) | (whole == 0)).all())
