"""QDA, LDA and naive Bayes: a Gaussian for each class."""

from numbers import Integral
from typing import Any, Literal

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.schema import Schema
from oddsmith.density.normal.em import Form
from oddsmith.density.normal.gaussians import diagonals
from oddsmith.errors import InputError
from oddsmith.generative.base import GenerativeClassifier, Holder
from oddsmith.generative.class_gaussians import ClassGaussians
from oddsmith.generative.leave_one_out import LeaveOneOut
from oddsmith.generative.shrinkage import read_shrinkage, shrink
from oddsmith.generative.training import HeldOut, Training


class GaussianClassifier(GenerativeClassifier):
    """With `shrinkage=0, calibrate=False` this is the textbook fit. `GenerativeClassifier` has the other parameters.

    Parameters
    ----------
    shrinkage : "auto" or a number from 0 to 1
        The share of a covariance that is borrowed from a simpler one. "auto" fades as rows grow.
    ddof : 0 or 1
        Taken from each class's number of rows, to divide by.

    Attributes
    ----------
    means_, variances_, covariances_
        For each class, over `numeric_names_`.
    """

    _measurements: ClassGaussians

    def __init__(
        self,
        shrinkage: float | Literal["auto"] = "auto",
        ddof: int = 0,
        calibrate: bool = True,
        *,
        priors: Any = None,
        smoothing: float = 1.0,
        positive: Any = None,
        base_rate: float | None = None,
    ) -> None:
        self.shrinkage = shrinkage
        self.ddof = ddof
        self.calibrate = calibrate
        self.priors = priors
        self.smoothing = smoothing
        self.positive = positive
        self.base_rate = base_rate

    def _fit_measurements(self, training: Training) -> tuple[ClassGaussians, Holder]:
        share, form, n_classes = read_shrinkage(self.shrinkage), self._form, len(training.classes)
        if not isinstance(self.ddof, Integral) or self.ddof not in (0, 1):
            raise InputError(f"ddof must be 0 or 1, but is {self.ddof!r}")
        shrunk = shrink(training, form, share, self.ddof)
        model = ClassGaussians.of(training, shrunk)

        def hold_out(rates: Floats) -> HeldOut:
            sample = training.source.spread(rates, training.most_taken(rates), training.counted)
            logs = np.zeros((n_classes, sample.n_rows))
            if len(model.used):
                scorer = LeaveOneOut(model, shrunk, training.has_gaps)
                logs[:] = sample.map(scorer.fill, n_classes, scorer.row_cost).T
            return HeldOut.of(sample, logs)

        return model, hold_out

    def _restore_measurements(self, state: dict[str, Any], schema: Schema, n_classes: int) -> ClassGaussians:
        return ClassGaussians.from_state(state, schema, n_classes)

    @property
    def means_(self) -> Floats:
        self._require_fit()
        return self._measurements.whole.means.copy()

    @property
    def variances_(self) -> Floats:
        self._require_fit()
        whole = self._measurements.whole
        return whole.for_each(diagonals(whole.covariances)).copy()

    @property
    def covariances_(self) -> Floats:
        return np.array([self._measurements.whole.matrix(k) for k in range(len(self.means_))])


class QDA(GaussianClassifier):
    """Quadratic discriminant analysis: each class has its own covariance, shrunk towards the pooled one."""

    _form = Form.FULL


class LDA(GaussianClassifier):
    """Linear discriminant analysis: the classes share `covariance_`, which is shrunk towards its diagonal."""

    _form = Form.TIED

    @property
    def covariance_(self) -> Floats:
        self._require_fit()
        return self._measurements.whole.matrix(0).copy()


class NaiveBayes(GaussianClassifier):
    """Within a class, columns are independent. Each variance is shrunk towards the column's pooled one."""

    _form = Form.DIAGONAL
