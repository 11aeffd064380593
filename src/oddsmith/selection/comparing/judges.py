"""What is measured of a model's held-out predictions: for classes, and for a number."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.conditional.estimator import ConditionalDensity
from oddsmith.data.target import class_totals
from oddsmith.decision.amounts import pinball_losses
from oddsmith.decision.base_rate import weights_at_base_rate
from oddsmith.decision.correction import correct_base_rate
from oddsmith.decision.plan import Costs, make_plan
from oddsmith.decision.probabilities import read_probabilities
from oddsmith.errors import InputError, counted, listed
from oddsmith.selection import metrics
from oddsmith.selection.comparing.entrants import Entrant
from oddsmith.selection.folds import Fold

Predicted = tuple[Floats, float]  # A row for each test row, and the seconds that the fit took.


class Judge(ABC):
    """The test rows of all folds lie end to end."""

    baseline: str  # The name of the row that uses no column.

    def __init__(self, folds: list[Fold]) -> None:
        self.folds, self.notes = folds, list[str]()
        self._rows = np.concatenate([fold.test.rows for fold in folds])
        self._weight = np.concatenate([fold.test.weights for fold in folds])
        self._starts = np.cumsum([0, *(len(fold.test.rows) for fold in folds[:-1])])

    @property
    def fold_weights(self) -> Floats:
        return np.add.reduceat(self._weight, self._starts)

    def _means(self, values: Floats) -> Floats:
        """For each fold, over the rows that have a value."""
        known = values == values
        with np.errstate(invalid="ignore"):
            totals = np.add.reduceat(np.where(known, values * self._weight, 0), self._starts)
            return totals / np.add.reduceat(self._weight * known, self._starts)

    def measure(self, entrant: Entrant | None) -> dict[str, Floats]:
        """None is the baseline."""
        predictions, seconds = zip(*(self._predict(entrant, fold) for fold in self.folds), strict=True)
        return self._measures(np.concatenate(predictions)) | {"fit_seconds": np.array(seconds)}

    @abstractmethod
    def _predict(self, entrant: Entrant | None, fold: Fold) -> Predicted: ...

    @abstractmethod
    def _measures(self, predictions: Floats) -> dict[str, Floats]: ...


class ClassJudge(Judge):
    baseline = "class shares"

    def __init__(
        self,
        folds: list[Fold],
        classes: Array,
        target: Array,
        event: int | None,
        base_rate: float | None,
        costs: Costs | None,
    ) -> None:
        super().__init__(folds)
        self._classes, self._target, self._event, self._base_rate = classes, target, event, base_rate
        self._labels, self._tested = classes[target], target[self._rows].astype(np.intp)
        self._weight *= weights_at_base_rate(self._tested == event, base_rate, self._weight)
        self._costs = costs and costs._replace(matrix=costs.matrix[self._rows if len(costs.matrix) > 1 else [0]])
        if self._costs and (unknown := how_many(self._costs.unknown(len(self._rows)))):
            self.notes.append(f"The cost leaves out {counted(unknown, 'row')} for which a cost is missing.")
        totals = np.array([self._totals(fold) for fold in folds])
        if (absent := (totals == 0).any(axis=0)).any():
            self.notes.append(
                f"Some fold has no training row of class {listed(classes[absent].tolist())}. There, every model gives "
                "it the share of half a row."
            )
        if unfitted := how_many((totals > 0).sum(axis=1) < 2):
            self.notes.append(
                f"In {unfitted} of the {len(folds)} folds the training rows have one class, so no model is fitted "
                "there and all give the class shares."
            )

    def _totals(self, fold: Fold) -> Floats:
        return class_totals(self._target[fold.train.rows], fold.train.weight, len(self._classes))

    def _predict(self, entrant: Entrant | None, fold: Fold) -> Predicted:
        totals, seconds, is_corrected = self._totals(fold), 0.0, False
        shares = np.where(totals > 0, totals, fold.train.weights.mean() / 2)
        shares /= shares.sum()
        chances = np.tile(shares, (len(fold.test.rows), 1))
        if entrant is not None and how_many(totals) > 1:
            model, rows, seconds = entrant.fit(fold, self._labels)
            if not hasattr(model, "predict_proba"):
                raise InputError("it gives neither probabilities nor scores of classes")
            given = read_probabilities(model.predict_proba(rows))
            places = np.searchsorted(self._classes, getattr(model, "classes_", self._classes[totals > 0]))
            chances[:, places] = given * shares[places].sum() if len(places) < len(shares) else given
            is_corrected = entrant.has_base_rate
        if self._base_rate is not None and self._event is not None and not is_corrected:
            chances = correct_base_rate(chances, shares[self._event], self._base_rate, self._event)
        return chances, seconds

    def _measures(self, predictions: Floats) -> dict[str, Floats]:
        target, weight, event = self._tested, self._weight, self._event
        by_fold = zip(*(np.split(part, self._starts[1:]) for part in (predictions, target, weight)), strict=True)
        auc, precision = np.transpose([metrics.auc_and_precision(p, y, w, event) for p, y, w in by_fold])
        gaps = metrics.calibration_errors(*metrics.claims(predictions, target, event), weight)
        measures = {
            "log_loss": self._means(metrics.log_losses(predictions, target)),
            "brier": self._means(metrics.brier_scores(predictions, target)),
            "auc": auc,
            "average_precision": precision,
            "misclassification": self._means(predictions.argmax(axis=1) != target),
            "calibration_error": self._means(gaps),
        }
        if self._costs is not None:
            rows, action = np.arange(len(target)), make_plan(predictions, self._costs).action
            incurred = self._costs.incurred(rows, target)[rows, action]
            measures["expected_cost"] = self._means(np.where(self._costs.unknown(len(rows)), np.nan, incurred))
        return measures


class NumberJudge(Judge):
    baseline = "target alone"

    def __init__(self, folds: list[Fold], values: Floats) -> None:
        super().__init__(folds)
        self._values = values

    def _predict(self, entrant: Entrant | None, fold: Fold) -> Predicted:
        values, shares = self._values[fold.test.rows], [*metrics.DECILES, 0.05, 0.95]
        if entrant is None:
            nothing, seconds = np.zeros((len(fold.train.rows), 1)), 0.0
            model: Any = ConditionalDensity().fit(nothing, self._values[fold.train.rows], fold.train.weight)
            rows = nothing[:1]
        elif not entrant.gives_distributions:
            raise InputError("it gives no distribution for a number, as ConditionalDensity does")
        else:
            model, rows, seconds = entrant.fit(fold, self._values)
        predicted = model.predict_distribution(rows)
        found = np.empty((len(values), 1 + len(shares)))
        found[:, 0], found[:, 1:] = predicted.logpdf(values), predicted.quantile(shares)
        # As for classes, one value that the model thought impossible must not settle the ranking.
        found[:, 0] = np.maximum(
            found[:, 0], np.log(metrics.LEAST_CHANCE / (np.ptp(self._values[fold.train.rows]) or 1))
        )
        return found, seconds

    def _measures(self, predictions: Floats) -> dict[str, Floats]:
        values, (lower, upper) = self._values[self._rows], predictions[:, -2:].T
        return {
            "log_likelihood": self._means(predictions[:, 0]),
            "pinball_loss": self._means(pinball_losses(predictions[:, 1:-2], metrics.DECILES, values)),
            "coverage": self._means((lower <= values) & (values <= upper)),
            "interval_width": self._means(upper - lower),
        }
