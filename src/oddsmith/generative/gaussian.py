"""QDA, LDA and naive Bayes: a Gaussian for each class."""

from functools import partial
from typing import Any, Literal

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.schema import Schema
from oddsmith.density.normal.em import Form
from oddsmith.density.normal.gaussians import diagonals
from oddsmith.errors import listed, warn
from oddsmith.generative.base import GenerativeClassifier
from oddsmith.generative.calibration import Holder
from oddsmith.generative.class_gaussians import ClassGaussians
from oddsmith.generative.folds import by_folds
from oddsmith.generative.leave_one_out import leave_one_out
from oddsmith.generative.shrinkage import shrink
from oddsmith.generative.training import Training
from oddsmith.settings import is_auto, number_in, whole_number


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
        device: str = "cpu",
    ) -> None:
        self.shrinkage = shrinkage
        self.ddof = ddof
        self.calibrate = calibrate
        self.priors = priors
        self.smoothing = smoothing
        self.positive = positive
        self.base_rate = base_rate
        self.device = device

    def _fit_measurements(self, training: Training) -> tuple[ClassGaussians, Holder]:
        share = None if is_auto(self.shrinkage) else number_in("shrinkage", self.shrinkage, "[0, 1]", '"auto"')
        whole_number("ddof", self.ddof, 0, 1)
        shrunk = shrink(training, self._form, share, self.ddof)
        model, singular = ClassGaussians.of(training, shrunk)
        if singular.any():
            whose = "the classes" if self._form is Form.TIED else f"class {listed(training.classes[singular].tolist())}"
            problem = f"the covariance of {whose} is singular, so Bayes' rule gives all but 0 or 1"
            warn(f'{problem}; shrinkage="auto" gives a sound fit', UserWarning)
        if not (training.has_gaps and self._form.is_full):
            return model, partial(leave_one_out, training, model, shrunk)

        def refit(part: Training) -> ClassGaussians:  # EM spreads a row's sway to other rows, past any downdate.
            return ClassGaussians.of(part, shrink(part, self._form, share, self.ddof))[0]

        return model, partial(by_folds, training, refit)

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
