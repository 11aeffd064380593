"""The rectified linear unit, in place. NumPy takes several times as long over it as over a layer's product."""

from numba import types

from oddsmith.arrays import Array
from oddsmith.kernels.jit import kernel, reads, with_gpu_form, writes

_REALS = types.float32, types.float64


@with_gpu_form
@kernel(*[(writes(real), reads(real)) for real in _REALS])
def keep_where_positive(values: Array, gates: Array) -> None:
    """Zero the others, but for any that is not finite, so that divergence still shows."""
    for i in range(values.size):
        value = values[i]
        values[i] = value if gates[i] > 0 else value - value


@with_gpu_form
@kernel(*[(writes(real),) for real in _REALS])
def rectify(values: Array) -> None:
    for i in range(values.size):
        value = values[i]
        values[i] = value if value > 0 else value - value
