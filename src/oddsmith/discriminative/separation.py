"""Find out whether a maximum-likelihood fit exists.

Where some columns separate the classes, the loss falls for ever and every Newton step moves some row's score
by 1 or more. Where a minimum exists, the steps vanish.
"""

from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from oddsmith.arrays import NOTHING, Floats
from oddsmith.data.block import Block
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.scoring import score_block
from oddsmith.kernels.linear import SCORES
from oddsmith.optimize.line_search import backtrack
from oddsmith.optimize.newton import converge
from oddsmith.optimize.objective import Solve
from oddsmith.optimize.stopping import History, Result, Rules, Stop

# Any closer, and the curvature along a separating direction would be lost in rounding.
_CHECK_AT = 1e-10
_VANISHED = 1e-3
_CONFIRMING_STEPS = 4
_REAL_PROGRESS = 1e-7
_DRIFTING = 0.05


class SeparationWarning(ConvergenceWarning):
    """No maximum-likelihood fit exists, because some columns separate the classes."""


def maximise_likelihood(
    loss: Loss, start: Floats, tolerance: float, solve: Solve | None, max_steps: int = 10_000
) -> Result:
    """As `converge`. If no minimum exists, `last_move` is a direction in which the loss falls for ever."""
    floor = 1e-9 * loss.design.profile.class_weights.min()
    rules = Rules(_CHECK_AT, max_steps, weight=loss.design.total_weight)
    result = converge(loss, start, rules._replace(floor=floor), solve)
    if result.stop is Stop.NO_MINIMUM:
        return result._replace(last_move=result.point)
    point, move, solve = result.point, result.last_move, result.solve
    changes = [_largest_change(loss, point, move)]
    while changes[-1] >= _VANISHED and (len(changes) <= _CONFIRMING_STEPS or changes[-1] < changes[-2] / 2):
        value, gradient = loss.evaluate(point)
        solve = loss.curvatures[-1].build(point)
        move = -solve(gradient)
        if landing := backtrack(loss.evaluate, point, value, move, float(gradient.dot(move))):
            point = landing.point
        changes.append(_largest_change(loss, point, move))
    if changes[-1] >= _VANISHED:
        # A far outlier looks like separation until its row is fitted. Then the loss falls again.
        onward = converge(loss, point, rules._replace(settled=loss.settled), solve)
        if onward.value < result.value * (1 - _REAL_PROGRESS):
            return _after(result, maximise_likelihood(loss, onward.point, tolerance, onward.solve, max_steps))
        return result._replace(stop=Stop.NO_MINIMUM, last_move=move)
    if len(changes) == 1 and tolerance >= _CHECK_AT:
        return result
    return _after(result, converge(loss, point, rules._replace(tolerance=tolerance), solve))


def _after(earlier: Result, later: Result) -> Result:
    history = History(*map(np.append, earlier.history, later.history, strict=False))
    return later._replace(n_steps=earlier.n_steps + later.n_steps, history=history)


def _largest_change(loss: Loss, point: Floats, move: Floats) -> float:
    """The most that the move changes any row's score. A loose bound often saves looking at the rows."""
    if (np.abs(move.reshape(loss.shape)) @ loss.design.reach).max() < 10 * _VANISHED:
        return 0.0

    def largest_in(part: Block) -> float:
        scores, changes = (
            np.abs(score_block(loss.design, theta.reshape(loss.shape), SCORES, part)) for theta in (point, move)
        )
        changes -= 1e-6 * scores  # An outlier's huge score moves by rounding alone.
        return float((np.where(part.weight[:, None] > 0, changes, 0.0) if part.weight.size else changes).max())

    def add(largest: float | None, block: Block) -> float:
        return max(largest or 0.0, *map(largest_in, block.parts(loss.design.n_classes)))

    return loss.source.fold(add, max, loss.design.row_cost)


class Separation(NamedTuple):
    columns: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()  # The same, but with each level or missing value by name.
    drift: Floats = NOTHING  # A Newton step of each score that has no end. Empty if every row is separated.


def separation_in(loss: Loss, result: Result) -> Separation:
    """From what `maximise_likelihood` found, the strongest first."""
    if result.stop is not Stop.NO_MINIMUM:
        return Separation()
    design, move = loss.design, result.last_move.reshape(loss.shape)
    move = move[1:] - move[0] if len(move) > 1 else move
    commonest = [slots.start + int(design.means[slots].argmax()) for slots in design.categories]
    features, columns, names = design.terms
    sizes = np.abs(design.against_levels(move, commonest)).max(axis=0)
    # Where every row is separated, every coefficient grows, and those that matter grow fastest.
    is_complete = result.last_move is result.point
    sizes = (sizes * (design.deviations if is_complete else design.reach))[features]
    least = sizes.max() / 4 if is_complete else min(sizes.max() / 4, _DRIFTING)
    strong = [at for at in np.argsort(-sizes.round(3), kind="stable") if sizes[at] >= least]
    terms = (names[at] if features[at] >= design.numbers.stop and not is_complete else columns[at] for at in strong)
    return Separation(
        tuple(dict.fromkeys(columns[at] for at in strong)),
        tuple(dict.fromkeys(terms)),
        NOTHING if is_complete else move,
    )
