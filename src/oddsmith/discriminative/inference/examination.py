"""The second look at the training rows, which gives a fit's findings."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpotri

from oddsmith.arrays import NOTHING, Floats, Indices
from oddsmith.data.profile import profile_of
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.exact_hessian import MAX_PARAMETERS, information
from oddsmith.discriminative.functions.knots import ROUGH_ROWS, Values, masses_of, values_of
from oddsmith.discriminative.grams import mirrored
from oddsmith.discriminative.inference.findings import Findings
from oddsmith.discriminative.inference.rank import Dependence, dependence_in, free_places, independent_of_earlier
from oddsmith.discriminative.inference.summary import INTERCEPT
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.separation import Separation, maximise_likelihood, separation_in

SEARCHED_FOR_SEPARATION = 600
_TAIL = 0.005
_AT_THE_OPTIMUM = 1e-3  # A squared distance from it, in standard errors.
_SHORT_STEP = 0.25
_RANGED_COLUMNS = 2_500
_FEW_VALUES = 7


def usual_values(source: Source, design: Design, n_rows: float) -> tuple[Floats, Floats]:
    """The findings' `ranges` and `masses`. A range leaves out the masses, which may be sentinels far from the rest."""
    if not 0 < len(design.schema.numeric) <= _RANGED_COLUMNS:
        return NOTHING, NOTHING
    ranges, found = [], []
    for position, column in enumerate(values_of(source, design, ROUGH_ROWS)):
        rest = column
        if len(column.values) > _FEW_VALUES and (masses := masses_of(column, n_rows, _TAIL / 2)).size:
            found += [(position, value) for value in masses]
            shares = column.shares * ~np.isin(column.values, masses)
            rest = Values(column.values, shares / shares.sum())
        low, high = rest.quantiles(np.array([_TAIL, 1 - _TAIL]))
        low, high = (low, high) if low < high else column.values[[0, -1]]
        ranges.append((low, column.quantiles(np.array([0.5]))[0], high))
    return np.transpose(ranges), np.array(found, np.float64)


