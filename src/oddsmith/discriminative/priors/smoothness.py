"""Choose a prior variance for each group of coefficients, by the marginal likelihood in Laplace's approximation.

Its slope against a group's log variance is half of: the group's penalised sum of squares, less the number of its
coefficients that the data determine. The log variances of groups of one kind are given a normal prior about their
common mean, so a column with few rows to go on is about as smooth as the others. Fisher scoring finds the peak.
"""

import math
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.discriminative.block_hessian import BlockHessian
from oddsmith.discriminative.class_hessian import MAX_CLASS_CELLS, ClassHessian
from oddsmith.discriminative.exact_hessian import MAX_PARAMETERS, ExactHessian
from oddsmith.discriminative.loss import Hessian, Loss
from oddsmith.discriminative.warm_start import warm_start
from oddsmith.optimize.newton import converge
from oddsmith.optimize.objective import Curvature, Solve
from oddsmith.optimize.stopping import Result, Rules

# For each kind of group: the log variance that is expected, and how far a group strays from its kind's mean.
_KINDS = {"trend": (-1.0, 0.1), "curve": (-3.0, 1.5), "pair": (-5.0, 1.5), "levels": (-2.0, 1.5)}
_KIND_DEVIATION = 2.5
_MAX_ROUNDS, _ROUGH_ROUNDS = 20, 3
_SETTLED = 0.1  # A gain in log evidence too small to go on for.
_STALE = 0.02  # A relative change in total curvature that calls for a new Hessian.
_CLOSE = 0.1  # How far above its minimum a round may leave the loss.
_LONGEST_MOVE, _FORETOLD_STEPS = 2.5, 3
_MANY_ROWS = 50_000
_EXACT_CLASSES = 5


class Smoothness(NamedTuple):
    variance: float  # of the trends
    start: Floats
    solve: Solve


class _Fixed:
    """The loss with no offer of a new Hessian, so that the search is the same for counts as for repeated rows."""

    def __init__(self, loss: Loss, solve: Solve, exact: bool) -> None:
        self._loss, self.curvatures = loss, [Curvature(lambda point: solve, math.inf, exact)]

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        return self._loss.evaluate(point)


class _Groups:
    """Features in no group are the trends, indicators and point masses, which share a variance."""

    def __init__(self, loss: Loss, groups: list[tuple[str, Indices]]) -> None:
        design = loss.design
        members = [(kind, 1 + features) for kind, features in groups]
        members += [("levels", np.arange(slots.start, slots.stop)) for slots in design.categories]
        self.of_feature = np.zeros(design.n_features, int)
        for number, (_, features) in enumerate(members, 1):
            self.of_feature[features] = number
        kinds = np.array(["trend", *(kind for kind, _ in members)])
        self.centre, own = np.transpose([_KINDS[kind] for kind in kinds])
        self._precision = np.linalg.inv(np.diag(own**2) + _KIND_DEVIATION**2 * (kinds == kinds[:, None]))
        self._counted = design.active & (loss.penalty > 0)

    def _totals(self, values: Floats) -> Array:
        return np.bincount(self.of_feature, np.where(self._counted, values.sum(axis=0), 0.0), len(self.centre))

    def move(self, logs: Floats, squares: Floats, determined: Floats) -> tuple[Floats, float]:
        """A step for the log variances, and what it should gain."""
        slope = self._totals(squares - determined) / 2 - self._precision @ (logs - self.centre)
        information = self._totals(determined + determined**2) / 4
        step = np.linalg.solve(np.diag(information) + self._precision, slope)
        # The squares fall about exponentially as a variance rises.
        return np.clip(
            np.where(step > 0, np.log1p(np.abs(step)), step), -_LONGEST_MOVE, _LONGEST_MOVE
        ), step @ slope / 2


def _kind_of_hessian(loss: Loss) -> type[Hessian]:
    n_scores, n_features = loss.shape
    if loss.size <= MAX_PARAMETERS and n_scores <= _EXACT_CLASSES:
        return ExactHessian
    return ClassHessian if n_scores > 1 and n_scores * n_features**2 <= MAX_CLASS_CELLS else BlockHessian


def choose_smoothness(loss: Loss, groups: list[tuple[str, Indices]], worth: float, rough: bool = False) -> Smoothness:
    """`loss.penalty` is the penalty at unit variances on entry, and the chosen one on return."""
    grouped, unit_penalty, kind = _Groups(loss, groups), loss.penalty / worth, _kind_of_hessian(loss)
    logs, point, gain = grouped.centre, loss.design.class_shares_only().ravel(), math.inf
    loss.penalty = unit_penalty * np.exp(-logs)[grouped.of_feature]
    if is_large := loss.source.n_rows > _MANY_ROWS:
        point = warm_start(loss)[0]
    # A sample's Hessian serves throughout, if it is of the kind wanted.
    built_at, hessian = math.inf, loss.hessian if isinstance(loss.hessian, kind) else None
    is_sampled, n_steps = hessian is not None, 3 if kind is ExactHessian else 15
    for number in range(_ROUGH_ROUNDS if rough else _MAX_ROUNDS):
        value, _, curvature = loss.measure(point)
        if hessian is None or (abs(curvature / built_at - 1) > _STALE and not is_sampled):
            hessian, built_at = loss.renew(kind, point), curvature
        solve = hessian.solver(loss.penalty)
        result = converge(
            _Fixed(loss, solve, kind is ExactHessian), point, Rules(_CLOSE / (worth * value), n_steps), solve
        )
        point = result.point
        if gain < _SETTLED:
            break
        if number or is_large:  # A Hessian at the class shares knows nothing of the fit.
            logs, point, gain = _ascend(loss, hessian, grouped, logs, result, unit_penalty, worth)
    return Smoothness(math.exp(logs[0]) * worth, point, solve)


def _ascend(
    loss: Loss, hessian: Hessian, grouped: _Groups, logs: Floats, fit: Result, unit_penalty: Floats, worth: float
) -> tuple[Floats, Floats, float]:
    """Better log variances, the fit that they should give, and the first step's gain. It sets `loss.penalty`.

    The whole Hessian foretells how the fit answers, so with it a few steps can be taken without reading the rows.
    """
    point, first_penalty, taken = fit.point, loss.penalty, list[tuple[Floats, float]]()
    for _ in range(_FORETOLD_STEPS if isinstance(hessian, ExactHessian) else 1):
        theta, before = point.reshape(loss.shape), loss.penalty
        determined = np.clip(1 - before * hessian.variances(before), 0, 1)
        step, gain = grouped.move(logs, worth * before * theta**2, determined)
        logs = logs + step
        taken.append((logs, gain))
        loss.penalty = unit_penalty * np.exp(-logs)[grouped.of_feature]
        if isinstance(hessian, ExactHessian):
            point = point - hessian.solver(loss.penalty)(((loss.penalty - before) * theta).ravel())
        if gain < _SETTLED:
            break
    first_logs, first_gain = taken[0]
    unmoved = fit.value + np.sum((loss.penalty - first_penalty) * fit.point.reshape(loss.shape) ** 2) / 2
    if point is not fit.point and loss.evaluate(point)[0] > unmoved + _CLOSE / worth:
        # Where classes are nearly separated the forecast overshoots, and its squares would widen the prior further.
        logs, point = first_logs, fit.point
        loss.penalty = unit_penalty * np.exp(-logs)[grouped.of_feature]
    return logs, point, first_gain
