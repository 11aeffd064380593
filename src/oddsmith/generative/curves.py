"""Calibration curves: how far behind the leader a class really is, as a rising curve of how far Bayes' rule puts it.

Plain Bayes' rule gives log-odds in the thousands wherever a density is misspecified, so no one temperature serves.
The curve is piecewise linear on knots that widen, and each class has an offset. Two classes get a curve each.
If hundreds of rows show the curve to gain no more than noise would, the plain log-odds stand, short of the extremes.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from oddsmith.arrays import NOTHING, Array, Floats
from oddsmith.density.posterior import UNCALIBRATED
from oddsmith.kernels.posterior import EQUAL, Curves, add_expectations, scratch_for
from oddsmith.optimize.newton import converge
from oddsmith.optimize.objective import Curvature, Solve
from oddsmith.optimize.stopping import Rules

_KNOTS = np.array([0, 1, 2, 4, 8, 16, 32, 128, 1e3, 3e4, 1e9])
_WIDTHS = np.diff(_KNOTS)
# How much of a stretch has been passed, from the lesser of the distance and each knot after the first.
_STRETCHES = (np.eye(len(_WIDTHS)) - np.eye(len(_WIDTHS), k=-1)) / _WIDTHS[:, None]
# The prior on the log of each stretch's rise: its centre, and the deviation of what all share, of what neighbours
# share, and of what is a curve's own.
_USUAL_RISES = np.array([1, 1, 1.5, 1.5, 1, 0.7, 0.5, 0.3, 0.2, 0.1])
_COMMON, _SMOOTH, _OWN, _NEIGHBOURLY = 1.5, 0.7, 0.5, 0.6
_OFFSET_DEVIATION = 1.0
_PRICE, _ROWS_TO_TRUST, _PAST_THE_ROWS = 1.2, 500, 2.0
_NODES_A_STRETCH = 16
_SCORES_FOR_A_HESSIAN = 6_000
_TOLERANCE = 1e-10


def fit_curves(logs: Floats, target: Array, weight: Floats, shares: Floats) -> Curves:
    """From held-out log-densities, as (classes, rows). `weight` is in rows' worth, and `shares` are the priors."""
    n_classes, useful = len(logs), (logs.max(axis=0) > logs.min(axis=0) + EQUAL) & (weight > 0)
    if not useful.all():
        logs, target, weight = logs[:, useful], target[useful], weight[useful]
    scores = logs + np.log(shares)[:, None]
    behind = np.minimum(scores.max(axis=0) - scores, _KNOTS[-1])
    if n_classes == 2:
        behind, labels = _binned(behind[0] - behind[1], target, weight)
    else:
        labels = weight * (target == np.arange(n_classes)[:, None])
    # As if half a row of each class were any row, so that no probability outruns the rows behind it.
    totals, squares = (np.bincount(target, part, n_classes) for part in (weight, weight**2))
    doubt = 0.5 / (totals**2 / np.maximum(squares, 1e-300) + 1)
    labels = labels * (1 - doubt[:, None]) + shares[:, None] * (doubt @ labels)
    loss = _Loss(np.ascontiguousarray(behind), labels, shares)
    fit, plain = converge(loss, loss.centre, Rules(_TOLERANCE)), loss.plain(math.log1p(totals.sum()) + _PAST_THE_ROWS)
    # Fitting noise costs about half a unit of loss for each free parameter, and more if a row stands for several.
    price = _PRICE * loss.freedom(fit.solve) * max(squares.sum() / (totals.sum() or 1), 1)
    gain = loss.of_rows(plain)[0] - loss.of_rows(fit.point)[0]
    return np.log(shares), *loss.curves(fit.point if gain > price or totals.sum() < _ROWS_TO_TRUST else plain)[1:]


def _binned(log_odds: Floats, target: Array, weight: Floats) -> tuple[Floats, Array]:
    """Two classes' rows, each shared between the nearest two of a few hundred log-odds."""
    knots, last = np.concatenate([-_KNOTS[:0:-1], _KNOTS]), 2 * len(_WIDTHS) * _NODES_A_STRETCH
    marks = np.arange(len(knots)) * float(_NODES_A_STRETCH)
    places = np.interp(log_odds, knots, marks)
    below = np.minimum(places.astype(np.intp), last - 1)
    upper, cells = weight * (places - below), below + (last + 1) * target.astype(np.intp)
    labels = np.bincount(cells, weight - upper, 2 * last + 2) + np.bincount(cells + 1, upper, 2 * last + 2)
    labels = labels.reshape(2, -1)
    used = np.flatnonzero(labels.any(axis=0))
    return np.maximum(np.outer([1, -1], np.interp(used, marks, knots)), 0), labels[:, used]


@cache
def _prior_precision(n_curves: int) -> Floats:
    apart = np.abs(np.subtract.outer(*[np.arange(len(_WIDTHS))] * 2))
    shared, own = _COMMON**2 + _SMOOTH**2 * _NEIGHBOURLY**apart, _OWN**2 * _NEIGHBOURLY**apart
    return np.linalg.inv(np.tile(shared, (n_curves, n_curves)) + np.kron(np.eye(n_curves), own))


