"""From densities and priors to probabilities: a classifier's answer, and a mixture's responsibilities."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import NOTHING, Floats
from oddsmith.data.block import Block
from oddsmith.data.source import Source
from oddsmith.kernels.posterior import LOG_PROBABILITIES, PROBABILITIES, Curves, bayes_rule, scratch_for

UNCALIBRATED = NOTHING, NOTHING, np.empty((0, 0)), NOTHING


class Rule(NamedTuple):
    """`log_densities` gives (classes, rows) for a block, and `row_cost` is its rough nanoseconds a row."""

    log_densities: Callable[[Block], Floats]
    row_cost: float
    log_priors: Floats
    curves: Curves = UNCALIBRATED

    def apply(self, source: Source, output: int) -> Floats:
        """One of the outputs of `bayes_rule`, with a row for each row."""
        n_classes = len(self.log_priors)

        def fill(block: Block, out: Floats) -> None:
            scratch = scratch_for(n_classes, len(out))
            for part in block.parts(n_classes):
                logs, rest = self.log_densities(part), out[part.first_row - block.first_row :]
                bayes_rule(logs, self.log_priors, self.curves, output, scratch, rest)

        return source.map(fill, n_classes if output in (PROBABILITIES, LOG_PROBABILITIES) else 1, self.row_cost)
