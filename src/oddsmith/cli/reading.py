"""The options that every command takes for reading its table."""

from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from oddsmith.cli.console import about, note, quiet_stderr, working
from oddsmith.cli.options import add_options, check_stdout
from oddsmith.data.files.options import ARROW, PARQUET, SUFFIXES, Reading, name_of_file, suffix_of
from oddsmith.errors import InputError

if TYPE_CHECKING:
    from oddsmith.data.files.large import LargeScan
    from oddsmith.data.files.scan import Scan
    from oddsmith.data.parts.sample import Sample

_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "sheet": (str, "NAME", "A workbook's sheet, by its name or its number."),
    "encoding": (str, "NAME", "Such as cp1252 or cp1255. By default it is found from the bytes."),
    "separator": (str, "CHARACTER", "By default a comma, semicolon, tab or bar, as the header has it."),
    "quotes": (Literal["csv", "text"], None, "Whether quotes enclose cells, as by default, or are only text."),
    "header": (int, "LINE", "The line that names the columns. Those above it are left out."),
    "skip_lines": (list[str], "LINES", "Lines to leave out, such as 2, 5-8, or -1 for the last."),
    "decimal": (Literal["point", "comma"], None, "The decimal mark, which settles 1,234 and 1.234."),
    "dates": (Literal["dmy", "mdy", "ymd"], None, "The order of day, month and year, which settles 01/02/2024."),
    "missing": (list[str], "TEXT", "One more way of writing a missing value, such as tbc or -999. Repeat it."),
    "totals": (Literal["skip", "keep"], None, "What to do with a row that looks like a total."),
    "ragged": (Literal["pad", "skip"], None, "What to do with a row that has too few cells, or too many."),
    "allow_repeats": (bool, None, "Number the columns that share a name, and leave out repeats of the header."),
}


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command an option for each part of its `reading` parameter."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        values = {name: value for name in _OPTIONS if (value := given.pop(name)) is not None}
        try:
            reading = Reading(**values)
        except InputError as error:
            raise typer.BadParameter(f"{error}.") from None
        command(**given, reading=reading)

    options = {name: (_annotation(name, *parts), None) for name, parts in _OPTIONS.items()}
    add_options(with_options, options, instead_of="reading")
    return with_options


def _annotation(name: str, kind: Any, metavar: str | None, description: str) -> Any:
    flag, panel = f"--{name.replace('_', '-')}", "Reading the table: an error names the option that it needs"
    option = typer.Option(flag, metavar=metavar, help=description, rich_help_panel=panel, show_default=False)
    return Annotated[kind | None, option]


def read_input(
    path: Path, reading: Reading, text_columns: Collection[str] | None = None, whole: bool = False
) -> Scan | LargeScan:
    from oddsmith.data.files.large import LargeScan
    from oddsmith.data.files.opening import open_table

    check_stdout(path)
    name, is_binary = name_of_file(path), SUFFIXES.get(suffix_of(path)) in (PARQUET, ARROW)
    with about(name), quiet_stderr() if is_binary else working(f"Reading {name}"):
        table = open_table(path, reading, text_columns, whole)
    if isinstance(table, LargeScan):
        table.say = lambda line: note(f"{line}.")
    for line in table.notes:
        note(f"{line}.")
    return table


def sampled(table: LargeScan, target: str | None = None) -> Sample:
    """Rows that fit in memory, with more of a rare class of `target`. Its `X` is a `Scan`."""
    from oddsmith.data.parts.sample import sample_of

    with about(table), working(f"Sampling {table}"):
        return sample_of(table if target is None else table.with_labels(target, None), by_class=target is not None)
