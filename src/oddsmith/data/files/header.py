"""Which of a sheet's first rows is the header, and the names that it gives."""

import re
from collections import Counter
from collections.abc import Sequence

from oddsmith.data.dates import resembles_date
from oddsmith.data.files.options import Reading
from oddsmith.data.spelling import INVISIBLE, bare, is_missing
from oddsmith.data.table import unused_name
from oddsmith.data.units import resembles_number
from oddsmith.errors import InputError, quoted

TOP_ROWS = 50
_EXAMINED_CELLS, _DETAIL_ROWS = 200, 12
_YEAR = re.compile(r"(19|20)\d\d")

Rows = Sequence[Sequence[str]]


def header_position(top: Rows, reading: Reading) -> int:
    """The first row, unless a later one is plainly the header and all above it are a title or an export's details."""
    if reading.header is not None:
        if reading.header > len(top) or not _filled(top[reading.header - 1]):
            raise InputError(f"line {reading.header:,} is empty, so it cannot be the header")
        return reading.header - 1
    spans = [(first, last) for first, last in reading.spans(0) if first > 0]
    places = [at for at, row in enumerate(top) if _filled(row) and not any(a <= at + 1 <= b for a, b in spans)]
    if not places:
        raise InputError("the file is empty")
    rows = [[cell.strip() for cell in top[at][:_EXAMINED_CELLS]] for at in places]
    widths, header, widest = list(map(_filled, rows)), 0, 0
    for at in range(1, len(rows)):
        widest, is_apart = max(widest, widths[at - 1]), places[at] > places[at - 1] + 1
        above, width, below = rows[header], widths[at], rows[at + 1 :]
        is_plain = width > widest and (is_apart or widest == 1 or width > widest + 1)
        if width > widest:
            # pandas leaves its index unnamed, so that its header is one short of the rows.
            has_index = not above[0] and widths[header] + 1 == width == len(above)
            n_wider = sum(each > widest for each in widths[at + 1 :])
            is_narrow = is_apart or widest <= max(2, width / 2) or ("" in above[1:width] and 2 * n_wider > len(below))
            is_title = is_narrow and not has_index and (n_wider > 0 or not below)
        elif all(widths[header] > len(row) for row in rows[at:]):  # A sentence with commas in it.
            is_title = bool(below)
        else:
            is_title = is_apart and width == widest and at <= (_DETAIL_ROWS if widest <= 2 else 1)
        if is_title and _heads(rows[at], below, is_plain):
            header, widest = at, width
    return places[header]


def _heads(row: list[str], below: Rows, is_plain: bool) -> bool:
    """Whether its cells are names: none is a value or comes again. Unless the layout `is_plain`, values must follow."""
    words = [(at, cell) for at, cell in enumerate(row) if cell and not _is_value(cell)]
    values = [cell for cell in row if _is_value(cell)]
    # Years and months can head columns.
    are_periods = is_plain and all(_YEAR.fullmatch(cell) or resembles_date(cell) for cell in values)
    if any(is_missing(cell) for _, cell in words) or _is_value(row[0]) or (values and not are_periods):
        return False
    others = [other for other in below if other != row]
    if any(other[at : at + 1] == [cell] for other in others for at, cell in words):
        return False
    return is_plain or 2 * sum(any(map(_is_value, other)) for other in others[:5]) > len(others[:5])


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row[:_EXAMINED_CELLS])


def _is_value(cell: str) -> bool:
    return not is_missing(cell) and (resembles_number(cell) or resembles_date(cell))


def clean_name(cell: str) -> str:
    return bare(cell.strip(INVISIBLE)).strip(INVISIBLE)


def column_names(cells: Sequence[str], reading: Reading, line: int | None) -> list[str]:
    """One column may have no name, as pandas writes its index."""
    names, where = list(cells), "" if line is None else f" on line {line:,}"
    if len(set(names)) == len(names):
        return names
    if not reading.allow_repeats:
        name = Counter(names).most_common(1)[0][0]
        first, second = [at + 1 for at, each in enumerate(names) if each == name][:2]
        what = f"are both named {quoted(name)}" if name else "have no name"
        options = [("allow_repeats", True), *([("header", "LINE")] if line and not name else [])]
        raise InputError(f"columns {first:,} and {second:,} {what} in the header{where}", options=options)
    taken, seen, copies = set(names), set[str](), Counter[str]()
    for at, name in enumerate(names):
        if name in seen:
            copies[name] += 1
            names[at] = unused_name(f"{name}_{copies[name] + 1}" if name else f"column_{at + 1}", taken)
            taken.add(names[at])
        seen.add(name)
    return names
