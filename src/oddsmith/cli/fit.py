"""`oddsmith fit`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from oddsmith.cli.console import about, working
from oddsmith.cli.options import (
    BaseRate,
    Categorical,
    DataFile,
    Ignore,
    Numeric,
    Positive,
    Target,
    TaskChoice,
    Use,
    Weight,
    check_destination,
    check_picture,
    refuse_options,
)
from oddsmith.cli.startup import starting
from oddsmith.data.files.options import AS_IT_COMES, SUFFIXES, Reading, suffix_of
from oddsmith.errors import InputError
from oddsmith.selection.catalogue import MAKERS, Model, Task, make_estimator


def fit(
    data: DataFile,
    target: Target,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Where to save the model.")] = None,
    task: TaskChoice = None,
    model: Annotated[
        Model | None,
        typer.Option(help="The kind of model: by default auto, a blend of the others, or kde for a number."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="A parameter of the model, such as C=1 or degree=3. Repeat it."
        ),
    ] = None,
    time_budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For the auto model: stop trying models after this long.")
    ] = None,
    use: Use = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    numeric: Numeric = None,
    weight: Weight = None,
    positive: Positive = None,
    base_rate: BaseRate = None,
    lower: Annotated[
        float | None, typer.Option(metavar="VALUE", help="The least that a numeric target can be.")
    ] = None,
    upper: Annotated[float | None, typer.Option(metavar="VALUE", help="The most that a numeric target can be.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a two-column classifier's regions, as .png, .svg or .pdf.")
    ] = None,
    reading: Reading = AS_IT_COMES,
) -> None:
    """Fit a model to a table, and print what it assumed."""
    check_destination(output, data)
    check_picture(plot, data, output)
    if output is not None and suffix_of(output) in SUFFIXES.keys() - {".json"}:
        raise InputError(f"{output}: -o is the model file here, so give it a name such as {output.stem}.odds")
    if task is not None and model not in (None, *MAKERS[task]):
        raise InputError(f"--task {task} takes --model {' or '.join(MAKERS[task])}, and not {model}")
    with starting():
        from oddsmith import save
        from oddsmith.cli.assumptions import print_assumptions
        from oddsmith.cli.parameters import check_for_some_task, set_parameters
        from oddsmith.cli.training import Roles, choose_event, read_training

    def estimator_for(task: Task) -> Any:
        estimator = make_estimator(task, model or next(iter(MAKERS[task])))
        set_parameters(estimator, assignments or [])
        return estimator

    if assignments:
        tasks = [each for each in Task if task in (None, each) and model in (None, *MAKERS[each])]
        check_for_some_task(estimator_for, tasks)
    roles = Roles(target, weight, use or [], ignore or [], categorical or [], numeric or [])
    training = read_training(data, reading, roles, task, model)
    model, why, settings = model or next(iter(MAKERS[training.task])), "", dict[str, Any]()
    if training.task is Task.REGRESSION:
        for_classes = {"--positive": positive, "--base-rate": base_rate, "--plot": plot}
        refuse_options(for_classes, f"classes, and {target!r} is taken as a number ({training.why_task})")
        if (lower, upper) != (None, None):
            settings["bounds"] = lower, upper
    else:
        refuse_options(
            {"--lower": lower, "--upper": upper}, f"a number, and {target!r} is taken as classes; see --task"
        )
        with about(training.source):
            event, why = choose_event(training, positive, base_rate)
        settings = {"positive": event, "base_rate": base_rate}
    if model is not Model.AUTO:
        refuse_options({"--time-budget": time_budget}, f"the auto model of classes, and this is {model}")
    elif time_budget is not None:
        settings["time_budget"] = time_budget
    estimator = estimator_for(training.task)
    if "bounds" in settings and estimator.bounds != "auto":
        raise InputError("give bounds with --lower and --upper or with --set, but not both")
    estimator.set_params(**settings)
    with about(training.source), working(f"Fitting the {model} model"):
        estimator.fit(training.features, training.labels, training.weight)
    estimator.target_name_ = training.roles.target
    with ExitStack() as files:  # Neither file appears unless both can.
        if plot is not None:
            from oddsmith.cli.pictures import pictured
            from oddsmith.cli.regions import picture

            with working("Drawing"):
                files.enter_context(pictured(picture(estimator, training), plot))
        if output is not None:
            with working(f"Saving {output}"):
                save(estimator, output)
    print_assumptions(estimator, training, why, output, plot)
