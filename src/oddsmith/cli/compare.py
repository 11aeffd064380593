"""`oddsmith compare`"""

import json
from functools import partial
from typing import Annotated

import typer

from oddsmith.cli.options import (
    BaseRate,
    Categorical,
    CostFile,
    DataFile,
    Ignore,
    MissCost,
    Numeric,
    Positive,
    ReviewCost,
    Target,
    TaskChoice,
    Use,
    Weight,
    refuse_options,
)
from oddsmith.cli.startup import starting
from oddsmith.data.files.options import AS_IT_COMES, Reading
from oddsmith.selection.catalogue import Model, Task


def compare(
    data: DataFile,
    target: Target,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="NAME",
            help=f"One of {', '.join(Model)}, or a scikit-learn classifier's class. Repeat it, or use commas. "
            "Settings follow in quotes, as in 'spline interactions=true'.",
        ),
    ] = None,
    folds: Annotated[int, typer.Option(metavar="COUNT", min=2, max=100, help="How many folds.")] = 5,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Keep rows that share a value, such as a customer, in one fold."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Predict each period from the rows before it.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
    task: TaskChoice = None,
    use: Use = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    weight: Weight = None,
    positive: Positive = None,
    base_rate: BaseRate = None,
    miss_cost: MissCost = None,
    review_cost: ReviewCost = None,
    costs: CostFile = None,
    seed: Annotated[int, typer.Option(metavar="NUMBER", min=0, max=2**32 - 1, help="It deals the folds.")] = 0,
    reading: Reading = AS_IT_COMES,
) -> None:
    """Cross-validate models on the same folds, and say which is best and how surely."""
    if group is not None and time is not None:
        raise typer.BadParameter("folds are by --group or by --time, and not by both.")
    with starting():
        from oddsmith.cli.contest import Contest
        from oddsmith.cli.costs import CostOptions
        from oddsmith.cli.entrants import named_models
        from oddsmith.cli.parameters import check_for_some_task
        from oddsmith.cli.training import Roles

    check_for_some_task(partial(named_models, models or []), [task] if task else list(Task))
    options = CostOptions(miss_cost, review_cost, costs, None, reading)
    options.check(needed=False)
    roles = Roles(target, weight, use or [], ignore or [], categorical or [], numeric or [])
    contest = Contest(data, reading, roles, task, group, time)
    if contest.training.task is Task.REGRESSION:
        for_classes = options.options | {"--positive": positive, "--base-rate": base_rate}
        refuse_options(for_classes, f"classes, and {target!r} is taken as a number ({contest.training.why_task})")
    comparison = contest.run(models, options, positive, base_rate, folds, seed)
    print(json.dumps(comparison.to_dict(), indent=1, allow_nan=False) if as_json else comparison)
