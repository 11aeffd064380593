"""What the `density` and `trend` parameters ask for, and how that is fitted to any rows."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from oddsmith.arrays import Array, Floats
from oddsmith.conditional.cells import levels_of
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.kernel_model import KernelModel
from oddsmith.conditional.learning import learn
from oddsmith.conditional.mixture_model import MixtureModel
from oddsmith.conditional.outcome import Outcome, flag_or_auto
from oddsmith.conditional.textbook import textbook_model, widths_by_rule, widths_given
from oddsmith.data.schema import Schema
from oddsmith.density.kde import KDE
from oddsmith.density.normal.family import NormalFamily
from oddsmith.density.saved import parameters_from, plain_value
from oddsmith.errors import InputError
from oddsmith.settings import is_auto, number_in

_MOST_ASKED = 6_000


def _names(schema: Schema, target: str) -> list[str]:
    return [*(column.name for column in schema.numeric + schema.categorical), target]


class Recipe(NamedTuple):
    """`names` and a textbook KDE's `widths` are of the model's columns, and then of the target."""

    density: KDE | NormalFamily
    trend: bool | None
    names: list[str]
    widths: Floats | None

    @classmethod
    def of(cls, density: Any, trend: Any) -> Self:
        density = KDE() if density is None else density
        if not isinstance(density, KDE | NormalFamily):
            raise InputError(f"density must be oddsmith's KDE, GaussianMixture or Gaussian, but is {density!r}")
        if isinstance(density, KDE) and density.kernel != "gaussian":
            raise InputError("a conditional density needs the Gaussian kernel, since others give a far query no weight")
        if isinstance(density, KDE):
            number_in("rtol", density.rtol, "[0, 1)")
        return cls(clone(density), flag_or_auto("trend", trend), [], None)

    @property
    def is_learned(self) -> bool:
        bandwidth = getattr(self.density, "bandwidth", None)
        return isinstance(bandwidth, str) and bandwidth in ("auto", "cv")

    def bounds_of_target(self, bounds: Any, n_columns: int) -> Any:
        """A KDE's own bounds are the target's, or a pair for each column with the target's last."""
        if (given := getattr(self.density, "bounds", None)) is None:
            return bounds
        if bounds is not None and not is_auto(bounds):
            raise InputError("give bounds to ConditionalDensity or to its KDE, but not to both")
        by_column = hasattr(given, "__len__") and len(given) == n_columns + 1 and any(map(np.iterable, given))
        return given[-1] if by_column else given

    def settled(self, schema: Schema, target: str, columns: Floats, y: Floats, weight: Floats | None) -> Self:
        names, widths = _names(schema, target), None
        if isinstance(self.density, KDE) and not self.is_learned:
            if isinstance(bandwidth := self.density.bandwidth, str):
                widths = widths_by_rule(bandwidth, columns, y, weight, levels_of(schema), names)
            else:
                widths = widths_given(bandwidth, [schema.names.index(name) for name in names[:-1]], len(schema.names))
        return self._replace(names=names, widths=widths)

    def keep_columns(self, kept: Array) -> Self:
        kept = np.append(kept, True)
        return self._replace(
            names=np.array(self.names, object)[kept].tolist(), widths=None if self.widths is None else self.widths[kept]
        )

    def fit(self, rows: Examples, outcome: Outcome, most_asked: int = _MOST_ASKED) -> KernelModel | MixtureModel:
        """`most_asked` limits the rows that are held out."""
        if isinstance(self.density, NormalFamily):
            return MixtureModel.fit(self.density, rows, self.names)
        if self.widths is None:
            return learn(rows, outcome, self.trend, most_asked)
        return textbook_model(rows, self.widths, bool(self.trend), outcome.support)

    def restore(self, state: dict[str, Any], rows: Examples, outcome: Outcome) -> KernelModel | MixtureModel:
        if isinstance(self.density, KDE):
            return KernelModel.from_state(state, rows, len(outcome.masses))
        if outcome.masses.size:
            raise ValueError("a mixture has no point masses")
        return MixtureModel.from_state(state, rows.n_levels)

    def to_state(self) -> dict[str, Any]:
        return {name: plain_value(getattr(self, name)) for name in ("density", "trend", "widths")}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, target: str) -> Self:
        parts = parameters_from(state)
        density, trend, widths = parts["density"], parts["trend"], parts["widths"]
        recipe, names = cls.of(density, "auto" if trend is None else trend), _names(schema, target)
        if widths is not None:
            widths = [np.inf if width is None else width for width in widths]
            widths = widths_given(widths, list(range(len(names) - 1)), len(names) - 1)
        if (widths is None) != (recipe.is_learned or not isinstance(recipe.density, KDE)):
            raise ValueError("the bandwidths do not match the density")
        return recipe._replace(names=names, widths=widths)
