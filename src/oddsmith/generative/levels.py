"""Each class's smoothed PMF in every categorical column."""

import math
from itertools import pairwise
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.data.block import Block
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.schema import Schema
from oddsmith.data.source import add_in_place
from oddsmith.errors import InputError
from oddsmith.generative.training import Training
from oddsmith.kernels.levels import add_by_class, add_gathered
from oddsmith.settings import number_in

_MOST_CELLS = 1 << 27


class Levels:
    """`counts` is (classes, codes), in rows' worth. `smoothing` is added to each level that any class has."""

    def __init__(self, schema: Schema, counts: Floats, smoothing: float) -> None:
        self._starts, self.counts, self._smoothing = schema.code_starts, counts, smoothing
        self._columns = [slice(start + FIRST_LEVEL, stop) for start, stop in pairwise(self._starts)]
        self.logs = np.zeros(counts.shape)
        for column in self._columns:
            # An unseen level is rare, and equally so in every class.
            self.logs[:, column.start - FIRST_LEVEL] = unseen = -math.log1p(counts[:, column].sum())
            logs = self._log_pmf(counts[:, column], counts[:, column].sum(axis=0), counts[:, column], 0.0)
            self.logs[:, column] = np.where(counts[:, column].any(axis=0), logs, unseen)

    @classmethod
    def fit(cls, training: Training, smoothing: Any) -> Self:
        smoothing = number_in("smoothing", smoothing, "[0, inf)")
        schema, starts = training.layout.schema, training.layout.schema.code_starts
        shape = len(training.classes), int(starts[-1])
        if math.prod(shape) > _MOST_CELLS:
            raise InputError(f"{shape[0]:,} classes by {shape[1]:,} levels is past the limit of {_MOST_CELLS:,}")

        def add(counts: Floats | None, block: Block) -> Floats:
            counts = np.zeros(shape) if counts is None else counts
            add_by_class(block.codes, starts[:-1], block.target, block.weight, counts)
            return counts

        counts = (
            training.source.fold(add, add_in_place, len(starts), 8 * math.prod(shape)) if shape[1] else np.zeros(shape)
        )
        return cls(schema, counts * (training.sizes / training.totals)[:, None], smoothing)

    def _log_pmf(self, found: Floats, pooled: Floats, counts: Floats, left_out: Floats | float) -> Floats:
        """Of levels with these counts in a column. A class with no value there takes the `pooled` shares."""
        totals, n_levels = counts.sum(axis=1, keepdims=True) - left_out, np.count_nonzero(counts.any(axis=0))
        with np.errstate(divide="ignore", invalid="ignore"):
            chances = (found + self._smoothing) / (totals + n_levels * self._smoothing)
            return np.log(np.where(totals > 1e-9, chances, pooled / totals.sum(axis=0)))

    def add_to(self, logs: Floats, codes: Array) -> None:
        if len(codes):
            add_gathered(codes, self._starts[:-1], self.logs, logs)

    def add_held_out(self, logs: Floats, codes: Array, target: Array, own: Floats) -> None:
        """With each row's `own` worth taken from the counts."""
        mine = own * (target == np.arange(len(logs))[:, None]) if len(codes) else 0.0
        for column, found in zip(self._columns, codes, strict=True):
            counts, at = self.counts[:, column], np.maximum(found.astype(np.intp) - FIRST_LEVEL, 0)
            rest = np.maximum(counts[:, at] - mine, 0)
            others = rest.sum(axis=0)
            logs += np.where((found != MISSING) & (others > 1e-9), self._log_pmf(rest, others, counts, mine), 0)

    def probabilities(self, position: int) -> Floats:
        """One column's PMFs, as (classes, levels)."""
        column = self._columns[position]
        return np.exp(self.logs[:, column]) * self.counts[:, column].any(axis=0)

    def draw(self, which: Indices, random: np.random.Generator) -> list[Array]:
        """For each column, a level's position for each class listed."""
        drawn = []
        for position in range(len(self._columns)):
            before = np.cumsum(self.probabilities(position), axis=1)
            before = np.nan_to_num(before / before[:, -1:], nan=1.0) + np.arange(len(before))[:, None]
            found = np.searchsorted(before.ravel(), which + random.random(len(which)) * (1 - 1e-12), "right")
            drawn.append(found % before.shape[1])
        return drawn

    def to_state(self) -> dict[str, Any]:
        return {"counts": self.counts, "smoothing": self._smoothing}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, n_classes: int) -> Self:
        counts, smoothing = state["counts"], float(state["smoothing"])
        # Kernels trust this shape.
        if counts.shape != (n_classes, schema.code_starts[-1]) or (counts < 0).any() or not smoothing >= 0:
            raise ValueError("the counts do not match the levels")
        return cls(schema, counts, smoothing)
