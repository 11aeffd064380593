"""What a trend is made of: a piecewise-linear curve for each numeric column, and a height for each common level."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.marks import fences, spread_marks
from oddsmith.density.distinct import Distinct
from oddsmith.kernels.hats import add_heights, locate

_MOST_HEIGHTS = 600
_FEWEST_KNOTS, _MOST_KNOTS, _ROWS_A_KNOT = 4, 24, 5


def _knots(column: Distinct, count: int) -> Floats:
    inner = column.values[spread_marks(column, count)[0]] if len(column.values) > count else column.values
    return np.unique(np.clip(inner, *fences(column)))


def _slots(weights: Floats, most: int) -> Floats:
    """Each level's position among the heights. The lightest share one, and any that no row has come after."""
    rank = np.argsort(np.argsort(-weights, kind="stable"))
    count = min(int(np.count_nonzero(weights)), most)
    return np.where(weights > 0, np.minimum(rank, count - 1), count).astype(np.float64)


class Term(NamedTuple):
    """A numeric column has a height a knot, and one for gaps. The last height of any column is zero."""

    column: int
    is_numeric: bool
    marks: Floats  # the knots; or the position of each level's height, and of the gaps'

    @property
    def size(self) -> int:
        return len(self.marks) + 2 if self.is_numeric else int(self.marks.max()) + 2


class Basis:
    """Heights are laid end to end: a constant, each term's, and a spare."""

    def __init__(self, terms: list[Term]) -> None:
        self.terms = terms
        self.starts: Indices = np.cumsum([1, *(term.size for term in terms)])
        self.size = int(self.starts[-1]) + 1

    @classmethod
    def of(cls, rows: Examples) -> Self:
        """Columns that need fewer heights than their share leave the rest to the others."""
        most_knots = int(np.clip(rows.size / _ROWS_A_KNOT, _FEWEST_KNOTS, _MOST_KNOTS))
        needs = {at: int(np.count_nonzero(weights)) for at, weights in enumerate(rows.level_weights) if weights.size}
        needs |= {at: min(len(found.values), most_knots) for at, found in enumerate(rows.values) if found}
        terms, left = [], _MOST_HEIGHTS
        for served, at in enumerate(sorted(needs, key=needs.__getitem__)):
            count = max(min(needs[at], left // (len(needs) - served)), 2)
            values, left = rows.values[at], left - count
            marks = _slots(rows.level_weights[at], count) if values is None else _knots(values, count)
            terms.append(Term(at, values is not None, marks))
        return cls(sorted(terms, key=lambda term: term.column))

    def places(self, columns: Floats, unknown: Any = None) -> Floats:
        """Where each cell falls among the heights, as (1 + terms, rows). An `unknown` cell has the average effect."""
        places = np.zeros((1 + len(self.terms), columns.shape[1]))
        for (at, is_numeric, marks), start, stop, out in zip(
            self.terms, self.starts, self.starts[1:], places[1:], strict=False
        ):
            if is_numeric:
                locate(np.ascontiguousarray(columns[at]), marks, start, out)
            else:
                out[:] = start + marks[np.fmin(columns[at], len(marks) - 1).astype(np.intp)]
            if unknown is not None:
                out[unknown[at]] = stop - 1
        return places

    def by_term(self, heights: Floats) -> Iterator[tuple[Term, Floats]]:
        return zip(self.terms, np.split(heights, self.starts)[1:], strict=False)

    def columns_of(self, sizes: Floats) -> list[int]:
        """The columns that have a height of some size."""
        return [term.column for term, part in self.by_term(sizes) if part.any()]

    def total(self, places: Floats, heights: Floats) -> Floats:
        out = np.zeros(places.shape[1])
        add_heights(places, heights, out)
        return out

    def to_state(self) -> dict[str, Any]:
        return {str(term.column): term.marks for term in self.terms}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_levels: Indices) -> Self:
        terms = [Term(int(at), not n_levels[int(at)], marks) for at, marks in state.items()]
        for at, is_numeric, marks in terms:  # Kernels trust these.
            sound = (np.diff(marks) > 0).all() if is_numeric else len(marks) == n_levels[at] + 1 and marks.min() >= 0
            if marks.ndim != 1 or len(marks) < 2 or not sound or at < 0:
                raise ValueError("the trend does not match the columns")
        return cls(terms)
