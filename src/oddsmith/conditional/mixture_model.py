"""p(y | x) from a Gaussian mixture of the numeric columns and the target."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from oddsmith.arrays import Array, Floats, Indices
from oddsmith.conditional.additive import Smoother
from oddsmith.conditional.basis import Basis
from oddsmith.conditional.batch import Mixtures
from oddsmith.conditional.examples import Examples
from oddsmith.data.schema import Column, Features, Kind, Schema
from oddsmith.density.columns import Columns
from oddsmith.density.normal.family import NormalFamily
from oddsmith.density.normal.gaussians import Gaussians
from oddsmith.kernels.lanes import in_whole_lanes

_MOST_ROWS = 50_000  # to learn what the categories say
_SHARE_ROUNDS, _PRIOR_ROWS = 30, 3.0
_FURTHEST = 1e6  # standard deviations


@dataclass(eq=False)
class MixtureModel:
    """A category moves the target by its level's effect, and makes some components likelier than others."""

    numeric: Indices  # the columns that are in the mixture, before the target
    joint: Gaussians
    basis: Basis  # of the categories
    effects: Floats
    log_shares: Floats  # of each of the basis's heights in each component, against its share in all
    major: Array

    @classmethod
    def fit(cls, density: NormalFamily, rows: Examples, names: list[str]) -> Self:
        """`names` are the columns' and then the target's."""
        numeric = np.array([at for at, values in enumerate(rows.values) if values is not None], np.int64)
        chosen, some = rows.sample(_MOST_ROWS)
        basis, effects, major = _category_effects(some)
        y = rows.y - basis.total(basis.places(rows.columns), effects)
        schema = Schema([Column(names[at], Kind.NUMBER) for at in [*numeric, -1]], named=True)
        features, weight = Features(len(y), [*rows.columns[numeric], y], []), rows.weight / rows.own.min()
        weight = np.rint(weight) if np.allclose(weight, np.rint(weight)) else weight
        joint = clone(density)._fit_encoded(Columns(schema, False), features, weight)._gaussians
        logs = joint.log_densities(np.vstack([some.columns[numeric], y[chosen]]).T)[0].T
        return cls(numeric, joint, basis, effects, _log_shares(basis, some, logs), major)

    @property
    def row_size(self) -> int:
        return in_whole_lanes(len(self.joint.means))

    @property
    def row_cost(self) -> float:
        return 100 + 10 * self.joint.row_cost

    def mixtures(self, queries: Floats, unknown: Array) -> Mixtures:
        joint, places = self.joint, self.basis.places(queries, unknown)
        (count, size), n_rows = joint.means.shape, queries.shape[1]
        matrices = np.array([joint.matrix(k) for k in range(count)])
        reach = _FURTHEST * np.sqrt(matrices.diagonal(0, 1, 2).max(axis=0))
        points = np.vstack([queries[self.numeric], np.full(n_rows, np.nan)]).T
        points = np.clip(points, joint.means.min(axis=0) - reach, joint.means.max(axis=0) + reach)
        weights, centres, widths = np.zeros((3, n_rows, self.row_size))
        logs = joint.log_densities(points)[0].T + self.log_shares[places.astype(np.intp)].sum(axis=0)
        weights[:, :count] = softmax(logs, axis=1)
        known = points == points
        patterns, which = (
            np.unique(known, axis=0, return_inverse=True) if not known[:, :-1].all() else (known[:1], np.zeros(n_rows))
        )
        for index, pattern in enumerate(patterns):
            rows, given = np.flatnonzero(which.ravel() == index), np.flatnonzero(pattern)
            at = np.append(given, size - 1)
            roots = np.linalg.cholesky(matrices[:, at[:, None], at])
            slopes = np.linalg.solve(roots[:, :-1, :-1].transpose(0, 2, 1), roots[:, -1, :-1, None])[..., 0]
            offsets = points[np.ix_(rows, given)][:, None] - joint.means[:, given]
            centres[rows, :count] = joint.means[:, -1] + np.einsum("rkj,kj->rk", offsets, slopes)
            widths[rows, :count] = roots[:, -1, -1]
        centres[:, count:], widths[:, count:] = centres[:, :1], widths[:, :1]
        return Mixtures(
            weights, centres, widths, self.basis.total(places, self.effects), np.ones(n_rows), np.empty((n_rows, 0))
        )

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"joint": self.joint.to_state(), "basis": self.basis.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_levels: Indices) -> Self:
        numeric, basis = state["numeric"].astype(np.int64), Basis.from_state(state["basis"], n_levels)
        joint = Gaussians.from_state(state["joint"], len(numeric) + 1)
        model = cls(**state | {"numeric": numeric, "joint": joint, "basis": basis, "major": state["major"] > 0})
        shapes = model.effects.shape, model.log_shares.shape, model.major.shape
        if shapes != ((basis.size,), (basis.size, len(joint.means)), n_levels.shape) or n_levels[numeric].any():
            raise ValueError("the mixture does not match the columns")
        return model


def _category_effects(rows: Examples) -> tuple[Basis, Floats, Array]:
    """They are fitted beside curves for the numbers, so that a level gets no credit for what those explain."""
    major = np.zeros(len(rows.columns), bool)
    if not rows.n_levels.any():
        return Basis([]), np.zeros(2), major
    whole = Basis.of(rows)
    heights = Smoother(whole, whole.places(rows.columns), rows.weight, rows.own).fit(rows.y).heights
    parts = [
        (term, heights[start:stop])
        for term, start, stop in zip(whole.terms, whole.starts, whole.starts[1:], strict=False)
        if not term.is_numeric
    ]
    major[[term.column for term, part in parts if part.any()]] = True
    return Basis([term for term, _ in parts]), np.concatenate([[0.0], *(part for _, part in parts), [0.0]]), major


def _log_shares(basis: Basis, rows: Examples, logs: Floats) -> Floats:
    """By EM with the components fixed. `logs` has each row's log-density in each."""
    slots, log_shares = basis.places(rows.columns)[1:].astype(np.intp), np.zeros((basis.size, logs.shape[1]))
    for _ in range(_SHARE_ROUNDS * (logs.shape[1] > 1 and len(slots) > 0)):
        weights = softmax(logs + log_shares[slots].sum(axis=0), axis=1).T * rows.weight
        counts = sum(np.column_stack([np.bincount(column, each, basis.size) for each in weights]) for column in slots)
        overall = weights.sum(axis=1) / rows.size + 1e-300
        shares = (counts + _PRIOR_ROWS * overall) / (counts.sum(axis=1, keepdims=True) + _PRIOR_ROWS)
        log_shares = np.log(shares / overall)
    return log_shares
