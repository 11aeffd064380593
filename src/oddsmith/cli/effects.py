"""Each column's effect, as `explain` shows it."""

from pathlib import Path
from typing import Any

import numpy as np

from oddsmith.cli import charts
from oddsmith.cli.console import Facts, working
from oddsmith.cli.pictures import pictured
from oddsmith.discriminative.inference.effects import Effect
from oddsmith.errors import InputError

_CHARACTERS, _LEVELS_SHOWN = 26, 2


def effect_charts(model: Any) -> Facts:
    try:
        effects = model.effects()
    except InputError as refusal:
        return [("Effects", f"not shown: {refusal}")]
    classes = model.classes_.tolist()
    outcome = model.event_ if len(classes) == 2 else "the class that it moves most, against the mean of all,"
    facts = [("Effects", f"change in the log-odds of {outcome} from a typical row; the strongest first")]
    for effect in effects:
        k = int(np.ptp(effect.log_odds, axis=0).argmax())
        chart = _levels(effect, k) if effect.is_categorical else _curve(effect, k)
        facts.append((f"  {effect.column.name}", chart + f"  (class {classes[k]})" * (len(classes) > 2)))
    return facts


def _curve(effect: Effect, k: int) -> str:
    known = np.arange(effect.n_along)
    changes = effect.log_odds[known, k]
    heights = np.interp(np.linspace(0, len(known) - 1, _CHARACTERS), np.arange(len(known)), changes - changes.min())
    (line,) = charts.encodable(
        charts.columns(heights + (heights.max() or 1) / 60 if heights.max() > 0.005 else 0 * heights, 1)
    )
    scale = " (by repeated value)" if effect.at_repeated_values else " (log scale)" * effect.is_skewed
    span = f"from {effect.label(known[0])} to {effect.label(known[-1])}" + scale
    return f"{line}  {changes.min():+z.2f} to {changes.max():+z.2f}, {span}; {effect.apart(k)}".removesuffix("; ")


def _levels(effect: Effect, k: int) -> str:
    order = np.argsort(effect.log_odds[:, k], kind="stable")
    parts = [f"{effect.label(at)} {effect.log_odds[at, k]:+z.2f}" for at in order]
    if len(parts) > 2 * _LEVELS_SHOWN + 1:
        parts[_LEVELS_SHOWN:-_LEVELS_SHOWN] = [f"{len(parts) - 2 * _LEVELS_SHOWN:,} more"]
    return ", ".join(parts)


def draw_effects(model: Any, level: float, path: Path) -> None:
    from matplotlib.figure import Figure

    from oddsmith.report.effects import plot_effects

    with working("Drawing"), pictured(plot_effects(model, level=level, figure=Figure(dpi=110)), path):
        pass
