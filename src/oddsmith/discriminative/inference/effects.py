"""Each column's effect: how the score changes as it varies, with the other columns at typical values."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import NOTHING, Array, Floats, brief
from oddsmith.data.column import LABEL_KINDS, Column, Kind
from oddsmith.data.dates import spell_day
from oddsmith.data.levels import FIRST_LEVEL, MISSING
from oddsmith.data.schema import Features
from oddsmith.data.source import MemorySource
from oddsmith.discriminative.inference.spread import half_width, score_covariances, undetermined
from oddsmith.discriminative.models import LinearModel, Scoring
from oddsmith.errors import InputError, no_such_column
from oddsmith.kernels.linear import SCORES

_POINTS = 101
_MISSING = "(missing)"
_MOST_COMPARED = 500
_SKEWED = 8.0
_OFF_THE_CURVE, _BEYOND_THE_RANGE = 0.05, 0.05


class Effect(NamedTuple):
    """The change of log-odds from a typical row's, at each of `values`: a column for each class, or one for the event.

    Of several classes, each is measured against the mean of all. A numeric column's first `n_along` values lie along
    a curve. After them come any point masses that lie off it, and NaN if it had missing values. `lower` and `upper`
    are None where the model has no standard errors, and NaN where the rows do not determine the change.
    """

    column: Column
    values: Array
    shares: Floats | None  # of the training rows, for levels
    log_odds: Floats
    lower: Floats | None
    upper: Floats | None
    n_along: int = 0
    at_repeated_values: bool = False  # and not on a grid

    def __repr__(self) -> str:
        return brief(self._replace(column=self.column.name))  # type: ignore[arg-type]

    @property
    def is_categorical(self) -> bool:
        return self.column.kind in LABEL_KINDS

    @property
    def is_skewed(self) -> bool:
        """Whether the values are spaced as logarithms are."""
        steps = np.diff(self.values[: self.n_along])
        return len(steps) > 1 and bool(steps[-1] > 2 * steps[0])

    @property
    def size(self) -> float:
        """How far the log-odds range, counting a rare level for less."""
        if self.shares is None:
            return float(np.ptp(self.log_odds, axis=0).max())
        return 3.5 * float(np.sqrt(self.shares @ (self.log_odds - self.shares @ self.log_odds) ** 2).max())

    def apart(self, k: int) -> str:
        """The changes for column `k` of `log_odds` at the values that lie off the curve, as text."""
        places = range(self.n_along, len(self.values))
        names = ["missing" if np.isnan(self.values[at]) else f"at {self.label(at)}" for at in places]
        return "; ".join(f"{name}: {self.log_odds[at, k]:+z.2f}" for name, at in zip(names, places, strict=True))

    def label(self, position: int) -> str:
        value = self.values[position]
        if self.column.kind is Kind.CATEGORY or np.isnan(value):
            return value if isinstance(value, str) else _MISSING
        if self.column.kind is Kind.BOOLEAN:
            return str(bool(value)).lower()
        digits = 4 + int(np.log10(1 + abs(value) / (np.ptp(self.values[: self.n_along]) or abs(value) or 1)))
        return spell_day(value) if self.column.kind is Kind.DATE else f"{float(f'{value:.{digits}g}'):,.15g}"


def _spaced(low: float, typical: float, high: float) -> Floats:
    """Evenly or, for amounts with a long tail, in logarithms."""
    typical = max(typical, low)  # The median may be a point mass below the range.
    if low < 0 or not 0 < _SKEWED * typical < high - typical:
        return np.unique(np.linspace(low, high, _POINTS))
    unit = typical / 4
    inner = unit * np.sinh(np.linspace(np.arcsinh(low / unit), np.arcsinh(high / unit), _POINTS))
    return np.concatenate([[low], inner[1:-1], [high]])


def ranges_of(model: Scoring) -> Floats:
    """A low, a typical and a high value of each numeric column."""
    if model.findings is not None and model.findings.ranges.size:
        return model.findings.ranges
    return model.inputs.profile.mean + np.outer([-2, 0, 2], model.inputs.profile.deviation)


def effects_of(model: Scoring, names: Sequence[str] | None, sign: float, level: float) -> list[Effect]:
    """Of the columns named, or else of all, the strongest first."""
    if names is not None:
        return [_effect(model, str(name), sign, level) for name in ([names] if isinstance(names, str) else names)]
    schema = model.inputs.schema
    used = [column.name for column in schema.columns if column not in schema.left_out]
    if len(used) > _MOST_COMPARED:
        raise InputError(f"{len(used):,} columns is past the limit of {_MOST_COMPARED} for the effects of all")
    return sorted(effects_of(model, used, sign, level), key=lambda effect: -effect.size)


def _effect(model: Scoring, name: str, sign: float, level: float) -> Effect:
    """`sign` turns the second of two classes' log-odds into the event's."""
    inputs, schema, reach, shares = model.inputs, model.inputs.schema, half_width(level), None
    if name not in schema.names:
        raise no_such_column(name, schema.names)
    if (column := schema.columns[schema.names.index(name)]) in schema.left_out:
        raise InputError("the model does not use it", column=name)
    (low, typical, high), n_along = ranges_of(model), 0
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
        along = np.arange(2.0) if column.kind is Kind.BOOLEAN else _spaced(low[at], typical[at], high[at])
        masses = NOTHING if at in model.repeated_values else _masses(model, at)
        along = model.repeated_values.get(at, along[~np.isin(along, masses)])
        values, n_along = np.concatenate([along, masses, [np.nan] * (at in inputs.gaps)]), len(along)
        numbers = np.tile(typical, (len(values) + 1, 1))
        numbers[1:, at] = values
    source = MemorySource(Features(len(numbers), numbers, [np.resize(each, len(numbers)) for each in codes]))
    scores = model.scorer(np.zeros(inputs.n_scores))(SCORES, source)[:, -inputs.n_scores :]
    contrast = sign * np.eye(1) if inputs.n_scores == 1 else np.eye(inputs.n_scores) - 1 / inputs.n_scores
    log_odds = (scores[1:] - scores[0]) @ contrast
    kept = _off_the_curve(values, log_odds, n_along) if n_along else np.ones(len(values), bool)
    effect = Effect(
        column,
        values[kept],
        shares,
        log_odds[kept],
        None,
        None,
        n_along,
        column in schema.numeric and at in model.repeated_values,
    )
    if not isinstance(model, LinearModel) or (found := model.findings) is None or not found.covariance.size:
        return effect
    rows = model.design.rows(model.expansion.expanded(source).take(np.arange(len(numbers))))
    changes = rows[1:][kept] - rows[0]
    spread = score_covariances(changes, found.covariance)
    margin = reach * np.sqrt(np.abs(np.einsum("kc,ikl,lc->ic", contrast, spread, contrast)))
    margin[undetermined(changes, found.loose, model.design.reach)] = np.nan
    return effect._replace(lower=effect.log_odds - margin, upper=effect.log_odds + margin)


def _masses(model: Scoring, position: int) -> Floats:
    masses = np.reshape(NOTHING if model.findings is None else model.findings.masses, (-1, 2))
    return masses[masses[:, 0] == position, 1]


def _off_the_curve(values: Floats, log_odds: Floats, n_along: int) -> Array:
    """A mask of the curve's own values, and of those after them that it does not already show."""
    along, margin = values[:n_along], _BEYOND_THE_RANGE * np.ptp(values[:n_along])
    drawn = np.column_stack([np.interp(values, along, heights[:n_along]) for heights in log_odds.T])
    is_shown = (np.abs(log_odds - drawn).max(axis=1) < _OFF_THE_CURVE) & (
        np.abs(values - np.clip(values, along[0], along[-1])) <= margin
    )
    return ~is_shown | (np.arange(len(values)) < n_along)
