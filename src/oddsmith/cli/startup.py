"""The slow start of a command: its imports, and on the first run the compiler."""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any

import typer

from oddsmith.cli.console import working

# Every module with a kernel, in groups that share few of them.
_KERNELS = {
    "logistic": ("linear", "gram", "moments", "sampling", "coordinates", "chances"),
    "density": ("compact", "pairwise", "binning", "splines", "dominance", "normal_masses"),
    "gaussians": ("gaussians", "posterior", "expansions", "rectifier"),
    "conditional": ("forecasts", "neighbours", "hats", "network"),
}


@contextmanager
def starting(group: str = "logistic") -> Iterator[None]:
    """For a command's imports. If they compile, say so, and compile this `group` here and the others elsewhere."""
    with working("Starting"), _without_garbage_collection(), ExitStack() as others:
        from numba.core import event

        class Announcer(event.Listener):
            has_compiled = False

            def on_start(self, started: Any) -> None:
                if not self.has_compiled:
                    self.has_compiled = True
                    message = "Compiling for this machine. It takes about 25 seconds, on the first run only."
                    typer.echo(message, sys.stderr)
                    for name in _KERNELS.keys() - {group}:
                        others.enter_context(_compiling(name))

            def on_end(self, ended: Any) -> None:
                pass

        with event.install_listener("numba:compile", announcer := Announcer()):
            import_module("oddsmith.kernels.sampling")  # Every fit and every answer needs it.
            yield
            for module in _KERNELS[group] if announcer.has_compiled else ():
                import_module(f"oddsmith.kernels.{module}")


def _compiling(group: str) -> subprocess.Popen[bytes]:
    imports = "; ".join(f"import oddsmith.kernels.{module}" for module in _KERNELS[group])
    return subprocess.Popen([sys.executable, "-P", "-c", imports], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Imports make a great many objects, and none is garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
