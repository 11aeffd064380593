"""Products of the numbers, up to a degree."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from oddsmith.arrays import Floats, as_dense
from oddsmith.data.block import Block, unusable_number
from oddsmith.data.source import Source
from oddsmith.devices import to_host
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.functions.derived import Derived, check_width
from oddsmith.discriminative.functions.linear import Linear
from oddsmith.discriminative.task import Task
from oddsmith.kernels.expansions import write_products, write_scaled
from oddsmith.settings import whole_number

MAX_DEGREE = 30
_LARGEST_TERM = 1e150
_GLANCE = 32


@dataclass(eq=False, repr=False)
class Polynomial(Linear):
    """Every product of up to `degree` numbers. Levels, and whether a value is missing, enter as they do in `Linear`."""

    degree: int = 2

    def _expansion(self, task: Task) -> Monomials:
        # With no prior and no step size, units change nothing but the rounding.
        standardize = task.standardize or (task.variance == math.inf and task.optimizer is None)
        monomials = Monomials(task.design, self.degree, standardize)
        if standardize and self.degree > 1:
            monomials.two_valued = _two_valued(task)
        return monomials

    def _restored(self, inputs: Design, state: dict[str, Any]) -> Monomials:
        return Monomials(inputs, state["degree"], bool(state["standardize"]))


def _two_valued(task: Task) -> set[int]:
    """The numeric columns whose squares would add nothing."""
    Seen = dict[int, set[float]]

    def merge(left: Seen, right: Seen) -> Seen:
        return {j: values for j in left.keys() & right.keys() if len(values := left[j] | right[j]) <= 2}

    def add(seen: Seen | None, block: Block) -> Seen:
        for run in block.tiles(task.design.width) if seen is None or seen else ():
            numbers = as_dense(run.numbers)[run.weight > 0 if run.weight.size else slice(None)]
            if seen is None:  # Most columns show a third value at once.
                n_rises = (np.diff(np.sort(to_host(numbers[:_GLANCE]), axis=0), axis=0) > 0).sum(axis=0)
                seen = {j: set() for j in np.flatnonzero(n_rises <= 1).tolist()}
            seen = merge(seen, {j: set(np.unique(numbers[:, j][~np.isnan(numbers[:, j])])[:3].tolist()) for j in seen})
            if not seen:
                break
        return seen or {}

    return set(task.source.fold(add, merge, 0.0))


class Monomials(Derived):
    """In order of degree and then of their columns. Each degree is the columns times runs of the degree below."""

    def __init__(self, inputs: Design, degree: int, standardize: bool) -> None:
        super().__init__(inputs)
        self.two_valued: Collection[int] = ()
        self._degree, self._standardize = whole_number("degree", degree, most=MAX_DEGREE), standardize
        names, mean = [column.name for column in inputs.schema.numeric], inputs.profile.mean
        size = len(names)
        what = f"a polynomial of degree {self._degree} in {size:,} numbers"
        check_width(math.comb(size + self._degree, size) - 1, what, "lower the degree, or use Spline or MLP")
        degrees = range(1, self._degree + 1)
        self._monomials = [term for count in degrees for term in combinations_with_replacement(range(size), count)]
        self._places = {term: place for place, term in enumerate(self._monomials)}
        powers = [{names[column]: term.count(column) for column in term} for term in self._monomials]
        self.names = [
            " * ".join([name if power == 1 else f"{name}^{power}" for name, power in term.items()]) for term in powers
        ]
        self.origins = [" * ".join(term) for term in powers]
        self.carriers = np.arange(size)
        self._shift: Floats = np.zeros(size) if standardize else mean
        self._scale: Floats = inputs.scale if standardize else np.ones(size)
        self._runs = np.array([self._run(j, count) for count in degrees[1:] for j in range(size)], int).reshape(-1, 4)

    def _run(self, column: int, degree: int) -> tuple[int, int, int, int]:
        first, last = (self._places[(each,) * (degree - 1)] for each in (column, len(self.carriers) - 1))
        return column, first, last + 1 - first, self._places[(column,) * degree]

    def design(self, source: Source) -> Design:
        design = super().design(source)
        if not self.two_valued:
            return design
        repeats = [any(a == b and a in self.two_valued for a, b in pairwise(term)) for term in self._monomials]
        return self._design(
            design.schema, design.profile._replace(deviation=np.where(repeats, 0.0, design.profile.deviation))
        )

    def idle(self, design: Design) -> list[int]:
        return [at for at, term in enumerate(self._monomials) if len(term) > 1 and not design.profile.deviation[at]]

    def _fill(self, block: Block, tile: Floats) -> None:
        largest = write_scaled(block.numbers, self.inputs.profile.mean, self._shift, self._scale, tile)
        if not largest < _LARGEST_TERM ** (1 / self._degree):
            raise unusable_number(self.inputs.schema, block)
        write_products(tile, self._runs)

    @cached_property
    def _multiplied_out(self) -> Any:
        """A row for each term in scaled numbers: its coefficients on a one and on the terms in the numbers as given."""
        offset = (self._shift - self.inputs.profile.mean) * self._scale
        expanded: dict[tuple[int, ...], dict[tuple[int, ...], float]] = {(): {(): 1.0}}
        for term in self._monomials:
            column, product = term[-1], Counter[tuple[int, ...]]()
            for factors, coefficient in expanded[term[:-1]].items():
                product[(*factors, column)] += coefficient * self._scale[column]
                product[factors] += coefficient * offset[column]
            expanded[term] = dict(product)
        cells = [
            (coefficient, row, self._places.get(factors, -1) + 1)
            for row, term in enumerate(self._monomials)
            for factors, coefficient in expanded[term].items()
        ]
        values, rows, columns = np.reshape(cells, (-1, 3)).T
        return sparse.csr_array(
            (values, (rows.astype(int), columns.astype(int))), (len(self.names), len(self.names) + 1)
        )

    def in_data_units(self, intercepts: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        raw = slopes @ self._multiplied_out
        return intercepts + raw[:, 0], raw[:, 1:]

    def deviations(self, design: Design) -> Floats:
        leading = self._multiplied_out[:, 1:].diagonal()
        return np.divide(design.profile.deviation, leading, out=np.zeros(len(leading)), where=leading != 0)

    def _state(self) -> dict[str, Any]:
        return {"degree": self._degree, "standardize": self._standardize}
