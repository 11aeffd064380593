"""The error of bandwidth rules on Marron and Wand's normal mixtures."""

import json

import numpy as np
from scipy.stats import gaussian_kde

import oddsmith as od
from benchmarks.datasets import TABLES

MIXTURES = TABLES.parent / "marron_wand.json"
RULES = {
    "auto": lambda values: od.KDE().fit(values).bandwidth_[0],
    "Sheather-Jones": lambda values: od.KDE("sj").fit(values).bandwidth_[0],
    "SciPy's default": lambda values: np.sqrt(gaussian_kde(values).covariance[0, 0]),
}
_REPEATS = 100


def read_mixtures():
    return json.loads(MIXTURES.read_text())


def _normal(apart, variance):
    return np.exp(-(apart**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)


def mean_squared_errors(mixture, n_rows, n_repeats):
    """Each rule's integrated squared error, averaged over the same samples, by the trapezoid rule."""
    shares, means, deviations = (np.array(mixture[key]) for key in ("weights", "means", "sds"))
    shares, random, grid = shares / shares.sum(), np.random.default_rng(n_rows), np.linspace(-6, 6, 2_401)
    truth, errors = _normal(grid[:, None] - means, deviations**2) @ shares, np.zeros(len(RULES))
    for _ in range(n_repeats):
        components = random.choice(len(shares), n_rows, p=shares)
        values = random.normal(means[components], deviations[components])
        for at, rule in enumerate(RULES.values()):
            errors[at] += np.trapezoid((od.KDE(rule(values)).fit(values).pdf(grid) - truth) ** 2, grid)
    return errors / n_repeats


def print_errors():
    mixtures, sizes = read_mixtures(), (200, 2_000)
    table = np.array([[mean_squared_errors(mixture, size, _REPEATS) for size in sizes] for mixture in mixtures])
    print(f"\nMean integrated squared error, times 1,000, over {_REPEATS} samples\n")
    print(f"| Mixture | {' | '.join(f'{rule}, N = {size:,}' for size in sizes for rule in RULES)} |")
    print("|---" * (1 + table[0].size) + "|")
    names = [*(mixture["name"] for mixture in mixtures), "Geometric mean"]
    for name, errors in zip(names, [*table, np.exp(np.log(table).mean(axis=0))], strict=True):
        print(f"| {name} | {' | '.join(f'{1000 * error:.3g}' for error in errors.ravel())} |")
