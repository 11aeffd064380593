"""Which way to read cells such as 1,234 and 01/02/2024, which can be read two ways."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from oddsmith.data.column import PLAIN, Notation

_WEAK = 0.25


def _nothing(part: str) -> set[str]:
    return set()


class Habits(NamedTuple):
    """What a file says about a column, beyond its own cells."""

    given: Notation = PLAIN
    elsewhere: Callable[[str], set[str]] = _nothing  # how the other columns write a part of a `Notation`
    separator: str = ""  # Spreadsheets choose the semicolon where the comma is the decimal mark.

    def settle(self, part: str, shown: Mapping[str, int], n_doubtful: int, trained: Notation) -> str | None:
        """`shown` counts the cells that only one way can read. None if nothing decides, or the evidence conflicts."""
        own, given = [way for way, count in shown.items() if count], getattr(self.given, part)
        if len(own) == 1 and shown[own[0]] >= _WEAK * n_doubtful:
            return own[0]
        if given or len(own) > 1:
            return given or None
        # A few cells may be slips, so they decide only if nothing is against them.
        others = self.elsewhere(part)
        ways = {*own, getattr(trained, part), *(others if len(others) == 1 else ())} - {""}
        return ways.pop() if len(ways) == 1 else None

    def takes_points_plainly(self) -> bool:
        """Whether 1.234 is just what it seems, with no evidence from its own column."""
        if self.given.decimal:
            return self.given.decimal == "point"
        others = self.elsewhere("decimal")
        return others == {"point"} or not (others or self.separator == ";")


NO_HABITS = Habits()
