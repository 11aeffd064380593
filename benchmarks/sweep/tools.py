"""Decisions, base rates, optimisers, bands and model files."""

import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from scipy import optimize, stats
from sklearn.neighbors import KernelDensity

import oddsmith as od
from benchmarks.sweep.cases import SIZES, Case, Contest, Peer, agreement, difference


def cases():
    prepared = {
        "decide, one matrix": _one_matrix,
        "decide, a matrix a row": _matrix_a_row,
        "decide, with a budget": _budget,
        "correct_base_rate": _base_rate,
        "bootstrap_band of a KDE": _band,
        "save and load a KDE": _round_trip,
    }
    for n_rows in SIZES:
        for name, prepare in prepared.items():
            yield Case(f"{name}, {n_rows:,} rows", partial(prepare, n_rows))
    for size in (2, 100, 10_000):
        yield Case(f"minimize, {size:,} parameters", partial(_minimize, size))


def _chances(n_rows):
    return np.random.default_rng(11).dirichlet([5, 1], n_rows)


def _costs(n_rows):
    costs = np.zeros((n_rows, 2, 2))
    costs[:, 0, 1], costs[:, 1] = np.random.default_rng(12).lognormal(3, 1, n_rows), 5
    return costs


def _cheapest(expected):
    action = expected.argmin(axis=1)
    return action, expected[np.arange(len(action)), action]


def _same_actions(ours, theirs):
    return agreement(ours.action, theirs[0])


def _one_matrix(n_rows):
    chances, cost = _chances(n_rows), np.array([[0.0, 30], [5, 5]])
    peer = Peer("NumPy", lambda: _cheapest(chances @ cost.T))
    return Contest(partial(od.decide, chances, cost), [peer], _same_actions)


def _matrix_a_row(n_rows):
    chances, costs = _chances(n_rows), _costs(n_rows)
    peer = Peer("NumPy", lambda: _cheapest(np.einsum("nac,nc->na", costs, chances)))
    return Contest(partial(od.decide, chances, costs), [peer], _same_actions)


def _budget(n_rows):
    chances, costs, budget = _chances(n_rows), _costs(n_rows), n_rows // 20

    def theirs():
        expected, action = np.einsum("nac,nc->na", costs, chances), np.zeros(n_rows, int)
        saving = expected[:, 0] - expected[:, 1]
        best = np.argsort(-saving)[:budget]
        action[best[saving[best] > 0]] = 1
        return action, expected[np.arange(n_rows), action]

    return Contest(partial(od.decide, chances, costs, budget=budget), [Peer("NumPy", theirs)], _same_actions)


def _base_rate(n_rows):
    chances = _chances(n_rows)

    def theirs():
        scaled = chances * [0.99 / 0.8, 0.01 / 0.2]
        return scaled / scaled.sum(axis=1, keepdims=True)

    return Contest(partial(od.correct_base_rate, chances, 0.2, 0.01), [Peer("NumPy", theirs)], difference)


def _band(n_rows):
    """Of 20 repeats. SciPy is timed on 10,000 rows at most."""
    x, grid = np.random.default_rng(11).gamma(3, 5, n_rows), np.linspace(0, 60, 128)

    def theirs():
        random, some = np.random.default_rng(0), x[:10_000]
        curves = [stats.gaussian_kde(random.choice(some, len(some)))(grid) for _ in range(20)]
        return np.quantile(curves, [0.025, 0.975], axis=0)

    ours = partial(od.bootstrap_band, od.KDE("scott"), x, n_repeats=20, grid=grid)
    return Contest(ours, [Peer("gaussian_kde", theirs, max(n_rows / 10_000, 1))], lambda *_: "random")


def _round_trip(n_rows):
    X = np.random.default_rng(11).standard_normal((n_rows, 2))
    folder, query = tempfile.TemporaryDirectory(), np.zeros((1, 2))
    ours, theirs = od.KDE(0.3).fit(X), KernelDensity(bandwidth=0.3).fit(X)

    def trip(save, load, model):
        save(model, path := Path(folder.name, "model"))
        return load(path)

    return Contest(
        partial(trip, od.save, od.load, ours),
        [Peer("joblib", partial(trip, joblib.dump, joblib.load, theirs))],
        lambda a, b: difference(a.score_samples(query), b.score_samples(query)),
    )


def _minimize(size):
    scales = np.geomspace(1, 100, size)

    def objective(point):
        return float(scales @ np.logaddexp(point, -point)), scales * np.tanh(point)

    theirs = partial(optimize.minimize, objective, np.ones(size), jac=True, method="L-BFGS-B", tol=1e-14)
    return Contest(
        partial(od.minimize, objective, np.ones(size)),
        [Peer("scipy.optimize", theirs)],
        lambda a, b: f"{np.abs(a.point).max():.0e} from the minimum, its {np.abs(b.x).max():.0e}",
    )
