"""The rows that the candidates share: all of them to fit, and folds to be judged on."""

from itertools import islice

import numpy as np

from oddsmith.arrays import Codes, Floats, how_many
from oddsmith.data.encoded import Encoded
from oddsmith.data.gpu_source import source_for
from oddsmith.data.profile import profile_of
from oddsmith.data.source import MemorySource
from oddsmith.data.target import are_counts, rows_per_weight
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.task import Task
from oddsmith.selection.auto.ties import Ties
from oddsmith.selection.copies import Cases
from oddsmith.selection.folds import Fold, Part, dealt

_FOLDS, _FEWEST_FOLDS = 5, 2
_ENOUGH_ROWS, _ENOUGH_RARE_ROWS = 20_000, 500  # held out, in all
_MOST_OF_A_CLASS, _MOST_SCORES = 10_000, 1_000_000  # judged in one fold
_RARE_ROWS_IN_A_SAMPLE, _MOST_COPIED_ROWS = 5_000, 100_000


class Study:
    """A large table needs only some of its folds, and only a sample of a common class in each.

    Copies of one case are merged into a row, which no fold divides.
    """

    def __init__(self, table: Encoded, target: Codes, weight: Floats | None, random: np.random.Generator) -> None:
        self.n_classes, self._seed = int(target.max()) + 1, int(random.integers(2**31))
        profile = profile_of(MemorySource(table.features, target, weight), table.schema, self.n_classes)
        whole = np.ones(len(target)) if weight is None else weight
        cases = Cases.of(table.features, target, whole)
        self._has_many_copies, counts = cases.are_pervasive(target, whole), cases.counts
        if not np.array_equal(counts > 0, whole > 0):
            weight = whole = cases.merged(whole)
        if len(target) <= _MOST_COPIED_ROWS and len(rows := np.flatnonzero(counts)) < len(target):
            table, target, counts = table.at(rows), target[rows], counts[rows]
            weight = whole = whole[rows]
        self.target, self.weight, self.n_rows = target, weight, how_many(whole)
        # Copies are no more evidence than one row.
        self.worth = float(counts.sum() / whole.sum()) if are_counts(weight) else rows_per_weight(weight)
        self.ties = Ties.found_in(table, target, counts)
        self.table = self.ties.added_to(table.features)
        self.source = source_for(self.table.features, target, weight)
        if self.ties.values:
            profile = profile_of(self.source, self.table.schema, self.n_classes)
        self.design, sizes = Design(self.table.schema, profile), np.bincount(target, counts)
        self._n_rare = sizes.sum() - sizes.max()
        needed = _FOLDS * max(_ENOUGH_ROWS / self.n_rows, _ENOUGH_RARE_ROWS / self._n_rare)
        # A class of one case stays in training, since no model could foresee it.
        held = dealt(Cases(np.arange(len(target)), counts * (sizes > 1)[target]), target, whole, _FOLDS, random)
        used = (each for each in islice(held, max(round(needed), _FEWEST_FOLDS)) if each.any())
        self.folds = [Fold(Part.of(whole - each), self._sampled(each, random)) for each in used]
        self.test_tables = [self.table.at(fold.test.rows) for fold in self.folds]

    def as_sampling_weights(self, weight: Floats | None) -> Floats | None:
        """For a model that would take whole numbers for counts of separate cases."""
        return weight / weight.sum() if weight is not None and self._has_many_copies else weight

    def _sampled(self, held: Floats, random: np.random.Generator) -> Part:
        most = min(_MOST_OF_A_CLASS, max(_MOST_SCORES // self.n_classes**2, 5))
        rates = np.minimum(most / np.maximum(np.bincount(self.target, held > 0), 1), 1)[self.target]
        return Part.of(held if rates.min() == 1 else held / rates * (random.random(len(held)) < rates))

    def rows_of(self, part: Part) -> tuple[Encoded, Codes, Floats | None]:
        """Most of a large table is not copied: the other rows just have no weight."""
        if len(part.rows) > max(_MOST_COPIED_ROWS, len(self.target) / 2):
            weight = np.zeros(len(self.target))
            weight[part.rows] = part.weights
            return self.table, self.target, weight
        return self.table.at(part.rows), self.target[part.rows], part.weight

    def source_of(self, part: Part) -> MemorySource:
        table, target, weight = self.rows_of(part)
        return source_for(table.features, target, weight)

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
