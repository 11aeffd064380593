"""`oddsmith fit`"""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from oddsmith.cli.console import about, load_kernels, working
from oddsmith.cli.options import BaseRate, DataFile, Positive, check_destination, check_picture
from oddsmith.data.atomic import replacing
from oddsmith.errors import InputError


class Model(StrEnum):
    LOGISTIC = "logistic"
    KDE = "kde"
    QDA = "qda"
    LDA = "lda"
    NAIVE_BAYES = "naive-bayes"
    MIXTURE = "mixture"


def _estimator(model: Model, **settings: Any) -> Any:
    import oddsmith as od

    if model in (Model.KDE, Model.MIXTURE):
        return od.BayesClassifier(od.KDE() if model is Model.KDE else od.GaussianMixture(), **settings)
    names = {Model.LOGISTIC: "LogisticRegression", Model.QDA: "QDA", Model.LDA: "LDA", Model.NAIVE_BAYES: "NaiveBayes"}
    return getattr(od, names[model])(**settings)


def _columns(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"{description} Repeat it, or use commas.", show_default=False)


def fit(
    data: DataFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column of classes to predict.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Where to save the model.")] = None,
    model: Annotated[Model, typer.Option(help="The kind of model.")] = Model.LOGISTIC,
    ignore: Annotated[list[str] | None, _columns("A column to leave out.")] = None,
    categorical: Annotated[list[str] | None, _columns("A column of categories, whatever it looks like.")] = None,
    numeric: Annotated[list[str] | None, _columns("A column of numbers, even if it looks like an ID.")] = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="A column of row weights.")] = None,
    positive: Positive = None,
    base_rate: BaseRate = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a two-column model's regions, as .png, .svg or .pdf.")
    ] = None,
) -> None:
    """Fit a model to a table, and print what it assumed."""
    check_destination(output, data)
    check_picture(plot, data, output)
    if output is not None and output.suffix.lower() in (".csv", ".parquet", ".pq"):
        raise InputError(f"{output}: -o is the model file here, so give it a name such as {output.stem}.odds")
    load_kernels()
    from oddsmith import save
    from oddsmith.cli.assumptions import print_assumptions
    from oddsmith.cli.training import Roles, choose_event, read_training

    roles = Roles(target, weight, ignore or [], categorical or [], numeric or [])
    with about(data):
        with working(f"Reading {data}"):
            training = read_training(data, roles)
        event, why = choose_event(training, positive, base_rate)
        with working(f"Fitting a {model} model"):
            estimator = _estimator(model, positive=event, base_rate=base_rate)
            estimator.fit(training.features, training.labels, training.weight)
    with ExitStack() as files:  # Neither file appears unless both can.
        if plot is not None:
            from oddsmith.cli.regions import picture

            with working("Drawing"):
                files.enter_context(replacing(plot)).write(picture(estimator, training, plot.suffix.lower()[1:]))
        if output is not None:
            save(estimator, output)
    print_assumptions(estimator, training, why, output, plot)
