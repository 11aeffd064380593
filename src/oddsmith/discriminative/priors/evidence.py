"""Choose the prior's variance by the marginal likelihood, in Laplace's approximation.

With precision p = 1 / C, its slope is zero where

    p |theta|^2 + 1  =  determined * (1 - softening) + sqrt(C) / 2.

`determined` counts the coefficients that the data pin down, as in MacKay's rule. That rule takes the Hessian
as fixed, and so shrinks nearly separable classes too much; `softening` restores the missing term, as the
slope of log total curvature against log p. The 1 and the last term come from a Gamma(2, scale 2) prior on
sqrt(C), which keeps C finite for pure noise and for perfect separation.
"""

import math
from collections.abc import Callable

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.discriminative.block_hessian import keeps_correlations
from oddsmith.discriminative.exact_hessian import ExactHessian
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.warm_start import warm_start
from oddsmith.optimize.newton import converge
from oddsmith.optimize.objective import Solve
from oddsmith.optimize.stopping import Rules

_FIRST_LOG_PRECISION = math.log(4)
_NEARLY_DETERMINED = 0.01
_EXACT_PARAMETERS, _EXACT_SOFTMAX_PARAMETERS = 600, 256
_FIT_TOLERANCE = 1e-9
_CLOSE = 0.03  # in log precision
_MAX_ROUNDS = 20
_TINY_NS = 50_000
_SAME_HESSIAN = 0.02  # A move of theta that leaves the Hessian as good as new.


def choose_prior(loss: Loss, unit_penalty: Floats, worth: float) -> tuple[float, Floats, Solve | None]:
    """The best C, with a start and a Hessian for its fit. `worth` is the rows that one unit of weight counts as.

    C is rounded to ten values a decade. That costs nothing measurable, and keeps rounding errors from moving it.
    """
    path = _Path(loss, unit_penalty, worth)
    best = path.plain_answer()
    if best is None:
        best = _falling_root(path.imbalance, _FIRST_LOG_PRECISION)
    variance = float(f"{10 ** (round(-10 * best / math.log(10)) / 10):.2g}")
    path.use(-math.log(variance))
    loss.penalty = unit_penalty / (variance / path.unit)
    return variance / path.unit, path.point, path.solve


def _imbalance(log_precision: float, freedom: float, squares: float) -> float:
    """The log of the right side of the equation over the left. It is positive where the prior is too wide."""
    precision = math.exp(log_precision)
    return math.log((max(freedom, 0) + 0.5 / math.sqrt(precision)) / (precision * squares + 1))


class _Path:
    """Fits at the precisions that the search asks for, each starting from the last."""

    solve: Solve

    def __init__(self, loss: Loss, unit_penalty: Floats, worth: float) -> None:
        self._loss = loss
        self._penalised = loss.design.active & (unit_penalty > 0)
        # Without standardisation, the Gamma prior is scaled to the narrowest column, so that it crushes none.
        spread = float(np.min(1 / unit_penalty[self._penalised])) if self._penalised.any() else 1.0
        self.unit = spread / worth
        self._penalty, self._worth = unit_penalty * self.unit, worth
        loss.penalty = self._penalty * math.exp(_FIRST_LOG_PRECISION)
        self._fit(*warm_start(loss))

    def _fit(self, start: Floats, solve: Solve | None) -> None:
        result = converge(self._loss, start, Rules(_FIT_TOLERANCE, settled=self._loss.settled), solve)
        self.point, self.solve = result.point, result.solve

    def use(self, log_precision: float) -> None:
        assert self._loss.hessian is not None
        self._loss.penalty = self._penalty * math.exp(log_precision)
        del self.solve  # Its factor may be large.
        self.solve = self._loss.hessian.solver(self._loss.penalty)

    def _squares(self) -> float:
        return self._worth * float(np.sum(self._penalty * self.point.reshape(self._loss.shape) ** 2))

    def plain_answer(self) -> float | None:
        """The log precision, if the data pin down nearly every coefficient. Then the prior barely moves them."""
        design = self._loss.design
        if design.categories or not keeps_correlations(self._loss.source, design):
            return None
        free, squares = (design.n_classes - 1) * int(self._penalised.sum()), self._squares()
        best = _falling_root(lambda log_precision: _imbalance(log_precision, free, squares), 0.0)
        self.use(max(best, _FIRST_LOG_PRECISION))
        probe, push = _probes(self._loss, self._penalised, exact=False)
        plain = push.dot(self.solve(push)) <= _NEARLY_DETERMINED * np.sum(probe**2)
        return best if plain else None

    def imbalance(self, log_precision: float) -> float:
        self.use(log_precision)
        if log_precision != _FIRST_LOG_PRECISION:
            self._fit(self.point, self.solve)
        response = _Response(self._loss, self.point, self.solve)
        freedom = response.determined(self._penalised) * (1 - response.softening())
        return _imbalance(log_precision, freedom, self._squares())


