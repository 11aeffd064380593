"""Which rows are copies of one case, as oversampling and whole-number survey weights make them.

A copy in the training rows gives a test row's answer away. But in a table of a few categories, equal rows are separate
cases, and must be dealt to the folds one by one. Equal rows are taken for copies where the columns could tell cases
apart, and yet equal rows all but never differ in their target, as separate cases would.
"""

from typing import NamedTuple, Self

import numpy as np

from oddsmith.arrays import Array, Floats, Indices, is_sparse
from oddsmith.data.schema import Features
from oddsmith.data.target import are_counts

_FEW_VALUES, _MANY_COLUMNS, _SCREENED_ROWS = 20, 8, 20_000
_ALL_BUT_NEVER = 0.1  # of how often random rows differ
_CROWD_SHARE, _CROWD_OVER_MEDIAN = 0.02, 10  # So common a row, such as one of all zeros, is no single case.
_PERVASIVE = 1 / 3
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Cases(NamedTuple):
    """Each row's `first` copy, perhaps itself; and how many separate cases it is, which is none for a later copy."""

    first: Indices
    counts: Floats

    @classmethod
    def as_given(cls, weight: Floats) -> Self:
        return cls(np.arange(len(weight)), weight if are_counts(weight) else np.sign(weight))

    @classmethod
    def of(cls, features: Features, target: Array, weight: Floats) -> Self:
        given = cls.as_given(weight)
        if is_sparse(features.numbers) or not _could_tell_cases_apart(features):
            return given
        rows = np.flatnonzero(weight)
        counts, hashes = given.counts[rows], _hashes(features.columns + features.codes, features.n_rows)[rows]
        ordered = np.sort(hashes)
        twice = ordered[1:][ordered[1:] == ordered[:-1]]
        if len(rows) - len(twice) <= _FEW_VALUES or (counts.max() == 1 and not len(twice)):
            return given
        labels = np.searchsorted(np.unique(target[rows]), target[rows])
        by_chance, total = 1 - np.sum((np.bincount(labels) / len(rows)) ** 2), counts.sum()
        repeats = (counts > 1) | _is_among(hashes, twice)
        rows, counts, pattern = rows[repeats], counts[repeats], np.unique(hashes[repeats], return_inverse=True)[1]
        keys = pattern * (labels.max() + 1) + labels[repeats]
        _, firsts, case = np.unique(keys, return_index=True, return_inverse=True)
        sizes, copies = np.bincount(pattern, counts), np.bincount(case, counts)
        alike = np.bincount(pattern[firsts], copies * (copies - 1)) / (sizes * (sizes - 1))
        if 1 - alike.mean() > _ALL_BUT_NEVER * by_chance:
            return given
        usual = np.median(np.append(copies, np.ones(len(repeats) - len(rows))))
        is_single = (copies < max(_CROWD_SHARE * total, _CROWD_OVER_MEDIAN * usual))[case]
        first, found = given.first, given.counts.copy()
        first[rows[is_single]] = rows[firsts[case[is_single]]]
        found[rows[is_single]] = first[rows[is_single]] == rows[is_single]
        return cls(first, found)

    def merged(self, weight: Floats) -> Floats:
        """With all of a case's weight on its first row."""
        return np.bincount(self.first, weight, len(weight)).astype(np.float64)

    def are_pervasive(self, strata: Array, weight: Floats) -> bool:
        """Whether later copies make up much of some class."""
        rows = np.bincount(strata, self.as_given(weight).counts)
        return bool((np.bincount(strata, self.counts) < (1 - _PERVASIVE) * rows).any())


def _could_tell_cases_apart(features: Features) -> bool:
    columns, some = features.columns, np.arange(0, features.n_rows, 1 + features.n_rows // _SCREENED_ROWS)
    is_wide = len(columns) + len(features.codes) >= _MANY_COLUMNS
    return is_wide or any(len(np.unique(column[some])) > _FEW_VALUES for column in columns)


def _is_among(hashes: Array, ordered: Array) -> Array:
    """`numpy.isin` would sort all the hashes again."""
    if not len(ordered):
        return np.zeros(len(hashes), bool)
    return ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes


def _hashes(columns: list[Array], n_rows: int) -> Array:
    hashes = np.zeros(n_rows, np.uint64)
    for start in range(0, n_rows, _SCREENED_ROWS):
        part = hashes[start : start + _SCREENED_ROWS]
        for column in columns:
            part ^= np.add(column[start : start + len(part)], 0.0, dtype=np.float64).view(np.uint64)
            part ^= part >> np.uint64(31)
            part *= _MIXER
    return hashes