class _Loss:
    """Log loss and prior, of the logs of the rises followed by the offsets. `labels` holds weights, as `behind` is."""

    def __init__(self, behind: Floats, labels: Floats, shares: Floats) -> None:
        self._n_classes, self._n_curves = len(behind), 2 if len(behind) == 2 else 1
        self._behind, self._weight, self._n_rises = behind, labels.sum(axis=0), self._n_curves * len(_WIDTHS)
        self._observed = np.column_stack(
            [*(np.einsum("cn,cn->c", labels, np.minimum(behind, knot)) for knot in _KNOTS[1:]), labels.sum(axis=1)]
        )
        # The fewer the rows, the nearer the prior is to answering with the shares.
        trust = min((1 + math.log1p(self._weight.sum())) / _USUAL_RISES.sum(), 1)
        self.centre = np.concatenate([*[np.log(trust * _USUAL_RISES)] * self._n_curves, (1 - trust) * np.log(shares)])
        self._precision = np.eye(len(self.centre)) / _OFFSET_DEVIATION**2
        self._precision[: self._n_rises, : self._n_rises] = _prior_precision(self._n_curves)
        self._stride = 1 + behind.size // _SCORES_FOR_A_HESSIAN
        self.curvatures = [Curvature(self._curvature, 3.0, exact=self._stride == 1)]
        self._scratch, self._slopes = scratch_for(*behind.shape), np.zeros(self._n_rises)

    def _rises(self, point: Floats) -> Floats:
        return np.exp(np.minimum(point[: self._n_rises], 50)).reshape(self._n_curves, -1)

    def curves(self, point: Floats) -> Curves:
        weights = (self._rises(point) @ _STRETCHES).repeat(self._n_classes // self._n_curves, axis=0)
        return NOTHING, _KNOTS[1:], weights, point[self._n_rises :]

    def plain(self, most: float) -> Floats:
        """The point at which log-odds are unchanged up to about `most`, and then all but level."""
        rises = np.maximum(np.diff(np.minimum(_KNOTS, most)), _USUAL_RISES[-1])
        return np.concatenate([*[np.log(rises)] * self._n_curves, np.zeros(self._n_classes)])

    def freedom(self, solve: Solve) -> float:
        """How many parameters the rows decide, and not the prior."""
        return float(len(self.centre) - np.trace(solve(self._precision)))

    def of_rows(self, point: Floats) -> tuple[float, Floats]:
        """The log loss, and its derivatives as `add_expectations` lays them out."""
        curves, excess = self.curves(point), -self._observed
        value = np.vdot(curves[2], self._observed[:, :-1]) - curves[3] @ self._observed[:, -1]
        return float(value + add_expectations(self._behind, self._weight, curves, self._scratch, excess)), excess

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        (value, excess), pull = self.of_rows(point), self._precision @ (point - self.centre)
        by_curve = excess[:, :-1].reshape(self._n_curves, -1, len(_WIDTHS)).sum(axis=1)
        self._slopes = -(self._rises(point) * (by_curve @ _STRETCHES.T)).ravel()
        # Tolerances are relative, and with no rows the minimum would be zero.
        return 1 + value + float(pull @ (point - self.centre)) / 2, np.concatenate([self._slopes, excess[:, -1]]) + pull

    def _curvature(self, point: Floats) -> Solve:
        """The Hessian on some of the rows, less any part that is not positive."""
        behind = self._behind[:, :: self._stride]
        weight = self._weight[:: self._stride] * self._stride
        count = self._n_rises
        # How much of each stretch a class has fallen through: (stretches, classes, rows).
        fallen = np.clip((behind - _KNOTS[:-1, None, None]) / _WIDTHS[:, None, None], 0, 1)
        fallen = np.concatenate([fallen * side[:, None] for side in np.eye(2)]) if self._n_curves == 2 else fallen
        flat, rises = fallen.reshape(count, behind.size), self._rises(point).ravel()
        scores = point[count:, None] - (rises @ flat).reshape(behind.shape)
        chances = np.exp(scores - scores.max(axis=0))
        chances /= chances.sum(axis=0)
        means = np.concatenate([np.einsum("mcn,cn->mn", fallen, chances), chances])
        hessian = np.zeros(self._precision.shape)
        weighted = fallen * (chances * weight)
        hessian[:count, :count] = weighted.reshape(flat.shape) @ flat.T
        hessian[:count, count:] = weighted.sum(axis=2)
        hessian[count:, count:] = np.diag(chances @ weight)
        scale = np.concatenate([-rises, np.ones(len(chances))])
        hessian = (hessian - (means * weight) @ means.T) * scale * scale[:, None] + self._precision
        hessian[range(count), range(count)] += np.maximum(self._slopes, 0)
        root = dpotrf(hessian + np.diag(1e-13 * weight.sum() * scale**2))[0]
        return lambda vector: dpotrs(root, vector)[0]


def state_of_curves(curves: Curves) -> dict[str, Any] | None:
    return dict(zip(("log_shares", "knots", "weights", "offsets"), curves, strict=True)) if curves[0].size else None


def curves_from_state(state: dict[str, Any] | None, n_classes: int) -> Curves:
    if state is None:
        return UNCALIBRATED
    log_shares, knots, weights, offsets = (state[name] for name in ("log_shares", "knots", "weights", "offsets"))
    # Kernels trust these shapes.
    if (
        knots.ndim != 1
        or weights.shape != (n_classes, len(knots))
        or {log_shares.shape, offsets.shape} != {(n_classes,)}
    ):
        raise ValueError("the calibration does not match the classes")
    return log_shares, knots, weights, offsets
