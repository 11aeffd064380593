"""`ConditionalDensity`"""

from collections.abc import Iterable
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import RegressorMixin

from oddsmith.arrays import Floats
from oddsmith.conditional.cells import as_columns, levels_of, order_levels
from oddsmith.conditional.distribution import Distribution, Placing
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.forecaster import Forecaster
from oddsmith.conditional.kernel_model import KernelModel
from oddsmith.conditional.outcome import Outcome, read_target
from oddsmith.conditional.recipe import Recipe
from oddsmith.data.drift import checked_features
from oddsmith.data.estimator import TableEstimator
from oddsmith.data.in_parts import fitted_to_a_sample, part_by_part
from oddsmith.data.labelled import named_columns, training_schema, weighted_table
from oddsmith.data.schema import Schema
from oddsmith.data.table import as_table, is_parted
from oddsmith.decision.amounts import best_answer_for
from oddsmith.density.saved import parameters_from, plain_parameters
from oddsmith.devices import is_on_gpu, is_using_gpu, to_host
from oddsmith.errors import InputError
from oddsmith.kernels.threads import serial_blas
from oddsmith.settings import is_auto

MOST_COLUMNS = 500


class ConditionalDensity(RegressorMixin, TableEstimator):
    """The whole distribution of a number, given a row.

    Parameters
    ----------
    density : KDE, GaussianMixture, Gaussian or None
        The joint density of the columns and the target. None is `KDE()`, whose bandwidths are learned by held-out
        likelihood. A KDE with any other bandwidth gives the textbook estimate.
    loss : "squared", "absolute" or "zero_one"
        What `predict` minimises: it gives the mean, the median or the mode.
    bounds : "auto", (low, high) or None
        What the target cannot pass; None is no limit. "auto" takes an end on which values pile up as a bound.
    trend : "auto" or bool
        For a KDE: whether a neighbour's value is carried along the trend to the query. "auto" does so where it helps.
    whole_numbers : "auto" or bool
        Whether only whole numbers are possible.
    device : "cpu" or "cuda"
        Where the sums over rows run.

    Attributes
    ----------
    bandwidth_
        A KDE's, for each column and then the target. It is infinite for a column that has dropped out.
    trend_columns_, unused_columns_
        The names of the columns that the trend follows, and of those that have dropped out altogether.
    support_
        The target's `low` and `high`, and the `step` between its values, or 0.
    """

    def __init__(
        self,
        density: Any = None,
        *,
        loss: str = "squared",
        bounds: Any = "auto",
        trend: bool | Literal["auto"] = "auto",
        whole_numbers: bool | Literal["auto"] = "auto",
        device: str = "cpu",
    ) -> None:
        self.density = density
        self.loss = loss
        self.bounds = bounds
        self.trend = trend
        self.whole_numbers = whole_numbers
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole-number weights equal repeated rows."""
        best_answer_for(self.loss)
        recipe = Recipe.of(self.density, self.trend)
        if is_parted(X):
            return fitted_to_a_sample(self, X, y, sample_weight, by_class=False)
        X, y, sample_weight = named_columns(X, y, sample_weight, is_number=True)
        table, weight = weighted_table(to_host(X), sample_weight)
        name, values = read_target(to_host(y), table.n_rows, weight)
        schema, features = training_schema(table, weight)
        n_levels = levels_of(schema)
        if len(n_levels) > MOST_COLUMNS:
            raise InputError(
                f"{len(n_levels):,} columns are past the limit of {MOST_COLUMNS:,} for a conditional density"
            )
        with serial_blas, self._running(X):
            bounds = recipe.bounds_of_target(self.bounds, len(schema.columns))
            outcome = Outcome.of(name, values, weight, bounds, self.whole_numbers, recipe.is_learned)
            columns = as_columns(features, schema, True if weight is None else weight > 0)
            if weight is not None:
                columns, values, weight = columns[:, weight > 0], values[weight > 0], weight[weight > 0]
            schema = order_levels(schema, columns, values, weight)
            recipe = recipe.settled(schema, name, columns, values, weight)
            rows = Examples.of(columns, n_levels, values, weight, outcome.support.step or outcome.resolution)
            del columns  # The fit needs the room.
            outcome = outcome.with_pile_ups(rows, is_auto(bounds)) if recipe.is_learned else outcome
            model = recipe.fit(rows, outcome)
        return self._adopt(schema, name, Forecaster(model, rows, outcome, recipe))

    def _adopt(self, schema: Schema, name: str, forecaster: Forecaster) -> Self:
        self._forecaster, self.target_name_ = forecaster, name
        self.schema_, self.n_features_in_, self.support_ = schema, len(schema.columns), forecaster.outcome.support
        return self

    def predict_distribution(self, X: Any) -> Distribution:
        """One distribution for each row. A missing value or a new level is integrated out."""
        forecaster = self._fitted()
        features = checked_features(self, as_table(to_host(X)))
        with self._running(X):
            placing = Placing("cuda" if is_using_gpu() else "cpu", X[:0] * 0 if is_on_gpu(X) else None)
        return Distribution(forecaster, as_columns(features, self.schema_), self.target_name_, placing)

    @part_by_part
    def predict(self, X: Any) -> Floats:
        """The answer of least expected `loss`."""
        return getattr(self.predict_distribution(X), best_answer_for(self.loss))()

    def _fitted(self) -> Forecaster:
        self._require_fit()
        return self._forecaster

    @property
    def bandwidth_(self) -> Floats:
        forecaster = self._fitted()
        if not isinstance(forecaster.model, KernelModel):
            raise AttributeError("only a model on a KDE has bandwidths")
        *widths, of_target = forecaster.model.bandwidths()
        by_name = dict(zip(forecaster.recipe.names, widths, strict=False))
        return np.array([*(by_name.get(name, np.inf) for name in self.schema_.names), of_target])

    def _names_of(self, columns: Iterable[int]) -> set[str]:
        return {self._fitted().recipe.names[at] for at in columns}

    @property
    def trend_columns_(self) -> list[str]:
        names = self._names_of(self._fitted().model.trend_columns)
        return [name for name in self.schema_.names if name in names]

    @property
    def unused_columns_(self) -> list[str]:
        names = self._names_of(self._fitted().model.used_columns)
        return [name for name in self.schema_.names if name not in names]

    def _to_state(self) -> dict[str, Any]:
        forecaster = self._fitted()
        return {
            "parameters": plain_parameters(self),
            "schema": self.schema_.to_state(),
            "target": self.target_name_,
            "outcome": forecaster.outcome.to_state(),
            "recipe": forecaster.recipe.to_state(),
            "rows": forecaster.rows.to_state(),
            "fit": forecaster.model.to_state(),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        schema = Schema.from_state(state["schema"])
        outcome = Outcome.from_state(state["outcome"])
        name = str(state["target"])
        rows = Examples.from_state(state["rows"], levels_of(schema))
        recipe = Recipe.from_state(state["recipe"], schema, name)
        model = recipe.restore(state["fit"], rows, outcome)
        forecaster = Forecaster(model, rows, outcome, recipe)
        return cls(**parameters_from(state["parameters"]))._adopt(schema, name, forecaster)
