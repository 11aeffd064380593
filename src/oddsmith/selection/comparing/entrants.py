"""How a model is fitted to one fold: ours on the encoded table, and any other on what it can take."""

from collections.abc import Collection, Mapping
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from oddsmith.arrays import Array, Floats, Indices, as_dense, how_many, is_sparse
from oddsmith.data.encoded import Encoded
from oddsmith.data.estimator import TableEstimator
from oddsmith.data.source import MemorySource
from oddsmith.data.table import unused_name
from oddsmith.errors import InputError, listed
from oddsmith.selection.catalogue import MAKERS, Model, Task, make_estimator
from oddsmith.selection.folds import Fold

_MOST_LEVELS = 50


class Rows(NamedTuple):
    """The table as the user gave it, if another library can read that, and as we encoded it."""

    given: Any
    kept: list[int] | None  # Its columns, if one is left out.
    encoded: Encoded
    is_plain: bool  # Whether it holds only numbers, with none missing.


def listed_models(models: Any) -> list[tuple[Any, Any]]:
    """Each one's name, if it has one, from a dict or a list."""
    if isinstance(models, str) or hasattr(models, "fit"):
        return [(None, models)]
    if not isinstance(models, Collection):
        raise InputError(f"models must be a list or a dict of names and estimators, but is {models!r}")
    return list(models.items()) if isinstance(models, Mapping) else [(None, model) for model in models]


def named_models(models: Any, task: Task, taken: str) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, model in listed_models(models):
        if isinstance(model, str):
            if model not in MAKERS[task]:
                raise InputError(
                    f"there is no model {model!r} for {task}; there are {listed(map(str, MAKERS[task]), 20)}"
                )
            name, model = name or model, make_estimator(task, Model(model))
        elif isinstance(model, type) or not hasattr(model, "fit"):
            raise InputError(f"a model must be a name or an estimator, such as 'spline' or QDA(), but is {model!r}")
        named[unused_name(str(name or _name_of(model)), [*named, taken])] = model
    return named


def _name_of(model: Any) -> str:
    """With its settings, if they are short."""
    text = " ".join(repr(model).split()).removesuffix("()")
    return text if len(text) <= 40 and isinstance(model, BaseEstimator) else type(model).__name__


class Fitted(NamedTuple):
    model: Any
    test_rows: Any
    seconds: float


class Entrant:
    def __init__(self, model: Any, rows: Rows, seed: int) -> None:
        self._model, self._rows, self._seed = model, rows, seed
        self.is_ours = isinstance(model, TableEstimator)
        self.one_hot = not self.is_ours and rows.given is None
        self.gives_distributions = hasattr(model, "predict_distribution")
        self.needs_calibration = not self.is_ours and not hasattr(model, "predict_proba")

    def could_try_one_hot(self) -> bool:
        """A pipeline has its own preparation, so its failure stands."""
        if self.is_ours or self.one_hot or self._rows.is_plain:
            return False
        parts = self._model.get_params().values() if isinstance(self._model, BaseEstimator) else ()
        return not any(hasattr(part, "named_steps") for part in (self._model, *parts))

    def fit(self, fold: Fold, labels: Array) -> Fitted:
        model, (train, test) = self._copy(), self._parts(fold)
        weight = {} if fold.train.weight is None else {"sample_weight": fold.train.weight}
        started = perf_counter()
        model.fit(train, labels[fold.train.rows], **weight)
        return Fitted(model, test, perf_counter() - started)

    def _copy(self) -> Any:
        model = clone(self._model, safe=False)
        if not self.is_ours and isinstance(model, BaseEstimator):
            unseeded = [name for name, value in model.get_params().items() if value is None]
            model.set_params(**{name: self._seed for name in unseeded if name.split("__")[-1] == "random_state"})
        if self.needs_calibration and hasattr(model, "decision_function"):
            from sklearn.calibration import CalibratedClassifierCV

            return CalibratedClassifierCV(model, cv=3)
        return model

    def _parts(self, fold: Fold) -> list[Any]:
        parts = fold.train.rows, fold.test.rows
        if self.is_ours:
            return [self._rows.encoded.at(rows).table for rows in parts]
        if self.one_hot:
            return _one_hot(*(self._rows.encoded.at(rows) for rows in parts))
        return [_part_of(self._rows.given, rows, self._rows.kept) for rows in parts]


def notes_on(entrants: dict[str, Entrant]) -> list[str]:
    notes = []
    if names := [name for name, entrant in entrants.items() if entrant.one_hot]:
        notes.append(
            f"{', '.join(names)} got standardised numbers with means for blanks, and one-hot columns for up to "
            f"{_MOST_LEVELS} levels, all from the training rows."
        )
    if names := [name for name, entrant in entrants.items() if entrant.needs_calibration]:
        notes.append(f"{', '.join(names)} gave only scores, which CalibratedClassifierCV made into probabilities.")
    return notes


def _part_of(table: Any, rows: Indices, columns: list[int] | None) -> Any:
    if isinstance(table, Mapping):
        kept = [each for at, each in enumerate(table.items()) if columns is None or at in columns]
        return {name: np.asarray(cells)[rows] for name, cells in kept}
    part = _safe_indexing(table.tocsr() if hasattr(table, "tocsr") else table, rows)
    return part if columns is None else _safe_indexing(part, columns, axis=1)


def _one_hot(train: Encoded, test: Encoded) -> list[Floats]:
    """Means, deviations and levels are those of the training rows."""
    if is_sparse(train.features.numbers):
        raise InputError("a sparse table has missing values")
    blocks = [MemorySource(part.features).whole() for part in (train, test)]
    numbers = np.ma.masked_invalid(as_dense(blocks[0].numbers))
    mean, deviation = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0)
    gaps, levels = np.isnan(blocks[0].numbers).any(axis=0), [_commonest(codes) for codes in blocks[0].codes]
    return [
        np.hstack(
            [
                np.nan_to_num((block.numbers - mean) / np.where(deviation > 0, deviation, np.inf)),
                np.isnan(block.numbers[:, gaps]),
                *(codes[:, None] == kept for codes, kept in zip(block.codes, levels, strict=True)),
            ]
        )
        for block in blocks
    ]


def _commonest(codes: Array) -> Indices:
    counts = np.bincount(codes)
    return np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, how_many(counts))]
