"""What a second look at the training rows shows of a fit: its likelihood, its uncertainty, and what is amiss."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from oddsmith.arrays import NOTHING, Floats, Indices
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.exact_hessian import MAX_PARAMETERS, information
from oddsmith.discriminative.functions.knots import values_of
from oddsmith.discriminative.grams import mirrored
from oddsmith.discriminative.inference.rank import Dependence, dependence_in, free_places, independent_of_earlier
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.separation import maximise_likelihood, separating_columns
from oddsmith.optimize.stopping import Stop

_USUAL_RANGE = np.array([0.005, 0.5, 0.995])
_AT_THE_OPTIMUM = 1e-3  # A squared distance from it, in standard errors.
_SEARCHED_FOR_SEPARATION = 600
_RANGED_COLUMNS = 2_500


class Findings(NamedTuple):
    """Under sampling weights, `log_likelihood` and `covariance` are those of `n_rows`, the effective sample size."""

    log_likelihood: float
    n_rows: float
    ranges: Floats  # (3, numeric columns): a low value, the median and a high value; or empty
    covariance: Floats = NOTHING  # of the flattened coefficients; empty if there is none
    freedom: Floats = NOTHING  # For each feature, how many coefficients the rows determine.
    is_optimum: bool = False
    redundant: tuple[int, ...] = ()
    null: Floats = NOTHING  # See `Dependence`.
    separating: tuple[str, ...] = ()

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {
            "covariance": self.covariance[np.tril_indices(len(self.covariance))] if self.covariance.size else NOTHING
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], n_numbers: int, shape: tuple[int, ...]) -> Self:
        found, size = cls(**state), math.prod(shape)
        covariance = found.covariance
        if covariance.size:
            if covariance.shape != (size * (size + 1) // 2,):
                raise ValueError("the covariance does not match the coefficients")
            covariance = np.zeros((size, size))
            covariance[np.tril_indices(size)] = found.covariance
            covariance = mirrored(covariance)
        expected = [
            (found.ranges, (3, n_numbers)),
            (found.freedom, shape[-1:]),
            (found.null, (len(found.redundant), shape[-1])),
        ]
        if any(array.size and array.shape != wanted for array, wanted in expected):
            raise ValueError("the findings do not match the columns")
        redundant, separating = tuple(map(int, found.redundant)), tuple(map(str, found.separating))
        return found._replace(covariance=covariance, redundant=redundant, separating=separating)


def usual_ranges(source: Source, design: Design) -> Floats:
    if not 0 < len(design.schema.numeric) <= _RANGED_COLUMNS:
        return NOTHING
    return np.transpose([column.quantiles(_USUAL_RANGE) for column in values_of(source, design)])


class Examination(NamedTuple):
    """A fit with its rows, so that fits which nobody examines pay nothing for it."""

    inputs: Source
    input_design: Design
    loss: Loss
    theta: Floats
    value: float  # of `loss` there, when the fit ended
    worth: float
    has_zeros: bool  # Those of a Laplace prior are fixed, and the rest are conditional on them.
    is_plain: bool  # A spline's features are meant to overlap, so neither that nor separation is news.
    separating: list[str] | None

    def findings(self) -> Findings | None:
        """None if the rows are no longer those that were fitted."""
        loss, design, point = self.loss, self.loss.design, self.theta.ravel()
        sums = loss.sums(point)
        value, gradient = loss.with_prior(point, sums)
        if not abs(value - self.value) <= 1e-6 * abs(self.value) + 1e-9 * design.profile.class_weights.min():
            return None
        ranges = usual_ranges(self.inputs, self.input_design)
        found = Findings(
            -self.worth * float(sums[-2]),
            self.worth * loss.total_weight,
            ranges,
            separating=tuple(self.separating or ()),
        )
        if loss.size > MAX_PARAMETERS:
            return found
        dependence = dependence_in(loss.source, design)
        if self.is_plain or not loss.penalty.any():
            found = found._replace(redundant=tuple(dependence.redundant.tolist()), null=dependence.null)
        if self.separating:
            return found
        covariance, freedom = self._covariance(self._free(dependence))
        is_optimum = self.worth**2 * gradient @ covariance @ gradient < _AT_THE_OPTIMUM
        return found._replace(
            covariance=covariance, freedom=freedom, is_optimum=bool(is_optimum), separating=self._separating()
        )

    def _free(self, dependence: Dependence) -> Indices:
        design = self.loss.design
        if not (self.has_zeros or self.loss.penalty.any()):
            return free_places(design, dependence.independent)
        free = design.active & ((self.theta != 0) | (not self.has_zeros))
        free[:, 0] = np.arange(design.n_scores) >= (design.n_scores > 1)
        return free.ravel().nonzero()[0]

    def _covariance(self, free: Indices) -> tuple[Floats, Floats]:
        loss = self.loss
        penalty = np.tile(loss.penalty, loss.shape[0])
        precision = information(loss.source, loss.design, self.theta)[np.ix_(free, free)] + np.diag(penalty[free])
        kept = independent_of_earlier(precision)
        inverse = (
            mirrored(dpotri(dpotrf(precision[np.ix_(kept, kept)], lower=True)[0], lower=True)[0]) if kept.any() else 0.0
        )
        covariance, free = np.zeros((loss.size, loss.size)), free[kept]
        covariance[np.ix_(free, free)] = inverse
        freedom = np.isin(np.arange(loss.size), free) - penalty * covariance.diagonal()
        return covariance / self.worth, np.maximum(freedom.reshape(loss.shape).sum(axis=0), 0.0)

    def _separating(self) -> tuple[str, ...]:
        """A prior hides separation, so it is looked for without one."""
        if self.separating is not None or not self.is_plain or self.loss.size > _SEARCHED_FOR_SEPARATION:
            return ()
        bare = Loss(self.loss.source, self.loss.design, 0.0 * self.loss.penalty)
        result = maximise_likelihood(bare, self.theta.ravel(), 1e-10, None, max_steps=200)
        return tuple(separating_columns(bare, result.last_move)) if result.stop is Stop.NO_MINIMUM else ()
