"""Decide from its cells what kind each column is."""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from oddsmith.arrays import NOTHING, Array
from oddsmith.data import spelling
from oddsmith.data.cells import Cells, Text, as_text
from oddsmith.data.column import NUMERIC_KINDS, Column, Kind, Notation
from oddsmith.data.dates import resembles_date
from oddsmith.data.habits import NO_HABITS
from oddsmith.data.identifiers import is_named_like_an_id, is_numeric_id, is_text_id
from oddsmith.data.levels import LevelCoder
from oddsmith.data.schema import Features, Schema
from oddsmith.data.table import Table, position_name
from oddsmith.data.units import is_band, is_measure, resembles_number, unit_beside
from oddsmith.data.values import read_values
from oddsmith.errors import AmbiguousColumnError, InputError, StrayCellError, quoted

MAX_LEVELS = 2_000_000
_NEARLY_ALL = 0.9
_SCREENED, _EXAMINED = 64, 4_000  # rows or labels
_FEW_WORDS, _FEW_LEVELS = 3, 20
_ARRAY_KINDS = {"b": Kind.BOOLEAN, "M": Kind.DATE}
_PADDED, _DIGIT, _DECIMALS = re.compile(spelling.ZERO_PADDED), re.compile(r"\d"), re.compile(r"\d[.,]\d")

Parsed = tuple[Kind, Array, Notation]


def infer_schema(table: Table, keep_ids: bool = False) -> tuple[Schema, Features]:
    """The table's schema, and the table encoded by it. Weights play no part: a weighted ID is still an ID.

    With `keep_ids` the values themselves are the subject, so words such as yes and no stay labels too.
    """
    if table.encoded is not None:
        return table.encoded
    if table.n_columns == 0:
        raise InputError(f"X has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required.")
    if table.matrix is not None and table.names is None:
        return _all_numbers(table.n_columns), Features(table.n_rows, table.matrix, [])
    if table.matrix is not None and table.names is not None and _are_plain_floats(table):
        return _named_numbers(table.names), Features(table.n_rows, table.matrix, [])
    columns, numbers, codes = [], [], []
    for column, values in table.each(lambda position: read_column(table, position, keep_ids), table.n_columns):
        if table.missing:
            column = column._replace(notation=column.notation._replace(missing=table.missing))
        columns.append(column)
        if column.kind is Kind.CATEGORY:
            codes.append(values)
        elif column.kind in NUMERIC_KINDS:
            numbers.append(values)
    schema = Schema(columns, named=table.names is not None)
    if table.matrix is not None and not schema.left_out:
        return schema, Features(table.n_rows, table.matrix, [])
    return schema, Features(table.n_rows, numbers, codes)


@lru_cache(maxsize=8)
def _all_numbers(n_columns: int) -> Schema:
    return Schema([Column(position_name(position), Kind.NUMBER) for position in range(n_columns)], named=False)


@lru_cache(maxsize=8)
def _named_numbers(names: tuple[str, ...]) -> Schema:
    return Schema([Column(name, Kind.NUMBER) for name in names], named=True)


def _are_plain_floats(table: Table) -> bool:
    """Whether no column of the matrix needs a look of its own. A float is an ID only by its name."""
    matrix: Any = table.matrix
    is_plain = matrix.dtype.kind == "f" and len(matrix) > 0 and not (table.kinds or table.missing)
    return is_plain and not _has_an_id(table.names) and not np.isnan(matrix[0]).any()


@lru_cache(maxsize=8)
def _has_an_id(names: tuple[str, ...]) -> bool:
    return any(map(is_named_like_an_id, names))


def read_column(table: Table, position: int, keep_ids: bool) -> tuple[Column, Array]:
    name = position_name(position) if table.names is None else table.names[position]
    declared = table.kinds.get(name)
    cells = table.cells(position, declared is Kind.CATEGORY)
    if declared is Kind.CATEGORY:
        return _read_category(name, as_text(cells), keep_ids, is_declared=True)
    if declared is Kind.NUMBER:
        kind, values, notation = _read_as(declared, name, cells)
    elif not isinstance(cells, Text):
        kind, values, notation = _read_as(_ARRAY_KINDS.get(cells.dtype.kind, Kind.NUMBER), name, cells)
    elif not cells.declared and (parsed := _parse_text(name, cells, keep_ids)) is not None:
        kind, values, notation = parsed
    else:
        return _read_category(name, cells, keep_ids, cells.declared)
    if values.dtype.kind == "f" and np.isnan(values[0:1])[0] and np.isnan(values).all():
        kind = Kind.EMPTY
    elif kind is Kind.NUMBER and not (declared or keep_ids or table.n_columns == 1) and is_numeric_id(name, values):
        kind = Kind.ID
    return Column(name, kind, (), notation), values


def _read_as(kind: Kind, name: str, cells: Cells) -> Parsed:
    return kind, *read_values(cells, Column(name, kind), any_unit=True)


