"""Short names for array types, and the empty array."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Codes = NDArray[np.uint32]

NOTHING: Floats = np.empty(0)  # What a kernel is given in place of None.


class Interval(NamedTuple):
    lower: Floats
    upper: Floats


def brief(result: Any) -> str:
    """A named tuple's repr, with each array as its shape and other compound parts left out."""
    fields = [
        f"{name}=<{' x '.join(map(str, value.shape))}>" if isinstance(value, np.ndarray) else f"{name}={value!r}"
        for name, value in result._asdict().items()
        if not isinstance(value, tuple)
    ]
    return f"{type(result).__name__}({', '.join(fields)})"


def how_many(mask: Array) -> int:
    return int(np.count_nonzero(mask))


def is_sparse(numbers: object) -> bool:
    """Whether a block's numbers are `kernels.sparse.SparseRows`, which this need not import."""
    return type(numbers) is not np.ndarray and hasattr(numbers, "n_stored")


def as_dense(numbers: Any) -> Floats:
    return numbers.toarray() if is_sparse(numbers) else numbers
