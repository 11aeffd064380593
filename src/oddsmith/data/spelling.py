"""What the text in a cell means."""

import datetime as dt
import math
import re
import unicodedata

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


def is_missing(label: str) -> bool:
    return label.strip().lower() in MISSING_MARKERS


def level_key(label: str) -> str | None:
    """What two spellings of one level share, or None for a missing value."""
    key = unicodedata.normalize("NFKC", label).strip().casefold()
    if key in MISSING_MARKERS:
        return None
    whole = key.endswith("0") and _WHOLE_WITH_POINT.fullmatch(key)
    return whole[1] if whole else key


def parse_number(label: str) -> float | None:
    """The number, NaN for a missing value, or None for anything else."""
    try:
        return None if "_" in label else float(label)
    except ValueError:
        return math.nan if is_missing(label) else None


def parse_boolean(label: str) -> float | None:
    if (value := BOOLEANS.get(label.strip().lower())) is not None:
        return value
    value = parse_number(label)
    return value if value is None or value in (0, 1) or math.isnan(value) else None


def parse_date(label: str) -> float | None:
    """Days since 1970 of an ISO 8601 date. A time with no zone is taken as UTC."""
    label = label.strip()
    if not _ISO_DATE.match(label):
        return math.nan if is_missing(label) else None
    try:
        moment = dt.datetime.fromisoformat(label)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)).timestamp() / SECONDS_A_DAY


def resembles_number(label: str) -> bool:
    """A number, perhaps with a decimal comma, thousands separators or a currency sign."""
    return parse_number(label) is not None or bool(_FORMATTED_NUMBER.fullmatch(label.strip()))


def resembles_date(label: str) -> bool:
    return bool(_ISO_DATE.match(label.strip()) or _OTHER_DATE.fullmatch(label.strip()))


def levels_by_key(labels: list[str]) -> dict[str, str]:
    """One spelling for each level: the first in sorted order, so that the order of rows changes nothing."""
    ordered = sorted((label.strip() for label in labels), reverse=True)
    return {key: label for label in ordered if (key := level_key(label)) is not None}
