"""What the array forms are made of."""

from collections.abc import Iterator
from typing import Any

import cupy as xp

from oddsmith.arrays import Array
from oddsmith.devices import gpu_tile_cells
from oddsmith.kernels.gpu import fused

BLOCKS = 1_056  # Enough to fill any GPU, and fixed so that sums are the same on all.
_ROWS_A_PRODUCT, _MOST_PRODUCT_CELLS = 2_048, 1 << 23
_SLOTS = 1 << 14


def launch(kernel: Any, blocks: int | tuple[int, int], threads: int, *arguments: Any) -> None:
    fused.launch(kernel, blocks, threads, xp.cuda.get_current_stream().ptr, *arguments)


def row_slices(n_rows: int, width: int) -> Iterator[slice]:
    """Runs short enough to hold `width` numbers for each row."""
    step = max(gpu_tile_cells() // max(width, 1), 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def summed_products(left: Array, right: Array) -> Array:
    """`left.T @ right`. A tall, thin product is many short ones, since cuBLAS would leave most of the GPU idle."""
    count = min(len(left) // _ROWS_A_PRODUCT, _MOST_PRODUCT_CELLS // max(left.shape[1] * right.shape[1], 1), BLOCKS)
    if count < 2 or not left.size or not right.size:
        return left.T @ right
    even = len(left) // count * count
    stacks = [part[:even].reshape(count, -1, part.shape[1]) for part in (left, right)]
    return (stacks[0].transpose(0, 2, 1) @ stacks[1]).sum(axis=0) + left[even:].T @ right[even:]


def totals_by(codes: Array, values: Array | None, size: int) -> Array:
    """Each code's count, or its sum of values. Few slots are spread over copies, so that threads do not queue."""
    if values is None:
        return xp.bincount(codes.astype(xp.int32), minlength=size) if len(codes) else xp.zeros(size)
    copies = max(_SLOTS // size, 1)
    totals = xp.zeros(copies * size)
    xp.add.at(totals, xp.arange(len(codes)) % copies * size + codes, values)
    return totals.reshape(copies, size).sum(axis=0)


def log_shares(scores: Array) -> tuple[Array, Array]:
    """The log of the softmax of scores shaped (classes, rows), and of its divisor. Tiny rests keep their digits."""
    top = scores.max(axis=0)
    below = scores - top
    is_top = below == 0
    log_total = xp.log1p(xp.where(is_top, 0.0, xp.exp(below)).sum(axis=0) + (is_top.sum(axis=0) - 1))
    return below - log_total, top + log_total
