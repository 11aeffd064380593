"""What every generative classifier does with its densities: Bayes' rule, priors, calibration and sampling."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from oddsmith.arrays import Array, Floats
from oddsmith.data.block import Block
from oddsmith.data.column import Kind
from oddsmith.data.drift import checked_features
from oddsmith.data.estimator import TableClassifier
from oddsmith.data.gpu_source import source_for
from oddsmith.data.in_parts import fitted_to_a_sample, part_by_part
from oddsmith.data.labelled import classes_from_state, labelled, state_of_classes
from oddsmith.data.schema import Schema
from oddsmith.data.source import MemorySource
from oddsmith.data.table import as_table, is_parted
from oddsmith.data.target import classes_at
from oddsmith.density.base import sample_size
from oddsmith.density.columns import Columns
from oddsmith.density.normal.em import Form
from oddsmith.density.posterior import UNCALIBRATED, Rule
from oddsmith.density.saved import parameters_from, plain_parameters
from oddsmith.devices import as_answer_to, beside, to_host
from oddsmith.generative.calibration import Holder, calibrate
from oddsmith.generative.curves import curves_from_state, state_of_curves
from oddsmith.generative.levels import Levels
from oddsmith.generative.priors import settle_priors
from oddsmith.generative.training import Layout, Measurements, Training
from oddsmith.kernels.posterior import LIKELIEST, LOG_ODDS, LOG_PROBABILITIES, LOG_TOTAL, PROBABILITIES, Curves
from oddsmith.kernels.threads import serial_blas
from oddsmith.settings import flag, generator_of


class GenerativeClassifier(TableClassifier, ABC):
    """Class priors, times a density of the numeric columns, times a PMF for each categorical one.

    Parameters
    ----------
    calibrate : bool
        Correct the probabilities by held-out predictions. False is plain Bayes' rule.
    priors : a share for each class in sorted order, or a dict, optional
        By default, the classes' shares of the training rows.
    smoothing : float
        A count added to every level of a categorical column, in every class.
    positive, base_rate
        The event, and its true share, as in `LogisticRegression`.
    device : "cpu" or "cuda"
        Where the work runs. An array that is already on the GPU is used there, whichever this is.

    Attributes
    ----------
    classes_, event_, priors_
    pmfs_
        For each categorical or boolean column's name, its levels and their probabilities as (classes, levels).
    numeric_names_
        The columns that the density covers.
    schema_, class_weights_
        Each column's kind and levels, and each class's weight in the training rows.
    """

    _form = Form.DIAGONAL  # of the moments that a fit starts from
    _needs_rows = False  # in memory
    calibrate: bool
    priors: Any
    smoothing: Any
    positive: Any
    base_rate: float | None
    _measurements: Any

    @abstractmethod
    def _fit_measurements(self, training: Training) -> tuple[Measurements, Holder]: ...

    @abstractmethod
    def _restore_measurements(self, state: dict[str, Any], schema: Schema, n_classes: int) -> Measurements: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array or a pandas, Polars or Arrow table. Whole-number weights equal repeated rows."""
        flag("calibrate", self.calibrate)
        if self._needs_rows and is_parted(X):
            return fitted_to_a_sample(self, X, y, sample_weight, by_class=True)
        with serial_blas, self._running(X):
            table, name = labelled(X, to_host(y), sample_weight)
            layout = Layout(table.schema)
            training = Training(layout, table.classes, table.source(layout.encode), table.counted, self._form)
            priors, event = settle_priors(table.classes, training.totals, self.priors, self.positive, self.base_rate)
            levels = Levels.fit(training, self.smoothing)
            measurements, hold_out = self._fit_measurements(training)
            curves = calibrate(training, levels, hold_out) if self.calibrate else UNCALIBRATED
        self.target_name_ = name
        self._adopt(training.layout, training.totals, table.classes, levels, measurements, curves)
        return self._adopt_priors(priors, event)

    def _settled(self) -> Self:
        """An unfitted copy that repeats this fit's costly choices without making them again."""
        return clone(self).set_params(calibrate=False)

    def _refitted(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """A copy on other rows of the same classes, with this one's calibration."""
        model = self._settled().fit(X, y, sample_weight)
        model._curves = self._curves
        return model

    def _adopt(
        self,
        layout: Layout,
        totals: Floats,
        classes: Array,
        levels: Levels,
        measurements: Measurements,
        curves: Curves,
    ) -> None:
        self._layout, self._levels, self._measurements, self._curves = layout, levels, measurements, curves
        self.schema_, self.class_weights_, self.classes_ = layout.given, totals, classes
        self.n_features_in_ = len(layout.given.columns)

    def _adopt_priors(self, priors: Floats, event: int | None) -> Self:
        self._priors, self._event = priors, event
        self._log_priors = np.log(priors, out=np.full(len(priors), -np.inf), where=priors > 0)
        self.event_ = None if event is None else self.classes_.tolist()[event]
        return self

    def _change(self, priors: Any, positive: Any, base_rate: float | None) -> Self:
        self._require_fit()
        self._adopt_priors(*settle_priors(self.classes_, self.class_weights_, priors, positive, base_rate))
        return self.set_params(priors=priors, positive=positive, base_rate=base_rate)

    def set_priors(self, priors: Any) -> Self:
        """Change a fitted model's priors without refitting, and drop any base rate. None is the training shares."""
        return self._change(priors, self.positive, None)

    def set_base_rate(self, base_rate: float | None, positive: Any = None) -> Self:
        """Change the event's prior, and perhaps the event. The other classes keep their relative shares."""
        return self._change(self.priors, self.positive if positive is None else positive, base_rate)

    @property
    def priors_(self) -> Floats:
        self._require_fit()
        return self._priors.copy()

    @priors_.setter
    def priors_(self, priors: Any) -> None:
        self.set_priors(priors)

    @property
    def numeric_names_(self) -> Array:
        self._require_fit()
        return np.array([column.name for column in self._layout.schema.numeric], object)

    @property
    def pmfs_(self) -> dict[str, tuple[tuple[str, ...], Floats]]:
        self._require_fit()
        columns = enumerate(self._layout.schema.categorical)
        return {column.name: (column.levels, self._levels.probabilities(at)) for at, column in columns}

    def _source(self, X: Any) -> MemorySource:
        self._require_fit()
        return source_for(self._layout.encode(checked_features(self, as_table(X))))

    def _log_densities(self, block: Block, relative: bool = False) -> Floats:
        logs = self._measurements.log_densities(block, relative)
        self._levels.add_to(logs, block.codes)
        return logs

    def _posterior(self, X: Any, output: int) -> Floats:
        self._require_fit()
        relative = output != LOG_TOTAL
        curves = self._curves if relative else UNCALIBRATED
        rule = Rule(
            lambda block: self._log_densities(block, relative), self._measurements.row_cost, self._log_priors, curves
        )
        with self._running(X):
            return rule.apply(self._source(X), output)

    @part_by_part
    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`. Columns are matched by name."""
        return as_answer_to(X, self._posterior(X, PROBABILITIES))

    @part_by_part
    def predict_log_proba(self, X: Any) -> Floats:
        """Log-probabilities, finite even where a probability is too small to hold."""
        return as_answer_to(X, self._posterior(X, LOG_PROBABILITIES))

    @part_by_part
    def predict(self, X: Any) -> Array:
        """The likeliest class. Where mistakes differ in cost, use `oddsmith.decide` instead."""
        likeliest = self._posterior(X, LIKELIEST)[:, 0].view(np.int64)
        return as_answer_to(X, classes_at(self.classes_, likeliest))

    @part_by_part
    def decision_function(self, X: Any) -> Floats:
        """Log-probabilities or, as in scikit-learn, the log-odds of the second of two classes."""
        self._require_fit()
        if len(self.classes_) > 2:
            return self.predict_log_proba(X)
        return as_answer_to(X, self._posterior(X, LOG_ODDS)[:, 0])

    @part_by_part
    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log p(x, y) for each class, over the values that each row has. Calibration plays no part."""

        def fill(block: Block, out: Floats) -> None:
            np.add(self._log_densities(block).T, beside(self._log_priors, out), out=out)

        with self._running(X):
            return as_answer_to(X, self._source(X).map(fill, len(self.classes_), self._measurements.row_cost))

    @part_by_part
    def score_samples(self, X: Any) -> Floats:
        """log p(x): the lower, the less a row is like any class."""
        return as_answer_to(X, self._posterior(X, LOG_TOTAL)[:, 0])

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Array, Array]:
        """Random rows and their classes. A column that the model left out is NaN."""
        self._require_fit()
        schema, random = self._layout.schema, generator_of(random_state)
        which = random.choice(len(self.classes_), sample_size(n_samples, len(schema.columns)), p=self._priors)
        points = np.full((len(which), len(schema.columns)), np.nan)
        with serial_blas:
            drawn = [*self._measurements.draw(which, random).T, *self._levels.draw(which, random)]
        for column, values in zip(schema.numeric + schema.categorical, drawn, strict=True):
            points[:, schema.names.index(column.name)] = values
        given = [
            column._replace(kind=Kind.NUMBER) if column in schema.left_out else column
            for column in self.schema_.columns
        ]
        return Columns(Schema(given, schema.named), flat=False).rows(points), self.classes_.take(which)

    def _to_state(self) -> dict[str, Any]:
        self._require_fit()
        return state_of_classes(self.classes_) | {
            "parameters": plain_parameters(self),
            "schema": self.schema_.to_state(),
            "target": self.target_name_,
            "class_weights": self.class_weights_,
            "priors": self._priors,
            "event": self._event,
            "levels": self._levels.to_state(),
            "numbers": self._measurements.to_state(),
            "calibration": state_of_curves(self._curves),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model, layout = cls(**parameters_from(state["parameters"])), Layout(Schema.from_state(state["schema"]))
        totals, classes = state["class_weights"], classes_from_state(state)
        if totals.shape != (count := len(classes),) or count < 2 or totals.min() <= 0:
            raise ValueError("the weights do not match the classes")
        if state["priors"].shape != (count,) or state["priors"].min() < 0 or not np.isclose(state["priors"].sum(), 1):
            raise ValueError("the priors do not match the classes")
        levels = Levels.from_state(state["levels"], layout.schema, count)
        curves = curves_from_state(state["calibration"], count)
        model._adopt(
            layout,
            totals,
            classes,
            levels,
            model._restore_measurements(state["numbers"], layout.schema, count),
            curves,
        )
        model.target_name_ = state.get("target")
        return model._adopt_priors(state["priors"], state["event"])
