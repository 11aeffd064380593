"""The result of `compare`: each model's measures, and how sure its distance from the best is."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from oddsmith.arrays import Floats, how_many
from oddsmith.errors import InputError, listed
from oddsmith.selection.leaks import Leak
from oddsmith.tabulate import Grid, Shown

if TYPE_CHECKING:
    import polars as pl

_HEADINGS = {
    "log_loss": "Log loss",
    "brier": "Brier",
    "auc": "AUC",
    "average_precision": "Avg. precision",
    "misclassification": "Misclassified",
    "calibration_error": "Calib. error",
    "expected_cost": "Cost a row",
    "log_likelihood": "Log-likelihood",
    "pinball_loss": "Pinball loss",
    "coverage": "90% coverage",
    "interval_width": "90% width",
    "fit_seconds": "Fit, s",
}
_CONFIDENCE = 0.95


class Run(NamedTuple):
    """One model's measures on each fold, of which the first is the one to rank by; or why it failed."""

    name: str
    folds: dict[str, Floats]
    error: str | None = None


class Score(NamedTuple):
    value: float
    difference: float  # from the best model's
    standard_error: float  # of that difference, paired by fold
    folds: Floats


def _score(own: Floats, best: Floats, fold_weights: Floats) -> Score:
    """A fold that has no value, as one without events has no AUC, is left out."""
    known = ~np.isnan(own + best)
    if not (count := how_many(known)):
        return Score(math.nan, math.nan, math.nan, own)
    shares, gaps = fold_weights[known] / fold_weights[known].sum(), own[known] - best[known]
    spread = np.sum((shares * (gaps - shares @ gaps)) ** 2) * count / (count - 1) if count > 1 else math.nan
    return Score(float(shares @ own[known]), float(shares @ gaps), math.sqrt(spread), own)


@dataclass(repr=False)
class Comparison(Shown):
    """Print it, look a score up as `comparison["spline"]["log_loss"]`, or take `to_frame()` or `to_dict()`."""

    facts: dict[str, str]
    scores: dict[str, dict[str, Score]]  # of the models that ran, the best first
    failures: dict[str, str]
    leaks: list[Leak]
    notes: list[str]

    @classmethod
    def of(
        cls, runs: list[Run], fold_weights: Floats, facts: dict[str, str], leaks: list[Leak], notes: list[str]
    ) -> Comparison:
        def loss(run: Run) -> float:
            measure, folds = next(iter(run.folds.items()))
            return float(fold_weights @ folds) * (-1 if measure == "log_likelihood" else 1)

        ranked = sorted((run for run in runs if run.error is None), key=loss)
        scores = {
            run.name: {name: _score(folds, ranked[0].folds[name], fold_weights) for name, folds in run.folds.items()}
            for run in ranked
        }
        return cls(facts, scores, {run.name: run.error for run in runs if run.error is not None}, leaks, notes)

    @property
    def best(self) -> str:
        """The model of least log loss or, for a number, of greatest log-likelihood."""
        return next(iter(self.scores))

    @property
    def as_good(self) -> list[str]:
        """The other models that a paired t-test at 5% cannot tell from the best."""
        firsts = {name: next(iter(scores.values())) for name, scores in self.scores.items() if name != self.best}
        return [
            name
            for name, score in firsts.items()
            if abs(score.difference) <= stdtrit(len(score.folds) - 1, (1 + _CONFIDENCE) / 2) * score.standard_error
        ]

    def __getitem__(self, model: str) -> dict[str, Score]:
        if model in self.failures:
            raise InputError(f"{model} failed: {self.failures[model]}")
        if model not in self.scores:
            raise InputError(f"there is no model {model!r}; the models are {listed(self.scores, 30)}")
        return self.scores[model]

    def _rows(self) -> list[dict[str, Any]]:
        rows = []
        for name in [*self.scores, *self.failures]:
            row: dict[str, Any] = {"model": name}
            for measure in self[self.best]:
                figures = self.scores[name][measure][:3] if name in self.scores else [math.nan] * 3
                row |= zip((measure, f"{measure}_difference", f"{measure}_se"), map(_finite, figures), strict=True)
            rows.append(row | {"error": self.failures.get(name)})
        return rows

    def to_frame(self) -> pl.DataFrame:
        """A row for each model, as a Polars frame."""
        import polars as pl

        rows = self._rows()
        return pl.DataFrame(rows, {name: pl.String if name in ("model", "error") else pl.Float64 for name in rows[0]})

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON can hold it."""
        models = self._rows()
        for row, scores in zip(models, self.scores.values(), strict=False):
            row["folds"] = {measure: list(map(_finite, score.folds.tolist())) for measure, score in scores.items()}
        facts = {heading.lower(): fact for heading, fact in self.facts.items()}
        leaks = [leak._asdict() for leak in self.leaks]
        return facts | {
            "best": self.best,
            "as_good": self.as_good,
            "models": models,
            "leaks": leaks,
            "notes": self.notes,
        }

    def _shown(self) -> tuple[list[Grid], list[str]]:
        best = self[self.best]
        headings = [_HEADINGS[measure] for measure in best]
        # A column's numbers share their decimals, so that they line up.
        digits = {measure: _decimals(score.value, measure) for measure, score in best.items()}

        def row(name: str, field: str) -> list[str]:
            figures = {measure: getattr(score, field) for measure, score in self.scores[name].items()}
            return [name, *("" if math.isnan(x) else f"{x:z,.{digits[measure]}f}" for measure, x in figures.items())]

        values = [row(name, "value") for name in self.scores]
        failed = [[name, f"failed: {why}"] for name, why in self.failures.items()]
        grids = [Grid(list(self.facts.items()), 2, has_header=False), Grid([["Model", *headings], *values, *failed])]
        notes = [*(f"Warning: {leak}" for leak in self.leaks), f"The best is {self.best}, by {headings[0].lower()}."]
        if errors := [row(name, "standard_error") for name in self.scores if name != self.best]:
            title = f"Paired standard errors of each difference from {self.best}"
            grids.append(Grid([["Model", *headings], *errors], title=title))
            tied = ", ".join(self.as_good)
            notes[-1] += f" Not clearly worse: {tied}." if tied else " Every other is clearly worse."
        return grids, notes + self.notes


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _decimals(value: float, measure: str) -> int:
    if measure == "fit_seconds":
        return 3
    in_own_units = measure in ("expected_cost", "pinball_loss", "interval_width") and 0 < abs(value) < math.inf
    return max(3 - math.floor(math.log10(abs(value))), 0) if in_own_units else 4
