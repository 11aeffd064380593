"""Which of a sheet's first rows is the header, and the names that it gives."""

from collections import Counter
from collections.abc import Sequence

from oddsmith.data.dates import resembles_date
from oddsmith.data.files.options import Reading
from oddsmith.data.spelling import INVISIBLE, bare, is_missing
from oddsmith.data.table import unused_name
from oddsmith.data.units import resembles_number
from oddsmith.errors import InputError, quoted

TOP_ROWS = 50
_EXAMINED_CELLS = 200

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
    header, widest = places[0], 0
    for before, place, after in zip(places, places[1:], [*places[2:], None], strict=False):
        widest, width = max(widest, _filled(top[before])), _filled(top[place])
        if width < widest or (width == widest and place == before + 1):
            continue
        is_apart, are_names = place > before + 1, _are_names(top[place])
        heads_values = are_names and after is not None and any(map(_is_value, top[after][:_EXAMINED_CELLS]))
        if width == widest:  # As wide as the table, only a blank line and the lack of values tell a title apart.
            is_header = heads_values and top[place] != top[header] and not _is_value(top[before][0])
        else:
            is_header = heads_values or (are_names and (is_apart or _is_title(top[before], widest)))
            is_header |= widest == 1 and width > 2 and not _is_value(top[place][0])
        header = place if is_header else header
    return header


def _is_title(row: Sequence[str], widest: int) -> bool:
    """A lone name in the second cell is how pandas heads one column and its index."""
    return widest == 1 and not (len(row) == 2 and row[1].strip())


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row[:_EXAMINED_CELLS])


def _is_value(cell: str) -> bool:
    return not is_missing(cell) and (resembles_number(cell) or resembles_date(cell))


def _are_names(row: Sequence[str]) -> bool:
    return not any(is_missing(cell) or _is_value(cell) for cell in row[:_EXAMINED_CELLS] if cell.strip())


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
        options = [("allow_repeats", True), *([("header", line + 1)] if line and not name else [])]
        raise InputError(f"columns {first:,} and {second:,} {what} in the header{where}", options=options)
    taken, seen, copies = set(names), set[str](), Counter[str]()
    for at, name in enumerate(names):
        if name in seen:
            copies[name] += 1
            names[at] = unused_name(f"{name}_{copies[name] + 1}" if name else f"column_{at + 1}", taken)
            taken.add(names[at])
        seen.add(name)
    return names
