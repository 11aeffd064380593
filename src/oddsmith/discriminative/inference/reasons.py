"""Each row's score as a sum: a baseline, and what each column adds to it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, brief, is_sparse
from oddsmith.data.block import Block, unusable_number
from oddsmith.data.source import Source
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.models import LinearModel
from oddsmith.errors import InputError
from oddsmith.settings import whole_number

_MOST_CELLS = 500_000_000


class Strongest(NamedTuple):
    """(rows, count) each, the largest in size first."""

    names: Array
    amounts: Floats


class Reasons(NamedTuple):
    """`baseline + contributions.sum(axis=-1)` is the score.

    For two classes `contributions` is (rows, terms), in log-odds of the event. For more it is (rows, classes, terms).
    A logistic model's baseline is the mean score of the training rows, and a blend's is the score of a typical row.
    """

    names: Array
    baseline: Floats | float
    contributions: Floats

    def __repr__(self) -> str:
        return brief(self)

    def top(self, count: int = 3, of_class: int | Array | None = None) -> Strongest:
        """Each row's largest contributions, either way.

        Of several classes they are for the likeliest, or for position `of_class`, against the mean of the others.
        """
        amounts = self.contributions
        if amounts.ndim == 3:
            if of_class is None:
                of_class = (self.baseline + amounts.sum(axis=2)).argmax(axis=1)
            elif np.asarray(of_class).dtype.kind not in "iu" or not np.isin(of_class, range(amounts.shape[1])).all():
                raise InputError(f"of_class must be a position in classes_, but is {of_class!r}")
            own, n_classes = amounts[np.arange(len(amounts)), of_class], amounts.shape[1]
            amounts = (n_classes * own - amounts.sum(axis=1)) / (n_classes - 1)
        order = np.argsort(-np.abs(amounts), axis=1, kind="stable")[:, : whole_number("count", count)]
        return Strongest(self.names[order], np.take_along_axis(amounts, order, axis=1))


class _Terms:
    def __init__(self, model: LinearModel, theta: Floats) -> None:
        design, self._theta = model.design, theta
        features, origins, _ = design.terms
        position = {name: place for place, name in enumerate(model.inputs.schema.names)}
        self.names = sorted(dict.fromkeys(origins), key=lambda name: position.get(name, len(position)))
        places = {name: place for place, name in enumerate(self.names)}
        term_of = np.zeros(design.n_features, int)
        term_of[features] = [places[name] for name in origins]
        self._of_categories = term_of[design.references]
        self._order = 1 + np.argsort(term_of[1 : design.width], kind="stable")
        self._of_numbers, self._starts = np.unique(term_of[self._order], return_index=True)
        # Whether each term is one number, in the numbers' order.
        self.is_plain = term_of[1:].tolist() == list(range(len(design.scale)))

    def fill(self, design: Design, block: Block, out: Floats) -> None:
        theta, means = self._theta, design.means
        for part in block.tiles(len(theta) * design.width) if len(out) else ():
            rows = out[part.first_row - block.first_row :][: len(part.numbers)]
            shares = rows.reshape(len(rows), len(theta), len(self.names))
            if self._order.size:
                self._fill_numbers(design, part, shares)
            for codes, slots, term in zip(part.codes, design.categories, self._of_categories, strict=True):
                by_level = (theta[:, slots].T - theta[:, slots] @ means[slots]) * design.active[slots, None]
                shares[:, :, term] = by_level.take(codes, 0)

    def _fill_numbers(self, design: Design, part: Block, shares: Floats) -> None:
        if self.is_plain and len(self._theta) == 1 and not is_sparse(part.numbers):
            from oddsmith.kernels.expansions import write_scaled  # Most programs need not load these kernels.

            slopes = design.scale * self._theta[0, design.numbers]
            if write_scaled(part.numbers, design.profile.mean, np.zeros(len(slopes)), slopes, shares[:, 0]) < np.inf:
                return
        dense = design.dense_rows(part)[:, self._order] - design.means[self._order]
        if not np.isfinite(dense).all():
            raise unusable_number(design.schema, part)
        products = dense[:, None, :] * self._theta[:, self._order]
        shares[:, :, self._of_numbers] = np.add.reduceat(products, self._starts, axis=2)


def check_reason_count(n_rows: int, width: int) -> None:
    if n_rows * width > _MOST_CELLS:
        raise InputError(
            f"reasons for {n_rows:,} rows are {n_rows * width:,} numbers, which is past the limit of "
            f"{_MOST_CELLS:,}; ask for fewer rows at a time"
        )


def reasons_of(model: LinearModel, theta: Floats, source: Source) -> Reasons:
    terms, design = _Terms(model, theta), model.design
    width = len(theta) * len(terms.names)
    check_reason_count(source.n_rows, width)
    fill = partial(terms.fill, design)
    contributions = (
        model.expansion.expanded(source).map(fill, width, (1 if terms.is_plain else 10) * design.row_cost)
        if width
        else np.empty((source.n_rows, 0))
    )
    names, baseline = np.array(terms.names, object), theta @ design.means
    if len(theta) == 1:
        return Reasons(names, float(baseline[0]), contributions)
    return Reasons(names, baseline, contributions.reshape(source.n_rows, len(theta), len(names)))
