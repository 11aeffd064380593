"""Rows that sum up the others, as a spreadsheet's last row often does."""

import re

import numpy as np
import polars as pl

from oddsmith.arrays import Floats, Indices
from oddsmith.data.column import Column, Kind, Notation
from oddsmith.data.habits import Habits
from oddsmith.data.polars_cells import PolarsText, series_cells
from oddsmith.data.units import resembles_number
from oddsmith.data.values import to_numbers
from oddsmith.errors import InputError

_TOTAL = r"(sub ?-?)?totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?|somme|suma|итого|всего|合计|合計|總計|总计"
_TOTAL += "|\u05e1\u05d4.?\u05db|\u05e1\u05da \u05d4\u05db\u05dc"  # Hebrew
_LABEL = re.compile(
    rf"(?i)\s*(grand |overall )?({_TOTAL}|(?P<mean>average|mean))( general| général)?\s*(:.*|\(.*\))?\s*"
)
_SUBTOTAL = rf"(?i)(^|\s)({_TOTAL})(\s|:|$)"
_LAST_ROWS, _SAMPLED, _EXAMINED_COLUMNS = 3, 200, 50
_TERMS, _TERMS_FOR_CERTAIN, _LARGEST = 3, 10, 1e200


def totals_rows(frame: pl.DataFrame) -> Indices:
    """A level named Total is no total: the row must also hold a sum, or have gaps that other rows lack."""
    n_rows, found = len(frame), set[int]()
    if n_rows < 3:
        return np.empty(0, np.intp)
    columns = [frame.to_series(at) for at in range(min(frame.width, _EXAMINED_COLUMNS))]
    ends = sorted({0, *range(n_rows - _LAST_ROWS, n_rows)})
    sample = frame[1 : n_rows - 1 : 1 + n_rows // _SAMPLED, : len(columns)]
    for row, cells in zip(ends, frame[ends, : len(columns)].rows(), strict=True):
        numbers = {at: cell for at, cell in enumerate(cells) if _is_number(cell)}
        gaps = [at for at, cell in enumerate(cells) if cell is None and sample[:, at].count() > 0.7 * len(sample)]
        labels = [
            (at, word) for at, cell in enumerate(cells) if isinstance(cell, str) and (word := _LABEL.fullmatch(cell))
        ]
        if not numbers or not (labels or row == n_rows - 1):
            continue
        largest = [columns[at] for at, cell in numbers.items() if _stands_out(sample[:, at], cell)]
        terms = 2 if labels else _TERMS if gaps else _TERMS_FOR_CERTAIN
        if any(_is_sum(column, row, terms) for column in largest):
            found.add(row)
        for at, word in labels[:1]:
            is_alone = row > 0 and (columns[at] == cells[at]).sum() == 1
            is_large = bool(largest) and not word["mean"] and n_rows > _TERMS_FOR_CERTAIN
            if row in found or (is_alone and (gaps or is_large)) or len(gaps) > max(1, len(columns) / 4):
                is_unlike_data = columns[gaps[0]].is_null() if gaps else columns[at].is_unique()
                found |= {row, *(columns[at].str.contains(_SUBTOTAL) & is_unlike_data).arg_true()}
    return np.array(sorted(found), np.intp)


def _is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return any(map(str.isdecimal, cell[:60])) and resembles_number(cell)
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _stands_out(sample: pl.Series, cell: object) -> bool:
    """A sum is larger than its terms, which spares reading whole columns for the usual last row."""
    values = np.abs(_numbers(pl.concat([sample, pl.Series([cell], dtype=sample.dtype)])))
    return bool(values[-1] > 0 and (values[:-1] >= values[-1]).sum() <= len(values) // 100)


def _is_sum(column: pl.Series, row: int, terms: int) -> bool:
    """Whether the row's cell is the sum of the others, of which at least `terms` are not zero."""
    values = np.clip(_numbers(column), -_LARGEST, _LARGEST)
    others, total = np.nan_to_num(np.delete(values, row)), values[row]
    is_sum = abs(others.sum() - total) <= max(1e-7 * abs(total), 0.005 * (abs(total) > 100))
    return bool(is_sum and np.count_nonzero(others) >= terms)


def _numbers(column: pl.Series) -> Floats:
    """A sum is a sum under either decimal mark, so a doubtful one does not matter."""
    cells = series_cells(column, as_labels=False)
    if isinstance(cells, PolarsText):
        cells.habits = Habits(Notation(decimal="point"))
    try:
        return np.asarray(to_numbers(cells, Column("", Kind.NUMBER)), np.float64)
    except InputError:
        return np.full(len(column), np.nan)
