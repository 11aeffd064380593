"""Least squares for a sum of curves, with each one's smoothness and presence decided by the evidence."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.basis import Basis, Term
from oddsmith.conditional.examples import Examples
from oddsmith.kernels.hats import add_gram, add_products, add_variances

_MOST_ROWS, _FEWEST_ROWS, _MOST_PRODUCTS = 250_000, 10_000, 4e7
_WORTH_KEEPING = 1.2  # nats of evidence, beyond the log of how many groups could have been lucky
_ROWS_A_GROUP, _FEWEST_GROUPS = 4, 3
_LEAST_PENALTY, _MOST_ROUNDS = 1e-9, 12  # the penalty is for each row's worth
_NO_FREEDOM = 0.01


def rows_to_fit(rows: Examples) -> tuple[Indices, Examples]:
    """As many as there is time for, and their positions."""
    return rows.sample(int(np.clip(_MOST_PRODUCTS / (1 + len(rows.columns)) ** 2, _FEWEST_ROWS, _MOST_ROWS)))


def _groups(term: Term, counts: Floats) -> list[Floats]:
    """Sets of shapes that share a prior variance, each as (heights, shapes) and of mean zero over the rows."""
    if not term.is_numeric:
        groups = [np.eye(term.size)[:, counts > 0]]
        return [groups[0] - np.outer(counts > 0, counts @ groups[0] / counts.sum())]
    n_knots, knots = len(term.marks), (term.marks - term.marks[0]) / np.ptp(term.marks)
    shapes, shares = np.zeros((term.size, n_knots)), counts[:n_knots] / (counts[:n_knots].sum() or 1)
    curves = shapes[:n_knots, :-1]
    curves[:] = np.maximum(knots[:, None] - knots[:-1], 0)
    curves[:, 1:] /= knots[2:] - knots[:-2]
    curves -= shares @ curves
    line = curves[:, 0]
    curves[:, 1:] -= np.outer(line, (shares * line) @ curves[:, 1:] / (shares @ line**2 or 1))
    if counts[n_knots]:
        shapes[: n_knots + 1, -1] = -counts[n_knots] / counts.sum()
        shapes[n_knots, -1] += 1
    return [shapes[:, :1], shapes[:, 1:-1], shapes[:, -1:]]


def _inverse(matrix: Floats) -> Floats:
    lower = dpotri(dpotrf(matrix, lower=True)[0], lower=True)[0]
    inverse = lower + lower.T
    inverse.flat[:: len(lower) + 1] /= 2
    return inverse


class Fit(NamedTuple):
    heights: Floats
    held_out: Floats  # each row's fitted value, had it been left out


class Smoother:
    """Fits any response on some weighted rows."""

    def __init__(self, basis: Basis, places: Floats, weight: Floats, own: Floats) -> None:
        self._basis, self._places, self._weight, self._own, self._size = basis, places, weight, own, weight.sum()
        gram = np.zeros((basis.size, basis.size))
        add_gram(places, weight, gram)
        gram = gram + gram.T
        shapes, owners = np.zeros((basis.size, basis.size)), list[int]()
        for term, span in zip(basis.terms, map(slice, basis.starts, basis.starts[1:], strict=False), strict=False):
            for group in _groups(term, gram[0, span]):
                variance = np.einsum("ij,ij", gram[span, span] @ group, group) / self._size
                if variance > 1e-13:
                    shapes[span, len(owners) : len(owners) + group.shape[1]] = group / np.sqrt(variance)
                    owners += [owners[-1] + 1 if owners else 0] * group.shape[1]
        self._shapes, self._group = shapes[:, : len(owners)], np.array(owners, np.int64)
        self._gram = self._shapes.T @ gram @ self._shapes

    def _moments(self, response: Floats) -> tuple[float, float, Floats]:
        """Its mean, its sum of squares about that, and its products with the shapes."""
        mean, totals = float(self._weight @ response / self._size), np.zeros(self._basis.size)
        add_products(self._places, weighted := self._weight * (response - mean), totals)
        return mean, float(weighted @ (response - mean)), totals @ self._shapes

    def rough_errors(self, responses: list[Floats]) -> Floats:
        """The squared error that each response leaves under a weak prior, the prior's part included."""
        _, squares, products = (np.array(part) for part in zip(*map(self._moments, responses), strict=True))
        if not len(self._gram):
            return squares
        explained = np.einsum("ij,ij->i", products @ _inverse(self._gram + np.eye(len(self._gram))), products)
        return np.maximum(squares - explained, 1e-12 * squares)

    def fit(self, response: Floats) -> Fit:
        mean, squares, products = self._moments(response)
        kept, covariance = self._select(squares, products)
        shapes = self._shapes[:, kept]
        heights, leverage = shapes @ (covariance @ products[kept]), np.zeros(len(response))
        heights[0] = mean
        used = np.isin([term.column for term in self._basis.terms], self._basis.columns_of(heights))
        add_variances(self._places[1:][used], shapes @ covariance @ shapes.T, leverage)
        leverage = np.minimum((leverage + 1 / self._size) * self._own, 0.95)
        return Fit(heights, response - (response - self._basis.total(self._places, heights)) / (1 - leverage))

    def _select(self, squares: float, products: Floats) -> tuple[Indices, Floats]:
        """The shapes worth keeping, and their covariance over the noise's, by MacKay's updates."""
        if not (squares > 0 and self._size > 3 and products.size):
            return np.empty(0, np.int64), np.empty((0, 0))
        # With nearly as many variances as rows, the updates would fit the noise. The least promising groups stay out.
        promising = np.argsort(-np.bincount(self._group, products**2), kind="stable")
        kept = np.flatnonzero(np.isin(self._group, promising[: max(int(self._size / _ROWS_A_GROUP), _FEWEST_GROUPS)]))
        penalty, price = np.ones(len(products)), _WORTH_KEEPING + np.log(len(promising))
        for turn in range(_MOST_ROUNDS):
            if not kept.size:
                break
            group, own_penalty, matrix = self._group[kept], penalty[kept], self._gram.take(kept, 0).take(kept, 1)
            matrix.flat[:: len(kept) + 1] += own_penalty
            covariance = _inverse(matrix)
            slopes = covariance @ products[kept]
            noise = max(squares - float(slopes @ products[kept]), 1e-12 * squares) / (self._size - 1)
            freedom = np.bincount(group, 1 - own_penalty * covariance.diagonal())[group]
            updated = noise * freedom / (np.bincount(group, slopes**2)[group] + 1e-300)
            updated = np.minimum(np.maximum(updated, _LEAST_PENALTY * self._size), 1e6 * self._size)
            if turn == _MOST_ROUNDS - 1 or (np.abs(np.log(updated / own_penalty)) * freedom).max() < 0.1:
                stays, covariance = _pruned(group, own_penalty, covariance, slopes / np.sqrt(noise), self._size, price)
                return kept[stays], covariance
            penalty[kept] = updated
            kept = kept[freedom > _NO_FREEDOM]
        return kept, np.empty((0, 0))


