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
_ONCE = "It takes about half a minute, on the first run only."
_EVERY_TIME = "To do so only once, set NUMBA_CACHE_DIR to a folder that you can write to."


@contextmanager
def starting(group: str = "logistic") -> Iterator[None]:
    """For a command's imports. If they compile, say so, and compile this `group` here and the others elsewhere."""
    with working("Starting"), _without_garbage_collection(), ExitStack() as others:
        from numba.core import event

        class Announcer(event.Listener):
            has_compiled = is_kept = False

            def on_start(self, started: Any) -> None:
                if not self.has_compiled:
                    self.has_compiled, self.is_kept = True, started.data["dispatcher"].stats.cache_path is not None
                    typer.echo(f"Compiling for this machine. {_ONCE if self.is_kept else _EVERY_TIME}", sys.stderr)
                    for name in _KERNELS.keys() - {group} if self.is_kept else ():
                        others.enter_context(_compiling(name))

            def on_end(self, ended: Any) -> None:
                pass

        with event.install_listener("numba:compile", announcer := Announcer()):
            import_module("oddsmith.kernels.sampling")  # Every fit and every answer needs it.
            yield
            for module in _KERNELS[group] if announcer.is_kept else ():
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
