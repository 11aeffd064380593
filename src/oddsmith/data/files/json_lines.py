"""JSON Lines: an object on each line. A key that a line lacks is a missing value, and a nested value is its text."""

import io
import json
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Array, how_many
from oddsmith.data.files.content import MAX_LINE_BYTES, Content, too_long_a_line
from oddsmith.data.files.options import check_size
from oddsmith.data.files.typed import EXACT, typed_column, whole_if_possible
from oddsmith.data.polars_cells import frame_of
from oddsmith.errors import InputError, quoted

_FIRST_ROWS = 200


def read_json_lines(content: Content, n_before: int = 0) -> pl.DataFrame:
    """Raises `UnicodeDecodeError` if it is not UTF-8."""
    head = _line_by_line(content, n_before, _FIRST_ROWS)
    if len(head) < _FIRST_ROWS:
        return head
    frame = _all_at_once(content, head)
    return _line_by_line(content, n_before) if frame is None else frame


def _all_at_once(content: Content, head: pl.DataFrame) -> pl.DataFrame | None:
    """None unless the first rows' keys and types prove to be those of every row."""
    check_size(head.width, content.count("\n"), len(content.data))
    try:
        schema = {each.name: pl.Float64 if each.dtype.is_numeric() else each.dtype for each in head}
        with content.open() as file:
            frame = pl.read_ndjson(file, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    n_values = sum(map(_count_values, content.parts(0, overlap=3)))
    numbers = [column for column in frame if column.dtype == pl.Float64]
    if n_values != sum(column.count() for column in frame) or any((each.abs() >= EXACT).any() for each in numbers):
        return None
    return frame_of([whole_if_possible(column) if column.dtype == pl.Float64 else column for column in frame])


def _count_values(part: Array) -> int:
    """The keys that end in these bytes, but for those whose value is null."""
    ends = np.flatnonzero((part[:-3] == ord('"')) & (part[1:-2] == ord(":")))
    first = part[ends + 2]
    return how_many(np.where(first == ord(" "), part[ends + 3], first) != ord("n"))


def _line_by_line(content: Content, n_before: int, most: int | None = None) -> pl.DataFrame:
    columns, n_rows = dict[str, list[Any]](), 0
    with io.TextIOWrapper(content.open(), "utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), ""), n_before + 1):
            if line.isspace():
                continue
            for key, value in _record(line, number).items():
                if len(cells := columns.setdefault(key, [])) < n_rows:
                    check_size(len(columns), n_rows, len(content.data))
                    cells += [None] * (n_rows - len(cells))
                cells.append(json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value)
            if (n_rows := n_rows + 1) == most:
                break
    if not columns:
        raise InputError("the file is empty")
    check_size(len(columns), n_rows, len(content.data))
    try:
        return frame_of([typed_column(key, cells + [None] * (n_rows - len(cells))) for key, cells in columns.items()])
    except UnicodeEncodeError:
        raise InputError("it holds a \\u escape that is half of a character") from None


def _record(line: str, number: int) -> dict[str, Any]:
    if len(line) == MAX_LINE_BYTES:
        raise too_long_a_line()
    try:
        record = _DECODER.decode(line)
    except (ValueError, RecursionError) as error:
        why = getattr(error, "msg", "it is nested too deeply" if isinstance(error, RecursionError) else error)
        raise InputError(f"line {number:,} is not JSON ({why}); JSON Lines has one whole object on each line") from None
    if not isinstance(record, dict):
        raise InputError(f"line {number:,} is not an object; JSON Lines has one whole object on each line")
    return record


def _with_keys_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {quoted(Counter(key for key, _ in pairs).most_common(1)[0][0])} is repeated")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_with_keys_once)
