"""Errors and warnings that are about the user's input."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. `column` and `row` (from 0) say where, when that is known."""

    def __init__(self, problem: str, *, column: str | None = None, row: int | None = None) -> None:
        super().__init__(problem)
        self.column = column
        self.row = row

    def describe(self, first_row: int) -> str:
        """The message, with rows counted from `first_row`."""
        place = [] if self.column is None else [f"column {self.column!r}"]
        if self.row is not None:
            place.append(f"row {self.row + first_row}")
        return f"{', '.join(place)}: {self.args[0]}" if place else self.args[0]

    def __str__(self) -> str:
        return self.describe(first_row=0)


class AmbiguousColumnError(InputError):
    """A text column that is neither clean numbers or dates, nor plainly categories."""


class CellTypeError(InputError, TypeError):
    """A column of lists, records or bytes."""


class ModelFileError(InputError):
    """A model file that is damaged, foreign, or from a newer release."""


class DivergenceError(InputError):
    """An optimiser's step is too large for its objective."""


class LeftOutWarning(UserWarning):
    """A fit left out columns that cannot help it predict, such as an ID."""


def no_such_column(name: str, present: Iterable[str]) -> InputError:
    """The error for an absent column, with the nearest name that is there."""
    spellings = {other.casefold(): other for other in present}
    if nearest := get_close_matches(name.casefold(), spellings, n=1):
        return InputError(f"there is no column {name!r}; the nearest is {spellings[nearest[0]]!r}")
    return InputError(f"there is no column {name!r}; the columns are {listed(spellings.values())}")


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def some(parts: list[str], most: int = 30) -> str:
    return ", ".join(parts[:most]) + (f" and {len(parts) - most:,} more" if len(parts) > most else "")


def listed(values: Iterable[object], most: int = 8) -> str:
    """Values for a message, cut short when there are many."""
    return some([repr(value) for value in values], most)
