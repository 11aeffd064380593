"""How new rows differ from the training rows: new levels, columns gone blank, and values far outside the range."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.data.cells import Text, as_text
from oddsmith.data.column import Column, Kind
from oddsmith.data.dates import spell_day
from oddsmith.data.levels import MISSING, UNSEEN, LevelCoder
from oddsmith.data.schema import Features, Schema
from oddsmith.data.seen import SAMPLED_ROWS, sample_of, size_quantiles
from oddsmith.data.spelling import level_key, parse_boolean
from oddsmith.data.table import Table, as_table
from oddsmith.errors import DriftWarning, counted, listed, nearest, quoted, warn

_ROWS_FOR_A_SHIFT, _SCREENED_ROWS = 20, 64
_SHIFT = 10.0
_MORE_BLANK, _MORE_ZERO, _BY_CHANCE = 0.05, 0.8, 1e-3
_LEVELS_SEARCHED = 2_000


class Drift(NamedTuple):
    """`what` is "new levels", "blank", "zeros", "far outside" or "other scale". `first_row` counts from 0."""

    column: str
    what: str
    rows: int
    first_row: int
    description: str

    def __str__(self) -> str:
        return f"column {quoted(self.column)}: {self.description}"


def drift(model: Any, X: Any) -> list[Drift]:
    """Every way in which the rows differ from those that a classifier or a conditional density was fitted to."""
    model._require_fit()
    if hasattr(X, "tocsr"):
        raise TypeError("drift needs a dense table; pass X.toarray()")
    table = as_table(X)
    return find_drift(model, table, model.schema_.encode(table, type(model).__name__))


def checked_features(model: Any, table: Table) -> Features:
    """The table, encoded for a model, with a warning if most of a column has drifted. A sample makes that cheap."""
    features = model.schema_.encode(table, type(model).__name__)
    if table.names is None or table.encoded is not None or table.n_rows < _ROWS_FOR_A_SHIFT:
        return features
    if suspects := _suspects(model.schema_, *sample_of(features, _SCREENED_ROWS)):
        for found in find_drift(model, table, features, suspects):
            if 2 * found.rows > table.n_rows:
                warn(f"{found}. See oddsmith.drift", DriftWarning)
    return features


def _suspects(schema: Schema, numbers: Floats, codes: list[Array]) -> set[str]:
    """The columns of which a third is new, blank, or of an unusual size."""
    low, high, small, large, zeros = schema.usual_values
    sizes, most = np.abs(numbers), len(numbers) / 3
    is_usual = (
        (low <= numbers) & (numbers <= high) & np.where(sizes == 0, zeros > 0.5, (small <= sizes) & (sizes <= large))
    )
    found = [schema.numeric[at] for at in ((~is_usual).sum(axis=0) > most).nonzero()[0]]
    found += [
        column for column, each in zip(schema.categorical, codes, strict=True) if how_many(each <= MISSING) > most
    ]
    return {column.name for column in found}


def find_drift(model: Any, table: Table, features: Features, only: set[str] | None = None) -> list[Drift]:
    schema, found = model.schema_, list[Drift | None]()
    unused, read = set(getattr(model, "unused_columns_", ())), schema.reader(table, type(model).__name__)
    for column, cells in zip(schema.numeric + schema.categorical, features.columns + features.codes, strict=True):
        if (only is not None and column.name not in only) or not len(values := np.asarray(cells)):
            continue
        blank = values == MISSING if column.kind is Kind.CATEGORY else values != values
        may_be_new = (values == UNSEEN).any() if column.kind is Kind.CATEGORY else column.notation.in_words
        if may_be_new and table.encoded is None:
            is_new, levels = _new_levels(column, as_text(read(column)))
            blank &= ~is_new
            found.append(_drift(column, "new levels", is_new, levels))
        if column.name not in unused:  # It stands in for another that is blank, so only its values matter.
            found.append(_blanks(column, blank))
        if column.seen is not None and column.seen.fences:
            found += [_zeros(column, values), _other_scale(column, values), _far_outside(column, values)]
    return sorted(filter(None, found), key=lambda each: schema.names.index(each.column))


def _drift(column: Column, what: str, affected: Array, words: str) -> Drift | None:
    if not (count := how_many(affected)):
        return None
    description = words.replace("{}", f"{count:,} of {counted(len(affected), 'row')}", 1)
    return Drift(column.name, what, count, int(affected.argmax()), description)


def _new_levels(column: Column, text: Text) -> tuple[Array, str]:
    if column.kind is Kind.BOOLEAN:
        is_new = [parse_boolean(label) is None for label in text.labels]
    else:
        is_new = [code == UNSEEN for code in map(LevelCoder(column.levels).code, text.labels)]
    counts = text.counts() * is_new
    commonest = [text.labels[at].strip() for at in np.argsort(-counts, kind="stable")[: how_many(counts)].tolist()]
    levels = list({level_key(label): label for label in commonest}.values())
    match = nearest(levels[0], column.levels[:_LEVELS_SEARCHED]) if len(levels) == 1 else None
    hint = f" (the nearest is {quoted(match)})" * (match is not None)
    words = f"it has {counted(len(levels), 'level')} that training never had, in {{}}: {listed(levels, 3)}{hint}"
    return text.expand(is_new, False, bool), words


def _blanks(column: Column, blank: Array) -> Drift | None:
    count, seen = how_many(blank), column.seen
    if seen is None:
        return _drift(column, "blank", blank, "blank in {}") if count == len(blank) > 1 else None
    if not seen.blank:
        return _drift(column, "blank", blank, "blank in {}, and never in training")
    if not _is_more(count, len(blank), share := seen.blank / seen.rows, seen.rows, _MORE_BLANK):
        return None
    return _drift(column, "blank", blank, f"blank in {{}}, against {100 * share:.3g}% in training")


def _zeros(column: Column, values: Array) -> Drift | None:
    """Many programs write a blank as zero."""
    assert column.seen is not None
    zero, n_known, share = values == 0, how_many(values == values), column.seen.zeros
    if column.kind is not Kind.NUMBER or n_known < _ROWS_FOR_A_SHIFT:
        return None
    if not _is_more(how_many(zero), n_known, share, min(column.seen.rows, SAMPLED_ROWS), _MORE_ZERO):
        return None
    return _drift(column, "zeros", zero, f"zero in {{}}, against {100 * share:.3g}% in training")


def _is_more(count: int, n_rows: int, share: float, n_trained: float, by: float) -> bool:
    """Whether the count has taken `by` of the rows that training's share leaves, and not by chance."""
    most = min(share + 2 * math.sqrt(share * (1 - share) / n_trained), (1 + share) / 2)
    return count > (share + by * (1 - share)) * n_rows and bool(bdtrc(count - 1, n_rows, most) <= _BY_CHANCE)


