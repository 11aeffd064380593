"""Work on many rows, a strip at a time, so that NumPy's arrays stay in cache and every core has a share."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from oddsmith.arrays import Array
from oddsmith.kernels.threads import map_slices, serial_blas

_CELLS = 1 << 16


def over_rows[Result](task: Callable[[slice], Result], n_rows: int, width: int) -> list[Result]:
    """For a kernel, which needs no cache of its own and so takes longer runs."""
    share = max(4 * _CELLS // width, 1)
    return [task(slice(0, n_rows))] if n_rows <= share else map_slices(task, n_rows, share)


def in_strips(answer: Callable[[slice], Array], n_rows: int, width: int = 1, parallel: bool = True) -> Array:
    """The answers for all the rows, of which each takes about `width` numbers."""
    if n_rows <= (share := max(_CELLS // width, 1)):
        return answer(slice(0, n_rows))
    first = answer(slice(0, 1))  # It also settles whatever `answer` caches.
    out = np.empty((n_rows, *first.shape[1:]), first.dtype)

    def fill(rows: slice) -> None:
        out[rows] = answer(rows)

    map_slices(fill, n_rows, share, parallel)
    return out


def drawn_in_strips(
    draw: Callable[[int, np.random.Generator], Array],
    n_rows: int,
    width: int,
    random: np.random.Generator,
    parallel: bool,
) -> Array:
    """Each strip has a stream of its own, so threads change no draw."""
    if n_rows * width <= _CELLS:
        with serial_blas if width > 1 else nullcontext():
            return draw(n_rows, random)
    seed = random.integers(2**63, size=2).tolist()

    def strip(rows: slice) -> Array:
        return draw(rows.stop - rows.start, np.random.Generator(np.random.SFC64([*seed, rows.start])))

    with serial_blas:
        return in_strips(strip, n_rows, width, parallel)
