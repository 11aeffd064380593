"""How a model is fitted to one fold: ours on the encoded table, and any other on what it can take."""

from collections.abc import Collection, Mapping
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing, get_tags

from oddsmith.arrays import Array, Floats, Indices, how_many, is_sparse
from oddsmith.data.encoded import Encoded
from oddsmith.data.estimator import TableEstimator
from oddsmith.data.labelled import left_out_in_words
from oddsmith.data.schema import Schema
from oddsmith.data.source import MemorySource
from oddsmith.data.table import as_array, unused_name
from oddsmith.errors import InputError, listed
from oddsmith.selection.catalogue import MAKERS, Model, Task, make_estimator
from oddsmith.selection.folds import Fold

_MOST_LEVELS = 50


class Rows(NamedTuple):
    """The table as the user gave it, if another library can read that, and as we encoded it."""

    given: Any
    n_columns: int
    kept: list[int]  # The positions of its columns, but for the groups'.
    schema: Schema  # of those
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
        self._model, self.rows, self._seed = model, rows, seed
        self._settings = model.get_params() if isinstance(model, BaseEstimator) else {}
        self.is_ours = isinstance(model, TableEstimator)
        self.is_pipeline = any(hasattr(part, "named_steps") for part in (model, *self._settings.values()))
        self.one_hot = not self.is_ours and rows.given is None
        self.gives_distributions = hasattr(model, "predict_distribution")
        self.needs_calibration = not self.is_ours and not hasattr(model, "predict_proba")
        self.has_base_rate = any(self._settings[name] is not None for name in self._named("base_rate"))

    def _named(self, parameter: str) -> list[str]:
        """Of the model or of any part of it."""
        return [name for name in self._settings if name.split("__")[-1] == parameter]

    def fit(self, fold: Fold, labels: Array) -> Fitted:
        model, (train, test) = self._copy(), self._parts(fold)
        weight = {} if fold.train.weight is None else {_weight_parameter(model): fold.train.weight}
        started = perf_counter()
        model.fit(train, labels[fold.train.rows], **weight)
        return Fitted(model, test, perf_counter() - started)

    def _copy(self) -> Any:
        if any(type(part).__name__ == "FrozenEstimator" for part in (self._model, *self._settings.values())):
            raise InputError("it is fitted already, and may have seen the test rows")
        model = clone(self._model, safe=False)
        if not self.is_ours and (
            unseeded := [name for name in self._named("random_state") if self._settings[name] is None]
        ):
            model.set_params(**dict.fromkeys(unseeded, self._seed))
        if self.needs_calibration and hasattr(model, "decision_function"):
            from sklearn.calibration import CalibratedClassifierCV

            return CalibratedClassifierCV(model, cv=3)
        return model

    def _parts(self, fold: Fold) -> list[Any]:
        parts, (given, n_columns, kept, schema, encoded, _) = (fold.train.rows, fold.test.rows), self.rows
        if self.is_ours:
            return [encoded.at(rows).table for rows in parts]
        if self.one_hot:
            train, test = _one_hot(*(encoded.at(rows) for rows in parts))
            if self._settings and get_tags(self._model).input_tags.positive_only:
                return [np.maximum(part - train.min(axis=0), 0) for part in (train, test)]
            return [train, test]
        if not self.is_pipeline:  # A pipeline may have a use for free text, which looks like an ID to us.
            kept = [at for at, column in zip(kept, schema.columns, strict=True) if column not in schema.left_out]
        return [_part_of(given, rows, None if len(kept) == n_columns else kept) for rows in parts]


def _weight_parameter(model: Any) -> str:
    """A pipeline takes weights only by the name of a step, and a search passes its arguments on."""
    if hasattr(model, "param_grid") or hasattr(model, "param_distributions"):
        return _weight_parameter(model.estimator)
    if hasattr(model, "named_steps"):
        return f"{model.steps[-1][0]}__{_weight_parameter(model.steps[-1][1])}"
    return "sample_weight"


def notes_on(rows: Rows, entrants: dict[str, Entrant]) -> list[str]:
    notes = []
    if rows.schema.left_out:
        exception = ", except by a pipeline" * any(entrant.is_pipeline for entrant in entrants.values())
        notes.append(f"Left out{exception}: {left_out_in_words(rows.schema)}.")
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
    return (
        part if columns is None else _safe_indexing(as_array(part) if isinstance(part, list) else part, columns, axis=1)
    )


def _one_hot(train: Encoded, test: Encoded) -> list[Floats]:
    """Means, deviations and levels are those of the training rows."""
    if is_sparse(train.features.numbers):
        raise InputError("it does not take a sparse matrix")
    blocks = [MemorySource(part.features).whole() for part in (train, test)]
    numbers = np.ma.masked_invalid(blocks[0].numbers)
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
