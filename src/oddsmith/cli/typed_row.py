"""One row, typed as COLUMN=VALUE in place of a file."""

import os
import re
from pathlib import Path
from typing import Any

import polars as pl

from oddsmith.data.files.options import SUFFIXES, Reading, suffix_of
from oddsmith.data.files.paths import matching
from oddsmith.data.files.scan import Scan
from oddsmith.data.polars_cells import frame_of
from oddsmith.data.table import Table
from oddsmith.errors import InputError, listed, no_such_column


def file_among(words: list[str]) -> Path | None:
    """None if the words are a row. A file may have = in its name, as the folders of a partitioned table do."""
    first = Path(words[0])
    if len(words) == 1 and (
        "=" not in words[0] or suffix_of(first) in SUFFIXES or os.access(first, os.F_OK) or matching(first)
    ):
        return first
    for word in words:
        if "=" not in word:
            raise InputError(
                f"give one file, or one row as COLUMN=VALUE with no space round the =; {word!r} is neither"
            )
    return None


def _cells(words: list[str], known: list[str]) -> dict[str, str | None]:
    """A name must be known, so that a slip of the finger is not ignored."""
    cells: dict[str, str | None] = {}
    for word in words:
        fitting = [name for name in known if word.startswith(f"{name}=")]
        typed = max(fitting, key=len) if fitting else word.partition("=")[0]
        matches = {typed} if fitting else {name for name in known if name.casefold() == typed.strip().casefold()}
        if len(matches) != 1:
            raise InputError(f"the model: {no_such_column(typed, known)}")
        if (name := matches.pop()) in cells:
            raise InputError("it is given twice", column=name)
        cells[name] = word[len(typed) + 1 :] or None
    return cells


def _as_scan(cells: dict[str, str | None], reading: Reading) -> Scan:
    frame = frame_of([pl.Series(name, [value], pl.String) for name, value in cells.items()])
    return Scan.of_frame("the typed row", frame, reading)


def typed_row(words: list[str], model: Any, costs: list[str], reading: Reading) -> tuple[Scan, Table]:
    """The row as typed, and with just the model's columns in its order, since it may match them by position."""
    schema = model.schema_
    cells = _cells(words, [*schema.names, *costs])
    spare = {*cells, *(column.name for column in schema.left_out), *getattr(model, "unused_columns_", ())}
    if absent := [name for name in schema.names if name not in spare]:
        is_joined = any(re.search(rf"[,;\s]{re.escape(absent[0])}=", word) for word in words)
        hint = "give each as a word of its own" if is_joined else f"for one that is not known, type {absent[0]}= alone"
        raise InputError(f"the model also needs {listed(absent, 30)}; {hint}")
    ordered = {name: cells.get(name) for name in schema.names}
    return _as_scan(cells, reading), _as_scan(ordered, reading).table()
