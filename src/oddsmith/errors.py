"""Errors and warnings that are about the user's input."""

import inspect
import shlex
import traceback
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

Option = tuple[str, object]  # A keyword of `scan`, which is also an option of the commands, and a value for it.
_LONGEST_QUOTED = 60
_muted: ContextVar[tuple[type[Warning], ...]] = ContextVar("muted", default=())


class InputError(ValueError):
    """Input that cannot be used. `column` and `row` (from 0) say where, when that is known.

    Where the input can be read in more than one way, each of `options` settles it.
    """

    file: str | None = None
    part = 0  # of a table in parts, while `row` still counts from that part's start

    def __init__(
        self, problem: str, *, column: str | None = None, row: int | None = None, options: Sequence[Option] = ()
    ) -> None:
        super().__init__(problem)
        self.column = column
        self.row = row
        self.options = list(options)

    def _placed(self, first_row: int, line: int | None = None) -> str:
        place = [] if self.column is None else [f"column {quoted(self.column)}"]
        if self.row is not None:
            place.append(f"row {self.row + first_row}" + f" (line {line})" * (line is not None))
        return f"{', '.join(place)}: {self.args[0]}" if place else self.args[0]

    def describe(self, line: int | None = None) -> str:
        """The message as a command gives it, with rows counted from 1."""
        flags = [
            f"--{name.replace('_', '-')}" + f" {shlex.quote(str(value))}" * (value is not True)
            for name, value in self.options
        ]
        return self._placed(1, line) + f". Correct it, or pass {' or '.join(flags)}" * bool(flags)

    def __str__(self) -> str:
        keywords = [f"{name}={value!r}" for name, value in self.options]
        remedy = f". Correct it or, for a file, give oddsmith.scan {' or '.join(keywords)}" * bool(keywords)
        return f"{self.file}: " * (self.file is not None) + self._placed(0) + remedy


class AmbiguousColumnError(InputError):
    """A text column that is neither clean numbers or dates, nor plainly categories."""


class StrayCellError(InputError):
    """A cell that is not of its column's kind."""


class NoSuchColumnError(InputError):
    wanted: str


class CellTypeError(InputError, TypeError):
    """A column of lists, records or bytes."""


class ModelFileError(InputError):
    """A model file that is damaged, foreign, or from a newer release."""


class DivergenceError(InputError):
    """An optimiser's step is too large for its objective."""


class LeftOutWarning(UserWarning):
    """Something was left out: a column that cannot help to predict, such as an ID, or a file's title or empty rows."""


class SampleWarning(UserWarning):
    """A table is too large for memory, and a model that needs its rows there was given a random sample."""


class DriftWarning(UserWarning):
    """Most of a column's cells are unlike those that the model was fitted to."""


@contextmanager
def muted(*categories: type[Warning]) -> Iterator[None]:
    """Drop our own warnings of these kinds. `warnings.catch_warnings` would drop other threads' too."""
    token = _muted.set((*_muted.get(), *categories))
    try:
        yield
    finally:
        _muted.reset(token)


def warn(message: str, category: type[Warning]) -> None:
    """Attributed to the first caller outside the library."""
    if issubclass(category, _muted.get()):
        return
    frames = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    depth = next((depth for depth, name in enumerate(frames, 1) if not name.startswith("oddsmith.")), 1)
    warnings.warn(message, category, stacklevel=depth)


def no_such_column(name: str, present: Collection[str], spare: Collection[str] | None = None) -> NoSuchColumnError:
    """The error for an absent column, with the nearest name that is there. Only a `spare` one can be meant."""
    spellings = {other.casefold(): other for other in (present if spare is None else spare)}
    match = nearest(name.casefold(), spellings)
    hint = f"the columns are {listed(present)}" if match is None else f"the nearest is {quoted(spellings[match])}"
    error = NoSuchColumnError(f"there is no column {quoted(name)}; {hint}")
    error.wanted = name
    return error


def stray_cell(label: str, expected: str, column: str, row: int, may_be_missing: bool = True) -> StrayCellError:
    options = [("missing", label.strip())] * (may_be_missing and len(label) <= _LONGEST_QUOTED)
    return StrayCellError(f"{quoted(label)} is not {expected}", column=column, row=row, options=options)


def nearest(word: str, others: Iterable[str]) -> str | None:
    matches = get_close_matches(word, others, n=1) if len(word) < 200 else []
    return matches[0] if matches else None


def quoted(value: object) -> str:
    """A cell can be far too long for a message."""
    is_long = isinstance(value, str) and len(value) > _LONGEST_QUOTED
    return repr(f"{str(value)[:_LONGEST_QUOTED]}..." if is_long else value)


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def some(parts: list[str], most: int = 30) -> str:
    return ", ".join(parts[:most]) + (f" and {len(parts) - most:,} more" if len(parts) > most else "")


def listed(values: Iterable[object], most: int = 8) -> str:
    """Values for a message, cut short when there are many."""
    return some([quoted(value) for value in values], most)
