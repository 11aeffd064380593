"""What may stand beside a number, and whether text looks like one. A look is quick, and loose."""

import re
import unicodedata

from oddsmith.data.spelling import folded, parse_number

PERCENT = "%"
_SIGNS = {"usd": "$", "eur": "€", "gbp": "£", "ils": "₪", "nis": "₪", 'ש"ח': "₪", "jpy": "¥", "inr": "₹", "rs": "₹"}
_CODES = {"aud", "brl", "cad", "chf", "cny", "czk", "dkk", "huf", "nok", "pln", "rub", "sek", "kr", "zł", "kč"}
_LONGEST = 60
_DIGITS = r"(?=[.,]?\d)(?:\d*|\d{1,3}(?P<mark>[.,' \u066c])(?:\d{2,3}(?P=mark))*\d{3})(?:(?!(?P=mark))[.,\u066b]\d+)?"
_AMOUNT = re.compile(rf"[-+( ]*(?P<before>\D{{0,5}}?)[-+( ]*{_DIGITS}(?:e[-+]?\d+)?[-.,) ]*(?P<after>\D*?)[-) ]*")
_QUANTITY = re.compile(r"[-+]?\d[\d,.]*(?: |(?<=[.,]\d)|(?<=[.,]\d\d))([^\d\s,.+-][^\s]{0,9})")
_BAND = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(\+|- ?\d+|(or )?more)")


def currency_of(text: str) -> str | None:
    """One spelling for each currency, so that US$, USD and $ are alike."""
    key = folded(text).removesuffix(".")
    if re.fullmatch(r"[a-z]{0,3}.", key) and unicodedata.category(key[-1]) == "Sc":
        return key[-1]
    return _SIGNS.get(key) or (key.upper() if key in _CODES else None)


def resembles_number(label: str) -> bool:
    """Digits and marks, perhaps with a currency or a per cent."""
    if parse_number(label) is not None:
        return True
    if len(label) > _LONGEST or not (parts := _AMOUNT.fullmatch(folded(label))):
        return False
    return all(unit in ("", PERCENT, "\u066a") or currency_of(unit) for unit in parts.group("before", "after"))


def unit_beside(label: str) -> str | None:
    """The kg of 12 kg or 1.5kg. In 12A it is part of a code."""
    parts = _QUANTITY.fullmatch(folded(label)) if len(label) <= _LONGEST else None
    return parts[1] if parts else None


def is_band(label: str) -> bool:
    """A level such as 3+ or <5, which stands among numbers on purpose."""
    return bool(_BAND.fullmatch(folded(label[:_LONGEST])))