def _far_outside(column: Column, values: Array) -> Drift | None:
    assert column.seen is not None
    low, high = column.seen.fences
    if not (far := (values < low) | (values > high)).any():
        return None
    furthest = values[far][np.abs(values[far].astype(float) - (low + high) / 2).argmax()]
    least, most, worst = (_spelt(column, value) for value in (*column.seen.extent, furthest))
    words = f"far outside the training range of {least} to {most} in {{}}, as far as {worst}"
    if least == most:
        words = f"not training's only value, {least}, in {{}}, such as {worst}"
    return _drift(column, "far outside", far, words)


def _other_scale(column: Column, values: Array) -> Drift | None:
    """With a long tail, amounts in cents can all lie within the range of amounts in dollars."""
    assert column.seen is not None
    sizes = np.abs(values, dtype=np.float64)
    if not column.seen.sizes or how_many(sizes > 0) < _ROWS_FOR_A_SHIFT:
        return None
    small, usual, large = column.seen.sizes
    typical = size_quantiles(sizes[sizes > 0][:: 1 + len(sizes) // 10_000, None])[1, 0]
    if min(usual / _SHIFT, small) <= typical <= max(usual * _SHIFT, large):
        return None
    ratio = f"{float(f'{max(typical / usual, usual / typical):.1g}'):,.15g}"
    side, affected = ("high", sizes > large) if typical > usual else ("low", (sizes < small) & (sizes > 0))
    words = (
        f"unusually {side} in {{}}: typically {_spelt(column, typical)}, about {ratio} times {side}er than "
        f"training's {_spelt(column, usual)}, as if in another unit"
    )
    return _drift(column, "other scale", affected, words)


def _spelt(column: Column, value: float) -> str:
    if column.kind is Kind.BOOLEAN:
        return "true" if value else "false"
    return spell_day(value) if column.kind is Kind.DATE else f"{float(f'{value:.6g}'):,.15g}"
