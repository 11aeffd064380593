"""A product of densities, one a column."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from oddsmith.arrays import Floats
from oddsmith.data.column import LABEL_KINDS, Kind
from oddsmith.data.schema import Features, Schema
from oddsmith.density.base import Density
from oddsmith.density.columns import Columns
from oddsmith.density.empirical import Empirical
from oddsmith.density.kde import KDE
from oddsmith.density.saved import density_from_state, state_of_density
from oddsmith.errors import InputError


class Independent(Density):
    """Columns as if they were independent. Each is fitted to the rows that have a value in it.

    Parameters
    ----------
    density : a density, optional
        For each column of numbers or dates; by default `KDE()`. Categories and booleans get their PMF.
    columns : a dict from a column's name or position to a density, optional
        Exceptions to that.

    Attributes
    ----------
    densities_
        A dict from each column's name to its fitted density.
    """

    _takes_gaps = True
    _parts: list[Density]

    def __init__(self, density: Density | None = None, columns: Mapping[Any, Density] | None = None) -> None:
        self.density = density
        self.columns = columns

    def _exceptions(self, columns: Columns) -> dict[int, Density]:
        if not isinstance(self.columns, Mapping | None):
            raise InputError(f"columns must be a dict from names to densities, but is {self.columns!r}")
        for given in (self.density or KDE(), *(self.columns or {}).values()):
            if not isinstance(given, Density):
                raise InputError(f"{given!r} is not a density such as Gaussian(), Histogram() or KDE()")
        return {columns.positions(name)[0]: density for name, density in (self.columns or {}).items()}

    def _for_numbers_of(self, schema: Schema) -> Self:
        """For a classifier, which keeps a table's other columns to itself."""
        exceptions = self._exceptions(Columns(schema, False))
        return self.set_params(
            columns={schema.names[at]: part for at, part in exceptions.items() if schema.columns[at] in schema.numeric}
        )

    def _default(self, kind: Kind, values: Floats) -> Density:
        if kind in LABEL_KINDS:
            return Empirical()
        if self.density is not None:
            return self.density
        return Empirical() if self._spare_widths is None and np.fmin.reduce(values) == np.fmax.reduce(values) else KDE()

    def _fit(self, columns: Columns, features: Features, weight: Floats | None) -> tuple[int, int]:
        exceptions, parts, known = self._exceptions(columns), [], np.zeros(features.n_rows, bool)
        for position, (column, values) in enumerate(
            zip(columns.schema.columns, map(np.asarray, features.columns), strict=True)
        ):
            part = clone(exceptions.get(position) or self._default(column.kind, values))
            part._spare_widths = None if self._spare_widths is None else self._spare_widths[[position]]
            alone = columns.keep([position])
            if part._widened(alone).schema.columns != alone.schema.columns:
                raise InputError("its support has labels that the data lacks", column=column.name)
            try:
                parts.append(part._fit_encoded(alone, Features(features.n_rows, [values], []), weight))
            except InputError as error:
                error.column = error.column or column.name
                raise
            known |= values == values
        self._parts, counted = parts, np.ones(features.n_rows, bool) if weight is None else weight > 0
        return int((known & counted).sum()), int((~known & counted).sum())

    @property
    def _is_thread_safe(self) -> bool:  # type: ignore[override]
        return all(part._is_thread_safe for part in self._parts)

    @property
    def densities_(self) -> dict[str, Density]:
        return dict(zip(self._fitted().schema.names, self._parts, strict=True))

    def _as_compared(self, queries: Floats) -> Floats:
        if not self._columns.singles:
            return queries
        return np.hstack([part._as_compared(queries[:, [at]]) for at, part in enumerate(self._parts)])

    def _logpdf(self, queries: Floats) -> Floats:
        logs = np.zeros(len(queries))
        for part, values in zip(self._parts, queries.T, strict=True):
            if (known := values == values).any():
                logs[known] += part._logpdf(values[known, None])
        return logs

    def _probabilities(self, lower: Floats, upper: Floats) -> Floats:
        shares = np.ones(len(lower))
        for position, part in enumerate(self._parts):
            shares *= part._probabilities(lower[:, [position]], upper[:, [position]])
        return shares

    def _cdf(self, queries: Floats) -> Floats:
        return np.prod([part._cdf(queries[:, [at]]) for at, part in enumerate(self._parts)], axis=0)

    def _sf(self, queries: Floats) -> Floats:
        return np.prod([part._sf(queries[:, [at]]) for at, part in enumerate(self._parts)], axis=0)

    def _quantile(self, shares: Floats) -> Floats:
        return self._parts[0]._quantile(shares)

    def _draw(self, count: int, random: np.random.Generator) -> Floats:
        return np.hstack([part._draw(count, random) for part in self._parts])

    def _become_marginal(self, whole: Self, positions: list[int]) -> None:
        self._parts = [whole._parts[position] for position in positions]
        self.columns = {name: clone(part) for name, part in self.densities_.items()}

    def _settled(self) -> Self:
        return clone(self).set_params(columns={name: part._settled() for name, part in self.densities_.items()})

    def _fit_state(self) -> dict[str, Any]:
        return {str(position): state_of_density(part) for position, part in enumerate(self._parts)}

    def _restore(self, state: dict[str, Any]) -> None:
        self._parts = [density_from_state(state[str(position)], 1) for position in range(self._columns.size)]
