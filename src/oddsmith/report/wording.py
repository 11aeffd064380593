"""Amounts, shares and realised costs, as the report and the commands word them."""

import math

from oddsmith.decision.realised import LEVEL, Estimate, Rule
from oddsmith.tabulate import Grid

FEW_ROWS = 30  # Fewer allow no verdict.


def money(amount: float, largest: float | None = None) -> str:
    """With decimals only if the `largest` amount beside it is small."""
    size = abs(amount if largest is None else largest)
    decimals = 0 if size >= 100 or not size else 2 if size >= 1 else 2 - math.floor(math.log10(size))
    return f"{amount:z,.{decimals}f}"


def percent(share: float) -> str:
    """With enough digits that nearly none is not none, and nearly all is not all."""
    if math.isnan(share):
        return ""
    nearest = min(abs(share), 10 * abs(1 - share))
    return f"{share:z.{min(max(-1 - math.floor(math.log10(nearest)), 0), 5) if nearest > 1e-9 else 0}%}"


def span(estimate: Estimate, largest: float | None = None) -> str:
    return f"{money(estimate.lower, largest)} to {money(estimate.upper, largest)}"


def likely_saving(saving: Estimate, largest: float, n_rows: int) -> str:
    if n_rows < FEW_ROWS:
        return "There are too few rows to say what others would save."
    doubt = " That includes no saving at all." if saving.lower <= 0 <= saving.upper else ""
    return f"With other rows like these, the saving would very likely be from {span(saving, largest)}.{doubt}"


def rules_grid(rules: list[Rule], acted_on: str | None, title: str, brief: bool = False) -> Grid:
    """`acted_on` heads the counts of rows, if there are any. A `brief` table has intervals only for the savings."""
    largest, interval = max(abs(rule.cost.value) for rule in rules), f"{LEVEL:.0%} interval"
    rows = [["Rule", acted_on or "", "Cost", interval, "Saving", interval]]
    for rule in rules:
        cost, saving = ([money(each.value, largest), span(each, largest)] for each in (rule.cost, rule.saving))
        rows.append([rule.name, f"{rule.acted_on:,.0f}", *cost, *(["", ""] if rule is rules[1] else saving)])
    shown = [0, *[1] * bool(acted_on), 2, *[3] * (not brief), 4, 5]
    return Grid([[row[place] for place in shown] for row in rows], title=title)
