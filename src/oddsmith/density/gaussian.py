"""One Gaussian."""

from typing import Self

import numpy as np
from sklearn.base import clone

from oddsmith.arrays import Floats
from oddsmith.data.source import Source
from oddsmith.density.normal.em import Form, fit_from, maximise
from oddsmith.density.normal.family import NormalFamily
from oddsmith.density.normal.gaussians import Gaussians, check_size
from oddsmith.density.normal.moments import Moments
from oddsmith.density.normal.search import REMEDY
from oddsmith.density.normal.training import Training
from oddsmith.optimize.fixed_point import Limits

_LEAST_IN_DEVIATIONS = 1e-5  # so that dependent columns have a finite density
_LIMITS = Limits(1e-13, 10_000)


class Gaussian(NormalFamily):
    """The Gaussian of maximum likelihood. A row with some values missing counts for those that it has.

    Parameters
    ----------
    covariance_type : "full", "diag" or "spherical"
        With one Gaussian, "tied" is "full".
    device : "cpu" or "cuda"
        Where the work runs. An array that is already on the GPU is used there, whichever this is.

    Attributes
    ----------
    mean_, covariance_
        A vector, and a matrix whatever the type.
    """

    def __init__(self, covariance_type: str = "full", *, device: str = "cpu") -> None:
        self.covariance_type = covariance_type
        self.device = device

    def _first_moments(self, source: Source, n_columns: int, form: Form) -> Moments:
        check_size(form.is_full, n_columns, REMEDY)
        return Moments.of_classes(source, (1, n_columns), 1, form.is_full)

    def _estimate(self, training: Training, form: Form) -> Gaussians:
        n_columns = len(training.mean)
        floor = np.maximum(_LEAST_IN_DEVIATIONS * training.deviation, training.least) ** 2
        floor = np.full(n_columns, floor.min()) if form is Form.SPHERICAL else floor
        if not (training.has_gaps and form.is_full):
            return maximise(training.moments or self._first_moments(training.source, n_columns, form), form, floor)
        start = Gaussians(np.zeros(1), training.mean[None], np.diag(training.deviation**2)[None])
        return fit_from(training.source, start, form, floor, _LIMITS).model

    @property
    def mean_(self) -> Floats:
        return self._fitted_gaussians().means[0].copy()

    @property
    def covariance_(self) -> Floats:
        return self._fitted_gaussians().matrix(0).copy()

    def _settled(self) -> Self:
        return clone(self)
