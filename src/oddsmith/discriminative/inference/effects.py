"""Each column's effect: how the score changes as it varies, with the other columns at typical values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.schema import LABEL_KINDS, Column, Features, Kind
from oddsmith.data.source import MemorySource
from oddsmith.data.spelling import spell_day
from oddsmith.discriminative.inference.spread import half_width, score_covariances
from oddsmith.discriminative.models import LinearModel, Model
from oddsmith.errors import InputError, no_such_column
from oddsmith.kernels.linear import SCORES

_POINTS = 101
_MISSING = "(missing)"
_MOST_COMPARED = 500
_SKEWED = 8.0


class Effect(NamedTuple):
    """The change of log-odds from a typical row's, at each of `values`: a column for each class, or one for the event.

    Of several classes, each is measured against the mean of all. A numeric column's values end with NaN if it had
    missing values. `lower` and `upper` are None where the model has no standard errors.
    """

    column: Column
    values: Array
    shares: Floats | None  # of the training rows, for levels
    log_odds: Floats
    lower: Floats | None
    upper: Floats | None

    @property
    def is_categorical(self) -> bool:
        return self.column.kind in LABEL_KINDS

    @property
    def is_skewed(self) -> bool:
        """Whether the values are spaced as logarithms are."""
        steps = np.zeros(0) if self.is_categorical else np.diff(self.values[~np.isnan(self.values)])
        return len(steps) > 1 and bool(steps[-1] > 2 * steps[0])

    @property
    def size(self) -> float:
        """How far the log-odds range, counting a rare level for less."""
        if self.shares is None:
            return float(np.ptp(self.log_odds, axis=0).max())
        return 3.5 * float(np.sqrt(self.shares @ (self.log_odds - self.shares @ self.log_odds) ** 2).max())

    def label(self, position: int) -> str:
        value = self.values[position]
        if self.column.kind is Kind.CATEGORY or np.isnan(value):
            return value if isinstance(value, str) else _MISSING
        if self.column.kind is Kind.BOOLEAN:
            return str(bool(value)).lower()
        digits = 4 + int(
            np.log10(1 + abs(value) / (np.nanmax(self.values) - np.nanmin(self.values) or abs(value) or 1))
        )
        return spell_day(value) if self.column.kind is Kind.DATE else f"{float(f'{value:.{digits}g}'):,.15g}"


def _spaced(low: float, typical: float, high: float) -> Floats:
    """Evenly or, for amounts with a long tail, in logarithms."""
    if low < 0 or high - typical <= _SKEWED * typical:
        return np.unique(np.linspace(low, high, _POINTS))
    unit = typical / 4 or high / 100 or 1.0
    inner = unit * np.sinh(np.linspace(np.arcsinh(low / unit), np.arcsinh(high / unit), _POINTS))
    return np.concatenate([[low], inner[1:-1], [high]])


def _ranges(model: Model) -> Floats:
    if model.findings is not None and model.findings.ranges.size:
        return model.findings.ranges
    return model.inputs.profile.mean + np.outer([-2, 0, 2], model.inputs.profile.deviation)


def effects_of(model: Model, names: Sequence[str] | None, sign: float, level: float) -> list[Effect]:
    """Of the columns named, or else of all, the strongest first."""
    if names is not None:
        return [_effect(model, name, sign, level) for name in ([names] if isinstance(names, str) else names)]
    schema = model.inputs.schema
    used = [column.name for column in schema.columns if column not in schema.left_out]
    if len(used) > _MOST_COMPARED:
        raise InputError(f"{len(used):,} columns is past the limit of {_MOST_COMPARED} for the effects of all")
    return sorted(effects_of(model, used, sign, level), key=lambda effect: -effect.size)


def _effect(model: Model, name: str, sign: float, level: float) -> Effect:
    """`sign` turns the second of two classes' log-odds into the event's."""
    inputs, schema, reach, shares = model.inputs, model.inputs.schema, half_width(level), None
    if name not in schema.names:
        raise no_such_column(name, schema.names)
    if (column := schema.columns[schema.names.index(name)]) in schema.left_out:
        raise InputError("the model does not use it", column=name)
    low, typical, high = _ranges(model)
    codes = [np.array([inputs.means[slots].argmax()]) for slots in inputs.categories]
    if column.kind is Kind.CATEGORY:
        at = schema.categorical.index(column)
        varied = np.array([*range(FIRST_LEVEL, FIRST_LEVEL + len(column.levels)), MISSING])
        varied = varied[inputs.active[inputs.categories[at]][varied]]
        values = np.array(["", _MISSING, *column.levels], object)[varied]
        numbers, shares = np.tile(typical, (len(values) + 1, 1)), inputs.means[inputs.categories[at]][varied]
        codes[at] = np.append(codes[at], varied)
    else:
        at = schema.numeric.index(column)
        if low[at] == high[at]:
            low, high = (inputs.profile.mean + side * inputs.profile.deviation for side in (-1, 1))
        values = np.arange(2.0) if column.kind is Kind.BOOLEAN else _spaced(low[at], typical[at], high[at])
        values = np.append(values, [np.nan] * (at in inputs.gaps))
        numbers = np.tile(typical, (len(values) + 1, 1))
        numbers[1:, at] = values
    source = MemorySource(Features(len(numbers), numbers, [np.resize(each, len(numbers)) for each in codes]))
    scores = model.scorer(np.zeros(inputs.n_scores))(SCORES, source)[:, -inputs.n_scores :]
    contrast = sign * np.eye(1) if inputs.n_scores == 1 else np.eye(inputs.n_scores) - 1 / inputs.n_scores
    log_odds = (scores[1:] - scores[0]) @ contrast
    if not isinstance(model, LinearModel) or model.findings is None or not model.findings.covariance.size:
        return Effect(column, values, shares, log_odds, None, None)
    rows = model.design.rows(model.expansion.expanded(source).take(np.arange(len(numbers))))
    spread = score_covariances(rows[1:] - rows[0], model.findings.covariance)
    margin = reach * np.sqrt(np.abs(np.einsum("kc,ikl,lc->ic", contrast, spread, contrast)))
    return Effect(column, values, shares, log_odds, log_odds - margin, log_odds + margin)
