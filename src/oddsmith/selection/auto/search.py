"""Run the candidates within the time allowed, and blend those that finish."""

import math
from collections.abc import Collection
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.deadline import Deadline, OutOfTime
from oddsmith.errors import InputError, listed
from oddsmith.kernels.threads import map_in_order
from oddsmith.selection.auto.candidates import CANDIDATES, Fitted, Job
from oddsmith.selection.auto.members import Member
from oddsmith.selection.auto.pooling import Pool, evidence, fit_pool
from oddsmith.selection.auto.study import Study
from oddsmith.selection.auto.summary import Trial

_UNTESTED_WEIGHT = 0.2
_HOLDS_ROWS = "kde"  # It is also slow to predict, so it must clearly help.


class Found(NamedTuple):
    trials: list[Trial]
    members: list[Member]
    weights: Floats  # of the members
    offsets: Floats
    log_loss: float


class _Outcome(NamedTuple):
    result: Fitted | str  # or why there is none
    seconds: float


def names_of(models: Any) -> list[str]:
    """The candidates that the `models` parameter asks for."""
    if models is None:
        return list(CANDIDATES)
    wanted = [models] if isinstance(models, str) else models
    if not isinstance(wanted, Collection) or not all(isinstance(each, str) and each in CANDIDATES for each in wanted):
        raise InputError(f"models must be names out of {listed(CANDIDATES)}, but is {models!r}")
    return [name for name in CANDIDATES if name == "logistic" or name in wanted]


def search(study: Study, names: list[str], deadline: Deadline) -> Found:
    """The first candidate is waited for, whatever the deadline, and its errors are the user's to see."""
    plans = {name: CANDIDATES[name](study) for name in names}
    jobs = [(name, job) for name, plan in plans.items() if not isinstance(plan, str) for job in plan]
    outcomes = {name: [_Outcome(plan, 0.0)] if isinstance(plan, str) else [] for name, plan in plans.items()}
    for (name, _), outcome in zip(jobs, _run([job for _, job in jobs], deadline), strict=True):
        outcomes[name].append(outcome)
    fitted = {name: [each.result for each in own if isinstance(each.result, Fitted)] for name, own in outcomes.items()}
    fitted = {name: fits for name, fits in fitted.items() if fits}
    pool, losses, total = _pool(study, fitted)
    weights, trials = dict(zip(fitted, pool.weights, strict=True)), []
    for name, own in outcomes.items():
        note = fitted[name][0].description if name in fitted else str(own[0].result) if own else "too few rows"
        if name in fitted and len(fitted[name]) < len(own):
            note += f"; only {len(fitted[name])} of {len(own)} finished"
        share = float(weights.get(name, 0.0) / (pool.weights.sum() or 1))
        trials.append(Trial(name, share, losses.get(name, math.nan), sum(each.seconds for each in own), note))
    kept = [(fit.member, weights[name] / len(fits)) for name, fits in fitted.items() for fit in fits if weights[name]]
    members, shares = [member for member, _ in kept], np.array([weight for _, weight in kept])
    return Found(trials, members, shares, pool.offsets, pool.loss / total)


def _run(jobs: list[Job], deadline: Deadline) -> list[_Outcome]:
    def run(number: int) -> _Outcome:
        started = perf_counter()
        try:
            result = _attempt(jobs[number], deadline) if number else jobs[0]()
        except Exception:
            deadline.expire()  # The fit has failed, so the other jobs need not finish.
            raise
        return _Outcome(result, perf_counter() - started)

    return map_in_order(run, len(jobs), parallel=True)


def _attempt(job: Job, deadline: Deadline) -> Fitted | str:
    try:
        with deadline.in_force():
            return job()
    except OutOfTime:
        return "out of time"
    except (ValueError, ArithmeticError) as error:  # The table is past this model's limits.
        return f"failed: {error}"


def _pool(study: Study, fitted: dict[str, list[Fitted]]) -> tuple[Pool, dict[str, float], float]:
    """On the folds that all have finished. With it come each one's mean loss, and the weight of those rows."""
    held_out = [{fold: logs for fit in fits for fold, logs in fit.held_out.items()} for fits in fitted.values()]
    folds = [fold for fold in range(len(study.folds)) if all(fold in each for each in held_out)]
    log_shares = np.log(study.design.profile.class_weights / study.design.total_weight)
    if not folds:  # Every class has one row, so nothing shows which model is best.
        return Pool(_UNTESTED_WEIGHT * np.eye(1, len(fitted))[0], log_shares, math.nan), {}, 1.0
    target = np.concatenate([study.target[study.folds[fold].test.rows] for fold in folds])
    weight = study.worth * np.concatenate([study.folds[fold].test.weights for fold in folds])
    evidences = np.array([evidence(np.concatenate([each[fold] for fold in folds]), log_shares) for each in held_out])
    losses = -np.average(evidences[:, np.arange(len(target)), target] + log_shares[target], axis=1, weights=weight)
    pool = fit_pool(evidences, target, weight, log_shares, np.array([name == _HOLDS_ROWS for name in fitted]))
    return pool, dict(zip(fitted, losses.tolist(), strict=True)), float(weight.sum())
