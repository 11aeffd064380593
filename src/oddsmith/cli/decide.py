"""`oddsmith decide`"""

from typing import TYPE_CHECKING, Annotated

import typer

from oddsmith.cli.console import about, load_kernels, note
from oddsmith.cli.options import BaseRate, DataFile, ModelFile, Positive, Reasons, Results
from oddsmith.errors import InputError, counted

if TYPE_CHECKING:
    import polars as pl

    from oddsmith.arrays import Floats


def decide(
    model: ModelFile,
    data: DataFile,
    miss_cost: Annotated[str, typer.Option(metavar="COLUMN|NUMBER", help="The loss if an event is passed.")],
    review_cost: Annotated[str, typer.Option(metavar="COLUMN|NUMBER", help="The cost of reviewing a row.")],
    output: Results = None,
    base_rate: BaseRate = None,
    positive: Positive = None,
    reasons: Reasons = None,
) -> None:
    """Review each row or pass it, whichever is expected to cost less."""
    load_kernels()
    import numpy as np
    import polars as pl

    from oddsmith.cli.scoring import Scoring
    from oddsmith.decision.review import review_queue

    scoring = Scoring(model, data, output, base_rate, positive)
    event = scoring.event_position()
    with about(data):
        costs = (_costs(scoring.frame, miss_cost, "--miss-cost"), _costs(scoring.frame, review_cost, "--review-cost"))
    review, saving = review_queue(scoring.probabilities[:, event], *costs)
    scoring.added.append(pl.Series("action", ["pass", "review"]).gather(review.astype(np.uint32)))
    scoring.added.append(pl.Series("expected_saving", saving, nan_to_null=True))
    scoring.add_reasons(reasons, for_event=True)
    scoring.write()
    note(
        f"Review {review.sum():,} of {counted(len(review), 'row')} for the event {scoring.model.classes_[event]}: "
        f"an expected saving of {np.nansum(saving[review]):,.2f} over reviewing none."
    )
    for option, cost in zip((miss_cost, review_cost), costs, strict=True):
        if (unknown := np.flatnonzero(np.isnan(cost))).size:
            note(
                f"warning: the cost {option!r} is missing in {counted(unknown.size, 'row')}, first in row "
                f"{unknown[0] + 1}. A row with no cost goes to review, with a blank expected_saving."
            )


def _costs(frame: "pl.DataFrame", column_or_number: str, option: str) -> "Floats":
    import numpy as np

    from oddsmith.cli.columns import numeric_column
    from oddsmith.data.spelling import parse_number

    number = None if column_or_number in frame.columns else parse_number(column_or_number)
    if number is not None:
        if not 0 <= number < np.inf:
            raise InputError(f"{option} must be a column or a finite number, 0 or more, but is {column_or_number!r}")
        return np.full(len(frame), number)
    costs = numeric_column(frame, column_or_number)
    # A negative loss is a refund, but no review earns money.
    if (bad := np.isinf(costs) | ((costs < 0) & (option == "--review-cost"))).any():
        row = int(bad.argmax())
        raise InputError(f"{costs[row]:g} cannot be a {option}", column=column_or_number, row=row)
    return costs
