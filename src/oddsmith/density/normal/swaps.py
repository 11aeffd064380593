"""A way out of EM's usual trap, where two components share one cluster and one covers two (Ueda and others 2000)."""

import numpy as np
from scipy.special import entr

from oddsmith.arrays import Floats
from oddsmith.density.normal.em import Form, at_least
from oddsmith.density.normal.gaussians import Gaussians

_MOST_CELLS = 1 << 21  # in the covariances of all pairs
_MOST_SPLITS = 4
_AFFORDABLE, _AFFORDABLE_A_ROW = 0.02, 0.35  # in mean log-likelihood: over all rows, and over the pair's
_HALF_APART = 0.8  # standard deviations, from a component's mean to its halves'


def swaps(model: Gaussians, form: Form, floor: Floats, size: float) -> Gaussians | None:
    """Mixtures, end to end, with two like components merged and a wide one split. None if no merge is cheap."""
    (count, n_columns), weights = model.means.shape, np.exp(model.log_weights)
    if form is Form.TIED or count < 3 or (count * n_columns) ** 2 > 2 * _MOST_CELLS:
        return None
    means, covariances = model.means, np.array([model.matrix(k) for k in range(count)])
    first, second = np.triu_indices(count, 1)
    totals, apart = weights[first] + weights[second], means[second] - means[first]
    share = weights[second] / totals
    merged = covariances[first] + share[:, None, None] * (covariances[second] - covariances[first])
    merged += (share * (1 - share))[:, None, None] * apart[:, None] * apart[:, :, None]
    own = weights * np.linalg.slogdet(covariances)[1]
    # Runnalls' bound on what a merge loses, less some of what it saves by having one label fewer.
    losses = (totals * np.linalg.slogdet(merged)[1] - own[first] - own[second]) / 2
    losses -= totals * (entr(share) + entr(1 - share)) / 2
    pair = int(losses.argmin())
    if not losses[pair] < _AFFORDABLE + totals[pair] * _AFFORDABLE_A_ROW + form.n_parameters(1, n_columns) / size:
        return None
    kept, freed, weights, means = first[pair], second[pair], weights.copy(), means.copy()
    axes, lengths = _longest_axes(covariances, weights)
    lengths[[kept, freed]] = -np.inf
    splits = np.argsort(-(weights * lengths).round(6), kind="stable")[: min(_MOST_SPLITS, count - 2)]
    weights[kept], means[kept], covariances[kept] = totals[pair], means[kept] + share[pair] * apart[pair], merged[pair]
    weights, means, covariances = (np.array([part] * len(splits)) for part in (weights, means, covariances))
    for trial, k in enumerate(splits):
        move, halves = _HALF_APART * axes[k], (trial, [k, freed])
        weights[halves], means[halves] = weights[trial, k] / 2, means[trial, k] + np.array([move, -move])
        covariances[halves] = covariances[trial, k] - np.outer(move, move)
    covariances = covariances.reshape(-1, n_columns, n_columns)
    if not form.is_full:
        covariances = covariances.diagonal(0, 1, 2).copy()
    return Gaussians(np.log(weights).ravel(), means.reshape(-1, n_columns), at_least(covariances, floor))


def _longest_axes(covariances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each one's axis, a standard deviation long, and its log length, in units of the components' usual widths."""
    scale = np.exp(weights @ np.log(covariances.diagonal(0, 1, 2)) / 2)
    variances, directions = np.linalg.eigh(covariances / scale / scale[:, None])
    return directions[:, :, -1] * np.sqrt(variances[:, -1:]) * scale, np.log1p(variances[:, -1])
