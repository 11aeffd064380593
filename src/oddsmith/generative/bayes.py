"""Bayes' rule over any density."""

from copy import copy
from functools import partial
from typing import Any, Self

from sklearn.base import clone

from oddsmith.arrays import Floats
from oddsmith.data.schema import Schema
from oddsmith.density.independent import Independent
from oddsmith.density.kde import KDE
from oddsmith.density.mixture import GaussianMixture
from oddsmith.density.saved import is_ours
from oddsmith.generative.bandwidth import choose_bandwidth
from oddsmith.generative.base import GenerativeClassifier
from oddsmith.generative.calibration import Holder
from oddsmith.generative.class_densities import AnyDensity, ClassDensities
from oddsmith.generative.class_rows import ClassRows
from oddsmith.generative.folds import by_folds
from oddsmith.generative.own_density import OwnDensity
from oddsmith.generative.training import Training
from oddsmith.settings import is_auto


class BayesClassifier(GenerativeClassifier):
    """A copy of `density` fitted to each class's numeric columns. `GenerativeClassifier` has the other parameters.

    Parameters
    ----------
    density : a density, optional
        By default `KDE()`. A KDE's "auto" bandwidth is then one for all classes, chosen by leave-one-out log loss.
        Your own needs `fit`, and `score_samples` or `logpdf`.

    Attributes
    ----------
    densities_
        Each class's fitted density.
    bandwidth_
        The bandwidth along each of `numeric_names_`, if the classes have KDEs that share one.
    """

    _measurements: ClassDensities
    _needs_rows = True
    _most_tuned_columns = 64  # With more, the bandwidths only move together.

    def __init__(
        self,
        density: Any = None,
        calibrate: bool = True,
        *,
        priors: Any = None,
        smoothing: float = 1.0,
        positive: Any = None,
        base_rate: float | None = None,
        device: str = "cpu",
    ) -> None:
        self.density = density
        self.calibrate = calibrate
        self.priors = priors
        self.smoothing = smoothing
        self.positive = positive
        self.base_rate = base_rate
        self.device = device

    def _fit_measurements(self, training: Training) -> tuple[ClassDensities, Holder]:
        template = KDE() if self.density is None else self.density
        rows = ClassRows(training, template._takes_gaps if is_ours(template) else OwnDensity(template)._takes_gaps)
        template = _adapted(template, rows, self._most_tuned_columns)
        n_densities = len(training.classes) if len(training.mean) else 0
        densities = list(map(copy, [_copy(template)] * n_densities))
        model = rows.fit(densities)
        # A rule would choose its bandwidth with the row that is then left out.
        if not n_densities or (_has_fixed_kernels(template) and not training.has_gaps):
            return model, partial(rows.leave_one_out, [kde._smoother for kde in densities if isinstance(kde, KDE)])

        def refit(part: Training) -> ClassDensities:
            fresh = [each._settled() if isinstance(each, GaussianMixture) else _copy(template) for each in densities]
            return ClassRows(part, densities[0]._takes_gaps).fit(fresh)

        return model, partial(by_folds, training, refit)

    def _settled(self) -> Self:
        model = super()._settled()
        return model.set_params(density=KDE(self.bandwidth_)) if self.density is None and self.densities_ else model

    def _restore_measurements(self, state: dict[str, Any], schema: Schema, n_classes: int) -> ClassDensities:
        return ClassDensities.from_state(state, schema, n_classes)

    @property
    def densities_(self) -> list[Any]:
        self._require_fit()
        return [each.estimator if isinstance(each, OwnDensity) else each for each in self._measurements.densities]

    @property
    def bandwidth_(self) -> Floats:
        widths = {tuple(density.bandwidth_) for density in self.densities_}
        if len(widths) != 1:
            raise AttributeError("the classes do not share a bandwidth; see densities_")
        return self.densities_[0].bandwidth_.copy()


def _copy(density: Any) -> AnyDensity:
    return clone(density) if is_ours(density) else OwnDensity(density)


def _has_fixed_kernels(density: Any) -> bool:
    return type(density) is KDE and not isinstance(density.bandwidth, str)


def _adapted(density: Any, rows: ClassRows, most_tuned_columns: int) -> Any:
    """The density to fit to each class."""
    schema = rows.training.layout.schema
    if type(density) is Independent:
        return clone(density)._for_numbers_of(schema)
    if type(density) is KDE and is_auto(density.bandwidth) and schema.numeric:
        per_gaussian = density._shape(len(schema.numeric)).widths_per_gaussian()
        return clone(density).set_params(bandwidth=choose_bandwidth(rows, most_tuned_columns) * per_gaussian)
    return density
