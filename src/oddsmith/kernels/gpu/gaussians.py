"""Log-densities of several Gaussians, and the weighted moments that fit them.

A row with a missing value needs a factorisation of its own, so the CPU's kernel takes it.
"""

import cupy as xp
import numpy as np

from oddsmith.arrays import Array, Codes, Floats
from oddsmith.kernels import gaussians as on_cpu
from oddsmith.kernels.gaussians import NO_CENTRE, Linear, Model, Scratch, Sums
from oddsmith.kernels.gpu import fused
from oddsmith.kernels.gpu.fused import SIDE
from oddsmith.kernels.gpu.parts import BLOCKS, launch, row_slices, summed_products

FUSED_COLUMNS = range(1, 33)
_LARGEST_PLAIN = 1e38


def _width(n_columns: int) -> int:
    return -(-n_columns // SIDE) * SIDE


def log_densities(numbers: Array, model: Model, linear: Linear, relative: bool, scratch: Scratch, out: Floats) -> bool:
    finite = True
    for rows in row_slices(len(numbers), numbers.shape[1] + len(out)):
        out[:, rows] = _log_heights(numbers[rows], model, np.arange(len(out)))
        if len(odd := xp.flatnonzero(~xp.isfinite(out[:, rows]).all(axis=0)) + rows.start):
            logs = np.empty((len(out), len(odd)))
            finite &= on_cpu.log_densities(_copied(numbers, odd), model, linear, relative, scratch, logs)
            out[:, odd] = xp.asarray(logs)
    return finite


def _copied(numbers: Array, rows: Array) -> Floats:
    return xp.asnumpy(numbers[rows]).astype(np.float64, copy=False)


def _log_heights(numbers: Array, model: Model, chosen: Array) -> Floats:
    means, whiten, precision, _, peaks = model
    (n_rows, n_columns), is_full = numbers.shape, precision.size > 0
    owners, out = chosen * len(whiten) // len(means), xp.empty((len(chosen), n_rows))
    if n_columns in FUSED_COLUMNS:
        width = _width(n_columns)
        table, each = np.zeros((len(chosen), width + 2, width)), 2 if width <= 16 else 1
        factors = whiten[owners, :n_columns] if is_full else whiten[owners] * np.eye(n_columns)
        table[:, :n_columns, :n_columns], table[:, width, :n_columns] = factors, means[chosen]
        table[:, width + 1, 0] = peaks[chosen]
        kernel, blocks = fused.heights_kernel(width, each), -(-n_rows // (each * fused.PAIR_THREADS))
        launch(kernel, blocks, fused.PAIR_THREADS, numbers, xp.asarray(table.reshape(len(chosen), -1)), out)
        return out
    halves = xp.full(n_columns, 0.5)
    for row, k, g in zip(out, chosen, owners, strict=True):
        offsets, factor = numbers - xp.asarray(means[k]), xp.asarray(whiten[g, :n_columns])
        row[...] = peaks[k] - xp.square(offsets @ factor.T if is_full else offsets * factor) @ halves
    return out


def add_sums(
    numbers: Array, target: Codes, weight: Floats, model: Model, centres: Floats, scratch: Scratch, sums: Sums
) -> None:
    for rows in row_slices(len(numbers), max(numbers.shape[1], 1 if target.size else len(centres))):
        values, classes, weights = numbers[rows], target[rows], weight[rows]
        if not _are_plain(values).all():
            is_plain = _are_plain(values).all(axis=1)
            own, counts = (xp.asnumpy(part[~is_plain] if part.size else part) for part in (classes, weights))
            on_cpu.add_sums(_copied(values, ~is_plain), own, counts, model, centres, scratch, sums)
            kept: list[Array] = [part[is_plain] if len(part) else part for part in (values, classes, weights)]
            values, classes, weights = kept
        if classes.size:
            _add_classes(values, classes, weights, model, centres, sums)
        elif len(values):
            _add_mixtures(values, weights, model, sums)


@xp.fuse()
def _are_plain(numbers: Array) -> Array:
    return xp.abs(numbers) < _LARGEST_PLAIN


def _add_classes(numbers: Array, target: Codes, weight: Floats, model: Model, centres: Floats, sums: Sums) -> None:
    for k in range(len(centres)):
        rows = xp.flatnonzero((target == k) & (weight > 0) if weight.size else target == k)
        if not len(rows):
            continue
        own, shares = numbers[rows], weight[rows][None] if weight.size else xp.ones((1, len(rows)))
        if model[4].size:
            sums[4][0] += float((_log_heights(own, model, np.array([k])) * shares).sum())
        else:
            np.copyto(centres[k], xp.asnumpy(own[0]), where=centres[k] == NO_CENTRE)
        _add_moments(own, shares, centres, k, sums)


@xp.fuse()
def _relative(logs: Floats, top: Floats) -> Floats:
    return xp.exp(logs - top)


def _add_mixtures(numbers: Array, weight: Floats, model: Model, sums: Sums) -> None:
    likelihoods, w = sums[4], weight if weight.size else 1.0
    logs = _log_heights(numbers, model, np.arange(len(model[0]))).reshape(len(likelihoods), -1, len(numbers))
    top = logs.max(axis=1, keepdims=True)
    shares = _relative(logs, top)
    totals = shares.sum(axis=1, keepdims=True)
    shares *= w / totals
    likelihoods += xp.asnumpy(xp.stack([row.sum() for row in (top + xp.log(totals)) * w]))
    _add_moments(numbers, shares.reshape(-1, len(numbers)), model[0], 0, sums)


def _add_moments(numbers: Array, shares: Floats, centres: Floats, first: int, sums: Sums) -> None:
    """Add the rows to the Gaussians from `first` on, one for each row of `shares`."""
    (weights, _, firsts, seconds, _), n_columns = sums, numbers.shape[1]
    chosen, is_full = slice(first, first + len(shares)), seconds.shape[1] > 1
    found = (_fused_moments if n_columns in FUSED_COLUMNS else _moments)(numbers, shares, centres[chosen], is_full)
    weights[chosen] += found[0]
    firsts[chosen] += found[1]
    for k, products in enumerate(found[2], first):
        seconds[k * len(seconds) // len(centres), : len(products), :n_columns] += products


def _moments(numbers: Array, shares: Floats, centres: Floats, is_full: bool) -> tuple[Floats, Floats, Floats]:
    firsts, seconds = [], []
    for share, centre in zip(shares[:, :, None], xp.asarray(centres), strict=True):
        offsets = numbers - centre
        firsts.append(summed_products(share, offsets)[0])
        seconds.append(summed_products(offsets * share, offsets) if is_full else summed_products(share, offsets**2))
    return xp.asnumpy(shares.sum(axis=1)), xp.asnumpy(xp.stack(firsts)), xp.asnumpy(xp.stack(seconds))


def _fused_moments(numbers: Array, shares: Floats, centres: Floats, is_full: bool) -> tuple[Floats, Floats, Floats]:
    (count, n_columns), width = centres.shape, _width(centres.shape[1])
    down, across = np.tril_indices(width // SIDE) if is_full else np.diag_indices(width // SIDE)
    n_groups = -(-count // min(fused.THREADS // len(down), fused.MOST_GAUSSIANS))
    n_here = -(-count // n_groups)
    step = min(fused.THREADS // (n_here * len(down)), fused.MOMENT_ROWS)
    first_row, place, square = np.indices((step, n_here, len(down))).reshape(3, -1)
    jobs = xp.asarray(np.column_stack([place, down[square], across[square], first_row]))
    n_blocks = min(-(-len(numbers) // (4 * fused.MOMENT_ROWS)), -(-BLOCKS // n_groups))
    out = xp.empty((n_blocks, n_groups, fused.MOMENTS, len(jobs)))
    middles = xp.asarray(np.pad(centres, ((0, 0), (0, width - n_columns))))
    launch(fused.moments_kernel(width), (n_blocks, n_groups), len(jobs), numbers, shares, middles, jobs, step, out)
    found = xp.asnumpy(out.sum(axis=0)).reshape(n_groups, fused.MOMENTS, step, n_here, -1).sum(axis=2)
    found = found.transpose(0, 2, 3, 1).reshape(-1, len(down), fused.MOMENTS)[:count]
    products, squares = np.zeros((count, *[width // SIDE] * 2, SIDE, SIDE)), found[..., : SIDE * SIDE]
    products[:, across, down] = squares.reshape(count, -1, SIDE, SIDE).swapaxes(2, 3)
    products[:, down, across] = squares.reshape(count, -1, SIDE, SIDE)
    products = products.swapaxes(2, 3).reshape(count, width, width)[:, :n_columns, :n_columns]
    firsts = found[:, down == across, SIDE * SIDE : -1].reshape(count, width)[:, :n_columns]
    return found[:, 0, -1], firsts, products if is_full else products.diagonal(0, 1, 2)[:, None]