def _parse_text(name: str, text: Text, keep_words: bool) -> Parsed | None:
    """The booleans, numbers or dates that the text spells, or None if it holds categories.

    A sample only says what to try. Every cell must then fit.
    """
    sample = _present(text.sample(_SCREENED))
    if all(spelling.parse_boolean(label) is not None for label in sample) and spelling.are_booleans(text.labels):
        parsed = _read_as(Kind.BOOLEAN, name, text)
        # In a file, the program that saved it chose the words. In a frame, text is the user's own choice.
        return None if parsed[2].in_words and (keep_words or text.habits is NO_HABITS) else parsed
    looks = _looks(sample)
    if (
        looks is None
        and not text.never_repeats
        and (labels := _present(_spread(text.labels, _SCREENED))).keys() != sample.keys()
    ):
        looks = _looks(labels)  # One word may fill most rows, and numbers the rest.
    if looks is None or (looks is resembles_number and _are_codes(name, text)):
        return None
    kind = Kind.DATE if looks is resembles_date else Kind.NUMBER
    if looks is unit_beside and not _are_quantities(text):
        return None
    try:
        return _read_as(kind, name, text)
    except StrayCellError as stray:
        if not _is_spoilt(text, looks):
            return None
        problem = f"{stray.args[0]}, yet the column looks like {kind}s, not categories"
        is_rare = _share(_present(text.sample(_EXAMINED)), looks) >= _NEARLY_ALL
        options = [*stray.options, ("categorical", name)][:: 1 if is_rare else -1]
        raise AmbiguousColumnError(problem, column=name, row=stray.row, options=options) from None
    except AmbiguousColumnError as error:
        error.options.append(("categorical", name))
        raise


def _spread(labels: list[str], count: int) -> list[str]:
    return labels[:: 1 + len(labels) // count]


def _present(labels: list[str]) -> Counter[str]:
    return Counter({label: count for label, count in Counter(labels).items() if not spelling.is_missing(label)})


def _share(labels: Counter[str], looks: Callable[[str], object]) -> float:
    return sum(count for label, count in labels.items() if looks(label)) / max(labels.total(), 1)


def _looks(labels: Counter[str]) -> Callable[[str], object] | None:
    """The test that half of the labels pass."""
    if sum(count for label, count in labels.items() if _DIGIT.search(label)) < labels.total() / 2:
        return None
    return next(
        (looks for looks in (resembles_number, resembles_date, unit_beside) if _share(labels, looks) >= 0.5), None
    )


def _is_spoilt(text: Text, looks: Callable[[str], object]) -> bool:
    """Whether these are numbers or dates with stray cells among them, and not labels of which some look alike."""
    labels, rows = _present(_spread(text.labels, _EXAMINED)), _present(text.sample(_EXAMINED))
    words = [label for label in labels if not looks(label)]
    if len(words) <= (1 - _NEARLY_ALL) * len(labels) + 1e-9:
        return True
    if all(map(is_band, words)):
        return False
    share = _share(rows, looks)
    if share >= _NEARLY_ALL or looks is not resembles_number:
        return share >= _NEARLY_ALL
    numbers = [label for label in labels if looks(label)]
    has_decimals = sum(bool(_DECIMALS.search(label)) for label in numbers) > len(numbers) / 2
    return len(numbers) > len(words) and (len(words) <= _FEW_WORDS or has_decimals)


def _are_quantities(text: Text) -> bool:
    """A few sizes such as 36 months and 60 months are levels, and 12 Elm and 7 Oak are not quantities at all."""
    labels = _present(_spread(text.labels, _EXAMINED))
    units = Counter(filter(None, map(unit_beside, labels)))
    if not units or len(labels) <= _FEW_LEVELS:
        return len(units) == 1 and all(map(unit_beside, labels)) and any(map(_DECIMALS.search, labels))
    return units.most_common(1)[0][1] >= _NEARLY_ALL * units.total() or all(map(is_measure, units))


def _are_codes(name: str, text: Text) -> bool:
    """Digits with zeros in front, unless they are a few slips among numbers."""
    if any(map(_DECIMALS.search, text.sample(_SCREENED))) or any("." in each or "," in each for each in text.labels):
        return False
    if not (first := text.first_row(padded := [bool(_PADDED.match(each)) for each in text.labels])):
        return False
    (row, label), counts = first, text.counts()
    shorter = [len(each.strip()) < len(label.strip()) and each.strip().isdecimal() for each in text.labels]
    is_rare = counts[padded].sum() <= min((1 - _NEARLY_ALL) * counts.sum(), counts[shorter].sum())
    if is_rare and not is_named_like_an_id(name):
        problem = f"{quoted(label)} is padded like a code, yet most cells look like numbers"
        raise AmbiguousColumnError(problem, column=name, row=row, options=[("numeric", name), ("categorical", name)])
    return True


def _read_category(name: str, text: Text, keep_ids: bool, is_declared: bool) -> tuple[Column, Array]:
    if not (keep_ids or is_declared) and is_text_id(text):
        return Column(name, Kind.ID), NOTHING
    if not keep_ids and len(text.labels) > MAX_LEVELS:
        problem = f"its {len(text.labels):,} levels are past the limit of {MAX_LEVELS:,}"
        raise InputError(problem, column=name, options=[("ignore", name)])
    by_key = text.spellings()
    # Some fits depend on the order of levels, so for them it must not depend on how the levels are spelt.
    levels = sorted(by_key.values()) if keep_ids else [by_key[key] for key in sorted(by_key)]
    column = Column(name, Kind.CATEGORY if by_key else Kind.EMPTY, tuple(levels))
    return column, LevelCoder(column.levels).encode(text)
