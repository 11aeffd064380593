"""Fits and predictions on inputs that are less kind than a row-major matrix of normal numbers."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd
import polars as pl
from scipy import stats
from sklearn.base import clone
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import oddsmith as od
from benchmarks import datasets
from benchmarks.pipeline import pipeline
from benchmarks.sweep.cases import Case, Contest, Peer, both, difference, some_rows
from benchmarks.sweep.classifiers import MODELS, fits

_SHAPE = 240_000, 17
_CLASSIFIERS = "Logistic, C=1", "QDA, textbook", "LDA, textbook", "NaiveBayes, textbook"


def _plain(*shape, **settings):
    return datasets.dense(*(shape or _SHAPE), correlation=0.6, **settings)


def _held(holder):
    """The classes are moved apart, so that a mixture has two clusters to find."""
    X, y = _plain()
    return holder(X + y[:, None] * (np.arange(X.shape[1]) == 0) * 3), y


def _read_only(X):
    X.flags.writeable = False
    return X


def _with_text(kind):
    (X, y), random = _plain(), np.random.default_rng(11)
    words = {f"word{n}": random.choice([f"level {k}" for k in range(n)], len(y)) for n in (3, 12, 40)}
    return kind({f"x{at}": column.copy() for at, column in enumerate(X.T[:8])} | words), np.where(y, "yes", "no")


_INPUTS = {
    "float32": partial(_held, np.float32),
    "Fortran order": partial(_held, np.asfortranarray),
    "strided": partial(_held, lambda X: X.repeat(2, axis=1)[:, ::2]),
    "read-only": partial(_held, _read_only),
    "many ties": partial(_held, np.rint),
    "heavy tails": partial(datasets.heavy_tailed, *_SHAPE),
    "pandas": partial(_held, pd.DataFrame),
    "Polars": partial(_held, pl.DataFrame),
    "weights": partial(_held, np.asarray),
    "0.1% events": partial(_plain, offset=-8),
    "nearly separable": partial(_plain, strength=30),
    "100 classes": partial(_plain, 30_000, 17, 100),
    "300 x 1,500": partial(_plain, 300, 1_500, strength=3),
    "300 x 1,500, Polars": lambda: (pl.DataFrame((made := _plain(300, 1_500, strength=3))[0]), made[1]),
    "pandas with text": partial(_with_text, pd.DataFrame),
    "Polars with text": partial(_with_text, pl.DataFrame),
} | {name: partial(datasets.table, name) for name in datasets.table_names()}
_DENSITY_INPUTS = list(_INPUTS)[:9]


def cases():
    for kind in _INPUTS:
        for name in _CLASSIFIERS:
            if not ("1,500" in kind and "DA" in name):  # The textbook covariance is singular.
                for prepare in (_fit, _predict_proba):
                    yield Case(f"{name}: {prepare.__name__[1:]}, {kind}", partial(prepare, name, kind))
        for name, prepare in _DENSITIES.items() if kind in _DENSITY_INPUTS else ():
            yield Case(f"{name}, {kind}", partial(prepare, kind))


@lru_cache(maxsize=1)
def _problem(kind):
    X, y = _INPUTS[kind]()
    weights = {"sample_weight": np.random.default_rng(11).lognormal(size=len(y))} if kind == "weights" else {}
    return X, y, weights


def _pipeline(model, dense):
    whole = pipeline(model).set_params(columntransformer__sparse_threshold=0 if dense else 0.3)
    return make_pipeline(FunctionTransformer(_as_pandas), whole)


def _as_pandas(frame):
    return frame.to_pandas() if isinstance(frame, pl.DataFrame) else frame


def _contestants(name, kind):
    ours, peers, _, _ = MODELS[name]
    peers = dict(list(peers.items())[:1]) if kind == "100 classes" or "1,500" in kind else peers
    if "text" not in kind and kind not in datasets.TARGETS:
        return ours, peers
    # A textbook covariance of one-hot columns is singular.
    peers = {
        label: clone(peer).set_params(shrinkage=1e-3, tol=0) if "QDA" in name else peer for label, peer in peers.items()
    }
    ours = clone(ours).set_params(standardize=True) if "C=1" in name else ours
    return ours, {f"pipeline, {label}": _pipeline(peer, dense="C=1" not in name) for label, peer in peers.items()}


def _fit(name, kind):
    """Accuracy is the log loss on the first rows."""
    (X, y, weights), (ours, peers) = _problem(kind), _contestants(name, kind)
    if weights and "DA" in name:  # The peers take no weights, and are timed without them.
        return fits(ours, peers, X, y, X[:20_000], y[:20_000])._replace(ours=partial(clone(ours).fit, X, y, **weights))
    return fits(ours, peers, X, y, X[:20_000], y[:20_000], **weights)


def _predict_proba(name, kind):
    (X, y, _), (ours, peers) = _problem(kind), _contestants(name, kind)
    (label, peer), loss = next(iter(peers.items())), both("log loss", lambda chances: _loss(chances, y))
    peer = Peer(label, partial(clone(peer).fit(X, y).predict_proba, X))
    return Contest(partial(clone(ours).fit(X, y).predict_proba, X), [peer], loss)


def _loss(chances, y):
    return -np.log(chances[np.arange(len(y)), np.unique(y, return_inverse=True)[1]].clip(1e-15)).mean()


def _columns(kind, count):
    X, _, weights = _problem(kind)
    return X.iloc[:, :count] if isinstance(X, pd.DataFrame) else X[:, :count], weights


def _histogram(kind):
    X, weights = _columns(kind, 2)
    peer = Peer("NumPy", lambda: np.histogramdd(np.asarray(X), 50, weights=weights.get("sample_weight"))[0])
    return Contest(lambda: od.Histogram(50).fit(X, **weights).counts_, [peer], difference)


def _kde(kind):
    X, weights = _columns(kind, 3)
    matrix, queries = np.asarray(X, float), np.asarray(X[:20_000], float)
    theirs = partial(stats.gaussian_kde, matrix.T, weights=weights.get("sample_weight"))
    ours = od.KDE(theirs().covariance)
    peer = some_rows("gaussian_kde", lambda some: theirs()(some.T), queries, 200)
    return Contest(lambda: ours.fit(X, **weights).pdf(queries), [peer], difference)


def _gaussian(kind):
    X, weights = _columns(kind, None)

    def theirs():
        matrix, weight = np.asarray(X), weights.get("sample_weight")
        return np.average(matrix, 0, weight), np.cov(matrix.T, aweights=weight, ddof=0)

    ours = partial(od.Gaussian().fit, X, **weights)
    return Contest(ours, [Peer("NumPy", theirs)], lambda a, b: difference(a.covariance_, b[1]))


def _mixture(kind):
    """The peer takes no weights."""
    X, weights = _columns(kind, 4)
    X, weights = X[:30_000], {name: values[:30_000] for name, values in weights.items()}
    peer = Peer("scikit-learn", partial(GaussianMixture(2, tol=1e-6, random_state=0).fit, X))
    return Contest(partial(od.GaussianMixture(2).fit, X, **weights), [peer], both("score", lambda fit: fit.score(X)))


_DENSITIES = {
    "Histogram: fit": _histogram,
    "KDE: fit and pdf": _kde,
    "Gaussian: fit": _gaussian,
    "GaussianMixture: fit": _mixture,
}
