"""Bayes' rule and its calibration, from log-densities shaped (classes, rows)."""

import numpy as np
from numba import types

from oddsmith.arrays import Floats
from oddsmith.kernels.elementary import log1p_nonnegative, reinterpret
from oddsmith.kernels.jit import WEIGHT, helper, kernel, reads, scalar, with_gpu_form, writes
from oddsmith.kernels.lanes import (
    WIDTH,
    Lanes,
    aligned_zeros,
    any_less,
    greater,
    if_equal,
    if_less,
    lesser,
    load,
    peek,
    splat,
    store,
    sum_of,
)
from oddsmith.kernels.likelihood import (
    REST,
    SCALE,
    TOP,
    WORK_ROWS,
    exponentiate,
    write_log_probabilities,
    write_probabilities,
)
from oddsmith.kernels.memory import matrix_in, vector_in

# All but the first two have one column. The likeliest class is written as an integer's bits.
PROBABILITIES, LOG_PROBABILITIES, LIKELIEST, LOG_TOTAL, LOG_ODDS = range(5)
EQUAL = 1e-11  # Log-densities this near differ by rounding alone.
_ROWS = 256
_LOWEST = float(np.finfo(float).min)

# Empty, or: the log-priors under which it was fitted; rising knots; for each class, the weight of the lesser of each
# knot and how far it is behind the leader; and each class's score as the leader.
Curves = tuple[Floats, Floats, Floats, Floats]
_CURVES = types.Tuple(tuple(reads(types.float64, ndim) for ndim in (1, 1, 2, 1)))
_BY_CLASS, _VECTOR = reads(types.float64, 2), writes(types.float64)


def scratch_for(n_classes: int, n_rows: int) -> Floats:
    return aligned_zeros((WORK_ROWS + 2 * n_classes) * min(_ROWS, n_rows + WIDTH))


@helper
def _copy_rows(values: Floats, start: int, count: int, out: Floats) -> None:
    """`out` is as wide as `count`, rounded up to whole lanes."""
    for k in range(values.shape[0]):
        row = vector_in(values, k * values.shape[1] + start, count)
        for i in range(count):
            out[k, i] = row[i]
        for i in range(count, out.shape[1]):
            out[k, i] = 0.0


@scalar
def _calibrated(behind: Lanes, curves: Curves, k: int) -> Lanes:
    _, knots, weights, offsets = curves
    score = splat(peek(offsets, k))
    for m in range(knots.size):
        score -= lesser(behind, peek(knots, m)) * peek(weights, k * knots.size + m)
    return score


@helper
def _score(scores: Floats, log_priors: Floats, curves: Curves, tops: Floats) -> None:
    """Turn log-densities into scores. Where no possible class has any density, those are the log-priors."""
    (n_classes, size), log_shares = scores.shape, curves[0]
    for i in range(0, size, WIDTH):
        top = leader = splat(-np.inf)
        bottom = splat(np.inf)
        for k in range(log_shares.size):
            logs = load(scores, k * size + i)
            top, bottom, leader = greater(logs, top), lesser(logs, bottom), greater(logs + peek(log_shares, k), leader)
        best = splat(-np.inf)
        for k in range(n_classes):
            score = load(scores, k * size + i)
            if log_shares.size:  # Equal densities are no evidence, and stay so.
                share = peek(log_shares, k)
                score = if_less(EQUAL, top - bottom, _calibrated(leader - (score + share), curves, k) - share, 0.0)
            score += peek(log_priors, k)
            best = greater(score, best)
            store(scores, k * size + i, score)
        likeliest = splat(0.0)
        for k in range(n_classes if any_less(best, _LOWEST) else 0):
            store(scores, k * size + i, if_equal(best, -np.inf, peek(log_priors, k), load(scores, k * size + i)))
        store(tops, i, best)
        for k in range(n_classes):
            score = load(scores, k * size + i)
            likeliest = if_less(best, score, reinterpret(k), likeliest) if k else likeliest
            best = greater(score, best) if k else score
        store(tops, size + i, likeliest)


@with_gpu_form
@kernel((_BY_CLASS, WEIGHT, _CURVES, types.intp, _VECTOR, writes(types.float64, 2)))
def bayes_rule(logs: Floats, log_priors: Floats, curves: Curves, output: int, scratch: Floats, out: Floats) -> None:
    """Fill the first rows of `out`."""
    n_classes, n_rows = logs.shape
    for start in range(0, n_rows, _ROWS):
        count = min(_ROWS, n_rows - start)
        size = (count + WIDTH - 1) // WIDTH * WIDTH
        work, scores = matrix_in(scratch, 0, WORK_ROWS, size), matrix_in(scratch, WORK_ROWS * size, n_classes, size)
        _copy_rows(logs, start, count, scores)
        _score(scores, log_priors, curves, work)
        first = vector_in(out, start * out.shape[1], count)
        if output <= LOG_PROBABILITIES:
            rows = matrix_in(scratch, (WORK_ROWS + n_classes) * size, size, n_classes) if count < size else out[start:]
            if output == PROBABILITIES:
                write_probabilities(scores, work, rows)
            else:
                write_log_probabilities(scores, work, rows)
            for i in range(count * n_classes if count < size else 0):
                first[i] = peek(rows, i)
            continue
        for i in range(count):
            first[i] = scores[1, i] - scores[0, i] if output == LOG_ODDS else work[int(output == LIKELIEST), i]
        if output == LOG_TOTAL:
            exponentiate(scores, work)
            for i in range(count):
                first[i] += log1p_nonnegative(work[REST, i])


@kernel((_BY_CLASS, WEIGHT, _CURVES, _VECTOR, writes(types.float64, 2)))
def add_expectations(behind: Floats, weight: Floats, curves: Curves, scratch: Floats, sums: Floats) -> float:
    """The weighted sum of the log of each row's total, under a calibration; and its derivatives, in `sums`.

    Those are (classes, knots + 1): minus that by each of a class's weights, and then that by its offset.
    """
    (n_classes, n_rows), knots, total = behind.shape, curves[1], 0.0
    for start in range(0, n_rows, _ROWS):
        count = min(_ROWS, n_rows - start)
        size = (count + WIDTH - 1) // WIDTH * WIDTH
        work, scores = matrix_in(scratch, 0, WORK_ROWS, size), matrix_in(scratch, WORK_ROWS * size, n_classes, size)
        gaps = matrix_in(scratch, (WORK_ROWS + n_classes) * size, n_classes, size)
        _copy_rows(behind, start, count, gaps)
        for k in range(n_classes):
            for at in range(k * size, (k + 1) * size, WIDTH):
                store(scores, at, _calibrated(load(gaps, at), curves, k))
        exponentiate(scores, work)
        weights = vector_in(weight, start, count)
        for i in range(count):
            total += weights[i] * (work[TOP, i] + log1p_nonnegative(work[REST, i]))
            work[SCALE, i] *= weights[i]
        for i in range(count, size):
            work[SCALE, i] = 0.0
        for k in range(n_classes):
            for m in range(knots.size + 1):
                part = splat(0.0)
                for i in range(0, size, WIDTH):
                    mass = load(scores, k * size + i) * load(work, SCALE * size + i)
                    part += mass * lesser(load(gaps, k * size + i), peek(knots, m)) if m < knots.size else mass
                sums[k, m] += sum_of(part)
    return total
