"""Columns that name their rows, and so say nothing about new ones."""

import re

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.cells import Text
from oddsmith.data.spelling import is_missing

_NEARLY_ALL = 0.9
_ROWS_FOR_AN_ID = 20
_ROWS_FOR_A_ROW_NUMBER = 100
_NAME_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "idx", "index", "key", "no", "nr", "number", "row", "rowid", "rownames", "unnamed"}


def is_text_id(text: Text) -> bool:
    """Nearly every value stands once, so new rows will not share it."""
    if len(text) >= _ROWS_FOR_AN_ID and text.never_repeats:
        return True
    if len(text.labels) < _NEARLY_ALL * _ROWS_FOR_AN_ID:
        return False
    if len(text.codes) > 100 * len(text.labels):
        return False
    counts = text.counts()
    repeated = np.flatnonzero(counts > 1)
    singles = np.count_nonzero(counts == 1)
    others = sum(counts[code] for code in repeated.tolist() if not is_missing(text.labels[code]))
    return bool(singles + others >= _ROWS_FOR_AN_ID and singles >= _NEARLY_ALL * (singles + others))


def is_numeric_id(name: str, values: Array) -> bool:
    """Whole numbers that count the rows, or that never repeat under a name such as `customer_id`."""
    if len(values) < _ROWS_FOR_AN_ID:
        return False
    whole = values.dtype.kind in "iu"
    if is_named_like_an_id(name):
        values = np.asarray(values)
        present = values[values == values]
        # A blank cell makes whole numbers floats.
        whole = whole or (_ROWS_FOR_AN_ID <= len(present) < len(values) and (present == np.floor(present)).all())
        return bool(whole and len(np.unique(present)) >= _NEARLY_ALL * len(present))
    if not whole or len(values) < _ROWS_FOR_A_ROW_NUMBER or int(values[-1]) - int(values[0]) != len(values) - 1:
        return False
    return bool((np.diff(values) == 1).all())


def is_named_like_an_id(name: str) -> bool:
    words = _NAME_WORDS.findall(name)
    is_pandas_index = not name.strip() or name.startswith("__index_level_")
    return is_pandas_index or (bool(words) and words[-1].lower() in _ID_WORDS)
