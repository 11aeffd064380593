"""The files that `density` writes."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import ndtr

from oddsmith.arrays import Floats
from oddsmith.cli.density.command import MODEL_SUFFIX, Method
from oddsmith.cli.density.estimates import Estimates
from oddsmith.cli.density.picture import picture
from oddsmith.cli.pictures import pictured
from oddsmith.data.cells import label_of
from oddsmith.data.column import Kind
from oddsmith.data.files.writing import Frames, write_table
from oddsmith.data.polars_cells import frame_of
from oddsmith.data.table import unused_name
from oddsmith.density.base import Density
from oddsmith.density.empirical import Empirical
from oddsmith.density.grids import grid_points
from oddsmith.density.histogram import Histogram
from oddsmith.density.kde import KDE
from oddsmith.density.view import view_of
from oddsmith.store import save

_GRID_SIZES = {1: 1024, 2: 128}
_EMPTY_CELLS_LISTED = 1_000_000


def write_files(estimates: Estimates, output: Path | None, plot: Path | None) -> None:
    """Neither file appears unless both can."""
    with ExitStack() as files:
        if plot is not None:
            files.enter_context(pictured(picture(estimates), plot))
        if output is not None and output.suffix.lower() == MODEL_SUFFIX:
            save(estimates.fitted[0][1], output)
        elif output is not None:
            tables = [_table(estimates, label, model) for label, model in estimates.fitted]
            write_table(Frames.of(pl.concat(tables, how="vertical_relaxed")), output)


def _table(estimates: Estimates, label: str | None, model: Density) -> pl.DataFrame:
    names = estimates.columns.schema.names
    places: list[tuple[str, int, Floats]]
    if isinstance(model, Histogram):
        cells, sizes = model.cells_, [len(edges) - 1 for edges in model.edges_]
        if math.prod(sizes) <= _EMPTY_CELLS_LISTED:
            cells = np.indices(sizes).reshape(len(sizes), -1).T
        places = [
            (f"{name}_{side}", position, edges[cells[:, position] + step])
            for position, (name, edges) in enumerate(zip(names, model.edges_, strict=True))
            for step, side in enumerate(("from", "to"))
        ]
        counts = model._tally.weight_at(cells)
        shares = counts / model._tally.total
        results = {"count": counts, "probability": shares, "density": shares / np.exp(model._bins.log_volumes(cells))}
    else:
        points, results = _at_points(estimates.method, model)
        places = [(name, position, points[:, position]) for position, name in enumerate(names)]
    table = [] if estimates.by is None else [pl.Series(estimates.by, [label]).new_from_index(0, len(places[0][2]))]
    for name, position, values in places:
        table.append(_series(estimates, position, values).alias(unused_name(name, [column.name for column in table])))
    for name, values in results.items():
        table.append(pl.Series(unused_name(name, [column.name for column in table]), values))
    return frame_of(table)


def _at_points(method: Method, model: Density) -> tuple[Floats, dict[str, Floats]]:
    if isinstance(model, Empirical):
        points = model._frequencies.listed()
        if method is Method.PMF:
            return points, {"count": model._frequencies.counts, "probability": model.probabilities_}
        results = {"cdf": model.cdf(points)}
        if points.shape[1] == 1:
            results["cdf_low"], results["cdf_high"] = model.cdf_band(points)
        return points, results
    size, view = _GRID_SIZES[model.n_features_in_], view_of(model)
    axes = list(np.linspace(view.low, view.high, size).T)
    if view.is_cut:  # Far outliers get coarser points, and do not take the bulk's.
        axes = [np.union1d(fine, whole) for fine, whole in zip(axes, _whole_axes(model, size // 4), strict=True)]
    points = grid_points(axes)
    return points, {"density": model.pdf(points)} | ({"cdf": model.cdf(points)} if len(axes) == 1 else {})


def _whole_axes(model: Density, size: int) -> Sequence[Floats]:
    if isinstance(model, KDE):
        return model._grid_axes(size, None)
    shares = ndtr(np.linspace(-4.5, 4.5, size))
    return [model.marginal(position)._quantile(shares) for position in range(model.n_features_in_)]


def _series(estimates: Estimates, position: int, floats: Floats) -> pl.Series:
    column = estimates.columns.schema.columns[position]
    values = estimates.columns.values(position, floats)
    if column.kind is Kind.CATEGORY:
        return pl.Series([label_of(value) for value in values], dtype=pl.String)
    whole = estimates.method in (Method.PMF, Method.ECDF) and (floats % 1 == 0).all() and np.abs(floats).max() < 2**53
    series = pl.Series(values)
    return series.cast({Kind.NUMBER: pl.Int64, Kind.DATE: pl.Date}.get(column.kind, series.dtype)) if whole else series