def _probes(loss: Loss, penalised: Array, exact: bool) -> tuple[Floats, Floats]:
    """Vectors that give a trace, all the basis vectors or one seeded random one; and those times sqrt(penalty)."""
    if exact:
        probes = np.eye(loss.size).reshape(-1, *loss.shape)
    else:
        probes = np.where(np.random.default_rng(0).random((1, *loss.shape)) < 0.5, -1.0, 1.0)
    if loss.shape[0] > 1:
        probes -= probes.mean(axis=1, keepdims=True)
    probes *= penalised
    pushes = (probes * np.sqrt(loss.penalty)).reshape(len(probes), -1)
    return probes, pushes.T if exact else pushes[0]


def _falling_root(function: Callable[[float], float], x: float) -> float:
    """Secant steps, kept inside the bracket, for a function that falls with a slope between 0 and about -1."""
    low, high, slope, reach = -math.inf, math.inf, -1.0, 7.0
    value = function(x)
    for _ in range(_MAX_ROUNDS):
        low, high = (x, high) if value > 0 else (low, x)
        proposal = x + min(max(-value / slope, -reach), reach)
        if not low <= proposal <= high:
            proposal = (low + high) / 2
        if abs(proposal - x) < _CLOSE:
            return proposal
        following = function(proposal)
        slope = min((following - value) / (proposal - x), -0.01)
        x, value, reach = proposal, following, 2.5
    return x


class _Response:
    """How a fit answers a small push, which is to say products with the inverse Hessian.

    A small model has that inverse. A large one minimises the quadratic model instead, as an objective whose
    Hessian products are differences of gradients.
    """

    def __init__(self, loss: Loss, point: Floats, solve: Solve) -> None:
        self._loss, self._point, self._solve = loss, point, solve
        self._exact = loss.size <= (_EXACT_PARAMETERS if loss.shape[0] == 1 else _EXACT_SOFTMAX_PARAMETERS)
        self._measured: tuple[float, Floats, float] | None = None
        self._push = point
        self.curvatures = [
            option._replace(build=lambda _, build=option.build: build(point))  # type: ignore[misc]
            for option in loss.curvatures
        ]
        if self._exact:
            self._solve = solve if self._is_fresh(loss.hessian) else loss.curvatures[-1].build(point)

    def _is_fresh(self, hessian: object) -> bool:
        if not isinstance(hessian, ExactHessian) or hessian.source is not self._loss.source:
            return False
        return bool(np.linalg.norm(hessian.theta.ravel() - self._point) < _SAME_HESSIAN)

    def _nudged(self, direction: Floats) -> tuple[Floats, float]:
        """The slopes, along `direction`, of the gradient and of the log of the total curvature."""
        _, gradient, curvature = self._measured = self._measured or self._loss.measure(self._point)
        length = 1e-6 / np.abs(direction).max()
        _, new_gradient, new_curvature = self._loss.measure(self._point + length * direction)
        return (new_gradient - gradient) / length, math.log(new_curvature / curvature) / length

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        product = self._nudged(point)[0] if point.any() else point
        return float(point.dot(product / 2 - self._push)), product - self._push

    def _answer(self, push: Floats, tolerance: float) -> Floats:
        if self._exact:
            return self._solve(push)
        self._push = push
        if self._loss.source.n_rows * self._loss.design.row_cost < _TINY_NS:
            tolerance = _FIT_TOLERANCE  # It costs little, and keeps the path taken from moving C.
        result = converge(self, np.zeros_like(push), Rules(tolerance, max_steps=300), self._solve)
        self._solve = result.solve
        return result.point

    def determined(self, penalised: Array) -> float:
        """The number of coefficients less trace(penalty / Hessian)."""
        probes, pushes = _probes(self._loss, penalised, self._exact)
        answers = self._answer(pushes, min(1e-3, 0.05 / self._loss.size)) if pushes.any() else pushes
        return float(np.sum(probes**2) - np.sum(pushes * answers))

    def softening(self) -> float:
        pull = (self._loss.penalty * self._point.reshape(self._loss.shape)).ravel()
        if not pull.any():
            return 0.0
        drift = -self._answer(pull, 1e-3)  # theta's slope against log precision
        return self._nudged(drift)[1] if np.linalg.norm(drift) > _SAME_HESSIAN / 10 else 0.0
