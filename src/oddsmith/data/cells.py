"""A column's cells, whichever library they came from: an array of numbers or dates, or `Text`."""

import datetime as dt
import math
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.habits import NO_HABITS, Habits
from oddsmith.data.spelling import bare, level_key
from oddsmith.errors import CellTypeError, InputError

if TYPE_CHECKING:
    import polars as pl


class Text:
    """Each distinct label once, and each row's position among them. Position -1 is a null.

    `declared` means that the user's type says "category", whatever the labels look like.
    """

    habits: Habits = NO_HABITS
    markers: tuple[str, ...] = ()  # Those that it has lost, which a number may still spell in another way.
    is_boolean = False  # Whether the labels stand for a boolean type.
    is_divided = True  # Whether the labels are at hand, or must first be found among the rows.

    def __init__(self, codes: Array, labels: list[str], declared: bool = False) -> None:
        self.codes, self.labels, self.declared = codes, labels, declared
        self._values: Sequence[Any] = labels

    @classmethod
    def of_values(cls, codes: Array, values: Sequence[Any], declared: bool = False) -> Text:
        text = cls(codes, [label_of(value) for value in values], declared)
        text._values = values
        return text

    @property
    def strings(self) -> pl.Series:
        """Each row's label."""
        import polars as pl

        labels = [label and beyond_doubt(value) for label, value in zip(self.labels, self._values, strict=True)]
        return pl.Series("cells", [*labels, None], pl.String).gather(self.codes.astype(np.int64))

    @cached_property
    def never_repeats(self) -> bool:
        """Hashes show this of an ID column far sooner than its labels could be listed."""
        return len(self.labels) == len(self) and bool((self.counts() == 1).all())

    def __len__(self) -> int:
        return len(self.codes)

    def sample(self, count: int) -> list[str]:
        """The labels of about so many rows, evenly spread."""
        return [self.labels[code] for code in self.codes[:: 1 + len(self.codes) // count].tolist() if code >= 0]

    def timestamps(self) -> Array | None:
        """The rows as dates, if they are in a form that can be read all at once."""
        return None

    def days_and_times(self) -> tuple[Text, Text] | None:
        """The rows cut in two where a time begins, if that is quick. Each part has far fewer labels than the whole."""
        return None

    def without(self, markers: tuple[str, ...]) -> Text:
        keys = {level_key(marker) for marker in markers}
        text = Text(self.codes, ["" if level_key(label) in keys else label for label in self.labels], self.declared)
        text.habits, text.markers, text._values = self.habits, (*self.markers, *markers), self._values
        return text

    def counts(self) -> Array:
        """How many rows have each label."""
        return np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.labels) + 1)[1:]

    def spellings(self) -> dict[str, str]:
        """Each level's commonest spelling by its key; of equals the first when sorted, whatever the rows' order."""
        keys = [level_key(label) for label in self.labels]
        pairs = list(zip(keys, map(bare, self.labels), strict=True))
        if len(set(keys)) < len(keys):
            totals = Counter[tuple[str | None, str]]()
            for pair, count in zip(pairs, self.counts().tolist(), strict=True):
                totals[pair] += count
            pairs = sorted(totals, key=lambda pair: (-totals[pair], pair[1]), reverse=True)
        return {key: label for key, label in pairs if key is not None}

    def expand(self, by_label: Sequence[Any], null: Any, dtype: Any) -> Array:
        """One value a row, from one value a label."""
        return np.array([*by_label, null], dtype)[self.codes]

    def first_row(self, flagged: Sequence[bool]) -> tuple[int, str] | None:
        """The first row whose label is flagged, and that label."""
        rows = np.flatnonzero(self.expand(flagged, False, bool))
        return (int(rows[0]), self.labels[self.codes[rows[0]]]) if rows.size else None


Cells = Array | Text

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_PLAIN_NUMBERS = {float, int, np.float64, np.float32, np.int64, np.int32, type(None)}


def factorize(values: Array) -> tuple[Array, list[Any]]:
    """Each row's position among the distinct values, and those values in order of appearance."""
    items = values.tolist()
    positions = {value: position for position, value in enumerate(dict.fromkeys(items))}
    return np.fromiter(map(positions.__getitem__, items), np.int32, len(items)), list(positions)


def is_null(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def label_of(value: Any) -> str:
    """A value as a person would type it, so that 1, 1.0 and "1" are one label. A null is empty."""
    if isinstance(value, str):
        return str(value)
    if is_null(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, np.float32):  # Its shortest spelling is what was typed; its float64 value is not.
        value = float(str(value))
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, dt.date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, dt.timedelta | np.timedelta64):
        value = float(np.timedelta64(value) / np.timedelta64(1, "s"))
    if isinstance(value, dt.time):
        value = 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, Real | Decimal) and math.isfinite(value) and value % 1 == 0:
        return str(int(value))  # type: ignore[arg-type]
    return str(value)


def beyond_doubt(value: Any) -> str:
    """Its label. What was a number already must not come to look like 1.234 for a thousand and more."""
    label = label_of(value)
    return f"{label}0" if not isinstance(value, str) and _LIKE_THOUSANDS.fullmatch(label) else label


def not_scalars(name: str) -> CellTypeError:
    return CellTypeError("every cell of this argument must be a string, a date or a number", column=name)


def from_array(values: Array, name: str, as_labels: bool = False) -> Cells:
    """`as_labels` keeps Python numbers from becoming floats, which would round a long code."""
    if values.dtype.kind in "fiubMm":
        return values
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported", column=name)
    if values.dtype.kind == "O" and not as_labels and set(map(type, values)) <= _PLAIN_NUMBERS:
        return values.astype(np.float64)
    try:
        codes, distinct = factorize(values.astype(str) if values.dtype.kind == "S" else values)
    except TypeError:
        raise not_scalars(name) from None
    return Text.of_values(codes, distinct)


def as_text(cells: Cells) -> Text:
    if isinstance(cells, Text):
        return cells
    distinct, codes = np.unique(cells, return_inverse=True) if len(cells) > 1 else (cells, np.arange(len(cells)))
    return Text.of_values(codes, list(distinct))
