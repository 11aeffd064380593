"""Rows that sum up the others, as a spreadsheet's last row often does."""

import re

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Indices
from oddsmith.data.column import Column, Kind, Notation
from oddsmith.data.habits import Habits
from oddsmith.data.polars_cells import PolarsText, series_cells
from oddsmith.data.spelling import parse_number
from oddsmith.data.units import resembles_number
from oddsmith.data.values import to_numbers
from oddsmith.errors import InputError

_TOTAL = r"(sub ?-?)?totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?|somme|suma|итого|всего|合计|合計|總計|总计"
_TOTAL += "|\u05e1\u05d4.?\u05db|\u05e1\u05da \u05d4\u05db\u05dc"  # Hebrew
_LABEL = re.compile(rf"(?i)\s*(grand |overall )?({_TOTAL})( general| général)?\s*(:.*|\(.*\))?\s*")
_STATISTIC = re.compile(r"(?i)\s*(average|avg|mean|median|min(imum)?|max(imum)?|count|std|stdev)\s*:?\s*")
_SUBTOTAL = rf"(?i)(^|\s)({_TOTAL})(\s|:|$)"
_LAST_ROWS, _SAMPLED, _EXAMINED_COLUMNS = 8, 200, 50
_FEW_TERMS, _MANY_TERMS, _LARGEST = 3, 10, 1e200


def totals_rows(frame: pl.DataFrame) -> Indices:
    """A level named Total is no total: the row must also hold a sum, or have gaps that other rows lack."""
    n_rows, found = len(frame), set[int]()
    if n_rows < _FEW_TERMS:
        return np.empty(0, np.intp)
    frame = frame[:, :_EXAMINED_COLUMNS]
    ends = sorted({0, *range(max(n_rows - _LAST_ROWS, 2), n_rows)})
    last = n_rows - (_LAST_ROWS if n_rows > 2 * _LAST_ROWS else 1)
    sample = frame[1 : last : 1 + n_rows // _SAMPLED]
    is_full = [column.count() > 0.7 * len(sample) for column in sample]
    for row, cells in zip(ends, frame[ends].rows(), strict=True):
        gaps = [at for at, cell in enumerate(cells) if cell is None and is_full[at]]
        is_summary = any(isinstance(cell, str) and _STATISTIC.fullmatch(cell) for cell in cells)
        if (row - 1 in found and row > 1 and is_summary) or _is_total(frame, sample, row, cells, gaps):
            found.add(row)
            # Subtotals have the same gap, which a product named Total Gym has not.
            for at, cell in enumerate(cells if gaps else ()):
                if isinstance(cell, str) and re.search(_SUBTOTAL, cell):
                    found |= set((frame[:, at].str.contains(_SUBTOTAL) & frame[:, gaps[0]].is_null()).arg_true())
    return np.array(sorted(found), np.intp)


def _is_total(frame: pl.DataFrame, sample: pl.DataFrame, row: int, cells: tuple[object, ...], gaps: list[int]) -> bool:
    texts = {at: cell for at, cell in enumerate(cells) if isinstance(cell, str) and len(cell) < 60}
    at = next((at for at, text in texts.items() if re.search(_SUBTOTAL, text) or _STATISTIC.fullmatch(text)), None)
    at = next((at for at, text in texts.items() if _LABEL.fullmatch(text)), at)
    is_last, is_long = row == len(frame) - 1, len(frame) > _MANY_TERMS
    if at is None and not (is_last or (row > 0 and 2 * len(gaps) >= len(cells))):
        return False
    largest = [
        place for place, cell in enumerate(cells) if _is_number(cell) and _stands_out(sample.to_series(place), cell)
    ]
    terms = 2 if at is not None else _FEW_TERMS if gaps else _MANY_TERMS
    if any(_is_sum(frame[:, place], row, terms, is_rough=bool(gaps) and is_long) for place in largest):
        return True
    if at is None or row == 0 or not is_long:
        return at is not None and bool(_LABEL.fullmatch(texts[at]) and gaps and largest)
    is_alone = (frame[:, at] == texts[at]).sum() == 1
    if _STATISTIC.fullmatch(texts[at]):
        return is_alone and 3 * len(gaps) >= len(cells)
    if _LABEL.fullmatch(texts[at]):
        return bool(gaps and largest) or (is_alone and bool(gaps or largest))
    return is_alone and bool(gaps and largest)


def _is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return any(map(str.isdecimal, cell[:60])) and resembles_number(cell)
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _stands_out(sample: pl.Series, cell: object) -> bool:
    """A sum is larger than nearly all its terms, which spares reading whole columns for the usual last row."""
    plain = [parse_number(each) if isinstance(each, str) else each for each in (*sample.to_list(), cell) if each]
    are_plain = all(isinstance(each, int | float) for each in plain) and bool(cell)
    values = np.abs(
        np.array(plain, float) if are_plain else _numbers(pl.concat([sample, pl.Series([cell], dtype=sample.dtype)]))
    )
    return bool(values[-1] > 0 and (values[:-1] >= values[-1]).sum() <= len(sample) // 20)


def _is_sum(column: pl.Series, row: int, terms: int, is_rough: bool) -> bool:
    """Whether the row's cell is the sum of those above, or of all if it is the first. `terms` of them are not zero."""
    values = np.clip(_numbers(column[: row + 1] if row else column), -_LARGEST, _LARGEST)
    others, total = np.nan_to_num(np.delete(values, row)), values[row]
    slack = max((1e-3 if is_rough else 1e-7) * abs(total), 0.005 * (abs(total) > 100))  # The terms may be rounded.
    return bool(abs(others.sum() - total) <= slack and np.count_nonzero(others) >= terms)


def _numbers(column: pl.Series) -> Floats:
    """A sum is a sum under either decimal mark, so a doubtful one does not matter."""
    cells = series_cells(column, as_labels=False)
    if isinstance(cells, PolarsText):
        cells.habits = Habits(Notation(decimal="point"))
    try:
        return np.asarray(to_numbers(cells, Column("", Kind.NUMBER)), np.float64)
    except InputError:
        return np.full(len(column), np.nan)
