"""Decide from its cells what kind each column is."""

import re
from functools import lru_cache

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data import spelling
from oddsmith.data.cells import Cells, Text
from oddsmith.data.levels import LevelCoder
from oddsmith.data.schema import NUMERIC_KINDS, Column, Features, Kind, Schema, to_numbers
from oddsmith.data.table import Table, position_name
from oddsmith.errors import AmbiguousColumnError, InputError

_NEARLY_ALL = 0.9
_ROWS_FOR_AN_ID = 20
_ROWS_FOR_A_ROW_NUMBER = 100
_SCREENED_LABELS = 200
_NAME_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "idx", "index", "key", "no", "nr", "number", "row", "rowid", "rownames", "unnamed"}
_ARRAY_KINDS = {"b": Kind.BOOLEAN, "M": Kind.DATE}


def infer_schema(table: Table, keep_ids: bool = False) -> tuple[Schema, Features]:
    """The table's schema, and the table encoded by it. Weights play no part: a weighted ID is still an ID."""
    if table.encoded is not None:
        return table.encoded
    if table.n_columns == 0:
        raise InputError(f"X has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required.")
    if table.matrix is not None and table.names is None:
        return _all_numbers(table.n_columns), Features(table.n_rows, table.matrix, [])
    columns, numbers, codes = [], [], []
    for position in range(table.n_columns):
        name = position_name(position) if table.names is None else table.names[position]
        column, values = _read_column(name, table.cells(position, False), table.n_columns == 1, keep_ids)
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


def _read_column(name: str, cells: Cells, alone: bool, keep_ids: bool) -> tuple[Column, Array]:
    if isinstance(cells, Text):
        parsed = None if cells.declared else _parse_text(name, cells)
        if parsed is None:
            return _read_category(name, cells, keep_ids)
        kind, values = parsed
    else:
        kind = _ARRAY_KINDS.get(cells.dtype.kind, Kind.NUMBER)
        values = to_numbers(cells, kind, name)
    if values.dtype.kind == "f" and np.isnan(values[0:1])[0] and np.isnan(values).all():
        kind = Kind.EMPTY
    elif kind is Kind.NUMBER and not (alone or keep_ids) and _is_numeric_id(name, values):
        kind = Kind.ID
    return Column(name, kind), values


def _parse_text(name: str, text: Text) -> tuple[Kind, Array] | None:
    """The booleans, numbers or dates that the text spells, or None if it holds categories."""
    if all(label.strip().lower() in ("true", "false") or spelling.is_missing(label) for label in text.labels):
        return Kind.BOOLEAN, to_numbers(text, Kind.BOOLEAN, name)
    screened = _present(text.labels[:: 1 + len(text.labels) // _SCREENED_LABELS])
    for kind, resembles in ((Kind.NUMBER, spelling.resembles_number), (Kind.DATE, spelling.resembles_date)):
        if sum(map(resembles, screened)) < len(screened) / 2:
            continue
        if kind is Kind.NUMBER and _are_codes(text.labels):
            return None
        try:
            return kind, to_numbers(text, kind, name)
        except InputError as stray:
            labels = _present(text.labels)
            if sum(map(resembles, labels)) >= _NEARLY_ALL * len(labels):
                problem = f"{stray.args[0]}, yet the column looks like {kind}s, not categories"
                raise AmbiguousColumnError(problem, column=name, row=stray.row) from None
    return None


def _present(labels: list[str]) -> list[str]:
    return [label for label in labels if not spelling.is_missing(label)]


def _are_codes(labels: list[str]) -> bool:
    padded = re.compile(spelling.ZERO_PADDED)
    return any(map(padded.match, labels)) and not any("." in label or "," in label for label in labels)


def _read_category(name: str, text: Text, keep_ids: bool) -> tuple[Column, Array]:
    if not (text.declared or keep_ids) and _is_text_id(text):
        return Column(name, Kind.ID), text.codes
    by_key = spelling.levels_by_key(text.labels)
    column = Column(name, Kind.CATEGORY if by_key else Kind.EMPTY, tuple(sorted(by_key.values())))
    return column, LevelCoder(column.levels).encode(text)


def _is_text_id(text: Text) -> bool:
    """Nearly every value stands once, so new rows will not share it."""
    if len(text.labels) < _NEARLY_ALL * _ROWS_FOR_AN_ID:
        return False
    if len(text.codes) > 100 * len(text.labels):
        return False
    counts = np.bincount(text.codes + 1, minlength=len(text.labels) + 1)[1:]
    repeated = np.flatnonzero(counts > 1)
    singles = np.count_nonzero(counts == 1)
    others = sum(counts[code] for code in repeated.tolist() if not spelling.is_missing(text.labels[code]))
    return bool(singles + others >= _ROWS_FOR_AN_ID and singles >= _NEARLY_ALL * (singles + others))


def _is_numeric_id(name: str, values: Array) -> bool:
    """Whole numbers that count the rows, or that never repeat under a name such as `customer_id`."""
    if len(values) < _ROWS_FOR_AN_ID:
        return False
    whole = values.dtype.kind in "iu"
    if _is_named_like_an_id(name):
        values = np.asarray(values)
        present = values[values == values]
        # A blank cell makes whole numbers floats.
        whole = whole or (_ROWS_FOR_AN_ID <= len(present) < len(values) and (present == np.floor(present)).all())
        return bool(whole and len(np.unique(present)) >= _NEARLY_ALL * len(present))
    if not whole or len(values) < _ROWS_FOR_A_ROW_NUMBER or int(values[-1]) - int(values[0]) != len(values) - 1:
        return False
    return bool((np.diff(values) == 1).all())


def _is_named_like_an_id(name: str) -> bool:
    words = _NAME_WORDS.findall(name)
    is_pandas_index = not name.strip() or name.startswith("__index_level_")
    return is_pandas_index or (bool(words) and words[-1].lower() in _ID_WORDS)
