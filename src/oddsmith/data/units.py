"""What may stand beside a number, and whether text looks like one. A look is quick, and loose."""

import re
import unicodedata

from oddsmith.data.spelling import folded, parse_number

PERCENT = "%"
_SIGNS = {"usd": "$", "eur": "€", "gbp": "£", "ils": "₪", "nis": "₪", 'ש"ח': "₪", "jpy": "¥", "inr": "₹", "rs": "₹"}
_CODES = {
    *("aed", "ars", "aud", "brl", "cad", "chf", "clp", "cny", "cop", "czk", "dkk", "egp", "hkd", "huf", "idr", "krw"),
    *("mxn", "myr", "ngn", "nok", "nzd", "php", "pln", "ron", "rub", "sar", "sek", "sgd", "thb", "try", "twd", "uah"),
    *("zar", "kr", "zł", "kč", "lei", "tl", "rp", "rm", "r", "\u0440\u0443\u0431", "грн", "円", "元", "원"),
}
_MEASURES = {
    *("kg", "g", "mg", "lb", "oz", "km", "cm", "mm", "mi", "mile", "ft", "m2", "sqft", "ml", "l", "°", "°c", "°f"),
    *("ms", "sec", "min", "minute", "h", "hr", "hour", "day", "week", "month", "year", "yr", "kb", "mb", "gb", "kwh"),
    *("km/h", "mph", "hp", "kw"),
}
_LONGEST = 60
_GROUPED = r"[1-9]\d{0,2}(?P<mark>[.,' \u066c])(?:\d\d,)*(?:\d{3}(?P=mark))*\d{3}"
_DIGITS = rf"(?=[.,]?\d)(?:\d*|{_GROUPED})(?P<decimals>(?!(?P=mark))[.,\u066b]\d+)?(?:e[-+]?\d+)?"
_AMOUNT = re.compile(rf"[-+( ]*(?P<before>\D{{0,5}}?)(?P<gap>[-+( ]*){_DIGITS}[-.,) ]*(?P<after>\D*?)[-) ]*")
_BYTE = r"(1?\d?\d|2[0-4]\d|25[0-5])"
_ADDRESS_OR_PHONE = re.compile(rf"{_BYTE}(\.{_BYTE}){{3}}|\+\d+( \d+){{2,}}")
_QUANTITY = re.compile(r"[-+]?\d+(?P<marks>(?:[,.]\d+)*)(?P<space> ?)(?P<unit>[^\d\s,.+-]\S{0,9})")
_BAND = re.compile(r"([<>≤≥]=? ?|over |under )\D?\d+%?|\D?\d+%? ?(\+|- ?\D?\d+%?|(or )?more)")


def currency_of(text: str) -> str | None:
    """One spelling for each currency, so that US$, USD and $ are alike, and HK$ is not."""
    key = folded(text).removesuffix(".")
    if re.fullmatch(r"[a-z]{0,3}.", key) and unicodedata.category(key[-1]) == "Sc":
        return key.removeprefix("us").upper()
    return _SIGNS.get(key) or (key.upper() if key in _CODES else None)


def singular(unit: str) -> str:
    return key[:-1] if (key := folded(unit)).endswith("s") and key[:-1] in _MEASURES else key


def is_measure(unit: str) -> bool:
    return unit in _MEASURES


def resembles_number(label: str) -> bool:
    """Digits and marks, perhaps with a currency or a per cent."""
    if parse_number(label) is not None:
        return True
    text = folded(label[: _LONGEST + 1])
    if len(label) > _LONGEST or not (parts := _AMOUNT.fullmatch(text)) or _ADDRESS_OR_PHONE.fullmatch(text):
        return False
    # RS-12, KR1003 and 12R are codes, and R 12 may be.
    is_joined = parts["before"][-1:].isalpha() and (parts["gap"][:1] != " " or parts["before"] == "r")
    if (is_joined or parts["after"] == "r") and not parts["decimals"]:
        return False
    return all(unit in ("", PERCENT, "\u066a") or currency_of(unit) for unit in parts.group("before", "after"))


def unit_beside(label: str) -> str | None:
    """The unit of 12 boxes, 1.5x or 89kg. In 12A the letter is part of a code."""
    if len(label) > _LONGEST or not (parts := _QUANTITY.fullmatch(folded(label))):
        return None
    unit = singular(parts["unit"])
    return unit if parts["marks"] or parts["space"] or (is_measure(unit) and unit not in ("g", "h", "l")) else None


def is_band(label: str) -> bool:
    """A level such as 3+ or <5, which stands among numbers on purpose."""
    return bool(_BAND.fullmatch(folded(label[:_LONGEST])))
