"""What every classifier with a score for each class does with it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.drift import checked_features
from oddsmith.data.estimator import TableClassifier
from oddsmith.data.gpu_source import source_for
from oddsmith.data.in_parts import part_by_part
from oddsmith.data.schema import Features, Schema
from oddsmith.data.source import MemorySource
from oddsmith.data.table import as_table
from oddsmith.data.target import classes_at
from oddsmith.decision.base_rate import log_odds_shift
from oddsmith.decision.event import find_event
from oddsmith.devices import as_answer_to, to_host
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.inference.effects import Effect, effects_of
from oddsmith.discriminative.models import Scoring
from oddsmith.kernels.linear import LOG_PROBABILITIES, PROBABILITIES, SCORES
from oddsmith.kernels.threads import serial_blas


class ScoreClassifier(TableClassifier, ABC):
    positive: Any
    base_rate: float | None
    _takes_sparse = False

    @abstractmethod
    def _fitted(self) -> Scoring: ...

    def _adopt_scores(
        self, model: Scoring, schema: Schema, classes: Array, event: int | None, base_rate: float | None
    ) -> Self:
        self._event, self._base_rate = event, base_rate
        self._shifts = base_rate_shifts(model.inputs, event, base_rate)
        self._scorer = model.scorer(self._shifts)
        self.classes_, self.schema_, self.profile_ = classes, schema, model.inputs.profile
        self.event_ = None if event is None else classes.tolist()[event]
        self.n_features_in_, self.class_weights_ = len(schema.columns), self.profile_.class_weights
        return self

    def set_base_rate(self, base_rate: float | None, positive: Any = None) -> Self:
        """Change a fitted model's base rate, and perhaps its event, without refitting. None removes it."""
        model = self._fitted()
        positive = self.positive if positive is None else positive
        event = find_event(self.classes_, self.class_weights_, positive, base_rate)
        self.positive, self.base_rate = positive, base_rate
        return self._adopt_scores(model, self.schema_, self.classes_, event, base_rate)

    def _features(self, X: Any) -> Features:
        self._require_fit()
        return checked_features(self, as_table(X, sparse=self._takes_sparse))

    def _source(self, X: Any) -> MemorySource:
        """In host memory, for explanations."""
        return MemorySource(self._features(to_host(X)))

    def _output(self, X: Any, output: int) -> Floats:
        with self._running(X):
            source = source_for(self._features(X))
            return self._scorer(output, source)

    @part_by_part
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`. Columns are matched by name."""
        return as_answer_to(X, self._output(X, PROBABILITIES))

    @part_by_part
    def predict_log_proba(self, X: Any) -> Floats:
        """Log-probabilities, finite even where a probability is too small to hold."""
        return as_answer_to(X, self._output(X, LOG_PROBABILITIES))

    @part_by_part
    def decision_function(self, X: Any) -> Floats:
        """One score a class or, as in scikit-learn, the log-odds of the second of two."""
        scores = self._output(X, SCORES)
        return as_answer_to(X, scores[:, -1].ravel() if len(self.classes_) == 2 else scores)

    @part_by_part
    def predict(self, X: Any) -> Array:
        """The likeliest class. Where mistakes differ in cost, use `oddsmith.decide` instead."""
        scores = self._output(X, SCORES)
        likeliest = scores[:, -1] > 0 if len(self.classes_) == 2 else scores.argmax(axis=1)
        return as_answer_to(X, classes_at(self.classes_, likeliest))

    def effects(self, columns: Sequence[str] | None = None, level: float = 0.95) -> list[Effect]:
        """How the log-odds change along each column, with the others at their medians or commonest levels."""
        model = self._fitted()
        with serial_blas:
            return effects_of(model, columns, event_sign(model.inputs, self._event), level)


def event_sign(design: Design, event: int | None) -> float:
    """What turns the score of two classes, which is the second's, into the event's."""
    return -1.0 if design.n_scores == 1 and event == 0 else 1.0


def base_rate_shifts(design: Design, event: int | None, base_rate: float | None) -> Floats:
    shifts = np.zeros(design.n_scores)
    if base_rate is not None and event is not None:
        shift = log_odds_shift(design.profile.class_weights[event] / design.total_weight, base_rate)
        shifts[event % design.n_scores] = event_sign(design, event) * shift
    return shifts
