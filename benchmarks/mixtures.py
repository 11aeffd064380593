"""Gaussian mixtures against scikit-learn's and gmmx's: one step of EM, and a whole fit to the same log-likelihood."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

import oddsmith as od
from benchmarks import datasets
from benchmarks.harness import OURS, Row, timed

_SAME_LIKELIHOOD = 1e-6  # relative
_TOLERANCES = 10.0 ** -np.arange(1, 8)
_SEEDS, _SECONDS_TO_GIVE_UP = 3, 8


def rows():
    for n_rows, n_columns, target in ((10**6, 2, 30), (200_000, 16, 6), (50_000, 64, 4)):
        yield Row(f"EM step, {n_rows:,} x {n_columns}, 8 components", partial(_step, n_rows, n_columns), target)
    for n_rows, n_columns, count, apart in [
        (500_000, 2, 5, 20),
        (100_000, 2, 4, 4),
        (200_000, 16, 8, 6),
        (50_000, 64, 8, 10),
        (5_000, 5, 4, 4),
        (1_000, 3, 3, 15),
    ]:
        name = f"Mixture fit, {n_rows:,} x {n_columns}, {count} components {apart} apart"
        yield Row(
            name, partial(_whole, lambda shape=(n_rows, n_columns, count, apart): datasets.clusters(*shape)[0], count)
        )
    if (path := datasets.TABLES / "faithful.csv").exists():
        yield Row("Mixture fit, faithful, 2 components", partial(_whole, lambda: pd.read_csv(path).to_numpy(), 2))


def _peers():
    from gmmx import GaussianMixtureSKLearn

    return {"scikit-learn": GaussianMixture, "gmmx": GaussianMixtureSKLearn}


def _quietly(model, X):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model().fit(X)


def _step(n_rows, n_columns):
    """The difference between a long fit and a short one, over their difference in steps."""
    X, entries = datasets.clusters(n_rows, n_columns, 3, apart=1)[0], []
    start = {
        "weights_init": np.full(8, 1 / 8),
        "means_init": X[:8] / 4,
        "precisions_init": np.array([np.eye(n_columns)] * 8),
    }
    contestants = {OURS: (partial(od.GaussianMixture, n_init=1), 41)}
    contestants |= {name: (partial(kind, **start), 4) for name, kind in _peers().items()}
    for name, (kind, most) in contestants.items():
        fits = [partial(_quietly, partial(kind, 8, tol=0, max_iter=count), X) for count in (1, most)]
        steps = getattr(fits[1](), "n_iter_", most) - 1
        short, long = (timed(name, fit, "float32" if name == "gmmx" else "float64") for fit in fits)
        entries.append(long._replace(seconds=(long.seconds - short.seconds) / steps))
    return entries


def _likelihood(model, X):
    """In float64, apart from every contestant."""
    weights, means, covariances = (
        np.asarray(part, float) for part in (model.weights_, model.means_, model.covariances_)
    )
    logs = [multivariate_normal(mean, matrix).logpdf(X) for mean, matrix in zip(means, covariances, strict=True)]
    return logsumexp(logs, axis=0, b=(weights / weights.sum()).reshape(-1, 1)).mean()


def _whole(make, count):
    """A peer gets the best of a few seeds, untimed, and then the loosest tolerance that matches our likelihood."""
    X = make()
    ours = _likelihood(od.GaussianMixture(count).fit(X), X)
    entries = [timed(OURS, lambda: od.GaussianMixture(count).fit(X), f"log-likelihood {ours:.6f}")]
    for name, kind in _peers().items():

        def fit(tolerance, seed, kind=kind):
            return _quietly(partial(kind, count, tol=tolerance, max_iter=500, random_state=seed), X)

        seed = max(range(_SEEDS), key=lambda seed: round(_likelihood(fit(1e-3, seed), X), 4))
        for tolerance in _TOLERANCES:
            started = time.perf_counter()
            model, is_slow = fit(tolerance, seed), time.perf_counter() - started > _SECONDS_TO_GIVE_UP
            theirs = _likelihood(model, X)
            if (reached := ours - theirs <= _SAME_LIKELIHOOD * abs(ours)) or is_slow:
                break
        entries.append(
            timed(
                f"{name}, tol {tolerance:.0e}", partial(fit, tolerance, seed), f"log-likelihood {theirs:.6f}", reached
            )
        )
    return entries
