"""`AutoClassifier`"""

import math
from collections.abc import Collection
from typing import Any, Self

from oddsmith.data.encoded import Encoded, used_columns
from oddsmith.data.in_parts import fitted_to_a_sample
from oddsmith.data.labelled import Labelled, classes_from_state, named_columns, state_of_classes
from oddsmith.data.schema import Schema
from oddsmith.data.table import is_parted
from oddsmith.data.target import class_totals, name_of
from oddsmith.deadline import Deadline
from oddsmith.decision.event import find_event
from oddsmith.density.saved import plain_parameters
from oddsmith.devices import to_host
from oddsmith.discriminative.classifier import ScoreClassifier, event_sign
from oddsmith.discriminative.inference.examination import usual_values
from oddsmith.discriminative.inference.findings import Findings
from oddsmith.discriminative.inference.reasons import Reasons
from oddsmith.errors import listed
from oddsmith.kernels.threads import serial_blas
from oddsmith.selection.auto.blend import Blend
from oddsmith.selection.auto.reasons import reasons_of
from oddsmith.selection.auto.summary import Trial, Trials
from oddsmith.settings import generator_of, number_in


class AutoClassifier(ScoreClassifier):
    """The best probabilities that oddsmith's models give together: a calibrated blend, weighted by held-out log loss.

    Parameters
    ----------
    time_budget : seconds, optional
        After that long, models that have not finished are left out. The linear one is always waited for.
    models : names, optional
        Which to try beside "logistic", out of "spline", "mlp", "kde", "qda" and "lda". By default, all that suit.
    positive, base_rate
        The event, and its true share, as in `LogisticRegression`.
    random_state
        The seed for the folds and the networks. With no time budget, it settles the result.
    device : "cpu" or "cuda"
        Where its models run.

    Attributes
    ----------
    weights_
        Each model's share of the blend, by name.
    trials_
        For each model: its `name`, `weight`, held-out `log_loss`, `seconds`, and a `note`. `summary()` shows them.
    log_loss_, temperature_
        The blend's held-out log loss, and what calibration multiplies its log-odds by.
    classes_, event_, schema_
    """

    def __init__(
        self,
        *,
        time_budget: float | None = None,
        models: Collection[str] | None = None,
        positive: Any = None,
        base_rate: float | None = None,
        random_state: Any = 0,
        device: str = "cpu",
    ) -> None:
        self.time_budget = time_budget
        self.models = models
        self.positive = positive
        self.base_rate = base_rate
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array or a pandas, Polars or Arrow table. Whole-number weights are counts."""
        # These load every candidate's kernels, of which a saved model needs few.
        from oddsmith.selection.auto.search import names_of, search
        from oddsmith.selection.auto.study import Study

        seconds = math.inf if self.time_budget is None else number_in("time_budget", self.time_budget, "(0, inf]")
        deadline, names, random = Deadline(seconds), names_of(self.models), generator_of(self.random_state)
        if is_parted(X):
            return fitted_to_a_sample(self, X, y, sample_weight, by_class=True)
        X, y, sample_weight = named_columns(X, y, sample_weight)
        schema, features, classes, target, weight = Labelled.of(to_host(X), to_host(y), sample_weight)
        event = find_event(classes, class_totals(target, weight), self.positive, self.base_rate)
        table = Encoded.of_used_columns(schema, features)
        with serial_blas, self._running(X):
            study = Study(table, target, weight, random)
            found, n_rows = search(study, names, deadline), study.worth * study.design.total_weight
            findings = Findings(0.0, n_rows, *usual_values(study.source, study.design, n_rows))
        self._blend = Blend(
            table.schema, study.ties, study.design, found.members, found.weights, found.offsets, findings
        )
        self.trials_, self.log_loss_, self.target_name_ = found.trials, found.log_loss, name_of(y)
        return self._adopt_scores(self._blend, schema, classes, event, self.base_rate)

    def _fitted(self) -> Blend:
        self._require_fit()
        return self._blend

    @property
    def weights_(self) -> dict[str, float]:
        self._require_fit()
        return {trial.name: trial.weight for trial in self.trials_}

    @property
    def temperature_(self) -> float:
        return float(self._fitted().weights.sum())

    def reasons(self, X: Any) -> Reasons:
        """What each column adds to each row's score. With the baseline, a typical row's, they sum to the score."""
        blend = self._fitted()
        return reasons_of(blend, self._shifts, event_sign(blend.inputs, self._event), self._source(X))

    def summary(self) -> Trials:
        """What was tried, and each one's weight and held-out log loss."""
        notes = [f"Calibration multiplies the blend's log-odds by {self.temperature_:.2f}."]
        if names := self._fitted().ties.names:
            notes.append(f"The exact values of {listed(names)} matter, so they are also taken as categories.")
        if self.weights_.get("kde"):
            notes.append("The kde holds the training rows' numbers, and so does a file that this model is saved to.")
        return Trials(self.trials_, self.log_loss_, notes)

    def _to_state(self) -> dict[str, Any]:
        blend = self._fitted().to_state()
        # Times are left out, so that equal models are equal files.
        trials = [[name, weight, repr(log_loss), note] for name, weight, log_loss, _, note in self.trials_]
        return state_of_classes(self.classes_) | {
            "parameters": plain_parameters(self),
            "schema": self.schema_.to_state(),
            "target": self.target_name_,
            "event": self._event,
            "base_rate": self._base_rate,
            "trials": trials,
            "log_loss": repr(self.log_loss_),
            "blend": blend,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["parameters"])
        schema = Schema.from_state(state["schema"])
        classes = classes_from_state(state)
        model._blend = Blend.from_state(used_columns(schema), len(classes), state["blend"])
        model.trials_ = [
            Trial(str(name), float(weight), float(loss), math.nan, str(note))
            for name, weight, loss, note in state["trials"]
        ]
        model.log_loss_, model.target_name_ = float(state["log_loss"]), state["target"]
        return model._adopt_scores(model._blend, schema, classes, state["event"], state["base_rate"])
