"""Arguments that several commands share."""

import inspect
import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from oddsmith.data.files.options import STANDARD_STREAM
from oddsmith.data.files.paths import is_several, matching
from oddsmith.errors import InputError
from oddsmith.selection.catalogue import Task

_TABLE = "A CSV, TSV, Parquet, Arrow, xlsx or JSON Lines file; a folder or a quoted pattern; or - for standard input"
_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `oddsmith fit`.")]
DataFile = Annotated[Path, typer.Argument(metavar="DATA", help=f"{_TABLE}.")]
Rows = Annotated[list[str], typer.Argument(metavar="DATA", help=f"{_TABLE}; or one row typed as COLUMN=VALUE ...")]
Results = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", help="A .csv, .tsv, .parquet, .arrow or .jsonl file. Without it, CSV goes to stdout."
    ),
]
Strict = Annotated[
    bool, typer.Option("--strict", help="Make new levels, new blanks and values far outside training an error.")
]
BaseRate = Annotated[
    float | None, typer.Option(metavar="SHARE", help="The event's true share, if the training rows were undersampled.")
]
Positive = Annotated[str | None, typer.Option(metavar="CLASS", help="The event class. Of two, `fit` takes the rarer.")]
Reasons = Annotated[
    int | None, typer.Option(metavar="COUNT", min=1, help="Add the columns that move each row's score most.")
]


def _columns(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"{description} Repeat it, or use commas.", show_default=False)


Target = Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict: classes or a number.")]
TaskChoice = Annotated[
    Task | None, typer.Option(help="Take the target as classes or as a number, whatever it looks like.")
]
Use = Annotated[list[str] | None, _columns("A column to predict from; all others are then left out.")]
Ignore = Annotated[list[str] | None, _columns("A column to leave out.")]
Categorical = Annotated[list[str] | None, _columns("A column of categories, whatever it looks like.")]
Numeric = Annotated[list[str] | None, _columns("A column of numbers, even if it looks like an ID.")]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="A column of row weights.")]


def _cost(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN|NUMBER", help=description, show_default=False)


MissCost = Annotated[str | None, _cost("For classes: the loss if an event is passed.")]
ReviewCost = Annotated[str | None, _cost("For classes: the cost of reviewing a row.")]
OverCost = Annotated[str | None, _cost("For a number: the cost of each unit by which the action is above it.")]
UnderCost = Annotated[str | None, _cost("For a number: the cost of each unit by which the action is below it.")]
CostFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="For classes: a table of costs, with a row an action and a column a class."),
]
Budget = Annotated[
    int | None, typer.Option(metavar="COUNT", min=0, help="Review at most this many rows: those that save most.")
]
OutcomeColumn = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The true outcomes, if they are not under the name that was fitted."),
]


def add_options(command: Callable[..., None], options: dict[str, tuple[Any, Any]], instead_of: str = "") -> None:
    """Show Typer more parameters than a wrapped command has: each one's annotation and default, by its name."""
    parameters = [each for each in inspect.signature(command).parameters.values() if each.name != instead_of]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        for name, (annotation, default) in options.items()
    ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}


def refuse_options(options: dict[str, Any], purpose: str) -> None:
    """An option that does not apply is never just ignored."""
    for option, value in options.items():
        if value is not None:
            raise InputError(f"{option} is for {purpose}")


def check_destination(output: Path | None, *inputs: Path, option: str = "-o") -> None:
    """Refuse before the work what would fail, or destroy an input, after it."""
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder; {option} needs a file name")
    if not output.parent.is_dir():
        raise InputError(f"{output}: there is no folder {output.parent}")
    if output.is_file() and _is_among(output.stat(), inputs):
        raise InputError(f"{output} is an input of this command; choose another name for {option}")


def check_stdout(*inputs: Path) -> None:
    if stat.S_ISREG((status := os.fstat(1)).st_mode) and _is_among(status, inputs):
        emptied = ", and the shell has emptied that file" * (not status.st_size)
        raise InputError(f"standard output goes to an input of this command{emptied}; send it to another file")


def _is_among(status: os.stat_result, inputs: tuple[Path, ...]) -> bool:
    files = (file for path in inputs for file in (matching(path) if is_several(path) else [path]))
    present = [path for path in files if path == STANDARD_STREAM or path.exists()]
    return any(os.path.samestat(status, os.fstat(0) if path == STANDARD_STREAM else path.stat()) for path in present)


def check_picture(plot: Path | None, data: Path, output: Path | None) -> None:
    check_destination(plot, data, option="--plot")
    if plot is not None and plot.suffix.lower() not in _PICTURE_SUFFIXES:
        raise InputError(f"{plot}: --plot writes {', '.join(_PICTURE_SUFFIXES)}")
    if plot is not None and output is not None and plot.resolve() == output.resolve():
        raise InputError(f"{plot}: --plot and -o need different files")
