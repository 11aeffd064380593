"""One row, typed as COLUMN=VALUE in place of a file."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from oddsmith.errors import InputError, listed, no_such_column

if TYPE_CHECKING:
    import polars as pl

    from oddsmith.data.schema import Schema


_SUFFIXES = (".csv", ".parquet", ".pq")


def file_among(words: list[str]) -> Path | None:
    """None if the words are a row. A file may have = in its name, as the folders of a partitioned table do."""
    first = Path(words[0])
    if len(words) == 1 and ("=" not in words[0] or first.suffix.lower() in _SUFFIXES or os.access(first, os.F_OK)):
        return first
    for word in words:
        if not word.partition("=")[0].strip() or "=" not in word:
            raise InputError(
                f"give one file, or one row as COLUMN=VALUE with no space round the =; {word!r} is neither"
            )
    return None


def typed_row(words: list[str], schema: "Schema", also_used: list[str]) -> "pl.DataFrame":
    """A name must be one that the model or an option uses, so that a slip of the finger is not ignored."""
    import polars as pl

    from oddsmith.data.polars_cells import frame_of

    known, cells = [*schema.names, *also_used], {}
    for word in words:
        fitting = [name for name in known if word.startswith(f"{name}=")]
        name = max(fitting, key=len) if fitting else word.partition("=")[0]
        value, name = word[len(name) + 1 :], name if fitting else name.strip()
        matches = [name] if name in known else [each for each in known if each.casefold() == name.casefold()]
        if len(set(matches)) != 1:
            raise InputError(f"the model: {no_such_column(name, schema.names)}")
        if matches[0] in cells:
            raise InputError("it is given twice", column=matches[0])
        cells[matches[0]] = value or None
    if absent := [
        column.name for column in schema.columns if column.name not in cells and column not in schema.left_out
    ]:
        raise InputError(
            f"the model also needs {listed(absent, 30)}; for one that is not known, type {absent[0]}= alone"
        )
    return frame_of([pl.Series(name, [value], pl.String) for name, value in cells.items()])
