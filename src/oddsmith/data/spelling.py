"""What a cell's text means on its own: a missing value, a level, a truth value, a plain number."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal, InvalidOperation

from oddsmith.errors import no_such_column

_SPREADSHEET_ERRORS = (
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"),
    *("#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#nom?", "#nombre!", "#n/d", "#¡div/0!", "#¡valor!", "#¡ref!"),
)
MISSING_MARKERS = frozenset({"", "?", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n", *_SPREADSHEET_ERRORS})
ZERO_PADDED = r"^\s*0\d+\s*$"  # A code such as 007, not a quantity.
INVISIBLE = "\0\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u061c\ufeff"
DASHES, APOSTROPHES = "\u2010\u2011\u2012\u2013\u2014\u2212", "\u2018\u2019\u02bc\u05f3"

_PLAIN_BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# Each of these is true and false only beside its own partner: F beside M, or N beside S, is a level.
_TRUTH_PAIRS = (("y", "n"), ("t", "f"), ("on", "off"), ("wahr", "falsch"), ("vrai", "faux"), ("verdadero", "falso"))
_BOOLEANS = _PLAIN_BOOLEANS | {word: 1.0 - place for pair in _TRUTH_PAIRS for place, word in enumerate(pair)}
_AS_ON_A_KEYBOARD = str.maketrans(
    dict.fromkeys(INVISIBLE)
    | dict.fromkeys(DASHES, "-")
    | dict.fromkeys(APOSTROPHES, "'")
    | dict.fromkeys("\u201c\u201d\u201e\u05f4", '"')
)
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)(?:\.0+|,00?)")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d\d?$)")


def bare(label: str) -> str:
    """Without padding, or the quotes that a CSV reader leaves when a space comes before them."""
    label = label.strip()
    return label[1:-1].strip() if len(label) > 1 and label[0] == label[-1] == '"' else label


def folded(label: str) -> str:
    """Without what people do not see as a difference: letter case, spacing, Unicode form, curly punctuation."""
    if not (label.isascii() and label.isprintable()):
        label = unicodedata.normalize("NFKC", label).translate(_AS_ON_A_KEYBOARD)
    return " ".join(bare(label).casefold().split())


def is_missing(label: str) -> bool:
    return folded(label) in MISSING_MARKERS


def level_key(label: str) -> str | None:
    """What two spellings of one level share, or None for a missing value."""
    key = folded(label)
    if key in MISSING_MARKERS:
        return None
    whole = key.endswith("0") and _WHOLE_WITH_POINT.fullmatch(key)
    key = whole[1] if whole else key
    return "0" if key == "-0" else key


def level_value(key: str) -> Decimal | None:
    """The number that a level spells, which another reader may have made of it: 2134 of 02134, true of yes."""
    try:
        value = Decimal(_PLAIN_BOOLEANS.get(key, _DECIMAL_COMMA.sub(".", key)))
    except InvalidOperation:
        return None
    return value if value.is_finite() and "_" not in key else None


def parse_number(label: str) -> float | None:
    """A plain number, NaN for a missing value, or None for anything else."""
    try:
        return None if "_" in label else float(bare(label))
    except ValueError:
        return math.nan if is_missing(label) else None


def parse_boolean(label: str) -> float | None:
    if (value := _BOOLEANS.get(folded(label))) is not None:
        return value
    value = parse_number(label)
    return value if value is None or value in (0, 1) or math.isnan(value) else None


def are_booleans(labels: Iterable[str]) -> bool:
    """Whether these spell true and false, and nothing else."""
    keys = set()
    for label in labels:
        if parse_boolean(label) is None:
            return False
        keys.add(level_key(label) or "")
    if (words := keys - {""}) <= {"true", "false"}:
        return True
    rest = words - {*_PLAIN_BOOLEANS, "0", "1"}
    has_both = len({parse_boolean(word) for word in words}) == 2
    return has_both and bool(words & _BOOLEANS.keys()) and any(rest <= set(pair) for pair in _TRUTH_PAIRS)


def match_names(wanted: Collection[str], present: Sequence[str]) -> dict[str, int]:
    """The position of each name that is found: as it is spelt, or else as one column's name that folds alike."""
    exact = {name: position for position, name in enumerate(present)}
    found = {name: exact.pop(name) for name in wanted if name in exact}
    if len(found) < len(wanted):
        alike: dict[str, list[int]] = {}
        for name, position in exact.items():
            alike.setdefault(folded(name), []).append(position)
        for name in wanted:
            if name not in found and len(positions := alike.get(folded(name), [])) == 1:
                found[name] = positions.pop()
    return found


def find_name(name: str, present: Sequence[str]) -> str:
    """The name as the table spells it."""
    if not (found := match_names([name], present)):
        raise no_such_column(name, present)
    return present[found[name]]
