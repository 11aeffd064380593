"""Where arrays lie and where work runs. Nothing here imports CuPy until a GPU is asked for."""

import sys
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.errors import InputError

DEVICES = ("cpu", "cuda")
_CUDA_MEMORY = (2, 13)  # DLPack's codes for plain and managed memory
_MOST_TILE_CELLS, _BYTES_A_TILE_CELL = 1 << 26, 512  # Working arrays take about a fifth of the GPU's memory.

_is_using_gpu: ContextVar[bool] = ContextVar("is_using_gpu", default=False)
is_using_gpu = _is_using_gpu.get


def is_on_gpu(data: Any) -> bool:
    """Whether it is a CuPy array, or another library's array in CUDA memory."""
    if (kind := type(data)) is np.ndarray or not hasattr(kind, "__dlpack_device__"):
        return False
    try:
        return data.__dlpack_device__()[0] in _CUDA_MEMORY
    except TypeError:  # An Arrow array that DLPack cannot describe.
        return False


@cache
def cupy() -> Any:
    """The module, or an error that says why no GPU can be used."""
    if not (sys.modules.get("cupy") or (find_spec("cupy") and find_spec("numba_cuda"))):
        raise InputError("a GPU needs CuPy and numba-cuda; install oddsmith with its gpu extra, or use the cpu device")
    try:
        module = import_module("cupy")
        module.cuda.runtime.memGetInfo()
    except (ImportError, RuntimeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"no CUDA GPU can be used here ({cause}); use the cpu device") from None
    return module


def wants_gpu(device: Any) -> bool:
    if not isinstance(device, str) or device not in DEVICES:
        raise InputError(f'device must be "cpu" or "cuda", but is {device!r}. CUDA_VISIBLE_DEVICES chooses among GPUs')
    return device == "cuda"


class running_on:
    """A context in which sources and kernel sums use the GPU, if `device` names it or `data` lies there.

    `inner` is a model within the one that runs, whose own device counts too.
    """

    def __init__(self, device: Any, data: Any = None, inner: Any = None) -> None:
        self._is_gpu = wants_gpu(device) or is_on_gpu(data) or getattr(inner, "device", None) == "cuda"

    def __enter__(self) -> None:
        if self._is_gpu:
            cupy()
            self._token = _is_using_gpu.set(True)

    def __exit__(self, *exception: object) -> None:
        if self._is_gpu:
            _is_using_gpu.reset(self._token)


def namespace(array: Any) -> Any:
    """NumPy or CuPy, to make arrays that lie where this one does."""
    return cupy() if is_on_gpu(array) else np


def to_gpu(data: Any) -> Array:
    """As a CuPy array. What is already on the GPU is not copied."""
    xp = cupy()
    if not is_on_gpu(data):
        return xp.asarray(data)
    if isinstance(data, xp.ndarray) and not data.device.id:
        return data
    if number := data.__dlpack_device__()[1]:
        raise InputError(f"the array is on GPU {number}, and only the first is used; set CUDA_VISIBLE_DEVICES")
    return xp.from_dlpack(data.detach() if hasattr(data, "detach") else data)


def to_host(data: Any) -> Any:
    """A NumPy array in place of one on the GPU. Anything else is left as it is."""
    return cupy().asnumpy(to_gpu(data)) if is_on_gpu(data) else data


def beside(data: Any, other: Any) -> Any:
    """`data`, moved to where `other` lies."""
    return to_gpu(data) if data is not None and is_on_gpu(other) else to_host(data)


def where_work_runs(data: Any) -> Any:
    """A user's array on the GPU stays there for work that runs there, and is copied back for any other."""
    return (to_gpu(data) if is_using_gpu() else to_host(data)) if is_on_gpu(data) else data


def as_answer_to(data: Any, answer: Any) -> Any:
    """On the GPU if the user's `data` is, as a tensor for PyTorch's. Text cannot go there."""
    if not is_on_gpu(data) or answer.dtype.kind not in "fiub":
        return to_host(answer)
    is_tensor = (torch := sys.modules.get("torch")) is not None and isinstance(data, torch.Tensor)
    return torch.from_dlpack(to_gpu(answer)) if torch and is_tensor else to_gpu(answer)


@cache
def _capacity() -> int:
    return int(cupy().cuda.runtime.memGetInfo()[1])


def gpu_tile_cells() -> int:
    """The most numbers in one working array. A limit on CuPy's memory pool counts as the GPU's size."""
    return min((cupy().get_default_memory_pool().get_limit() or _capacity()) // _BYTES_A_TILE_CELL, _MOST_TILE_CELLS)


def fits_on_gpu(n_bytes: float) -> bool:
    """Whether that much can stay there and leave room to work."""
    pool = cupy().get_default_memory_pool()
    free = cupy().cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    free = min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free
    return bool(n_bytes + 150 * gpu_tile_cells() < free)
