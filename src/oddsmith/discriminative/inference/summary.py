"""A fit's coefficients with their uncertainty, and how well it fits, as numbers and as text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from oddsmith.errors import InputError, no_such_column
from oddsmith.tabulate import Grid, Shown

if TYPE_CHECKING:
    import polars as pl

INTERCEPT = "(intercept)"
_ALL_SHOWN, _LEVELS_SHOWN, _ROWS_SHOWN = 200, 20, 1_000


class Coefficient(NamedTuple):
    """In the data's units. NaN stands for a figure that the fit does not support."""

    of_class: Any  # The class whose log-odds this is.
    term: str
    estimate: float
    std_error: float
    lower: float
    upper: float
    p_value: float
    odds_ratio: float
    odds_lower: float
    odds_upper: float
    reference: str | None  # The level that a level is measured against.


@dataclass(repr=False)
class Summary(Shown):
    """Print it, look a coefficient up as `summary["age"]` or `summary["age", of_class]`, or take `to_frame()`."""

    model: str
    method: str
    outcome: str
    level: float
    n_rows: float = math.nan
    log_likelihood: float = math.nan
    degrees_of_freedom: float = math.nan
    coefficients: list[Coefficient] = field(default_factory=list)
    curves: dict[str, float] = field(default_factory=dict)  # Each spline term's effective degrees of freedom.
    references: dict[str, str] = field(default_factory=dict)
    redundant: dict[str, list[str]] = field(default_factory=dict)  # Each one, and the terms that it is made of.
    separating: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def aic(self) -> float:
        return 2 * (self.degrees_of_freedom - self.log_likelihood)

    @property
    def bic(self) -> float:
        return self.degrees_of_freedom * math.log(self.n_rows) - 2 * self.log_likelihood

    def __getitem__(self, key: str | tuple[str, Any]) -> Coefficient:
        term, *of_class = key if isinstance(key, tuple) else (key,)
        found = [row for row in self.coefficients if row.term == term]
        if not found:
            raise no_such_column(str(term), [row.term for row in self.coefficients])
        classes = [row.of_class for row in found]
        if (of_class[0] not in classes) if of_class else len(found) > 1:
            raise InputError(f"say which class, as in summary[{term!r}, {classes[0]!r}]; they are {classes}")
        return found[classes.index(of_class[0]) if of_class else 0]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(row.term for row in self.coefficients))

    def to_frame(self) -> pl.DataFrame:
        """The coefficients as a Polars frame, with null for NaN."""
        import polars as pl

        return pl.DataFrame(self.coefficients, Coefficient._fields, orient="row", infer_schema_length=None).fill_nan(
            None
        )

    def _shown(self) -> tuple[list[Grid], list[str]]:
        facts = [["Model", self.model], ["Method", self.method], ["Outcome", self.outcome]]
        figures = {
            "Rows": f"{self.n_rows:,.10g}",
            "Log-likelihood": f"{self.log_likelihood:,.3f}",
            "Degrees of freedom": f"{round(self.degrees_of_freedom, 2):,g}",
            "AIC, BIC": f"{self.aic:,.3f}, {self.bic:,.3f}",
        }
        facts += [[name, text] for name, text in figures.items() if "nan" not in text]
        parts = [Grid(facts, text_columns=2, has_header=False)]
        if self.curves:
            rows = [[name, _number(freedom, ".1f")] for name, freedom in self.curves.items()]
            parts.append(Grid([["Curve", "Degrees of freedom"], *rows]))
        if self.coefficients:
            parts.append(self._table())
        return parts, self.notes

    def _table(self) -> Grid:
        interval = f"{100 * self.level:.10g}% interval"
        table = [["Class", "Term", "Estimate", "Std. error", interval, "p", "Odds ratio", interval]]
        for row in (shown := self._listed()):
            term = row.term if row.reference is None else f"{row.term} (vs {row.reference})"
            p_value = "<1e-300" if row.p_value < 1e-300 else _number(row.p_value, ".2g")
            estimates = _number(row.estimate), _number(row.std_error), _span(row.lower, row.upper)
            odds = _number(row.odds_ratio), _span(row.odds_lower, row.odds_upper)
            table.append([str(row.of_class), term, *estimates, p_value, *odds])
        has_classes = len({row.of_class for row in self.coefficients}) > 1
        columns = [column for column in zip(*table, strict=True) if any(column[1:])][not has_classes :]
        rows: list[Any] = list(zip(*columns, strict=True))
        if rest := len(self.coefficients) - len(shown):
            rows.append([f"... and {rest:,} more, which to_frame() and explain -o have"])
        return Grid(rows, 1 + has_classes)

    def _listed(self) -> list[Coefficient]:
        """A long table keeps only the first levels of each column, so that they crowd out no other."""
        if len(self.coefficients) <= _ALL_SHOWN:
            return self.coefficients
        runs = groupby(self.coefficients, lambda row: (row.of_class, row.term.partition("=")[0]))
        return [row for _, run in runs for row in islice(run, _LEVELS_SHOWN)][:_ROWS_SHOWN]


def _number(value: float, style: str = ".5g") -> str:
    return "" if math.isnan(value) else format(value + 0.0, style)


def _span(lower: float, upper: float) -> str:
    return "" if math.isnan(lower) else f"{_number(lower, '.4g')} to {_number(upper, '.4g')}"
