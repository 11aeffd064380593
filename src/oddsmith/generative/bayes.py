"""Bayes' rule over any density."""

from functools import partial
from typing import Any

from sklearn.base import clone

from oddsmith.arrays import Floats
from oddsmith.data.schema import Schema
from oddsmith.density.independent import Independent
from oddsmith.density.kde import KDE
from oddsmith.density.saved import is_ours
from oddsmith.density.smoothing.smoother import Smoother
from oddsmith.generative.bandwidth import choose_bandwidth
from oddsmith.generative.base import GenerativeClassifier, Holder
from oddsmith.generative.class_densities import AnyDensity, ClassDensities
from oddsmith.generative.class_rows import ClassRows
from oddsmith.generative.folds import by_folds
from oddsmith.generative.own_density import OwnDensity
from oddsmith.generative.training import Training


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

    def __init__(
        self,
        density: Any = None,
        calibrate: bool = True,
        *,
        priors: Any = None,
        smoothing: float = 1.0,
        positive: Any = None,
        base_rate: float | None = None,
    ) -> None:
        self.density = density
        self.calibrate = calibrate
        self.priors = priors
        self.smoothing = smoothing
        self.positive = positive
        self.base_rate = base_rate

    def _fit_measurements(self, training: Training) -> tuple[ClassDensities, Holder]:
        given, schema = KDE() if self.density is None else self.density, training.layout.schema
        template: AnyDensity = clone(given) if is_ours(given) else OwnDensity(given)
        rows, densities = ClassRows(training, template._takes_gaps), list[AnyDensity]()
        if schema.numeric:
            if isinstance(template, KDE) and isinstance(template.bandwidth, str) and template.bandwidth == "auto":
                template.bandwidth = choose_bandwidth(rows) * template._shape(len(schema.numeric)).widths_per_gaussian()
            if isinstance(template, Independent):
                template = template._for_numbers_of(schema)
            densities = [clone(template) if is_ours(template) else OwnDensity(given) for _ in training.classes]
        model = rows.fit(densities)
        estimates = [getattr(density, "_estimate", None) for density in densities]
        smoothers = [estimate for estimate in estimates if isinstance(estimate, Smoother)]
        if len(smoothers) == len(densities) and not training.has_gaps:
            return model, partial(rows.leave_one_out, smoothers)

        def refit(part: Training) -> ClassDensities:
            return ClassRows(part, template._takes_gaps).fit([density._settled() for density in densities])

        return model, partial(by_folds, training, refit)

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
