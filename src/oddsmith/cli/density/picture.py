"""The picture that `density` draws: groups overlaid, or a panel for each."""

import math
from typing import TYPE_CHECKING, Any

from oddsmith.cli.density.command import Method
from oddsmith.cli.density.estimates import Estimates
from oddsmith.data.column import Kind
from oddsmith.tabulate import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_OVERLAID = 8


def picture(estimates: Estimates) -> Figure:
    from matplotlib.figure import Figure

    fitted = estimates.fitted
    overlaid = estimates.columns.size == 1 and estimates.method is not Method.PMF and len(fitted) <= _MOST_OVERLAID
    n_panels = 1 if overlaid else len(fitted)
    across = n_panels if n_panels <= 3 else math.ceil(math.sqrt(n_panels))
    down = -(-n_panels // across)
    figure = Figure((7, 4.5) if n_panels == 1 else (4.4 * across, 3.4 * down), dpi=120, layout="constrained")
    shared = not estimates.columns.schema.categorical and all(
        column.kind is not Kind.BOOLEAN for column in estimates.columns.schema.columns
    )
    panels = figure.subplots(down, across, squeeze=False, sharex=shared, sharey=shared).ravel()
    style: dict[str, Any] = {"kind": "pmf"} if estimates.method is Method.PMF else {}
    if overlaid and estimates.method is Method.HISTOGRAM and len(fitted) > 1:
        style = {"fill": False, "alpha": 1, "linewidth": 1.5}
    for at, (label, model) in enumerate(fitted):
        ax = model.plot(panels[0 if overlaid else at], **style, **({"color": f"C{at}"} if overlaid else {}))
        ax.tick_params(labelbottom=True)
        if label is not None and not overlaid:
            ax.set_title(printable(f"{estimates.by} = {label}"), size="medium", parse_math=False)
    for unused in panels[n_panels:]:
        unused.remove()
    if overlaid and estimates.by is not None:
        handles = list(panels[0].lines or panels[0].patches)
        legend = panels[0].legend(
            handles, [printable(f" {label}") for label, _ in fitted], title=printable(estimates.by), frameon=False
        )
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
    return figure
