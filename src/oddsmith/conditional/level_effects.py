"""What categories add to a mixture of the numbers: a level moves each component, and makes it more or less likely."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.additive import Smoother
from oddsmith.conditional.basis import Basis
from oddsmith.conditional.components import Components
from oddsmith.conditional.examples import Examples

_ROUNDS = 12
_PRIOR_ROWS = 20.0  # in which a level is like any other
_ROWS_TO_REFINE = 30  # for each component


class LevelEffects(NamedTuple):
    """`log_odds` and `shifts` have a row for each of the basis's heights, and a column for each component."""

    basis: Basis
    log_odds: Floats
    shifts: Floats
    narrowing: Floats  # of each component

    @classmethod
    def shared(cls, rows: Examples) -> Self:
        """One shift for all components, fitted beside curves for the numbers so as to take none of their credit."""
        terms, parts = [], []
        if rows.n_levels.any():
            whole = Basis.of(rows)
            heights = Smoother(whole, whole.places(rows.columns), rows.weight, rows.own).fit(rows.y).heights
            terms = [term for term in whole.terms if not term.is_numeric]
            parts = [part for term, part in whole.by_term(heights) if not term.is_numeric]
        shifts = np.concatenate([[0.0], *parts, [0.0]])[:, None]
        return cls(Basis(terms), np.zeros_like(shifts), shifts, np.ones(1))

    def slots(self, columns: Floats, unknown: Array | None = None) -> Indices:
        return self.basis.places(columns, unknown)[1:].astype(np.int64)

    def applied(self, components: Components, slots: Indices) -> Components:
        log_weights, centres, widths = components
        for column in slots:
            log_weights, centres = log_weights + self.log_odds[column], centres + self.shifts[column]
        return Components(log_weights, centres, widths * self.narrowing)

    def refined(self, rows: Examples, components: Components) -> Self:
        """For each component, by EM on the likelihood of the target given the row."""
        count, slots, size = components.centres.shape[1], self.slots(rows.columns), self.basis.size
        shared = self.shifts.repeat(count, axis=1)
        effects = self._replace(log_odds=np.zeros_like(shared), shifts=shared.copy(), narrowing=np.ones(count))
        if not len(slots) or count == 1 or rows.size < _ROWS_TO_REFINE * count:
            return effects
        cells = [(column[:, None] * count + np.arange(count)).ravel() for column in slots]

        def by_level(at: int, values: Floats) -> Array:
            return np.bincount(cells[at], values.ravel(), size * count).reshape(size, count)

        for _ in range(_ROUNDS):
            log_weights, centres, widths = effects.applied(components, slots)
            errors = rows.y[:, None] - centres
            before = softmax(log_weights, axis=1) * rows.weight[:, None]
            after = softmax(log_weights - np.log(widths) - (errors / widths) ** 2 / 2, axis=1) * rows.weight[:, None]
            for at, (column, start, stop) in enumerate(
                zip(slots, self.basis.starts, self.basis.starts[1:], strict=False)
            ):
                own, found, expected = slice(start, stop), by_level(at, after), by_level(at, before)
                pull = (found - expected - _PRIOR_ROWS / count * effects.log_odds) / (
                    np.maximum(found, expected) + _PRIOR_ROWS / count
                )
                effects.log_odds[own] += pull[own] / len(slots)
                moves = (by_level(at, after * errors) - _PRIOR_ROWS * (effects.shifts - shared)) / (found + _PRIOR_ROWS)
                effects.shifts[own] += moves[own]
                errors -= moves[column]
            squares = (after * (errors / components.widths) ** 2).sum(axis=0)
            effects.narrowing[:] = np.sqrt((squares + _PRIOR_ROWS) / (after.sum(axis=0) + _PRIOR_ROWS))
        return effects

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"basis": self.basis.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_levels: Indices, count: int) -> Self:
        effects = cls(
            Basis.from_state(state["basis"], n_levels), state["log_odds"], state["shifts"], state["narrowing"]
        )
        shapes = [(effects.basis.size, count)] * 2 + [(count,)]
        if [part.shape for part in effects[1:]] != shapes or effects.narrowing.min() <= 0:
            raise ValueError("the levels' effects do not match the mixture")
        return effects
