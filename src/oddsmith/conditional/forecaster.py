"""A fitted model with its rows, and models without some columns for the queries that lack them."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.batch import Batch
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.kernel_model import KernelModel
from oddsmith.conditional.mixture_model import MixtureModel
from oddsmith.conditional.outcome import Outcome
from oddsmith.conditional.ratio import Ratio
from oddsmith.conditional.recipe import Recipe
from oddsmith.conditional.support import Support
from oddsmith.density.patterns import patterns
from oddsmith.kernels.threads import map_slices, serial_blas

_CELLS_A_BATCH, _LEAST_WORK, _MOST_WORK = 1 << 18, 3e5, 1e7  # The last two are rough nanoseconds.
# Rows to fit to, and rows to hold out. Few patterns lack one column or have one; the others can be very many.
_THOROUGH, _HASTY = (30_000, 1_500), (2_000, 200)
_KEPT_ROWS, _WORTH_ORDERING = 400_000, 1_000

Model = KernelModel | MixtureModel


class Forecaster:
    def __init__(self, model: Model, rows: Examples, outcome: Outcome, recipe: Recipe) -> None:
        self.model, self.rows, self.outcome, self.recipe = model, rows, outcome, recipe
        self._others: dict[bytes, Model] = {}
        self._rows_kept = 0

    @cached_property
    def ratio(self) -> Ratio | None:
        """A quicker way to the density, if there is one."""
        is_plain = self.recipe.widths is not None and self.outcome.support == Support()
        if is_plain and isinstance(self.model, KernelModel) and Ratio.fits(self.model):
            return Ratio(self.model, self.recipe.density.rtol)
        return None

    def _without(self, absent: Array) -> Model:
        if (model := self._others.get(absent.tobytes())) is None:
            most_rows, most_asked = _THOROUGH if min(absent.sum(), (~absent).sum()) <= 1 else _HASTY
            rows = self.rows.sample(most_rows)[1].keep_columns(~absent)
            with serial_blas:
                model = self.recipe.keep_columns(~absent).fit(rows, self.outcome, most_asked)
            if self._rows_kept > _KEPT_ROWS:
                self._others, self._rows_kept = {}, 0
            self._others[absent.tobytes()], self._rows_kept = model, self._rows_kept + len(rows) + 200
        return model

    def _groups(self, unknown: Array) -> Iterator[tuple[Model, Array, Indices]]:
        """Each model that the queries need, the columns that it has, and its queries."""
        lacking = unknown[self.model.major].any(axis=0)
        if not lacking.all():
            yield self.model, np.ones(len(unknown), bool), np.flatnonzero(~lacking)
        others = np.flatnonzero(lacking)
        # A model without one column may come to lean on another, so it gets none that the query lacks.
        for absent, rows in patterns(unknown[:, others].T):
            yield self._without(absent), ~absent, others[rows]

    def visit(self, queries: Floats, use: Callable[[Indices, Batch], object], width: int) -> None:
        """Hand each batch of queries to `use`, on any thread. It asks `width` things of a row."""
        unknown = self.rows.unknown(queries)
        for model, present, rows in self._groups(unknown):
            if isinstance(model, KernelModel) and len(rows) > _WORTH_ORDERING < len(model.rows):
                rows = rows[model.neighbourly_order(queries[np.ix_(present, rows)])]

            def work(part: slice, model: Model = model, present: Array = present, rows: Indices = rows) -> None:
                cells = (each.take(rows[part], 1)[present] for each in (queries, unknown))
                use(rows[part], Batch(model.mixtures(*cells), self.outcome))

            cost = model.row_cost + 3.0 * width * model.row_size
            most = min(_MOST_WORK / cost, _CELLS_A_BATCH / (model.row_size + 16 * width))
            map_slices(work, len(rows), int(min(max(len(rows) / 4, _LEAST_WORK / cost), most)) + 1)
