"""How kernels are compiled.

Kernels are serial and release the GIL; `threads` runs them in parallel. Each states its signature and is
compiled on import, so no input can cause a compilation later.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from importlib import import_module
from typing import Any, cast

from numba import njit, types

from oddsmith.devices import is_on_gpu

# Sums may be reordered, which lets them vectorise. `nnan` and `ninf` stay off: NaN marks a missing value.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDERED = {"contract", "reassoc", "nsz"}


def reads(dtype: Any, ndim: int = 1, layout: str = "C") -> Any:
    """The type of an array that a kernel only reads. Writable arrays are accepted too."""
    return types.Array(dtype, ndim, layout, readonly=True)


def writes(dtype: Any, ndim: int = 1) -> Any:
    return types.Array(dtype, ndim, "C")


# The parts of a block.
NUMBERS = reads(types.float64, 2, "A")
CODES = reads(types.uint32, 2)
TARGET = reads(types.uint32)
WEIGHT = reads(types.float64)


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """LLVM calls back into Python through ctypes, which swallows a KeyboardInterrupt."""
    hook, swallowed = sys.unraisablehook, []
    sys.unraisablehook = lambda lost: swallowed.append(lost) if lost.exc_type is KeyboardInterrupt else hook(lost)
    try:
        yield
    finally:
        sys.unraisablehook = hook
        if swallowed:
            raise KeyboardInterrupt


def kernel[Function: Callable[..., Any]](*signatures: tuple[Any, ...]) -> Callable[[Function], Function]:
    """Compile a function that Python calls, and keep the machine code on disk."""

    def compile_now(function: Function) -> Function:
        compiler = partial(njit, list(signatures), fastmath=_REORDERED, **_OPTIONS)
        with suppress(RuntimeError), heeding_ctrl_c():  # Numba may find no folder that it can write to.
            return compiler(cache=True)(function)
        with heeding_ctrl_c():
            return compiler()(function)

    return compile_now


def with_gpu_form[Function: Callable[..., Any]](function: Function) -> Function:
    """If the first argument lies on the GPU, call the function of the same module and name in `kernels.gpu`."""
    module, name = function.__module__.replace(".kernels.", ".kernels.gpu."), function.__name__

    @wraps(function, updated=())
    def either(*arguments: Any) -> Any:
        return (getattr(import_module(module), name) if is_on_gpu(arguments[0]) else function)(*arguments)

    return cast(Function, either)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return njit(fastmath=_REORDERED, no_cpython_wrapper=True, **_OPTIONS)(function)


def scalar[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that is inlined into loops, with its arithmetic in the order written."""
    return njit(fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
