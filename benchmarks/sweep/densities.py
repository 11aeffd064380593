"""Each density's methods. There are as many queries as rows."""

from functools import lru_cache, partial

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from sklearn.mixture import GaussianMixture

import oddsmith as od
from benchmarks import datasets
from benchmarks.sweep.cases import SIZES, Case, Contest, Peer, agreement, both, difference, some_rows

_DECILES = datasets.DECILES


def cases():
    for n_rows in SIZES:
        for suite in (_empirical, _histogram, _kde, _gaussian, _mixture, _independent):
            prepared = lru_cache(partial(suite, n_rows))
            for method in _METHODS[suite]:
                name = f"{_NAMES[suite]}: {method}, {n_rows:,} rows"
                yield Case(name, lambda prepared=prepared, method=method: prepared()[method])


@lru_cache(maxsize=1)
def _values(n_rows):
    """Skewed, with a second mode."""
    random = np.random.default_rng(11)
    return (random.gamma(3, 5, (2, n_rows)) + 40 * (random.random((2, n_rows)) < 0.3)).copy()


def _same_spread(ours, theirs):
    return both("deviation", np.std)(ours, theirs)


def _against(name, ours, theirs, accuracy=difference):
    return Contest(ours, [Peer(name, theirs)], accuracy)


def _each(name, model, peer, queries, methods):
    """For methods that both sides name alike."""
    pairs = {method: (getattr(model, method), getattr(peer, method)) for method in methods}
    return {method: _against(name, partial(a, queries), partial(b, queries)) for method, (a, b) in pairs.items()}


def _empirical(n_rows):
    (x, queries), random = _values(n_rows), np.random.default_rng(0)
    ours, theirs = od.Empirical().fit(x), stats.ecdf(x)

    def share():
        test = stats.binomtest(int((x < 30).sum()), len(x))
        return test.statistic, test.proportion_ci()

    return {
        "fit and cdf": _against(
            "scipy.stats.ecdf", lambda: od.Empirical().fit(x).cdf(queries), lambda: stats.ecdf(x).cdf.evaluate(queries)
        ),
        "cdf": _against("scipy.stats.ecdf", partial(ours.cdf, queries), partial(theirs.cdf.evaluate, queries)),
        "sf": _against("scipy.stats.ecdf", partial(ours.sf, queries), partial(theirs.sf.evaluate, queries)),
        "quantile": _against(
            "NumPy", partial(ours.quantile, _DECILES), partial(np.quantile, x, _DECILES, method="inverted_cdf")
        ),
        "sample": _against(
            "NumPy", partial(ours.sample, n_rows, random), partial(random.choice, x, n_rows), _same_spread
        ),
        "probability": _against(
            "scipy.stats.binomtest",
            partial(ours.probability, lambda x: x < 30),
            share,
            lambda a, b: difference(a.interval, b[1]),
        ),
    }


def _histogram(n_rows):
    (x, queries), random = _values(n_rows), np.random.default_rng(0)
    ours, name = od.Histogram().fit(x), "rv_histogram"
    theirs = stats.rv_histogram(np.histogram(x, ours.edges_[0]), density=False)
    return _each(name, ours, theirs, queries, ("pdf", "logpdf", "cdf", "sf")) | {
        "fit": _against(
            "NumPy",
            partial(od.Histogram().fit, x),
            partial(np.histogram, x, "sqrt"),
            lambda a, b: difference(a.counts_, b[0]),
        ),
        "quantile": _against(name, partial(ours.quantile, _DECILES), partial(theirs.ppf, _DECILES)),
        "sample": _against(
            name,
            partial(ours.sample, n_rows, random),
            partial(theirs.rvs, size=n_rows, random_state=random),
            _same_spread,
        ),
    }


