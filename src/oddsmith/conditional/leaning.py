"""How much a row leans towards the point masses: one more axis for the kernel, which could not find it in many."""

from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.additive import Smoother, rows_to_fit
from oddsmith.conditional.basis import Basis
from oddsmith.conditional.examples import Examples


class Leaning(NamedTuple):
    """A sum of curves that predicts the target's rank, where all the values that are no mass count as one."""

    basis: Basis
    heights: Floats
    of_rows: Floats  # for each training row, as if it had been left out

    @classmethod
    def fit(cls, rows: Examples, masses: Floats) -> Self | None:
        """None unless it follows several columns."""
        chosen, some = rows_to_fit(rows)
        is_smooth = ~np.isin(some.y, masses)
        values = np.where(is_smooth, np.median(some.y[is_smooth]) if is_smooth.any() else 0, some.y)
        which = np.unique(values, return_inverse=True)[1]
        weights, basis = np.bincount(which, some.weight), Basis.of(some)
        ranks = ((np.cumsum(weights) - weights / 2) / some.size)[which]
        fit = Smoother(basis, basis.places(some.columns), some.weight, some.own).fit(ranks)
        if len(basis.columns_of(fit.heights)) < 2:
            return None
        of_rows = basis.total(basis.places(rows.columns), fit.heights)
        of_rows[chosen] = fit.held_out
        return cls(basis, fit.heights, of_rows)

    @property
    def used(self) -> list[int]:
        return self.basis.columns_of(self.heights)

    def beside(self, rows: Examples) -> Examples:
        """The rows, with this as a last column."""
        columns, n_levels = np.vstack([rows.columns, self.of_rows]), np.append(rows.n_levels, 0)
        return Examples(columns, n_levels, rows.y, rows.weight, rows.own)

    def at(self, queries: Floats, unknown: Array) -> tuple[Floats, Array]:
        """The queries with this as a last column, and which of those cells are unknown."""
        values = self.basis.total(self.basis.places(queries, unknown), self.heights)
        return np.vstack([queries, values]), np.vstack([unknown, np.zeros(len(values), bool)])

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"basis": self.basis.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_levels: Indices, n_rows: int) -> Self:
        leaning = cls(Basis.from_state(state["basis"], n_levels), state["heights"], state["of_rows"])
        if (leaning.heights.shape, leaning.of_rows.shape) != ((leaning.basis.size,), (n_rows,)):
            raise ValueError("the leaning does not match the rows")
        return leaning
