"""Any density, for each class."""

from copy import copy
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.data.block import Block, unusable_number
from oddsmith.data.schema import Schema
from oddsmith.density.base import Density
from oddsmith.density.patterns import patterns
from oddsmith.density.saved import density_from_state, state_of_density
from oddsmith.devices import beside
from oddsmith.generative.own_density import OwnDensity

AnyDensity = Density | OwnDensity
_LARGEST_LOG = 1e300


def _marginal_logs(density: Any, numbers: Floats) -> Floats:
    """Log-densities over the values that each row has."""
    logs = np.zeros(len(numbers))
    if density._takes_gaps:
        if (rows := np.flatnonzero((numbers == numbers).any(axis=1))).size:
            logs[rows] = density._logpdf(numbers[rows])
        return logs
    for known, rows in patterns(numbers == numbers):
        if known.any():
            marginal = (
                density if known.all() else copy(density)._as_marginal_of(density, np.flatnonzero(known).tolist())
            )
            logs[rows] = marginal._logpdf(np.ascontiguousarray(numbers[rows][:, known]))
    return np.minimum(logs, _LARGEST_LOG)


class ClassDensities:
    """`densities` is empty if there are no numeric columns."""

    row_cost = 0.0  # Our densities use the threads themselves, and a user's may not be safe in them.

    def __init__(self, schema: Schema, densities: list[AnyDensity], n_classes: int) -> None:
        self._schema, self.densities, self._n_classes = schema, densities, n_classes

    def log_densities(self, block: Block, relative: bool) -> Floats:
        if np.isinf(block.numbers).any():
            raise unusable_number(self._schema, block)
        logs, numbers = np.zeros((self._n_classes, len(block.numbers))), block.on_host().numbers
        for k, density in enumerate(self.densities if len(block.numbers) else []):
            logs[k] = _marginal_logs(density, numbers)
        return beside(logs, block.numbers)

    def draw(self, which: Indices, random: np.random.Generator) -> Floats:
        points = np.empty((len(which), len(self._schema.numeric)))
        for k, density in enumerate(self.densities):
            if (rows := np.flatnonzero(which == k)).size:
                points[rows] = density._draw(len(rows), random)
        return points

    def to_state(self) -> dict[str, Any]:
        return {str(k): state_of_density(density) for k, density in enumerate(self.densities)}

    @classmethod
    def from_state(cls, state: dict[str, Any], schema: Schema, n_classes: int) -> Self:
        saved = [state[str(k)] for k in range(n_classes if schema.numeric else 0)]
        return cls(schema, [density_from_state(each, len(schema.numeric)) for each in saved], n_classes)
