"""What a user can say about a file, where the file leaves it open. `--help` imports this, so it imports little."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oddsmith.data.column import DATE_ORDERS, DECIMAL_MARKS
from oddsmith.errors import InputError, listed

STANDARD_STREAM = Path("-")
MAX_COLUMNS = 100_000
MAX_CELL_BYTES = 10_000_000
PARQUET, ARROW, XLSX, JSON_LINES, CSV = "Parquet", "Arrow", "xlsx", "JSON Lines", "CSV"
SUFFIXES = {
    **dict.fromkeys((".csv", ".tsv"), CSV),
    **dict.fromkeys((".parquet", ".pq"), PARQUET),
    **dict.fromkeys((".arrow", ".feather", ".ipc", ".arrows"), ARROW),
    **dict.fromkeys((".xlsx", ".xlsm"), XLSX),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), JSON_LINES),
}
CHOICES = {
    "decimal": DECIMAL_MARKS,
    "dates": DATE_ORDERS,
    "totals": ("skip", "keep"),
    "ragged": ("pad", "skip"),
    "quotes": ("csv", "text"),
}
_FREE_CELLS = 1 << 25
_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", "space": " "}
_LINES = re.compile(r"(-[1-9]\d{0,17})|([1-9]\d{0,17})(?:-([1-9]\d{0,17}))?")


@dataclass(frozen=True)
class Reading:
    """Lines are numbered from 1, as a spreadsheet numbers its rows."""

    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    quotes: str | None = None
    header: int | None = None
    skip_lines: Sequence[int | str] | int | str = ()
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[object] | str | float = ()
    totals: str | None = None
    ragged: str | None = None
    allow_repeats: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} must be one of {listed(choices)}, but is {value!r}")
        if self.header is not None and not (isinstance(self.header, int) and self.header >= 1):
            raise InputError(f"header must be a line's number, from 1, but is {self.header!r}")
        if (mark := self.delimiter) is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise InputError(f"the separator must be one ASCII character, or tab, but is {self.separator!r}")
        try:
            codecs.encode("", self.encoding or "utf-8").decode(self.encoding or "utf-8")
        except LookupError, TypeError, AttributeError, ValueError:
            raise InputError(f"there is no encoding {self.encoding!r}; try utf-8, cp1252 or cp1255") from None
        self.spans(0)

    @property
    def delimiter(self) -> str | None:
        return None if self.separator is None else _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(as_words(self.missing))

    def spans(self, last: int) -> list[tuple[int, int]]:
        """The first and last of each run of lines to skip. Line -1 is the `last` that is not empty."""
        spans = []
        for word in (word.strip() for words in as_words(self.skip_lines) for word in words.split(",")):
            if not (parts := _LINES.fullmatch(word)) or int(parts[2] or 0) > int(parts[3] or parts[2] or 0):
                raise InputError(f"the lines to skip are such as 3, 5-8 or -1 for the last, and not {word!r}")
            first = last + 1 + int(parts[1]) if parts[1] else int(parts[2])
            spans.append((first, int(parts[3] or first)))
        return spans


def as_words(given: object) -> list[str]:
    """One value or several."""
    is_several = hasattr(given, "__iter__") and not isinstance(given, str)
    return [str(each) for each in (given if is_several else [given])]  # type: ignore[attr-defined]


def suffix_of(path: Path) -> str:
    """The one before any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def name_of_file(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"its {n_columns:,} columns are past the limit of {MAX_COLUMNS:,}")


def check_size(n_columns: int, n_lines: int, n_bytes: int) -> None:
    """A cell that the file leaves out takes no byte there, but it takes memory."""
    check_width(n_columns)
    if n_columns * n_lines > max(_FREE_CELLS, 8 * n_bytes):
        raise InputError(
            f"its {n_columns:,} columns and {n_lines:,} lines are nearly all gaps, which is past the limit"
        )


AS_IT_COMES = Reading()
