"""From a path to a table: in memory if it is small, and otherwise in pieces."""

import os
from collections.abc import Collection, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from oddsmith.data.column import Kind
from oddsmith.data.files.content import Content
from oddsmith.data.files.cutting import pieces_of, size_of
from oddsmith.data.files.formats import read_whole
from oddsmith.data.files.large import LargeScan
from oddsmith.data.files.options import AS_IT_COMES, Reading, as_words, name_of_file
from oddsmith.data.files.paths import columns_in_path, files_in, is_several
from oddsmith.data.files.scan import Scan
from oddsmith.data.parts.cluster import client_for_files
from oddsmith.data.parts.sample import sample_of
from oddsmith.errors import InputError, LeftOutWarning, listed, warn

LARGE_BYTES = 1 << 29


def open_table(
    path: Path, reading: Reading = AS_IT_COMES, text_columns: Collection[str] | None = None, whole: bool = False
) -> Scan | LargeScan:
    """A caller that needs only `text_columns` as typed lets the others be parsed at once, which is quicker."""
    files, notes = files_in(path)
    pieces, extras, size, keep = [], [], 0, list[Any]()
    most = np.inf if whole else LARGE_BYTES if client_for_files() is None else 0
    for file in files:
        try:
            content = Content.of(file)
            size += (own_size := size_of(content, file))
            if file is path and size <= most:
                return Scan(name_of_file(path), read_whole(content, path, reading, text_columns), reading)
            pieces += (own := pieces_of(content, file, own_size, reading, keep))
        except InputError as error:
            error.file = name_of_file(file)
            raise
        extras += [columns_in_path(file, path) if is_several(path) else {}] * len(own)
    table = LargeScan(name_of_file(path), pieces, extras, keep)
    table.text_columns, table.notes = text_columns, [f"{table}: {note}" for note in notes]
    if size > most:
        return table
    table.say = table.notes.append
    joined: Scan = sample_of(table, by_class=False, whole=True).X
    joined.notes = table.notes
    return joined


def scan(
    path: str | os.PathLike[str],
    *,
    categorical: str | Iterable[str] = (),
    numeric: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    **options: Any,
) -> Scan | LargeScan:
    """A file's table, which any model takes as `X`. Its `y` and `sample_weight` may then be the names of columns.

    Parameters
    ----------
    path
        CSV or TSV, perhaps gzipped; Parquet; Arrow; xlsx; or JSON Lines. "-" is standard input.
        A folder, or a pattern such as "data/*.parquet", is one table. A large one is read in parts, when it is used.
    categorical, numeric, ignore
        Columns to read as categories or as numbers whatever they look like, and columns to leave out.
    sheet, encoding, separator, quotes, header, skip_lines, decimal, dates, missing, totals, ragged, allow_repeats
        They settle what a file leaves open, and an error names the one that is needed.
    """
    if unknown := options.keys() - (known := [field.name for field in fields(Reading)]):
        raise TypeError(
            f"scan has no option {listed(unknown)}; it has categorical, numeric, ignore, {', '.join(known)}"
        )
    reading = Reading(**options)
    try:
        table = open_table(Path(path), reading)
        for names, kind in ((categorical, Kind.CATEGORY), (numeric, Kind.NUMBER)):
            table.kinds |= dict.fromkeys(map(table.find, as_words(names)), kind)
        table.ignored = set(map(table.find, as_words(ignore)))
    except InputError as error:
        error.file = error.file or name_of_file(Path(path))
        raise
    for note in table.notes:
        warn(note, LeftOutWarning)
    return table
