"""What commands tell the person at the terminal. All of it goes to stderr."""

import gc
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from oddsmith.errors import InputError, LeftOutWarning
from oddsmith.tabulate import printable

if TYPE_CHECKING:
    from oddsmith.data.files.large import LargeScan
    from oddsmith.data.files.scan import Scan

_NAMED = ""  # An error's file, once its message has that.
_NO_FONT = "no installed font has some of the letters in the picture; install one for their script, such as Noto"
_FEATURES = {"logistic": "oddsmith.discriminative.logistic", "density": "oddsmith.density.view"}
# Every module with a kernel, in groups that share few of them.
_KERNELS = {
    "logistic": ("linear", "gram", "moments", "sampling", "coordinates"),
    "density": ("compact", "pairwise", "binning", "splines", "dominance"),
    "gaussians": ("gaussians", "posterior", "expansions", "rectifier"),
    "conditional": ("forecasts", "neighbours", "hats", "network"),
}


def note(message: str) -> None:
    typer.echo(message, err=True)


def print_columns(facts: list[tuple[str, str]]) -> None:
    """Headings, with their facts lined up beside them, on stdout. A file's text cannot command the terminal."""
    from rich.cells import cell_len

    lines = [(printable(heading), printable(fact)) for heading, fact in facts]
    width = max(cell_len(heading) for heading, _ in lines)
    print("\n".join(f"{heading}{' ' * (width - cell_len(heading))}  {fact}".rstrip() for heading, fact in lines))


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Show the activity and its time so far, at a terminal only. Warnings become plain lines."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    progress.add_task(activity)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", LeftOutWarning)  # `fit` lists those columns itself.
        if console.file.isatty():
            with progress:
                yield
        else:
            yield
    messages = (str(warning.message) for warning in caught)
    for message in dict.fromkeys(_NO_FONT if message.startswith("Glyph ") else message for message in messages):
        note(f"warning: {message}")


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


def load_kernels(feature: str = "logistic") -> None:
    """Import a feature's kernels. If that means compiling, say so, and have other processes compile the rest."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, started: Any) -> None:
            if not self.said:
                self.said = True
                typer.echo("Compiling for this machine. It takes about 25 seconds, on the first run only.", sys.stderr)
                for modules in (modules for name, modules in _KERNELS.items() if name != feature):
                    imports = "; ".join(f"import oddsmith.kernels.{module}" for module in modules)
                    command = [sys.executable, "-P", "-c", imports]
                    others.enter_context(subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

        def on_end(self, ended: Any) -> None:
            pass

    with working("Starting"), ExitStack() as others, event.install_listener("numba:compile", Announcer()):
        gc.disable()  # Imports make millions of objects, and none is garbage.
        try:
            import_module(_FEATURES[feature])
        finally:
            gc.freeze()
            gc.enable()
