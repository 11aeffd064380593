"""Logistic and softmax regression, as a scikit-learn classifier."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Interval
from oddsmith.data.labelled import classes_from_state, labelled, state_of_classes
from oddsmith.data.profile import Profile, profile_of
from oddsmith.data.schema import Schema
from oddsmith.data.source import MemorySource
from oddsmith.decision.event import find_event
from oddsmith.devices import as_answer_to
from oddsmith.discriminative.choices import (
    checked_function,
    fit_model,
    parameters_from_state,
    restored_model,
    state_of_parameters,
)
from oddsmith.discriminative.classifier import ScoreClassifier, base_rate_shifts, event_sign
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.inference.intervals import probability_intervals
from oddsmith.discriminative.inference.reasons import Reasons, reasons_of
from oddsmith.discriminative.inference.summarise import summarise
from oddsmith.discriminative.inference.summary import Summary
from oddsmith.discriminative.models import LinearModel, Model, NetworkModel
from oddsmith.discriminative.prior_path import Path, path_of
from oddsmith.discriminative.task import Task
from oddsmith.errors import InputError
from oddsmith.kernels.threads import serial_blas
from oddsmith.optimize.optimizers import Optimizer, checked
from oddsmith.settings import flag, is_auto, number_in


class LogisticRegression(ScoreClassifier):
    """Logistic regression for two classes, and softmax for more, with any score function, on a table as it comes.

    Parameters
    ----------
    function : Linear(), Polynomial(), Spline(), MLP(), or an object with `init`, `forward` and `backward`
        The score function. None is linear.
    C : "auto" or a positive number
        The variance of a Gaussian prior on the coefficients. "auto" chooses it from the data,
        and `numpy.inf` gives maximum likelihood.
    l1_ratio : float from 0 to 1
        The Laplace prior's share of the penalty, as in scikit-learn. Above 0, some coefficients are exactly zero.
    standardize : bool
        Apply the prior to standardised numbers, so that units never change a prediction.
        If False, the objective is scikit-learn's.
    optimizer : Newton(), LBFGS(), GradientDescent() or Adam(), optional
        None picks by the problem.
    firth : bool
        Use Jeffreys' prior in place of the automatic one.
    positive : a class, optional
        The event. Of two classes it is the second in sorted order unless given.
    base_rate : float, optional
        The event's true share, if the training rows were sampled by class. Predictions are corrected to it.
    validation_fraction, random_state
        The share of rows held out where a fit watches a validation loss; the seed for that and a network's start.
    device : "cpu" or "cuda"
        Where the work runs. An array that is already on the GPU is used there, whichever this is.

    Attributes
    ----------
    classes_, event_
        The sorted classes, and the event (None for more than two classes, unless `positive` is given).
    coef_, intercept_, coef_names_
        In the data's units. For two classes, one row: the log-odds of `event_`. A network has `theta_` instead.
    C_
        The prior's variance as used.
    schema_, profile_
        Each column's kind and levels; the training rows' means, deviations and counts.
    converged_, stop_reason_, n_iter_, objective_, history_, step_search_
        How the fit went. The objective is the weighted sum of log losses plus the prior's penalty.
    """

    _takes_sparse = True

    def __init__(
        self,
        function: Any = None,
        *,
        C: float | Literal["auto"] = "auto",
        l1_ratio: float = 0.0,
        standardize: bool = True,
        optimizer: Optimizer | None = None,
        firth: bool = False,
        positive: Any = None,
        base_rate: float | None = None,
        validation_fraction: float = 0.15,
        random_state: Any = 0,
        device: str = "cpu",
    ) -> None:
        self.function = function
        self.C = C
        self.l1_ratio = l1_ratio
        self.standardize = standardize
        self.optimizer = optimizer
        self.firth = firth
        self.positive = positive
        self.base_rate = base_rate
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.device = device

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.device != "cuda"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a dense or sparse array, or a pandas, Polars or Arrow table. Whole-number weights are counts."""
        function = checked_function(self.function)
        with serial_blas, self._running(X):
            task, classes, name = self._task(X, y, sample_weight)
            event = find_event(classes, task.design.profile.class_weights, self.positive, self.base_rate)
            model = fit_model(function, task)
            if not isinstance(task.source, MemorySource):
                _ = model.findings  # Now, so that the parts on disk or on a cluster can be let go.
        self._kind, self.target_name_ = type(function).__name__, name
        return self._adopt(model, classes, event, self.base_rate)

    def _task(self, X: Any, y: Any, sample_weight: Any) -> tuple[Task, Array, str | None]:
        if not is_auto(self.C) and not _is_variance(self.C):
            raise InputError(f'C must be "auto", a positive number from 1e-100 up, or numpy.inf, but is {self.C!r}')
        ratio, firth = number_in("l1_ratio", self.l1_ratio, "[0, 1]"), flag("firth", self.firth)
        if ratio and firth:
            raise InputError("firth=True and an l1_ratio are different priors; choose one")
        optimizer = None if self.optimizer is None else checked(self.optimizer)
        held_out = number_in("validation_fraction", self.validation_fraction, "(0, 1)")
        settings = ratio, flag("standardize", self.standardize), firth, optimizer, held_out, self.random_state
        table, name = labelled(X, y, sample_weight, sparse=True)
        source, classes = table.source(), table.classes
        design = Design(table.schema, profile_of(source, table.schema, len(classes)), source.fill)
        return Task(source, design, table.worth, None if is_auto(self.C) else float(self.C), *settings), classes, name

    def path(self, X: Any, y: Any, sample_weight: Any = None, Cs: Any = 30) -> Path:
        """The coefficients at each of `Cs`, or at that many values from where all are zero. Each fit starts the next.

        It leaves this estimator as it is.
        """
        with serial_blas, self._running(X):
            task, classes, _ = self._task(X, y, sample_weight)
            event = find_event(classes, task.design.profile.class_weights, self.positive, self.base_rate)
            shifts = base_rate_shifts(task.design, event, self.base_rate)
            return path_of(checked_function(self.function), task, Cs, shifts, event_sign(task.design, event))

    def _adopt(self, model: Model, classes: Array, event: int | None, base_rate: float | None) -> Self:
        self._model, fit = model, model.fit
        self.C_, self.objective_, self.n_iter_ = fit.variance, fit.objective, fit.n_steps
        self.converged_, self.stop_reason_ = fit.stop.is_success, fit.stop.value
        self.history_, self.step_search_ = fit.history, fit.search
        return self._adopt_scores(model, model.inputs.schema, classes, event, base_rate)

    def _fitted(self) -> Model:
        self._require_fit()
        return self._model

    def _linear(self, wanted: str, error: type[Exception] = InputError) -> tuple[LinearModel, Floats]:
        """The model, and its coefficients as they score: for two classes, those of the event."""
        if not isinstance(model := self._fitted(), LinearModel):
            raise error(f"only a linear, polynomial or spline model has {wanted}, and this is a fitted {self._kind}")
        return model, event_sign(model.inputs, self._event) * model.shifted(self._shifts)

    @property
    def intercept_(self) -> Floats:
        model, theta = self._linear("intercept_", AttributeError)
        return model.in_data_units(theta)[0]

    @property
    def coef_(self) -> Floats:
        model, theta = self._linear("coef_", AttributeError)
        return model.in_data_units(theta)[1]

    @property
    def coef_names_(self) -> Array:
        model = self._fitted()
        return np.array((model.design if isinstance(model, LinearModel) else model.inputs).terms[2], object)

    @property
    def theta_(self) -> Floats:
        """The parameters of a network, or of a function of your own."""
        if not isinstance(model := self._fitted(), NetworkModel):
            raise AttributeError("a linear, polynomial or spline model has coef_ and intercept_, and no theta_")
        return model.fit.theta.reshape(getattr(model.network, "shape", -1)).copy()

    @property
    def interactions_(self) -> list[tuple[str, str]]:
        """The pairs of columns that a spline has surfaces for."""
        return list(self._linear("interactions_", AttributeError)[0].expansion.pairs)

    def predict_interval(self, X: Any, level: float = 0.95) -> Interval:
        """`lower` and `upper` bounds on `predict_proba`, from the uncertainty of the coefficients."""
        bounds = probability_intervals(self._linear("intervals")[0], self._shifts, self._source(X), level)
        return Interval(*(as_answer_to(X, bound) for bound in bounds))

    def reasons(self, X: Any) -> Reasons:
        """What each column adds to each row's score. With the baseline, the contributions sum to the score."""
        return reasons_of(*self._linear("reasons"), self._source(X))

    def summary(self, level: float = 0.95, references: Mapping[str, Any] | None = None) -> Summary:
        """Coefficients with standard errors, intervals and odds ratios; the likelihood; and anything amiss.

        `references` maps a categorical column to the level to measure its others against, by default its first.
        """
        model = self._fitted()
        theta = self._linear("")[1] if isinstance(model, LinearModel) else None
        with serial_blas:
            summary = summarise(model, self._kind, theta, self.classes_.tolist(), self._event, level, references or {})
        if self._base_rate is not None:
            summary.notes.append(f"Scores are corrected to a base rate of {self._base_rate:g}; the likelihood is not.")
        return summary

    def _to_state(self) -> dict[str, Any]:
        model = self._fitted()
        return state_of_classes(self.classes_) | {
            "function": model.to_state() | {"kind": self._kind},
            "parameters": state_of_parameters(self),
            "schema": self.schema_.to_state(),
            "target": self.target_name_,
            "event": self._event,
            "base_rate": self._base_rate,
            "profile": self.profile_._asdict(),
            "fit": model.fit.to_state(),
            "findings": None if model.findings is None else model.findings.to_state(),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        estimator = cls(**parameters_from_state(state["parameters"]))
        schema, profile, classes = (
            Schema.from_state(state["schema"]),
            Profile(**state["profile"]),
            classes_from_state(state),
        )
        profile.check(schema, len(classes))
        estimator._kind = state.get("function", {}).get("kind", "Linear")
        estimator.target_name_ = state.get("target")
        return estimator._adopt(
            restored_model(Design(schema, profile), state), classes, state["event"], state["base_rate"]
        )


def _is_variance(value: Any) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and (1e-100 <= value < 1e308 or value == np.inf)
