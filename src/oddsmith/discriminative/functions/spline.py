"""An additive model: a smooth curve for each column, and perhaps a surface for some pairs.

A column's curve is a trend, plus a ramp and sines of its position among the knots. The sines' heights fall as the
square of their frequency, so a Gaussian prior of one variance on them is a smoothing spline's penalty on curvature.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.devices import beside
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.functions.curves import ColumnCurves, Curves
from oddsmith.discriminative.functions.derived import Derived, check_width
from oddsmith.discriminative.functions.knots import Knots, knots_of, values_of
from oddsmith.discriminative.functions.linear import Linear
from oddsmith.discriminative.functions.pairs import Factors, Pair, level_factors, named_pairs, strongest_pairs
from oddsmith.discriminative.task import Task
from oddsmith.kernels.expansions import write_products
from oddsmith.settings import whole_number

_RAMP = 3.0
_FACTORS = 4  # A column's first curves, which interactions multiply.
_AUTOMATIC_PAIRS = 12
_CHEAP_COEFFICIENTS, _EASY_COEFFICIENTS = 100, 1_200


@dataclass(eq=False, repr=False)
class Spline(Linear):
    """One smooth curve for each numeric column. With `C="auto"` the data choose how smooth each is.

    `interactions` adds surfaces: True for the pairs of columns that the data support, a number for at most that
    many, or a list of pairs of names. `n_basis` is the most coefficients that one curve has.
    """

    interactions: bool | int | Sequence[tuple[str, str]] = False
    n_basis: int | str = "auto"

    def _expansion(self, task: Task) -> SplineBasis:
        inputs, wanted = task.design, self.interactions
        size, n_numbers = self._size(task), len(inputs.schema.numeric)
        check_width(size * n_numbers, f"a spline in {n_numbers:,} numbers", "lower n_basis, or use Linear")
        is_count = not isinstance(wanted, Sequence)
        most = _AUTOMATIC_PAIRS * wanted if isinstance(wanted, bool | np.bool_) else wanted
        most, pairs = (
            (whole_number("interactions", most, 0), []) if is_count else (0, named_pairs(inputs.schema, wanted))
        )
        knots = [knots_of(column, 2 * size + 1, task.n_rows) for column in values_of(task.source, inputs)]
        columns, units = [_curves(each, size) for each in knots], np.array([each.unit for each in knots])
        if most:
            additive = SplineBasis(inputs, columns, units, [], all_factors=True)
            pairs = strongest_pairs(task, additive, additive.factors, most)
        return SplineBasis(inputs, columns, units, pairs)

    def _size(self, task: Task) -> int:
        if self.n_basis != "auto":
            return whole_number("n_basis", self.n_basis, most=100)
        n_curves, useful = task.design.n_scores * max(len(task.design.schema.numeric), 1), 2.2 * task.n_rows**0.18
        roomy = min(2 * useful, _CHEAP_COEFFICIENTS / n_curves)
        return int(np.clip(min(max(useful, roomy), _EASY_COEFFICIENTS / n_curves), 7, 30))

    def _restored(self, inputs: Design, state: dict[str, Any]) -> SplineBasis:
        if state["units"].shape != (len(inputs.schema.numeric),):
            raise ValueError("the curves do not match the columns")
        pairs = named_pairs(inputs.schema, state["pairs"])
        return SplineBasis(inputs, Curves.columns_from(inputs.schema, state["curves"]), state["units"], pairs)


def _curves(knots: Knots, size: int) -> ColumnCurves:
    frequencies = np.arange(min(size, len(knots.at)) - 1 if len(knots.at) > 2 else 0)
    waves = np.sin(np.pi * np.outer(knots.position, frequencies)) * (2 / np.maximum(frequencies, 2)) ** 2
    waves[:, :1] = _RAMP * knots.position[:, None]
    return ColumnCurves(knots.at, np.column_stack([knots.trend, waves - knots.weights @ waves]), knots.masses)


class SplineBasis(Derived):
    """A tile holds the factors of the categories that interact, then the curves, then each pair's products."""

    def __init__(
        self, inputs: Design, columns: list[ColumnCurves], units: Floats, pairs: list[Pair], all_factors: bool = False
    ) -> None:
        super().__init__(inputs)
        self._units, self.pairs, schema = units, pairs, inputs.schema
        self.factors: Factors = {}
        self._tables: list[tuple[int, slice, Floats]] = []
        for position, column in enumerate(schema.categorical):
            if all_factors or any(column.name in pair for pair in pairs):
                table = level_factors(inputs.means[inputs.categories[position]])
                self.factors[column.name] = slice(self.hidden, self.hidden + table.shape[1])
                self._tables.append((position, self.factors[column.name], table))
                self.hidden += table.shape[1]
        self._curves = Curves(schema, columns, self.hidden)
        self.carriers = self._curves.starts[:-1]
        self._features: list[tuple[str, str]] = []
        self.groups = []
        for (name, *_), (_, heights, masses), first in zip(schema.numeric, columns, self.carriers, strict=True):
            self._features.append((name, name))
            self._add_group("curve", name, [f"{name}: curve {number}" for number in range(1, heights.shape[1])])
            self._features += [(f"{name}={value:.15g}", name) for value in masses.tolist()]
            self.factors[name] = slice(self.hidden + first, self.hidden + first + min(heights.shape[1], _FACTORS))
        self._runs = np.array([run for pair in pairs for run in self._add_pair(pair)], int).reshape(-1, 4)
        check_width(len(self._features), f"a spline with {len(pairs):,} interactions", "ask for fewer")
        self.names, self.origins = [name for name, _ in self._features], [term for _, term in self._features]

    def _add_group(self, kind: str, term: str, names: list[str]) -> None:
        assert self.groups is not None
        self.groups.append((kind, len(self._features) + np.arange(len(names))))
        self._features += [(name, term) for name in names]

    def _add_pair(self, pair: Pair) -> list[tuple[int, int, int, int]]:
        (left, right), to, term = (
            (self.factors[name] for name in pair),
            self.hidden + len(self._features),
            " * ".join(pair),
        )
        count = right.stop - right.start
        runs = [(factor, right.start, count, to + at * count) for at, factor in enumerate(range(left.start, left.stop))]
        self._add_group("pair", term, [f"{term}: surface {number + 1}" for number in range(len(runs) * count)])
        return runs

    def _fill(self, block: Block, tile: Floats) -> None:
        for position, place, table in self._tables:
            tile[:, place] = beside(table, tile).take(block.codes[position], axis=0)
        self._curves.write(block, tile)
        write_products(tile, self._runs)

    def unit_penalty(self, design: Design, standardize: bool) -> Floats:
        """The features are already on the scales that the prior wants."""
        return design.unit_penalty(standardize=False)

    def in_data_units(self, intercepts: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        slopes = slopes.copy()
        slopes[:, self.carriers] /= self._units
        return intercepts, slopes

    def deviations(self, design: Design) -> Floats:
        deviations = design.profile.deviation.copy()
        deviations[self.carriers] *= self._units
        return deviations

    def parts_of_curves(self) -> list[int]:
        assert self.groups is not None
        trends = [
            first
            for first, column in zip(self.carriers, self._curves.columns, strict=True)
            if column.heights.shape[1] > 1
        ]
        return sorted(np.concatenate([trends, *(features for _, features in self.groups)]).astype(int).tolist())

    def _state(self) -> dict[str, Any]:
        return {"curves": self._curves.to_state(), "units": self._units, "pairs": self.pairs}
