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
    POLYNOMIAL = "polynomial"
    SPLINE = "spline"
    MLP = "mlp"
    KDE = "kde"
    QDA = "qda"
    LDA = "lda"
    NAIVE_BAYES = "naive-bayes"
    MIXTURE = "mixture"


# Each model's estimator, and its function or density.
_MAKERS = {
    Model.LOGISTIC: ("LogisticRegression",),
    Model.POLYNOMIAL: ("LogisticRegression", "Polynomial"),
    Model.SPLINE: ("LogisticRegression", "Spline"),
    Model.MLP: ("LogisticRegression", "MLP"),
    Model.KDE: ("BayesClassifier", "KDE"),
    Model.QDA: ("QDA",),
    Model.LDA: ("LDA",),
    Model.NAIVE_BAYES: ("NaiveBayes",),
    Model.MIXTURE: ("BayesClassifier", "GaussianMixture"),
}


def _estimator(model: Model, assignments: list[str]) -> Any:
    import oddsmith as od
    from oddsmith.cli.parameters import set_parameters

    kind, *parts = (getattr(od, name) for name in _MAKERS[model])
    estimator = kind(*(part() for part in parts))
    set_parameters(estimator, assignments)
    return estimator


def _columns(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"{description} Repeat it, or use commas.", show_default=False)


def fit(
    data: DataFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column of classes to predict.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Where to save the model.")] = None,
    model: Annotated[Model, typer.Option(help="The kind of model.")] = Model.LOGISTIC,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="A parameter of the model, such as C=1 or degree=3. Repeat it."
        ),
    ] = None,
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

    estimator = _estimator(model, assignments or [])
    roles = Roles(target, weight, ignore or [], categorical or [], numeric or [])
    with about(data):
        with working(f"Reading {data}"):
            training = read_training(data, roles)
        event, why = choose_event(training, positive, base_rate)
        with working(f"Fitting a {model} model"):
            estimator.set_params(positive=event, base_rate=base_rate)
            estimator.fit(training.features, training.labels, training.weight)
    with ExitStack() as files:  # Neither file appears unless both can.
        if plot is not None:
            from oddsmith.cli.regions import picture

            with working("Drawing"):
                files.enter_context(replacing(plot)).write(picture(estimator, training, plot.suffix.lower()[1:]))
        if output is not None:
            with working(f"Saving {output}"):
                save(estimator, output)
    print_assumptions(estimator, training, why, output, plot)
