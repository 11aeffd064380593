"""What commands tell the person at the terminal. All of it goes to stderr."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich.cells import cell_len

from oddsmith.errors import InputError, LeftOutWarning
from oddsmith.tabulate import printable

if TYPE_CHECKING:
    from oddsmith.data.files.large import LargeScan
    from oddsmith.data.files.scan import Scan

_NAMED = ""  # An error's file, once its message has that.
_NO_FONT = "no installed font has some of the letters in the picture; install one for their script, such as Noto"

Facts = list[tuple[str, str]]  # headings, each with its fact


def note(message: str) -> None:
    typer.echo(message, err=True)


def print_columns(facts: Facts) -> None:
    """Headings, with their facts lined up beside them, on stdout. A file's text cannot command the terminal."""
    lines = [(printable(heading), printable(fact)) for heading, fact in facts]
    width = max(cell_len(heading) for heading, _ in lines)
    print("\n".join(f"{heading}{' ' * (width - cell_len(heading))}  {fact}".rstrip() for heading, fact in lines))


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Show the activity and its time so far, at a terminal only. Warnings become plain lines."""
    with warnings.catch_warnings(record=True) as caught, _spinner(activity) if sys.stderr.isatty() else nullcontext():
        warnings.simplefilter("ignore", LeftOutWarning)  # `fit` lists those columns itself.
        yield
    messages = (str(warning.message) for warning in caught)
    for message in dict.fromkeys(_NO_FONT if message.startswith("Glyph ") else message for message in messages):
        note(f"warning: {message}")


def _spinner(activity: str) -> AbstractContextManager[Any]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    progress.add_task(activity)
    return progress


@contextmanager
def about(source: Path | str | Scan | LargeScan) -> Iterator[None]:
    """Name the file in any complaint about input."""
    try:
        yield
    except InputError as error:
        if error.file == _NAMED:
            raise
        if isinstance(source, Path | str):
            named = InputError(f"{error.file or source}: {error.describe()}")
        else:
            named = InputError(source.describe(error))
        named.file = _NAMED
        raise named from None


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """For another library's chatter, which may come from compiled code."""
    sys.stdout.flush()
    with _diverted(1, 2), redirect_stdout(sys.stderr):
        yield


@contextmanager
def quiet_stderr() -> Iterator[None]:
    """Polars prints a trace for some damaged files, before it raises the error that we word."""
    sys.stderr.flush()
    with Path(os.devnull).open("wb") as nowhere, _diverted(2, nowhere.fileno()):
        yield


@contextmanager
def _diverted(descriptor: int, to: int) -> Iterator[None]:
    kept = os.dup(descriptor)
    os.dup2(to, descriptor)
    try:
        yield
    finally:
        os.dup2(kept, descriptor)
        os.close(kept)
