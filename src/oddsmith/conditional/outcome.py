"""What kind of number the target is: bounded, whole, rounded, or often exactly one value."""

from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import NOTHING, Array, Floats
from oddsmith.conditional.cells import check_numbers
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.support import Support
from oddsmith.data.cells import label_of
from oddsmith.data.column import Column, Kind
from oddsmith.data.schema import Features, Schema
from oddsmith.data.table import as_table
from oddsmith.data.target import as_target
from oddsmith.data.values import to_numbers
from oddsmith.density.columns import Columns
from oddsmith.density.distinct import Distinct
from oddsmith.density.rows import Rows, has_spread
from oddsmith.density.ties import TALLEST_PEAK, Ties, heaviest_neighbour
from oddsmith.errors import InputError
from oddsmith.settings import is_auto

_LARGEST_WHOLE = 2.0**50  # Halves of larger numbers are not floats.
_SMALLEST = 1e-100
_ROWS_FOR_A_STEP, _ROWS_FOR_A_BOUND, _ZEROS_FOR_A_BOUND = 20, 20, 5
_MASS_ROWS, _MASS_SHARE, _FEW_VALUES, _MOST_MASSES = 10, 0.01, 12, 16


def flag_or_auto(name: str, setting: Any) -> bool | None:
    """None for "auto"."""
    if not is_auto(setting) and not isinstance(setting, bool | np.bool_):
        raise InputError(f'{name} must be "auto", True or False, but is {setting!r}')
    return None if is_auto(setting) else bool(setting)


def _as_typed(singles: Array) -> Floats:
    """Float32 values as their short decimals where equality can matter: at ties, and at the ends."""
    distinct, positions, counts = np.unique(singles, return_inverse=True, return_counts=True)
    values = distinct.astype(np.float64)
    matter = (counts > 1) | (values == values[0]) | (values == np.fmax.reduce(values))
    values[matter] = distinct[matter].astype(str).astype(np.float64)
    return values[positions]


def read_target(y: Any, n_rows: int, weight: Floats | None) -> tuple[str, Floats]:
    """Its name and its numbers. A row of zero weight need not have one."""
    name, cells = as_target(y, n_rows)
    given = to_numbers(as_table({name: cells}).cells(0, False), Column(name, Kind.NUMBER))
    values = _as_typed(given) if given.dtype == np.float32 else np.array(given, np.float64)
    counted = True if weight is None else weight > 0
    if (missing := np.isnan(values) & counted).any():
        problem = f"the target is missing (NaN or None); drop the {missing.sum():,} such rows, or give them no weight"
        raise InputError(problem, column=name, row=int(missing.argmax()))
    check_numbers(values, name, counted)
    if 0 < np.abs(values).max(where=counted, initial=0) < _SMALLEST:
        raise InputError("its numbers are too small to work with", column=name)
    return name, values


class Outcome(NamedTuple):
    support: Support
    resolution: float  # the step that a target which is not whole was rounded to, or 0
    masses: Floats  # values that are much too common for a curve

    @classmethod
    def of(cls, name: str, y: Floats, weight: Floats | None, bounds: Any, whole: Any, is_learned: bool) -> Self:
        rows = Rows.of(Features(len(y), y[:, None], []), weight, [name], copy=False)
        column = Distinct.of(rows.points[:, 0], rows.weight)
        limits = None if is_auto(bounds) else bounds
        low, high = Columns(Schema([Column(name, Kind.NUMBER)], True), True).limits(limits, "bounds")
        rows.check_within(low, high, [name])
        step = _step(rows, column.values, whole, is_learned, name)
        if step:
            low, high = np.ceil(low / step) * step, np.floor(high / step) * step
        support = Support(float(low[0]) + 0.0, float(high[0]) + 0.0, step)
        return cls(support, Ties.of(column, rows).resolution if is_learned and not step else 0.0, NOTHING)

    def with_pile_ups(self, rows: Examples, find_bounds: bool) -> Self:
        """Point masses and perhaps bounds, where separate cases share a value. One heavy row is no pile-up."""
        column = Distinct.of(rows.y, rows.weight / rows.own)
        values, counts, support = column.values, column.weight, self.support
        if not has_spread(values[0], values[-1]):
            return self._replace(masses=values)
        is_common = counts >= max(_MASS_ROWS, _MASS_SHARE * counts.sum())
        if is_common.any() and (support.step or len(values) > _FEW_VALUES):
            is_common &= counts > TALLEST_PEAK * heaviest_neighbour(counts)
        if find_bounds:
            support = Support(*_evident_bounds(values, counts), support.step)
        if not support.step:  # No curve's quantile ever reaches a bound.
            is_common |= np.isin(values, support[:2]) & (counts >= _ZEROS_FOR_A_BOUND)
        heaviest = np.flatnonzero(is_common)[np.argsort(-counts[is_common], kind="stable")[:_MOST_MASSES]]
        return self._replace(support=support, masses=values[np.sort(heaviest)])

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {"support": self.support.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if state["masses"].ndim != 1:
            raise ValueError("the point masses are not a list")
        return cls(Support.from_state(state["support"]), float(state["resolution"]), state["masses"])


def _evident_bounds(values: Floats, counts: Floats) -> tuple[float, float]:
    """An end is a bound if its rows are so many that the next value out would have had some too."""
    ends, inner = counts[[0, -1]], counts[[1, -2]]
    is_bound = (ends * np.minimum(ends / inner, 1) >= _ROWS_FOR_A_BOUND) & (ends >= _MASS_SHARE * counts.sum())
    is_bound[0] |= values[0] == 0 and counts[0] >= _ZEROS_FOR_A_BOUND
    return float(values[0]) + 0.0 if is_bound[0] else -np.inf, float(values[-1]) + 0.0 if is_bound[1] else np.inf


def _step(rows: Rows, values: Floats, whole: Any, is_learned: bool, name: str) -> float:
    """What every value is a multiple of, if they count as whole numbers."""
    is_whole = bool((values == np.floor(values)).all()) and np.abs(values).max() < _LARGEST_WHOLE
    if (whole := flag_or_auto("whole_numbers", whole)) is not None:
        if whole and not is_whole:
            row = int(np.argmax((rows.points != np.floor(rows.points)) | (np.abs(rows.points) >= _LARGEST_WHOLE)))
            problem = f"{label_of(float(rows.points[row, 0]))} is not a whole number of 15 digits or fewer"
            raise InputError(problem, column=name, row=rows.given_row(row))
        return float(whole)
    n_rows = rows.total if rows.are_counts else len(rows.points)
    if not is_whole or (len(values) == n_rows and not is_learned):
        return 0.0
    return float(np.gcd.reduce(values.astype(np.int64)) or 1) if n_rows >= _ROWS_FOR_A_STEP and len(values) > 2 else 1.0
