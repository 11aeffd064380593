"""The probabilities and quantiles that `density` is asked for."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.cli.density.estimates import Estimates
from oddsmith.cli.density.values import read_point, require_numbers, spell
from oddsmith.cli.shares import read_shares
from oddsmith.density.base import Density
from oddsmith.density.empirical import Empirical, Estimate

Answers = list[tuple[str, list[str]]]  # A question, and its answer in each group that has an estimate.


def answers(estimates: Estimates, below: list[str], above: list[str], quantiles: list[str]) -> Answers:
    columns, found = estimates.columns, []
    boxes = [(read_point(None, columns, "", -np.inf), read_point(text, columns, "--below", np.inf)) for text in below]
    boxes += [(read_point(text, columns, "--above", -np.inf), read_point(None, columns, "", np.inf)) for text in above]
    if len(below) == len(above) == 1 and (boxes[1][0] < boxes[0][1]).all():
        boxes.append((boxes[1][0], boxes[0][1]))
    for lower, upper in boxes:
        found.append(
            (_event(estimates, lower, upper), [_probability(model, lower, upper) for _, model in estimates.fitted])
        )
    for share in read_shares(quantiles, "--quantile"):
        for position, name in enumerate(columns.schema.names):
            values = [_quantile(estimates, model, position, share) for _, model in estimates.fitted]
            found.append((f"{share:.15g} quantile of {name}", values))
    return found


def _event(estimates: Estimates, lower: Floats, upper: Floats) -> str:
    parts = []
    for position, (name, low, high) in enumerate(zip(estimates.columns.schema.names, lower, upper, strict=True)):
        start, stop = (spell(estimates.columns, position, end) for end in (low, high))
        if low > -np.inf:
            parts.append(f"{start} < {name} < {stop}" if high < np.inf else f"{name} > {start}")
        elif high < np.inf:
            parts.append(f"{name} < {stop}")
    return f"P({' and '.join(parts)})"


def _probability(model: Density, lower: Floats, upper: Floats) -> str:
    if not isinstance(model, Empirical):
        return _digits(model.box_probability(lower[None], upper[None])[0])
    share = model.box_probability(lower[None], np.nextafter(upper, -np.inf)[None])[0]
    estimate = Estimate._of_share(share, model._rows.size, 0.95)
    return f"{_digits(share)} (95% interval {_digits(estimate.lower)} to {_digits(estimate.upper)})"


def _digits(probability: float) -> str:
    """Four that count, so that 0.99998 does not read as a certainty."""
    nines = int(-np.log10(1 - probability)) if probability < 1 else 0
    return f"{probability:.{min(4 + nines, 12)}g}"


def _quantile(estimates: Estimates, model: Density, position: int, share: float) -> str:
    require_numbers(estimates.columns, "--quantile")
    marginal = model if estimates.columns.size == 1 else model.marginal(position)
    value, low, high = marginal._quantile(np.array([share, 0.25, 0.75]))
    return spell(estimates.columns, position, value, 0.0 if isinstance(model, Empirical) else (high - low) / 10)
