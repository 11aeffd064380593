"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from oddsmith.errors import InputError

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `oddsmith fit`.")]
DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV or Parquet file.")]
Results = Annotated[
    Path | None, typer.Option("--output", "-o", help="A .csv or .parquet file. Without it, CSV goes to stdout.")
]
BaseRate = Annotated[
    float | None, typer.Option(metavar="SHARE", help="The event's true share, if the training rows were undersampled.")
]
Positive = Annotated[str | None, typer.Option(metavar="CLASS", help="The event class. Of two, `fit` takes the rarer.")]


def check_destination(output: Path | None, *inputs: Path, option: str = "-o") -> None:
    """Refuse before the work what would fail, or destroy an input, after it."""
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder; {option} needs a file name")
    if not output.parent.is_dir():
        raise InputError(f"{output}: there is no folder {output.parent}")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input of this command; choose another name for {option}")
