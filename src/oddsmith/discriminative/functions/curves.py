"""Curves through given heights at each numeric column's knots, as the kernel that evaluates them wants them."""

from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block, unusable_number
from oddsmith.data.schema import Schema
from oddsmith.discriminative.functions.knots import MOST_MASSES
from oddsmith.kernels.expansions import SCRATCH_FLOATS, SPARE, write_curves


class ColumnCurves(NamedTuple):
    """A column's features: its curves, and then an indicator for each point mass."""

    knots: Floats
    heights: Floats  # (knots, curves)
    masses: Floats


class Curves:
    """The features lie in a tile column after column, from position `first` on."""

    def __init__(self, schema: Schema, columns: list[ColumnCurves], first: int = 0) -> None:
        self._schema, self.columns = schema, columns
        sizes = [column.heights.shape[1] + len(column.masses) for column in columns]
        self.starts = np.cumsum([0, *sizes])
        most = max((len(column.knots) for column in columns), default=0) + 1
        self._spans, self._masses = np.zeros((len(columns), most, 4)), np.zeros((len(columns), MOST_MASSES))
        self._heights = np.zeros((most + 2, first + self.starts[-1] + SPARE))
        self._places = np.zeros((len(columns), 4), np.int64)
        for j, (knots, heights, masses) in enumerate(columns):
            start, widths = first + self.starts[j], np.diff(knots)
            self._places[j] = len(widths), start, heights.shape[1], len(masses)
            self._masses[j, : len(masses)] = masses
            self._heights[: len(knots) + 2, start : start + heights.shape[1]] = heights[[0, *range(len(knots)), -1]]
            around = np.concatenate([[0], widths, [0]])
            shares = widths / (around[:-2] + widths), widths / (around[2:] + widths)
            self._spans[j, : len(widths)] = np.column_stack([knots[:-1], 1 / widths, *shares])

    def write(self, block: Block, tile: Floats) -> None:
        scratch = np.zeros(SCRATCH_FLOATS)
        if not write_curves(block.numbers, self._spans, self._places, self._masses, self._heights, tile, scratch):
            raise unusable_number(self._schema, block)

    def to_state(self) -> dict[str, Any]:
        return {str(position): column._asdict() for position, column in enumerate(self.columns)}

    @staticmethod
    def columns_from(schema: Schema, state: dict[str, Any]) -> list[ColumnCurves]:
        columns = [ColumnCurves(**state[str(position)]) for position in range(len(schema.numeric))]
        for knots, heights, masses in columns:
            if (knots.ndim, heights.ndim, masses.ndim) != (1, 2, 1) or len(heights) != len(knots) or not heights.size:
                raise ValueError("a curve does not match its knots")
            if (np.diff(knots) <= 0).any():
                raise ValueError("the knots are out of order")
        return columns
