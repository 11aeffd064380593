"""Shares as people type them: 0.9 or 90%."""

import math

from oddsmith.data.spelling import parse_number
from oddsmith.errors import InputError


def read_shares(texts: list[str], option: str, ends: bool = True) -> list[float]:
    """Each text may be a list with commas. `ends` allows 0 and 1."""
    shares = []
    for text in texts:
        for part in text.split(","):
            number = parse_number(part.strip().removesuffix("%"))
            share = (
                math.nan if number is None else float(f"{number / 100:.15g}") if part.strip().endswith("%") else number
            )
            if not (0 <= share <= 1 if ends else 0 < share < 1):
                span = "from 0 to 1" if ends else "between 0 and 1"
                raise InputError(f"{option} takes a share {span}, such as 0.9 or 90%, but is {text!r}")
            shares.append(share)
    return shares
