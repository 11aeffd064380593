"""`oddsmith decide`"""

from typing import Annotated

import typer

from oddsmith.cli.console import load_kernels
from oddsmith.cli.options import BaseRate, ModelFile, Positive, Reasons, Results, Rows


def _cost(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN|NUMBER", help=description, show_default=False)


def decide(
    model: ModelFile,
    data: Rows,
    miss_cost: Annotated[str | None, _cost("For classes: the loss if an event is passed.")] = None,
    review_cost: Annotated[str | None, _cost("For classes: the cost of reviewing a row.")] = None,
    output: Results = None,
    base_rate: BaseRate = None,
    positive: Positive = None,
    reasons: Reasons = None,
    over_cost: Annotated[
        str | None, _cost("For a number: the cost of each unit by which the action is above it.")
    ] = None,
    under_cost: Annotated[
        str | None, _cost("For a number: the cost of each unit by which the action is below it.")
    ] = None,
) -> None:
    """Choose what is expected to cost least: to review each row or pass it, or how much to allow for a number."""
    load_kernels()
    from oddsmith.cli.actions import choose_amounts, choose_reviews
    from oddsmith.cli.classified import Classified
    from oddsmith.cli.scoring import Scoring

    reviews = {"--miss-cost": miss_cost, "--review-cost": review_cost}
    amounts = {"--over-cost": over_cost, "--under-cost": under_cost}
    scoring = Scoring(model, data, output, [cost for cost in (reviews | amounts).values() if cost])
    scoring.check_options(reviews | {"--base-rate": base_rate, "--positive": positive, "--reasons": reasons}, amounts)
    needed = reviews if scoring.is_of_classes else amounts
    costs = {option: cost for option, cost in needed.items() if cost is not None}
    if len(costs) < len(needed):
        raise typer.BadParameter(f"{model} needs both {' and '.join(needed)}.")
    if scoring.is_of_classes:
        choose_reviews(scoring, Classified(scoring, base_rate, positive), costs, reasons)
    else:
        choose_amounts(scoring, costs)
