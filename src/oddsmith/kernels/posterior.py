"""Bayes' rule, from log-densities shaped (classes, rows)."""

import numpy as np
from numba import types

from oddsmith.arrays import Floats
from oddsmith.kernels.elementary import log1p_nonnegative, reinterpret
from oddsmith.kernels.jit import helper, kernel, reads, writes
from oddsmith.kernels.lanes import greater, lesser
from oddsmith.kernels.likelihood import (
    REST,
    TOP,
    WORK_ROWS,
    exponentiate,
    write_log_probabilities,
    write_probabilities,
)
from oddsmith.kernels.memory import matrix_in, vector_in

PROBABILITIES, LOG_PROBABILITIES, LIKELIEST, LOG_TOTAL = range(4)  # The likeliest is written as an integer's bits.
ROWS = 256
_BOTTOM = REST

# Empty, or: the log-priors under which it was fitted; knots, from 0 up; for each class, the slope after each knot
# of the penalty for being that far behind the leader; and each class's score as the leader.
Curves = tuple[Floats, Floats, Floats, Floats]
_CURVES = types.Tuple(tuple(reads(types.float64, ndim) for ndim in (1, 1, 2, 1)))


@helper
def _extremes(scores: Floats, work: Floats) -> None:
    for i in range(scores.shape[1]):
        work[TOP, i] = work[_BOTTOM, i] = scores[0, i]
    for k in range(1, scores.shape[0]):
        for i in range(scores.shape[1]):
            work[TOP, i], work[_BOTTOM, i] = greater(scores[k, i], work[TOP, i]), lesser(scores[k, i], work[_BOTTOM, i])


@helper
def _calibrate(scores: Floats, curves: Curves, work: Floats) -> None:
    """Replace log-densities by calibrated ones. Where they are all equal they are no evidence, and stay equal."""
    log_shares, knots, slopes, biases = curves
    n_classes, count = scores.shape
    differ, behind = work[2], work[3]
    _extremes(scores, work)
    for i in range(count):
        differ[i], work[TOP, i] = work[TOP, i] != work[_BOTTOM, i], -np.inf
    for k in range(n_classes):
        for i in range(count):
            work[TOP, i] = greater(scores[k, i] + log_shares[k], work[TOP, i])
    for k in range(n_classes):
        log_share, bias = log_shares[k], biases[k] - log_shares[k]
        for i in range(count):
            behind[i], scores[k, i] = work[TOP, i] - (scores[k, i] + log_share), bias
        for m in range(slopes.shape[1]):
            start, width, slope = knots[m], knots[m + 1] - knots[m], slopes[k, m]
            for i in range(count):
                scores[k, i] -= slope * lesser(greater(behind[i] - start, 0.0), width)
        for i in range(count):
            scores[k, i] *= differ[i]


@kernel(
    (
        reads(types.float64, 2),
        reads(types.float64),
        _CURVES,
        types.intp,
        writes(types.float64),
        writes(types.float64, 2),
    )
)
def bayes_rule(logs: Floats, log_priors: Floats, curves: Curves, output: int, scratch: Floats, out: Floats) -> None:
    """Fill the first rows of `out`. Where no possible class has any density, the answer is the priors."""
    n_classes, n_rows = logs.shape
    for start in range(0, n_rows, ROWS):
        count = min(ROWS, n_rows - start)
        work, scores = matrix_in(scratch, 0, WORK_ROWS, count), matrix_in(scratch, WORK_ROWS * count, n_classes, count)
        for k in range(n_classes):
            row = vector_in(logs, k * n_rows + start, count)
            for i in range(count):
                scores[k, i] = row[i]
        if curves[0].size:
            _calibrate(scores, curves, work)
        for k in range(n_classes):
            for i in range(count):
                scores[k, i] += log_priors[k]
        _extremes(scores, work)
        for k in range(n_classes):
            for i in range(count):
                scores[k, i] = log_priors[k] if work[TOP, i] == -np.inf else scores[k, i]
        first = vector_in(out, start * out.shape[1], count)
        if output == PROBABILITIES:
            write_probabilities(scores, work, out[start:])
        elif output == LOG_PROBABILITIES:
            write_log_probabilities(scores, work, out[start:])
        elif output == LIKELIEST:
            _extremes(scores, work)
            for k in range(n_classes - 1, -1, -1):
                for i in range(count):
                    first[i] = reinterpret(k) if scores[k, i] == work[TOP, i] else first[i]
        else:
            for i in range(count):
                first[i] = work[TOP, i]
            exponentiate(scores, work)
            for i in range(count):
                first[i] += log1p_nonnegative(work[REST, i])
