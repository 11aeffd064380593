"""What the text in a cell means."""

import datetime as dt
import math
import re
import unicodedata
from decimal import Decimal, InvalidOperation

MISSING_MARKERS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"})
BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
SECONDS_A_DAY = 86_400
ZERO_PADDED = r"^\s*0\d+\s*$"  # A code such as 007, not a quantity.

_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OTHER_DATE = re.compile(
    r"(\d\d?[-/ ](\d\d?|[^\W\d]{3})[-/ ](\d\d|\d{4})|\d\d?\.\d\d?\.\d{4}|\d{4}[-/.]\d\d?[-/.]\d\d?)([ T].*)?"
)
_FORMATTED_NUMBER = re.compile(
    r"[-+(\u2212]?\s?[$€£¥₪₹]?\s?[-\u2212]?(\d+|\d{1,3}([.,'\u2019\s]\d{2,3})*[.,'\u2019\s]\d{3})([.,]\d+)?"
    r"([eE][-+]?\d+)?\s?[%$€£¥₪₹]?[-)]?"
)


def _bare(label: str) -> str:
    """Without padding, or the quotes that a CSV reader leaves when a space comes before them."""
    label = label.strip()
    return label[1:-1].strip() if len(label) > 1 and label[0] == label[-1] == '"' else label


def spell_day(days: float) -> str:
    """Days since 1970, as the date that they fall on."""
    try:
        return (dt.date(1970, 1, 1) + dt.timedelta(days)).isoformat()
    except OverflowError:
        return f"day {days:g}"


def is_missing(label: str) -> bool:
    return _bare(label).lower() in MISSING_MARKERS


def level_key(label: str) -> str | None:
    """What two spellings of one level share, or None for a missing value."""
    key = _bare(unicodedata.normalize("NFKC", label)).casefold()
    if key in MISSING_MARKERS:
        return None
    whole = key.endswith("0") and _WHOLE_WITH_POINT.fullmatch(key)
    key = whole[1] if whole else key
    return "0" if key == "-0" else key


def level_value(key: str) -> Decimal | None:
    """The number that a level spells, which another reader may have made of it: 2134 of 02134, true of yes."""
    try:
        value = Decimal(BOOLEANS.get(key, key))
    except InvalidOperation:
        return None
    return value if value.is_finite() and "_" not in key else None


def parse_number(label: str) -> float | None:
    """The number, NaN for a missing value, or None for anything else."""
    try:
        return None if "_" in label else float(_bare(label))
    except ValueError:
        return math.nan if is_missing(label) else None


def parse_boolean(label: str) -> float | None:
    if (value := BOOLEANS.get(_bare(label).lower())) is not None:
        return value
    value = parse_number(label)
    return value if value is None or value in (0, 1) or math.isnan(value) else None


def parse_date(label: str) -> float | None:
    """Days since 1970 of an ISO 8601 date. A time with no zone is taken as UTC."""
    label = _bare(label)
    if not _ISO_DATE.match(label):
        return math.nan if is_missing(label) else None
    try:
        moment = dt.datetime.fromisoformat(label)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)).timestamp() / SECONDS_A_DAY


def resembles_number(label: str) -> bool:
    """A number, perhaps with a decimal comma, thousands separators or a currency sign."""
    return parse_number(label) is not None or bool(_FORMATTED_NUMBER.fullmatch(_bare(label)))


def resembles_date(label: str) -> bool:
    return bool(_ISO_DATE.match(_bare(label)) or _OTHER_DATE.fullmatch(_bare(label)))


def levels_by_key(labels: list[str]) -> dict[str, str]:
    """One spelling for each level: the first in sorted order, so that the order of rows changes nothing."""
    ordered = sorted(map(_bare, labels), reverse=True)
    return {key: label for label in ordered if (key := level_key(label)) is not None}
