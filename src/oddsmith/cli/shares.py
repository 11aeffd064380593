"""Shares as people type them: 0.9 or 90%."""

from oddsmith.data.spelling import parse_number
from oddsmith.errors import InputError


def read_shares(texts: list[str], option: str, ends: bool = True) -> list[float]:
    """Each text may be a list with commas. `ends` allows 0 and 1."""
    return [_share(part, text, option, ends) for text in texts for part in text.split(",")]


def _share(part: str, text: str, option: str, ends: bool) -> float:
    share = parse_number(part.strip().removesuffix("%"))
    if share is not None and part.strip().endswith("%"):
        share = float(f"{share / 100:.15g}")  # so that 7% is 0.07 to the last digit
    if share is None or not (0 <= share <= 1 if ends else 0 < share < 1):
        span = "from 0 to 1" if ends else "between 0 and 1"
        raise InputError(f"{option} takes a share {span}, such as 0.9 or 90%, but is {text!r}")
    return share
