"""p(y | x) from a Gaussian mixture of the numeric columns and the target."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.batch import Mixtures
from oddsmith.conditional.components import Components
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.level_effects import LevelEffects
from oddsmith.data.column import Column, Kind
from oddsmith.data.schema import Features, Schema
from oddsmith.density.columns import Columns
from oddsmith.density.normal.family import NormalFamily
from oddsmith.density.normal.gaussians import Gaussians
from oddsmith.kernels.lanes import in_whole_lanes

_MOST_ROWS = 50_000  # to learn what the categories say


@dataclass(eq=False)
class MixtureModel:
    n_columns: int
    numeric: Indices  # the columns that are in the mixture, before the target
    joint: Gaussians
    effects: LevelEffects

    @classmethod
    def fit(cls, density: NormalFamily, rows: Examples, names: list[str]) -> Self:
        """`names` are the columns' and then the target's."""
        numeric, some = np.flatnonzero([values is not None for values in rows.values]), rows.sample(_MOST_ROWS)[1]
        effects = LevelEffects.shared(some)
        y = rows.y - effects.shifts[effects.slots(rows.columns), 0].sum(axis=0)
        schema = Schema([Column(names[at], Kind.NUMBER) for at in [*numeric, -1]], named=True)
        features = Features(len(y), [*rows.columns[numeric], y], [])
        joint = clone(density)._fit_encoded(Columns(schema, False), features, rows.given_weights)._gaussians
        return cls(
            len(rows.columns), numeric, joint, effects.refined(some, Components.given(joint, some.columns[numeric]))
        )

    @property
    def trend_columns(self) -> list[int]:
        return self.effects.basis.columns_of(np.abs(self.effects.shifts).sum(axis=1))

    @property
    def used_columns(self) -> list[int]:
        return [*self.numeric, *self.trend_columns]

    @property
    def major(self) -> Array:
        """The columns that it cannot leave out by itself. What a level says was learned with the numbers known."""
        return np.isin(np.arange(self.n_columns), self.used_columns if self.effects.basis.terms else [])

    @property
    def row_size(self) -> int:
        return in_whole_lanes(len(self.joint.means))

    @property
    def row_cost(self) -> float:
        return 100 + 10 * self.joint.row_cost

    def mixtures(self, queries: Floats, unknown: Array) -> Mixtures:
        given, n_rows = Components.given(self.joint, queries[self.numeric]), queries.shape[1]
        log_weights, centres, widths = self.effects.applied(given, self.effects.slots(queries, unknown))
        spare = (0, 0), (0, self.row_size - len(self.joint.means))
        curves = (
            np.pad(softmax(log_weights, axis=1), spare),
            np.pad(centres, spare, "edge"),
            np.pad(widths, spare, "edge"),
        )
        weights, centres, widths = map(np.ascontiguousarray, curves)
        return Mixtures(weights, centres, widths, np.zeros(n_rows), np.ones(n_rows), np.empty((n_rows, 0)), None)

    def to_state(self) -> dict[str, Any]:
        return {"numeric": self.numeric, "joint": self.joint.to_state(), "effects": self.effects.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_levels: Indices) -> Self:
        if not np.isin(state["numeric"], np.flatnonzero(n_levels == 0)).all() or state["numeric"].ndim != 1:
            raise ValueError("the mixture does not match the columns")
        joint = Gaussians.from_state(state["joint"], len(state["numeric"]) + 1)
        effects = LevelEffects.from_state(state["effects"], n_levels, len(joint.means))
        return cls(len(n_levels), state["numeric"].astype(np.int64), joint, effects)
