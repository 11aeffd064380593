"""The columns that `decide` adds, and what it says of them. Costs are by option: each a column or a number."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.cli.classified import Classified
from oddsmith.cli.columns import numeric_column
from oddsmith.cli.console import about, note, working
from oddsmith.cli.forecasts import SUMMARY, Question, answer
from oddsmith.cli.scoring import Scoring
from oddsmith.data.spelling import parse_number
from oddsmith.decision.costs import decide
from oddsmith.decision.review import review_queue
from oddsmith.errors import InputError, counted

if TYPE_CHECKING:
    from oddsmith.conditional.distribution import Distribution


def choose_reviews(scoring: Scoring, classified: Classified, options: dict[str, str], reasons: int | None) -> None:
    event, costs = classified.event_position(), _read_costs(scoring, options)
    review, saving = review_queue(classified.probabilities[:, event], *costs)
    scoring.added.append(pl.Series("action", ["pass", "review"]).gather(review.astype(np.uint32)))
    scoring.added.append(pl.Series("expected_saving", saving, nan_to_null=True))
    classified.add_reasons(reasons, for_event=True)
    scoring.write()
    note(
        f"Review {review.sum():,} of {counted(len(review), 'row')} for the event {scoring.model.classes_[event]}: "
        f"an expected saving of {np.nansum(saving[review]):,.2f} over reviewing none."
    )
    _warn_of_missing(options, costs, "goes to review, with a blank expected_saving")


def choose_amounts(scoring: Scoring, options: dict[str, str]) -> None:
    rows = scoring.score("predict_distribution")
    over, under = costs = _read_costs(scoring, options)
    unknown = np.isnan(over) | np.isnan(under)

    def choose(some: "Distribution", part: slice) -> Floats:
        each = {
            "over_cost": np.where(unknown[part], 1, over[part]),
            "under_cost": np.where(unknown[part], 1, under[part]),
        }
        try:
            return np.where(unknown[part], np.nan, decide(some, **each)[:2])
        except InputError as error:
            raise InputError(
                f"one cost is nothing beside the other: {error.args[0]}", row=part.start + error.row
            ) from None

    with about(scoring.source), working("Deciding"):
        *summary, action, expected = answer(rows, [*SUMMARY, Question(["action", "expected_cost"], choose)])
    scoring.added += [*summary, action.cast(pl.Int64) if rows.support.step else action, expected]
    scoring.write()
    decided = counted(len(action) - action.null_count(), "row")
    note(f"Chose an amount for {decided}, at an expected cost of {expected.sum():,.2f} in all.")
    _warn_of_missing(options, costs, "has a blank action and expected_cost")


def _warn_of_missing(options: dict[str, str], costs: list[Floats], treatment: str) -> None:
    for given, cost in zip(options.values(), costs, strict=True):
        if (unknown := np.flatnonzero(np.isnan(cost))).size:
            note(
                f"warning: the cost {given!r} is missing in {counted(unknown.size, 'row')}, first in row "
                f"{unknown[0] + 1}. A row with no cost {treatment}."
            )


def _read_costs(scoring: Scoring, options: dict[str, str]) -> list[Floats]:
    with about(scoring.source):
        return [_costs(scoring.frame, given, option) for option, given in options.items()]


def _costs(frame: pl.DataFrame, column_or_number: str, option: str) -> Floats:
    number = None if column_or_number in frame.columns else parse_number(column_or_number)
    if number is not None:
        if not 0 <= number < np.inf:
            raise InputError(f"{option} must be a column or a finite number, 0 or more, but is {column_or_number!r}")
        return np.full(len(frame), number)
    costs = numeric_column(frame, column_or_number)
    # A negative loss is a refund, but no review and no error earns money.
    if (bad := np.isinf(costs) | ((costs < 0) & (option != "--miss-cost"))).any():
        row = int(bad.argmax())
        raise InputError(f"{costs[row]:g} cannot be the {option}", column=column_or_number, row=row)
    return costs
