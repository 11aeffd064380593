"""Bayes' rule and its calibration, from log-densities shaped (classes, rows)."""

import cupy as xp
import numpy as np

from oddsmith.arrays import Floats
from oddsmith.kernels.gpu.parts import log_shares
from oddsmith.kernels.posterior import EQUAL, LIKELIEST, LOG_ODDS, LOG_TOTAL, PROBABILITIES, Curves


def _calibrated(logs: Floats, curves: Curves) -> Floats:
    shares, weights, offsets = xp.asarray(curves[0])[:, None], xp.asarray(curves[2]), xp.asarray(curves[3])[:, None]
    behind = (logs + shares).max(axis=0) - (logs + shares)
    scores = offsets - shares
    for m, knot in enumerate(curves[1].tolist()):
        scores = scores - xp.minimum(behind, knot) * weights[:, m, None]
    return xp.where(logs.max(axis=0) - logs.min(axis=0) > EQUAL, scores, 0.0)


def bayes_rule(logs: Floats, log_priors: Floats, curves: Curves, output: int, scratch: Floats, out: Floats) -> None:
    priors, out = xp.asarray(log_priors)[:, None], out[: logs.shape[1]]
    scores = (_calibrated(logs, curves) if curves[0].size else logs) + priors
    is_impossible = scores.max(axis=0) == -np.inf
    scores = xp.where(is_impossible, priors, scores)
    if output == LIKELIEST:
        out[:, 0] = scores.argmax(axis=0).astype(xp.int64).view(xp.float64)
    elif output == LOG_ODDS:
        out[:, 0] = scores[1] - scores[0]
    elif output == LOG_TOTAL:
        out[:, 0] = xp.where(is_impossible, -np.inf, log_shares(scores)[1])
    else:
        out[...] = (xp.exp(log_shares(scores)[0]) if output == PROBABILITIES else log_shares(scores)[0]).T
