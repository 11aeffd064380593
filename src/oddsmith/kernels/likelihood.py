"""The logistic and softmax likelihoods of a tile of scores, shaped (scores, rows)."""

from oddsmith.arrays import Codes, Floats
from oddsmith.kernels.elementary import exp_nonpositive, log1p_nonnegative
from oddsmith.kernels.jit import helper, scalar
from oddsmith.kernels.memory import vector_in

WORK_ROWS = 4  # Rows of workspace that the functions here need.
TOP, REST, _OWN, SCALE = range(WORK_ROWS)


@helper
def binary_loss(scores: Floats, target: Codes, weight: Floats) -> tuple[float, float]:
    """The tile's loss and total curvature. Scores are replaced by the loss's derivatives."""
    loss = curvature = 0.0
    weighted = weight.size > 0
    for i in range(scores.shape[1]):
        w = weight[i] if weighted else 1.0
        sign = 1.0 if target[i] else -1.0
        margin = sign * scores[0, i]
        odds = exp_nonpositive(-abs(margin))
        likelier = 1.0 / (1.0 + odds)
        loss += w * (log1p_nonnegative(odds) + (0.0 if margin > 0.0 else -margin))
        curvature += w * odds * likelier * likelier
        scores[0, i] = -sign * w * (odds * likelier if margin > 0.0 else likelier)
    return loss, curvature


@helper
def exponentiate(scores: Floats, work: Floats) -> None:
    """Replace scores by exp(score - top). `rest` sums all but the largest, so tiny sums keep their digits."""
    n_scores, n_rows = scores.shape
    for i in range(n_rows):
        work[TOP, i] = scores[0, i]
        work[REST, i] = 0.0
        work[SCALE, i] = -1.0
    for k in range(1, n_scores):
        for i in range(n_rows):
            work[TOP, i] = scores[k, i] if scores[k, i] > work[TOP, i] else work[TOP, i]
    for k in range(n_scores):
        for i in range(n_rows):
            below = scores[k, i] - work[TOP, i]
            scores[k, i] = share = exp_nonpositive(below)
            work[REST, i] += 0.0 if below == 0.0 else share
            work[SCALE, i] += 1.0 if below == 0.0 else 0.0
    for i in range(n_rows):
        work[REST, i] += work[SCALE, i]  # Ties for the top, beyond the first.
        work[SCALE, i] = 1.0 / (1.0 + work[REST, i])


@scalar
def _excess(share: float, rest: float) -> float:
    return (share - 1.0) - rest


@helper
def softmax_loss(scores: Floats, target: Codes, weight: Floats, work: Floats) -> tuple[float, float]:
    """As `binary_loss`, for one score a class."""
    n_scores, n_rows = scores.shape
    weighted = weight.size > 0
    for i in range(n_rows):
        work[_OWN, i] = scores[target[i], i]
    exponentiate(scores, work)
    loss = curvature = 0.0
    for i in range(n_rows):
        w = weight[i] if weighted else 1.0
        behind = work[TOP, i] - work[_OWN, i]
        loss += w * (behind + log1p_nonnegative(work[REST, i]))
        work[_OWN, i] = w * work[SCALE, i] * _excess(exp_nonpositive(-behind), work[REST, i])
    for k in range(n_scores):
        for i in range(n_rows):
            probability = scores[k, i] * work[SCALE, i]
            mass = probability * (weight[i] if weighted else 1.0)
            curvature += mass * (1.0 - probability)
            scores[k, i] = work[_OWN, i] if target[i] == k else mass
    return loss, curvature


@helper
def write_probabilities(scores: Floats, work: Floats, out: Floats) -> None:
    if scores.shape[0] == 2:  # One exponential serves both.
        for i in range(scores.shape[1]):
            margin = scores[1, i] - scores[0, i]
            odds = exp_nonpositive(-abs(margin))
            likelier = 1.0 / (1.0 + odds)
            work[TOP, i] = odds * likelier if margin > 0.0 else likelier
            work[REST, i] = likelier if margin > 0.0 else odds * likelier
        pairs = vector_in(out, 0, 2 * scores.shape[1])
        for i in range(scores.shape[1]):
            pairs[2 * i], pairs[2 * i + 1] = work[TOP, i], work[REST, i]
        return
    exponentiate(scores, work)
    for k in range(scores.shape[0]):
        for i in range(scores.shape[1]):
            out[i, k] = scores[k, i] * work[SCALE, i]


@helper
def write_log_probabilities(scores: Floats, work: Floats, out: Floats) -> None:
    write_scores(scores, out)
    exponentiate(scores, work)
    for i in range(scores.shape[1]):
        work[REST, i] = log1p_nonnegative(work[REST, i])
    for k in range(scores.shape[0]):
        for i in range(scores.shape[1]):
            out[i, k] = _log_share(out[i, k], work[TOP, i], work[REST, i])


@scalar
def _log_share(score: float, top: float, log_total: float) -> float:
    return (score - top) - log_total


@helper
def write_scores(scores: Floats, out: Floats) -> None:
    for k in range(scores.shape[0]):
        for i in range(scores.shape[1]):
            out[i, k] = scores[k, i]
