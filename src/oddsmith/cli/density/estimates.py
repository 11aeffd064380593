"""From a file and the options of `density` to a fitted density for each group of rows."""

import re
import warnings
from copy import copy
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from oddsmith.arrays import Array, Floats
from oddsmith.cli.density.command import Method, Settings
from oddsmith.cli.density.values import read_point, require_numbers
from oddsmith.data.cells import Cells, as_text
from oddsmith.data.column import LABEL_KINDS, Kind
from oddsmith.data.files.large import LargeScan
from oddsmith.data.files.scan import Scan
from oddsmith.data.parts.sample import Sample, error_bound, sample_of
from oddsmith.data.polars_cells import unnamed
from oddsmith.data.schema import Features
from oddsmith.data.spelling import level_key, level_value, parse_number
from oddsmith.data.table import unused_name
from oddsmith.data.target import read_weights
from oddsmith.data.values import without
from oddsmith.density.base import Density
from oddsmith.density.columns import Columns
from oddsmith.density.empirical import Empirical
from oddsmith.density.histogram import Histogram
from oddsmith.density.kde import KDE
from oddsmith.density.parted import PartedRows
from oddsmith.density.rows import Rows
from oddsmith.density.widths.rules import ADAPTIVE
from oddsmith.devices import is_using_gpu
from oddsmith.errors import AmbiguousColumnError, InputError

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
    sample: str = ""  # what was found from a sample, if anything was

    @property
    def fitted(self) -> list[tuple[str | None, Density]]:
        return [(group.label, group.model) for group in self.groups if group.model is not None]


def estimate(source: Scan, names: list[str], by: str | None, weighting: str | None, settings: Settings) -> Estimates:
    names, by, weighting = list(map(source.find, names)), by and source.find(by), weighting and source.find(weighting)
    if len(set(roles := [name for name in (*names, by, weighting) if name is not None])) < len(roles):
        raise InputError("name one column or two, and give no column two roles")
    weight = None if weighting is None else read_weights(source.numbers(weighting), len(source), weighting)
    columns, features = _read_columns(source, names, settings.method)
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
    counted = np.ones(len(source), bool) if weight is None else weight > 0
    groups = []
    for label, members in [(None, counted)] if by is None else _groups(source, by, counted):
        part = Features(int(members.sum()), matrix[members], [])
        groups.append(_fit(template, columns, part, None if weight is None else weight[members], label))
    if all(group.model is None for group in groups):
        raise InputError(groups[0].problem)
    return Estimates(columns, method, settings, by, groups, int((~counted).sum()))


def estimate_in_parts(
    table: LargeScan, names: list[str], by: str | None, weighting: str | None, settings: Settings
) -> Estimates:
    """From a sample. With no groups, a histogram, PMF or mixture is then made again from all the rows."""
    table.only = [table.find(name) for name in (*names, by, weighting) if name is not None]
    sample = sample_of(table, by_class=False)
    try:
        estimates = estimate(sample.X, names, by, weighting, settings)
    except InputError as error:
        raise sample.placed(error, table) from None
    if sample.is_whole:
        return estimates
    table.kinds = {column.name: Kind.CATEGORY for column in estimates.columns.schema.categorical}
    try:
        return _with_all_rows(table, estimates, sample, weighting)
    except AmbiguousColumnError as error:
        _offer_a_pmf(error)
        raise


def _with_all_rows(table: LargeScan, estimates: Estimates, sample: Sample, weighting: str | None) -> Estimates:
    lower, upper, by, columns = estimates.settings.lower, estimates.settings.upper, estimates.by, estimates.columns
    if (lower, upper) != (None, None):
        (own := copy(table)).only = [*columns.schema.names, *filter(None, [weighting and table.find(weighting)])]
        bounds = read_point(lower, columns, "--lower", -np.inf), read_point(upper, columns, "--upper", np.inf)
        PartedRows.of(own, weighting, exact=False).check_within(*bounds)
    words = f"{sample.in_words()}, whose cdf is within {error_bound(sample.size):.2g} of theirs"
    if by is not None or estimates.method in (Method.KDE, Method.ECDF):
        return estimates._replace(sample=words)
    model = clone(estimates.fitted[0][1]).fit(table, sample_weight=weighting)
    whole = estimates._replace(
        columns=model._columns, groups=[estimates.groups[0]._replace(model=model, n_missing=model.n_missing_)]
    )
    return whole._replace(sample=f"the estimate is from all {sample.n_rows:,} rows; other figures are from a sample")


def _read_columns(source: Scan, names: list[str], method: Method | None) -> tuple[Columns, Features]:
    def cells(position: int, as_labels: bool) -> Cells:
        if (series := source.series(names[position])).dtype != pl.Float32:
            return source.cells(series.name, as_labels)
        # A float32's shortest spelling is what was typed.
        return without(unnamed(series).cast(pl.String).cast(pl.Float64).to_numpy(), source.markers)

    table = source.table(names)._replace(cells=cells)
    while True:
        try:
            return Columns.of(table, exact=method is Method.PMF)
        except AmbiguousColumnError as error:
            if method is not Method.PMF or ("categorical", error.column) not in error.options:
                _offer_a_pmf(error)
                raise
            table = table._replace(kinds={**table.kinds, str(error.column): Kind.CATEGORY})


def _offer_a_pmf(error: InputError) -> None:
    """In place of the options that this command lacks."""
    others = [option for option in error.options if option[0] not in ("categorical", "numeric")]
    error.options = others + [("method", "pmf")] * (others != error.options)


def _groups(source: Scan, name: str, counted: Array) -> list[tuple[str | None, Array]]:
    """Each label, in order, with its rows. Those with no label are a group too."""
    text = as_text(source.cells(name, as_labels=True))
    if len(spellings := text.spellings()) > MOST_GROUPS:
        raise InputError(f"its {len(spellings):,} values are past the limit of {MOST_GROUPS} for --by", column=name)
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
        return Group(label, rows, features.n_rows if rows is None else rows.n_missing, None, error.describe())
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
    if is_using_gpu() and method not in (Method.KDE, Method.MIXTURE):
        raise InputError(f"--device cuda is for --method kde or mixture, not {method}")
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
