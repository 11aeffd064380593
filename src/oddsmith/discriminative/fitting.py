"""Fit a model that is linear in its features: choose the prior, then run an optimiser."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.discriminative.exact_hessian import MAX_PARAMETERS
from oddsmith.discriminative.functions.linear import Expansion
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.priors.elastic_net import ElasticNet
from oddsmith.discriminative.priors.evidence import choose_prior
from oddsmith.discriminative.priors.firth import FirthLoss, fit_firth
from oddsmith.discriminative.priors.lasso import Part
from oddsmith.discriminative.priors.smoothness import choose_smoothness
from oddsmith.discriminative.separation import Separation, SeparationWarning, maximise_likelihood, separation_in
from oddsmith.discriminative.task import Fit, Task, check_size, problem_of
from oddsmith.discriminative.warm_start import warm_start
from oddsmith.errors import InputError, listed, warn
from oddsmith.optimize.newton import converge, plain_newton_steps
from oddsmith.optimize.objective import Evaluate, Problem, Solve, Step
from oddsmith.optimize.optimizers import Descent, Newton, Optimizer
from oddsmith.optimize.stopping import Result, Rules, Stop


def loss_of(task: Task, expansion: Expansion) -> Loss:
    """With the prior at unit variance."""
    source = expansion.expanded(task.source)
    design = expansion.design(source)
    check_size(
        design.n_scores * design.n_features, f"{design.n_classes:,} classes by {design.n_features:,} columns and levels"
    )
    return Loss(source, design, expansion.unit_penalty(design, task.standardize))


class LinearFitting:
    """After `run`, `loss` holds the rows that were fitted and the prior's Gaussian part, and `l1` its Laplace part."""

    def __init__(self, task: Task, expansion: Expansion) -> None:
        self._task, self._groups, self.loss = task, expansion.groups, loss_of(task, expansion)
        self.l1: Floats | None = None
        self.separation: Separation | None = None  # Not looked for.
        self._net: ElasticNet | None = None
        self._start: tuple[Floats, Solve | None] | None = None

    def run(self) -> Fit:
        task, variance = self._task, self._set_prior()
        design, unpenalised = self.loss.design, variance == math.inf
        result = self._default(variance) if task.optimizer is None or (unpenalised and not task.firth) else None
        separated = result is not None and result.stop is Stop.NO_MINIMUM
        if task.optimizer is not None:
            result = self._chosen(task.optimizer)
            result = (
                result._replace(stop=Stop.NO_MINIMUM) if separated and result.stop is not Stop.VALIDATION else result
            )
        assert result is not None
        if result.stop is Stop.NO_MINIMUM and self.separation is not None:
            message = (
                f"no maximum-likelihood fit exists: the classes are separated by {listed(self.separation.columns)}, "
                'so their coefficients grow without limit and those returned are arbitrary. A finite C, C="auto" or '
                "firth=True always has a fit"
            )
            warn(message, SeparationWarning)
        theta = result.point.reshape(self.loss.shape)
        return Fit.of(result, design.pinned(theta) if unpenalised else theta, variance, task.optimizer)

    def _set_prior(self) -> float:
        task, loss, unit_penalty = self._task, self.loss, self.loss.penalty
        variance = math.inf if task.firth and task.variance is None else task.variance
        if task.l1_ratio and variance != math.inf:
            self._net = ElasticNet(loss, unit_penalty, task.l1_ratio)
            variance = variance or self._net.choose(task.worth)
            self.l1 = self._net.use(variance)
        elif variance is not None:
            loss.penalty = unit_penalty / variance
        elif self._groups is not None:
            variance, start, solve = choose_smoothness(loss, self._groups, task.worth)
            self._start = start, solve
        else:
            variance, start, rough = choose_prior(loss, unit_penalty, task.worth)
            self._start = start, rough
        return variance

    def _default(self, variance: float) -> Result:
        loss = self.loss
        rules = Rules(loss.tolerance, settled=loss.settled, weight=loss.design.total_weight)
        if self._net is not None:
            return self._net.fit(variance, loss.tolerance)
        if self._task.firth:
            return fit_firth(loss, self._task.worth, rules)
        start, solve = self._start or warm_start(loss)
        if variance < math.inf:
            return converge(loss, start, rules, solve)
        result = maximise_likelihood(loss, start, loss.tolerance, solve)
        self.separation = separation_in(loss, result)
        return result

    def _chosen(self, optimizer: Optimizer) -> Result:
        """From zero. Only gradient steps depend on the coordinates, so only they see `standardize=False`."""
        task, held_out = self._task, None
        if optimizer.patience is not None:
            self.loss, held_out = task.split(self.loss)
        loss = self.loss
        problem = problem_of(loss, held_out, np.zeros(loss.size), self.l1)
        if task.firth:
            if getattr(optimizer, "batch_size", None) is not None:
                raise InputError("firth=True needs every row at every step, so batch_size must be None")
            problem = problem._replace(evaluate=FirthLoss(loss, task.worth).evaluate)
        if isinstance(optimizer, Newton):
            problem = problem._replace(newton_steps=partial(self._newton_steps, problem))
        raw = _RawUnits(loss) if isinstance(optimizer, Descent) and not task.standardize else None
        result = optimizer._run(problem if raw is None else raw.problem(problem))
        point = result.point if raw is None else raw.standardised(result.point)
        value = problem.evaluate(point)[0] + (0.0 if self.l1 is None else float(self.l1.dot(np.abs(point))))
        return result._replace(point=point, value=value)

    def _newton_steps(self, problem: Problem) -> Iterator[Step]:
        loss = self.loss
        if loss.size > MAX_PARAMETERS:
            raise InputError(
                f"Newton holds the whole Hessian, for at most {MAX_PARAMETERS:,} coefficients, and here are "
                f"{loss.size:,}; use LBFGS, or the default"
            )
        if self.l1 is None:
            return plain_newton_steps(problem.evaluate, loss.curvatures[-1].build, problem.start)
        return Part(loss, np.ones(loss.shape[1], bool), always_newton=True).steps(problem.start, self.l1)


class _RawUnits:
    """A problem whose point is the coefficients of the numbers as they were given."""

    def __init__(self, loss: Loss) -> None:
        self._shape, self._design = loss.shape, loss.design
        self._deviations = np.ones(loss.design.n_features)
        self._deviations[loss.design.numbers] = loss.design.profile.deviation

    def standardised(self, point: Floats) -> Floats:
        raw = point.reshape(self._shape)
        theta = raw * self._deviations
        theta[:, 0] += np.dot(raw[:, self._design.numbers], self._design.profile.mean)
        return theta.ravel()

    def _evaluate(self, evaluate: Evaluate, point: Floats) -> tuple[float, Floats]:
        value, gradient = evaluate(self.standardised(point))
        slopes, design = gradient.reshape(self._shape) * self._deviations, self._design
        slopes[:, design.numbers] += np.outer(slopes[:, 0], design.profile.mean * design.active[design.numbers])
        return value, slopes.ravel()

    def problem(self, problem: Problem) -> Problem:
        batches, validation, l1 = problem.batches, problem.validation, problem.l1
        assert batches is not None
        wrap: Callable[[Evaluate], Evaluate] = partial(partial, self._evaluate)
        return problem._replace(
            evaluate=wrap(problem.evaluate),
            l1=None if l1 is None else (l1.reshape(self._shape) * self._deviations).ravel(),
            batches=lambda size, random: map(wrap, batches(size, random)),
            validation=None if validation is None else lambda point: validation(self.standardised(point)),
        )
