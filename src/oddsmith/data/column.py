"""What a model knows of one column: its kind, how training wrote it, and what values training had."""

from enum import StrEnum
from typing import Any, NamedTuple, Self


class Kind(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    CATEGORY = "category"
    ID = "id"
    EMPTY = "empty"


NUMERIC_KINDS = (Kind.NUMBER, Kind.BOOLEAN, Kind.DATE)
LABEL_KINDS = (Kind.CATEGORY, Kind.BOOLEAN)
WHY_LEFT_OUT = {Kind.ID: "looks like an ID", Kind.EMPTY: "has no values"}
DECIMAL_MARKS, DATE_ORDERS = ("point", "comma"), ("dmy", "mdy", "ymd")


class Notation(NamedTuple):
    """How a column's text is written. A part is empty where the text did not show it."""

    decimal: str = ""
    dates: str = ""
    unit: str = ""  # such as $, % or kg
    in_words: bool = False  # A boolean such as yes and no, beside which a third word is a new level and no error.
    missing: tuple[str, ...] = ()  # the user's own markers


class Seen(NamedTuple):
    """A column's training values, against which new rows are checked."""

    rows: float
    blank: float  # a count of rows
    extent: tuple[float, ...] = ()  # the least and the greatest
    fences: tuple[float, ...] = ()  # past which a value is far outside
    sizes: tuple[float, ...] = ()  # the 10%, 50% and 90% quantiles of the absolute values other than zero
    zeros: float = 0.0  # their share of the values


PLAIN = Notation()


class Column(NamedTuple):
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    notation: Notation = PLAIN
    seen: Seen | None = None

    @property
    def why_left_out(self) -> str:
        return f"left out: it {WHY_LEFT_OUT[self.kind]}"

    def to_state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"name": self.name, "kind": self.kind, "levels": self.levels}
        if self.notation != PLAIN:
            state["notation"] = self.notation._asdict()
        return state if self.seen is None else state | {"seen": self.seen._asdict()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        decimal, dates, unit, in_words, missing = Notation(**state.get("notation", {}))
        if decimal not in ("", *DECIMAL_MARKS) or dates not in ("", *DATE_ORDERS):
            raise ValueError("a column's notation is unknown")
        notation = Notation(decimal, dates, str(unit), bool(in_words), tuple(map(str, missing)))
        seen = _checked(Seen(**state["seen"])) if "seen" in state else None
        return cls(str(state["name"]), Kind(state["kind"]), tuple(map(str, state["levels"])), notation, seen)


def _checked(given: Seen) -> Seen:
    extent, fences, sizes = (tuple(map(float, part)) for part in given[2:5])
    has_shape = (
        len(extent) == len(fences)
        and len(fences) in (0, 2)
        and len(sizes) in (0, 3 * bool(fences))
        and 0 <= given.zeros <= 1
    )
    if not (has_shape and 0 <= given.blank <= given.rows and given.rows > 0 and all(size > 0 for size in sizes)):
        raise ValueError("no training rows could have had a column's values")
    return Seen(float(given.rows), float(given.blank), extent, fences, sizes, float(given.zeros))