def _kde(n_rows):
    (x, queries), random, name = _values(n_rows), np.random.default_rng(0), "gaussian_kde"
    theirs, most = stats.gaussian_kde(x), max(10**7 // n_rows, 3)
    ours = od.KDE(width := theirs.covariance[0, 0] ** 0.5).fit(x)
    cdf = np.vectorize(partial(theirs.integrate_box_1d, -np.inf))
    sf = np.vectorize(lambda low: theirs.integrate_box_1d(low, np.inf))

    def quantiles(shares):
        return [brentq(lambda at, share=share: cdf(at) - share, x.min() - 9 * width, x.max()) for share in shares]

    def contest(method, peer, queries=queries, most=most):
        return Contest(partial(method, queries), [some_rows(name, peer, queries, most)], difference)

    return {
        "fit and pdf": contest(lambda at: od.KDE("scott").fit(x).pdf(at), lambda at: stats.gaussian_kde(x)(at)),
        "pdf": contest(ours.pdf, theirs.pdf),
        "logpdf": contest(ours.logpdf, theirs.logpdf),
        "cdf": contest(ours.cdf, cdf),
        "sf": contest(ours.sf, sf),
        "quantile": contest(ours.quantile, quantiles, _DECILES, most // 3),
        "sample": _against(
            name, partial(ours.sample, n_rows, random), partial(theirs.resample, n_rows, random), _same_spread
        ),
    }


def _gaussian(n_rows):
    (X, _), random, name = datasets.clusters(n_rows, 8, 1, 0), np.random.default_rng(0), "multivariate_normal"
    ours, theirs = od.Gaussian().fit(X), stats.multivariate_normal(*stats.multivariate_normal.fit(X))
    x, alone = X[:, 0].copy(), ours.marginal(0)
    normal = stats.norm(alone.mean_[0], alone.covariance_[0, 0] ** 0.5)
    return (
        _each(name, ours, theirs, X, ("pdf", "logpdf"))
        | _each("norm", alone, normal, x, ("cdf", "sf"))
        | {
            "fit": _against(
                name,
                partial(od.Gaussian().fit, X),
                lambda: stats.multivariate_normal(*stats.multivariate_normal.fit(X)),
                lambda a, b: difference(a.covariance_, b.cov),
            ),
            "quantile": _against("norm", partial(alone.quantile, _DECILES), partial(normal.ppf, _DECILES)),
            "sample": _against(
                name, partial(ours.sample, n_rows, random), partial(theirs.rvs, n_rows, random), _same_spread
            ),
        }
    )


def _mixture(n_rows):
    X, name = datasets.clusters(n_rows, 4, 3, 7)[0], "scikit-learn"
    some, peer = X[:10_000], partial(GaussianMixture, 3, tol=1e-6, random_state=0)
    ours, theirs = od.GaussianMixture(3).fit(some), peer().fit(some)
    order = np.argsort(-theirs.weights_)
    fits = Peer(name, partial(peer().fit, X[:300_000]), max(n_rows / 300_000, 1))
    return _each(name, ours, theirs, X, ("score_samples", "score", "bic")) | {
        "fit": Contest(partial(od.GaussianMixture(3).fit, X), [fits], both("score", lambda fit: fit.score(some))),
        "predict_proba": _against(
            name,
            partial(ours.predict_proba, X),
            partial(theirs.predict_proba, X),
            lambda a, b: difference(a, b[:, order]),
        ),
        "predict": _against(
            name, partial(ours.predict, X), partial(theirs.predict, X), lambda a, b: agreement(order[a], b)
        ),
        "sample": _against(name, partial(ours.sample, n_rows), lambda: theirs.sample(n_rows)[0], _same_spread),
    }


def _independent(n_rows):
    X = _values(n_rows).T.copy()

    def theirs(queries):
        return sum(stats.gaussian_kde(x).logpdf(at) for x, at in zip(X.T, queries.T, strict=True))

    peer = some_rows("gaussian_kde", theirs, X, max(10**7 // n_rows, 3))
    return {"fit and logpdf": Contest(lambda: od.Independent(od.KDE("scott")).fit(X).logpdf(X), [peer], difference)}


_METHODS = {
    _empirical: ("fit and cdf", "cdf", "sf", "quantile", "sample", "probability"),
    _histogram: ("fit", "pdf", "logpdf", "cdf", "sf", "quantile", "sample"),
    _kde: ("fit and pdf", "pdf", "logpdf", "cdf", "sf", "quantile", "sample"),
    _gaussian: ("fit", "pdf", "logpdf", "cdf", "sf", "quantile", "sample"),
    _mixture: ("fit", "score_samples", "score", "bic", "predict_proba", "predict", "sample"),
    _independent: ("fit and logpdf",),
}
_NAMES = dict(
    zip(_METHODS, ("Empirical", "Histogram", "KDE", "Gaussian", "GaussianMixture", "Independent"), strict=True)
)