def _pruned(
    group: Indices, penalty: Floats, covariance: Floats, slopes: Floats, size: float, price: float
) -> tuple[Array, Floats]:
    """Drop the groups with too little evidence, the weakest first, since a twin gains what one loses.

    `slopes` are in units of the noise, which grows by what each dropped group explained.
    """

    def evidence(span: slice) -> tuple[float, float]:
        block, own = covariance[span, span], slopes[span]
        if len(block) == 1:
            explained, cost = own[0] ** 2 / block[0, 0], np.log(block[0, 0] * penalty[span.start])
        else:
            explained, cost = own @ np.linalg.solve(block, own), np.linalg.slogdet(block * penalty[span])[1]
        return (size * np.log1p(max(explained, 0) / size) + cost) / 2, explained

    edges, stays = [0, *(np.flatnonzero(np.diff(group)) + 1), len(group)], np.ones(len(group), bool)
    spans = list(map(slice, edges, edges[1:], strict=False))
    while weak := sorted((found, span.start, span) for span in spans if (found := evidence(span)[0]) < price):
        for _, _, span in weak:
            found, explained = evidence(span)
            if found < price:
                pull = np.linalg.solve(covariance[span, span], covariance[span]).T
                slopes = (slopes - pull @ slopes[span]) / np.sqrt(1 + max(explained, 0) / size)
                covariance, stays[span] = covariance - pull @ covariance[span], False
                spans.remove(span)
    return stays, covariance[np.ix_(stays, stays)]
