"""A linear model's scores, loss and gradient."""

import cupy as xp
import numpy as np

from oddsmith.arrays import Array, Codes, Floats
from oddsmith.kernels.gpu import fused
from oddsmith.kernels.gpu.gram import tile_of
from oddsmith.kernels.gpu.levels import add_by_level, add_gathered
from oddsmith.kernels.gpu.parts import BLOCKS, launch, log_shares, row_slices, summed_products
from oddsmith.kernels.linear import PROBABILITIES, SCORES
from oddsmith.kernels.tiles import Layout

FUSED_COLUMNS = range(1, fused.THREADS + 1)


def _scores(tile: Floats, codes: Codes, layout: Layout, theta: Floats) -> Floats:
    scores = xp.asarray(theta[:, : tile.shape[1]]) @ tile.T
    add_gathered(codes, layout[3], theta, scores)
    return scores


def _for_each_class(scores: Floats) -> Floats:
    return xp.concatenate([xp.zeros_like(scores), scores]) if len(scores) == 1 else scores


def add_loss(
    numbers: Array, codes: Codes, target: Codes, weight: Floats, layout: Layout, theta: Floats, sums: Floats
) -> None:
    gradient = sums[:-2].reshape(theta.shape)
    if len(theta) == 1 and numbers.shape[1] in FUSED_COLUMNS:
        for rows in row_slices(len(numbers), 1 + len(codes) + len(layout[2])):
            sums[-2:] += _add_binary(numbers[rows], codes[:, rows], target[rows], weight[rows], layout, theta, gradient)
        return
    for rows in row_slices(len(numbers), 1 + numbers.shape[1] + len(layout[2]) + len(codes) + len(theta)):
        tile = tile_of(numbers[rows], layout)
        scores = _scores(tile, codes[:, rows], layout, theta)
        sums[-2:] += loss_of_scores(scores, target[rows], weight[rows])
        gradient[:, : tile.shape[1]] += xp.asnumpy(summed_products(scores.T, tile))
        add_by_level(codes[:, rows], layout[3], scores, gradient)


def _add_binary(
    numbers: Array, codes: Codes, target: Codes, weight: Floats, layout: Layout, theta: Floats, gradient: Floats
) -> Floats:
    """Returns the loss and the total curvature."""
    (centre, scale, gaps, offsets), (n_rows, n_numbers) = layout, numbers.shape
    slopes, indicators = slice(1, 1 + n_numbers), slice(1 + n_numbers, 1 + n_numbers + len(gaps))
    others = xp.full((1, n_rows), theta[0, 0]) if len(codes) or len(gaps) else xp.empty((1, 0))
    if len(gaps):
        is_missing = xp.isnan(numbers[:, xp.asarray(gaps)]).astype(xp.float64)
        others += is_missing @ xp.asarray(theta[0, indicators])
    add_gathered(codes, offsets, theta, others)
    width = max(1 << (n_numbers - 1).bit_length(), 8)
    out = xp.empty((min(-(-n_rows * width // (fused.CELLS * fused.THREADS)), BLOCKS), 4, fused.THREADS))
    line = xp.asarray(np.concatenate([centre, theta[0, slopes] * scale, theta[0, :1]]))
    launch(fused.logistic_kernel(width), len(out), fused.THREADS, numbers, target, weight, line, others[0], out)
    found = xp.asnumpy(out.sum(axis=0))
    gradient[0, 0] += found[1].sum()
    gradient[0, slopes] += found[0].reshape(-1, width).sum(axis=0)[:n_numbers] * scale
    if len(gaps):
        gradient[:, indicators] += xp.asnumpy(summed_products(others.T, is_missing))
    add_by_level(codes, offsets, others, gradient)
    return found[2:].sum(axis=1)


def loss_of_scores(scores: Floats, target: Codes, weight: Floats) -> tuple[float, float]:
    logs = log_shares(_for_each_class(scores))[0]
    is_own, w = target == xp.arange(len(logs))[:, None], weight if weight.size else 1.0
    chances, rests, count = xp.exp(logs), xp.expm1(logs), len(scores)
    scores[...] = (xp.where(is_own, rests, chances) * w)[-count:]
    return -float((xp.where(is_own, logs, 0.0) * w).sum()), -float(((chances * rests)[-count:] * w).sum())


def predict(numbers: Array, codes: Codes, layout: Layout, theta: Floats, output: int, out: Floats) -> int:
    for rows in row_slices(len(numbers), 1 + numbers.shape[1] + len(layout[2]) + out.shape[1]):
        scores = _scores(tile_of(numbers[rows], layout), codes[:, rows], layout, theta)
        if (row := from_scores(scores.T, np.zeros(len(theta)), output, out[rows])) >= 0:
            return rows.start + row
    return -1


def from_scores(scores: Floats, shifts: Floats, output: int, out: Floats) -> int:
    if not xp.isfinite(scores).all():
        return int(xp.isfinite(scores).all(axis=1).argmin())
    values = _for_each_class(scores.T + xp.asarray(shifts)[:, None] if shifts.any() else scores.T)
    if output != SCORES:
        values = log_shares(values)[0]
    out[...] = (xp.exp(values) if output == PROBABILITIES else values[-out.shape[1] :]).T
    return -1
