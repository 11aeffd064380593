"""`oddsmith decide`"""

from functools import partial

import typer

from oddsmith.cli.options import (
    BaseRate,
    Budget,
    CostFile,
    MissCost,
    ModelFile,
    OutcomeColumn,
    OverCost,
    Positive,
    Reasons,
    Results,
    ReviewCost,
    Rows,
    Strict,
    UnderCost,
    check_destination,
)
from oddsmith.cli.startup import starting
from oddsmith.data.files.options import AS_IT_COMES, Reading


def decide(
    model: ModelFile,
    data: Rows,
    miss_cost: MissCost = None,
    review_cost: ReviewCost = None,
    output: Results = None,
    costs: CostFile = None,
    budget: Budget = None,
    base_rate: BaseRate = None,
    positive: Positive = None,
    reasons: Reasons = None,
    over_cost: OverCost = None,
    under_cost: UnderCost = None,
    target: OutcomeColumn = None,
    strict: Strict = False,
    reading: Reading = AS_IT_COMES,
) -> None:
    """Choose what is expected to cost least: an action for each row, or how much to allow for a number."""
    check_destination(output, *filter(None, [costs]))
    with starting():
        from oddsmith.cli.actions import choose_actions
        from oddsmith.cli.amounts import choose_amounts
        from oddsmith.cli.classified import Classified
        from oddsmith.cli.costs import CostOptions
        from oddsmith.cli.scoring import Scoring

    options = CostOptions(miss_cost, review_cost, costs, budget, reading)
    amounts = {"--over-cost": over_cost, "--under-cost": under_cost}
    scoring = Scoring(model, data, output, reading, strict, [*options.words, *amounts.values(), target])
    scoring.check_options(
        options.options | {"--base-rate": base_rate, "--positive": positive, "--reasons": reasons}, amounts
    )
    if scoring.is_of_classes:
        options.check(needed=True)
        choose_actions(scoring, partial(Classified, base_rate=base_rate, positive=positive), options, reasons, target)
    elif over_cost is None or under_cost is None:
        raise typer.BadParameter(f"{model} needs both --over-cost and --under-cost.")
    else:
        choose_amounts(scoring, {"--over-cost": over_cost, "--under-cost": under_cost}, target)
