"""Logistic and softmax regression, as a scikit-learn classifier."""

import math
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin

from oddsmith.arrays import Array, Floats
from oddsmith.data.estimator import TableEstimator
from oddsmith.data.labelled import Labelled, classes_from_state, state_of_classes
from oddsmith.data.profile import Profile, profile_of
from oddsmith.data.schema import Schema
from oddsmith.data.source import MemorySource
from oddsmith.data.table import as_table
from oddsmith.data.target import rows_per_weight
from oddsmith.decision.base_rate import log_odds_shift
from oddsmith.decision.event import find_event
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.fitting import Fit, fit_linear
from oddsmith.discriminative.scoring import score_block
from oddsmith.errors import InputError
from oddsmith.kernels.linear import LOG_PROBABILITIES, PROBABILITIES, SCORES
from oddsmith.kernels.threads import serial_blas
from oddsmith.optimize.minimize import Stop


class LogisticRegression(ClassifierMixin, TableEstimator):
    """Linear logistic regression for two classes, and softmax for more, on a table as it comes.

    Parameters
    ----------
    C : "auto" or a positive number
        The variance of a Gaussian prior on the coefficients. "auto" chooses it by marginal likelihood,
        and `numpy.inf` gives maximum likelihood.
    standardize : bool
        Apply the prior to standardised numbers, so that units never change a prediction.
        If False, the objective is scikit-learn's.
    positive : a class, optional
        The event. Of two classes it is the second in sorted order unless given.
    base_rate : float, optional
        The event's true share, if the training rows were sampled by class. Predictions are corrected to it.

    Attributes
    ----------
    classes_, event_
        The sorted classes, and the event (None for more than two classes, unless `positive` is given).
    coef_, intercept_, coef_names_
        In the data's units. For two classes, one row: the log-odds of `event_`.
    C_
        The prior's variance as used.
    schema_, profile_
        Each column's kind and levels; the training rows' means, deviations and counts.
    converged_, stop_reason_, n_iter_, objective_
        How the fit ended. The objective is the weighted sum of log losses plus the prior's penalty.
    """

    def __init__(
        self,
        *,
        C: float | Literal["auto"] = "auto",
        standardize: bool = True,
        positive: Any = None,
        base_rate: float | None = None,
    ) -> None:
        self.C = C
        self.standardize = standardize
        self.positive = positive
        self.base_rate = base_rate

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array or a pandas, Polars or Arrow table. Whole-number weights equal repeated rows."""
        variance = self._prior_variance()
        schema, features, classes, target, weight = Labelled.of(X, y, sample_weight)
        source = MemorySource(features, target, weight)
        with serial_blas:
            design = Design(schema, profile_of(source, schema, len(classes)))
            event = find_event(classes, design.profile.class_weights, self.positive, self.base_rate)
            worth = rows_per_weight(weight) if variance is None else 1.0
            fit = fit_linear(source, design, variance, self.standardize, worth)
        return self._adopt(design, classes, fit, event, self.base_rate)

    def _prior_variance(self) -> float | None:
        if not isinstance(self.standardize, bool | np.bool_):
            raise InputError(f"standardize must be True or False, but is {self.standardize!r}")
        if isinstance(self.C, str) and self.C == "auto":
            return None
        if not isinstance(self.C, Real) or not float(self.C) > 0:
            raise InputError(f'C must be "auto", a positive number or numpy.inf, but is {self.C!r}')
        return float(self.C)

    def _adopt(self, design: Design, classes: Array, fit: Fit, event: int | None, base_rate: float | None) -> Self:
        self._design, self._fit, self._event, self._base_rate = design, fit, event, base_rate
        self._theta = design.with_neutral_codes(fit.theta)
        if base_rate is not None and event is not None:
            weights = design.profile.class_weights
            shift = log_odds_shift(weights[event] / weights.sum(), base_rate)
            if design.n_scores == 1:
                self._theta[0, 0] += shift if event == 1 else -shift
            else:
                self._theta[event, 0] += shift
        self.classes_, self.schema_, self.profile_ = classes, design.schema, design.profile
        self.event_ = None if event is None else classes.tolist()[event]
        self.n_features_in_ = len(design.schema.columns)
        self.C_, self.objective_, self.n_iter_ = fit.variance, fit.objective, fit.n_steps
        self.converged_, self.stop_reason_ = fit.stop is Stop.CONVERGED, fit.stop.value
        return self

    def set_base_rate(self, base_rate: float | None, positive: Any = None) -> Self:
        """Change a fitted model's base rate, and perhaps its event, without refitting. None removes it."""
        design = self._fitted_design()
        positive = self.positive if positive is None else positive
        event = find_event(self.classes_, design.profile.class_weights, positive, base_rate)
        self.positive, self.base_rate = positive, base_rate
        return self._adopt(design, self.classes_, self._fit, event, base_rate)

    def _fitted_design(self) -> Design:
        self._require_fit()
        return self._design

    def _in_data_units(self) -> tuple[Floats, Floats]:
        design = self._fitted_design()
        return design.in_data_units(-self._theta if design.n_scores == 1 and self._event == 0 else self._theta)

    @property
    def intercept_(self) -> Floats:
        return self._in_data_units()[0]

    @property
    def coef_(self) -> Floats:
        return self._in_data_units()[1]

    @property
    def coef_names_(self) -> Array:
        return np.array(self._fitted_design().terms[2], object)

    def _output(self, X: Any, output: int) -> Floats:
        design = self._fitted_design()
        source = MemorySource(design.schema.encode(as_table(X), type(self).__name__))
        return source.map(partial(score_block, design, self._theta, output), design.n_classes, design.row_cost)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`. Columns are matched by name."""
        return self._output(X, PROBABILITIES)

    def predict_log_proba(self, X: Any) -> Floats:
        """Log-probabilities, finite even where a probability is too small to hold."""
        return self._output(X, LOG_PROBABILITIES)

    def decision_function(self, X: Any) -> Floats:
        """One score a class or, as in scikit-learn, the log-odds of the second of two."""
        scores = self._output(X, SCORES)
        return scores[:, 1].copy() if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> Array:
        """The likeliest class. Where mistakes differ in cost, use `oddsmith.decide` instead."""
        scores = self._output(X, SCORES)
        return self.classes_.take(scores[:, 1] > 0 if scores.shape[1] == 2 else scores.argmax(axis=1))

    def _to_state(self) -> dict[str, Any]:
        design = self._fitted_design()
        return state_of_classes(self.classes_) | {
            "parameters": self.get_params() | {"C": "inf" if math.inf == self.C else self.C},
            "schema": design.schema.to_state(),
            "event": self._event,
            "base_rate": self._base_rate,
            "profile": design.profile._asdict(),
            "fit": self._fit._asdict() | {"variance": repr(self.C_), "stop": self._fit.stop.name},
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["parameters"])
        if model.C == "inf":  # type: ignore[comparison-overlap]
            model.C = math.inf
        schema, profile, saved = Schema.from_state(state["schema"]), Profile(**state["profile"]), state["fit"]
        classes = classes_from_state(state)
        profile.check(schema, len(classes))
        design = Design(schema, profile)
        fit = Fit(**saved | {"variance": float(saved["variance"]), "stop": Stop[saved["stop"]]})
        # Kernels trust these shapes.
        if fit.theta.shape != (design.n_scores, design.n_features):
            raise ValueError("the coefficients do not match the columns")
        return model._adopt(design, classes, fit, state["event"], state["base_rate"])
