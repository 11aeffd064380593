"""The commands, and how a mistake becomes one line."""

import errno
import gc
import os
import signal
import sys
from typing import Annotated

import typer

from oddsmith import __version__
from oddsmith.cli.compare import compare
from oddsmith.cli.decide import decide
from oddsmith.cli.demo import demo
from oddsmith.cli.density.command import density
from oddsmith.cli.device import runs_on_a_device
from oddsmith.cli.explain import explain
from oddsmith.cli.fit import fit
from oddsmith.cli.predict import predict
from oddsmith.cli.reading import reads_a_table
from oddsmith.cli.report import report
from oddsmith.errors import InputError
from oddsmith.tabulate import printable

_READER_LEFT = 141  # as a shell reports a death by SIGPIPE

app = typer.Typer(
    help="Turn a table into probabilities, and probabilities into the cheapest decision.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (fit, predict, decide, compare, explain, report, density, demo):
    app.command()(command if command in (explain, demo) else runs_on_a_device(reads_a_table(command)))


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version or context.invoked_subcommand is None:
        typer.echo(f"oddsmith {__version__}" if version else context.get_help())
        raise typer.Exit


def run(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    try:
        return app(arguments, prog_name="oddsmith", standalone_mode=False) or 0
    except typer.TyperException as error:
        message, status = f"{error.format_message()} Try --help.", 2
    except InputError as error:
        message, status = error.describe(), 1
    except OSError as error:
        if os.strerror(errno.EPIPE) in str(error):  # A reader such as `head` has all that it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return _READER_LEFT
        message, status = f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
    except MemoryError:
        message, status = "there is not enough memory for this table", 1
    typer.echo(f"error: {printable(message)}", err=True)
    return status


def main() -> None:
    for name in ("SIGTERM", "SIGHUP"):  # Unwind as for Ctrl-C, so that no draft of an output is left.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, frame: sys.exit(128 + number))
    gc.disable()  # Until a command has made its imports.
    status = run()
    gc.freeze()  # Otherwise the interpreter would search every object for garbage as it exits.
    sys.exit(status)
