"""The classes and weights of a table in parts."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.cells import Cells, Text, label_of
from oddsmith.data.labels import MOST_SPELLINGS, read_labels
from oddsmith.data.parts.survey import expanded
from oddsmith.data.spelling import is_missing
from oddsmith.data.target import MAX_CLASSES, as_target, distinct_labels, factorize_labels, read_classes, read_weights
from oddsmith.errors import InputError


def weights_of_part(given: Any, n_rows: int, name: str) -> Floats | None:
    """A part's may all be zero."""
    return None if given is None else read_weights(given, n_rows, name, may_be_zero=True)


class Labels(NamedTuple):
    """One part's distinct labels. A column's are text, in which a blank is no label."""

    name: str
    values: Array
    rows: Array  # with weight
    totals: Floats
    n_blank: int = 0
    is_column: bool = False
    is_boolean: bool = False

    def as_digits(self) -> Self:
        """Booleans, beside parts that have 0 and 1."""
        digits = [{"false": "0", "true": "1"}.get(label, label) for label in self.values]
        return self._replace(values=np.array(digits, object), is_boolean=False)

    @classmethod
    def of_values(cls, y: Any, weight: Any, weight_name: str, n_rows: int) -> tuple[Self, Array, Floats | None]:
        """With each row's position among them, and its weight."""
        (name, labels), weight = as_target(y, n_rows), weights_of_part(weight, n_rows, weight_name)
        codes, distinct, _ = distinct_labels(labels, weight, name)
        values = np.array(distinct, labels.dtype)
        return cls(name, values, *_tallies(codes, weight, values, name)), codes, weight

    @classmethod
    def of_column(cls, name: str, cells: Cells, weight: Any, weight_name: str) -> tuple[Self, Array, Floats | None]:
        if isinstance(cells, Text):
            codes, labels, is_boolean = cells.codes + 1, ["", *cells.labels], cells.is_boolean
        else:
            codes, distinct = factorize_labels(np.asarray(cells))
            labels, is_boolean = [*map(label_of, distinct[: MOST_SPELLINGS + 1])], cells.dtype == bool
        _check_count(labels, name)
        is_blank, n_blank = np.array([*map(is_missing, labels)]), 0
        if is_blank.any() and (n_blank := int(np.count_nonzero(blank := is_blank[codes]))):
            weight = np.where(blank, 0.0, 1.0 if weight is None else weight)
        values, weight = np.array(labels, object), weights_of_part(weight, len(codes), weight_name)
        return cls(name, values, *_tallies(codes, weight, values, name), n_blank, True, is_boolean), codes, weight


def _check_count(labels: Sequence[Any] | Array, name: str) -> None:
    if len(labels) > MOST_SPELLINGS:
        raise InputError(f"its labels are past the limit of {MAX_CLASSES:,} classes", column=name)


def _tallies(codes: Array, weight: Floats | None, labels: Array, name: str) -> tuple[Array, Array]:
    _check_count(labels, name)
    rows = np.bincount(codes if weight is None else codes[weight > 0], minlength=len(labels))
    return rows, rows.astype(np.float64) if weight is None else np.bincount(codes, weight, len(labels))


class Classes(NamedTuple):
    name: str
    values: Array
    rows: Array
    totals: Array
    n_blank: int
    lookups: list[Array]  # for each part, the class of each of its labels

    @classmethod
    def of(cls, parts: Sequence[Labels]) -> Self:
        name = parts[0].name
        if any(not part.is_boolean and {"0", "1"} & {*part.values} for part in parts if part.is_column):
            parts = [part.as_digits() if part.is_boolean else part for part in parts]
        labels, rows, totals = (np.concatenate(each) for each in zip(*(part[1:4] for part in parts), strict=True))
        if parts[0].is_column:
            text = text_of(parts)
            spelt = read_labels(lambda as_labels: text, name)[0][np.searchsorted(text.codes, range(len(text.labels)))]
            labels = spelt[np.searchsorted(np.array(text.labels, object), labels).clip(max=len(spelt) - 1)]
        if not totals.any():
            raise InputError("every weight is zero", column="sample_weight")
        values, codes = read_classes(labels, len(labels), totals, name)
        sums = np.bincount(codes, rows, len(values)).astype(np.int64), np.bincount(codes, totals, len(values))
        lookups = np.split(codes, np.cumsum([len(part.values) for part in parts])[:-1])
        return cls(name, values, *sums, sum(part.n_blank for part in parts), lookups)


def text_of(parts: Sequence[Labels]) -> Text:
    """A short column with the labels of a long one, in order."""
    labels, places = np.unique(np.concatenate([part.values for part in parts]), return_inverse=True)
    _check_count(labels, parts[0].name)
    counts = np.bincount(places, np.concatenate([part.rows for part in parts])).astype(np.int64)
    text = Text(expanded(np.maximum(counts, 1)), labels.tolist())
    text.is_boolean = all(part.is_boolean for part in parts if part.rows.any())
    return text
