"""Missing values in a panel, under a Gaussian.

Put at its conditional mean, a missing value adds nothing to the Mahalanobis distance. So once the gaps are filled,
the loops for complete rows give the marginal density, but for a constant, and EM's sums, but for a variance.
"""

import math

import numpy as np

from oddsmith.arrays import Floats, Indices
from oddsmith.kernels.jit import helper
from oddsmith.kernels.lanes import peek
from oddsmith.kernels.memory import matrix_in, vector_in

HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


@helper
def find_gaps(panel: Floats, size: int, n_columns: int, gaps: Indices) -> bool:
    """Give each row of `gaps` a count and then the columns that are missing. False if a value is infinite."""
    finite = True
    for i in range(size):
        count = 0
        for j in range(n_columns):
            gaps[i, np.uint64(count + 1)] = j
            count += int(panel[j, i] != panel[j, i])
            finite &= abs(panel[j, i]) != np.inf
        gaps[i, 0] = count
    return finite


@helper
def _invert_root(precision: Floats, columns: Indices, root: Floats) -> None:
    """The inverse of the Cholesky factor of the precision among `columns`, in the lower triangle of `root`."""
    for a in range(root.shape[0]):
        row = peek(columns, a) * precision.shape[1]
        for b in range(a + 1):
            rest = whole = peek(precision, row + peek(columns, b))
            for c in range(b):
                rest -= root[a, c] * root[b, c]
            root[a, b] = rest * root[b, b] if b < a else 1 / math.sqrt(max(rest, 1e-15 * whole))
    for a in range(root.shape[0]):
        for b in range(a):
            total = 0.0
            for c in range(b, a):
                total -= root[a, c] * root[c, b]
            root[a, b] = total * root[a, a]


@helper
def fill_gaps(
    panel: Floats,
    size: int,
    gaps: Indices,
    mean: Floats,
    precision: Floats,
    logs: Floats,
    roots: Floats,
    second: Floats,
    work: Floats,
) -> None:
    """Put the gaps at their conditional means, and write to `logs` what that leaves out of the marginal log-density.

    If `roots` is not empty, add the conditional covariances, weighted by its squares, to `second`.
    """
    n_columns = mean.size
    deviation, pull = vector_in(work, 0, n_columns), vector_in(work, n_columns, n_columns)
    for i in range(size):
        count, logs[i] = gaps[i, 0], 0.0
        if count == 0:
            continue
        columns, root = gaps[i, 1:], matrix_in(work, 2 * n_columns, count, count)
        for j in range(n_columns):
            deviation[j] = panel[j, i] - mean[j]
        for a in range(count):
            deviation[columns[a]] = 0.0
        for a in range(count):
            total, row = 0.0, columns[a] * n_columns
            for j in range(n_columns):
                total -= peek(precision, row + j) * deviation[j]
            pull[a] = total
        _invert_root(precision, columns, root)
        for a in range(count):
            total = 0.0
            for b in range(a + 1):
                total += root[a, b] * pull[b]
            deviation[a] = total
            logs[i] += HALF_LOG_TWO_PI + (0.0 if roots.size else math.log(root[a, a]))
        for a in range(count):
            total = 0.0
            for b in range(a, count):
                total += root[b, a] * deviation[b]
            panel[columns[a], i] = mean[columns[a]] + total
            for b in range(a + 1 if roots.size else 0):
                total = 0.0
                for c in range(a, count):
                    total += root[c, a] * root[c, b]
                second[columns[a], columns[b]] += roots[i] * roots[i] * total


@helper
def skip_gaps(
    panel: Floats, size: int, gaps: Indices, mean: Floats, by_column: Floats, logs: Floats, roots: Floats
) -> None:
    """Put the gaps at the mean, as independent columns allow.

    If `roots` is empty, sum `by_column` over each row's gaps into `logs`. If not, add its squares to `by_column`.
    """
    for i in range(size):
        logs[i] = 0.0
        for a in range(gaps[i, 0]):
            j = gaps[i, 1 + a]
            panel[j, i] = mean[j]
            if roots.size:
                by_column[j] += roots[i] * roots[i]
            else:
                logs[i] += by_column[j]
