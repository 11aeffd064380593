"""A classifier's decision regions over two columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from oddsmith.arrays import Array, Floats
from oddsmith.data.cells import label_of
from oddsmith.data.column import LABEL_KINDS
from oddsmith.data.encoded import Encoded
from oddsmith.data.table import as_table
from oddsmith.data.target import name_of
from oddsmith.density.columns import Columns
from oddsmith.density.distinct import Distinct
from oddsmith.density.grids import grid_points
from oddsmith.density.plots import label_axes, note_outliers
from oddsmith.density.view import View, within_fences
from oddsmith.drawing import class_colours, new_axis_unless, shortened, with_fonts
from oddsmith.errors import InputError, listed
from oddsmith.tabulate import printable

_POINTS_ON_A_SIDE, _MOST_DOTS, _MOST_IN_A_LEGEND, _MOST_LEVELS = 300, 4_000, 20, 40
_MANY_CLASSES = 6
_CONTOUR_SHARES = 0.5, 0.9  # of a class's rows, inside each of its contours


def plot_decision_regions(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """Colour the plane by a fitted classifier's prediction, and draw the rows on it.

    Any classifier with `predict` will do. Where it has probabilities, a region pales as they near a tie. A generative
    model also gets each class's density, as the contours that hold 50% and 90% of the class's rows.
    """
    columns, points = _two_columns(model, X)
    classes, labels = model.classes_.tolist(), np.asarray(y).ravel()
    if len(labels) != len(points):
        raise InputError(f"X has {len(points):,} rows, but y has {len(labels):,}")
    members = [np.flatnonzero(labels == label) for label in classes]
    if sum(map(len, members)) < len(labels):
        row = int(np.setdiff1d(np.arange(len(labels)), np.concatenate(members))[0])
        raise InputError(f"{labels.tolist()[row]!r} is not among the classes {listed(classes)}", column="y", row=row)
    ax, colours, view = new_axis_unless(ax), class_colours(len(classes)), _view(columns, points)
    label_axes(columns, ax)
    axes = tuple(np.linspace(view.low, view.high, _POINTS_ON_A_SIDE).T)
    plane = _as_input(model, X, columns, grid_points(axes))
    _shade(ax, axes, _chances(model, plane), colours)
    complete = ~np.isnan(points[:, 0]) & ~np.isnan(points[:, 1])
    members = [rows[complete[rows]] for rows in members]
    shown = [rows[:: 1 + len(rows) * len(classes) // _MOST_DOTS] for rows in members]
    shares = _CONTOUR_SHARES[: 1 if len(classes) > _MANY_CLASSES else 2]
    has_contours = hasattr(model, "predict_joint_log_proba") and not _are_labels(columns).any()
    if has_contours:
        on_plane = model.predict_joint_log_proba(plane)
        for k, rows in enumerate(shown):
            if len(rows):
                at_rows = model.predict_joint_log_proba(_as_input(model, X, columns, points[rows]))[:, k]
                _contour(ax, axes, on_plane[:, k], at_rows, shares, colours[k])
    _scatter(ax, columns, points, shown, colours)
    ax.set(xlim=(view.low[0], view.high[0]), ylim=(view.low[1], view.high[1]))
    _legend(ax, classes, colours, getattr(model, "target_name_", None) or name_of(y) or "")
    remarks = [f"dashes hold {' and '.join(f'{share:.0%}' for share in shares)} of a class"] * has_contours
    remarks += ["a sample of the rows"] * (sum(map(len, shown)) < int(complete.sum()))
    remarks += [f"{(~complete).sum():,} incomplete rows not shown"] * (not complete.all())
    note_outliers(view, ax, remarks)
    return with_fonts(ax)


def _two_columns(model: Any, X: Any) -> tuple[Columns, Floats]:
    """The columns that the model reads, and the rows in them."""
    if hasattr(model, "schema_"):
        columns = Columns(model.schema_, flat=False)
        used = [at for at, column in enumerate(model.schema_.columns) if column not in model.schema_.left_out]
        if len(used) != 2:
            raise InputError(f"a plot of regions needs a model of two columns, not {len(used)}")
        features = model.schema_.encode(as_table(X), type(model).__name__)
        columns = columns.keep(used)
        features = columns.as_numbers(features)
    else:
        model.predict(X[:1])  # It says best if it is not fitted.
        columns, features = Columns.of(X)
        if columns.size != 2:
            raise InputError(f"a plot of regions needs a model of two columns, not {columns.size}")
    points = np.stack([np.asarray(column, np.float64) for column in features.columns], axis=1)
    points[np.isinf(points) | (_are_labels(columns) & (points < 0))] = np.nan
    if np.isnan(points).any(axis=1).all():
        raise InputError("no row has a value in both columns")
    return columns, points


def _are_labels(columns: Columns) -> Array:
    return np.array([column.kind in LABEL_KINDS for column in columns.schema.columns])


def _view(columns: Columns, points: Floats) -> View:
    low, high = np.array([within_fences(Distinct.of(column[column == column], None)) for column in points.T]).T
    is_cut = bool(((points < low) | (points > high))[:, ~_are_labels(columns)].any())
    margin = np.where(high > low, (high - low) / 12, np.maximum(0.5, 1e-9 * np.abs(high)))
    low, high = low - margin, high + margin
    for position in np.flatnonzero(_are_labels(columns)):
        column = columns.schema.columns[position]
        if len(column.levels) > _MOST_LEVELS:
            raise InputError(
                f"a plot shows at most {_MOST_LEVELS} levels, not {len(column.levels):,}", column=column.name
            )
        low[position], high[position] = -0.499, (len(column.levels) or 2) - 0.501
    return View(low, high, is_cut)


def _as_input(model: Any, X: Any, columns: Columns, points: Floats) -> Any:
    """Points as the model was given its rows."""
    points, names = np.where(_are_labels(columns), points.round(), points), columns.schema.names
    values = {name: columns.values(position, points[:, position]) for position, name in enumerate(names)}
    if hasattr(model, "schema_"):  # Encoded rows are not checked for drift, which a whole plane would show.
        table = as_table({name: values.get(name, np.zeros(len(points))) for name in model.schema_.names})
        return Encoded(model.schema_, model.schema_.encode(table, type(model).__name__)).table
    if hasattr(model, "feature_names_in_"):
        return type(X)({name: column.tolist() if column.dtype == object else column for name, column in values.items()})
    return columns.rows(points)


def _chances(model: Any, plane: Any) -> Floats:
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(plane))
    return (np.asarray(model.predict(plane))[:, None] == model.classes_).astype(float)


def _shade(ax: Axes, axes: tuple[Floats, ...], chances: Floats, colours: Floats) -> None:
    shape, winners = (len(axes[0]), len(axes[1])), chances.argmax(axis=1)
    second, first = np.partition(chances, -2, axis=1)[:, -2:].T
    pixels = np.column_stack([colours[winners], 0.07 + 0.2 * (first - second)]).reshape(*shape, 4).transpose(1, 0, 2)
    ax.imshow(pixels, origin="lower", extent=(*axes[0][[0, -1]], *axes[1][[0, -1]]), aspect="auto")
    for k in np.unique(winners)[1:]:
        lead = chances[:, k] - np.where(winners == k, second, first) + np.where(winners == k, 1e-12, -1e-12)
        ax.contour(*axes, lead.reshape(shape).T, [0], colors="0.2", linewidths=1)


def _contour(
    ax: Axes, axes: tuple[Floats, ...], on_plane: Floats, at_rows: Floats, shares: tuple[float, ...], colour: Floats
) -> None:
    if np.isfinite(at_rows).any():
        levels = np.unique(np.quantile(at_rows[np.isfinite(at_rows)], 1 - np.array(shares))) - 1e-9
        heights = np.maximum(on_plane, levels[0] - 20).reshape(len(axes[0]), -1).T
        ax.contour(*axes, heights, levels, colors=[0.8 * colour], linewidths=0.9, linestyles="dashed")


def _scatter(ax: Axes, columns: Columns, points: Floats, shown: list[Array], colours: Floats) -> None:
    size, random = np.clip(8_000 / sum(map(len, shown)), 5, 22), np.random.default_rng(0)
    for k in np.argsort([-len(rows) for rows in shown], kind="stable"):  # The rarest on top.
        jitter = random.uniform(-0.3, 0.3, (len(shown[k]), 2)) * _are_labels(columns)
        across, up = (points[shown[k]] + jitter).T
        ax.scatter(across, up, s=size, color=colours[k], edgecolors="white", linewidths=0.3, zorder=3)
    for position in np.flatnonzero(_are_labels(columns)):
        levels = columns.schema.columns[position].levels or ("false", "true")
        (ax.xaxis, ax.yaxis)[position].set_ticks(
            range(len(levels)), [shortened(printable(level)) for level in levels], parse_math=False
        )


def _legend(ax: Axes, classes: list[Any], colours: Floats, title: str) -> None:
    handles = [Line2D([], [], linestyle="", marker="o", color=colour) for colour in colours]
    names = [" " + shortened(printable(label_of(label))) for label in classes]  # Matplotlib hides a leading underscore.
    if len(classes) <= 2 * _MOST_IN_A_LEGEND:
        place: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (1, 1),
            "ncols": 1 + len(classes) // _MOST_IN_A_LEGEND,
        }
        title = shortened(printable(title))
        legend = ax.legend(handles, names, title=title, frameon=False, fontsize="small", handletextpad=0, **place)
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
