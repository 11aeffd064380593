"""From a file and the options of `density` to a fitted density for each group of rows."""

import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from oddsmith.arrays import Array, Floats
from oddsmith.cli.columns import numeric_column
from oddsmith.cli.density.command import Method, Settings
from oddsmith.cli.density.values import read_point, require_numbers
from oddsmith.data.cells import as_text
from oddsmith.data.files import read_table
from oddsmith.data.polars_cells import frame_of, series_cells
from oddsmith.data.schema import LABEL_KINDS, Features
from oddsmith.data.spelling import level_key, level_value, levels_by_key, parse_number
from oddsmith.data.table import unused_name
from oddsmith.data.target import read_weights
from oddsmith.density.base import Density
from oddsmith.density.columns import Columns
from oddsmith.density.empirical import Empirical
from oddsmith.density.histogram import Histogram
from oddsmith.density.kde import KDE
from oddsmith.density.rows import Rows
from oddsmith.density.widths.rules import ADAPTIVE
from oddsmith.errors import AmbiguousColumnError, InputError, no_such_column

MOST_GROUPS = 50
NO_GROUP = "(blank)"


class Group(NamedTuple):
    """`model` is None if the group's rows allow none, and `problem` then says why."""

    label: str | None
    rows: Rows | None
    n_missing: int
    model: Density | None
    problem: str = ""


class Estimates(NamedTuple):
    columns: Columns
    method: Method
    settings: Settings
    by: str | None
    groups: list[Group]
    n_unweighted: int

    @property
    def fitted(self) -> list[tuple[str | None, Density]]:
        return [(group.label, group.model) for group in self.groups if group.model is not None]


def estimate(path: Path, names: list[str], by: str | None, weighting: str | None, settings: Settings) -> Estimates:
    frame = read_table(path, text_columns=[] if by is None else [by])
    for name in (*names, by):
        if name is not None and name not in frame.columns:
            raise no_such_column(name, frame.columns)
    weight = None if weighting is None else read_weights(numeric_column(frame, weighting), len(frame), weighting)
    columns, features = _read_columns(frame, names, settings.method)
    labels = [column.kind in LABEL_KINDS for column in columns.schema.columns]
    implied = Method.HISTOGRAM if settings.bins else Method.PMF if any(labels) else Method.KDE
    method = settings.method or (Method.MIXTURE if settings.components else implied)
    if method is not Method.PMF:
        require_numbers(columns, method, "; use --method pmf")
    low = read_point(settings.lower, columns, "--lower", -np.inf)
    high = read_point(settings.upper, columns, "--upper", np.inf)
    if not (low < high).all():
        raise InputError("--lower must be below --upper")
    Rows.of(features, weight, names, copy=False).check_within(low, high, names)
    template = _estimator(method, settings, low, high, len(names))
    matrix = np.stack([np.asarray(column, np.float64) for column in features.columns], axis=1)
    counted = np.ones(len(frame), bool) if weight is None else weight > 0
    groups = []
    for label, members in [(None, counted)] if by is None else _groups(frame[by], counted):
        part = Features(int(members.sum()), matrix[members], [])
        groups.append(_fit(template, columns, part, None if weight is None else weight[members], label))
    if all(group.model is None for group in groups):
        raise InputError(groups[0].problem)
    return Estimates(columns, method, settings, by, groups, int((~counted).sum()))


def _read_columns(frame: pl.DataFrame, names: list[str], method: Method | None) -> tuple[Columns, Features]:
    # A float32's shortest spelling is what was typed.
    cells = [frame[name] for name in names]
    chosen = frame_of([each.cast(pl.String).cast(pl.Float64) if each.dtype == pl.Float32 else each for each in cells])
    try:
        return Columns.of(chosen, exact=method is Method.PMF)
    except AmbiguousColumnError as error:
        if method is not Method.PMF:
            problem = f"{error.args[0]}. Correct the file, or count its cells as labels with --method pmf"
            raise InputError(problem, column=error.column, row=error.row) from None
    return Columns.of(
        frame_of([column.cast(pl.Categorical) if column.dtype == pl.String else column for column in chosen])
    )


