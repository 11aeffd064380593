"""Expectation-maximisation for a mixture, with every covariance held at or above a floor."""

from collections.abc import Callable
from enum import StrEnum

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.source import Source
from oddsmith.density.normal.gaussians import Gaussians, diagonals, inverse_triangles
from oddsmith.density.normal.moments import Moments
from oddsmith.optimize.fixed_point import Ascent, Limits, Visit, climb

_LEAST_SHARE = 1e-300
_ROUNDING = 1e-13  # of a variance


class Form(StrEnum):
    FULL = "full"
    TIED = "tied"
    DIAGONAL = "diag"
    SPHERICAL = "spherical"

    @property
    def is_full(self) -> bool:
        return self in (Form.FULL, Form.TIED)

    def n_covariances(self, n_components: int) -> int:
        return 1 if self is Form.TIED else n_components

    def n_parameters(self, n_components: int, n_columns: int) -> int:
        each = n_columns * (n_columns + 1) // 2 if self.is_full else n_columns if self is Form.DIAGONAL else 1
        return n_components * (n_columns + 1) - 1 + self.n_covariances(n_components) * each


def _rounding(squares: Floats) -> Floats:
    """The variance that rounding can put in any direction of a matrix with this diagonal."""
    return _ROUNDING * max(1, squares.shape[1] / 20) * squares


def at_least(covariances: Floats, floor: Floats) -> Floats:
    """The likeliest covariances that are, in every direction, at least a diagonal one with the variances `floor`."""
    if covariances.ndim == 2:
        return np.maximum(covariances, floor)
    n_columns = covariances.shape[1]
    floors = np.maximum(floor, _rounding(diagonals(covariances)))[:, None] * np.eye(n_columns)
    try:
        np.linalg.cholesky(covariances - floors)
    except np.linalg.LinAlgError:
        # Measured against their sum, both matrices are of order one, whatever the units.
        roots = np.linalg.cholesky(covariances + floors)
        relative = inverse_triangles(roots)[:, :n_columns] @ np.sqrt(floors)
        shares, directions = np.linalg.eigh(relative @ relative.transpose(0, 2, 1))
        lifts = roots @ (directions * np.sqrt(np.maximum(2 * shares - 1, 0))[:, None])
        return covariances + lifts @ lifts.transpose(0, 2, 1)
    return covariances


def maximise(moments: Moments, form: Form, floor: Floats) -> Gaussians:
    """The M-step."""
    weights = moments.weights.reshape(len(moments.likelihoods), -1)
    log_weights = np.log(np.maximum(weights / weights.sum(axis=1, keepdims=True), _LEAST_SHARE)).ravel()
    if form is Form.SPHERICAL:
        variances = moments.scatter.sum(axis=1) / moments.divisors.sum(axis=1)
        return Gaussians(log_weights, moments.means, np.maximum(variances[:, None], floor))
    if form.is_full:  # A mean that has moved far leaves few digits of its covariance.
        floor = np.maximum(floor, _rounding(moments.squares / moments.divisors[:, 0]))
    return Gaussians(log_weights, moments.means, at_least(moments.covariances, floor))


def accelerated(
    step: Callable[[Gaussians], tuple[float, Gaussians]], start: Gaussians, floor: Floats, limits: Limits
) -> Ascent:
    """Run EM to its optimum. `step` gives a model's objective, as a mean over rows, and the next model."""
    count, cut = len(start.means), len(start.means) + start.means.size

    def flatten(model: Gaussians) -> Floats:
        return np.concatenate([model.log_weights, (model.means - start.means).ravel(), model.covariances.ravel()])

    def visit_model(model: Gaussians) -> Visit:
        (value, following), place = step(model), flatten(model)
        return Visit(model, place, value, flatten(following) - place, _gradient(model, following))

    def visit(place: Floats) -> Visit | None:
        log_weights, covariances = place[:count], place[cut:].reshape(start.covariances.shape)
        if not diagonals(covariances).min() > 0:
            return None
        try:
            covariances = at_least(covariances, floor)
        except np.linalg.LinAlgError:
            return None
        means = start.means + place[count:cut].reshape(start.means.shape)
        return visit_model(Gaussians(log_weights - np.logaddexp.reduce(log_weights), means, covariances))

    return climb(visit, visit_model(start), limits)


def _gradient(model: Gaussians, following: Gaussians) -> Floats:
    """Of the mean log-likelihood, read off EM's step. Where a floor holds the step back, it is along the floor."""
    shares, moves = np.exp(following.log_weights), following.means - model.means
    runs = len(model.covariances), -1, moves.shape[1]
    weighted, change = (shares[:, None] * moves).reshape(runs), following.covariances - model.covariances
    pooled = shares.reshape(runs[:2]).sum(axis=1)[:, None]
    if model.is_full:
        precision = model.model[2]
        of_means = weighted @ precision
        of_covariances = precision @ (pooled[:, None] * change) @ precision
    else:
        of_means = weighted / model.covariances[:, None]
        of_covariances = pooled * (change / model.covariances) / model.covariances
    return np.concatenate([shares - np.exp(model.log_weights), of_means.ravel(), of_covariances.ravel() / 2])


def fit_from(source: Source, start: Gaussians, form: Form, floor: Floats, limits: Limits) -> Ascent:
    """The objective is the mean log-likelihood."""

    def step(model: Gaussians) -> tuple[float, Gaussians]:
        moments = Moments.of_mixtures(source, model)
        return moments.likelihoods[0] / moments.weights.sum(), maximise(moments, form, floor)

    return accelerated(step, start, floor, limits)
