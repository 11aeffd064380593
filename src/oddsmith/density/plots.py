"""Pictures of densities, on a Matplotlib axis."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.cells import label_of
from oddsmith.data.column import LABEL_KINDS, Kind
from oddsmith.density.accuracy.bias_variance import BiasVariance
from oddsmith.density.accuracy.bootstrap import Band
from oddsmith.density.base import Density
from oddsmith.density.columns import Columns
from oddsmith.density.empirical import Empirical
from oddsmith.density.grids import grid_points
from oddsmith.density.histogram import Histogram
from oddsmith.density.independent import Independent
from oddsmith.density.kde import KDE
from oddsmith.density.view import View, view_of
from oddsmith.drawing import new_axis_unless, shortened, show_dates, with_fonts
from oddsmith.errors import InputError
from oddsmith.tabulate import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.colors import Colormap

_POINTS_ON_A_CURVE, _POINTS_ON_A_SIDE = 2_000, 200
_MOST_BARS, _MOST_MESH_CELLS = 40, 4_000_000


def label_axes(columns: Columns, ax: Axes) -> None:
    for column, axis in zip(columns.schema.columns, (ax.xaxis, ax.yaxis), strict=False):
        axis.set_label_text(
            printable(column.name) if columns.schema.named or columns.size > 1 else "x", parse_math=False
        )
        if column.kind is Kind.DATE:
            show_dates(axis)


def plot_density(model: Density, ax: Axes | None, style: dict[str, Any]) -> Axes:
    columns = model._fitted()
    if columns.size > 2:
        raise InputError(f"a plot shows one or two columns, not {columns.size}; take a marginal first")
    if isinstance(model, Independent) and columns.size == 1:
        return plot_density(model._parts[0], ax, style)
    kinds = ("ecdf", "pmf") if isinstance(model, Empirical) else ("density",)
    kind = style.pop("kind", "pmf" if columns.schema.categorical else kinds[0])
    if kind not in kinds or (kind == "ecdf" and columns.schema.categorical):
        raise InputError(f"this {type(model).__name__} cannot be plotted as {kind!r}")
    if isinstance(model, Independent) and any(isinstance(part, Empirical) for part in model._parts):
        raise InputError("a PMF and a density share no picture; plot each column's marginal")
    ax = new_axis_unless(ax)
    quantity = {"ecdf": "share at or below", "pmf": "probability"}.get(kind, kind)
    label_axes(columns, ax)
    if isinstance(model, Empirical) and kind == "pmf":
        _pmf(model, ax, style)
    elif isinstance(model, Histogram):
        _histogram(model, ax, style)
    else:
        view = view_of(model)
        (_curve if columns.size == 1 else _contours)(model, view, ax, style, quantity)
        note_outliers(view, ax)
    if columns.size == 1:
        ax.set_ylabel(quantity)
        ax.autoscale(axis="y")
        ax.set_ylim(bottom=0, auto=None)
    return with_fonts(ax)


def _styled(defaults: dict[str, Any], style: dict[str, Any]) -> dict[str, Any]:
    return defaults | style


def _visible_blues() -> Colormap:
    """For cells and dots, of which the faintest must still differ from none at all."""
    from matplotlib import colormaps, colors

    return colors.ListedColormap(colormaps["Blues"](np.linspace(0.25, 1, 256)))


def note_outliers(view: View, ax: Axes, remarks: Sequence[str] = ()) -> None:
    note = "; ".join([*remarks, *["far outliers are not shown"] * view.is_cut])
    if note and not any(text.get_gid() == "beyond" for text in ax.texts):
        ax.text(1, 1.01, note, transform=ax.transAxes, ha="right", size="small", gid="beyond", wrap=True)


def _curve(model: Density, view: View, ax: Axes, style: dict[str, Any], quantity: str) -> None:
    low, high = view.low[0], view.high[0]
    if not isinstance(model, Empirical):
        values = np.linspace(low, high, _POINTS_ON_A_CURVE)
        ax.plot(values, model._pdf(values[:, None]), **style)
        return
    values = model._frequencies.support[0]
    if len(values) > _POINTS_ON_A_CURVE:
        values = np.union1d(
            model._quantile(np.linspace(0, 1, _POINTS_ON_A_CURVE)), np.linspace(low, high, _POINTS_ON_A_CURVE)
        )
    values = np.concatenate([[low], values[(values > low) & (values < high)], [high]])[:, None]
    (line,) = ax.step(values[:, 0], model._cdf(values), where="post", **style)
    ax.fill_between(
        values[:, 0],
        *model.cdf_band(values),
        step="post",
        color=line.get_color(),
        alpha=0.2,
        linewidth=0,
    )


def _contours(model: Density, view: View, ax: Axes, style: dict[str, Any], quantity: str) -> None:
    if isinstance(model, KDE):
        axes, heights = model.grid(_POINTS_ON_A_SIDE, list(zip(view.low, view.high, strict=True)))
    else:
        axes = tuple(np.linspace(view.low, view.high, _POINTS_ON_A_SIDE).T)
        heights = (model._cdf if isinstance(model, Empirical) else model._pdf)(grid_points(axes)).reshape(
            _POINTS_ON_A_SIDE, -1
        )
    _shade(ax, axes, heights, quantity, style)


def _shade(ax: Axes, axes: tuple[Floats, ...], heights: Floats, quantity: str, style: dict[str, Any]) -> None:
    ax.figure.colorbar(
        ax.contourf(*axes, heights.T, **_styled({"cmap": "Blues", "levels": 12}, style)), ax=ax, label=quantity
    )


def _histogram(model: Histogram, ax: Axes, style: dict[str, Any]) -> None:
    widths = [axis.widths for axis in model._bins.axes]
    if len(widths) == 1:
        ax.stairs(model.probabilities_ / widths[0], model.edges_[0], **_styled({"fill": True, "alpha": 0.6}, style))
        return
    if len(widths[0]) * len(widths[1]) > _MOST_MESH_CELLS:
        raise InputError(f"a plot shows at most {_MOST_MESH_CELLS:,} cells; use fewer bins")
    heights = np.ma.masked_equal(model.probabilities_ / np.outer(*widths), 0)
    ax.figure.colorbar(
        ax.pcolormesh(*model.edges_, heights.T, **_styled({"cmap": _visible_blues()}, style)), ax=ax, label="density"
    )


def _pmf(model: Empirical, ax: Axes, style: dict[str, Any]) -> None:
    columns, rows = model._columns, model._frequencies.listed()
    shares, places, shown = model._pdf(rows), rows.copy(), np.ones(len(rows), bool)
    for position, (column, axis) in enumerate(zip(columns.schema.columns, (ax.xaxis, ax.yaxis), strict=False)):
        if column.kind not in LABEL_KINDS:
            continue
        codes = rows[:, position].astype(np.intp)
        totals = np.bincount(codes, shares)
        present = np.unique(codes)
        common = np.sort(present[np.argsort(-totals[present], kind="stable")[:_MOST_BARS]])
        shown &= np.isin(codes, common)
        places[:, position] = np.searchsorted(common, codes)
        labels = [shortened(printable(label_of(value))) for value in columns.values(position, common.astype(float))]
        slant: dict[str, Any] = (
            {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            if position == 0 and sum(map(len, labels)) > 50
            else {}
        )
        axis.set_ticks(range(len(common)), labels, parse_math=False, **slant)
        if len(common) < len(present):
            axis.set_label_text(
                f"{printable(column.name)}: the {len(common)} commonest of {len(present):,}", parse_math=False
            )
    places, shares = places[shown], shares[shown]
    if columns.size == 2:
        dots = ax.scatter(
            *places.T,
            **_styled(
                {"s": 10 + 500 * shares / shares.max(initial=1e-300), "c": shares, "cmap": _visible_blues()}, style
            ),
        )
        ax.figure.colorbar(dots, ax=ax, label="probability")
        ax.margins(0.15)
    elif len(places) > 1 and np.ptp(places) > 5 * _MOST_BARS * np.diff(places[:, 0]).min():
        ax.vlines(places[:, 0], 0, shares, **style)
    else:
        ax.bar(
            places[:, 0],
            shares,
            **_styled({"width": 0.8 * np.diff(places[:, 0]).min() if len(places) > 1 else 0.8}, style),
        )


def _study_axis(columns: Columns, ax: Axes | None, quantity: str) -> Axes:
    if columns.size > 2:
        raise InputError(f"a plot shows one or two columns, not {columns.size}")
    ax = new_axis_unless(ax)
    ax.set_ylabel(quantity)
    label_axes(columns, ax)
    return with_fonts(ax)


def _legend_above_the_curves(ax: Axes) -> None:
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.25 * (high - low))
    ax.legend(fontsize="small", frameon=False, ncols=2, loc="upper center", columnspacing=0.8, handlelength=1.2)


def plot_bias_variance(study: BiasVariance, ax: Axes | None, style: dict[str, Any]) -> Axes:
    ax = _study_axis(study.columns, ax, study.quantity)
    ax.set_title(
        f"integrated bias² {study.integrated_squared_bias:.2g} + variance {study.integrated_variance:.2g}",
        size="medium",
    )
    if len(study.axes) == 2:
        _shade(ax, study.axes, study.squared_error, "squared error", style)
        return ax
    spread = np.sqrt(study.variance)
    ax.plot(study.grid, study.truth, color="black", linestyle="--", label="truth")
    (line,) = ax.plot(study.grid, study.mean, **_styled({"label": "mean estimate"}, style))
    ax.fill_between(
        study.grid,
        study.mean - spread,
        study.mean + spread,
        color=line.get_color(),
        alpha=0.25,
        linewidth=0,
        label="± 1 standard deviation",
    )
    ax.plot(study.grid, study.bias, color="tab:red", linewidth=1, label="bias")
    _legend_above_the_curves(ax)
    return ax


def plot_band(band: Band, ax: Axes | None, style: dict[str, Any]) -> Axes:
    ax, label = _study_axis(band.columns, ax, band.quantity), f"{100 * band.level:g}% bootstrap band"
    if len(band.axes) == 2:
        _shade(ax, band.axes, band.upper - band.lower, f"width of the {label}", style)
        return ax
    (line,) = ax.plot(band.grid, band.estimate, **_styled({"label": "estimate"}, style))
    ax.fill_between(band.grid, band.lower, band.upper, color=line.get_color(), alpha=0.25, linewidth=0, label=label)
    _legend_above_the_curves(ax)
    return ax