class Examination(NamedTuple):
    """A fit with its rows, so that fits which nobody examines pay nothing for it."""

    inputs: Source
    input_design: Design
    loss: Loss
    theta: Floats
    value: float  # of `loss` there, when the fit ended
    worth: float
    has_zeros: bool  # Those of a Laplace prior are fixed, and the rest are conditional on them.
    is_plain: bool  # A spline's features are meant to overlap, so under a prior its columns are checked instead.
    separation: Separation | None  # None if the fit did not look.

    @property
    def has_prior(self) -> bool:
        return bool(self.has_zeros or self.loss.penalty.any())

    def findings(self) -> Findings | None:
        """None if the rows are no longer those that were fitted."""
        loss, point, n_rows = self.loss, self.theta.ravel(), self.worth * self.loss.total_weight
        sums = loss.sums(point)
        value, gradient = loss.with_prior(point, sums)
        if self._has_changed(value):
            return None
        found = Findings(-self.worth * float(sums[-2]), n_rows, *usual_values(self.inputs, self.input_design, n_rows))
        checked = loss if self.is_plain or not self.has_prior else Loss(self.inputs, self.input_design, NOTHING)
        separation, found = self.separation, found._replace(is_weighted=self.worth != 1, separating=None)
        if loss.size <= MAX_PARAMETERS:
            curvature = information(loss.source, loss.design, self.theta)
            dependence = dependence_in(checked.source, checked.design, curvature if checked is loss else None)
            found = found._replace(redundant=_named(checked.design, dependence))
            if separation is None and checked is loss and _is_near_a_maximum(loss, sums[:-2], curvature, dependence):
                separation = Separation()
        if separation := separation or self._hidden_separation(checked):
            found = found._replace(separating=separation.columns, separating_terms=separation.terms)
        if loss.size > MAX_PARAMETERS:
            return found
        drift = NOTHING if self.separation is None else self.separation.drift
        if self.separation is not None and self.separation.columns and not drift.size:
            return found
        covariance, freedom, lost = self._covariance(curvature, self._free(dependence))
        if not self.has_prior:
            null = dependence.null / (np.abs(dependence.null) * loss.design.reach).max(axis=1, keepdims=True)
            found = found._replace(loose=np.vstack([null, drift.reshape(-1, loss.shape[1])]))
        if not covariance.any() or (lost and not (self.has_prior or drift.size)):
            return found._replace(freedom=freedom, unresolved=() if drift.size else lost)
        is_optimum = self.worth**2 * gradient @ covariance @ gradient < _AT_THE_OPTIMUM
        return found._replace(covariance=covariance, freedom=freedom, is_optimum=bool(is_optimum))

    def _has_changed(self, value: float) -> bool:
        design = self.input_design
        if not abs(value - self.value) <= 1e-6 * abs(self.value) + 1e-9 * design.profile.class_weights.min():
            return True
        if not self.has_zeros:  # The loss has shown every column.
            return False
        now, then = profile_of(self.inputs, design.schema, design.n_classes), design.profile
        shifts = np.abs(now.mean - then.mean) + np.abs(now.deviation - then.deviation)
        return bool((shifts > 1e-6 * then.deviation + 1e-12 * np.abs(then.mean)).any())

    def _hidden_separation(self, checked: Loss) -> Separation | None:
        """A prior hides separation, so it is looked for without one."""
        if checked.size > SEARCHED_FOR_SEPARATION:
            return None
        bare = Loss(checked.source, checked.design, np.zeros(checked.shape[1]))
        start = self.theta if checked is self.loss else bare.design.class_shares_only()
        return separation_in(bare, maximise_likelihood(bare, start.ravel(), 1e-10, None, max_steps=200))

    def _free(self, dependence: Dependence) -> Indices:
        design = self.loss.design
        if not self.has_prior:
            return free_places(design, dependence.independent)
        free = design.active & ((self.theta != 0) | (not self.has_zeros))
        free[:, 0] = np.arange(design.n_scores) >= (design.n_scores > 1)
        return free.ravel().nonzero()[0]

    def _covariance(self, curvature: Floats, free: Indices) -> tuple[Floats, Floats, tuple[str, ...]]:
        """With each feature's freedom, and the terms that had to be taken as known."""
        loss = self.loss
        penalty = np.tile(loss.penalty, loss.shape[0])
        precision = curvature[np.ix_(free, free)] + np.diag(penalty[free])
        kept = independent_of_earlier(precision)
        covariance = np.zeros((loss.size, loss.size))
        if kept.any():
            factor, failed = dpotrf(precision[np.ix_(kept, kept)], lower=True)
            if not failed and np.isfinite(inverse := mirrored(dpotri(factor, lower=True)[0])).all():
                covariance[np.ix_(free[kept], free[kept])] = inverse
            else:
                kept[:] = False
        counted = free[kept] if self.has_prior else free
        freedom = (np.isin(np.arange(loss.size), counted) - penalty * covariance.diagonal()).reshape(loss.shape)
        names = _names_by_feature(loss.design)
        lost = dict.fromkeys(names[place % loss.shape[1]] for place in free[~kept].tolist())
        return covariance / self.worth, np.maximum(freedom.sum(axis=0), 0.0), tuple(lost)


def _is_near_a_maximum(loss: Loss, gradient: Floats, curvature: Floats, dependence: Dependence) -> bool:
    """Whether a Newton step for the likelihood alone moves every score by less than separation would."""
    free, step = free_places(loss.design, dependence.independent), np.zeros(loss.size)
    _, step[free], failed = dposv(curvature[np.ix_(free, free)], gradient[free])
    return not failed and bool((np.abs(step.reshape(loss.shape)) @ loss.design.reach).max() < _SHORT_STEP)


def _names_by_feature(design: Design) -> dict[int, str]:
    return {0: INTERCEPT} | dict(zip(design.terms[0].tolist(), design.terms[2], strict=True))


def _named(design: Design, dependence: Dependence) -> tuple[tuple[str, ...], ...]:
    names = _names_by_feature(design)
    return tuple(
        (names[feature], *(names[other] for other in null.nonzero()[0].tolist() if other != feature))
        for feature, null in zip(dependence.redundant.tolist(), dependence.null, strict=True)
    )
