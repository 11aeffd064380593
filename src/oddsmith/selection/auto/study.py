"""The rows that the candidates share: all of them to fit, and folds to be judged on."""

from itertools import islice

import numpy as np

from oddsmith.arrays import Codes, Floats, how_many
from oddsmith.data.encoded import Encoded
from oddsmith.data.profile import profile_of
from oddsmith.data.source import MemorySource
from oddsmith.data.target import are_counts, rows_per_weight
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.task import Task
from oddsmith.selection.folds import Fold, Part, dealt

_FOLDS, _FEWEST_FOLDS = 5, 2
_ENOUGH_ROWS, _ENOUGH_RARE_ROWS = 20_000, 500  # held out, in all
_MOST_OF_A_CLASS, _MOST_SCORES = 10_000, 1_000_000  # judged in one fold
_RARE_ROWS_IN_A_SAMPLE = 5_000


class Study:
    """A large table needs only some of its folds, and only a sample of a common class in each."""

    def __init__(self, table: Encoded, target: Codes, weight: Floats | None, random: np.random.Generator) -> None:
        self.table, self.target, self.weight, self.worth = table, target, weight, rows_per_weight(weight)
        self.n_classes, self._seed = int(target.max()) + 1, int(random.integers(2**31))
        self.source = MemorySource(table.features, target, weight)
        self.design = Design(table.schema, profile_of(self.source, table.schema, self.n_classes))
        weight = np.ones(len(target)) if weight is None else weight
        sizes = np.bincount(target, weight if are_counts(weight) else weight > 0)
        self.n_rows, self._n_rare = how_many(weight), sizes.sum() - sizes.max()
        needed = _FOLDS * max(_ENOUGH_ROWS / self.n_rows, _ENOUGH_RARE_ROWS / self._n_rare)
        # A class of one row stays in training, since no model could foresee it.
        held = dealt(target, weight * (sizes > 1)[target], _FOLDS, random)
        self._held = [each for each in islice(held, max(round(needed), _FEWEST_FOLDS)) if each.any()]
        self._whole, self.tests = weight, [self._sampled(each, random) for each in self._held]

    def _sampled(self, held: Floats, random: np.random.Generator) -> Part:
        most = min(_MOST_OF_A_CLASS, max(_MOST_SCORES // self.n_classes**2, 5))
        rates = np.minimum(most / np.maximum(np.bincount(self.target, held > 0), 1), 1)[self.target]
        return Part.of(held if rates.min() == 1 else held / rates * (random.random(len(held)) < rates))

    def fold(self, number: int) -> Fold:
        return Fold(Part.of(self._whole - self._held[number]), self.tests[number])

    def rows_of(self, part: Part) -> tuple[Encoded, Codes, Floats | None]:
        """Most of a large table is not copied: the other rows just have no weight."""
        if len(part.rows) > max(_ENOUGH_ROWS * _FOLDS, len(self.target) / 2):
            weight = np.zeros(len(self.target))
            weight[part.rows] = part.weights
            return self.table, self.target, weight
        return self.table.at(part.rows), self.target[part.rows], part.weight

    def source_of(self, part: Part) -> MemorySource:
        table, target, weight = self.rows_of(part)
        return MemorySource(table.features, target, weight)

    def task(self, part: Part | None = None, number: int = 0) -> Task:
        """A fit with an automatic prior."""
        source = self.source if part is None else self.source_of(part)
        return Task(source, self.design, self.worth, None, 0.0, True, False, None, 1 / _FOLDS, self._seed + number)

    def sampled_task(self, n_rows: int) -> Task | None:
        """On about that many rows, or more if events are rare. None if that would be most of them."""
        share = max(n_rows / self.n_rows, _RARE_ROWS_IN_A_SAMPLE / self._n_rare)
        if share > 0.5:
            return None
        rates = np.full(self.n_classes, share * self.n_rows / self.design.total_weight)
        return self.task()._replace(source=self.source.sample(rates), worth=self.worth * share)