def _groups(column: pl.Series, counted: Array) -> list[tuple[str | None, Array]]:
    """Each label, in order, with its rows. Those with no label are a group too."""
    text = as_text(series_cells(column, as_labels=True))
    spellings = levels_by_key(text.labels)
    if len(spellings) > MOST_GROUPS:
        raise InputError(
            f"its {len(spellings):,} values are past the limit of {MOST_GROUPS} for --by", column=column.name
        )
    numeric = all(level_value(key) is not None for key in spellings)
    keys = [*sorted(spellings, key=lambda key: (level_value(key) if numeric else 0, key)), None]
    codes = text.expand([keys.index(level_key(label)) for label in text.labels], len(keys) - 1, np.int8)
    members = [(codes == code) & counted for code in range(len(keys))]
    return [
        (spellings[key] if key else unused_name(NO_GROUP, spellings.values()), rows)
        for key, rows in zip(keys, members, strict=True)
        if rows.any()
    ]


def _fit(template: Density, columns: Columns, features: Features, weight: Floats | None, label: str | None) -> Group:
    rows = None
    try:
        rows = Rows.of(features, weight, columns.schema.names, copy=False)
        if template._takes_gaps:
            features, weight = _with_spread(rows, columns), rows.weight
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The summary counts the rows that were left out.
            model = clone(template)._fit_encoded(columns, features, weight)
    except InputError as error:
        # One small group must not cost the others their answers.
        return Group(
            label, rows, features.n_rows if rows is None else rows.n_missing, None, error.describe(first_row=1)
        )
    return Group(label, rows, rows.n_missing, model)


def _with_spread(rows: Rows, columns: Columns) -> Features:
    """The complete rows, which every method uses and the summary describes."""
    for position, name in enumerate(columns.schema.names):
        if not rows.has_spread(position):
            raise InputError("it is constant, so no Gaussian fits it", column=name)
    return Features(len(rows.points), rows.points, [])


def _estimator(method: Method, settings: Settings, low: Floats, high: Floats, n_columns: int) -> Density:
    owners = {"bandwidth": Method.KDE, "kernel": Method.KDE, "bins": Method.HISTOGRAM, "components": Method.MIXTURE}
    for option, owner in owners.items():
        if getattr(settings, option) is not None and method is not owner:
            raise InputError(f"--{option} is for --method {owner}, not {method}")
    limits = None if np.isinf([low, high]).all() else np.transpose([low, high]).tolist()
    if method is Method.KDE:
        if _parameter(settings.bandwidth or "auto", float) == ADAPTIVE:
            raise InputError("the adaptive box gives no probabilities, so it is for use from Python only")
        return KDE(_parameter(settings.bandwidth or "auto", float), (settings.kernel or "gaussian").lower(), limits)
    if method is Method.HISTOGRAM:
        text = settings.bins or "sqrt"
        counts = len(text.split(",")) <= n_columns and all(re.fullmatch(r"\s*\d+\s*", part) for part in text.split(","))
        return Histogram(_parameter(text, int if counts else float), limits)
    if method is Method.MIXTURE:
        from oddsmith.density.mixture import GaussianMixture

        if limits is not None:
            raise InputError("a mixture of Gaussians has no bounds, so --lower and --upper need --method kde")
        return GaussianMixture(settings.components or "auto")
    return Empirical()


def _parameter(text: str, kind: type) -> Any:
    """A rule's name, a number or a list of numbers."""
    numbers = [parse_number(part) for part in text.split(",")]
    if None in numbers:
        return [part.strip() for part in text.split(",")] if "," in text else text.strip().lower()
    return kind(numbers[0]) if len(numbers) == 1 else [kind(number) for number in numbers]
