"""What a model of a number assumed, in words."""

import math
from typing import Any

from oddsmith.data.cells import label_of
from oddsmith.data.column import Kind
from oddsmith.errors import counted, some


def describe_conditional(model: Any) -> str:
    forecaster = model._forecaster
    if not hasattr(model, "bandwidth_"):
        return f"conditional density, from a mixture of {counted(len(forecaster.model.joint.means), 'Gaussian')}"
    how = "bandwidths chosen by held-out likelihood" if forecaster.recipe.is_learned else "the bandwidths asked for"
    trend = ", corrected for the trend" * bool(model.trend_columns_)
    return f"conditional density, from a KDE with {how}{trend}"


def describe_values(model: Any) -> str:
    (low, high, step), outcome = model.support_, model._forecaster.outcome
    parts = ["any number" if not step else "whole numbers" if step == 1 else f"multiples of {label_of(step)}"]
    parts += [f"{side} {label_of(end)}" for side, end in (("at least", low), ("at most", high)) if math.isfinite(end)]
    if outcome.masses.size:
        parts.append(f"often exactly {some([label_of(mass) for mass in outcome.masses.tolist()], 8)}")
    return "; ".join(parts)


def column_roles(model: Any) -> dict[str, list[str]]:
    """What the model does with each column that it was given."""
    widths = getattr(model, "bandwidth_", [math.inf] * model.n_features_in_)
    roles, in_trend, unused = {}, model.trend_columns_, model.unused_columns_
    for column, width in zip(model.schema_.columns, widths, strict=False):
        notes = ["in the trend"] * (column.name in in_trend)
        if math.isfinite(width) and column.kind in (Kind.CATEGORY, Kind.BOOLEAN):
            notes.append(f"a row of another level counts {math.exp(-0.5 / width**2):.0%}")
        elif math.isfinite(width):
            notes.append(f"bandwidth {float(f'{width:.3g}'):.15g}" + " days" * (column.kind is Kind.DATE))
        roles[column.name] = ["dropped: it does not help"] if column.name in unused else notes
    return roles | {column.name: [column.why_left_out] for column in model.schema_.left_out}
